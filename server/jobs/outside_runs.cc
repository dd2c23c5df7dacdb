#include "server/jobs/outside_runs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/factory/factory.h"
#include "server/jobs/contender.h"
#include "server/jobs/limits.h"
#include "server/jobs/spec_plant.h"
#include "server/jobs/spec_values.h"
#include "server/text.h"

namespace loopwise::jobs {
namespace {

constexpr size_t kMaxFailureBytes = 1000;

// Appends one lane of a row. A null row counts as zeros.
void Append(const double* row, int channels, int lanes, int lane, Doubles* column) {
  for (int i = 0; i < channels; ++i) column->Add(row == nullptr ? 0 : row[i * lanes + lane]);
}

}  // namespace

absl::Status SimulationBudget::Reserve(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes_ + bytes > kMaxWorkingBytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "seeds: these runs would take ", bytes >> 20, " MiB, but simulations have ",
        (kMaxWorkingBytes - bytes_) >> 20, " MiB left; ask for fewer runs or steps at once"));
  }
  bytes_ += bytes;
  return absl::OkStatus();
}

void SimulationBudget::Release(size_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes_ -= bytes;
}

absl::StatusOr<v1::SimulateResponse> OutsideRuns::Answer(v1::SimulateRequest& request) {
  if (request.has_open() != (runs_ == 0)) {
    return Invalid("open: it must be in the first request, and in no other");
  }
  v1::SimulateResponse response;
  if (request.has_results()) {
    LOOPWISE_RETURN_IF_ERROR(Report(*response.mutable_results()));
    return response;
  }
  LOOPWISE_RETURN_IF_ERROR(request.has_open()
                               ? Open(*request.mutable_open(), *response.mutable_setup())
                               : Act(request.actions()));
  Read(request.reveal(), *response.mutable_readings());
  return response;
}

absl::Status OutsideRuns::Open(v1::OpenSimulation& open, v1::SimulationSetup& setup) {
  v1::Spec& spec = *open.mutable_spec();
  spec.clear_controllers();
  spec.add_controllers()->mutable_controller()->mutable_hold();
  LOOPWISE_ASSIGN_OR_RETURN(plan_, MakePlan(std::move(spec), stop_));
  const uint64_t stop = open.has_stop() ? open.stop() : plan_.seeds;
  LOOPWISE_RETURN_IF_ERROR(CheckRange("scenario", open.scenario(), 0, plan_.cells.size() - 1));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("stop", stop, 1, plan_.seeds));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("start", open.start(), 0, stop - 1));
  runs_ = stop - open.start();

  const Cell& cell = plan_.cells[open.scenario()];
  const bool own_plants = VariesBySeed(plan_.spec.plants(cell.plant));
  const size_t width = own_plants || runs_ == 1 ? 1 : sim::kLanes;
  LOOPWISE_RETURN_IF_ERROR(Reserve(cell, (runs_ + width - 1) / width, width));
  std::shared_ptr<CellCache> cache;
  for (uint64_t first = open.start(); first < stop; first += width) {
    if (stop_) return absl::CancelledError("the client has gone");
    std::vector<uint64_t> seeds(std::min(width, stop - first));
    std::iota(seeds.begin(), seeds.end(), first);
    for (const uint64_t index : seeds) setup.add_seeds(plan_.Seed(index));
    if (own_plants || cache == nullptr) {
      cache = std::make_shared<CellCache>(plan_, cell, plan_.Seed(first), stop_);
    }
    auto batch = std::make_unique<Batch>(cache, std::move(seeds));
    LOOPWISE_RETURN_IF_ERROR(batch->Prepare());
    sim::Simulation simulation(batch->scenario(), batch->draw(), batch->runs());
    std::vector<ActuatorRules> rules;
    if (const auto& problem = batch->scenario().plant.planned;
        problem && ActuatorRules::AnyIn(*problem)) {
      rules.assign(batch->runs(), ActuatorRules(*problem));
    }
    groups_.push_back({std::move(batch), std::move(simulation), std::move(rules)});
  }

  const sim::Scenario& scenario = groups_.front().batch->scenario();
  LOOPWISE_ASSIGN_OR_RETURN(*setup.mutable_config(), Configure(plan_.spec, cell, 0, scenario));
  LOOPWISE_RETURN_IF_ERROR(BuildLoop(*setup.mutable_config()).status());
  setup.mutable_config()->clear_controller();
  const v1::Plant& plant = plan_.spec.plants(cell.plant);
  setup.set_steps(cell.steps);
  setup.set_sample_time(std::max(plant.linear().sample_time(), plant.nonlinear().sample_time()));
  setup.set_plant(plant.name());
  *setup.mutable_layout() = plan_.layout;
  return absl::OkStatus();
}

absl::Status OutsideRuns::Reserve(const Cell& cell, size_t groups, size_t lanes) {
  const size_t bytes = 2 * plan_.spec.ByteSizeLong() + cell.batch_bytes +
                       groups * (lanes * cell.lane_bytes + cell.simulation_bytes);
  LOOPWISE_RETURN_IF_ERROR(budget_.Reserve(bytes));
  reserved_ = bytes;
  return absl::OkStatus();
}

