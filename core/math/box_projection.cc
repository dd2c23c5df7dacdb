#include "core/math/box_projection.h"

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/math/gemm.h"

namespace loopwise {
namespace {

// A violation this small, as a share of the largest value, is rounding.
constexpr double kTolerance = 1e-9;
// Each constraint usually enters once, and few leave again.
constexpr int kIterationsPerConstraint = 8;

}  // namespace

BoxProjection::BoxProjection(Matrix M, Vector softness)
    : M_(std::move(M)),
      softness_(std::move(softness)),
      factor_(M_.rows(), M_.rows()),
      active_(M_.rows()) {
  M_.diagonal() += softness_;
  inverse_lengths_ = M_.diagonal().array().rsqrt();
  values_ = direction_ = multipliers_ = sides_ = Vector::Zero(M_.rows());
}

void BoxProjection::Reset() {
  multipliers_.setZero();
  sides_.setZero();
  count_ = fresh_ = 0;
}

void BoxProjection::Factor(int place) {
  const int c = active_[place];
  auto row = factor_.row(place);
  for (int k = 0; k < place; ++k) {
    row[k] = (M_(active_[k], c) - factor_.row(k).head(k).dot(row.head(k))) / factor_(k, k);
  }
  row[place] = std::sqrt(std::max(M_(c, c) - row.head(place).squaredNorm(), softness_[c]));
}

void BoxProjection::Remove(int place) {
  --count_;
  fresh_ = std::min(fresh_, place);
  for (int k = place; k < count_; ++k) {
    active_[k] = active_[k + 1];
    factor_.row(k).head(k + 2) = factor_.row(k + 1).head(k + 2);
  }
  for (int k = place; k < count_; ++k) {
    const double inverse = 1 / std::sqrt(factor_.row(k).segment<2>(k).squaredNorm());
    const Eigen::JacobiRotation<double> rotation(factor_(k, k) * inverse,
                                                 -factor_(k, k + 1) * inverse);
    factor_.middleRows(k, count_ - k).applyOnTheRight(k, k + 1, rotation);
  }
}

void BoxProjection::Resume(const Vector& low, const Vector& high, const Vector& caps) {
  for (int c = 0; c < sides_.size(); ++c) {
    if (sides_[c] == 0) continue;
    const bool active =
        std::find(active_.begin(), active_.begin() + count_, c) != active_.begin() + count_;
    const double size = active ? std::min(std::abs(multipliers_[c]), caps[c]) : caps[c];
    if (!std::isfinite(size + (sides_[c] > 0 ? low : high)[c])) return Reset();
    multipliers_[c] = sides_[c] * size;
  }
  // The factor is then the same as that of a solver which was restored from its multipliers.
  for (; fresh_ < count_; ++fresh_) Factor(fresh_);
}

bool BoxProjection::Step(const Vector& low, const Vector& high, const Vector& caps) {
  auto direction = direction_.head(count_);
  for (int k = 0; k < count_; ++k) {
    const int c = active_[k];
    const double gap = (sides_[c] > 0 ? low : high)[c] - values_[c];
    direction[k] = (gap - factor_.row(k).head(k).dot(direction.head(k))) / factor_(k, k);
  }
  for (int k = count_ - 1; k >= 0; --k) {
    direction[k] /= factor_(k, k);
    direction.head(k) -= direction[k] * factor_.row(k).head(k).transpose();
  }
  double length = 1;
  int leaving = -1;
  for (int k = 0; k < count_; ++k) {
    const int c = active_[k];
    const double size = sides_[c] * multipliers_[c];
    const double room = sides_[c] * direction[k] > 0 ? caps[c] - size : size;
    if (room < length * std::abs(direction[k]))
      std::tie(length, leaving) = std::pair(std::max(room, 0.0) / std::abs(direction[k]), k);
  }
  for (int k = 0; k < count_; ++k) multipliers_[active_[k]] += length * direction[k];
  if (leaving >= 0) {
    const int c = active_[leaving];
    if (sides_[c] * direction[leaving] < 0) sides_[c] = 0;
    multipliers_[c] = sides_[c] == 0 ? 0 : sides_[c] * caps[c];
    Remove(leaving);
  }
  Multiply(M_, multipliers_, values_);
  return leaving < 0;
}

bool BoxProjection::Solve(const Vector& low, const Vector& high, const Vector& caps) {
  values_.setZero();
  if (low.maxCoeff() <= 0 && high.minCoeff() >= 0) {
    if (count_ > 0 || sides_.any()) Reset();
    return true;
  }
  Resume(low, high, caps);
  Multiply(M_, multipliers_, values_);
  for (int iteration = 0; iteration <= kIterationsPerConstraint * M_.rows(); ++iteration) {
    if (count_ > 0 && !Step(low, high, caps)) continue;
    // A bound at its cap should give way if it is no longer broken.
    const auto below = (low - values_).array();
    const auto above = (values_ - high).array();
    direction_ =
        (sides_.array() == 0).select(below.max(above), -(sides_.array() > 0).select(below, above)) *
        inverse_lengths_.array();
    for (int k = 0; k < count_; ++k) direction_[active_[k]] = 0;
    int entering = 0;
    const double violation = direction_.maxCoeff(&entering);
    if (!(violation >
          kTolerance * values_.cwiseProduct(inverse_lengths_).lpNorm<Eigen::Infinity>())) {
      values_ -= softness_.cwiseProduct(multipliers_);
      if (values_.allFinite()) return true;
      break;
    }
    if (sides_[entering] == 0) sides_[entering] = below[entering] > 0 ? 1 : -1;
    active_[count_] = entering;
    Factor(count_);
    if (fresh_ == count_++) ++fresh_;
  }
  Reset();
  return false;
}

void BoxProjection::Archive(StateArchive& archive) {
  archive.Reals("multipliers", multipliers_);
  archive.Reals("sides", sides_);
  archive.Integer("count", count_, 0, M_.rows());
  std::vector<bool> seen(M_.rows());
  for (int& c : std::span(active_).first(count_)) {
    archive.Integer("active", c, 0, M_.rows() - 1);
    if (seen[c]) archive.Fail("active", "a constraint is there twice");
    seen[c] = true;
  }
  if (archive.reading()) fresh_ = 0;
}

}  // namespace loopwise
