// Decides whether to poll for a reply before sleeping. Polling saves a wake-up, which is about half
// of a local round trip, but it is wasted on a slow reply and delays a server that needs this core.
#pragma once

#include <algorithm>
#include <chrono>

namespace loopwise::client {

class PollingPolicy {
 public:
  // The longest that one reply is polled for.
  static constexpr std::chrono::microseconds kBudget{120};

  bool ShouldPoll() const { return quick_replies_wanted_ == 0; }

  // Each poll in vain doubles the run of quick replies that must come before the next poll.
  void Record(bool polled, std::chrono::nanoseconds round_trip) {
    const bool quick = round_trip <= kBudget;
    if (polled && quick) {
      penalty_ = std::max(penalty_ - 1 - penalty_ / 16, 1);
    } else if (polled) {
      quick_replies_wanted_ = penalty_;
      penalty_ = std::min(2 * penalty_, kMaxPenalty);
    } else if (quick) {
      quick_replies_wanted_ = std::max(quick_replies_wanted_ - 1, 0);
    } else {
      quick_replies_wanted_ = std::max(quick_replies_wanted_, 1);
    }
  }

 private:
  static constexpr int kMaxPenalty = 1024;

  int quick_replies_wanted_ = 1;
  int penalty_ = 1;
};

}  // namespace loopwise::client
