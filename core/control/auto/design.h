// Designs the law for a model, a slice at a time, by iterating the Riccati equation
//
//   M = W + AᵀPA,   H = S + BᵀMB,   K = H⁻¹BᵀM,   P ← M − KᵀHK
//
// from P = 0, on the state of motion.h. W holds Q and R, and a charge for caution: the error that
// the uncertainty of θ is expected to add when the features change. The iteration ends once K has
// settled and steadies the model, or at the horizon that the data have earned. A finite horizon
// leaves alone the nearly cancelled modes that a fit may have just outside the unit circle.
#pragma once

#include <cstdint>

#include "core/control/auto/law.h"
#include "core/control/auto/motion.h"
#include "core/control/auto/weights.h"

namespace loopwise::adaptive {

class Design {
 public:
  explicit Design(const Sizes& sizes);

  // `amplification` and `lag` are those of the law in use.
  // `scratch` has room for max_states² values. It, the model and `law` are in use until done.
  void Begin(const Model& model, const Weights& weights, double amplification, double lag,
             Buffer& scratch, Law& law);
  bool done() const { return stage_ == Stage::kSound || stage_ == Stage::kFailed; }
  bool sound() const { return stage_ == Stage::kSound; }
  // Does one more iteration, and returns the work done.
  int64_t Advance();

 private:
  enum class Stage : uint8_t { kIterating, kTaps, kPlan, kSound, kFailed };

  int64_t IterationWork() const;
  void Iterate();
  bool Settled();
  bool Stable(bool lenient);
  void MakeTap();
  void MakePlan();
  // rows ← H⁻¹rows, for a row per input.
  void DivideByCurvature(double* rows, int width);

  Sizes sizes_;
  const Model* model_ = nullptr;
  Law* law_ = nullptr;
  double* value_ = nullptr;  // P
  Stage stage_ = Stage::kFailed;
  int count_ = 0;
  int horizon_ = 0;
  double enough_ = 0;  // a horizon at which K need not have settled
  int check_at_ = 0;
  double tap_sum_ = 0;
  double tap_moment_ = 0;
  Weights weights_;
  Buffer caution_;
  Buffer factor_;   // of H
  Buffer gain_;     // K without ε's columns
  Buffer checked_;  // its columns for e, when they were last compared
  Buffer pull_;
  Buffer work_;
  Buffer more_work_;
};

}  // namespace loopwise::adaptive
