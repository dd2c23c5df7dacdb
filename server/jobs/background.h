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
  // The destructor waits for `work` to return.
  BackgroundThread(const char* name, std::function<void()> work)
      : thread_([name, work = std::move(work)] {
          pthread_setname_np(pthread_self(), name);
          SetPolicy(pthread_self(), SCHED_IDLE);
          work();
        }) {}

  // For shutting down: restores the normal priority, if the process may do that. Should the thread
  // have ended, glibc gives that priority to the caller instead.
  void Hurry() { SetPolicy(thread_.native_handle(), SCHED_OTHER); }

 private:
  static void SetPolicy(pthread_t thread, int policy) {
    const sched_param no_priority{};
    pthread_setschedparam(thread, policy, &no_priority);
  }

  std::jthread thread_;
};

}  // namespace loopwise::jobs
