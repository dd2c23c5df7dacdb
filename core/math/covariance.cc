#include "core/math/covariance.h"

#include "core/math/dense.h"
#include "core/status.h"

namespace loopwise {

absl::StatusOr<Matrix> CovarianceFactor(absl::string_view field, const Matrix& covariance,
                                        Eigen::Index size) {
  // What rounding to single precision can do to an eigenvalue of a correlation matrix.
  constexpr double kRounding = 1e-6;
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix(field, covariance, size, size));
  LOOPWISE_RETURN_IF_ERROR(CheckSymmetric(field, covariance));
  // The correlations are factored, so that the channels' units do not matter.
  const Eigen::ArrayXd deviation = covariance.diagonal().array().abs().sqrt();
  const Vector scale = (deviation > 0).select(deviation.inverse(), 1);
  const SymmetricEigenSolution eigen =
      SymmetricEigen(scale.asDiagonal() * covariance * scale.asDiagonal());
  if (!(eigen.values[0] >= -kRounding * size)) {
    return Invalid(field, ": it is not positive semidefinite, as a covariance must be");
  }
  return Matrix(deviation.matrix().asDiagonal() * eigen.vectors *
                eigen.values.cwiseMax(0).cwiseSqrt().asDiagonal());
}

}  // namespace loopwise
