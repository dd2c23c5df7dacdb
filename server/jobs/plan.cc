#include "server/jobs/plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "core/status.h"
#include "server/factory/factory.h"
#include "server/jobs/columns.h"
#include "server/jobs/contender.h"
#include "server/jobs/limits.h"
#include "server/jobs/outline.h"
#include "server/jobs/spec_signal.h"
#include "server/jobs/spec_values.h"

namespace loopwise::jobs {
namespace {

// BuildLoop names a controller's options without the controller, and beside the loop's settings.
absl::Status WithinOptions(const v1::Controller& controller, const absl::Status& status) {
  const absl::string_view field = status.message().substr(0, status.message().find_first_of(":."));
  for (const char* setting : {"probe", "delay", "cost", "Q", "R", "S", "outputs", "inputs"}) {
    if (field == setting) return status;
  }
  return Within(KindName(controller, "auto") + ".", status);
}

// The operations that reading a plant with equations took: two steps for each state and input.
double LinearizingWork(const sim::Plant& plant) {
  if (!plant.equations || !plant.has_matrices) return 0;
  return 2.0 * (plant.states() + plant.inputs()) * plant.equations->substeps *
         plant.equations->slots();
}

// Builds each distinct part of an outlined plan once, to check it and to learn what it needs.
class Checker {
 public:
  Checker(Plan& plan, const sim::StopFlag& stop)
      : plan_(plan),
        spec_(plan.spec),
        stop_(stop),
        shortest_(static_cast<int>(*std::ranges::min_element(spec_.steps()))),
        longest_(static_cast<int>(*std::ranges::max_element(spec_.steps()))) {}

  absl::Status Run() {
    const v1::Comparators& comparators = spec_.comparators();
    auto cell = plan_.cells.begin();
    for (int plant = 0; plant < spec_.plants_size(); ++plant) {
      LOOPWISE_ASSIGN_OR_RETURN(scenario_, ReadPlantAndCosts(spec_, plant, plan_.Seed(0)));
      work_ += LinearizingWork(scenario_.plant);
      LOOPWISE_RETURN_IF_ERROR(Charge(1 + static_cast<double>(scenario_.costs.size()) / 256));
      scenario_.steps = longest_;
      LOOPWISE_RETURN_IF_ERROR(Within(absl::StrCat("plants[", plant, "]."),
                                      ReadPlantSignals(spec_.plants(plant), scenario_)));
      plan_.optional_columns.terminations |= scenario_.Terminates();
      plan_.optional_columns.band |= scenario_.HasBand();
      plan_.optional_columns.price |= !scenario_.price.parts.empty();
      if (!scenario_.LinearThroughout() && (comparators.clairvoyant() || HasLaws(comparators))) {
        plan_.layout.add_plants_without_comparators(spec_.plants(plant).name());
      }
      const auto on_plant = [&](const absl::Status& status) {
        if (status.ok()) return status;
        return absl::Status(status.code(), absl::StrCat(status.message(), " (on plant \"",
                                                        spec_.plants(plant).name(), "\")"));
      };
      LOOPWISE_RETURN_IF_ERROR(on_plant(CheckPlant(plant)));
      const auto first = cell;
      loop_bytes_ = 0;
      for (; cell != plan_.cells.end() && cell->plant == plant; ++cell) {
        if (cell->steps == shortest_) LOOPWISE_RETURN_IF_ERROR(on_plant(CheckCell(*cell)));
      }
      for (auto sized = first; sized != cell; ++sized) {
        LOOPWISE_RETURN_IF_ERROR(on_plant(Weigh(*sized)));
      }
    }
    if (plan_.layout.plants_without_comparators_size() == spec_.plants_size()) {
      plan_.spec.mutable_comparators()->Clear();
    }
    NameColumns();
    return absl::OkStatus();
  }

