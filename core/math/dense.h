// Dense linear algebra as plain functions, so that Eigen's decompositions are compiled once.
//
// Every function allocates, accepts empty matrices, and ends on any values, NaN included. Shapes
// are the caller's to check.
#pragma once

#include <complex>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/math/matrix.h"

namespace loopwise {

// Errors that start with `field`. The last two check the shape, then that every value is finite.
absl::Status CheckShape(absl::string_view field, const Matrix& M, Eigen::Index rows,
                        Eigen::Index columns);
absl::Status CheckSize(absl::string_view field, const Vector& v, Eigen::Index size);
absl::Status CheckMatrix(absl::string_view field, const Matrix& M, Eigen::Index rows,
                         Eigen::Index columns);
absl::Status CheckVector(absl::string_view field, const Vector& v, Eigen::Index size);
// For a square M. It allows for rounding, in single precision too, and does not depend on units.
absl::Status CheckSymmetric(absl::string_view field, const Matrix& M);

// (M + Mᵀ) / 2.
Matrix Symmetrized(const Matrix& M);

// X with AX = B, by LU with partial pivoting. Nothing if a pivot is zero or X is not finite.
std::optional<Matrix> Solve(const Matrix& A, const Matrix& B);
// The lower triangular L with LLᵀ = A. Nothing unless A is positive definite.
std::optional<Matrix> Cholesky(const Matrix& A);

struct LeastSquaresSolution {
  Matrix X;
  int rank = 0;
};
// The shortest X that minimises ‖AX − B‖, by QR with column pivoting. Pivots under `tolerance`
// times the largest count as zero, so scale A's columns alike first if their units differ.
LeastSquaresSolution LeastSquares(const Matrix& A, const Matrix& B, double tolerance = 1e-12);

// In no order. All NaN if A is not finite or the iteration fails. A is balanced first, so the
// units of the states do not matter.
std::vector<std::complex<double>> Eigenvalues(const Matrix& A);
// The largest modulus of an eigenvalue; infinite where Eigenvalues gives NaN.
double SpectralRadius(const Matrix& A);

struct SymmetricEigenSolution {
  Vector values;   // ascending
  Matrix vectors;  // orthonormal, a column per value
};
// Reads the lower triangle. All NaN if A is not finite.
SymmetricEigenSolution SymmetricEigen(const Matrix& A);
// The largest singular value; infinite if A is not finite.
double SpectralNorm(const Matrix& A);

// eᴬ, by scaling and squaring. Not finite if A is not, or if the result overflows.
Matrix Exponential(const Matrix& A);

}  // namespace loopwise
