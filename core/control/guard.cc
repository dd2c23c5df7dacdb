#include "core/control/guard.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace loopwise {
namespace {

constexpr int kMaxHeld = 3;
constexpr int kMaxMissed = 1 << 20;
constexpr Interval kUsable{-kMaxMagnitude, kMaxMagnitude};

// Any jump is believed for this many steps, plus the delay, after the start, a jump that proved
// real, or an input whose span grows by kSurprise at once.
constexpr int kLenientSteps = 20;
constexpr double kSurprise = 8;
// A plant whose inputs have covered under 1/20 of their range has yet to show how far it can go.
constexpr double kExercisedShare = 0.05;
constexpr double kMaxSlack = 10;
constexpr double kRounding = 1e-12;
// A jump is real if the next reading bears it out; one this many times too far needs kMaxHeld.
constexpr double kGrossJump = 10;
// Or if it is the same value this many times, from a sensor that jittered: an error code.
constexpr int kMaxRepeatedOutliers = 512;
// `applied` may lie this many ranges outside the input limits.
constexpr double kAppliedRanges = 10;

bool Usable(Values values) {
  return std::ranges::all_of(values, [](double value) { return kUsable.Holds(value); });
}

Interval UsablePart(double low, double high) {
  return {std::max(low, kUsable.low), std::min(high, kUsable.high)};
}

int Add(int count, int64_t more) {
  return static_cast<int>(std::min<int64_t>(count + more, kMaxMissed));
}

}  // namespace

Guard::Guard(const Problem& problem, const Mode& mode)
    : sensors_(problem.outputs),
      actuators_(problem.inputs),
      y_bounds_(problem.outputs),
      r_(Vector::Zero(problem.outputs)),
      previous_u_(problem.u0),
      sent_(problem.u0),
      low_(problem.inputs),
      high_(problem.inputs),
      observation_{.r = AsValues(r_), .low = AsValues(low_), .high = AsValues(high_)},
      delay_(problem.delay) {
  Update(problem.limits, mode);
  BeLenient();
}

void Guard::Update(const Limits& limits, const Mode& mode) {
  for (size_t i = 0; i < sensors_.size(); ++i) {
    y_bounds_[i] = UsablePart(limits.y_min[i], limits.y_max[i]);
  }
  rate_limited_ = false;
  for (size_t j = 0; j < actuators_.size(); ++j) {
    Actuator& actuator = actuators_[j];
    actuator.bounds = {limits.u_min[j], limits.u_max[j]};
    actuator.du_max = limits.du_max[j];
    actuator.fallback = limits.fallback[j];
    rate_limited_ |= std::isfinite(actuator.du_max);
  }
  mode_ = mode;
  steady_ = false;
}

void Guard::Resume() {
  tripped_ = false;
  for (SensorWatch& sensor : sensors_) sensor.Trust();
}

void Guard::Trip() {
  tripped_ = true;
  steady_ = false;
}

void Guard::Note(uint32_t flags, const char* reason) {
  noted_.flags |= flags;
  noted_.reason = reason;
}

void Guard::BeLenient() { lenient_until_ = count_ + kLenientSteps + delay_; }

void Guard::SetBox() {
  for (size_t j = 0; j < actuators_.size(); ++j) {
    const auto [low, high] = actuators_[j].bounds;
    low_[j] = std::clamp(previous_u_[j] - actuators_[j].du_max, low, high);
    high_[j] = std::clamp(previous_u_[j] + actuators_[j].du_max, low, high);
  }
}

const Observation* Guard::Examine(const StepInput& input) {
  steady_ = false;
  fresh_ |= input.new_episode;
  const double push = TakeInput(input);
  SetBox();
  TakeReference(input);
  if (!TakeReading(input.y, push) || tripped_ || !has_reference_) return nullptr;
  observation_.y = input.y;
  observation_.previous_u = AsValues(previous_u_);
  observation_.continues = linked_ && !fresh_;
  observation_.new_episode = fresh_;
  observation_.missed = fresh_ ? 0 : missed_;
  fresh_ = false;
  linked_ = (noted_.flags & kStuck) == 0;
  missed_ = refused_ = 0;
  return &observation_;
}

bool Guard::IsCredible(Values applied) const {
  for (size_t j = 0; j < applied.size(); ++j) {
    const Interval& bounds = actuators_[j].bounds;
    const double range = std::max(bounds.Span(), actuators_[j].used.Span());
    const double room = bounds.Span() > 0 ? kAppliedRanges * range : kMaxMagnitude;
    if (!UsablePart(bounds.low - room, bounds.high + room).Holds(applied[j])) return false;
  }
  return true;
}

