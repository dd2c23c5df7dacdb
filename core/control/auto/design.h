// From a posterior to a law. Plants drawn from the posterior answer each question.
//
// - Which law? Each rival is the linear-quadratic law of the mean model, for some horizon and some
//   caution. The one with the least mean log cost on the draws wins.
// - May it act before the model is proven? Only if it beats holding the input on every draw.
// - How much probing? A share of what ignorance costs, which is what that law loses on the draws to
//   the law that each would have had.
#pragma once

#include <optional>

#include "core/control/auto/objective.h"
#include "core/control/auto/search.h"

namespace loopwise::adaptive {

// What the draws say of the chosen law. Costs are per step.
struct Assessment {
  void Archive(StateArchive& archive, const Sizes& sizes);

  Tuning tuning;
  Vector error_weights;     // Q's diagonal, as given or as chosen
  Vector dither;            // for each input, in probes
  double probe_effect = 0;  // the cost of the error that a probe may make in one step
  double probe_cost = 0;    // the same with the cost of the probe itself
  double upset_cost = 0;    // in all, of correcting a move of one probe on each input
  double noise_cost = 0;
  bool beats_holding = false;
  bool reliable = false;  // it steadies every draw
};

struct Choice {
  HorizonLaw law;
  Assessment assessment;
};

// `x` is the present state, and `tuning` that of the law in use. Nothing if no law can be computed.
std::optional<Choice> ChooseLaw(const Model& model, const Objective& objective, const Vector& x,
                                const Tuning& tuning, const Effort& effort);

}  // namespace loopwise::adaptive
