#include "core/control/auto/fit.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "core/control/problem.h"
#include "core/math/infinity.h"
#include "core/math/product.h"

namespace loopwise::adaptive {
namespace {

// The regression on the first prior.size() features.
struct Solution {
  Solution(const Matrix& gram, const Vector& prior, int outputs) {
    const auto size = prior.size();
    Matrix precision = gram.block(outputs, outputs, size, size);
    precision.diagonal() += prior + kRounding * precision.diagonal();
    const Eigen::LLT<Eigen::Ref<Matrix>> factor(precision);
    root = factor.matrixU().solve(Matrix::Identity(size, size));
    explained = Product(root.transpose(), gram.block(outputs, 0, size, outputs));
    theta = Product(explained.transpose(), root.transpose());
    total = gram.diagonal().head(outputs);
    known = (1 - prior.array() * root.rowwise().squaredNorm().array()).max(0);
    occam = -(root.diagonal().array().square() * prior.array()).log();
    sound = factor.info() == Eigen::Success && theta.allFinite();
  }

  // The factor is triangular, so it also solves the regression on the first `count` features.
  Misfit First(Eigen::Index count) const {
    return {(total - explained.topRows(count).colwise().squaredNorm().transpose()).cwiseMax(0),
            occam.head(count).sum()};
  }

  Matrix root, explained, theta;
  Vector total;
  Vector known;  // how far the rows, rather than the prior, fix each coefficient: from 0 to 1
  Vector occam;
  bool sound;
};

// Features that share a prior precision.
struct Group {
  enum Kind : uint8_t { kReadings, kInputs, kDisturbance };

  // MacKay's update, given how many of its coefficients the rows fix, and their size.
  void Revise(double known, double strength, int outputs, double rows) {
    const double wanted =
        (outputs * known * (lag > 0 ? kLagPenalty : 1) + 1e-9) / (strength + 1e-300);
    // The first lag is never ruled out.
    const double most = lag > 0             ? kRuledOut * rows
                        : kind == kReadings ? kFirstLagPrecision * outputs
                                            : rows;
    precision =
        std::min(std::clamp(wanted, precision / kPrecisionStep, precision * kPrecisionStep), most);
    if (kind == kReadings) precision = std::max(precision, kLeastPrecision);
  }

