// `lqr` and `hinf`: the fixed linear laws of linear_design.h, from a given or an identified model.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/control/controller.h"
#include "core/control/identification.h"
#include "core/control/linear_design.h"

namespace loopwise {

// For x′ = Ax + B(u − u0) + w.
absl::StatusOr<std::unique_ptr<Controller>> MakeLinear(const Problem& problem, const Matrix& A,
                                                       const Matrix& B, LinearOptions options = {});

// The certainty-equivalent form: identifies the plant under `gain`, then takes that model as true.
// The model's offset is met too, unless identification is as published.
// The design runs in the Learn that ends identification, and is the one step that allocates.
absl::StatusOr<std::unique_ptr<Controller>> MakeCertaintyEquivalent(
    const Problem& problem, const Matrix& gain, const IdentificationOptions& identification,
    LinearOptions options = {});

}  // namespace loopwise
