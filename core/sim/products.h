// Matrix products that return their result, for the work done once per scenario.
#pragma once

#include "core/math/gemm.h"
#include "core/math/matrix.h"

namespace loopwise::sim {

inline Matrix Times(const MatrixView& left, const MatrixView& right) {
  Matrix product(left.rows, right.columns);
  Multiply(left, right, product);
  return product;
}

// XᵀMX.
inline Matrix Congruence(const Matrix& M, const Matrix& X) {
  return Times(X.transpose(), Times(M, X));
}

}  // namespace loopwise::sim
