#include "core/control/loop.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/status.h"

namespace loopwise {
namespace {

constexpr int kMaxHeld = 3;
constexpr int kMaxMissed = 1 << 20;

bool Usable(Values values) {
  return std::ranges::all_of(values, [](double v) { return std::abs(v) <= kMaxMagnitude; });
}

}  // namespace

struct Loop::State {
  Problem problem;
  std::unique_ptr<Controller> controller;
  Mode mode;
  Vector sent, previous_u, r, low, high;
  bool fresh = true, has_r = false, tripped = false, acted = false;
  int missed = 0;
};

Loop::Loop(Problem problem, std::unique_ptr<Controller> controller)
    : state_(std::make_unique<State>()) {
  State& s = *state_;
  s.sent = s.previous_u = s.low = s.high = problem.u0;
  s.r = Vector::Zero(problem.outputs);
  s.mode = controller->InitialMode();
  s.problem = std::move(problem);
  s.controller = std::move(controller);
}

Loop::~Loop() = default;

Verdict Loop::Act(const StepInput& input, MutableValues u) {
  State& s = *state_;
  const Limits& limits = s.problem.limits;
  const bool applied = !input.applied.empty() && Usable(input.applied);
  if (applied) {
    s.previous_u = AsVector(input.applied);
  } else if (input.unanswered == 0) {
    s.previous_u = s.sent;
  }
  if (input.unanswered > (applied ? 1U : 0U)) {
    s.missed =
        static_cast<int>(std::min<int64_t>(int64_t{input.unanswered} + s.missed, kMaxMissed));
  }
  s.fresh |= input.new_episode;
  s.low = (s.previous_u - limits.du_max).cwiseMax(limits.u_min).cwiseMin(limits.u_max);
  s.high = (s.previous_u + limits.du_max).cwiseMax(limits.u_min).cwiseMin(limits.u_max);

  uint32_t flags = 0;
  if (Usable(input.r)) {
    s.r = AsVector(input.r);
    s.has_r = true;
  } else {
    flags |= kBadReference;
  }
  const bool readable = Usable(input.y);
  for (int i = 0; readable && i < s.problem.outputs; ++i) {
    s.tripped |= input.y[i] < limits.y_min[i] || input.y[i] > limits.y_max[i];
  }
  Verdict verdict;
  s.acted = readable && s.has_r && !s.tripped;
  if (s.acted) {
    verdict = s.controller->Act({.y = input.y,
                                 .r = AsValues(s.r),
                                 .preview = Usable(input.preview) ? input.preview : Values(),
                                 .previous_u = AsValues(s.previous_u),
                                 .low = AsValues(s.low),
                                 .high = AsValues(s.high),
                                 .continues = !s.fresh && s.missed == 0,
                                 .new_episode = s.fresh,
                                 .missed = s.fresh ? 0 : s.missed,
                                 .applied_known = applied},
                                u);
    s.fresh = false;
    s.missed = 0;
    if (verdict.phase != Phase::kFallback && !Usable(u)) {
      verdict = {Phase::kFallback, kCannotControl, "the controller's action was not finite"};
    }
    if (verdict.phase == Phase::kControlling && s.mode.frozen) verdict.phase = Phase::kFrozen;
    if (verdict.phase != Phase::kFallback && s.mode.shadow) verdict.phase = Phase::kShadow;
  } else {
    s.missed = std::min(s.missed + 1, kMaxMissed);
    verdict.phase = s.tripped || s.missed > kMaxHeld ? Phase::kFallback : Phase::kHolding;
    verdict.flags = (readable ? 0U : kBadReading) | (s.tripped ? kOutOfBounds : 0U);
    verdict.reason = s.tripped ? "y left y_min…y_max" : "y or r is not usable";
    AsMutableVector(u) = s.previous_u;
  }
  if (verdict.phase == Phase::kFallback) {
    flags |= kFallback;
    AsMutableVector(u) = limits.fallback;
  }
  for (int i = 0; i < s.problem.inputs; ++i) {
    const double limited = std::clamp(u[i], s.low[i], s.high[i]);
    if (limited != u[i]) {
      flags |= limited == limits.u_min[i] || limited == limits.u_max[i] ? kClipped : kRateLimited;
    }
    s.sent[i] = u[i] = limited;
  }
  verdict.flags |= flags;
  return verdict;
}

void Loop::Learn() {
  if (std::exchange(state_->acted, false)) state_->controller->Learn();
}

void Loop::Override(Values u) { state_->sent = AsVector(u); }

absl::Status Loop::Update(const Change& change) {
  State& s = *state_;
  Problem problem = s.problem;
  if (change.cost) {
    problem.cost = *change.cost;
    LOOPWISE_RETURN_IF_ERROR(Resolve(problem.cost, problem.outputs, problem.inputs));
  }
  for (const auto field : {&Limits::u_min, &Limits::u_max, &Limits::du_max, &Limits::y_min,
                           &Limits::y_max, &Limits::fallback}) {
    if ((change.limits.*field).size() > 0) problem.limits.*field = change.limits.*field;
  }
  LOOPWISE_RETURN_IF_ERROR(Check(problem.limits, problem.outputs, problem.inputs));
  const Mode mode{change.frozen.value_or(s.mode.frozen), change.shadow.value_or(s.mode.shadow)};
  LOOPWISE_RETURN_IF_ERROR(s.controller->Update(problem, mode));
  s.problem = std::move(problem);
  s.mode = mode;
  if (change.resume) s.tripped = false;
  return absl::OkStatus();
}

const Problem& Loop::problem() const { return state_->problem; }
const Mode& Loop::mode() const { return state_->mode; }
Description Loop::Describe() const { return state_->controller->Describe(); }

void Loop::Archive(StateArchive& archive) {
  State& s = *state_;
  Cost& cost = s.problem.cost;
  Limits& limits = s.problem.limits;
  for (Matrix* weight : {&cost.Q, &cost.R, &cost.S}) archive.Reals("weight", *weight);
  archive.Integer("shape", cost.shape, 0, 3);
  cost.width.resize(cost.shape >= CostShape::kHuber ? s.problem.outputs : 0);
  for (Vector* values : {&cost.width, &limits.u_min, &limits.u_max, &limits.du_max, &limits.y_min,
                         &limits.y_max, &limits.fallback, &s.sent, &s.previous_u, &s.r}) {
    archive.Reals("values", *values);
  }
  for (bool* bit : {&cost.given, &s.mode.frozen, &s.mode.shadow, &s.fresh, &s.has_r, &s.tripped}) {
    archive.Bool("bit", *bit);
  }
  archive.Integer("missed", s.missed, 0, kMaxMissed);
  if (archive.reading() && archive.ok()) {
    const absl::Status status = s.controller->Update(s.problem, s.mode);
    if (!status.ok()) archive.Fail("problem", std::string(status.message()));
  }
  s.controller->Archive(archive);
}

size_t Loop::Bytes() const { return sizeof(State) + state_->controller->Bytes(); }

}  // namespace loopwise
