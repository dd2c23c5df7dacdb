// Minimises a smooth function by limited-memory BFGS with a backtracking line search.
#pragma once

#include <functional>

#include "core/math/matrix.h"

namespace loopwise::sim {

struct Objective {
  // Infinite where the point is not allowed.
  std::function<double(const Matrix& point)> value;
  // The gradient at the point last given to `value`.
  std::function<Matrix()> gradient;
  // Multiplies a gradient by a rough inverse of the Hessian.
  std::function<Matrix(const Matrix&)> precondition;
};

// Returns the best point found. It stops when a step promises less than `tolerance` times the
// value, or after `evaluations` values.
Matrix Minimize(const Objective& objective, Matrix start, double tolerance, int evaluations);

}  // namespace loopwise::sim
