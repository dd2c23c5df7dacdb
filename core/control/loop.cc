#include "core/control/loop.h"

#include <array>
#include <string>
#include <utility>

#include "core/control/guard.h"
#include "core/status.h"

namespace loopwise {
namespace {

constexpr std::array<std::pair<const char*, Vector Limits::*>, 6> kLimitFields = {{
    {"u_min", &Limits::u_min},
    {"u_max", &Limits::u_max},
    {"du_max", &Limits::du_max},
    {"y_min", &Limits::y_min},
    {"y_max", &Limits::y_max},
    {"fallback", &Limits::fallback},
}};

// The parts of a problem that Update can change.
void ArchiveSettings(StateArchive& archive, Problem& problem, Mode& mode) {
  Cost& cost = problem.cost;
  archive.Reals("Q", cost.Q);
  archive.Reals("R", cost.R);
  archive.Reals("S", cost.S);
  archive.Integer("shape", cost.shape, 0, static_cast<int>(CostShape::kDeadBand));
  const bool has_width = cost.shape == CostShape::kHuber || cost.shape == CostShape::kDeadBand;
  cost.width.resize(has_width ? problem.outputs : 0);
  archive.Reals("width", cost.width);
  archive.Bool("given", cost.given);
  for (const auto& [name, field] : kLimitFields) archive.Reals(name, problem.limits.*field);
  archive.Bool("frozen", mode.frozen);
  archive.Bool("shadow", mode.shadow);
}

}  // namespace

struct Loop::State {
  State(Problem resolved, std::unique_ptr<Controller> built)
      : controller(std::move(built)),
        mode(controller->InitialMode()),
        guard(resolved, mode),
        problem(std::move(resolved)) {}

  // `next` has a resolved cost. On an error nothing has changed.
  absl::Status Adopt(Problem next, const Mode& next_mode) {
    LOOPWISE_RETURN_IF_ERROR(Check(next.limits, next.outputs, next.inputs));
    LOOPWISE_RETURN_IF_ERROR(controller->Update(next, next_mode));
    problem = std::move(next);
    mode = next_mode;
    guard.Update(problem.limits, mode);
    return absl::OkStatus();
  }

  std::unique_ptr<Controller> controller;
  bool acted = false;  // the controller has yet to learn from its last action
  Mode mode;
  Guard guard;
  Problem problem;
};

Loop::Loop(Problem problem, std::unique_ptr<Controller> controller)
    : state_(std::make_unique<State>(std::move(problem), std::move(controller))) {}

Loop::~Loop() = default;

std::unique_ptr<Loop> Loop::Twin(uint64_t seed) const {
  std::unique_ptr<Controller> twin = state_->controller->Twin(seed);
  if (twin == nullptr) return nullptr;
  Problem seeded = problem();
  seeded.seed = seed;
  return std::make_unique<Loop>(std::move(seeded), std::move(twin));
}

Verdict Loop::Act(const StepInput& input, MutableValues u) {
  State& state = *state_;
  const Observation* observation = state.guard.Admit(input);
  if (observation == nullptr) return state.guard.Refuse(u);
  state.acted = true;
  return state.guard.Finish(state.controller->Act(*observation, u), u);
}

void Loop::Learn() {
  if (std::exchange(state_->acted, false)) state_->controller->Learn();
}

void Loop::Override(Values u) { state_->guard.Override(u); }

absl::Status Loop::Update(const Change& change) {
  Problem next = state_->problem;
  if (change.cost) {
    next.cost = *change.cost;
    LOOPWISE_RETURN_IF_ERROR(Resolve(next.cost, next.outputs, next.inputs));
  }
  for (const auto& [name, field] : kLimitFields) {
    if ((change.limits.*field).size() > 0) next.limits.*field = change.limits.*field;
  }
  if (change.limits.fallback.size() > 0) {
    LOOPWISE_RETURN_IF_ERROR(Check(next.limits, next.outputs, next.inputs));
    LOOPWISE_RETURN_IF_ERROR(CheckAction("fallback", next.limits.fallback, next.limits));
  }
  LOOPWISE_RETURN_IF_ERROR(
      state_->Adopt(std::move(next), {.frozen = change.frozen.value_or(mode().frozen),
                                      .shadow = change.shadow.value_or(mode().shadow)}));
  if (change.resume) state_->guard.Resume();
  return absl::OkStatus();
}

absl::Status Loop::Revert(const Problem& problem, const Mode& mode) {
  Problem former = problem;
  former.seed = state_->problem.seed;
  return state_->Adopt(std::move(former), mode);
}

const Problem& Loop::problem() const { return state_->problem; }
const Mode& Loop::mode() const { return state_->mode; }
Guard& Loop::guard() { return state_->guard; }
Controller& Loop::controller() { return *state_->controller; }
Description Loop::Describe() const { return state_->controller->Describe(); }

void Loop::Archive(StateArchive& archive) {
  if (archive.reading()) {
    Problem saved = state_->problem;
    Mode saved_mode;
    archive.Durable("settings", 1, [&] { ArchiveSettings(archive, saved, saved_mode); });
    if (!archive.ok()) return;
    Cost checked = saved.cost;
    absl::Status status = Resolve(checked, saved.outputs, saved.inputs);
    if (status.ok()) status = state_->Adopt(std::move(saved), saved_mode);
    if (!status.ok()) archive.Fail("settings", std::string(status.message()));
  } else {
    archive.Durable("settings", 1,
                    [&] { ArchiveSettings(archive, state_->problem, state_->mode); });
  }
  state_->guard.Archive(archive);
  state_->controller->Archive(archive);
}

size_t Loop::Bytes() const {
  const size_t outputs = problem().outputs;
  const size_t inputs = problem().inputs;
  const size_t settings = outputs * (outputs + 3) + inputs * (2 * inputs + 6);
  return sizeof(State) + sizeof(double) * settings + state_->guard.Bytes() +
         state_->controller->Bytes();
}

}  // namespace loopwise
