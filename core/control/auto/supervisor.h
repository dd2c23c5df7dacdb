// The one mode machine of `auto`. The guide is the safe gain or PID, if one was given.
//
//   Regime        What acts                                    It lasts until
//   identifying   the guide, or a law in the trust region;     a model is proven; with a guide,
//                 with a full probe                            until its law is reliable too
//   controlling   the law, with a dither                       the readings leave the model, or
//                                                              the proof lapses
//   retreating    the guide, or the input of the last calm;    the model predicts again, or that
//                 with a full probe                            input proves no better
//   withdrawn     the guide, or the fallback                   its pause is over, an episode
//                                                              starts, or the error grows
//
// It withdraws from a plant that does not answer, and from one that it has lost, unless the inputs
// are pushing against a load. Only the constructor allocates.
#pragma once

#include <cstdint>

#include "core/control/auto/learner.h"
#include "core/control/auto/loss_watch.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

// The values are stored.
enum class Regime : uint8_t { kIdentifying, kControlling, kRetreating, kWithdrawn };

class Supervisor {
 public:
  explicit Supervisor(const Sizes& sizes);

  struct Facts {
    bool guided, frozen, new_episode;
    bool at_limit;  // the last action was
  };
  // `fallback` is in probes.
  void Observe(const Learner& learner, const Vector& reference, const Vector& fallback,
               const Facts& facts);
  void Start(const Learner& learner);
  // After Start, for a restored loop that had withdrawn.
  void Withdraw(const Learner& learner) {
    Enter(Regime::kWithdrawn, learner.proven() ? Cause::kWorse : Cause::kNoAnswer);
  }

  Regime regime() const { return regime_; }
  // Whether this step began the regime.
  bool entered() const { return steps_ == 0; }
  // Whether a withdrawal has just run its course or a still sensor has come alive, so that what was
  // learned before should go.
  bool retrying() const { return retrying_; }
  // The steps for which the alarm has said that the plant is lost.
  int lost_for() const { return lost_for_; }
  const LossWatch& watch() const { return watch_; }
  // The phase, the alarm and the reason.
  Verdict verdict() const;

  void Archive(StateArchive& archive);

 private:
  enum class Cause : uint8_t { kNone, kLeftModel, kNoAnswer, kWorse, kNoModel };

  void Advance(const Learner& learner, const Facts& facts);
  bool DoesHarm(const Learner& learner) const;
  bool HasWorsened(const Learner& learner) const;
  void Enter(Regime regime, Cause cause = Cause::kNone);

  int patience_;  // steps that the sizes add to each wait for an answer
  LossWatch watch_;
  Regime regime_ = Regime::kIdentifying;
  Cause cause_ = Cause::kNone;
  Vector errors_;         // squared, at their least since the regime began
  Vector push_, effort_;  // long means of the input less the fallback, and of its size
  int steps_ = 0;         // in this regime
  int silence_ = 0;       // steps of probing without an answer
  int lost_for_ = 0;
  int withdrawals_ = 0;        // since control last went well
  bool contradicted_ = false;  // since the error went astray
  bool retrying_ = false;
};

}  // namespace loopwise::adaptive
