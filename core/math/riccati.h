// The discrete algebraic Riccati equation, and with it the linear-quadratic regulator.
//
// For x′ = Ax + Bu and the cost Σ xᵀQx + 2xᵀNu + uᵀRu, the best law is u = −Kx, where
//
//   K = (R + BᵀXB)⁻¹ (BᵀXA + Nᵀ),    X = AᵀXA − (AᵀXB + N) K + Q,
//
// and X is the one solution for which A − BK has every eigenvalue inside the unit circle.
//
// X is found by structure-preserving doubling, and polished by Newton's method. Every iteration has
// a cap, and no test depends on the units of the states.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/math/matrix.h"

namespace loopwise {

struct RiccatiSolution {
  Matrix X;  // n × n
  Matrix K;  // m × n
};

// A and Q are n × n, B is n × m, R is m × m, and N is n × m or empty. Q and R are symmetric, and
// may be singular or indefinite. A solution has been checked to stabilise the plant. An error
// names its cause, such as the mode that no input reaches.
absl::StatusOr<RiccatiSolution> SolveRiccati(const Matrix& A, const Matrix& B, const Matrix& Q,
                                             const Matrix& R, const Matrix& N = Matrix());
// The same for matrices that are known to be well formed, without the search for a cause.
std::optional<RiccatiSolution> TrySolveRiccati(const Matrix& A, const Matrix& B, const Matrix& Q,
                                               const Matrix& R, const Matrix& N = Matrix());

// X = AᵀXA + Q, for a symmetric Q. It is an error if A is not stable.
absl::StatusOr<Matrix> SolveLyapunov(const Matrix& A, const Matrix& Q);

}  // namespace loopwise
