// The vector and matrix types that all of core shares.
#pragma once

#include <Eigen/Core>
#include <span>

namespace loopwise {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Borrowed values, as they cross an interface on every step.
using Values = std::span<const double>;
using MutableValues = std::span<double>;

inline Eigen::Map<const Vector> AsVector(Values values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}
inline Eigen::Map<Vector> AsMutableVector(MutableValues values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}
inline Values AsValues(const Vector& vector) {
  return {vector.data(), static_cast<size_t>(vector.size())};
}
inline MutableValues AsMutableValues(Vector& vector) {
  return {vector.data(), static_cast<size_t>(vector.size())};
}

}  // namespace loopwise
