// Finds the steps at which a member's phase or reason changes. Those events go into the step's
// response, and so into the journal and the history.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/control/controller.h"
#include "loopwise/v1/sessions.pb.h"

namespace loopwise {

using Events = google::protobuf::RepeatedPtrField<v1::Event>;

// It holds each member's last phase and reason, and no past events: those are only in the journal.
class EventFinder {
 public:
  explicit EventFinder(size_t members = 0) : last_(members) {}

  // Adds a step's events to `response`, given each member's verdict. A step without an event
  // allocates nothing.
  void Find(std::span<const Verdict> verdicts, v1::StepResponse& response);

  // Writes how each member stands, for a checkpoint.
  void Save(Events& standing) const;
  // Takes that up again, or the events of a recorded step.
  absl::Status Follow(const Events& events);

 private:
  struct Standing {
    v1::Phase phase = v1::PHASE_UNSPECIFIED;  // before the first step
    const char* reason = nullptr;

    bool operator==(const Standing&) const = default;
  };
  class Grouper;

  std::vector<Standing> last_;
  std::set<std::string> stored_reasons_;  // what `last_` points to until a step gives a literal
};

}  // namespace loopwise
