#include "core/control/guard.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/control/actuator_rules.h"
#include "core/control/forecast_check.h"
#include "core/control/unwrapper.h"

namespace loopwise {
namespace {

constexpr int kMaxMissed = 1 << 20;
static_assert(kMaxMissed > kMaxPatience);
constexpr Interval kUsable{-kMaxMagnitude, kMaxMagnitude};

// Any jump is believed for this many steps, plus the delay, after the start, a jump that proved
// real, or an input whose span grows by kSurprise at once.
constexpr int kLenientSteps = 20;
constexpr double kSurprise = 8;
// A plant whose inputs have covered under 1/20 of their range has yet to show how far it can go.
constexpr double kExercisedShare = 0.05;
constexpr double kMaxSlack = 10;
constexpr double kRounding = 1e-12;
// A jump is real if the next reading bears it out; one this many times too far needs more.
constexpr double kGrossJump = 10;
constexpr int kGrossJumpReadings = 3;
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

Guard::Guard(const Problem& problem, const Mode& mode, const Capabilities& honours)
    : sensors_(problem.outputs),
      actuators_(problem.inputs),
      y_bounds_(problem.outputs),
      r_(Vector::Zero(problem.outputs)),
      previous_u_(problem.u0),
      sent_(problem.u0),
      low_(problem.inputs),
      high_(problem.inputs),
      observation_{.r = AsValues(r_), .low = AsValues(low_), .high = AsValues(high_)},
      delay_(problem.delay),
      patience_(problem.patience) {
  if (ActuatorRules::AnyIn(problem)) {
    rules_ = std::make_unique<ActuatorRules>(problem);
    observation_.inputs = rules_->states();
  }
  if (Unwrapper::AnyIn(problem)) unwrapper_ = std::make_unique<Unwrapper>(problem);
  if (honours.bands_and_prices || honours.disturbances) {
    forecasts_ = std::make_unique<ForecastCheck>(problem, honours);
  }
  if (honours.missing_readings) {
    gaps_.resize(problem.outputs);
    missing_.setZero(problem.outputs);
    last_good_y_.setZero(problem.outputs);
  }
  Update(problem, mode);
  BeLenient();
}

Guard::~Guard() = default;

void Guard::Update(const Problem& problem, const Mode& mode) {
  const Limits& limits = problem.limits;
  if (unwrapper_ != nullptr) unwrapper_->Update(limits);
  if (forecasts_ != nullptr) forecasts_->Update(problem);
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
  tripped_by_ = -1;
  for (SensorWatch& sensor : sensors_) sensor.Trust();
  if (unwrapper_ != nullptr) unwrapper_->Resume();
}

void Guard::Rewrap(Matrix& y) const {
  if (unwrapper_ != nullptr) unwrapper_->Rewrap(y);
}

void Guard::Trip() {
  tripped_ = true;
  steady_ = false;
}

void Guard::Note(uint32_t flags, const char* reason) {
  noted_.flags |= flags;
  noted_.reason = reason;
}

void Guard::Blame(size_t output, uint32_t flags, const char* reason) {
  Note(flags, reason);
  blame_ = {reason, static_cast<int>(output)};
}

void Guard::BeLenient() { lenient_until_ = count_ + kLenientSteps + delay_; }

// What the input limits and the rate limit leave.
inline Interval Guard::RateBox(size_t j) const {
  const auto [low, high] = actuators_[j].bounds;
  return {std::clamp(previous_u_[j] - actuators_[j].du_max, low, high),
          std::clamp(previous_u_[j] + actuators_[j].du_max, low, high)};
}

// The same, in allowed values.
Interval Guard::Reach(size_t j) const {
  return rules_->Reach(j, RateBox(j), previous_u_[j], actuators_[j].bounds);
}

void Guard::SetBox() {
  for (size_t j = 0; j < actuators_.size(); ++j) {
    const Interval box = RateBox(j);
    low_[j] = box.low;
    high_[j] = box.high;
  }
}

void Guard::SetBoxByRules() {
  for (size_t j = 0; j < actuators_.size(); ++j) {
    const Interval box = rules_->Dwell(j, Reach(j), actuators_[j].bounds);
    low_[j] = box.low;
    high_[j] = box.high;
  }
}

const Observation* Guard::Examine(const StepInput& input) {
  steady_ = false;
  fresh_ |= input.new_episode;
  const double push = TakeInput(input);
  rules_ == nullptr ? SetBox() : SetBoxByRules();
  const Values y = unwrapper_ == nullptr ? input.y : unwrapper_->Unwrap(input.y, input.new_episode);
  if (input.new_episode) {
    for (Gap& gap : gaps_) gap.read = false;
  }
  if (forecasts_ != nullptr) TakeForecasts(input);
  TakeReference(input);
  const bool has_goal = has_reference_ || (forecasts_ != nullptr && forecasts_->has_band());
  if (!has_goal && noted_.flags == 0) Note(kBadReference, "there is no r, and no band");
  if (!TakeReading(y, push) || tripped_ || !has_goal) return nullptr;
  observation_.has_reference = has_reference_;
  observation_.previous_u = AsValues(previous_u_);
  observation_.continues = linked_ && !fresh_;
  observation_.new_episode = fresh_;
  observation_.missed = fresh_ ? 0 : missed_;
  fresh_ = false;
  linked_ = (noted_.flags & kStuck) == 0 || std::ranges::none_of(sensors_, &SensorWatch::on_trial);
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
    if (rules_ != nullptr) rules_->Follow(j, sent_[j], now, std::max(input.unanswered, 1U));
  }
  return push;
}

void Guard::TakeReference(const StepInput& input) {
  const bool given = !input.r.empty() && Usable(input.r);
  const bool foresees = given && Usable(input.preview);
  observation_.preview = foresees ? input.preview : Values();
  if (given) {
    if (!foresees) Note(kBadReference, "preview is not finite, or absurd, and was left out");
    has_reference_ = true;
    for (size_t i = 0; i < sensors_.size(); ++i) r_[i] = input.r[i];
  } else if (!input.r.empty()) {
    Note(kBadReference, has_reference_ ? "r is not finite, or absurd; the last good one stands"
                                       : "r is not finite, or absurd, and there is no earlier one");
  }
  if (unwrapper_ != nullptr && has_reference_) {
    unwrapper_->TurnReference(AsMutableValues(r_));
    observation_.preview = unwrapper_->TurnPreview(observation_.preview, AsValues(r_));
  }
  for (size_t i = 0; given && i < sensors_.size(); ++i) sensors_[i].NoteReference(r_[i]);
}

void Guard::TakeForecasts(const StepInput& input) {
  if (const char* fault = forecasts_->Take(input, observation_)) Note(kBadForecast, fault);
  if (unwrapper_ == nullptr || !forecasts_->has_band()) return;
  if (observation_.y_low.empty()) observation_.y_low = AsValues(forecasts_->own_low());
  if (observation_.y_high.empty()) observation_.y_high = AsValues(forecasts_->own_high());
  unwrapper_->TurnBand(observation_.y_low, observation_.y_high);
}

// Whether `y` can be used. A value outside its bounds trips the loop, believable or not.
bool Guard::TakeReading(Values y, double push) {
  for (size_t i = 0; i < y.size(); ++i) {
    if (tripped_ || !kUsable.Holds(y[i]) || y_bounds_[i].Holds(y[i])) continue;
    tripped_ = true;
    tripped_by_ = static_cast<int>(i);
  }
  observation_.y = y;
  if (!gaps_.empty()) return TakeEachReading(y, push);
  if (!IsSound(y, 0, y.size(), push, outliers_)) return false;
  for (size_t i = 0; i < y.size(); ++i) Accept(i, y[i]);
  ++count_;
  return true;
}

// The same, where the outputs that have readings are of use without the others.
bool Guard::TakeEachReading(Values y, double push) {
  for (size_t i = 0; i < y.size(); ++i) {
    Gap& gap = gaps_[i];
    // Whoever raises the patience expects gaps, and wants no message and no event for each.
    const bool expected = std::isnan(y[i]) && patience_ > kDefaultPatience && gap.steps < patience_;
    if (expected) noted_.flags |= kBadReading;
    missing_[i] = expected || !IsSound(y, i, i + 1, push, gap.outliers);
    gap.steps = missing_[i] ? Add(gap.steps, 1) : 0;
    gap.read |= !missing_[i];
  }
  const bool any_read = !missing_.all();
  bool all_known = true;
  for (size_t i = 0; i < y.size(); ++i) {
    if (!missing_[i]) Accept(i, y[i]);
    if (missing_[i] && any_read) sensors_[i].Skip();
    last_good_y_[i] = sensors_[i].last();
    all_known = all_known && gaps_[i].read && kUsable.Holds(last_good_y_[i]);
  }
  if (any_read) ++count_;
  if (missing_.any()) {
    observation_.y = AsValues(last_good_y_);
    observation_.missing = {missing_.data(), y.size()};
  }
  // With no reading at all the action is held, unless gaps are the rule.
  return all_known && (any_read || patience_ > kDefaultPatience) && !OutOfPatience();
}

// Whether the outputs from `first` up to `end` can all be used. `outliers` counts their rejections.
inline bool Guard::IsSound(Values y, size_t first, size_t end, double push, int& outliers) {
  for (size_t i = first; i < end; ++i) {
    if (kUsable.Holds(y[i])) continue;
    Blame(i, kBadReading, "y is not finite, or absurd");
    return false;
  }
  if (IsOutlier(y, first, end, outliers)) return false;
  size_t stuck = end;
  for (size_t i = first; i < end; ++i) {
    const SensorWatch::Motion motion = sensors_[i].Follow(y[i], r_[i], count_, push, delay_);
    if (motion == SensorWatch::Motion::kStuck) stuck = i;
    if (motion == SensorWatch::Motion::kOnTrial) {
      Blame(i, kStuck,
            "y still seems stuck; control is being tried, in case the plant is at a stop");
      linked_ = false;
    }
  }
  if (stuck == end) return true;
  Blame(stuck, kBadReading | kStuck,
        "y has stopped moving although the input moved; check the sensor");
  return false;
}

inline void Guard::Accept(size_t i, double y) {
  sensors_[i].Record(y, count_);
  sensors_[i].SetCorridor(y_bounds_[i]);
  if (unwrapper_ != nullptr) unwrapper_->Accept(i);
  if (!has_reference_ && forecasts_ != nullptr) r_[i] = y;
}

bool Guard::OutOfPatience() const {
  return std::ranges::any_of(gaps_, [&](const Gap& gap) { return gap.steps > patience_; });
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

inline bool Guard::IsOutlier(Values y, size_t first, size_t end, int& outliers) {
  int needed = 0;
  size_t jumped = first;
  for (size_t i = first; i < end; ++i) {
    if (sensors_[i].corridor().Holds(y[i])) [[likely]] {
      continue;
    }
    SensorWatch::Context context = JumpContext();
    context.lenient |= sensors_[i].Own(count_) < kLenientSteps;
    const double jump = sensors_[i].Jump(y[i], r_[i], count_, context);
    if (!(jump > 1)) continue;
    jumped = i;
    needed = std::max(needed, jump > kGrossJump ? kGrossJumpReadings : 1);
    if (sensors_[i].RepeatsSuspect(y[i], count_)) needed = kMaxRepeatedOutliers;
  }
  if (outliers < needed) {
    ++outliers;
    Blame(jumped, kBadReading | kOutlier, "y jumped far outside all earlier readings");
    return true;
  }
  if (needed > 0) BeLenient();
  outliers = 0;
  return false;
}

Verdict Guard::Refuse(MutableValues u) {
  linked_ = false;
  missed_ = Add(missed_, 1);
  refused_ = Add(refused_, 1);
  if (tripped_)
    Blame(tripped_by_, kOutOfBounds, "y has left y_min…y_max; resume the loop once it is safe");
  std::copy_n(sent_.data(), u.size(), u.data());
  const bool falls_back = tripped_ || refused_ > patience_ || OutOfPatience();
  return Conclude({.phase = falls_back ? Phase::kFallback : Phase::kHolding}, u);
}

// Sets `u` to what input j can do of `wanted`, and returns the flags for that.
inline uint32_t Guard::Limit(size_t j, double wanted, bool controls, double& u) const {
  const auto [least, most] = actuators_[j].bounds;
  u = std::clamp(wanted, low_[j], high_[j]);
  const bool on_edge = controls && least < most && (u == low_[j] || u == high_[j]);
  if (u == wanted && !on_edge) return 0;
  return u == least || u == most ? kClipped : kRateLimited;
}

// The same under `allowed` and du_min. A relay is always at a limit, so that alone is no news.
uint32_t Guard::LimitByRules(size_t j, double wanted, Phase phase, double& u) const {
  const bool falls_back = phase == Phase::kFallback;
  const Interval box{low_[j], high_[j]};
  uint32_t flags = 0;
  double limited = 0;
  if (rules_->has_pieces(j)) {
    const Interval& bounds = actuators_[j].bounds;
    const Interval reach = Reach(j);
    limited = std::clamp(wanted, reach.low, reach.high);
    if (limited != wanted)
      flags = limited == bounds.low || limited == bounds.high ? kClipped : kRateLimited;
    u = rules_->Round(j, falls_back ? limited : std::clamp(limited, box.low, box.high));
  } else {
    flags = Limit(j, wanted, !falls_back && phase != Phase::kHolding, limited);
    u = limited;
  }
  if (!falls_back) u = rules_->DropSmallMove(j, u, box);
  return u == limited ? flags : flags | kRounded;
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

  steady_ = linked_ && !advised_ && has_reference_ && observation_.missing.empty() &&
            rules_ == nullptr && unwrapper_ == nullptr &&
            (forecasts_ == nullptr || forecasts_->idle());
  for (size_t j = 0; j < actuators_.size(); ++j) {
    Actuator& actuator = actuators_[j];
    const auto [least, most] = actuator.bounds;
    const double wanted = falls_back ? actuator.fallback : u[j];
    verdict.flags |= rules_ == nullptr ? Limit(j, wanted, controls, u[j])
                                       : LimitByRules(j, wanted, verdict.phase, u[j]);
    sent_[j] = advised_ ? previous_u_[j] : u[j];
    actuator.corridor = UsablePart(actuator.used.low, actuator.used.high);
    if (actuator.corridor.low <= least) actuator.corridor.low = std::nextafter(least, INFINITY);
    if (actuator.corridor.high >= most) actuator.corridor.high = std::nextafter(most, -INFINITY);
    steady_ = steady_ && actuator.used.Holds(u[j]);
  }
  for (const SensorWatch& sensor : sensors_) steady_ = steady_ && !sensor.repeating();

  // What an ordinary step takes for granted.
  observation_.preview = {};
  observation_.missing = {};
  observation_.continues = true;
  observation_.new_episode = observation_.applied_known = false;
  observation_.missed = 0;

  verdict.flags |= noted_.flags;
  second_reason_ = verdict.reason == nullptr ? nullptr : noted_.reason;
  if (second_reason_ != nullptr) steady_ = false;  // so that the next step clears it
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
    ArchiveParts(archive);
  }
  if (!archive.reading()) return;
  steady_ = false;
  if (!Usable(AsValues(r_)) || !Usable(AsValues(previous_u_)) || !Usable(AsValues(sent_))) {
    archive.Fail("guard", "its last reference or action is not finite");
  }
}

// The settings say which durable sections there are. What a controller honours may change from one
// release to the next, so all that depends on it is exact.
void Guard::ArchiveParts(StateArchive& archive) {
  if (tripped_) {
    std::ignore = archive.Exact("trip", 1,
                                [&] { archive.Integer("output", tripped_by_, -1, r_.size() - 1); });
  }
  if (forecasts_ != nullptr) {
    std::ignore = archive.Exact("forecasts", 1, [&] { forecasts_->Archive(archive); });
  }
  if (!gaps_.empty()) {
    std::ignore = archive.Exact("gaps", 1, [&] {
      for (size_t i = 0; i < gaps_.size(); ++i) {
        archive.Integer("steps", gaps_[i].steps, 0, kMaxMissed);
        archive.Integer("outliers", gaps_[i].outliers, 0, kMaxRepeatedOutliers);
        archive.Bool("read", gaps_[i].read);
        sensors_[i].ArchiveSkips(archive);
      }
    });
  }
  if (rules_ != nullptr) archive.Durable("dwell", 1, [&] { rules_->Archive(archive); });
  if (unwrapper_ != nullptr) archive.Durable("turns", 1, [&] { unwrapper_->Archive(archive); });
}

// With no past to judge a jump by, the guard is as lenient as at the start.
void Guard::WatchAfresh() {
  for (Actuator& actuator : actuators_) actuator.used = {};
  count_ = missed_ = refused_ = outliers_ = 0;
  BeLenient();
}

size_t Guard::Bytes() const {
  return sensors_.size() * (sizeof(SensorWatch) + sizeof(Interval) + sizeof(double)) +
         actuators_.size() * (sizeof(Actuator) + 4 * sizeof(double)) +
         gaps_.size() * (sizeof(Gap) + sizeof(bool) + sizeof(double)) +
         (rules_ ? rules_->Bytes() : 0) + (unwrapper_ ? unwrapper_->Bytes() : 0) +
         (forecasts_ ? forecasts_->Bytes() : 0);
}

}  // namespace loopwise
