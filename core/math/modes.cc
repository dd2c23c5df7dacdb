#include "core/math/modes.h"

#include <algorithm>
#include <cmath>

#include "core/math/dense.h"
#include "core/math/product.h"

namespace loopwise {
namespace {

// A direction counts as new if this share of it lies outside the basis.
constexpr double kNewShare = 1e-10;

// An orthonormal basis that grows by Gram–Schmidt.
class Basis {
 public:
  explicit Basis(Eigen::Index dimension) : columns_(dimension, dimension) {}

  // Adds what is new in `v`, if its length is above `floor`.
  void Offer(Vector v, double floor) {
    if (size_ == columns_.cols()) return;
    for (int pass = 0; pass < 2; ++pass) {
      for (Eigen::Index j = 0; j < size_; ++j) v -= columns_.col(j).dot(v) * columns_.col(j);
    }
    if (v.norm() > floor) columns_.col(size_++) = v / v.norm();
  }

  Eigen::Index size() const { return size_; }
  const Matrix& columns() const { return columns_; }

 private:
  Matrix columns_;
  Eigen::Index size_ = 0;
};

}  // namespace

Vector Excitation(const Matrix& A, const Matrix& B) {
  Matrix spread = A.cwiseAbs();
  spread /= std::max(1.0, SpectralRadius(spread));
  Vector wave = B.cwiseAbs().rowwise().sum();
  Vector excitation = wave;
  for (Eigen::Index k = 1; k < A.rows(); ++k) {
    wave = Product(spread, wave);
    excitation = excitation.cwiseMax(wave);
  }
  return excitation;
}

std::vector<std::complex<double>> UnreachableModes(const Matrix& A, const Matrix& B) {
  const Eigen::Index n = A.rows();
  Vector scale = Excitation(A, B);
  for (double& value : scale) value = std::isnormal(value) ? value : 1;
  const Matrix scaled = scale.cwiseInverse().asDiagonal() * A * scale.asDiagonal();
  const Matrix magnitudes = scaled.cwiseAbs();

  Basis basis(n);
  for (Eigen::Index j = 0; j < B.cols(); ++j) {
    const Vector column = B.col(j).cwiseQuotient(scale);
    basis.Offer(column, kNewShare * column.norm());
  }
  for (Eigen::Index j = 0; j < basis.size(); ++j) {
    const Vector sizes = basis.columns().col(j).cwiseAbs();
    basis.Offer(Product(scaled, basis.columns().col(j)),
                kNewShare * Product(magnitudes, sizes).norm());
  }
  const Eigen::Index reached = basis.size();
  // While the basis is short, some axis has a part longer than this outside it.
  const double floor = 0.5 / std::sqrt(static_cast<double>(n));
  for (Eigen::Index i = 0; i < n; ++i) basis.Offer(Vector::Unit(n, i), floor);
  const Matrix rest = basis.columns().middleCols(reached, basis.size() - reached);
  return Eigenvalues(Product(rest.transpose(), scaled, rest));
}

}  // namespace loopwise
