#include "core/control/auto/forecast.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace loopwise::adaptive {
namespace {

constexpr int kRefitEvery = 16;

}  // namespace

void Forecast::Observe(Values r, bool continues) {
  for (size_t i = 0; i < channels_.size(); ++i) {
    Channel& channel = channels_[i];
    const double step = r[i] - std::exchange(channel.last, r[i]);
    if (channel.run == 0 && step == 0) continue;
    // A rest, or a miss as large as the steps themselves, ends the pattern.
    const double expected = Dot(channel.coefficients.data(), channel.steps.data(), channel.order);
    if (!continues || (step == 0 && channel.steps[0] == 0) ||
        (channel.order > 0 && std::abs(step - expected) > channel.largest)) {
      channel = {.last = r[i]};
      continue;
    }
    std::copy_backward(channel.steps.begin(), channel.steps.end() - 1, channel.steps.end());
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
  const int most = std::min(kOrder, (run - 1) / 2);
  const int rows = run - most;
  const int width = most + 1;
  std::array<double, kWidth * kWidth> factor{};
  for (int a = 0; a < most; ++a) {
    for (int b = a; b < most; ++b) factor[a * width + b] = Dot(&steps[a + 1], &steps[b + 1], rows);
    factor[a * width + most] = Dot(&steps[a + 1], steps.data(), rows);
  }
  const double total = Dot(steps.data(), steps.data(), rows);
  order = 0;
  if (!(total > 0)) return;
  Factor(factor.data(), most, width, 1e-13 * total);
  double left = total;
  double best = total / rows;
  for (int k = 0; k < most; ++k) {
    left -= Square(factor[k * width + most]);
    const int spare = rows - k - 1;
    const double variance = std::max(left, 1e-11 * total) / spare;
    // With few rows to spare, a fit must be all the closer.
    if (variance * (4 + 100.0 / (spare * spare * spare)) > best) continue;
    best = variance;
    order = k + 1;
  }
  for (int k = 0; k < order; ++k) coefficients[k] = factor[k * width + most];
  SolveUpper(factor.data(), order, width, coefficients.data());
  largest = 0;
  for (int k = 0; k < run; ++k) largest = std::max(largest, std::abs(steps[k]));
}

int Forecast::Changes(Values preview, int most, double* changes) const {
  const int ny = static_cast<int>(channels_.size());
  const int given = std::min(static_cast<int>(preview.size()) / ny, most);
  const bool moving = std::ranges::any_of(channels_, [](const Channel& c) { return c.order > 0; });
  const int known = moving ? most : given;
  for (int i = 0; i < ny && known > 0; ++i) {
    const Channel& channel = channels_[i];
    for (int k = 0; k < given; ++k) {
      changes[k * ny + i] =
          preview[k * ny + i] - (k > 0 ? preview[(k - 1) * ny + i] : channel.last);
    }
    // The forecast ends where it outgrows the steps that it was fitted to.
    int order = channel.order;
    for (int k = given; k < known; ++k) {
      double step = 0;
      for (int lag = order; lag >= 1; --lag) {
        step += channel.coefficients[lag - 1] *
                (lag <= k ? changes[(k - lag) * ny + i] : channel.steps[lag - k - 1]);
      }
      if (!(std::abs(step) <= 10 * channel.largest)) order = 0;
      changes[k * ny + i] = order > 0 ? step : 0;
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
