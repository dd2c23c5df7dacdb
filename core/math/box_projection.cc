#include "core/math/box_projection.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/math/gemm.h"
#include "core/math/infinity.h"

namespace loopwise {
namespace {

// A violation this small, as a share of the largest value, is rounding.
constexpr double kTolerance = 1e-9;
// Each constraint usually enters once, and few leave again.
constexpr int kIterationsPerConstraint = 8;
// Up to this size, a product with all of M is as quick as one that picks its columns.
constexpr int kMostDense = 64;
// The sums of this many rows stay in registers on any processor.
constexpr int kTileRows = 16;

}  // namespace

BoxProjection::BoxProjection(Matrix M, Vector softness)
    : M_(std::move(M)),
      softness_(std::move(softness)),
      active_(M_.rows()),
      root_(M_.rows(), M_.rows()),
      pushing_(M_.rows()) {
  M_.diagonal() += softness_;
  inverse_lengths_ = M_.diagonal().array().rsqrt();
  multipliers_ = sides_ = pushed_ = values_ = gaps_ = floors_ = ceilings_ = direction_ = work_ =
      Vector::Zero(M_.rows());
}

void BoxProjection::Reset() {
  multipliers_.setZero();
  sides_.setZero();
  count_ = pushing_count_ = 0;
  stale_ = true;
}

void BoxProjection::Place(int c, double side) {
  const auto end = pushing_.begin() + pushing_count_;
  const auto at = std::lower_bound(pushing_.begin(), end, c);
  if (side != 0) {
    std::shift_right(at, end + 1, 1);
    *at = c;
    ++pushing_count_;
  } else if (at != end && *at == c) {
    std::shift_left(at, end, 1);
    --pushing_count_;
  }
  sides_[c] = side;
}

// With m the new column of M and l = Wm, the new row is [−lᵀW, 1] / √(M(c, c) − lᵀl).
void BoxProjection::Factor(int place) {
  const int c = active_[place];
  const auto W = root_.topLeftCorner(place, place);
  auto m = direction_.head(place);
  auto l = work_.head(place);
  for (int k = 0; k < place; ++k) m[k] = M_(active_[k], c);
  Multiply(W, m, l);
  Multiply(W.transpose(), l, m);
  root_(place, place) = 1 / std::sqrt(std::max(M_(c, c) - l.squaredNorm(), softness_[c]));
  root_.row(place).head(place) = -root_(place, place) * m;
  root_.col(place).head(place).setZero();
}

// A Householder reflection gathers the constraint's column of W in the last row, and both then go.
void BoxProjection::Remove(int place) {
  auto normal = direction_.head(count_);
  normal = root_.col(place).head(count_);
  const int last = --count_;
  active_[place] = active_[last];
  gaps_[place] = gaps_[last];
  root_.col(place).head(last + 1) = root_.col(last).head(last + 1);
  const double length = std::copysign(normal.norm(), normal[last]);
  normal[last] += length;
  Multiply(root_.topLeftCorner(last + 1, last).transpose(), normal, work_.head(last));
  Multiply(normal.head(last), work_.head(last).transpose(), root_.topLeftCorner(last, last),
           -1 / (length * normal[last]), 1);
}

// A bound at its cap should give way once it is no longer broken.
void BoxProjection::Watch(int c, const Vector& low, const Vector& high) {
  floors_[c] = sides_[c] == 0 ? low[c] : sides_[c] < 0 ? high[c] : -kInfinity;
  ceilings_[c] = sides_[c] == 0 ? high[c] : sides_[c] > 0 ? low[c] : kInfinity;
}

void BoxProjection::Resume(const Vector& low, const Vector& high, const Vector& caps) {
  floors_ = low;
  ceilings_ = high;
  for (const int c : std::span(active_).first(count_)) {
    floors_[c] = -kInfinity;
    ceilings_[c] = kInfinity;
  }
  for (const int c : std::span(pushing_).first(pushing_count_)) {
    const bool active = floors_[c] == -kInfinity && ceilings_[c] == kInfinity;
    const double size = active ? std::min(std::abs(multipliers_[c]), caps[c]) : caps[c];
    if (!std::isfinite(size + (sides_[c] > 0 ? low : high)[c])) {
      Reset();
      floors_ = low;
      ceilings_ = high;
      return;
    }
    stale_ |= multipliers_[c] != sides_[c] * size;
    multipliers_[c] = sides_[c] * size;
    if (!active) Watch(c, low, high);
  }
}

void BoxProjection::Push() {
  const Eigen::Index size = M_.rows();
  if (size <= kMostDense) return Multiply(M_, multipliers_, pushed_);
  using Tile = Eigen::Vector<double, kTileRows>;
  for (Eigen::Index row = 0; row < size; row += kTileRows) {
    const auto first = std::min(row, size - kTileRows);
    Tile sum = Tile::Zero();
    for (const int c : std::span(pushing_).first(pushing_count_))
      sum += multipliers_[c] * M_.col(c).segment<kTileRows>(first);
    pushed_.segment<kTileRows>(first) = sum;
  }
}

void BoxProjection::Evaluate(const Vector& low, const Vector& high) {
  if (std::exchange(stale_, false)) Push();
  for (int k = 0; k < count_; ++k) {
    const int c = active_[k];
    gaps_[k] = (sides_[c] > 0 ? low : high)[c] - pushed_[c];
  }
}

void BoxProjection::Aim(bool entered) {
  const auto W = root_.topLeftCorner(count_, count_);
  if (const int last = count_ - 1; entered) {
    direction_.head(count_) = gaps_[last] * W(last, last) * W.row(last);
  } else {
    Multiply(W, gaps_.head(count_), work_.head(count_));
    Multiply(W.transpose(), work_.head(count_), direction_.head(count_));
  }
}

bool BoxProjection::Step(const Vector& low, const Vector& high, const Vector& caps) {
  const auto direction = direction_.head(count_);
  double length = 1;
  int leaving = -1;
  for (int k = 0; k < count_; ++k) {
    const int c = active_[k];
    const double size = sides_[c] * multipliers_[c];
    const double growth = sides_[c] * direction[k];
    if (const double next = size + length * growth; next < 0 || next > caps[c]) {
      length = std::clamp(((growth > 0 ? caps[c] : 0) - size) / growth, 0.0, length);
      leaving = k;
    }
  }
  for (int k = 0; k < count_; ++k) multipliers_[active_[k]] += length * direction[k];
  stale_ = true;
  if (leaving < 0) return true;
  const int c = active_[leaving];
  if (sides_[c] * direction[leaving] <= 0) Place(c, 0);
  multipliers_[c] = sides_[c] == 0 ? 0 : sides_[c] * caps[c];
  Watch(c, low, high);
  gaps_.head(count_) *= 1 - length;
  Remove(leaving);
  return false;
}

bool BoxProjection::Solve(const Vector& low, const Vector& high, const Vector& caps) {
  if (low.maxCoeff() <= 0 && high.minCoeff() >= 0) {
    values_.setZero();
    Reset();
    return true;
  }
  Resume(low, high, caps);
  Evaluate(low, high);
  int polishes = 0;
  bool entered = false;
  for (int iteration = 0; iteration <= kIterationsPerConstraint * M_.rows(); ++iteration) {
    if (count_ > 0) {
      Aim(std::exchange(entered, false));
      if (!Step(low, high, caps)) continue;
    }
    Evaluate(low, high);
    const double rounding =
        kTolerance * pushed_.cwiseProduct(inverse_lengths_).lpNorm<Eigen::Infinity>();
    work_ = (floors_ - pushed_).cwiseMax(pushed_ - ceilings_).cwiseProduct(inverse_lengths_);
    if (const double violation = work_.maxCoeff(); violation > rounding) {
      const auto c = static_cast<int>(std::ranges::find(work_, violation) - work_.begin());
      if (sides_[c] == 0) Place(c, pushed_[c] < low[c] ? 1 : -1);
      floors_[c] = -kInfinity;
      ceilings_[c] = kInfinity;
      gaps_[count_] = (sides_[c] > 0 ? low : high)[c] - pushed_[c];
      active_[count_] = c;
      Factor(count_++);
      entered = true;
      continue;
    }
    // A gap that is left calls for one more step. If that does not close it, the updates have
    // rounded W, and it is made afresh for a last one.
    double gap = 0;
    for (int k = 0; k < count_; ++k)
      gap = std::max(gap, std::abs(gaps_[k]) * inverse_lengths_[active_[k]]);
    if (gap > rounding && ++polishes <= 2) {
      for (int k = 0; polishes == 2 && k < count_; ++k) Factor(k);
      continue;
    }
    values_ = pushed_ - softness_.cwiseProduct(multipliers_);
    if (std::isfinite(values_.sum())) return true;
    break;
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
  archive.Scattered("root", count_, count_, [&](int k) { return root_.col(k).data(); });
  if (!archive.reading()) return;
  stale_ = true;
  pushing_count_ = 0;
  for (int c = 0; c < sides_.size(); ++c) Place(c, sides_[c]);
}

}  // namespace loopwise
