#include "core/control/auto/rows.h"

#include <algorithm>
#include <cmath>

#include "core/math/gemm.h"

namespace loopwise::adaptive {

void AddTransposedProduct(const double* a, const double* b, int count, int rows, int columns,
                          double* out) {
  if (count == 0) return;
  Multiply({a, rows, count, 1, rows}, {b, count, columns, columns, 1},
           {out, rows, columns, columns, 1}, 1, 1);
}

bool Factor(double* a, int n, int width, double least_pivot) {
  bool definite = true;
  for (int i = 0; i < n; ++i) {
    double* row = a + i * width;
    for (int k = 0; k < i; ++k) AddScaled(row + i, -a[k * width + i], a + k * width + i, width - i);
    if (!(row[i] > least_pivot)) {
      definite = false;
      row[i] = least_pivot;
    }
    Scale(row + i, 1 / std::sqrt(row[i]), width - i);
  }
  return definite;
}

void SolveUpper(const double* u, int n, int width, double* x) {
  for (int i = n - 1; i >= 0; --i) {
    const double* row = u + i * width;
    x[i] = (x[i] - Dot(row + i + 1, x + i + 1, n - i - 1)) / row[i];
  }
}

void SolveLower(const double* u, int n, int width, double* x) {
  for (int i = 0; i < n; ++i) {
    const double* row = u + i * width;
    x[i] /= row[i];
    AddScaled(x + i + 1, -x[i], row + i + 1, n - i - 1);
  }
}

void InvertUpper(double* u, int n) {
  for (int i = n - 1; i >= 0; --i) {
    double* row = u + i * n;
    std::fill_n(row, i, 0.0);
    row[i] = 1 / row[i];
    for (int k = n - 1; k > i; --k) {
      const double share = -row[i] * row[k];
      row[k] = 0;
      AddScaled(row + k, share, u + k * (n + 1), n - k);
    }
  }
}

}  // namespace loopwise::adaptive
