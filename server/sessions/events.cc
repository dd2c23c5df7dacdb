#include "server/sessions/events.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/status.h"
#include "server/sessions/members.h"

namespace loopwise {
namespace {

std::string_view Text(const char* reason) { return reason == nullptr ? "" : reason; }

}  // namespace

// Members that stand alike share an event, since a whole fleet often changes at once.
class EventFinder::Grouper {
 public:
  void Add(uint64_t step, size_t member, const Standing& standing, Events& events) {
    if (event_ == nullptr || standing != standing_) {
      v1::Event*& shared = groups_[{standing.phase, Text(standing.reason)}];
      if (shared == nullptr) {
        shared = events.Add();
        shared->set_step(step);
        shared->set_phase(standing.phase);
        shared->set_reason(std::string(Text(standing.reason)));
      }
      event_ = shared;
      standing_ = standing;
    }
    event_->add_members(member);
  }

 private:
  absl::flat_hash_map<std::pair<v1::Phase, std::string_view>, v1::Event*> groups_;
  v1::Event* event_ = nullptr;  // of the member before
  Standing standing_;
};

void EventFinder::Find(std::span<const Verdict> verdicts, v1::StepResponse& response) {
  Grouper grouper;
  for (size_t member = 0; member < last_.size(); ++member) {
    // Reasons are literals, so one that has not changed has the same address.
    const Standing now{static_cast<v1::Phase>(verdicts[member].phase), verdicts[member].reason};
    if (now == last_[member]) continue;
    const Standing before = std::exchange(last_[member], now);
    if (now.phase == before.phase && Text(now.reason) == Text(before.reason)) continue;
    grouper.Add(response.step(), member, now, *response.mutable_events());
  }
  stored_reasons_.clear();  // every member now points to a literal
}

void EventFinder::Save(Events& standing) const {
  Grouper grouper;
  for (size_t member = 0; member < last_.size(); ++member) {
    grouper.Add(0, member, last_[member], standing);
  }
}

absl::Status EventFinder::Follow(const Events& events) {
  for (const v1::Event& event : events) {
    if (!v1::Phase_IsValid(event.phase())) return absl::DataLossError("events: a phase is unknown");
    const char* const reason = stored_reasons_.insert(event.reason()).first->c_str();
    for (const uint32_t member : event.members()) {
      LOOPWISE_RETURN_IF_ERROR(CheckMember("events", member, last_.size()));
      last_[member] = {event.phase(), reason};
    }
  }
  return absl::OkStatus();
}

}  // namespace loopwise
