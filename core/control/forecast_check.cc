#include "core/control/forecast_check.h"

#include <algorithm>
#include <cmath>

#include "core/control/table.h"

namespace loopwise {
namespace {

bool Usable(double value) { return std::abs(value) <= kMaxMagnitude; }

// The rows before the first that holds a bad value.
Values GoodRows(Values table, size_t columns) {
  const size_t good = std::ranges::find_if_not(table, Usable) - table.begin();
  return table.first(good - good % columns);
}

bool IsBand(Values low, Values high) {
  return std::ranges::equal(low, high, [](double least, double most) {
    return least <= most && least <= kMaxMagnitude && most >= -kMaxMagnitude;
  });
}

}  // namespace

ForecastCheck::ForecastCheck(const Problem& problem, const Capabilities& honours)
    : plans_(honours.bands_and_prices),
      d_(Vector::Zero(honours.disturbances ? problem.disturbances : 0)),
      low_(problem.y_low),
      high_(problem.y_high),
      price_(problem.price) {}

void ForecastCheck::Update(const Problem& problem) {
  own_low_ = problem.y_low;
  own_high_ = problem.y_high;
  has_own_band_ = HasBand(problem);
}

const char* ForecastCheck::Take(const StepInput& input, Observation& observation) {
  const char* const d = d_.size() > 0 ? TakeDisturbances(input.d, observation) : nullptr;
  if (!plans_) return d;
  const char* const band = TakeBand(input, observation);
  const char* const price = TakePrice(input.price, observation);
  if (band != nullptr) return band;
  return d != nullptr ? d : price;
}

const char* ForecastCheck::TakeDisturbances(Values d, Observation& observation) {
  const Values good = GoodRows(d, d_.size());
  for (Eigen::Index k = 0; k < d_.size() && !d.empty(); ++k) {
    if (Usable(d[k])) d_[k] = d[k];
  }
  observation.d_trusted = !good.empty();
  observation.d = good.empty() ? AsValues(d_) : good;
  if (d.empty()) return "d is missing; the last good one stands, and nothing is learned from it";
  if (good.empty()) {
    return "d is not finite, or absurd; the last good one stands, and nothing is learned from it";
  }
  return good.size() < d.size() ? "the forecast of d was cut short at a row that is not usable"
                                : nullptr;
}

const char* ForecastCheck::TakeBand(const StepInput& input, Observation& observation) {
  observation.y_low = observation.y_high = {};
  if (input.y_low.empty() && input.y_high.empty()) {
    has_last_band_ = false;
    return nullptr;
  }
  const Table low(input.y_low, own_low_);
  const Table high(input.y_high, own_high_);
  const size_t rows = std::max(low.rows(), high.rows());
  size_t good = 0;
  while (good < rows && IsBand(low.Row(good), high.Row(good))) ++good;
  if (good == 0) {
    if (has_last_band_) {
      observation.y_low = AsValues(low_);
      observation.y_high = AsValues(high_);
    }
    return "y_low or y_high is not usable; the last good band stands, if there is one";
  }
  low_ = AsVector(low.Row(0));
  high_ = AsVector(high.Row(0));
  has_last_band_ = true;
  observation.y_low = input.y_low.first(std::min(input.y_low.size(), good * low_.size()));
  observation.y_high = input.y_high.first(std::min(input.y_high.size(), good * high_.size()));
  return good < rows ? "the forecast of y_low and y_high was cut short at a row that is not usable"
                     : nullptr;
}

const char* ForecastCheck::TakePrice(Values price, Observation& observation) {
  observation.price = GoodRows(price, price_.size());
  if (observation.price.empty() && !price.empty()) {
    if (has_last_price_) observation.price = AsValues(price_);
    return "price is not finite, or absurd; the last good one stands";
  }
  has_last_price_ = !price.empty();
  if (has_last_price_) price_ = AsVector(price.first(price_.size()));
  if (observation.price.size() == price.size()) return nullptr;
  return "the forecast of price was cut short at a row that is not usable";
}

void ForecastCheck::Archive(StateArchive& archive) {
  archive.Reals("d", d_);
  archive.Bool("has_band", has_last_band_);
  if (has_last_band_) {
    archive.Reals("y_low", low_);
    archive.Reals("y_high", high_);
  }
  archive.Bool("has_price", has_last_price_);
  if (has_last_price_) archive.Reals("price", price_);
  if (!std::ranges::all_of(d_, Usable) || !std::ranges::all_of(price_, Usable) ||
      !IsBand(AsValues(low_), AsValues(high_))) {
    archive.Fail("forecasts", "its last good rows are not usable");
  }
}

size_t ForecastCheck::Bytes() const {
  return sizeof(*this) + sizeof(double) * (d_.size() + 4 * low_.size() + price_.size());
}

}  // namespace loopwise
