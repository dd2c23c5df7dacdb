// The matrix–vector product of a controller's step. It allocates nothing.
#pragma once

#include "core/math/gemm.h"
#include "core/math/matrix.h"

namespace loopwise {

// y ← y + α·Mx. Small laws are the common ones, and on those a plain loop beats a dispatched call.
inline void AddProduct(const MatrixView& M, const double* x, double* y, double alpha = 1) {
  constexpr ptrdiff_t kSmall = 32;
  if (M.rows * M.columns > kSmall) {
    return Multiply(M, Values(x, M.columns), MutableValues(y, M.rows), alpha, 1);
  }
  for (ptrdiff_t i = 0; i < M.rows; ++i) {
    double sum = 0;
    for (ptrdiff_t j = 0; j < M.columns; ++j) sum += M(i, j) * x[j];
    y[i] += alpha * sum;
  }
}

}  // namespace loopwise
