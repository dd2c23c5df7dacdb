// The catalogue's plants that have equations. Those with matrices are in core/sim/catalogue.h.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "loopwise/v1/spec.pb.h"

namespace loopwise::jobs {

// If `plant` names one of them, writes out its equations and every setting that `plant` leaves
// open. An error starts with a field of `plant`.
absl::Status WriteOutEquations(v1::Plant& plant);

// Their names, with commas between.
std::string NonlinearCatalogueNames();

}  // namespace loopwise::jobs
