#include "core/control/auto/supervisor.h"

#include <algorithm>

namespace loopwise::adaptive {

Supervisor::Supervisor(const Sizes& sizes)
    : patience_(2 * (sizes.delay + sizes.block())),
      watch_(sizes.outputs),
      errors_(Vector::Zero(sizes.outputs)),
      push_(Vector::Zero(sizes.inputs)),
      effort_(push_) {}

void Supervisor::Start(const Learner& learner) {
  watch_.Restart(learner);
  Enter(Regime::kIdentifying);
}

void Supervisor::Observe(const Learner& learner, const Vector& reference, const Vector& fallback,
                         const Facts& facts) {
  const bool was_silent = !watch_.moved();
  if (facts.new_episode) watch_.Restart(learner);
  watch_.Observe(learner, reference, facts.at_limit || regime_ != Regime::kControlling);
  push_ += kUsualShare * (learner.input() - fallback - push_);
  effort_ += kUsualShare * ((learner.input() - fallback).cwiseAbs() - effort_);
  const Innovations& innovations = learner.innovations();
  contradicted_ = (learner.proven() && innovations.contradicted()) ||
                  (contradicted_ && (watch_.astray() || innovations.surprising() > 0));
  lost_for_ = watch_.lost() && !facts.new_episode ? CountUp(lost_for_) : 0;
  steps_ = CountUp(steps_);
  if (watch_.cost(learner) < LossWatch::Cost(learner, errors_)) errors_ = watch_.errors();
  // A proof that is still weak may be chance, so it only stops the count.
  if (learner.proven() && learner.model().evidence.maxCoeff() > kEstablished) silence_ = 0;
  if (!learner.proven() && regime_ == Regime::kIdentifying) silence_ = CountUp(silence_);
  // What was recorded of a sensor that has only now come alive is worthless.
  retrying_ = was_silent && watch_.moved() && !facts.frozen && !learner.proven() &&
              (regime_ == Regime::kWithdrawn || silence_ > kSilentSteps + patience_);
  if (retrying_) return Enter(Regime::kIdentifying);
  Advance(learner, facts);
}

void Supervisor::Advance(const Learner& learner, const Facts& facts) {
  const Innovations& innovations = learner.innovations();
  const bool sure = learner.proven() && (!facts.guided || learner.design()->assessment.reliable);
  const Regime active = sure ? Regime::kControlling : Regime::kIdentifying;
  if (facts.frozen && !learner.proven()) return Enter(Regime::kWithdrawn, Cause::kNoModel);
  switch (regime_) {
    case Regime::kIdentifying:
      if (sure) return Enter(Regime::kControlling);
      if (silence_ > kGiveUpSteps + patience_) return Enter(Regime::kWithdrawn, Cause::kNoAnswer);
      if (!facts.guided && DoesHarm(learner)) Enter(Regime::kWithdrawn, Cause::kWorse);
      return;
    case Regime::kControlling: {
      if (!learner.proven()) return Enter(Regime::kIdentifying);
      if (steps_ > kForgivenSteps) withdrawals_ = 0;
      const bool left = watch_.astray() && watch_.rising() &&
                        (innovations.contradicted() || (facts.guided && innovations.misleading()));
      if (left && !facts.frozen) return Enter(Regime::kRetreating, Cause::kLeftModel);
      if (left && facts.frozen) return Enter(Regime::kWithdrawn, Cause::kLeftModel);
      if (DoesHarm(learner) || (facts.guided && watch_.lost() && watch_.rising()))
        Enter(Regime::kWithdrawn, Cause::kWorse);
      return;
    }
    case Regime::kRetreating: {
      const bool mended = innovations.calm() >= kMendedRows && learner.design() != nullptr &&
                          learner.design()->assessment.reliable;
      if (!learner.proven() || mended || facts.frozen || facts.new_episode ||
          (!facts.guided && (HasWorsened(learner) || steps_ > kPause)))
        Enter(active);
      return;
    }
    case Regime::kWithdrawn:
      if (cause_ == Cause::kWorse || cause_ == Cause::kLeftModel) watch_.Hold();
      if (HasWorsened(learner)) {
        contradicted_ = false;  // the inputs were pushing the right way after all
        return Enter(active);
      }
      if (cause_ == Cause::kNoModel || facts.new_episode ||
          (cause_ == Cause::kNoAnswer && learner.proven() && silence_ == 0)) {
        return Enter(active);
      }
      if (steps_ < kPause << withdrawals_) return;
      retrying_ = !facts.frozen;
      return Enter(retrying_ ? Regime::kIdentifying : active);
  }
}

bool Supervisor::DoesHarm(const Learner& learner) const {
  const bool fighting_load = !contradicted_ && push_.cwiseAbs().sum() > kSteadyPush * effort_.sum();
  // A model that predicts well knows better than a trial would.
  const bool explained = learner.proven() && learner.innovations().surprising() == 0 &&
                         learner.innovations().skilled() && !contradicted_;
  return !explained && !watch_.recovering() &&
         std::min(lost_for_, steps_) > kHarmSteps << withdrawals_ && !fighting_load &&
         watch_.cost(learner) > 2 * watch_.resting_cost();
}

// Whether the error has gone on growing since the regime began, for longer than its momentum lasts.
bool Supervisor::HasWorsened(const Learner& learner) const {
  return learner.design() != nullptr && steps_ > kMomentumSteps + learner.model().delay() &&
         watch_.rising() && watch_.astray() &&
         watch_.cost(learner) > kWorsening * LossWatch::Cost(learner, errors_);
}

void Supervisor::Enter(Regime regime, Cause cause) {
  if (regime == Regime::kWithdrawn && regime_ != regime) {
    withdrawals_ =
        std::min(std::max(withdrawals_ + 1, cause == Cause::kNoAnswer ? kUnansweredWithdrawals : 0),
                 kMostWithdrawals);
  }
  if (regime_ == Regime::kWithdrawn || retrying_) silence_ = 0;
  regime_ = regime;
  cause_ = cause;
  errors_ = watch_.errors();
  steps_ = 0;
}

Verdict Supervisor::verdict() const {
  const Phase phase = regime_ == Regime::kControlling ? Phase::kControlling
                      : regime_ == Regime::kWithdrawn ? Phase::kFallback
                                                      : Phase::kIdentifying;
  const auto alarm = [&](const char* reason) { return Verdict{phase, kCannotControl, reason}; };
  const int silence = cause_ == Cause::kNoAnswer        ? kMostCount
                      : regime_ == Regime::kIdentifying ? silence_ - patience_
                                                        : 0;
  if (cause_ == Cause::kNoModel) return alarm("it is frozen, and has no model yet");
  if (silence > kSilentSteps && !watch_.moved()) {
    return alarm("the readings have never changed, so no model can be learned; check the sensor");
  }
  if (silence > kDeafSteps)
    return alarm("the readings do not answer the inputs; check the actuator and the sensor");
  if (cause_ == Cause::kWorse) return alarm("control did worse than holding u0");
  if (cause_ == Cause::kLeftModel) {
    const bool grave = watch_.lost() || regime_ == Regime::kWithdrawn;
    return {phase, grave ? kCannotControl : 0U, "the readings have left what the model predicts"};
  }
  if (watch_.lost())
    return alarm("the error has grown far beyond what it was, and control is not bringing it back");
  return {phase};
}

void Supervisor::Archive(StateArchive& archive) {
  watch_.Archive(archive);
  archive.Integer("regime", regime_, 0, static_cast<int>(Regime::kWithdrawn));
  archive.Integer("cause", cause_, 0, static_cast<int>(Cause::kNoModel));
  for (Vector* values : {&errors_, &push_, &effort_}) archive.Reals("means", *values);
  for (int* count : {&steps_, &silence_, &lost_for_})
    archive.Integer("steps", *count, 0, kMostCount);
  archive.Integer("withdrawals", withdrawals_, 0, kMostWithdrawals);
  for (bool* flag : {&contradicted_, &retrying_}) archive.Bool("flag", *flag);
}

}  // namespace loopwise::adaptive
