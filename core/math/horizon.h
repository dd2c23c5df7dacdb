// Linear-quadratic control and costs over a horizon of 2ᵏ steps, by doubling.
//
// For x′ = [A B](x, v) and the cost Σ (x, v)ᵀW(x, v), each doubling takes the cost to go P from a
// horizon to twice that horizon (Chu, Fan, Lin and Wang, 2004):
//
//   X = (I + GP)⁻¹,   P ← P + AᵀPXA,   G ← G + AXGAᵀ,   A ← AXA.
//
// Unlike riccati.h, this has an answer for modes that no input reaches, and need not stabilise.
#pragma once

#include <optional>

#include "core/math/matrix.h"

namespace loopwise {

// The first move v = Kx of the best plan; it costs (v − Kx)ᵀH(v − Kx) to depart from it.
struct HorizonLaw {
  Matrix K, H, P;
};

// Over 2^doublings steps. W's block for v must be positive definite. Nothing if the arithmetic
// overflows.
std::optional<HorizonLaw> SolveHorizon(const Matrix& AB, const Matrix& W, int doublings);

// Σ (Aᵀ)ᵏ C Aᵏ over k < 2^doublings.
Matrix SummedCost(Matrix A, Matrix C, int doublings);

}  // namespace loopwise
