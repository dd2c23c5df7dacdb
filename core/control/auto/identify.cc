#include "core/control/auto/identify.h"

#include <algorithm>
#include <utility>

#include "core/control/auto/reports.h"

namespace loopwise::adaptive {
namespace {

// Whether the newest `suspect` rows are far more likely without those before.
bool HasChanged(const Record& record, const RowFacts& facts, Structure structure, int suspect) {
  const Sizes& sizes = record.sizes();
  if (suspect < 2 * kChangeRows + sizes.block() || suspect >= record.rows()) return false;
  RowFacts old = facts;
  old.weights.tail(suspect).setZero();
  if (old.weights.sum() < kSettledRows + 3 * sizes.block()) return false;
  RowFacts newest(record);
  newest.weights.head(record.rows() - suspect + kChangeRows).setZero();
  structure.load = std::max(structure.load, kLoadWhileInDoubt);
  const Matrix regressors = Regressors(record, structure);
  const Regression regression(record, regressors, structure, old);
  const Scatter& before = regression.scatter;
  const Scatter since = Regression(record, regressors, structure, newest).scatter;
  const auto posterior = Fit(sizes, regression, Scales(record, old.weights));
  if (!posterior || since.rows < kChangeRows) return false;
  const auto explain = [&](const Scatter& scatter) {
    return Explain(scatter, posterior->prior, sizes.outputs);
  };
  const Misfit alone = explain(since);
  const Vector variance = (alone.left / since.rows).cwiseMax(posterior->model.variance);
  const double odds = explain(before + since).Score(variance) - explain(before).Score(variance) -
                      alone.Score(variance);
  return odds > sizes.outputs * (kChangeOdds + kChangeOddsPerRow * since.rows);
}

std::optional<Identified> Conclude(const Record& record, std::optional<Posterior> best,
                                   const Vector& centre, bool watched) {
  if (!best) return std::nullopt;
  Identified out{.model = std::move(best->model),
                 .centre = centre,
                 .low = record.readings().rowwise().minCoeff(),
                 .high = record.readings().rowwise().maxCoeff(),
                 .experiment = watched ? JudgeExperiment(record) : Experiment::kAnswered};
  if (out.experiment != Experiment::kAnswered) out.model.evidence.setZero();
  return out;
}

}  // namespace

std::optional<Identified> Identify(const Record& record, const Inquiry& inquiry) {
  Structure structure = inquiry.structure;
  structure.period = ReportPeriod(record);
  const Record rows = Filled(record, structure.period, inquiry.filler);
  if (rows.Learned().sum() < kFirstRows) return std::nullopt;
  const RowFacts facts(rows, inquiry.centre, structure.delay(record.sizes()));
  if (HasChanged(rows, facts, structure, inquiry.suspect)) {
    Record since = record;
    since.KeepLast(inquiry.suspect - 1);
    Inquiry afresh = inquiry;
    afresh.structure.locality = afresh.suspect = 0;
    afresh.effort.thorough = true;
    std::optional<Identified> fresh = Identify(since, afresh);
    if (fresh) fresh->valid_rows = inquiry.suspect - 1;
    // A load that enters ahead of a lag can pass for a change, until its first effect has faded.
    if (inquiry.suspect > kCalmRows || (fresh && fresh->model.Responds())) return fresh;
  }
  return Conclude(record, Search(rows, facts, structure, inquiry.effort), inquiry.centre,
                  inquiry.watched);
}

std::optional<Identified> IdentifyLog(const Record& record) {
  Structure plain = Structure::Plain(record.sizes(), record.sizes().delay);
  plain.period = ReportPeriod(record);
  std::optional<Posterior> best;
  // Each pole is a start of its own, since no later redesign will have the whole log.
  for (int round = 0; round < kLogRounds; ++round) {
    const Record rows =
        Filled(record, plain.period, best ? std::optional(best->model) : std::nullopt);
    if (rows.Learned().sum() < kFirstRows) return std::nullopt;
    Structure start = best ? best->model.structure : plain;
    start.order = record.sizes().max_order();
    if (round < std::ssize(kPoles)) start.pole = kPoles[round];
    start.rested |= round == std::ssize(kPoles);
    std::optional<Posterior> rival =
        Search(rows, RowFacts(rows), start, {.round = round, .thorough = true});
    if (rival && (!best || rival->score < best->score)) best = std::move(rival);
  }
  return Conclude(record, std::move(best), record.readings().rightCols<1>(), /*watched=*/true);
}

}  // namespace loopwise::adaptive
