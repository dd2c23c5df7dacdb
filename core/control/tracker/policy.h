// The second stage of the tracking paper's Algorithm 1: a memory-augmented policy, learned by
// projected gradient descent. Subscripts count steps back from now, x and r are measured from the
// origin, and C = A − BK.
//
//   disturbance  ŵ₁ = x₀ − Ax₁ − B(u₁ − u0), with u₁ as it was applied
//   window       Zⱼ = [zⱼ; …; zⱼ₊ₕ₋₁] over H = `memory` steps, where zⱼ = [ŵⱼ₊₁; rⱼ]
//   action       u = u0 − Kx + Y·Z₀, where Y = [M⁽⁰⁾ P⁽⁰⁾ M⁽¹⁾ P⁽¹⁾ …]
//
// After acting, the last h = `rollout` steps are replayed under the present Y. Let Eⱼ be the action
// that Y would have chosen at step j, less the one applied, and let Tⱼ be the closed loop's
// response to it after j steps. Then the replay ends with the outputs
//
//   o = [ẽ; ũ; Δũ] = [e; u; Δu] + Σⱼ TⱼEⱼ,
//
// whose cost f is convex in Y, with ∇f = Σⱼ Tⱼᵀ(∂f/∂o)Zⱼᵀ. It is oᵀWo for the quadratic shape,
// where W = diag(Q, R, S). The replay starts from the state that was measured at step h;
// `as_published` starts it from zero (equations 14 to 16). The new Y acts from the next step:
//
//   Y ← Π(Y − η∇f),   where Π bounds the spectral norm of M⁽ᵗ⁾ and of P⁽ᵗ⁾ by radius·decayᵗ.
//
// A loop that settles too slowly for a rollout replays all its steps instead (full_replay.h).
//
// By default the descent runs in units that the model and the cost set (design.h): ω weighs each
// state and τ scales each input. There η = α/(L·s·√(1 + k/100)), where α is 1 unless the loop
// answers late, L bounds the curvature for windows of length 1, and s is the recent peak of ‖Z‖²,
// or the cost of o if that is more. k counts the steps so far, but only as far as they were as
// lively as this one, so that a long rest does not slow the response to what follows.
//
// Two things keep a step cheap, and change nothing but rounding. Each update of Y is a sum of terms
// LⱼZⱼᵀ, which stay pending beside their windows until those leave the rollout; the windows' Gram
// matrix gives their effect meanwhile. And Π runs only once Y may have moved as far as its bounds.
#pragma once

#include <cstddef>
#include <optional>

#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/tracker/design.h"
#include "core/control/tracker/full_replay.h"
#include "core/control/tracker/kernel.h"
#include "core/control/tracker/options.h"
#include "core/control/tracker/owned_frame.h"
#include "core/math/gemm.h"

namespace loopwise {

// Only the constructor, SetCost and Describe allocate.
class MemoryPolicy {
 public:
  MemoryPolicy(const Problem& problem, const PolicyOptions& options);

  // Starts from Y = 0 and no history.
  void Start(const Matrix& A, const Matrix& B, const Matrix& K, const Vector& origin);
  void Stop() { started_ = false; }
  bool started() const { return started_; }
  // Moves the origin, before the first step.
  void SetOrigin(const Observation& first);
  // Keeps what was learned.
  void SetCost(const Cost& cost);

  void Act(const Observation& observation, MutableValues u) {
    // The paper counts the state at the start as the first disturbance.
    const bool from_rest = fresh_ && frame_.truncated;
    frame_.Advance(from_rest || (!fresh_ && observation.continues));
    fresh_ = false;
    kernel_.act(frame_, observation.y.data(), observation.r.data(),
                from_rest ? model_.u0.data() : observation.previous_u.data(), u.data());
  }
  // Runs once after each Act. Y stays as it is if `frozen`.
  void Learn(bool frozen) {
    if (!plain_ || frozen) return LearnOtherwise(frozen);
    if (kernel_.learn(frame_)) Project();
  }
  // Applies Π, and notes how far Y may move before it is next needed. A policy that is no longer
  // finite starts again from zero.
  void Project();

  bool fresh() const { return fresh_; }
  // Whether the kernel takes the whole step: the cost is quadratic, and the replay is a rollout.
  bool plain() const { return plain_; }
  // The steps in which the loop settles, if it is slow enough to replay fully; else 0.
  int slow_settling() const { return span_ > longest_rollout_ ? span_ : 0; }
  const TrackedModel& model() const { return model_; }
  const Cost& cost() const { return design_.cost(); }
  // For stepping in lanes.
  const TrackerFrame& frame() const { return frame_; }
  TrackerLayout LargestLayout() const;
  // The largest that it can take until the next Start.
  TrackerLayout LargestLayoutOfThisModel() const;

  // Adds the model and the law.
  void Describe(Description& description) const;
  // Saves a policy that has started. Reading one starts it.
  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  double* Record(int age) const { return frame_.records[age]; }
  // [M P] for the record of this age, less what is pending.
  MutableMatrixView Blocks(int age) const;
  // The full replay, if it is in use.
  FullReplay* Full() { return full_ && slow_settling() > 0 ? &*full_ : nullptr; }
  void Arrange(int span);
  void Forget();
  void ArchiveModel(StateArchive& archive);
  void ArchiveLaw(StateArchive& archive, MutableValues weights);
  void ArchiveProgress(StateArchive& archive);
  void ReadFormat1(StateArchive& archive);
  void LearnOtherwise(bool frozen);
  double Reshape();
  double ProjectBlock(int age, int first, double radius);
  void Reweigh(Values weights);
  void Recorrelate();

  PolicyOptions options_;
  int longest_rollout_;
  TrackedModel model_;
  TrackerDesign design_;
  OwnedFrame frame_;
  TrackerKernel kernel_;
  std::optional<FullReplay> full_;
  int span_ = 0;  // the rollout; beyond longest_rollout_, the settling time of a full replay
  bool plain_ = false;
  bool started_ = false;
  bool fresh_ = true;  // no step since Start
  // For costs that are not quadratic: running means of e·∇penalty and of 2eᵀWe.
  double mean_slope_ = 0, mean_square_ = 0;

  Matrix block_, clipped_;  // workspace
  Vector work_;
};

}  // namespace loopwise
