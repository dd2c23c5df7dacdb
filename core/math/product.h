// Matrix products that return their result, for designs that run once rather than on every step.
#pragma once

#include "core/math/gemm.h"
#include "core/math/matrix.h"

namespace loopwise {

// A·B. Each is a matrix, a block or a transpose.
inline Matrix Product(const MatrixView& A, const MatrixView& B) {
  Matrix C(A.rows, B.columns);
  Multiply(A, B, C);
  return C;
}

inline Matrix Product(const MatrixView& A, const MatrixView& B, const MatrixView& C) {
  return Product(A, Product(B, C));
}

}  // namespace loopwise
