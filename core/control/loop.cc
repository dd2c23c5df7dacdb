#include "core/control/loop.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "core/control/guard.h"
#include "core/control/table.h"
#include "core/math/infinity.h"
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

// The settings that only a controller that plans can honour.
struct PlanningField {
  const char* name;
  Vector Problem::* standing;
  Vector Change::* changed;
  double absent;

  bool GivenIn(const Problem& problem) const {
    return ((problem.*standing).array() != absent).any();
  }
};
constexpr std::array<PlanningField, 4> kPlanningFields = {{
    {"y_low", &Problem::y_low, &Change::y_low, -kInfinity},
    {"y_high", &Problem::y_high, &Change::y_high, kInfinity},
    {"band_cost", &Problem::band_cost, &Change::band_cost, kInfinity},
    {"price", &Problem::price, &Change::price, 0},
}};

absl::Status NotHonoured(absl::string_view field) {
  return Invalid(field, ": this controller cannot honour it; leave it out, or use `auto`");
}

// The parts of a problem that Update can change. Version 2 added the band and the price.
constexpr int kSettingsVersion = 2;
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
  if (archive.version() < 2) return;
  bool plans = std::ranges::any_of(kPlanningFields,
                                   [&](const auto& field) { return field.GivenIn(problem); });
  archive.Bool("plans", plans);
  for (const PlanningField& field : kPlanningFields) {
    if (plans) {
      archive.Reals(field.name, problem.*field.standing);
    } else if (archive.reading()) {
      (problem.*field.standing).setConstant(field.absent);
    }
  }
}

}  // namespace

absl::Status CheckHonoured(const Problem& problem, const Controller& controller) {
  const Capabilities honours = controller.Honours();
  for (const PlanningField& field : kPlanningFields) {
    if (!honours.bands_and_prices && field.GivenIn(problem)) return NotHonoured(field.name);
  }
  if (!honours.direction && !problem.direction.isZero()) return NotHonoured("direction");
  return absl::OkStatus();
}

struct Loop::State {
  State(Problem resolved, std::unique_ptr<Controller> built)
      : controller(std::move(built)),
        mode(controller->InitialMode()),
        guard(resolved, mode, controller->Honours()),
        problem(std::move(resolved)) {}

  // `next` has a resolved cost. On an error nothing has changed.
  absl::Status Adopt(Problem next, const Mode& next_mode) {
    LOOPWISE_RETURN_IF_ERROR(Revise(next));
    LOOPWISE_RETURN_IF_ERROR(CheckHonoured(next, *controller));
    LOOPWISE_RETURN_IF_ERROR(controller->Update(next, next_mode));
    problem = std::move(next);
    mode = next_mode;
    guard.Update(problem, mode);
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

absl::Status Loop::Check(const StepInput& input) const {
  const Problem& problem = state_->problem;
  if (!state_->controller->Honours().bands_and_prices) {
    if (!input.y_low.empty()) return NotHonoured("y_low");
    if (!input.y_high.empty()) return NotHonoured("y_high");
    if (!input.price.empty()) return NotHonoured("price");
  }
  if (input.r.empty() && input.y_low.empty() && input.y_high.empty() && !HasBand(problem)) {
    return Invalid("r: it is missing; give a reference, or a band with y_low or y_high");
  }
  if (input.r.empty() && !input.preview.empty()) return Invalid("preview: it needs r");
  const Table low(input.y_low, problem.y_low);
  const Table high(input.y_high, problem.y_high);
  const size_t rows = std::max(low.rows(), high.rows());
  for (size_t k = 0; k < rows; ++k) {
    const absl::Status status = CheckUncrossed(problem, low.Row(k), high.Row(k));
    if (!status.ok()) return rows == 1 ? status : Invalid(status.message(), " in row ", k);
  }
  return absl::OkStatus();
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
  for (const PlanningField& field : kPlanningFields) {
    if ((change.*field.changed).size() > 0) next.*field.standing = change.*field.changed;
  }
  if (change.limits.fallback.size() > 0) {
    LOOPWISE_RETURN_IF_ERROR(Revise(next));
    LOOPWISE_RETURN_IF_ERROR(CheckFallback(next));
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

Prediction Loop::Plan() const {
  if (!state_->guard.admitting()) return {};
  Prediction plan = state_->controller->Plan();
  state_->guard.Rewrap(plan.y);
  return plan;
}

void Loop::Archive(StateArchive& archive) {
  if (archive.reading()) {
    Problem saved = state_->problem;
    Mode saved_mode;
    archive.Durable("settings", kSettingsVersion,
                    [&] { ArchiveSettings(archive, saved, saved_mode); });
    if (!archive.ok()) return;
    Cost checked = saved.cost;
    absl::Status status = Resolve(checked, saved.outputs, saved.inputs);
    if (status.ok()) status = state_->Adopt(std::move(saved), saved_mode);
    if (!status.ok()) archive.Fail("settings", std::string(status.message()));
  } else {
    archive.Durable("settings", kSettingsVersion,
                    [&] { ArchiveSettings(archive, state_->problem, state_->mode); });
  }
  state_->guard.Archive(archive);
  state_->controller->Archive(archive);
}

size_t Loop::Bytes() const {
  const size_t outputs = problem().outputs;
  const size_t inputs = problem().inputs;
  const size_t settings =
      outputs * (outputs + 7) + inputs * (2 * inputs + 11) + problem().direction.size();
  return sizeof(State) + sizeof(double) * settings + state_->guard.Bytes() +
         state_->controller->Bytes();
}

}  // namespace loopwise
