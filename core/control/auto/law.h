// A linear-quadratic law with preview, behind a delay compensator, and the plan that keeps it
// within limits.
//
// The state x of increments.h is first run ahead through the delay, under the moves that are on
// their way. The law's own move is then v = Kx + Σ Tₖξₖ, over the coming steps ξ = (Δr, Δd). The
// plan adds changes z to those moves, each held through a span of steps. Since the law is optimal,
// they cost just ½zᵀHz. It takes the cheapest that keep the inputs within their limits and the
// readings in their bands, at the end of each span. A price is a known multiplier on the inputs.
#pragma once

#include <optional>
#include <vector>

#include "core/control/auto/objective.h"
#include "core/math/box_projection.h"

namespace loopwise::adaptive {

// For each input, in probes from u0.
struct Bounds {
  explicit Bounds(int inputs)
      : low(inputs), high(inputs), rate(inputs), now_low(inputs), now_high(inputs) {}

  Vector low, high, rate;
  Vector now_low, now_high;  // for this step alone
};

// What lies ahead, as a law takes it.
struct Outlook {
  explicit Outlook(const Sizes& sizes);

  Matrix changes;  // ξ, a column per coming step; those after the first `known` are zero
  int known = 0;
  Vector ripple;  // what rounding added to the last kRippleSteps inputs, newest first
  // A column per span: the band on each output's error, what a unit outside it costs, and the price
  // of a probe of each input at the span's end.
  Matrix low, high, band_cost, price;
};

class Law {
 public:
  // Nothing if the arithmetic overflows.
  static std::optional<Law> Make(const Model& model, const Objective& objective, const Goal& goal,
                                 const HorizonLaw& solution);

  // The input that the law wants, whatever the limits. Neither this nor Constrain allocates.
  Eigen::Ref<const Vector> Wish(const Model& model, const Estimator& estimator, const Sample& error,
                                const Outlook& outlook);
  // After Wish: writes the best input within `bounds`. If the solver fails, it returns false, and
  // the input is the wish, clipped.
  bool Constrain(const Bounds& bounds, const Outlook& outlook, Vector& u);

  // The step at which each span ends, after a 0; and the steps of ξ that are used after the delay.
  const std::vector<int>& ends() const { return ends_; }
  int lookahead() const { return lookahead_; }
  // The outputs whose errors are planned.
  const std::vector<int>& banded() const { return banded_; }
  // After Constrain, a column per span: its last input, then the errors of those outputs.
  auto plan() const { return path_.reshaped(path_.size() / (ends_.size() - 1), ends_.size() - 1); }
  // Of that, the error of the kth banded output.
  auto planned_error(size_t k) const { return plan().row(u0_.size() + static_cast<int>(k)); }

  // The move, from x and the moves on their way, oldest first.
  Matrix Feedback() const;

  void Archive(StateArchive& archive) { projection_.Archive(archive); }
  // What a design of the highest order holds, roughly.
  static size_t MostBytes(const Sizes& sizes, const Goal& goal);

 private:
  Law() = default;
  // Fills in the plan's matrices.
  bool Condense(const Matrix& B, const Matrix& closed, const Matrix& E, const HorizonLaw& solution,
                const Layout& at, bool rate_limited);

  Vector u0_;
  double unit_ = 1;  // of cost, in the user's prices
  bool priced_ = false;
  std::vector<int> ends_, banded_;
  int lookahead_ = 0;
  Matrix K_;
  // x after the delay: from state_; and from the steps of the disturbances meanwhile, or empty.
  Matrix compensator_, from_disturbances_;
  Matrix from_ripple_;  // what rounding has added to that x, or empty
  // The plan before any change: from that x, and from the ξ after it.
  Matrix from_state_, from_changes_;
  BoxProjection projection_;  // on the plan, and then on its inputs' changes if rates are limited
  Vector state_, ahead_, path_, low_, high_, caps_;
};

}  // namespace loopwise::adaptive
