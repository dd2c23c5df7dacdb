#include "server/jobs/batch.h"

#include <cmath>
#include <utility>

#include "core/sim/hindsight.h"
#include "core/status.h"
#include "server/factory/factory.h"
#include "server/jobs/contender.h"

namespace loopwise::jobs {
namespace {

v1::RunStatus StatusOf(sim::Ending ending) {
  if (ending == sim::Ending::kFinished) return v1::RUN_STATUS_OK;
  return ending == sim::Ending::kDiverged ? v1::RUN_STATUS_DIVERGED : v1::RUN_STATUS_FAILED;
}

std::string CurveOf(uint64_t run, const v1::Comparators& comparators, const Measured& measured) {
  const std::vector<int>& marks = measured.scenario.marks;
  v1::ResultsResponse holder;
  v1::Curve& curve = *holder.add_curves();
  curve.set_run(run);
  curve.mutable_steps()->Add(marks.begin(), marks.end());
  curve.mutable_cost()->Add(measured.outcome.score.curve.begin(),
                            measured.outcome.score.curve.end());
  auto& costs = *curve.mutable_comparator_costs();
  for (const Comparator comparator : kComparators) {
    if (!Uses(comparators, comparator)) continue;
    if (const std::optional<sim::Score>& score = measured.comparators.scores[comparator]) {
      costs.Add(score->curve.begin(), score->curve.end());
    } else {
      costs.Resize(costs.size() + static_cast<int>(marks.size()), kAbsent);
    }
  }
  return holder.SerializeAsString();
}

}  // namespace

const absl::StatusOr<sim::Scenario>& CellCache::scenario() {
  std::call_once(scenario_once_, [this] { scenario_ = ReadScenario(plan_.spec, cell_, seed_); });
  return scenario_;
}

sim::Draw CellCache::Draw(std::span<const uint64_t> seeds) {
  const bool many = seeds.size() > 1;
  std::call_once(fixed_once_[many],
                 [&] { fixed_[many] = sim::FixedPart(*scenario(), many ? sim::kLanes : 1); });
  return sim::MakeDraw(*scenario(), seeds, fixed_[many]);
}

const sim::Clairvoyant& CellCache::clairvoyant() {
  std::call_once(clairvoyant_once_, [this] { clairvoyant_.emplace(*scenario(), stop_); });
  return *clairvoyant_;
}

Batch::Batch(std::shared_ptr<CellCache> cache, std::vector<uint64_t> seed_indices)
    : cache_(std::move(cache)),
      plan_(cache_->plan()),
      cell_(cache_->cell()),
      seed_indices_(std::move(seed_indices)) {
  for (const uint64_t index : seed_indices_) seeds_.push_back(plan_.Seed(index));
}

absl::Status Batch::Prepare() {
  LOOPWISE_RETURN_IF_ERROR(cache_->scenario().status());
  std::call_once(draw_once_, [&] { draw_ = cache_->Draw(seeds_); });
  return absl::OkStatus();
}

std::vector<RunRecord> Batch::Records(const std::vector<sim::Outcome>& outcomes) {
  std::call_once(comparators_once_, [&] { Compare(scenario()); });
  std::vector<RunRecord> records;
  for (size_t lane = 0; lane < outcomes.size() && !cache_->stop(); ++lane) {
    records.push_back(Record(0, lane, {scenario(), outcomes[lane], {}, comparators_[lane]}));
  }
  return records;
}

absl::StatusOr<std::vector<RunRecord>> Batch::Run(size_t position) {
  LOOPWISE_RETURN_IF_ERROR(Prepare());
  const sim::Scenario& scenario = this->scenario();

  const int contender = cell_.contenders[position];
  const absl::StatusOr<v1::LoopConfig> shared = Configure(plan_.spec, cell_, contender, scenario);
  const size_t count = seeds_.size();
  std::vector<absl::StatusOr<std::unique_ptr<Loop>>> built;
  std::vector<Loop*> loops;
  std::vector<double> cut_bounds(count, kAbsent);
  for (size_t lane = 0; lane < count && !cache_->stop(); ++lane) {
    if (shared.ok()) {
      v1::LoopConfig config = Personalize(*shared, scenario.plant, seeds_[lane], draw_, lane);
      built.push_back(BuildLoop(config));
      if (built.back().ok() && config.controller().has_ellipsoid()) {
        cut_bounds[lane] = CutBound(config.controller().ellipsoid(), scenario.plant);
      }
    } else {
      built.emplace_back(shared.status());
    }
    loops.push_back(built.back().ok() ? built.back()->get() : nullptr);
  }
  std::vector<sim::Outcome> outcomes = sim::RunEpisodes(
      scenario, draw_, loops, OptionsOf(plan_.spec.controllers(contender)), cache_->stop());
  std::call_once(comparators_once_, [&] { Compare(scenario); });

  std::vector<RunRecord> records;
  for (size_t lane = 0; lane < count && !cache_->stop(); ++lane) {
    sim::Outcome& outcome = outcomes[lane];
    if (!built[lane].ok()) outcome.message = std::string(built[lane].status().message());
    const Description description =
        outcome.ending == sim::Ending::kFinished ? loops[lane]->Describe() : Description();
    records.push_back(Record(
        position, lane, {scenario, outcome, description, comparators_[lane], cut_bounds[lane]}));
  }
  return records;
}

void Batch::Compare(const sim::Scenario& scenario) {
  if (!scenario.LinearThroughout()) return comparators_.resize(seeds_.size());
  const v1::Comparators& wanted = plan_.spec.comparators();
  const sim::StopFlag& stop = cache_->stop();
  const int distinct = scenario.Seeded() ? static_cast<int>(seeds_.size()) : 1;
  comparators_.resize(distinct);
  if (wanted.clairvoyant()) {
    std::vector<sim::Optimum> optima = cache_->clairvoyant().Solve(draw_, distinct);
    for (int lane = 0; lane < distinct; ++lane) {
      if (!std::isfinite(optima[lane].score.total_cost)) continue;
      comparators_[lane].scores[kClairvoyant] = std::move(optima[lane].score);
      comparators_[lane].clairvoyant_gap = optima[lane].gap;
    }
  }
  for (int lane = 0; lane < distinct && HasLaws(wanted) && !stop; ++lane) {
    const sim::Draw copy = draw_.lanes() > 1 ? draw_.Lane(lane) : sim::Draw();
    const sim::Draw& draw = draw_.lanes() > 1 ? copy : draw_;
    auto& scores = comparators_[lane].scores;
    if (wanted.linear()) scores[kLinear] = sim::BestLinear(scenario, draw, stop);
    if (wanted.policy()) {
      scores[kPolicy] = sim::BestPolicy(scenario, draw, wanted.policy_memory(), stop);
    }
    if (wanted.lqr()) scores[kLqr] = sim::TrueLqr(scenario, draw, stop);
  }
  comparators_.resize(seeds_.size(), ComparatorScores(comparators_.front()));
}

RunRecord Batch::Record(size_t position, size_t lane, const Measured& measured) const {
  const v1::Spec& spec = plan_.spec;
  RunRecord record{.run = cell_.Run(seed_indices_[lane], position),
                   .status = StatusOf(measured.outcome.ending)};
  v1::ResultsResponse row;
  row.add_runs(record.run);
  row.add_plants(cell_.plant);
  row.add_disturbances(cell_.disturbance);
  row.add_references(cell_.reference);
  row.add_controllers(cell_.contenders[position]);
  row.add_seeds(seeds_[lane]);
  row.add_steps(cell_.steps);
  row.add_warmups(cell_.warmup);
  row.add_statuses(record.status);
  row.mutable_values()->Reserve(plan_.layout.columns_size());
  Tabulate(spec.comparators(), plan_.optional_columns, measured,
           [&row](absl::string_view, double value) { row.add_values(value); });
  const auto& figures = measured.description.figures;
  while (row.values_size() < plan_.layout.columns_size()) {
    const auto figure = figures.find(plan_.layout.columns(row.values_size()));
    row.add_values(figure == figures.end() ? kAbsent : figure->second);
  }
  if (!measured.outcome.message.empty()) {
    (*row.mutable_messages())[record.run] = measured.outcome.message;
  }
  record.row = row.SerializeAsString();
  if (spec.curves().points() > 0 && seed_indices_[lane] < spec.curves().seeds()) {
    record.curve = CurveOf(record.run, spec.comparators(), measured);
  }
  return record;
}

}  // namespace loopwise::jobs
