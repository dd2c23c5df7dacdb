// Whatever spec comes, it is refused with a cause or it can be run.
#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "server/jobs/pending_runs.h"
#include "server/jobs/trajectory.h"
#include "tests/fuzz/target.h"

namespace loopwise {
namespace {

// These keep one input quick; the server's own limits are far higher.
constexpr uint32_t kMostSteps = 200;
constexpr uint32_t kMostStates = 8;

bool Run(v1::Spec spec) {
  for (v1::Plant& plant : *spec.mutable_plants()) {
    const uint32_t size = std::max(plant.random().states(), plant.random().inputs());
    if (size > kMostStates && size <= kMaxOutputs) return false;
  }
  const auto plan = jobs::MakePlan(spec);
  if (!plan.ok()) {
    if (plan.status().message().empty()) std::abort();
    return false;
  }
  if (std::ranges::max(plan->spec.steps()) > kMostSteps) return true;
  v1::TrajectoryRequest request;
  request.set_run(plan->layout.runs() - 1);
  sim::StopFlag stop;
  jobs::Replay(*plan, request, stop, [](v1::TrajectoryResponse&) {}).IgnoreError();
  const uint64_t count = std::min<uint64_t>(plan->layout.runs(), 4);
  jobs::PendingRuns runs("fuzz", *plan, 0, std::vector<bool>(count),
                         std::make_shared<sim::StopFlag>());
  const jobs::PendingRuns::Share share = runs.Next(1);
  for (const size_t position : share.positions) share.batch->Run(position).IgnoreError();
  return true;
}

}  // namespace

Target SpecTarget() {
  const std::string identity = "{rows: 2 columns: 2 values: [1, 0, 0, 1]}";
  const std::string brief = "identification {steps: 40}";
  Target target;
  for (const std::string& text : std::vector<std::string>{
           absl::StrCat("plants {catalogue: 'paper'} disturbances {gaussian {}}",
                        " controllers {controller {tracker {", brief,
                        "}}} controllers {controller {lqr {}}}",
                        " comparators {linear: true policy: true}"),
           absl::StrCat("plants {random {states: 3}} disturbances {ball {radius: 0.1}}",
                        " controllers {controller {ellipsoid {}}} comparators {lqr: true}"),
           absl::StrCat(
               "plants {linear {a ", identity, " b ", identity, " sample_time: 0.1} c ", identity,
               " delay: 1 sensor_noise: [0.01, 0.01] limits {u_min: [-1, -1] u_max: [1, 1]}}",
               " disturbances {steps {at: [5, 50] levels ", identity, "}}",
               " references {recorded {values ", identity, " repeat: true}}",
               " controllers {controller {auto {}} preview: 3}",
               " controllers {controller {pid {kp: [1, 1]}}}",
               " cost {shape: COST_SHAPE_HUBER width: [1, 1]}", " cost_changes {step: 30 cost {q ",
               identity, "}}"),
           absl::StrCat(
               "plants {nonlinear {states {name: 'x' expression: 'x > a ? -x^3 : min(u, d)'}",
               " inputs: 'u' sample_time: 0.1 until: 'abs(x) > 2'} x0_spread {ball {}}",
               " parameters {name: 'a' expression: 'sin(t)'} disturbances {name: 'd' uniform {}}}",
               " controllers {controller {ce {}}} controllers {controller {lqg {}}} episode_steps: "
               "30"),
           absl::StrCat("plants {catalogue: 'paper'} disturbances {sign_flipping {}}",
                        " disturbances {random_walk {}} references {sinusoidal {}}",
                        " references {exosystem {s ", identity, " f ", identity, " z0: [1, 1]}}",
                        " controllers {controller {hinf {}}} warmup: 10")}) {
    ParseText(text + " steps: 100 seeds: 2",
              *target.seeds.emplace_back(std::make_shared<v1::Spec>()));
  }
  target.run = [](const Message& spec) { return Run(static_cast<const v1::Spec&>(spec)); };
  return target;
}

}  // namespace loopwise
