// The little that it takes to write a call on a completion queue as straight-line code.
#pragma once

#include <grpcpp/alarm.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <coroutine>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace loopwise {

// A coroutine that starts at once and frees itself when it ends.
struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// The tag of one gRPC operation at a time. Awaiting it gives the operation's `ok`. The queue may
// complete it before it is awaited; whichever of the two comes second goes on with the coroutine.
class Event {
 public:
  // Called by the queue's thread.
  void Complete(bool ok) {
    ok_.store(ok, std::memory_order_relaxed);
    if (one_came_.exchange(true, std::memory_order_acq_rel)) waiting_.resume();
  }

  // Completed, and not yet awaited. Only for a coroutine that is not awaiting it.
  bool completed() const { return one_came_.load(std::memory_order_acquire); }

  // The same, as a flag for other threads to read.
  const std::atomic<bool>& completion() const { return one_came_; }

  auto operator co_await() {
    struct Awaiter {
      Event& event;
      bool await_ready() const { return false; }
      bool await_suspend(std::coroutine_handle<> coroutine) const {
        event.waiting_ = coroutine;
        return !event.one_came_.exchange(true, std::memory_order_acq_rel);
      }
      bool await_resume() const {
        event.one_came_.store(false, std::memory_order_relaxed);
        return event.ok_.load(std::memory_order_relaxed);
      }
    };
    return Awaiter{*this};
  }

 private:
  std::atomic<bool> one_came_ = false;
  std::atomic<bool> ok_ = false;
  std::coroutine_handle<> waiting_;
};

// Completes `event` after `delay`, on a thread of gRPC's. Keep `alarm` until then.
inline void CompleteAfter(std::chrono::milliseconds delay, grpc::Alarm& alarm, Event& event) {
  alarm.Set(std::chrono::system_clock::now() + delay, [&event](bool ok) { event.Complete(ok); });
}

// Threads for work that would hold up a queue. Awaiting the pool moves a coroutine onto one.
class WorkerPool {
 public:
  // Threads start as they are needed.
  explicit WorkerPool(size_t most_threads) : most_threads_(most_threads) {}

  auto operator co_await() {
    struct Awaiter : std::suspend_always {
      WorkerPool& pool;
      void await_suspend(std::coroutine_handle<> coroutine) const { pool.Add(coroutine); }
    };
    return Awaiter{{}, *this};
  }

  // Resumes the coroutine on one of the threads.
  void Add(std::coroutine_handle<> coroutine) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(coroutine);
      if (waiting_.size() > idle_threads_ && threads_.size() < most_threads_) {
        threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
      }
    }
    added_.notify_one();
  }

 private:
  void Work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_threads_;
      if (!added_.wait(lock, stop, [this] { return !waiting_.empty(); })) return;
      --idle_threads_;
      const std::coroutine_handle<> coroutine = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      coroutine.resume();
      lock.lock();
    }
  }

  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::coroutine_handle<>> waiting_;
  size_t idle_threads_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace loopwise
