// The linear-quadratic problem of one model, on the state of increments.h.
#pragma once

#include <optional>

#include "core/control/auto/increments.h"
#include "core/control/auto/units.h"
#include "core/math/horizon.h"

namespace loopwise::adaptive {

struct Tuning {
  void Archive(StateArchive& archive) {
    archive.Integer("caution", caution, 0, kCautions.size() - 1);
    archive.Integer("doublings", doublings, 0, kMostDoublings);
  }

  int caution = 2;    // an index into kCautions
  int doublings = 4;  // the horizon is 2^doublings steps
};

class Objective {
 public:
  // With no reference, the weights are those for bringing the readings back to their band.
  Objective(const Model& model, const Goal& goal);
  // The problem that the law then solves: to keep the plant steady, and its moves calm.
  Objective Idle(const Goal& goal) const;

  const Increments& form() const { return form_; }
  const Matrix& system() const { return system_; }
  // The cost of a step is (x, v)ᵀW(x, v).
  const Matrix& W() const { return W_; }
  // One unit of that, in the user's prices.
  double unit() const { return unit_; }
  Vector error_weights() const;
  // The cost of the error that a move of one probe on each input may make at once.
  double ProbeEffect() const;

  // Caution is a charge for the error that θ's uncertainty adds when the features change.
  std::optional<HorizonLaw> Solve(const Tuning& tuning) const {
    return SolveHorizon(system_, W_ + kCautions[tuning.caution] * doubt_, tuning.doublings);
  }

 private:
  void ChargeInputs(const Goal& goal);

  Increments form_;
  Matrix system_, W_, doubt_;
  double unit_ = 1;
};

}  // namespace loopwise::adaptive
