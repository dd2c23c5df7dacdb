#include "core/control/auto/bands.h"

#include <algorithm>
#include <cmath>

#include "core/control/table.h"
#include "core/math/infinity.h"

namespace loopwise::adaptive {
namespace {

// A bit for each column that has a finite value.
uint64_t FiniteColumns(Values table, size_t columns) {
  uint64_t bits = 0;
  for (size_t row = 0; row < table.size(); row += columns) {
    for (size_t i = 0; i < columns; ++i)
      bits |= std::isfinite(table[row + i]) ? uint64_t{1} << i : 0;
  }
  return bits;
}

double Dearest(Values prices, const Vector& probe) {
  if (prices.empty()) return 0;
  return AsVector(prices)
      .reshaped(probe.size(), Eigen::AutoSize)
      .cwiseAbs()
      .rowwise()
      .maxCoeff()
      .cwiseProduct(probe)
      .maxCoeff();
}

// Edges that have crossed meet halfway.
std::pair<double, double> Uncrossed(double low, double high) {
  return low > high ? std::pair((low + high) / 2, (low + high) / 2) : std::pair(low, high);
}

// Calls `answer` for each output and span at which the plan is outside these edges by over the
// margin. Returns whether any call returned true.
template <typename Answer>
bool ForEachBreach(const Law& law, const Matrix& low, const Matrix& high, const Vector& margin,
                   Answer answer) {
  bool any = false;
  for (size_t k = 0; k < law.banded().size(); ++k) {
    const int i = law.banded()[k];
    const auto error = law.planned_error(k);
    for (int span = 0; span < error.size(); ++span) {
      if (std::max(low(i, span) - error[span], error[span] - high(i, span)) > margin[i])
        any |= answer(i, span);
    }
  }
  return any;
}

}  // namespace

void Bands::Update(const Problem& problem, const Units& units) {
  std::tie(low_, high_, cost_, price_) =
      std::tie(problem.y_low, problem.y_high, problem.band_cost, problem.price);
  std::tie(least_, most_, probe_) =
      std::tie(problem.limits.y_min, problem.limits.y_max, units.probe);
  margin_.resize(low_.size());
  floors_ = ceilings_ = Matrix::Zero(low_.size(), kFineSpans.size());
  standing_ = {.dearest = Dearest(AsValues(price_), probe_)};
  for (const Vector* edges : {&low_, &high_, &least_, &most_})
    standing_.banded |= FiniteColumns(AsValues(*edges), edges->size());
}

Demands Bands::Notice(const Observation& observation, Demands demands) const {
  demands.tracks = observation.has_reference;
  demands.banded |= standing_.banded | FiniteColumns(observation.y_low, low_.size()) |
                    FiniteColumns(observation.y_high, low_.size());
  // Each change is a redesign, so a price that creeps up makes few.
  const double dearest = std::max(standing_.dearest, Dearest(observation.price, probe_));
  if (dearest > 2 * demands.dearest) demands.dearest = dearest;
  return demands;
}

void Bands::Nearest(const Observation& observation, const Units& units, Vector& reference) const {
  const auto low = units.Readings(Table(observation.y_low, low_).Row(0));
  reference = units.Readings(observation.y)
                  .cwiseMax(low)
                  .cwiseMin(units.Readings(Table(observation.y_high, high_).Row(0)));
}

void Bands::Fill(const Observation& observation, const Units& units, const Learner& learner,
                 const Vector& error, Outlook& outlook) {
  const Model& model = learner.model();
  const Law& law = learner.design()->law;
  const Identified& known = learner.design()->identified;
  const std::vector<int>& ends = law.ends();
  const int delay = model.delay();
  const Table lows(observation.y_low, low_);
  const Table highs(observation.y_high, high_);
  // About twice the relative error of the inputs' effect.
  const double doubt = std::min(2 / (kProof * std::sqrt(model.evidence.maxCoeff())), 0.5);
  for (const int i : law.banded()) {
    const double y = learner.design()->estimator.filters().reading()[i];
    const double origin = units.origin[i];
    const double deviation =
        std::sqrt(std::max(model.variance[i], learner.innovations().misses()[i]));
    margin_[i] = (std::isfinite(cost_[i]) ? kPricedMargin : kHardMargin) * deviation;
    const auto within_reach = [&](double low, double high) {
      if (low < y && std::isfinite(low)) low = known.Tempered(i, low + doubt * (y - low), y);
      if (high > y && std::isfinite(high)) high = known.Tempered(i, high + doubt * (y - high), y);
      return Uncrossed(low, high);
    };
    const auto [least, most] = Uncrossed(least_[i] - origin + kTripMargin * deviation,
                                         most_[i] - origin - kTripMargin * deviation);
    const auto [floor, ceiling] = within_reach(least, most);
    double level = y - error[i] + outlook.changes.row(i).head(std::min(delay, outlook.known)).sum();
    for (int span = 0; span + 1 < std::ssize(ends); ++span) {
      double low = -kInfinity;
      double high = kInfinity;
      for (int k = delay + ends[span]; k < delay + ends[span + 1]; ++k) {
        low = std::max(low, lows.Row(k + 1)[i] - origin + margin_[i]);
        high = std::min(high, highs.Row(k + 1)[i] - origin - margin_[i]);
        if (k < outlook.known) level += outlook.changes(i, k);
      }
      std::tie(low, high) =
          within_reach(std::clamp(low, least, most), std::clamp(high, least, most));
      outlook.low(i, span) = low - level;
      outlook.high(i, span) = high - level;
      outlook.band_cost(i, span) = cost_[i] * (ends[span + 1] - ends[span]);
      floors_(i, span) = floor - level;
      ceilings_(i, span) = ceiling - level;
    }
  }
  if (learner.goal().demands.dearest > 0) FillPrices(observation, ends, outlook);
}

void Bands::FillPrices(const Observation& observation, const std::vector<int>& ends,
                       Outlook& outlook) const {
  // Within a span, the input goes from the last span's end to its own in about a straight line.
  const Table prices(observation.price, price_);
  outlook.price.setZero();
  for (int span = 0; span + 1 < std::ssize(ends); ++span) {
    for (int k = ends[span]; k < ends[span + 1]; ++k) {
      const double share = (k + 1.0 - ends[span]) / (ends[span + 1] - ends[span]);
      const Values row = prices.Row(k);
      for (int j = 0; j < probe_.size(); ++j) {
        outlook.price(j, span) += share * row[j] * probe_[j];
        if (span > 0) outlook.price(j, span - 1) += (1 - share) * row[j] * probe_[j];
      }
    }
  }
}

bool Bands::HoldToLimits(const Law& law, Outlook& outlook) const {
  return ForEachBreach(law, floors_, ceilings_, margin_, [&](int i, int span) {
    if (outlook.band_cost(i, span) == kInfinity) return false;
    outlook.low(i, span) = floors_(i, span);
    outlook.high(i, span) = ceilings_(i, span);
    outlook.band_cost(i, span) = kInfinity;
    return true;
  });
}

bool Bands::Broken(const Law& law, const Outlook& outlook) const {
  return ForEachBreach(law, outlook.low, outlook.high, margin_, [](int, int) { return true; });
}

}  // namespace loopwise::adaptive
