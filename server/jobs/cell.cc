#include "server/jobs/cell.h"

#include <utility>

#include "core/sim/adversary.h"
#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/jobs/spec_planning.h"
#include "server/jobs/spec_plant.h"
#include "server/jobs/spec_signal.h"
#include "server/jobs/spec_values.h"

namespace loopwise::jobs {

const google::protobuf::RepeatedPtrField<v1::CostChange>& CostChanges(const v1::Spec& spec,
                                                                      const v1::Plant& plant) {
  return (plant.has_cost() ? v1::Spec::default_instance() : spec).cost_changes();
}

absl::StatusOr<sim::Scenario> ReadPlantAndCosts(const v1::Spec& spec, int plant, uint64_t seed) {
  const v1::Plant& source = spec.plants(plant);
  const std::string path = absl::StrCat("plants[", plant, "].");
  absl::StatusOr<sim::Plant> read = ReadPlant(source, seed);
  if (!read.ok()) return Within(path, read.status());
  sim::Scenario scenario{.plant = *std::move(read)};
  const uint32_t episode =
      source.has_episode_steps() ? source.episode_steps() : spec.episode_steps();
  LOOPWISE_RETURN_IF_ERROR(CheckRange("episode_steps", episode, 0, kMaxSteps));
  scenario.episode_steps = static_cast<int>(episode);
  scenario.divergence_ends_episode = spec.divergence_ends_episode();

  const int p = scenario.plant.outputs();
  const int m = scenario.plant.inputs();
  const auto& changes = CostChanges(spec, source);
  const int most = std::min(kMaxCostChanges, kMaxCostValues / (p * p + 2 * m * m));
  if (changes.size() > most) {
    return Invalid("cost_changes: there are ", changes.size(), ", but the limit is ", most,
                   " for the sizes of plant \"", source.name(), "\"");
  }
  const auto add = [&](const std::string& field, uint32_t step, const v1::Cost& cost) {
    absl::StatusOr<Cost> resolved = ReadCost(field, cost, p, m);
    if (!resolved.ok()) {
      return Invalid(resolved.status().message(), " (on plant \"", source.name(), "\")");
    }
    scenario.costs.push_back({static_cast<int>(step), *std::move(resolved)});
    return absl::OkStatus();
  };
  LOOPWISE_RETURN_IF_ERROR(source.has_cost() ? add(path + "cost", 0, source.cost())
                                             : add("cost", 0, spec.cost()));
  for (int i = 0; i < changes.size(); ++i) {
    const std::string field = absl::StrCat("cost_changes[", i, "].");
    LOOPWISE_RETURN_IF_ERROR(
        CheckRange(field + "step", changes[i].step(), scenario.costs.back().step + 1, kMaxSteps));
    LOOPWISE_RETURN_IF_ERROR(add(field + "cost", changes[i].step(), changes[i].cost()));
  }
  return scenario;
}

absl::Status ReadPlantSignals(const v1::Plant& plant, sim::Scenario& scenario) {
  scenario.measured.clear();
  for (const v1::Signal& source : plant.disturbances()) {
    absl::StatusOr<sim::Signal> signal = ReadSignal(source, 1, scenario.steps);
    if (!signal.ok()) return Within("disturbances." + source.name() + ".", signal.status());
    scenario.measured.push_back(*std::move(signal));
  }
  LOOPWISE_RETURN_IF_ERROR(ReadSchedules(plant, scenario));
  if (!plant.has_x0_spread()) return absl::OkStatus();
  absl::StatusOr<sim::Signal> spread =
      ReadSignal(plant.x0_spread(), scenario.plant.states(), scenario.MostEpisodes());
  if (!spread.ok()) return Within("x0_spread.", spread.status());
  scenario.start_spread = *std::move(spread);
  return absl::OkStatus();
}

absl::StatusOr<sim::Signal> ReadReference(const v1::Signal& signal, const sim::Plant& plant,
                                          int steps) {
  if (signal.has_setpoint()) return sim::Constant(plant.setpoint);
  return ReadSignal(signal, plant.outputs(), steps);
}

absl::StatusOr<sim::Scenario> ReadScenario(const v1::Spec& spec, const Cell& cell, uint64_t seed) {
  LOOPWISE_ASSIGN_OR_RETURN(sim::Scenario scenario, ReadPlantAndCosts(spec, cell.plant, seed));
  const sim::Plant& plant = scenario.plant;
  LOOPWISE_ASSIGN_OR_RETURN(scenario.disturbance,
                            ReadSignal(spec.disturbances(cell.disturbance), plant.states(),
                                       cell.steps, [&](const Vector& amplitude) {
                                         return sim::WorstHold(plant, scenario.costs[0].cost,
                                                               amplitude);
                                       }));
  LOOPWISE_ASSIGN_OR_RETURN(scenario.reference,
                            ReadReference(spec.references(cell.reference), plant, cell.steps));
  scenario.steps = cell.steps;
  LOOPWISE_RETURN_IF_ERROR(ReadPlantSignals(spec.plants(cell.plant), scenario));
  scenario.warmup = cell.warmup;
  scenario.marks =
      sim::CurveMarks(cell.steps, cell.warmup, static_cast<int>(spec.curves().points()));
  scenario.divergence_bound = spec.divergence_bound();
  return scenario;
}

}  // namespace loopwise::jobs
