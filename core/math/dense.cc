#include "core/math/dense.h"

#include <cmath>
#include <utility>

#include "core/status.h"

namespace loopwise {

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

Matrix Symmetrized(const Matrix& M) { return 0.5 * M + 0.5 * M.transpose(); }

std::optional<Matrix> Solve(const Matrix& A, const Matrix& B) {
  const Eigen::Index n = A.rows();
  RowMajorMatrix work(n, n + B.cols());
  work.leftCols(n) = A;
  work.rightCols(B.cols()) = B;
  for (Eigen::Index k = 0; k < n; ++k) {
    Eigen::Index pivot = k;
    for (Eigen::Index i = k + 1; i < n; ++i) {
      if (std::abs(work(i, k)) > std::abs(work(pivot, k))) pivot = i;
    }
    if (!(std::abs(work(pivot, k)) > 0)) return std::nullopt;
    work.row(k).swap(work.row(pivot));
    const Eigen::Index rest = work.cols() - k - 1;
    for (Eigen::Index i = k + 1; i < n; ++i) {
      work.row(i).tail(rest) -= (work(i, k) / work(k, k)) * work.row(k).tail(rest);
    }
  }
  for (Eigen::Index k = n - 1; k >= 0; --k) {
    work.row(k).tail(B.cols()) /= work(k, k);
    for (Eigen::Index i = 0; i < k; ++i) {
      work.row(i).tail(B.cols()) -= work(i, k) * work.row(k).tail(B.cols());
    }
  }
  Matrix X = work.rightCols(B.cols());
  if (!X.allFinite()) return std::nullopt;
  return X;
}

std::optional<Matrix> Cholesky(const Matrix& A) {
  const Eigen::Index n = A.rows();
  Matrix L = Matrix::Zero(n, n);
  for (Eigen::Index j = 0; j < n; ++j) {
    auto column = L.col(j).tail(n - j);
    column = A.col(j).tail(n - j);
    for (Eigen::Index k = 0; k < j; ++k) column -= L(j, k) * L.col(k).tail(n - j);
    if (!(column[0] > 0) || !std::isfinite(column[0])) return std::nullopt;
    column /= std::sqrt(column[0]);
  }
  return L;
}

std::optional<Matrix> SolvePositive(const Matrix& A, const Matrix& B) {
  const std::optional<Matrix> factor = Cholesky(A);
  if (!factor) return std::nullopt;
  const Matrix& L = *factor;
  const Eigen::Index n = A.rows();
  RowMajorMatrix X = B;
  for (Eigen::Index k = 0; k < n; ++k) {
    X.row(k) /= L(k, k);
    for (Eigen::Index i = k + 1; i < n; ++i) X.row(i) -= L(i, k) * X.row(k);
  }
  for (Eigen::Index k = n - 1; k >= 0; --k) {
    for (Eigen::Index i = k + 1; i < n; ++i) X.row(k) -= L(i, k) * X.row(i);
    X.row(k) /= L(k, k);
  }
  if (!X.allFinite()) return std::nullopt;
  return Matrix(X);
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
    product.noalias() = scaled * E;
    E = (scaled + product) / term;
  }
  for (int i = 0; i < squarings && E.allFinite(); ++i) {
    product.noalias() = E * E;
    E = 2 * E + product;
  }
  E.diagonal().array() += 1;
  return E;
}

}  // namespace loopwise
