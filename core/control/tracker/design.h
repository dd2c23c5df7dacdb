// What the tracking policy derives from the model and the cost; policy.h names the symbols.
#pragma once

#include <cstddef>

#include "core/control/cost.h"
#include "core/control/tracker/kernel.h"
#include "core/control/tracker/options.h"
#include "core/math/gemm.h"
#include "core/math/matrix.h"

namespace loopwise {

// x′ − origin = A(x − origin) + B(u − u0) + ŵ, under the feedback u = u0 − K(x − origin) + ….
struct TrackedModel {
  Matrix A, B, K;
  Vector origin, u0;
};

// Only the constructor and SetCost allocate.
class TrackerDesign {
 public:
  static constexpr int kLongestSettling = 4096;

  TrackerDesign(int outputs, int inputs);

  void SetCost(const Cost& cost);
  const Cost& cost() const { return cost_; }
  bool weighs_moves() const { return !cost_.S.isZero(0); }
  // W·outputs. The rows for Δu may be left out of both.
  void Weigh(const MatrixView& outputs, const MutableMatrixView& weighed) const;

  // The first of memory, 2·memory, 4·memory … steps that holds nearly all of each input's effect on
  // the error, or the last of them within `longest`.
  int SettlingSteps(const TrackedModel& model, int memory, int longest);
  // Fills in everything that follows the state in `frame`, for a replay of `span` steps.
  void Write(const TrackedModel& model, const PolicyOptions& options, int span,
             const TrackerFrame& frame);

  // These hold after Write. The radius is that of the newest block of Y, with its rows over τ.
  const Matrix& closed_loop() const { return closed_loop_; }
  double input_scale(int input) const { return input_scale_[input]; }
  double radius() const { return radius_; }
  // The adaptive step's constant over the curvature, if the penalty is `secant` times eᵀWe.
  double StepSize(double secant) const;

  size_t Bytes() const;

 private:
  void BeginResponse(const TrackedModel& model);
  void NextResponse(const TrackedModel& model);
  double Energy(int input, int rows) const;
  double ChooseScales(const TrackedModel& model, bool uniform, int span, MutableValues weights);
  void WriteResponses(const TrackedModel& model, int span, const TrackerFrame& frame);
  void WriteTruncation(const TrackedModel& model, const TrackerFrame& frame);

  int n_, m_;
  Cost cost_;
  Matrix error_weight_;  // Q; for kL1, Q²
  Matrix closed_loop_;
  Vector input_scale_;
  double radius_ = 0;
  double error_curvature_ = 0, input_curvature_ = 0;
  double step_share_ = 0;

  // Workspace. `response_` is the Tⱼ of this age, with the rows for Δu, and `weighed_` is W·Tⱼ.
  int age_ = 0;
  Matrix response_, weighed_, next_, curvature_, power_, gramian_, spare_, effects_;
};

}  // namespace loopwise
