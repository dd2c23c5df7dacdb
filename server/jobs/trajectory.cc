#include "server/jobs/trajectory.h"

#include <algorithm>
#include <array>
#include <memory>

#include "core/status.h"
#include "server/factory/factory.h"
#include "server/jobs/contender.h"
#include "server/jobs/limits.h"
#include "server/jobs/spec_plant.h"
#include "server/jobs/spec_values.h"

namespace loopwise::jobs {
namespace {

void Append(const sim::Plant& plant, const sim::Draw& draw, const sim::Stretch& stretch, int row,
            v1::TrajectoryResponse& chunk) {
  const auto add = [](Doubles* column, const double* values, int count) {
    column->Add(values, values + count);
  };
  const int step = stretch.first + row;
  const int p = plant.outputs();
  add(chunk.mutable_x(), stretch.x[row], plant.states());
  add(chunk.mutable_y(), stretch.readings[row], p);
  add(chunk.mutable_r(), draw.r[step], p);
  add(chunk.mutable_u(), stretch.u[row], plant.inputs());
  add(chunk.mutable_w(), draw.w[step], plant.states());
  if (draw.noise.empty()) {
    chunk.mutable_noise()->Resize(chunk.noise_size() + p, 0);
  } else {
    add(chunk.mutable_noise(), draw.noise[step], p);
  }
  add(chunk.mutable_d(), draw.d[step], plant.disturbances());
  add(chunk.mutable_y_low(), draw.y_low[step], draw.y_low.channels());
  add(chunk.mutable_y_high(), draw.y_high[step], draw.y_high.channels());
  add(chunk.mutable_price(), draw.price[step], draw.price.channels());
  chunk.add_new_episode(stretch.restarts[row]);
  chunk.add_cost(*stretch.costs[row]);
  chunk.mutable_phases()->push_back(static_cast<char>(stretch.verdicts[row].phase));
  chunk.add_flags(stretch.verdicts[row].flags);
}

}  // namespace

absl::Status CheckTrajectory(const Plan& plan, const v1::TrajectoryRequest& request) {
  LOOPWISE_RETURN_IF_ERROR(CheckRange("run", request.run(), 0, plan.layout.runs() - 1));
  const uint32_t steps = plan.CellOf(request.run()).steps;
  return CheckRange("start", request.start(), 0,
                    request.has_stop() ? std::min(request.stop(), steps) : steps);
}

absl::Status Replay(const Plan& plan, const v1::TrajectoryRequest& request, sim::StopFlag& stop,
                    absl::FunctionRef<void(v1::TrajectoryResponse&)> send) {
  const v1::Spec& spec = plan.spec;
  const Cell& cell = plan.CellOf(request.run());
  const uint64_t index = request.run() - cell.first_run;
  const int contender = cell.contenders[index % cell.contenders.size()];
  const uint64_t seed = plan.Seed(index / cell.contenders.size());
  LOOPWISE_ASSIGN_OR_RETURN(const sim::Scenario scenario, ReadScenario(spec, cell, seed));
  const sim::Plant& plant = scenario.plant;
  const sim::Draw draw = sim::MakeDraw(scenario, std::array{seed});
  LOOPWISE_ASSIGN_OR_RETURN(const v1::LoopConfig shared,
                            Configure(spec, cell, contender, scenario));
  sim::EpisodeOptions options = OptionsOf(spec.controllers(contender));

  v1::TrajectoryResponse chunk;
  *chunk.mutable_config() = Personalize(shared, plant, seed, draw, 0);
  v1::LoopConfig resolved = chunk.config();
  LOOPWISE_ASSIGN_OR_RETURN(const std::unique_ptr<Loop> loop, BuildLoop(resolved));
  *chunk.mutable_plant() = WriteOut(spec.plants(cell.plant), plant);
  for (const v1::CostChange& change : CostChanges(spec, spec.plants(cell.plant))) {
    if (!options.tell_costs || static_cast<int>(change.step()) >= cell.steps) break;
    v1::CostChange& told = *chunk.add_cost_changes();
    told.set_step(change.step());
    *told.mutable_cost() = Spread(change.cost(), plant.outputs(), plant.inputs());
  }
  chunk.set_start(request.start());

  const int first = static_cast<int>(request.start());
  const int end = request.has_stop() ? std::min<int64_t>(request.stop(), cell.steps) : cell.steps;
  const size_t row_bytes =
      sizeof(double) *
      (2 * plant.states() + 3 * plant.outputs() + plant.inputs() + plant.disturbances() + 2 +
       draw.y_low.channels() + draw.y_high.channels() + draw.price.channels());
  size_t bytes = chunk.ByteSizeLong();
  options.watch = [&](const sim::Stretch& stretch) {
    const int last = std::min(end, stretch.first + stretch.count);
    for (int step = std::max(first, stretch.first); step < last; ++step) {
      if (bytes >= kChunkBytes) {
        send(chunk);
        chunk.Clear();
        chunk.set_start(step);
        bytes = 0;
      }
      Append(plant, draw, stretch, step - stretch.first, chunk);
      bytes += row_bytes;
    }
    if (last == end) stop = true;
  };
  sim::RunEpisodes(scenario, draw, std::array{loop.get()}, options, stop);
  send(chunk);
  return absl::OkStatus();
}

}  // namespace loopwise::jobs
