#include "core/sim/hindsight.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/dense.h"
#include "core/math/infinity.h"
#include "core/math/product.h"
#include "core/math/riccati.h"
#include "core/sim/lbfgs.h"
#include "core/sim/rollout.h"

namespace loopwise::sim {
namespace {

constexpr double kTolerance = 1e-8;
constexpr int kEvaluations = 80;

// The inverse of a positive semidefinite M, in the directions that it does not all but lack.
Matrix PseudoInverse(const Matrix& M) {
  const Vector scale =
      M.diagonal().unaryExpr([](double d) { return d > 0 ? 1 / std::sqrt(d) : 0; });
  SymmetricEigenSolution eigen = SymmetricEigen(scale.asDiagonal() * M * scale.asDiagonal());
  for (double& value : eigen.values) value = value > 1e-11 ? 1 / std::sqrt(value) : 0;
  const Matrix root = scale.asDiagonal() * eigen.vectors * eigen.values.asDiagonal();
  return Product(root, root.transpose());
}

// R + S + BᵀXB, where X is the cost to go under the gain K.
Matrix InputCurvature(const Scenario& scenario, const Dynamics& whole, const Matrix& K) {
  const Cost& cost = scenario.costs[0].cost;
  const Matrix& C = scenario.plant.C;
  Matrix curvature = cost.R + cost.S;
  Matrix stage = Product(K.transpose(), curvature, K);
  stage.topLeftCorner(C.cols(), C.cols()) += Product(C.transpose(), cost.Q, C);
  const auto X = SolveLyapunov(whole.A - Product(whole.B, K), Symmetrized(stage));
  if (X.ok()) curvature += Product(whole.B.transpose(), *X, whole.B);
  return curvature;
}

std::optional<Score> IfFinite(Score score) {
  if (!std::isfinite(score.total_cost)) return std::nullopt;
  return score;
}

// The law [−K Θ] with the LQR gain, and zeros for `features` features.
std::optional<Matrix> LqrLaw(const Scenario& scenario, const Dynamics& whole, int features) {
  const auto K = LqrGain(whole, scenario.plant.C, scenario.costs[0].cost);
  if (!K.ok()) return std::nullopt;
  Matrix law = Matrix::Zero(K->rows(), K->cols() + features);
  law.leftCols(K->cols()) = -*K;
  return law;
}

std::optional<Score> Search(const Scenario& scenario, const Draw& draw, Rows features, int count,
                            bool free_gain, const StopFlag& stop) {
  Rollout rollout(scenario, draw, features, stop);
  const Dynamics& whole = rollout.dynamics();
  const Eigen::Index size = whole.A.rows();
  std::optional<Matrix> start = LqrLaw(scenario, whole, count);
  if (!start) return std::nullopt;
  const Matrix left = PseudoInverse(2 * InputCurvature(scenario, whole, -start->leftCols(size)));
  Matrix right;
  Score best{.total_cost = kInfinity};

  Objective objective;
  objective.value = [&](const Matrix& law) {
    if (stop ||
        (free_gain && !(SpectralRadius(whole.A + Product(whole.B, law.leftCols(size))) < 1))) {
      return kInfinity;
    }
    const Score score = rollout.Run(law);
    if (score.total_cost < best.total_cost) best = score;
    return score.total_cost;
  };
  objective.gradient = [&] {
    if (right.size() == 0) right = PseudoInverse(rollout.Gram(free_gain));
    return rollout.Gradient();
  };
  objective.precondition = [&](const Matrix& gradient) { return Product(left, gradient, right); };
  Minimize(objective, *std::move(start), kTolerance, kEvaluations);
  return IfFinite(std::move(best));
}

}  // namespace

std::optional<Score> TrueLqr(const Scenario& scenario, const Draw& draw, const StopFlag& stop) {
  const Plant& plant = scenario.plant;
  const int p = plant.outputs();
  Rollout rollout(scenario, draw, draw.r.From(0), stop);
  const Dynamics& whole = rollout.dynamics();
  const Eigen::Index size = whole.A.rows();
  std::optional<Matrix> law = LqrLaw(scenario, whole, p);
  if (!law) return std::nullopt;
  // The outputs settle at C (I − A + BK)⁻¹ B Θ r, which is to be as near r as it can.
  const Matrix closed_loop = whole.A + Product(whole.B, law->leftCols(size));
  const auto settled = Solve(Matrix::Identity(size, size) - closed_loop, whole.B);
  if (!settled) return std::nullopt;
  const Matrix gain = Product(plant.C, settled->topRows(plant.states()));
  law->rightCols(p) = LeastSquares(gain, Matrix::Identity(p, p), 1e-9).X;
  return IfFinite(rollout.Run(*law));
}

std::optional<Score> BestLinear(const Scenario& scenario, const Draw& draw, const StopFlag& stop) {
  const Signal& reference = scenario.reference;
  if (!reference.fill_state) {
    return Search(scenario, draw, draw.r.From(0), draw.r.channels(), true, stop);
  }
  Series z(scenario.steps, reference.states, 1);
  reference.fill_state({}, z);
  return Search(scenario, draw, z.From(0), reference.states, true, stop);
}

std::optional<Score> BestPolicy(const Scenario& scenario, const Draw& draw, int memory,
                                const StopFlag& stop) {
  // Row k + memory − 1 is (w(k − 1), r(k)), so φ(k) is the `memory` rows from k on.
  const int n = draw.w.channels();
  Series past(scenario.steps + memory - 1, n + draw.r.channels(), 1);
  past.SetZero();
  for (int k = 0; k < scenario.steps; ++k) {
    if (k > 0) std::copy_n(draw.w[k - 1], n, past[k + memory - 1]);
    std::copy_n(draw.r[k], draw.r.channels(), past[k + memory - 1] + n);
  }
  return Search(scenario, draw, past.From(0), memory * past.channels(), false, stop);
}

}  // namespace loopwise::sim