  Kind kind;
  int first, size, lag;
  double precision;
};

std::vector<Group> Groups(const Sizes& sizes, const Structure& structure) {
  const int direct = structure.direct(sizes);
  std::vector<Group> groups;
  if (direct > 0) groups.push_back({Group::kReadings, 0, direct, 0, 1});
  for (int lag = 0; lag < structure.order; ++lag) {
    const int first = direct + lag * sizes.block();
    const double precision = std::pow(kLagShrinkage, lag);
    groups.push_back({Group::kReadings, first, sizes.outputs, lag, precision});
    groups.push_back(
        {Group::kInputs, first + sizes.outputs, sizes.inputs, lag, precision * kInputPrecision});
    for (int k = sizes.outputs + sizes.inputs; k < sizes.block(); ++k) {
      groups.push_back({Group::kDisturbance, first + k, 1, lag, precision * kInputPrecision});
    }
  }
  return groups;
}

// An input is proven once its coefficients, summed up to some lag, are clear of their error.
Vector Evidence(const Model& model) {
  const Sizes& sizes = model.sizes;
  Matrix effect = Matrix::Zero(sizes.outputs, sizes.inputs);
  Matrix error = Matrix::Zero(sizes.inputs, model.root.cols());
  Eigen::ArrayXd evidence = Eigen::ArrayXd::Zero(sizes.inputs);
  for (int lag = 0; lag < model.structure.order; ++lag) {
    const int first = model.structure.direct(sizes) + lag * sizes.block() + sizes.outputs;
    effect += model.theta.middleCols(first, sizes.inputs);
    error += model.root.middleRows(first, sizes.inputs);
    const Vector squares =
        effect.cwiseAbs2().transpose().lazyProduct(model.variance.cwiseInverse());
    evidence = evidence.max(squares.array() / error.rowwise().squaredNorm().array());
  }
  return (evidence / std::pow(kProof - 1 + std::pow(sizes.outputs, kProofOutputsPower), 2))
      .min(kMaxMagnitude);
}

}  // namespace

Scales::Scales(const Record& record, const Vector& weights)
    : change(record.sizes().outputs),
      floor(change.size()),
      start_spread(Vector::Zero(change.size())) {
  const auto variances = [](const Matrix& values) -> Vector {
    return (values.colwise() - values.rowwise().mean()).cwiseAbs2().rowwise().mean();
  };
  const std::vector<int> starts = record.Starts();
  const bool episodic = starts.size() > 1;
  if (episodic) start_spread = variances(record.readings()(Eigen::indexing::all, starts));
  // A channel that has never moved has no scale, and any will do.
  disturbances = variances(record.samples().bottomRows(record.sizes().disturbances));
  disturbances = (disturbances.array() > 0).select(disturbances, 1);

  const int steps = record.rows() - 1;
  const Eigen::ArrayXd share = weights.tail(steps) / weights.sum();
  for (int i = 0; i < change.size(); ++i) {
    const auto y = record.readings().row(i).transpose();
    const Eigen::ArrayXd step = y.tail(steps) - y.head(steps);
    const Eigen::ArrayXd squares = step.square();
    change[i] = (share * squares).sum();
    // A sensor that repeats its readings rounds them, by no more than its least step.
    const double quantum = (squares > 0).select(squares, squares.maxCoeff()).minCoeff();
    floor[i] = kResolution * change[i] + (squares > 0).select(0, share).sum() * quantum / 12;
    if (!(floor[i] > 0)) change[i] = floor[i] = 1;
    // The mean is geometric, so that a fall does not set it.
    const auto logs = ((step.tail(steps - 1) - step.head(steps - 1)).square() + floor[i]).log();
    floor[i] += (episodic ? kEpisodeMisfit : kLeastMisfit) *
                std::exp((share.tail(steps - 1) * logs).sum() / share.tail(steps - 1).sum());
  }
}

std::optional<Posterior> Fit(const Sizes& sizes, const Regression& regression,
                             const Scales& scales) {
  const Scatter& scatter = regression.scatter;
  const int ny = sizes.outputs;
  const double n = scatter.rows;
  if (n < 1) return std::nullopt;
  Model model{.sizes = sizes, .structure = regression.structure, .variance = scales.change};
  std::vector<Group> groups = Groups(sizes, model.structure);
  Vector unit = Vector::Ones(model.structure.features(sizes));
  // A coefficient is judged in units of a reading's noise, a probe, or a disturbance's spread.
  for (auto end = unit.size(); end > model.structure.direct(sizes); end -= sizes.block()) {
    unit.segment(end - sizes.disturbances, sizes.disturbances) = scales.disturbances;
  }
  Vector prior = unit;
  const auto variance = [&](const Misfit& misfit) -> Vector {
    return (misfit.left / n).cwiseMax(scales.floor);
  };
  const auto score = [&](const Solution& solution, int count) {
    const Misfit misfit = solution.First(count);
    // One output that is all but exact must not choose the structure for the others.
    Vector spread = variance(misfit);
    spread = spread.cwiseMax(kLeastMisfitShare * spread.cwiseQuotient(scales.change).maxCoeff() *
                             scales.change);
    return ny * misfit.log_determinant + n * spread.array().log().sum() + ny * scatter.log_spread +
           kFeatureHandicap * count;
  };
  const auto solve = [&] {
    for (const Group& group : groups) {
      if (group.kind == Group::kReadings) unit.segment(group.first, ny) = model.variance;
      prior.segment(group.first, group.size) =
          group.precision * unit.segment(group.first, group.size);
    }
    Solution solution(scatter.gram, prior, ny);
    model.variance = variance(solution.First(prior.size()));
    return solution;
  };

  for (int round = 0; round < kEvidenceRounds; ++round) {
    const Solution solution = solve();
    if (!solution.sound) return std::nullopt;
    const Vector strength = unit.head(prior.size())
                                .cwiseProduct(solution.theta.cwiseAbs2().transpose().lazyProduct(
                                    model.variance.cwiseInverse()));
    for (Group& group : groups) {
      group.Revise(solution.known.segment(group.first, group.size).sum(),
                   strength.segment(group.first, group.size).sum(), ny, n);
    }
    if (round + 2 < kEvidenceRounds) continue;
    // Lags that do not earn their place go.
    Structure& structure = model.structure;
    double least = kInfinity;
    for (Structure shorter = structure; shorter.order > 0; --shorter.order) {
      const double rival = score(solution, shorter.features(sizes));
      if (rival <= least) std::tie(least, structure) = std::pair(rival, shorter);
    }
    std::erase_if(groups, [&](const Group& group) { return group.lag >= structure.order; });
    prior.resize(structure.features(sizes));
  }

  const Solution solution = solve();
  if (!solution.sound) return std::nullopt;
  model.theta = solution.theta;
  model.root = solution.root;
  model.rows = n;
  model.freedom = std::max(n - solution.known.sum(), 1.0);
  model.variance *= n / model.freedom;
  model.change = scales.change;
  model.start_spread = scales.start_spread;
  model.load = regression.level.head(ny) -
               model.theta.lazyProduct(regression.level.segment(ny, prior.size()));
  model.evidence = Evidence(model);
  const double total = score(solution, prior.size());
  if (!std::isfinite(total)) return std::nullopt;
  return Posterior{std::move(model), prior, total};
}

Misfit Explain(const Scatter& scatter, const Vector& prior, int outputs) {
  return Solution(scatter.gram, prior, outputs).First(prior.size());
}

}  // namespace loopwise::adaptive
