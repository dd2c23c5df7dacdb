// Decides how far each input may stray, and how it is probed. All is in probes from u0.
//
// Each input stays in a trust region: within a radius of where it was while the model predicted
// well. The radius grows when the law presses against it, the faster the more evidence there is.
// After another controller, its moves are also held to a pace, which grows likewise.
//
// Until a model is proven the input carries a full probe, in ever longer pulses, whose signs keep
// it uncorrelated with the other inputs and with the readings. That probe grows while the plant
// does not answer: slowly, or as fast as the plant runs away. Afterwards the design sets a dither.
//
// Only the constructor allocates.
#pragma once

#include <cstdint>

#include "core/control/auto/learner.h"
#include "core/control/auto/loss_watch.h"
#include "core/math/random.h"

namespace loopwise::adaptive {

class Explorer {
 public:
  // `least` is the least size of each input's full probe.
  Explorer(const Sizes& sizes, Vector least, uint64_t seed);
  void Reseed(uint64_t seed) { random_ = Random(seed); }

  // Starts from the input `u`, trusting a probe around it.
  void Start(const Sample& u);
  // Goes back to trusting a probe around the input of the last calm.
  void Retreat() { Start(centre_); }
  // Trusts an input that another controller chose.
  void Witness(const Sample& u) { radius_ = radius_.cwiseMax((u - centre_).cwiseAbs()); }
  void TrustAll() { radius_.setConstant(kMaxMagnitude); }
  bool wary() const { return radius_[0] < kMaxMagnitude; }
  // Notes a move of the controller that is to be taken over from.
  void KeepPace(const Sample& from, const Sample& to);

  void FreePace() { pace_.setConstant(kMaxMagnitude); }

  // Sizes the full probe for this step.
  void Boost(const Learner& learner, const LossWatch& watch);
  // Narrows this step's bounds to what is trusted, given the input that the law wants.
  void Restrain(const Learner& learner, const Sample& wish, Bounds& bounds);
  // With no law: moves the centre the way that the user says lowers `error`.
  void Lean(const Learner& learner, const Vector& error, const Bounds& bounds);
  // Where the input rests while no law moves it.
  const Vector& centre() const { return centre_; }

  enum class Strength : uint8_t { kDither, kHalf, kFull };
  // Adds this step's probe to `u`, and returns whether there is any.
  bool Probe(const Learner& learner, const Bounds& bounds, Strength strength, Vector& u);

  void Archive(StateArchive& archive);

 private:
  Random random_;
  Vector least_;
  Vector centre_, radius_, pace_;
  Vector sign_, left_;  // of each pulse, and its steps to go
  Vector span_;         // the largest size of each reading
  Vector signals_;      // what a probe should not resemble: the others, the readings, a constant
  Matrix correlation_;  // of each input's probe with those
  int silence_ = 0;     // the steps without a proven model
  double boost_ = 1;
};

}  // namespace loopwise::adaptive
