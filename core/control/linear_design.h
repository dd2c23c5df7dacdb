// Designs the linear laws of the tracking paper's section 5.3, for the model
//
//   x′ = Ax + B(u − u0) + offset + w,    z′ = Sz,    r = Fz,    y = x.
//
// The law is u = u0 + Γz − K(x − Πz). Π and Γ solve the regulator equations ΠS = AΠ + BΓ and Π = F,
// so the error dies out whatever R is. If too few inputs let no Γ do that, Π is the motion nearest
// to F, as Q weighs it, that the plant can follow. An offset is met likewise.
//
// K comes from the Riccati equation. A weight S on moves adds the last input to the state. A delay
// is met by applying the law to the state that the model predicts for when the action lands.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/control/problem.h"
#include "core/math/matrix.h"

namespace loopwise {

inline constexpr int kMaxDesignStates = 256;  // outputs, plus inputs if there is a weight on moves
inline constexpr int kMaxRobustStates = 64;   // likewise, for H∞
inline constexpr int kMaxExosystemOrder = 32;
inline constexpr int kMaxRegulatorUnknowns = 1024;  // the exosystem's order × (outputs + inputs)
inline constexpr int kMaxDelayedInputs = 4096;      // inputs × delay

struct LinearModel {
  Matrix A, B;
  Vector offset;
};

// Both empty for a constant reference.
struct Exosystem {
  Matrix S, F;
};

// H∞: the K that keeps Σ cost ≤ γ² Σ ‖w‖², for every w, from rest.
struct Robustness {
  std::optional<double> level;  // γ; by default `margin` times the smallest that can be had
  double margin = 1.05;
};

struct LinearOptions {
  Exosystem exosystem;
  // If set, w′ = decay·w + noise, and the law answers the last w with the best gain for that.
  std::optional<double> disturbance_decay;
  std::optional<Robustness> robustness;
};

// Checks everything that does not depend on the model.
absl::Status Check(const LinearOptions& options, const Problem& problem);

// u − u0 = feedback·[x; 1; ŵ; past inputs less u0] + feedforward·[past references]. Both pasts run
// newest first, and the references start with the present one.
struct LinearLaw {
  Matrix feedback, feedforward;
  Matrix first_feedforward;  // on the present reference alone, until there are enough
  Matrix K;                  // the gain on the state, before any delay is allowed for
  double level = 0;          // γ, for H∞
};

// How many past inputs and references a law uses.
int InputsRemembered(const Problem& problem);
int ReferencesRemembered(const Exosystem& exosystem);

// `options` has been checked. The model has the problem's sizes.
absl::StatusOr<LinearLaw> DesignLinearLaw(const LinearModel& model, const Problem& problem,
                                          const LinearOptions& options);

}  // namespace loopwise
