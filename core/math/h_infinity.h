// H∞ state feedback for x′ = Ax + Bu + Ew, with the cost Σ xᵀQx + 2xᵀNu + uᵀRu.
//
// A law u = −Kx has level γ if the cost from rest is under γ² Σ ‖w‖² for every w. One exists just
// when the Riccati equation of the game, with inputs [B E] and weights diag(R, −γ²I), has a
// stabilising X ≥ 0 with γ²I − EᵀXE > 0.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/math/matrix.h"

namespace loopwise {

struct DisturbedPlant {
  Matrix A, B, E;
  Matrix Q, R, N;
};

// The central gain of level γ, if there is one.
std::optional<Matrix> GainOfLevel(const DisturbedPlant& plant, double level);

// A level that can be had, within a relative 10⁻⁴ of the smallest, by bisection.
absl::StatusOr<double> SmallestLevel(const DisturbedPlant& plant);

}  // namespace loopwise
