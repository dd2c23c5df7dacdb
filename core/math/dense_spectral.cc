// The functions of dense.h that rest on Eigen's orthogonal decompositions.
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/math/dense.h"
#include "core/math/product.h"

namespace loopwise {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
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

// The reflection I − 2vvᵀ, with ‖v‖ = 1, that maps x onto the first axis. It is I if x is zero.
Vector Reflector(Vector x) {
  const double norm = x.norm();
  if (!(norm > 0)) return Vector::Zero(x.size());
  x[0] += std::copysign(norm, x[0]);
  return x / x.norm();
}

// Reflects the last rows of M's columns from `first` on.
void Reflect(const Vector& v, Matrix& M, Eigen::Index first) {
  for (Eigen::Index j = first; j < M.cols(); ++j) {
    auto column = M.col(j).tail(v.size());
    column -= (2 * v.dot(column)) * v;
  }
}

// The shortest X with UX = C, for an upper trapezoidal U of full row rank.
Matrix SolveTrapezoidal(const Matrix& U, const Matrix& C) {
  const Eigen::Index rank = U.rows();
  const Eigen::Index n = U.cols();
  Matrix X = Matrix::Zero(n, C.cols());
  X.topRows(rank) = C;
  if (rank == n) {
    for (Eigen::Index j = 0; j < X.cols(); ++j) {
      for (Eigen::Index k = n - 1; k >= 0; --k) {
        X(k, j) /= U(k, k);
        X.col(j).head(k) -= X(k, j) * U.col(k).head(k);
      }
    }
    return X;
  }
  // With Uᵀ = H [T; 0], the answer is H [T⁻ᵀC; 0].
  Matrix T = U.transpose();
  std::vector<Vector> reflectors;
  for (Eigen::Index k = 0; k < rank; ++k) {
    reflectors.push_back(Reflector(T.col(k).tail(n - k)));
    Reflect(reflectors.back(), T, k);
    for (Eigen::Index j = 0; j < X.cols(); ++j) {
      X(k, j) = (X(k, j) - T.col(k).head(k).dot(X.col(j).head(k))) / T(k, k);
    }
  }
  for (Eigen::Index k = rank - 1; k >= 0; --k) Reflect(reflectors[k], X, 0);
  return X;
}

}  // namespace

LeastSquaresSolution LeastSquares(const Matrix& A, const Matrix& B, double tolerance) {
  const Eigen::Index rows = A.rows();
  const Eigen::Index columns = A.cols();
  LeastSquaresSolution solution{.X = Matrix::Zero(columns, B.cols())};
  const double scale = A.size() > 0 && A.allFinite() ? A.cwiseAbs().maxCoeff() : 0;
  if (scale == 0) return solution;
  Matrix U = A / scale;
  Matrix C = B / scale;
  std::vector<Eigen::Index> order(columns);
  std::iota(order.begin(), order.end(), 0);
  Eigen::Index rank = 0;
  for (; rank < std::min(rows, columns); ++rank) {
    Eigen::Index pivot = rank;
    double largest = 0;
    for (Eigen::Index j = rank; j < columns; ++j) {
      const double norm = U.col(j).tail(rows - rank).norm();
      if (norm > largest) {
        largest = norm;
        pivot = j;
      }
    }
    if (rank > 0 && largest <= tolerance * std::abs(U(0, 0))) break;
    U.col(rank).swap(U.col(pivot));
    std::swap(order[rank], order[pivot]);
    const Vector v = Reflector(U.col(rank).tail(rows - rank));
    Reflect(v, U, rank);
    Reflect(v, C, 0);
    U.col(rank).tail(rows - rank - 1).setZero();
  }
  const Matrix X = SolveTrapezoidal(U.topRows(rank), C.topRows(rank));
  for (Eigen::Index j = 0; j < columns; ++j) solution.X.row(order[j]) = X.row(j);
  solution.rank = static_cast<int>(rank);
  return solution;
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
