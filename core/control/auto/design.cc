#include "core/control/auto/design.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/math/infinity.h"
#include "core/math/product.h"

namespace loopwise::adaptive {
namespace {

// Costs a law on a plant: per step, from the noise and from the present state.
class Trial {
 public:
  Trial(const Model& model, const Objective& objective, const Vector& x, int doublings)
      : W_(objective.W()), doublings_(doublings) {
    const Increments& form = objective.form();
    const Matrix noise = form.kick() * model.variance.cwiseSqrt().asDiagonal();
    const Vector state = x / std::exp2(doublings / 2.0);
    first_.resize(x.size(), noise.cols() + 1);
    first_ << noise, state;
    // A step later the noise is gone again, but for the load's share, and the correction comes
    // true.
    second_.resizeLike(first_);
    second_ << -form.keep() * noise, form.kick() * state.tail(noise.cols());
  }

  double LogCost(const Matrix& system, const Matrix& K) const {
    const auto n = K.cols();
    Matrix policy(n + K.rows(), n);
    policy << Matrix::Identity(n, n), K;
    const Matrix A = system.leftCols(n) + Product(system.rightCols(K.rows()), K);
    const Matrix C = Product(policy.transpose(), W_, policy);
    const Matrix later = Product(A, first_) + second_;
    const double cost = first_.cwiseProduct(Product(C, first_)).sum() +
                        later.cwiseProduct(Product(SummedCost(A, C, doublings_), later)).sum();
    return std::log(cost > 0 && cost < kHopelessCost ? cost : kHopelessCost);
  }

 private:
  const Matrix& W_;
  int doublings_;
  Matrix first_, second_;  // what enters the state in the first two steps
};

// The tunings that compete with the one in use.
std::vector<Tuning> Rivals(const Tuning& tuning, const Effort& effort) {
  const auto [caution, doublings] = tuning;
  std::vector<Tuning> rivals;
  for (const int step : {1, -1}) {
    if (effort.thorough || (step > 0) == (effort.round % 2 == 0)) {
      rivals.insert(rivals.end(), {{caution, doublings + 2 * step}, {caution - step, doublings}});
    }
  }
  if (effort.thorough && caution > 1) rivals.push_back({0, std::max(doublings, kPlainDoublings)});
  std::erase_if(rivals, [](const Tuning& rival) {
    return rival.caution < 0 || rival.caution >= std::ssize(kCautions) || rival.doublings < 2 ||
           rival.doublings > kMostDoublings;
  });
  return rivals;
}

// The draws say little about large steps, for which the plain law is best.
double Handicap(const Tuning& tuning) {
  return kTuningHandicap * (tuning.caution - std::min(tuning.doublings, kPlainDoublings) / 2.0);
}

}  // namespace

std::optional<Choice> ChooseLaw(const Model& model, const Objective& objective, const Vector& x,
                                const Tuning& tuning, const Effort& effort) {
  const Increments& form = objective.form();
  const int m = model.sizes.inputs;
  const int doublings =
      std::clamp(std::ilogb(kTrialRows * model.rows), kLeastTrialDoublings, kMostDoublings);
  const Trial trial(model, objective, x, doublings);
  const std::vector<Matrix> draws = Draw(model, kDrawPairs, Random(effort.round));
  std::vector<Matrix> plants(draws.size());
  std::ranges::transform(draws, plants.begin(),
                         [&](const Matrix& draw) { return form.Mismatched(draw, model.theta); });

  // What the first pair would cost under the laws that they would have had.
  Eigen::Vector2d informed = Eigen::Vector2d::Constant(std::log(kHopelessCost));
  for (int k = 0; k < informed.size(); ++k) {
    const auto own =
        SolveHorizon(form.System(draws[k]), objective.W(), std::max(tuning.doublings, doublings));
    if (own) informed[k] = trial.LogCost(form.Mismatched(draws[k], draws[k]), own->K);
  }

  Assessment best;
  std::optional<HorizonLaw> law;
  Vector costs = Vector::Constant(std::ssize(plants), kInfinity);
  const auto consider = [&](const Tuning& candidate) {
    std::optional<HorizonLaw> rival = objective.Solve(candidate);
    if (!rival) return;
    Vector rival_costs = costs;
    for (int k = 0; k < costs.size(); ++k) {
      rival_costs[k] = trial.LogCost(plants[k], rival->K);
      // A rival that loses on the first pair is not tried further.
      if (k == 1 && (rival_costs - costs).head<2>().minCoeff() > kTuningHandicap) return;
    }
    if (rival_costs.mean() + Handicap(candidate) >= costs.mean() + Handicap(best.tuning)) return;
    std::tie(best.tuning, law, costs) = std::tuple(candidate, std::move(rival), rival_costs);
  };
  const auto ignorance = [&] {
    return std::min(std::exp((costs.head<2>() - informed).mean()) - 1, 1.0);
  };
  consider(tuning);
  if (ignorance() > kLeastIgnorance || tuning.caution > 0 || tuning.doublings < kPlainDoublings) {
    std::ranges::for_each(Rivals(tuning, effort), consider);
  }
  if (!law) return std::nullopt;

  const Matrix believed = form.Mismatched(model.theta, model.theta);
  best.noise_cost = std::exp(Trial(model, objective, 0 * x, doublings).LogCost(believed, law->K));
  const double base = std::min(std::exp(informed.mean()), kMostBudgetBase * best.noise_cost);
  const double budget = ignorance() > kLeastIgnorance ? kProbeBudget * ignorance() * base : 0;
  best.dither = (budget / (m * law->H.diagonal().array())).sqrt();
  best.error_weights = objective.error_weights();
  best.probe_effect = objective.ProbeEffect();
  best.dither = best.dither.cwiseMin(
      kMostDitherEffect * std::sqrt(best.error_weights.dot(model.variance) / best.probe_effect));
  best.probe_cost = best.probe_effect + objective.W().diagonal().tail(m).sum();
  best.upset_cost = law->H.trace();
  best.reliable = costs.maxCoeff() < trial.LogCost(believed, law->K) + std::log(kReliableLoss);
  best.beats_holding = true;
  for (int k = 0; k < costs.size() && best.beats_holding && !model.Responds(); ++k) {
    best.beats_holding = costs[k] < trial.LogCost(plants[k], Matrix::Zero(m, x.size()));
  }
  return Choice{*std::move(law), std::move(best)};
}

void Assessment::Archive(StateArchive& archive, const Sizes& sizes) {
  tuning.Archive(archive);
  error_weights.resize(sizes.outputs);
  dither.resize(sizes.inputs);
  archive.Reals("error_weights", error_weights);
  archive.Reals("dither", dither);
  for (double* cost : {&probe_effect, &probe_cost, &upset_cost, &noise_cost})
    archive.Real("cost", *cost);
  for (bool* flag : {&beats_holding, &reliable}) archive.Bool("flag", *flag);
}

}  // namespace loopwise::adaptive
