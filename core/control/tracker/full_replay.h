// Replays every step since the last break, for a closed loop that settles too slowly for a rollout.
//
// A rollout that ends before the loop has settled misjudges the policy, and on a plant such as a
// cart-pole it can get the gradient's sign wrong. So this carries the outputs' derivative forward
// instead. In the notation of policy.h, with v = u − u0 + Kx as it was applied,
//
//   ∂x̃/∂Y ← C·∂x̃/∂Y + B·∂(YZ₁)/∂Y,   ξ ← Cξ + Bv₁,   x̃ = x − ξ + (∂x̃/∂Y)·Y.
//
// This is the rollout for h = ∞. It costs about (n + m)² operations a step for each element of Y.
#pragma once

#include <cstddef>

#include "core/archive.h"
#include "core/control/tracker/design.h"
#include "core/control/tracker/kernel.h"
#include "core/math/matrix.h"

namespace loopwise {

// It works on a frame in which nothing is ever pending. Only the constructor allocates.
class FullReplay {
 public:
  // Whether a step would be affordable.
  static bool Suits(int outputs, int inputs, int memory);

  explicit FullReplay(const TrackerLayout& layout);

  void Forget();
  // Takes in the step that the frame has just acted on.
  void Follow(const TrackedModel& model, const TrackerDesign& design, const TrackerFrame& frame);
  // As ReplayOne and DescendOne, but that Y must be projected after each step.
  void Replay(const TrackerFrame& frame) const;
  void Descend(const TrackerDesign& design, const TrackerFrame& frame, double secant);
  // Element `feature` of every z has been multiplied by `factor`.
  void Rescale(const TrackerLayout& layout, int feature, double factor);

  void Archive(const TrackerLayout& layout, StateArchive& archive);
  size_t Bytes() const { return sizeof(double) * (2 * jacobian_.size() + gradient_.size()); }

 private:
  // The outputs [ẽ; ũ; Δũ] are free_ + jacobian_ᵀ·Y, with Y flat as the frame holds it.
  Matrix jacobian_, previous_;
  Vector free_;
  Vector applied_effect_;  // ξ

  Vector state_, input_, weighed_, gradient_;  // workspace
};

}  // namespace loopwise
