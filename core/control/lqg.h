// `lqg`: the law of `lqr` on the estimate of a steady-state Kalman filter, for the model
//
//   x′ = Ax + B(u − u0) + w,    y = Cx + v,    with covariances W and V.
//
// Each step predicts x̄ = Ax̂ + B(u − u0), and corrects x̂ = x̄ + L(y − Cx̄). The gain is
// L = PCᵀ(CPCᵀ + V)⁻¹, where P solves the filter's Riccati equation. An episode starts from
// x̂ = C⁺y. The law weighs the states by CᵀQC and follows C⁺r, so its outputs settle at r wherever
// the inputs allow that.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/control/controller.h"
#include "core/control/linear_design.h"

namespace loopwise {

struct LqgOptions {
  Matrix A, B;
  Matrix C, W, V;  // each is by default the identity
  Exosystem exosystem;
};

absl::StatusOr<std::unique_ptr<Controller>> MakeLqg(const Problem& problem, LqgOptions options);

}  // namespace loopwise
