#include "core/control/auto/forecast.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

namespace loopwise::adaptive {
namespace {

// A further lag must cut the variance of the misses by this factor, and by more with few rows to
// spare: a forecast that is merely better than none is not worth acting on.
constexpr double kLeastGain = 4;
constexpr double kFewRowsGain = 100;
// A fit that leaves less than this share of the steps' energy is exact, but for rounding.
constexpr double kExact = 1e-11;
// The forecast ends where it outgrows the steps that it was fitted to by this factor.
constexpr double kMostOutgrowth = 10;

}  // namespace

void Forecast::Observe(Values r, bool continues) {
  for (size_t i = 0; i < channels_.size(); ++i) {
    Channel& channel = channels_[i];
    const double step = r[i] - std::exchange(channel.last, r[i]);
    if (channel.run == 0 && step == 0) continue;
    // A rest, or a miss as large as the steps themselves, ends the pattern.
    const double expected =
        channel.coefficients.head(channel.order).dot(channel.steps.head(channel.order));
    if (!continues || (step == 0 && channel.steps[0] == 0) ||
        (channel.order > 0 && std::abs(step - expected) > channel.largest)) {
      channel = {.last = r[i]};
      continue;
    }
    std::shift_right(channel.steps.begin(), channel.steps.end(), 1);
    channel.steps[0] = step;
    channel.run = channel.run + 1 < kWindow + kRefitEvery ? channel.run + 1 : kWindow;
  }
}

void Forecast::Learn() {
  for (Channel& channel : channels_) {
    if (channel.run >= 3 && channel.run <= kWindow) channel.Refit();
  }
}

void Forecast::Channel::Refit() {
  using Square = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, kOrder, kOrder>;
  const int most = std::min(kOrder, (run - 1) / 2);
  const int rows = run - most;
  const auto lagged = [&](int lag) { return steps.segment(lag, rows); };
  const double total = lagged(0).squaredNorm();
  order = 0;
  if (!(total > 0)) return;
  Square gram(most, most);
  auto explained = coefficients.head(most);
  for (int a = 0; a < most; ++a) {
    for (int b = 0; b <= a; ++b) gram(a, b) = lagged(a + 1).dot(lagged(b + 1));
    gram(a, a) += kExact / 100 * total;
    explained[a] = lagged(a + 1).dot(lagged(0));
  }
  const Eigen::LLT<Square> factor(gram);
  if (factor.info() != Eigen::Success) return;
  factor.matrixL().solveInPlace(explained);
  double best = total / rows;
  for (int lags = 1; lags <= most; ++lags) {
    const double spare = rows - lags;
    const double variance =
        std::max(total - explained.head(lags).squaredNorm(), kExact * total) / spare;
    if (variance * (kLeastGain + kFewRowsGain / (spare * spare * spare)) > best) continue;
    best = variance;
    order = lags;
  }
  explained.tail(most - order).setZero();
  factor.matrixU().solveInPlace(explained);
  largest = steps.head(run).cwiseAbs().maxCoeff();
}

int Forecast::Changes(Values preview, Eigen::Ref<Matrix> changes) const {
  const int steps = static_cast<int>(changes.cols());
  const int ny = static_cast<int>(channels_.size());
  const int given = std::min(static_cast<int>(preview.size()) / ny, steps);
  const bool moving = std::ranges::any_of(channels_, [](const Channel& c) { return c.order > 0; });
  const int known = moving ? steps : given;
  for (int i = 0; i < ny && known > 0; ++i) {
    const Channel& channel = channels_[i];
    for (int k = 0; k < given; ++k) {
      changes(i, k) = preview[k * ny + i] - (k > 0 ? preview[(k - 1) * ny + i] : channel.last);
    }
    int order = channel.order;
    for (int k = given; k < known; ++k) {
      double step = 0;
      for (int lag = order; lag >= 1; --lag) {
        step += channel.coefficients[lag - 1] *
                (lag <= k ? changes(i, k - lag) : channel.steps[lag - k - 1]);
      }
      if (!(std::abs(step) <= kMostOutgrowth * channel.largest)) order = 0;
      changes(i, k) = order > 0 ? step : 0;
    }
  }
  return known;
}

void Forecast::Archive(StateArchive& archive) {
  for (Channel& channel : channels_) {
    archive.Real("reference", channel.last);
    archive.Reals("steps", channel.steps);
    archive.Real("largest", channel.largest);
    archive.Reals("coefficients", channel.coefficients);
    archive.Integer("order", channel.order, 0, kOrder);
    archive.Integer("run", channel.run, 0, kWindow + kRefitEvery - 1);
  }
}

}  // namespace loopwise::adaptive
