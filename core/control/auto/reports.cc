#include "core/control/auto/reports.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/control/auto/innovations.h"
#include "core/control/problem.h"

namespace loopwise::adaptive {
namespace {

// A model that predicts no change, whatever it misses.
Model Still(const Sizes& sizes) {
  return {.sizes = sizes,
          .structure = Structure::Plain(sizes, 0),
          .theta = Matrix::Zero(sizes.outputs, sizes.block()),
          .variance = Vector::Constant(sizes.outputs, kMaxMagnitude),
          .load = Vector::Zero(sizes.outputs),
          .rows = kMaxMagnitude};
}

}  // namespace

int ReportPeriod(const Record& record) {
  std::vector<int> gaps;
  for (int t = 1, changed = 0; t < record.rows(); ++t) {
    if (record.link(t) != Link::kFollows) {
      changed = 0;
    } else if (record.readings().col(t) != record.readings().col(t - 1)) {
      if (changed > 0) gaps.push_back(t - changed);
      changed = t;
    }
  }
  if (std::ssize(gaps) < kLeastReportGaps) return 1;
  const auto shortest = gaps.begin() + static_cast<int>(kEarlyReports * std::ssize(gaps));
  std::ranges::nth_element(gaps, shortest);
  return std::min(*shortest, kLongestPeriod);
}

Record Filled(const Record& record, int period, std::optional<Model> filler) {
  Record filled = record.Snapshot();
  if (period == 1) return filled;
  Model model = filler ? *std::move(filler) : Still(record.sizes());
  model.structure.period = period;
  Estimator estimator(model);
  for (int t = 0; t < record.rows(); ++t) {
    estimator.Take(model, record.samples().col(t), record.link(t));
    if (estimator.holding()) filled.Hold(t, estimator.filters().reading());
  }
  return filled;
}

bool Strays(const Record& filled, const Model& model) {
  if (model.structure.period == 1) return false;
  Estimator estimator(model);
  double missed = 0;
  double moved = 0;
  for (int t = 0; t < filled.rows(); ++t) {
    estimator.Take(model, filled.samples().col(t), filled.link(t));
    if (filled.link(t) != Link::kFollows) continue;
    missed += Surprise(model, estimator.miss());
    moved += Surprise(model, estimator.stride());
  }
  return !(missed < kSkill * moved);
}

}  // namespace loopwise::adaptive
