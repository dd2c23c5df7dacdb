#include "core/math/dense.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "core/math/gemm.h"
#include "core/status.h"

namespace loopwise {
namespace {

// Solve works on [A B] a few columns at a time, so that most of its arithmetic is in Multiply.
constexpr Eigen::Index kBlock = 8;

// Clears columns first … end − 1 below the diagonal. False if a pivot is zero.
bool EliminateBlock(RowMajorMatrix& work, Eigen::Index first, Eigen::Index end) {
  const Eigen::Index n = work.rows();
  const Eigen::Index rest = work.cols() - end;
  for (Eigen::Index k = first; k < end; ++k) {
    Eigen::Index pivot = k;
    for (Eigen::Index i = k + 1; i < n; ++i) {
      if (std::abs(work(i, k)) > std::abs(work(pivot, k))) pivot = i;
    }
    if (!(std::abs(work(pivot, k)) > 0)) return false;
    if (pivot != k) work.row(k).swap(work.row(pivot));
    const double* const top = &work(k, 0);
    for (Eigen::Index i = k + 1; i < n; ++i) {
      double* const row = &work(i, 0);
      const double factor = row[k] /= top[k];
      for (Eigen::Index j = k + 1; j < end; ++j) row[j] -= factor * top[j];
    }
    if (k > first) {
      Multiply(work.block(k, first, 1, k - first), work.block(first, end, k - first, rest),
               work.block(k, end, 1, rest), -1, 1);
    }
  }
  Multiply(work.block(end, first, n - end, end - first), work.block(first, end, end - first, rest),
           work.block(end, end, n - end, rest), -1, 1);
  return true;
}

// Finds rows first … end − 1 of the solution, given those below.
void SubstituteBlock(RowMajorMatrix& work, Eigen::Index first, Eigen::Index end) {
  const Eigen::Index n = work.rows();
  const Eigen::Index count = work.cols() - n;
  const auto subtract = [&](Eigen::Index row, Eigen::Index rows, Eigen::Index until) {
    const Eigen::Index known = row + rows;
    if (known == until) return;
    Multiply(work.block(row, known, rows, until - known),
             work.block(known, n, until - known, count), work.block(row, n, rows, count), -1, 1);
  };
  subtract(first, end - first, n);
  for (Eigen::Index k = end - 1; k >= first; --k) {
    subtract(k, 1, end);
    work.row(k).tail(count) /= work(k, k);
  }
}

}  // namespace

absl::Status CheckShape(absl::string_view field, const Matrix& M, Eigen::Index rows,
                        Eigen::Index columns) {
  if (M.rows() == rows && M.cols() == columns) return absl::OkStatus();
  if (M.size() == 0) {
    return Invalid(field, ": it is missing; give a matrix of shape (", rows, ", ", columns, ")");
  }
  return Invalid(field, ": its shape is (", M.rows(), ", ", M.cols(), "), but must be (", rows,
                 ", ", columns, ")");
}

absl::Status CheckSize(absl::string_view field, const Vector& v, Eigen::Index size) {
  if (v.size() == size) return absl::OkStatus();
  return Invalid(field, ": it has ", v.size(), v.size() == 1 ? " value" : " values",
                 ", but must have ", size);
}

absl::Status CheckMatrix(absl::string_view field, const Matrix& M, Eigen::Index rows,
                         Eigen::Index columns) {
  LOOPWISE_RETURN_IF_ERROR(CheckShape(field, M, rows, columns));
  for (Eigen::Index j = 0; j < columns; ++j) {
    for (Eigen::Index i = 0; i < rows; ++i) {
      if (std::isfinite(M(i, j))) continue;
      return Invalid(field, ": the value at (", i, ", ", j, ") is ", M(i, j),
                     ", but must be finite");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckVector(absl::string_view field, const Vector& v, Eigen::Index size) {
  LOOPWISE_RETURN_IF_ERROR(CheckSize(field, v, size));
  for (Eigen::Index i = 0; i < size; ++i) {
    if (std::isfinite(v[i])) continue;
    return Invalid(field, ": value ", i, " is ", v[i], ", but must be finite");
  }
  return absl::OkStatus();
}

absl::Status CheckSymmetric(absl::string_view field, const Matrix& M) {
  constexpr double kRounding = 1e-6;
  for (Eigen::Index j = 0; j < M.cols(); ++j) {
    for (Eigen::Index i = 0; i < j; ++i) {
      if (M(i, j) == M(j, i)) continue;
      const double diagonal = std::sqrt(std::abs(M(i, i))) * std::sqrt(std::abs(M(j, j)));
      if (std::abs(M(i, j) - M(j, i)) <= kRounding * std::max(diagonal, std::abs(M(i, j))))
        continue;
      return Invalid(field, ": it must be symmetric, but the value at (", i, ", ", j, ") is ",
                     M(i, j), " and that at (", j, ", ", i, ") is ", M(j, i));
    }
  }
  return absl::OkStatus();
}

Matrix Symmetrized(const Matrix& M) { return 0.5 * M + 0.5 * M.transpose(); }

std::optional<Matrix> Solve(const Matrix& A, const Matrix& B) {
  const Eigen::Index n = A.rows();
  RowMajorMatrix work(n, n + B.cols());
  work.leftCols(n) = A;
  work.rightCols(B.cols()) = B;
  for (Eigen::Index first = 0; first < n; first += kBlock) {
    if (!EliminateBlock(work, first, std::min(first + kBlock, n))) return std::nullopt;
  }
  for (Eigen::Index end = n; end > 0; end -= kBlock) {
    SubstituteBlock(work, std::max<Eigen::Index>(end - kBlock, 0), end);
  }
  Matrix X = work.rightCols(B.cols());
  if (!std::isfinite((0 * X).sum())) return std::nullopt;
  return X;
}

std::optional<Matrix> Cholesky(const Matrix& A) {
  const Eigen::LLT<Matrix> factors(A);
  Matrix L = factors.matrixL();
  // Eigen takes a pivot that is NaN or infinite for a positive one.
  if (factors.info() != Eigen::Success || !L.allFinite()) return std::nullopt;
  return L;
}

Matrix Exponential(const Matrix& A) {
  // With ‖A / 2ˢ‖₁ ≤ 1/2, the series is exact to rounding after this many terms.
  constexpr int kTerms = 16;
  const Eigen::Index n = A.rows();
  if (n == 0) return A;
  const double norm = A.cwiseAbs().colwise().sum().maxCoeff();
  if (!A.allFinite() || !std::isfinite(norm)) return Matrix::Constant(n, n, std::nan(""));
  const int squarings = norm > 0.5 ? std::ilogb(norm) + 2 : 0;
  const Matrix scaled = std::ldexp(1.0, -squarings) * A;
  // E holds eᴬ − I, which keeps the digits of slow modes beside fast ones.
  Matrix E = scaled / kTerms;
  Matrix product(n, n);
  for (int term = kTerms - 1; term >= 1; --term) {
    Multiply(scaled, E, product);
    E = (scaled + product) / term;
  }
  for (int i = 0; i < squarings && E.allFinite(); ++i) {
    Multiply(E, E, product);
    E = 2 * E + product;
  }
  E.diagonal().array() += 1;
  return E;
}

}  // namespace loopwise
