// Threads that get only the processor time that nothing else wants.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <functional>
#include <thread>
#include <utility>

namespace loopwise::jobs {

// Linux preempts a SCHED_IDLE thread as soon as any other wakes. Such a thread may wait long for
// its turn, so it must take no lock that a live session needs, and must not log.
class BackgroundThread {
 public:
  BackgroundThread(const char* name, std::function<void()> work) : thread_(std::move(work)) {
    pthread_setname_np(thread_.native_handle(), name);
    SetPolicy(SCHED_IDLE);
  }
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  // Waits for `work` to return, at the normal priority if the process may raise it.
  ~BackgroundThread() {
    SetPolicy(SCHED_OTHER);
    thread_.join();
  }

 private:
  void SetPolicy(int policy) {
    const sched_param no_priority{};
    pthread_setschedparam(thread_.native_handle(), policy, &no_priority);
  }

  std::thread thread_;
};

}  // namespace loopwise::jobs
