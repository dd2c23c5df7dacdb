// A model's steady gains and step responses, with their errors, in the user's units.
//
// The errors come from plants drawn from the posterior. A gain is a ratio, whose error has long
// tails, so its `gain_std` is the half-width that holds 95% of the draws, over 1.96.
#pragma once

#include "core/control/auto/model.h"
#include "core/control/auto/units.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

// Adds the matrices gain, gain_std, step_response and step_response_std.
void DescribeResponses(const Model& model, const Units& units, Description& out);

}  // namespace loopwise::adaptive
