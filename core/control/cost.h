// What one step costs, with e = y − r and Δu the change of input since the step before.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "core/math/matrix.h"

namespace loopwise {

// The penalty on the error. All but kQuadratic take a diagonal Q, and sum over the outputs.
enum class CostShape : uint8_t {
  kQuadratic,  // eᵀQe
  kL1,         // Qᵢᵢ |eᵢ|
  kHuber,      // Qᵢᵢ eᵢ² within widthᵢ, and Qᵢᵢ widthᵢ (2|eᵢ| − widthᵢ) beyond
  kDeadBand,   // Qᵢᵢ max(|eᵢ| − widthᵢ, 0)²
};

// penalty(e) + uᵀRu + ΔuᵀSΔu.
struct Cost {
  Matrix Q;  // outputs × outputs
  Matrix R;  // inputs × inputs
  Matrix S;  // inputs × inputs
  CostShape shape = CostShape::kQuadratic;
  Vector width;  // one per output, for kHuber and kDeadBand
  // False if the user gave no weight at all. The weights are then Q = I, R = 0 and S = 0, and a
  // controller may choose its own.
  bool given = false;

  // Allocates nothing.
  double Value(Values e, Values u, Values du) const;
  // The gradient of penalty(e), or at a kink its smallest subgradient. It allocates nothing, and
  // `gradient` may be `e`.
  void PenaltyGradient(Values e, MutableValues gradient) const;
};

// Checks `cost`, fills in the weights left empty, makes them exactly symmetric, and sets `given`
// from whether any was there. It is called once on a cost.
absl::Status Resolve(Cost& cost, int outputs, int inputs);

}  // namespace loopwise