// Settles what the input was over the step before. Returns its move, as a share of its span.
double Guard::TakeInput(const StepInput& input) {
  const bool known = !input.applied.empty() && IsCredible(input.applied);
  observation_.applied_known = known;
  if (!known && !input.applied.empty()) {
    Note(0, "applied is not finite, or far outside the limits; nothing is learned from this step");
  } else if (!known && advised_ && mode_.shadow) {
    Note(0, "in shadow, give `applied` with each step; nothing is learned without it");
  }
  if (!known && (advised_ || input.unanswered > 0 || !input.applied.empty())) linked_ = false;
  if (input.unanswered > 1) {
    linked_ = false;
    missed_ = Add(missed_, input.unanswered - 1);
  }
  double push = 0;
  for (size_t j = 0; j < actuators_.size(); ++j) {
    if (input.unanswered > 0) sent_[j] = known ? input.applied[j] : previous_u_[j];
    const double now = known ? input.applied[j] : sent_[j];
    Interval& used = actuators_[j].used;
    const double span = used.Span();
    used.Widen(now);
    if (used.Span() > kSurprise * span) BeLenient();
    if (used.Span() > 0) push += (now - previous_u_[j]) / used.Span();
    previous_u_[j] = now;
    if (advised_) sent_[j] = now;
  }
  return push;
}

void Guard::TakeReference(const StepInput& input) {
  const bool foresees = Usable(input.preview);
  if (!Usable(input.r)) {
    Note(kBadReference, has_reference_ ? "r is not finite, or absurd; the last good one stands"
                                       : "r is not finite, or absurd, and there is no earlier one");
    observation_.preview = {};
    return;
  }
  if (!foresees) Note(kBadReference, "preview is not finite, or absurd, and was left out");
  observation_.preview = foresees ? input.preview : Values();
  has_reference_ = true;
  for (size_t i = 0; i < sensors_.size(); ++i) {
    r_[i] = input.r[i];
    sensors_[i].NoteReference(r_[i]);
  }
}

// Whether `y` can be used. A value outside its bounds trips the loop, believable or not.
bool Guard::TakeReading(Values y, double push) {
  for (size_t i = 0; i < y.size(); ++i) {
    tripped_ |= kUsable.Holds(y[i]) && !y_bounds_[i].Holds(y[i]);
  }
  if (!Usable(y)) {
    Note(kBadReading, "y is not finite, or absurd");
    return false;
  }
  if (IsOutlier(y)) {
    Note(kBadReading | kOutlier, "y jumped far outside all earlier readings");
    return false;
  }
  bool stuck = false;
  for (size_t i = 0; i < y.size(); ++i) {
    const SensorWatch::Motion motion = sensors_[i].Follow(y[i], r_[i], count_, push, delay_);
    stuck |= motion == SensorWatch::Motion::kStuck;
    if (motion == SensorWatch::Motion::kOnTrial) {
      Note(kStuck, "y still seems stuck; control is being tried, in case the plant is at a stop");
      linked_ = false;
    }
  }
  if (stuck) {
    Note(kBadReading | kStuck, "y has stopped moving although the input moved; check the sensor");
    return false;
  }
  for (size_t i = 0; i < y.size(); ++i) {
    sensors_[i].Record(y[i], count_);
    sensors_[i].SetCorridor(y_bounds_[i]);
  }
  ++count_;
  return true;
}

SensorWatch::Context Guard::JumpContext() const {
  SensorWatch::Context context{.lenient = fresh_ || count_ < lenient_until_, .slack = kMaxSlack};
  for (const Actuator& actuator : actuators_) {
    const double exercised = kExercisedShare * actuator.bounds.Span();
    if (!std::isfinite(exercised)) {
      context.slack = 1;
    } else if (actuator.used.Span() > 0) {
      context.slack = std::clamp(exercised / actuator.used.Span(), 1.0, context.slack);
    }
  }
  for (const SensorWatch& sensor : sensors_) {
    context.rounding = std::max(context.rounding, kRounding * sensor.Magnitude());
  }
  return context;
}

bool Guard::IsOutlier(Values y) {
  bool near = true;
  for (size_t i = 0; i < y.size(); ++i) near = near && sensors_[i].corridor().Holds(y[i]);
  int needed = 0;
  if (!near) {
    const SensorWatch::Context context = JumpContext();
    for (size_t i = 0; i < y.size(); ++i) {
      const double jump = sensors_[i].Jump(y[i], r_[i], count_, context);
      if (!(jump > 1)) continue;
      needed = std::max(needed, jump > kGrossJump ? kMaxHeld : 1);
      if (sensors_[i].RepeatsSuspect(y[i], count_)) needed = kMaxRepeatedOutliers;
    }
  }
  if (outliers_ < needed) {
    ++outliers_;
    return true;
  }
  if (needed > 0) BeLenient();
  outliers_ = 0;
  return false;
}

Verdict Guard::Refuse(MutableValues u) {
  linked_ = false;
  missed_ = Add(missed_, 1);
  refused_ = Add(refused_, 1);
  if (tripped_) Note(kOutOfBounds, "y has left y_min…y_max; resume the loop once it is safe");
  std::copy_n(sent_.data(), u.size(), u.data());
  return Conclude({.phase = tripped_ || refused_ > kMaxHeld ? Phase::kFallback : Phase::kHolding},
                  u);
}