 private:
  absl::Status Charge(double builds) {
    if (stop_) return absl::UnavailableError("the server is shutting down");
    const sim::Plant& plant = scenario_.plant;
    work_ += builds * std::pow(std::max({plant.states(), plant.inputs(), plant.outputs(), 32}), 3);
    if (work_ <= kMaxCheckWork) return absl::OkStatus();
    return Invalid("plants: with the controllers they are too many or too large to check at once; ",
                   "split the spec");
  }

  absl::Status CheckPlant(int index) const {
    const sim::Plant& plant = scenario_.plant;
    if (plant.delay >= shortest_) {
      return Invalid("plants[", index, "].delay: it must be less than steps (", shortest_, ")");
    }
    if (scenario_.costs.back().step >= longest_) {
      return Invalid("cost_changes[", scenario_.costs.size() - 2, "].step: no run is that long");
    }
    if (!scenario_.LinearThroughout()) return absl::OkStatus();
    const v1::Comparators& comparators = spec_.comparators();
    if (HasLaws(spec_.comparators()) && DelayedStates() > kMaxPlantSize) {
      return Invalid(
          "comparators: linear, policy and lqr need states + delay × inputs to be at most ",
          kMaxPlantSize, ", but it is ", DelayedStates());
    }
    if (!comparators.policy()) return absl::OkStatus();
    return CheckRange("comparators.policy_memory", comparators.policy_memory(), 1,
                      std::floor(1.0 * kMaxPolicyFeatures / (plant.states() + plant.outputs())));
  }

  int DelayedStates() const {
    return scenario_.plant.states() + scenario_.plant.delay * scenario_.plant.inputs();
  }

  absl::Status CheckSignal(absl::string_view list, int index, const v1::Signal& signal,
                           int channels) {
    if (!signals_.emplace(&signal, channels).second) return absl::OkStatus();
    const auto read = ReadSignal(signal, channels, longest_);
    return Within(absl::StrCat(list, "[", index, "]."), read.status());
  }

  absl::Status CheckCell(const Cell& cell) {
    const v1::Signal& reference = spec_.references(cell.reference);
    LOOPWISE_RETURN_IF_ERROR(CheckSignal("disturbances", cell.disturbance,
                                         spec_.disturbances(cell.disturbance),
                                         scenario_.plant.states()));
    if (!reference.has_setpoint()) {
      LOOPWISE_RETURN_IF_ERROR(
          CheckSignal("references", cell.reference, reference, scenario_.plant.outputs()));
    }
    for (const int contender : cell.contenders) {
      const int exosystem = reference.has_exosystem() ? cell.reference : -1;
      if (!loops_.emplace(cell.plant, exosystem, contender).second) continue;
      LOOPWISE_RETURN_IF_ERROR(Charge(1));
      LOOPWISE_RETURN_IF_ERROR(
          Within(absl::StrCat("controllers[", contender, "]."), CheckLoop(cell, contender)));
    }
    return absl::OkStatus();
  }

  absl::Status CheckLoop(const Cell& cell, int contender) {
    LOOPWISE_ASSIGN_OR_RETURN(v1::LoopConfig config, Configure(spec_, cell, contender, scenario_));
    if (config.controller().has_ellipsoid()) {
      plan_.optional_columns.cut_bound = true;
      v1::Ellipsoid& ellipsoid = *config.mutable_controller()->mutable_ellipsoid();
      if (!ellipsoid.has_noise_bound()) ellipsoid.set_noise_bound(1);
    }
    const absl::StatusOr<std::unique_ptr<Loop>> built = BuildLoop(config);
    if (!built.ok()) return WithinOptions(config.controller(), built.status());
    Loop* loop = built->get();
    loop_bytes_ = std::max(loop_bytes_, loop->Bytes());
    for (const auto& [name, value] : loop->Describe().figures) figures_.insert(name);
    // A controller may take some shapes of cost and not others.
    std::set<CostShape> shapes;
    for (size_t i = 1; i < scenario_.costs.size() && !spec_.controllers(contender).has_cost();
         ++i) {
      if (!shapes.insert(scenario_.costs[i].cost.shape).second) continue;
      const absl::Status told = loop->Update(sim::ChangeTo(scenario_.costs[i].cost));
      LOOPWISE_RETURN_IF_ERROR(
          Within(absl::StrCat("cost: it refuses cost_changes[", i - 1, "]: "), told));
    }
    return absl::OkStatus();
  }

