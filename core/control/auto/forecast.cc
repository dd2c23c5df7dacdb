#include "core/control/auto/forecast.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {
namespace {

constexpr double kKeep = 0.98;
constexpr int kYoung = 40;
constexpr int kRefitEvery = 8;

}  // namespace

void Forecast::Observe(Values r, bool continues) {
  for (size_t i = 0; i < channels_.size(); ++i) {
    Channel& channel = channels_[i];
    const double step = continues ? r[i] - channel.last : 0;
    channel.last = r[i];
    if (!continues || (step == 0 && channel.steps[0] == 0)) {
      if (channel.run > 0) channel = {.last = r[i]};
      continue;
    }
    // A miss as large as the steps themselves means that the pattern has ended.
    const double expected = Dot(channel.coefficients.data(), channel.steps.data(), channel.order);
    if (channel.order > 0 &&
        Square(step - expected) > Dot(channel.steps.data(), channel.steps.data(), kWidth)) {
      channel = {.last = r[i]};
      continue;
    }
    std::copy_backward(channel.steps.begin(), channel.steps.end() - 1, channel.steps.end());
    channel.steps[0] = step;
    channel.run = channel.run < kYoung + kRefitEvery ? channel.run + 1 : kYoung + 1;
  }
}

void Forecast::Learn() {
  for (Channel& channel : channels_) channel.Learn();
}

void Forecast::Channel::Learn() {
  if (run < kWidth) return;
  std::array<double, kWidth> row{};
  std::rotate_copy(steps.begin(), steps.begin() + 1, steps.end(), row.begin());
  Scale(products.data(), kKeep, kWidth * kWidth);
  for (int k = 0; k < kWidth; ++k)
    AddScaled(&products[k * (kWidth + 1)], row[k], &row[k], kWidth - k);
  if (run <= kYoung + 1) Refit();
}

void Forecast::Channel::Refit() {
  std::array<double, kWidth * kWidth> factor = products;
  const double total = products.back();
  order = 0;
  if (!(total > 0)) return;
  for (int k = 0; k < kOrder; ++k) factor[k * (kWidth + 1)] += 1e-13 * total;
  Factor(factor.data(), kOrder, kWidth, 1e-13 * total);
  const int rows = run - kOrder;
  double left = total;
  double best = total / rows;
  for (int k = 0; k < kOrder && k + 2 < rows; ++k) {
    left -= Square(factor[k * kWidth + kOrder]);
    const double variance = std::max(left, 1e-11 * total) / (rows - k - 1);
    if (variance > best / 4) continue;
    best = variance;
    order = k + 1;
  }
  for (int k = 0; k < order; ++k) coefficients[k] = factor[k * kWidth + kOrder];
  SolveUpper(factor.data(), order, kWidth, coefficients.data());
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
    const double bound = 100 * channel.products.back();
    int order = channel.order;
    for (int k = given; k < known; ++k) {
      double step = 0;
      for (int lag = order; lag >= 1; --lag) {
        step += channel.coefficients[lag - 1] *
                (lag <= k ? changes[(k - lag) * ny + i] : channel.steps[lag - k - 1]);
      }
      if (!(Square(step) <= bound)) order = 0;
      changes[k * ny + i] = order > 0 ? step : 0;
    }
  }
  return known;
}

void Forecast::Archive(StateArchive& archive) {
  for (Channel& channel : channels_) {
    archive.Real("reference", channel.last);
    archive.Reals("steps", channel.steps);
    archive.Reals("products", channel.products);
    archive.Reals("coefficients", channel.coefficients);
    archive.Integer("order", channel.order, 0, kOrder);
    archive.Integer("run", channel.run, 0, kYoung + kRefitEvery);
  }
}

}  // namespace loopwise::adaptive
