// Decides when a queue's thread polls rather than sleeps. Polling halves a round trip but burns a
// core, so it goes on only while steps really come that fast, and backs off when it does not pay.
#pragma once

#include <algorithm>
#include <chrono>

namespace loopwise {

class PollingPolicy {
 public:
  using Clock = std::chrono::steady_clock;

  // It belongs to the thread that makes it.
  explicit PollingPolicy(Clock::duration window) : window_(window) { current_ = this; }
  ~PollingPolicy() { current_ = nullptr; }

  // Null on a worker. Not inlined, since a coroutine may change threads between two calls.
  [[gnu::noinline]] static PollingPolicy* OfThisThread() { return current_; }

  void StepCame() { came_soon_ = Clock::now() - answered_ < window_; }

  void StepAnswered() {
    answered_ = Clock::now();
    if (polling_) penalty_ /= 2;  // the step came while polling
    rest_ = std::max(rest_ - 1, 0);
    polling_ = came_soon_ && rest_ == 0;
  }

  // Asked each time that the queue is about to be read.
  bool ShouldPoll() {
    if (polling_ && Clock::now() - answered_ > window_) {
      polling_ = false;
      penalty_ = std::min(2 * penalty_ + 1, kLongestRest);
      rest_ = penalty_;
    }
    return polling_;
  }

 private:
  static constexpr int kLongestRest = 1024;

  static inline thread_local PollingPolicy* volatile current_ = nullptr;

  const Clock::duration window_;
  Clock::time_point answered_;
  bool came_soon_ = false;
  bool polling_ = false;
  int penalty_ = 0;
  int rest_ = 0;  // steps to go before polling is tried again
};

}  // namespace loopwise