  // Works out the cell's memory, from the series that a run keeps for each of its steps.
  absl::Status Weigh(Cell& cell) const {
    const sim::Plant& plant = scenario_.plant;
    const size_t n = plant.states();
    const size_t m = plant.inputs();
    const size_t p = plant.outputs();
    const size_t per_lane = n + (plant.sensor_noise.isZero(0) ? p : 2 * p) + m +
                            plant.disturbances() + (scenario_.Episodic() ? n : 0) +
                            (plant.planned ? 3 * p + 2 * m : 0);
    const bool bounded = plant.Limited() || !scenario_.Quadratic();
    const size_t z = spec_.references(cell.reference).exosystem().s().rows();
    const size_t bound = bounded && spec_.comparators().clairvoyant() ? 3 * p + 7 * m : 0;
    const size_t laws =
        HasLaws(spec_.comparators()) ? DelayedStates() + p + 2 * m + std::max(n + p, z) : 0;
    // A Riccati recursion that never settles keeps a matrix for every 64 steps.
    const size_t riccati = spec_.comparators().clairvoyant() ? (n + m) * (n + m) / 64 + 1 : 0;
    const size_t per_batch = scenario_.LinearThroughout() ? std::max(bound, laws) + riccati : 0;
    const size_t step_bytes = sizeof(double) * cell.steps;
    cell.lane_bytes = step_bytes * per_lane + loop_bytes_;
    cell.batch_bytes = step_bytes * per_batch;
    const size_t rows = sim::PlantBlock::kRows + plant.delay;
    const size_t slots = plant.equations ? plant.equations->slots() : 0;
    cell.simulation_bytes =
        sizeof(double) *
        (sim::kLanes * (rows * (n + m + 2 * p + 1) + slots + spec_.curves().points()) +
         4 * (n + m + p) * (n + m + p));
    const size_t bytes = cell.lane_bytes + cell.batch_bytes;
    if (bytes <= kMaxRunBytes) return absl::OkStatus();
    return Invalid("steps: a run of ", cell.steps, " steps would take ", bytes >> 20,
                   " MiB, but the limit is ", kMaxRunBytes >> 20, " MiB");
  }

  void NameColumns() {
    v1::Layout& layout = plan_.layout;
    Tabulate(spec_.comparators(), plan_.optional_columns, {scenario_, {}, {}, {}},
             [&](absl::string_view name, double) {
               layout.add_columns(std::string(name));
               figures_.erase(std::string(name));
             });
    for (const std::string& name : figures_) layout.add_columns(name);
    for (const Comparator comparator : kComparators) {
      if (!Uses(spec_.comparators(), comparator)) continue;
      layout.add_comparators(std::string(NameOf(comparator)));
    }
  }

  Plan& plan_;
  const v1::Spec& spec_;
  const sim::StopFlag& stop_;
  int shortest_;
  int longest_;
  double work_ = 0;
  sim::Scenario scenario_;                               // the plant at hand, and its costs
  size_t loop_bytes_ = 0;                                // of its largest loop
  std::set<std::pair<const v1::Signal*, int>> signals_;  // checked, each with a count of channels
  std::set<std::tuple<int, int, int>> loops_;            // checked: plant, exosystem, contender
  std::set<std::string> figures_;
};

}  // namespace

const Cell& Plan::CellOf(uint64_t run) const {
  return *(std::ranges::upper_bound(cells, run, {}, &Cell::first_run) - 1);
}

absl::StatusOr<Plan> MakePlan(v1::Spec spec, const sim::StopFlag& stop) {
  LOOPWISE_ASSIGN_OR_RETURN(Plan plan, Outline(std::move(spec)));
  LOOPWISE_RETURN_IF_ERROR(Checker(plan, stop).Run());
  return plan;
}

}  // namespace loopwise::jobs
