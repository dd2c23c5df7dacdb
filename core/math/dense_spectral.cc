// The functions of dense.h that rest on Eigen's orthogonal decompositions.
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/math/dense.h"
#include "core/math/infinity.h"
#include "core/math/product.h"

namespace loopwise {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Scales the states by powers of two until each row and its column have like norms (Osborne).
void Balance(Matrix& A) {
  constexpr int kMaxSweeps = 32;
  bool changed = true;
  for (int sweep = 0; changed && sweep < kMaxSweeps; ++sweep) {
    changed = false;
    for (Eigen::Index i = 0; i < A.rows(); ++i) {
      const double diagonal = std::exchange(A(i, i), 0.0);
      const double column = A.col(i).cwiseAbs().sum();
      const double row = A.row(i).cwiseAbs().sum();
      if (column == 0 || row == 0) {
        // The diagonal entry is an eigenvalue, and the others do not depend on this state.
        changed |= column != row;
        A.col(i).setZero();
        A.row(i).setZero();
      } else if (std::isfinite(column + row)) {
        const int exponent = std::clamp((std::ilogb(row) - std::ilogb(column)) / 2, -512, 512);
        changed |= exponent != 0;
        A.col(i) *= std::ldexp(1.0, exponent);
        A.row(i) *= std::ldexp(1.0, -exponent);
      }
      A(i, i) = diagonal;
    }
  }
}

}  // namespace

LeastSquaresSolution LeastSquares(const Matrix& A, const Matrix& B, double tolerance) {
  // Eigen squares the entries for the columns' norms, which must neither overflow nor vanish.
  const double scale = A.size() > 0 && A.allFinite() ? A.cwiseAbs().maxCoeff() : 0;
  if (scale == 0) return {.X = Matrix::Zero(A.cols(), B.cols())};
  Eigen::CompleteOrthogonalDecomposition<Matrix> decomposition(A.rows(), A.cols());
  decomposition.setThreshold(tolerance).compute(Matrix(A / scale));
  return {.X = decomposition.solve(Matrix(B / scale)),
          .rank = static_cast<int>(decomposition.rank())};
}

std::vector<std::complex<double>> Eigenvalues(const Matrix& A) {
  const Eigen::Index n = A.rows();
  std::vector<std::complex<double>> values(n, {kNan, kNan});
  if (n == 0 || !A.allFinite()) return values;
  Matrix balanced = A;
  Balance(balanced);
  const Eigen::RealSchur<Matrix> schur(balanced, /*computeU=*/false);
  if (schur.info() != Eigen::Success) return values;
  const Matrix& T = schur.matrixT();
  for (Eigen::Index i = 0; i < n; ++i) {
    values[i] = T(i, i);
    if (i + 1 == n || T(i + 1, i) == 0) continue;
    const double half_gap = 0.5 * (T(i, i) - T(i + 1, i + 1));
    const double imaginary = std::sqrt(std::abs(half_gap * half_gap + T(i + 1, i) * T(i, i + 1)));
    values[i] = {T(i + 1, i + 1) + half_gap, imaginary};
    values[i + 1] = std::conj(values[i]);
    ++i;
  }
  return values;
}

double SpectralRadius(const Matrix& A) {
  double radius = 0;
  for (const std::complex<double> value : Eigenvalues(A)) {
    if (std::isnan(std::abs(value))) return kInfinity;
    radius = std::max(radius, std::abs(value));
  }
  return radius;
}

SymmetricEigenSolution SymmetricEigen(const Matrix& A) {
  const Eigen::Index n = A.rows();
  if (n > 0 && A.allFinite()) {
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(A);
    if (solver.info() == Eigen::Success) return {solver.eigenvalues(), solver.eigenvectors()};
  }
  return {Vector::Constant(n, kNan), Matrix::Constant(n, n, kNan)};
}

double SpectralNorm(const Matrix& A) {
  if (!A.allFinite()) return kInfinity;
  const double scale = A.size() > 0 ? A.cwiseAbs().maxCoeff() : 0;
  if (scale == 0) return 0;
  const Matrix M = A / scale;
  const Matrix gram = M.rows() > M.cols() ? Product(M.transpose(), M) : Product(M, M.transpose());
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(gram, Eigen::EigenvaluesOnly);
  return scale * std::sqrt(solver.eigenvalues().maxCoeff());
}

}  // namespace loopwise
