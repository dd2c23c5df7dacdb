#include "core/math/in_place.h"

#include <algorithm>
#include <cmath>

namespace loopwise {
namespace {

constexpr double kRidge = 1e-12;
constexpr int kMaxSquarings = 26;
constexpr int kMaxSweeps = 30;

void Rotate(MutableValues p, MutableValues q, double cosine, double sine) {
  for (size_t i = 0; i < p.size(); ++i) {
    const double old = p[i];
    p[i] = cosine * old - sine * q[i];
    q[i] = sine * old + cosine * q[i];
  }
}

}  // namespace

void FactorScaled(const MutableMatrixView& N, MutableValues scale) {
  for (ptrdiff_t i = 0; i < N.rows; ++i) scale[i] = N(i, i) > 0 ? 1 / std::sqrt(N(i, i)) : 0;
  for (ptrdiff_t j = 0; j < N.rows; ++j) {
    for (ptrdiff_t i = j; i < N.rows; ++i) N(i, j) = N(i, j) * scale[i] * scale[j];
    for (ptrdiff_t k = 0; k < j; ++k) {
      for (ptrdiff_t i = j; i < N.rows; ++i) N(i, j) -= N(i, k) * N(j, k);
    }
    N(j, j) = std::sqrt(std::max(N(j, j), 0.0) + kRidge);
    for (ptrdiff_t i = j + 1; i < N.rows; ++i) N(i, j) /= N(j, j);
  }
}

void SolveScaled(const MatrixView& L, Values scale, const MutableMatrixView& X) {
  for (ptrdiff_t c = 0; c < X.columns; ++c) {
    for (ptrdiff_t i = 0; i < L.rows; ++i) X(i, c) *= scale[i];
    for (ptrdiff_t j = 0; j < L.rows; ++j) {
      X(j, c) /= L(j, j);
      for (ptrdiff_t i = j + 1; i < L.rows; ++i) X(i, c) -= L(i, j) * X(j, c);
    }
    for (ptrdiff_t j = L.rows - 1; j >= 0; --j) {
      for (ptrdiff_t i = j + 1; i < L.rows; ++i) X(j, c) -= L(i, j) * X(i, c);
      X(j, c) /= L(j, j);
    }
    for (ptrdiff_t i = 0; i < L.rows; ++i) X(i, c) *= scale[i];
  }
}

bool PowersVanish(Matrix& A, Matrix& spare) {
  for (int i = 0; i < kMaxSquarings; ++i) {
    // The Frobenius norm of any power bounds that power of the spectral radius.
    const double norm = A.squaredNorm();
    if (norm < 0.25) return true;
    if (!std::isfinite(norm)) return false;
    Multiply(A, A, spare);
    A.swap(spare);
  }
  return false;
}

// One-sided Jacobi: rotations J make the columns of W = MJ orthogonal, with the singular values as
// their lengths. Shortening column i by a share sᵢ takes sᵢ·WᵢJᵢᵀ from M.
double ClipSpectralNorm(const MutableMatrixView& M, double radius, MutableValues work) {
  if (M.rows < M.columns) return ClipSpectralNorm(M.Transposed(), radius, work);
  const ptrdiff_t length = M.rows + M.columns;
  const auto column = [&](ptrdiff_t j) { return work.subspan(j * length, length); };  // [Wⱼ; Jⱼ]
  const auto product = [&](ptrdiff_t p, ptrdiff_t q) {
    return Dot(column(p).first(M.rows), column(q).first(M.rows));
  };
  for (ptrdiff_t j = 0; j < M.columns; ++j) {
    for (ptrdiff_t i = 0; i < M.rows; ++i) column(j)[i] = M(i, j);
    for (ptrdiff_t i = 0; i < M.columns; ++i) column(j)[M.rows + i] = i == j ? 1 : 0;
  }
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < kMaxSweeps; ++sweep) {
    rotated = false;
    for (ptrdiff_t q = 1; q < M.columns; ++q) {
      for (ptrdiff_t p = 0; p < q; ++p) {
        const double pp = product(p, p), qq = product(q, q), pq = product(p, q);
        if (!(std::abs(pq) > 1e-14 * (pp + qq))) continue;
        const double zeta = (qq - pp) / (2 * pq);
        const double tangent = std::copysign(1.0, zeta) / (std::abs(zeta) + std::hypot(1.0, zeta));
        const double cosine = 1 / std::sqrt(1 + tangent * tangent);
        Rotate(column(p), column(q), cosine, cosine * tangent);
        rotated = true;
      }
    }
  }
  double norm = 0;
  for (ptrdiff_t c = 0; c < M.columns; ++c) {
    const double singular_value = std::sqrt(product(c, c));
    norm = std::max(norm, std::min(singular_value, radius));
    if (!(singular_value > radius)) continue;
    const double share = 1 - radius / singular_value;
    for (ptrdiff_t j = 0; j < M.columns; ++j) {
      for (ptrdiff_t i = 0; i < M.rows; ++i)
        M(i, j) -= share * column(c)[i] * column(c)[M.rows + j];
    }
  }
  return norm;
}

}  // namespace loopwise
