// Decides how far each input may stray and how it is probed. All is in units of the probe.
//
// An input stays within a trusted radius of where it started. The radius widens when the law
// presses against it: slowly while the input's effect is in doubt, and fast once it is known.
// Until then the input also carries a full probe, in ever longer pulses. Afterwards it carries a
// dither that costs a shrinking share of what the noise costs anyway, and then none.
#pragma once

#include <cstdint>

#include "core/control/auto/fall_watch.h"
#include "core/control/auto/learner.h"
#include "core/control/auto/planner.h"
#include "core/math/random.h"

namespace loopwise::adaptive {

// The most that a probe grows by, while the plant does not answer.
inline constexpr double kMaxBoost = 8;

class Explorer {
 public:
  Explorer(int inputs, uint64_t seed);

  // Starts from the input `u`, trusting no more than a probe around it.
  void Start(const double* u);
  // Notes an input that another controller chose. A takeover starts at the pace of its moves.
  void Witness(const double* u);

  // Spares the plant any dither, if what was witnessed has taught the learner enough.
  void TakeOver(const Learner& learner);

  // After Probe: narrows this step's bounds to what is trusted, given the input `u` and the move
  // that is wished.
  void Restrain(const Learner& learner, const double* u, const double* move, const Trend& trend,
                Bounds& bounds);
  // Chooses this step's probe. `boost` scales a full one. Returns whether there is any.
  bool Probe(const Learner& learner, double boost, bool guided, const Trend& trend);
  // In place of Probe: chooses none.
  void Quiet();

  // Where the input rests while there is no law.
  const Buffer& anchor() const { return last_; }
  const Buffer& probe() const { return probe_; }
  const Buffer& last_probe() const { return last_probe_; }

  void Archive(StateArchive& archive);

 private:
  double Growth(const Learner& learner, int j, double u, double wish, const Trend& trend,
                bool limited) const;

  Random random_;
  Buffer centre_;
  Buffer radius_;
  Buffer pace_;  // the largest move that is trusted
  Buffer last_;  // the last input witnessed
  Buffer sign_;
  Buffer left_;  // what is left of each pulse
  Buffer probe_;
  Buffer last_probe_;
  bool taught_ = false;
};

}  // namespace loopwise::adaptive
