// Decides whether to poll for a reply before sleeping. Polling saves a wake-up, which is about half
// of a local round trip, but it is wasted on a slow reply and delays a server that needs this core.
#pragma once

#include <algorithm>
#include <chrono>

namespace loopwise::client {

class PollingPolicy {
 public:
  bool ShouldPoll() const { return quick_replies_wanted_ == 0; }
  // How long to poll for. A server that was woken on this core waits for all of that time, so it
  // is no longer than nearly every reply needs.
  std::chrono::nanoseconds Budget() const { return std::clamp(2 * usual_, kLeastBudget, kQuick); }

  // Each poll in vain doubles the run of quick replies that must come before the next poll.
  void Record(bool polled, std::chrono::nanoseconds round_trip) {
    const bool quick = round_trip <= (polled ? Budget() : kQuick);
    if (quick) usual_ += (round_trip - usual_) / kRepliesAveraged;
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
  // Slower replies are never polled for.
  static constexpr std::chrono::nanoseconds kQuick = std::chrono::microseconds(120);
  // An interrupt can add this much to the quickest reply.
  static constexpr std::chrono::nanoseconds kLeastBudget = std::chrono::microseconds(50);
  static constexpr int kRepliesAveraged = 8;
  static constexpr int kMaxPenalty = 1024;

  int quick_replies_wanted_ = 1;
  int penalty_ = 1;
  std::chrono::nanoseconds usual_ = kQuick;  // of the quick round trips
};

}  // namespace loopwise::client