absl::Status OutsideRuns::Act(const v1::Actions& actions) {
  if (!going_on_) return absl::FailedPreconditionError("actions: every run has ended");
  const size_t inputs = groups_.front().batch->scenario().plant.inputs();
  if (static_cast<size_t>(actions.u_size()) != runs_ * inputs) {
    return Invalid("u: it has ", actions.u_size(), " values, but ", runs_, " runs of ", inputs,
                   " inputs take ", runs_ * inputs);
  }
  uint32_t row = 0;
  for (Group& group : groups_) {
    if (stop_) return absl::CancelledError("the client has gone");
    for (int lane = 0; lane < group.batch->runs(); ++lane) Apply(actions, row++, group, lane);
    group.simulation.Advance(0);
    group.simulation.Review(1);
    group.simulation.Next(1);
  }
  ++step_;
  return absl::OkStatus();
}

void OutsideRuns::Apply(const v1::Actions& actions, uint32_t row, Group& group, int lane) const {
  sim::Simulation& simulation = group.simulation;
  if (!simulation.Running(lane)) return;
  const sim::Plant& plant = group.batch->scenario().plant;
  const Values u = AsValues(actions.u()).subspan(row * plant.inputs(), plant.inputs());
  if (const auto failure = actions.failures().find(row); failure != actions.failures().end()) {
    return simulation.End(lane, sim::Ending::kRefused, step_,
                          std::string(Shortened(failure->second, kMaxFailureBytes)));
  }
  if (!AsVector(u).allFinite()) {
    return simulation.End(lane, sim::Ending::kRefused, step_,
                          absl::StrCat("at step ", step_, " the action was not finite"));
  }
  sim::PlantBlock& block = simulation.block();
  for (int j = 0; j < plant.inputs(); ++j) {
    const int at = j * group.batch->draw().lanes() + lane;
    const double previous = block.inputs()[-1][at];
    block.action(0)[at] = group.rules.empty()
                              ? plant.Clip(j, u[j], previous)
                              : group.rules[lane].Enforce(j, u[j], previous, plant.limits);
  }
}

void OutsideRuns::Read(bool reveal, v1::Readings& readings) {
  readings.set_step(step_);
  going_on_ = false;
  for (auto& [batch, simulation, rules] : groups_) {
    const sim::Plant& plant = batch->scenario().plant;
    const sim::Draw& draw = batch->draw();
    const sim::PlantBlock& block = simulation.block();
    const int steps = batch->scenario().steps;
    const int k = std::min(step_, steps - 1);
    simulation.Read(0);
    for (int lane = 0; lane < batch->runs(); ++lane) {
      if (step_ < steps && simulation.Running(lane) && !simulation.Bounded(lane, 0)) {
        simulation.End(lane, sim::Ending::kDiverged, step_);
      }
      const auto append = [&](const double* row, int channels, Doubles* column) {
        Append(row, channels, draw.lanes(), lane, column);
      };
      append(block.readings()[0], plant.outputs(), readings.mutable_y());
      append(draw.r[k], plant.outputs(), readings.mutable_r());
      append(draw.d[k], plant.disturbances(), readings.mutable_d());
      append(draw.y_low[k], draw.y_low.channels(), readings.mutable_y_low());
      append(draw.y_high[k], draw.y_high.channels(), readings.mutable_y_high());
      append(draw.price[k], draw.price.channels(), readings.mutable_price());
      append(block.inputs()[-1], plant.inputs(), readings.mutable_u());
      append(simulation.costs()[0], 1, readings.mutable_cost());
      const bool running = simulation.Running(lane);
      const sim::EpisodeEnd end = simulation.episode_end(lane);
      readings.mutable_endings()->push_back(running ? static_cast<char>(end)
                                                    : char{v1::STEP_ENDING_LOST});
      if (running && end != sim::EpisodeEnd::kNone) {
        append(simulation.final_readings(), plant.outputs(), readings.mutable_final_y());
      }
      if (!reveal) continue;
      append(block.states()[0], plant.states(), readings.mutable_x());
      append(draw.w[k], plant.states(), readings.mutable_w());
      append(draw.noise[k], plant.outputs(), readings.mutable_noise());
    }
    going_on_ |= step_ < steps && simulation.AnyRunning();
  }
}

// A group at a time, as its comparators may take seconds.
absl::Status OutsideRuns::Report(v1::ResultsResponse& results) {
  if (going_on_) {
    return absl::FailedPreconditionError(
        absl::StrCat("results: the runs have taken only ", step_, " of their steps"));
  }
  if (groups_.empty()) return absl::OkStatus();
  auto& [batch, simulation, rules] = groups_.front();
  for (const RunRecord& record : batch->Records(simulation.Finish())) {
    results.MergeFromString(record.row + record.curve);
  }
  groups_.pop_front();
  return absl::OkStatus();
}

}  // namespace loopwise::jobs
