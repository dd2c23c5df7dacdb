#include "core/control/unwrapper.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/control/table.h"

namespace loopwise {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// Past this many periods, a double no longer says where in its turn a value is.
constexpr double kMaxTurns = 1e15;

}  // namespace

double ShiftToTurn(double value, double near, double period) {
  const double turns = std::round((near - value) / period);
  return std::abs(turns) <= kMaxTurns ? turns * period : 0;
}

double MiddleOfBand(double low, double high) {
  if (std::isinf(low)) return high;
  return std::isinf(high) ? low : (low + high) / 2;
}

Unwrapper::Unwrapper(const Problem& problem)
    : period_(problem.period),
      bounds_(problem.outputs),
      y_(Vector::Zero(problem.outputs)),
      shift_(y_),
      last_y_(Vector::Constant(problem.outputs, kNan)),
      last_shift_(y_),
      low_(problem.outputs),
      high_(problem.outputs) {}

void Unwrapper::Update(const Limits& limits) {
  for (size_t i = 0; i < bounds_.size(); ++i) bounds_[i] = {limits.y_min[i], limits.y_max[i]};
}

double Unwrapper::ShiftWithinBounds(size_t i, double value, double near) const {
  const double nearest = Shift(i, value, near);
  const Interval& bounds = bounds_[i];
  if (bounds.Holds(value + nearest)) return nearest;
  const double inwards =
      value + nearest < bounds.low ? bounds.low + period_[i] / 2 : bounds.high - period_[i] / 2;
  const double other = Shift(i, value, inwards);
  return bounds.Holds(value + other) ? other : nearest;
}

double Unwrapper::Position(size_t i) const {
  return std::abs(y_[i]) <= kMaxMagnitude ? y_[i] : last_y_[i];
}

Values Unwrapper::Unwrap(Values y, bool new_episode) {
  if (new_episode) last_y_.setConstant(kNan);
  for (size_t i = 0; i < y.size(); ++i) {
    shift_[i] =
        std::isnan(last_y_[i]) ? ShiftWithinBounds(i, y[i], y[i]) : Shift(i, y[i], last_y_[i]);
    y_[i] = y[i] + shift_[i];
  }
  return AsValues(y_);
}

void Unwrapper::Accept(size_t i) {
  last_y_[i] = y_[i];
  last_shift_[i] = shift_[i];
}

void Unwrapper::Resume() {
  for (size_t i = 0; i < bounds_.size(); ++i) {
    if (!bounds_[i].Holds(last_y_[i])) last_y_[i] = kNan;
  }
}

void Unwrapper::TurnReference(MutableValues r) const {
  for (size_t i = 0; i < r.size(); ++i) r[i] += ShiftWithinBounds(i, r[i], Position(i));
}

Values Unwrapper::TurnPreview(Values preview, Values r) {
  preview_.assign(preview.begin(), preview.end());
  const size_t outputs = r.size();
  for (size_t k = 0; k < preview_.size(); ++k) {
    preview_[k] +=
        ShiftWithinBounds(k % outputs, preview_[k], k < outputs ? r[k] : preview_[k - outputs]);
  }
  return preview_;
}

void Unwrapper::TurnBand(Values& low, Values& high) {
  const size_t outputs = bounds_.size();
  const Table lows(low, outputs);
  const Table highs(high, outputs);
  low_.resize(std::max(low.size(), high.size()));
  high_.resize(low_.size());
  for (size_t i = 0; i < outputs; ++i) {
    double near = Position(i);
    for (size_t k = 0; k < low_.size() / outputs; ++k) {
      const double middle = MiddleOfBand(lows.Row(k)[i], highs.Row(k)[i]);
      const double shift = ShiftWithinBounds(i, middle, near);
      low_[k * outputs + i] = lows.Row(k)[i] + shift;
      high_[k * outputs + i] = highs.Row(k)[i] + shift;
      if (std::isfinite(middle)) near = middle + shift;
    }
  }
  low = low_;
  high = high_;
}

void Unwrapper::Rewrap(Matrix& y) const {
  if (y.size() > 0) y.rowwise() -= last_shift_.transpose();
}

void Unwrapper::Archive(StateArchive& archive) {
  archive.Reals("y", last_y_);
  archive.Reals("shift", last_shift_);
  if (!last_shift_.allFinite()) archive.Fail("turns", "they are not finite");
}

size_t Unwrapper::Bytes() const {
  return sizeof(*this) +
         sizeof(double) * (7 * bounds_.size() + preview_.capacity() + 2 * low_.capacity());
}

}  // namespace loopwise
