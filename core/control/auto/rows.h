// Arithmetic on the rows of small matrices that lie in buffers allocated beforehand.
#pragma once

#include <vector>

namespace loopwise::adaptive {

using Buffer = std::vector<double>;

inline double Square(double x) { return x * x; }

inline double Dot(const double* a, const double* b, int n) {
  double even = 0;
  double odd = 0;
  int i = 0;
  for (; i + 1 < n; i += 2) {
    even += a[i] * b[i];
    odd += a[i + 1] * b[i + 1];
  }
  return (i < n ? even + a[i] * b[i] : even) + odd;
}

// y += scale · x.
inline void AddScaled(double* __restrict y, double scale, const double* __restrict x, int n) {
  int i = 0;
  for (; i + 1 < n; i += 2) {
    y[i] += scale * x[i];
    y[i + 1] += scale * x[i + 1];
  }
  if (i < n) y[i] += scale * x[i];
}

inline void Scale(double* x, double scale, int n) {
  for (int i = 0; i < n; ++i) x[i] *= scale;
}

// out += aᵀb, where a is count × rows and b is count × columns.
void AddTransposedProduct(const double* a, const double* b, int count, int rows, int columns,
                          double* out);
// out += aᵀa, where a is count × width.
inline void AddProducts(const double* a, int count, int width, double* out) {
  AddTransposedProduct(a, a, count, width, width, out);
}

// `a` holds the n rows of [G Z], each `width` long, of which G's upper triangle is read. They
// become [U, U⁻ᵀZ], with G = UᵀU. No pivot is let fall below `least_pivot`; returns whether none
// tried to.
bool Factor(double* a, int n, int width, double least_pivot);

// Solves Ux = b in place, for the leading n × n triangle of `u`, whose rows are `width` long.
void SolveUpper(const double* u, int n, int width, double* x);
// Solves Uᵀx = b likewise.
void SolveLower(const double* u, int n, int width, double* x);
// U ← U⁻¹, with zeros below the diagonal.
void InvertUpper(double* u, int n);

}  // namespace loopwise::adaptive