Verdict Guard::Conclude(Verdict verdict, MutableValues u) {
  if (verdict.phase != Phase::kFallback && !Usable(u)) {
    verdict = {Phase::kFallback, kCannotControl,
               "the controller's action is not finite, or absurd"};
  }
  const bool falls_back = verdict.phase == Phase::kFallback;
  const bool controls = !falls_back && verdict.phase != Phase::kHolding;
  if (falls_back) verdict.flags = (verdict.flags & ~kProbing) | kFallback;
  if (mode_.frozen && verdict.phase == Phase::kControlling) verdict.phase = Phase::kFrozen;
  if (mode_.shadow && controls) verdict.phase = Phase::kShadow;
  advised_ = mode_.shadow;

  steady_ = linked_ && !advised_;
  for (size_t j = 0; j < actuators_.size(); ++j) {
    Actuator& actuator = actuators_[j];
    const auto [least, most] = actuator.bounds;
    const double wanted = falls_back ? actuator.fallback : u[j];
    u[j] = std::clamp(wanted, low_[j], high_[j]);
    const bool on_edge = controls && least < most && (u[j] == low_[j] || u[j] == high_[j]);
    if (u[j] != wanted || on_edge) {
      verdict.flags |= u[j] == least || u[j] == most ? kClipped : kRateLimited;
    }
    sent_[j] = advised_ ? previous_u_[j] : u[j];
    actuator.corridor = UsablePart(actuator.used.low, actuator.used.high);
    if (actuator.corridor.low <= least) actuator.corridor.low = std::nextafter(least, INFINITY);
    if (actuator.corridor.high >= most) actuator.corridor.high = std::nextafter(most, -INFINITY);
    steady_ = steady_ && actuator.used.Holds(u[j]);
  }
  for (const SensorWatch& sensor : sensors_) steady_ = steady_ && !sensor.repeating();

  // What an ordinary step takes for granted.
  observation_.preview = {};
  observation_.continues = true;
  observation_.new_episode = observation_.applied_known = false;
  observation_.missed = 0;

  verdict.flags |= noted_.flags;
  if (verdict.reason == nullptr) verdict.reason = noted_.reason;
  noted_ = {};
  return verdict;
}

void Guard::Override(Values u) {
  if (advised_ || !Usable(u)) return;
  for (size_t j = 0; j < actuators_.size(); ++j) {
    sent_[j] = u[j];
    steady_ = steady_ && actuators_[j].used.Holds(u[j]);
  }
}

void Guard::Absorb(const Stretch& stretch) {
  const size_t outputs = sensors_.size();
  const auto rows = static_cast<int64_t>(stretch.recent_y.size() / outputs);
  count_ += stretch.steps;
  for (size_t i = 0; i < outputs; ++i) {
    sensors_[i].NoteReadings({stretch.y_low[i], stretch.y_high[i]});
    for (int64_t row = 0; row < rows; ++row) {
      sensors_[i].Record(stretch.recent_y[row * outputs + i], count_ - rows + row);
    }
  }
  r_ = AsVector(stretch.r);
  previous_u_ = AsVector(stretch.previous_u);
  sent_ = AsVector(stretch.u);
}

void Guard::Archive(StateArchive& archive) {
  const auto last_step = [&] {
    archive.Reals("r", r_);
    archive.Reals("previous_u", previous_u_);
    archive.Reals("sent", sent_);
  };
  const auto standing = [&] {
    archive.Bool("fresh", fresh_);
    archive.Bool("linked", linked_);
    archive.Bool("has_reference", has_reference_);
    archive.Bool("tripped", tripped_);
    archive.Bool("advised", advised_);
  };
  const auto watches = [&] {
    for (SensorWatch& sensor : sensors_) sensor.Archive(archive);
    for (Actuator& actuator : actuators_) actuator.used.Archive(archive);
  };
  const auto counts = [&] {
    archive.Integer("count", count_);
    archive.Integer("lenient_until", lenient_until_);
    archive.Integer("missed", missed_, 0, kMaxMissed);
    archive.Integer("refused", refused_, 0, kMaxMissed);
    archive.Integer("outliers", outliers_, 0, kMaxRepeatedOutliers);
  };
  if (archive.format() == 1) {
    watches();
    last_step();
    counts();
    standing();
  } else {
    archive.Durable("guard", 1, [&] {
      last_step();
      standing();
      for (SensorWatch& sensor : sensors_) sensor.ArchiveStuck(archive);
    });
    const bool exact = archive.Exact("guard", 1, [&] {
      watches();
      counts();
    });
    if (!exact) WatchAfresh();
  }
  if (!archive.reading()) return;
  steady_ = false;
  if (!Usable(AsValues(r_)) || !Usable(AsValues(previous_u_)) || !Usable(AsValues(sent_))) {
    archive.Fail("guard", "its last reference or action is not finite");
  }
}

// With no past to judge a jump by, the guard is as lenient as at the start.
void Guard::WatchAfresh() {
  for (Actuator& actuator : actuators_) actuator.used = {};
  count_ = missed_ = refused_ = outliers_ = 0;
  BeLenient();
}

size_t Guard::Bytes() const {
  return sensors_.size() * (sizeof(SensorWatch) + sizeof(Interval) + sizeof(double)) +
         actuators_.size() * (sizeof(Actuator) + 4 * sizeof(double));
}

}  // namespace loopwise
