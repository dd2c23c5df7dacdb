#include "core/control/auto/objective.h"

#include <algorithm>
#include <cmath>

#include "core/math/product.h"

namespace loopwise::adaptive {
namespace {

// These make the actions the same in any units.
Matrix OwnErrorWeights(const Model& model, const Layout& at, const Matrix& system) {
  const auto A = system.leftCols(at.states);
  // An unstable plant's own growth is no effect of the move, and would make the law too gentle to
  // catch it. Between these steps, a chain of integrators grows by less than kChainGrowth a step.
  constexpr int kSteps = 32;
  Vector late = system.rightCols(model.sizes.inputs).rowwise().sum();
  const auto size_later = [&] {
    for (int k = 0; k < kSteps; ++k) late = Product(A, late);
    return late.segment(at.error, model.sizes.outputs)
        .cwiseQuotient(model.variance.cwiseSqrt())
        .norm();
  };
  const double before = size_later();
  const double growth =
      std::fmax(std::pow(size_later() / before, 1.0 / kSteps) / kChainGrowth, 1.0);
  Matrix x = system.rightCols(model.sizes.inputs);
  Matrix peak = Matrix::Zero(model.sizes.outputs, model.sizes.inputs);
  for (int k = 0; k < kOwnWeightSteps; ++k) {
    peak = peak.cwiseMax(x.middleRows(at.error, peak.rows()).cwiseAbs2());
    x = Product(A, x) / growth;
  }
  return (peak.rowwise().sum() + kOwnWeightNoise * model.variance +
          kOwnWeightStarts * model.start_spread)
      .cwiseInverse()
      .asDiagonal();
}

}  // namespace

Objective::Objective(const Model& model, const Goal& goal)
    : form_(model),
      system_(form_.System(model.theta)),
      W_(Matrix::Zero(system_.cols(), system_.cols())) {
  const Layout& at = form_.layout();
  const int ny = model.sizes.outputs;
  const bool given = goal.given && goal.demands.tracks;
  const Matrix Q = given ? goal.Q : OwnErrorWeights(model, at, system_);
  W_.block(at.error, at.error, ny, ny) = Q;
  auto moves = W_.diagonal().tail(model.sizes.inputs).array();
  if (given) {
    ChargeInputs(goal);
    // No move is quite free, so that the best one is unique.
    moves += kLeastMoveCost * Q.diagonal().dot(model.change) + 1 / kHopelessCost;
  } else {
    moves = 1;
    // Against a price, a squared error of 1 then costs 1, as it does by default.
    unit_ = 1 / Q.diagonal().mean();
  }
  const Matrix spread = Product(model.root.transpose(), form_.features());
  doubt_ = Q.diagonal().dot(model.variance) * Product(spread.transpose(), spread);
}

Objective Objective::Idle(const Goal& goal) const {
  const Layout& at = form_.layout();
  Objective idle = *this;
  idle.W_.diagonal().segment(at.error, at.input - at.error) *= kIdleErrorWeight;
  // With no price, nothing weighs against a band but the weights that were given.
  const double dearest = std::max({goal.demands.dearest, goal.R.maxCoeff(), goal.S.maxCoeff()});
  idle.unit_ = dearest > 0 ? kMoveShareOfPrice * dearest : 1 / kMaxMagnitude;
  idle.ChargeInputs(goal);
  return idle;
}

void Objective::ChargeInputs(const Goal& goal) {
  const auto input = system_.middleRows(form_.layout().input, goal.R.rows());
  W_ += Product(input.transpose(), goal.R, input) / unit_;
  W_.bottomRightCorner(goal.S.rows(), goal.S.cols()) += goal.S / unit_;
}

Vector Objective::error_weights() const {
  const Layout& at = form_.layout();
  return W_.diagonal().segment(at.error, at.input - at.error);
}

double Objective::ProbeEffect() const {
  const Layout& at = form_.layout();
  const auto m = system_.cols() - at.states;
  const auto effect = system_.block(at.error, at.states, at.input - at.error, m);
  return doubt_.diagonal().tail(m).sum() + error_weights().dot(effect.rowwise().squaredNorm());
}

}  // namespace loopwise::adaptive
