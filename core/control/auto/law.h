// The control law for one model: δ = −Kx + Σⱼ TⱼΔrₜ₊ⱼ₊₁, on the state of motion.h.
#pragma once

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

// A plan splits the steps ahead into spans, and bends the input at their ends.
inline constexpr std::array kSpans = {1, 1, 2, 3, 5, 8, 12, 16};
inline constexpr int kPlanSteps = 48;

// Past this, a law's amplification says more about the horizon than about the noise.
inline constexpr double kMaxAmplification = 30;

inline int MaxSpans(const Sizes& sizes) {
  return sizes.inputs <= 4 ? kSpans.size() : sizes.inputs <= 8 ? 6 : sizes.inputs <= 16 ? 3 : 1;
}

struct Law {
  explicit Law(const Sizes& sizes);

  void Archive(StateArchive& archive, const Model& model);

  Buffer gain;           // K: inputs × states
  Buffer taps;           // T: inputs × (kLookahead · outputs)
  Buffer curvature;      // for each input: a move that is off by δ costs this times δ²
  Buffer error_weights;  // the diagonal of the Q that it was designed for
  // A change z of the moves, constant over each span, costs |w|², where z = Nw. This is N, which
  // has spans · inputs rows and columns.
  Buffer normals;
  int spans = 1;
  double lag = 1;            // the steps from a move to the reading that it serves
  double amplification = 1;  // what a jump of the offset costs in all, over what it costs at once
  double noise_cost = 0;     // what the noise costs at once
};

}  // namespace loopwise::adaptive
