// A redesign: a plain function from the record to a model and its law.
#pragma once

#include <optional>

#include "core/control/auto/design.h"
#include "core/control/auto/identify.h"
#include "core/control/auto/law.h"

namespace loopwise::adaptive {

struct Design {
  const Model& model() const { return identified.model; }

  Identified identified;
  Assessment assessment;
  Law law;
  Estimator estimator;  // as of the record's last row
};

struct Request {
  Inquiry inquiry;
  Tuning tuning;  // of the law in use
  Goal goal;
  Vector reference;
};

// Nothing if the rows are too few, or if no sound model or law can be computed.
std::optional<Design> Redesign(const Record& record, const Request& request);
// The second half alone: a law for a given model, which `estimator` has been following.
std::optional<Design> DesignFor(Identified identified, Estimator estimator, const Request& request);
// Writes `design`, or reads one that was made for `goal`. It is for an exact section.
void Archive(StateArchive& archive, std::optional<Design>& design, const Record& record,
             const Goal& goal);

}  // namespace loopwise::adaptive
