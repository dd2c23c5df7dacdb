// The tracker against its equations, and against the tracking paper's results.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "core/math/dense.h"
#include "core/math/riccati.h"
#include "tests/core/instruction_levels.h"
#include "tests/core/tracker_rig.h"

namespace loopwise::tracker_rig {
namespace {

// Equations 9 and 14 to 19, written out: a rollout for the cost, finite differences for its
// gradient, and an eigendecomposition for the projection. It starts at x = 0, with u0 = 0.
class Literal {
 public:
  explicit Literal(const TrackerOptions& options)
      : o_(options),
        n_(static_cast<int>(options.B.rows())),
        memory_(options.policy.memory),
        Y_(Matrix::Zero(options.B.cols(), 2 * n_ * memory_)) {}

  Vector Act(const Vector& x, const Vector& r) {
    if (!x_.empty()) w_.emplace_back(x - Next(x_.back(), u_.back()));
    x_.push_back(x);
    r_.push_back(r);
    return Action(x, Now());
  }

  void Learn(const Vector& applied, const Cost& cost) {
    u_.push_back(applied);
    constexpr double kNudge = 1e-6;
    Matrix gradient = Y_;
    for (int i = 0; i < Y_.size(); ++i) {
      const double weight = Y_(i);
      Y_(i) = weight + kNudge;
      const double above = RolloutCost(cost);
      Y_(i) = weight - kNudge;
      gradient(i) = (above - RolloutCost(cost)) / (2 * kNudge);
      Y_(i) = weight;
    }
    Y_ -= *o_.policy.step_size * gradient;
    for (int block = 0; block < 2 * memory_; ++block) {
      const int age = block / 2;
      const double radius = *o_.policy.radius * std::pow(o_.policy.radius_decay, age);
      const Matrix M = Y_.middleCols(block * n_, n_);
      const auto [squares, vectors] = SymmetricEigen(Times(M.transpose(), M));
      Matrix shrunk = vectors;
      for (int i = 0; i < n_; ++i) {
        if (squares[i] <= radius * radius) continue;
        shrunk.col(i) *= radius / std::sqrt(squares[i]);
        ++projections;
      }
      Y_.middleCols(block * n_, n_) = Times(M, Times(shrunk, vectors.transpose()));
    }
  }

  // The blocks of M, or of P, side by side.
  Matrix Blocks(bool of_references) const {
    Matrix blocks(Y_.rows(), n_ * memory_);
    for (int t = 0; t < memory_; ++t) {
      blocks.middleCols(t * n_, n_) = Y_.middleCols((2 * t + (of_references ? 1 : 0)) * n_, n_);
    }
    return blocks;
  }

  int projections = 0;

 private:
  int Now() const { return static_cast<int>(x_.size()) - 1; }
  Vector Next(const Vector& x, const Vector& u) const { return Times(o_.A, x) + Times(o_.B, u); }

  Vector Action(const Vector& x, int k) const {
    Vector window = Vector::Zero(Y_.cols());
    for (int t = 0; t < memory_ && t <= k; ++t) {
      if (k - t > 0) window.segment(2 * t * n_, n_) = w_[k - t - 1];
      window.segment((2 * t + 1) * n_, n_) = r_[k - t];
    }
    return Times(Y_, window) - Times(o_.gain, x);
  }

  double RolloutCost(const Cost& cost) const {
    const int first = std::max(Now() - o_.policy.rollout.value_or(Now()), 0);
    Vector x = o_.policy.as_published ? Vector::Zero(n_) : x_[first];
    Vector before = Vector::Zero(Y_.rows());
    for (int k = first; k < Now(); ++k) {
      before = Action(x, k);
      x = Next(x, before) + w_[k];
    }
    const Vector u = Action(x, Now());
    return cost.Value(AsValues(Vector(x - r_.back())), AsValues(u), AsValues(Vector(u - before)));
  }

  TrackerOptions o_;
  int n_, memory_;
  Matrix Y_;
  std::vector<Vector> x_, u_, w_, r_;
};

struct Shape {
  int states, inputs, memory;
  std::optional<int> rollout;  // without one, the loop is slow and replays fully
};

Cost ShapedCost(Cost cost, CostShape shape, bool weighs_moves) {
  cost.shape = shape;
  if (shape != CostShape::kQuadratic) cost.Q = Matrix(cost.Q.diagonal().asDiagonal());
  if (shape >= CostShape::kHuber) cost.width = Vector::Constant(cost.Q.rows(), 0.5);
  if (weighs_moves) cost.S = 0.5 * cost.R;
  return cost;
}

// The model is inexact, the input clips, the projection binds, and the cost changes halfway.
void ExpectLiteral(Shape shape, CostShape cost_shape, bool weighs_moves, bool as_published) {
  SCOPED_TRACE(testing::Message() << shape.states << " × " << shape.inputs << ", shape "
                                  << static_cast<int>(cost_shape) << weighs_moves << as_published);
  Random random(7);
  Setting setting = RandomSetting(shape.states, shape.inputs, 3).Known().Limit(-0.6, 0.6);
  setting.options.A *= 1.03;
  setting.options.policy = {shape.memory, shape.rollout, 0.004, 0.06, 0.8, as_published};
  if (!shape.rollout) setting.options.gain *= 0.01;
  const Cost plain = setting.problem.cost;
  setting.problem.cost = ShapedCost(plain, cost_shape, weighs_moves);
  Rig rig(setting);
  Literal literal(setting.options);
  for (int k = 0; k < 24; ++k) {
    if (k == 14) {
      Cost changed = ShapedCost(plain, cost_shape, !weighs_moves);
      changed.Q *= 3;
      ASSERT_TRUE(rig.loop->Update({.cost = changed}).ok());
    }
    const Vector r = Normal(random, shape.states, 1);
    const Vector expected = literal.Act(rig.x, r).cwiseMax(-0.6).cwiseMin(0.6);
    rig.Step(r, Normal(random, shape.states, 1, 0.5));
    ASSERT_LT((rig.u - expected).norm(), 1e-7) << "step " << k;
    literal.Learn(rig.u, rig.loop->problem().cost);
  }
  EXPECT_GT(literal.projections, 0);
  Description description = rig.loop->Describe();
  EXPECT_EQ(description.figures["rollout"], shape.rollout.value_or(0));
  EXPECT_LT((description.matrices["M"] - literal.Blocks(false)).norm(), 1e-7);
  EXPECT_LT((description.matrices["P"] - literal.Blocks(true)).norm(), 1e-7);
}

TEST(Equations, HoldForEveryCostShape) {
  for (int shape = 0; shape < 4; ++shape) {
    for (int variant = 0; variant < 4; ++variant) {
      ExpectLiteral({3, 2, 2, 3}, static_cast<CostShape>(shape), variant % 2 == 1, variant >= 2);
      if (variant < 2) ExpectLiteral({3, 2, 2}, static_cast<CostShape>(shape), variant == 1, false);
    }
  }
}

TEST(Equations, HoldForEveryKernelAndInstructionLevel) {
  AtEveryLevel([] {
    for (const Shape shape :
         {Shape{1, 1, 5, 5}, Shape{2, 2, 5, 5}, Shape{3, 1, 1, 1}, Shape{4, 3, 2, 9},
          Shape{5, 1, 3, 2}, Shape{5, 2, 2, 4}, Shape{9, 4, 1, 3}, Shape{2, 9, 2, 2}}) {
      ExpectLiteral(shape, CostShape::kQuadratic, false, shape.states % 2 == 0);
    }
  });
}

enum Disturbance : uint8_t { kConstant, kModulated, kSinusoidal, kGaussian, kWalk, kUniform };

// The paper's reference (equation 23) and disturbances (section 5.2).
struct PaperSignals {
  PaperSignals(Disturbance kind, uint64_t seed) : kind(kind), random(seed, 99) {}

  void Advance() {
    r[0] = std::exchange(following, 1.5 * following - r[0]);
    Draw();
  }
  void Draw() {
    const double turn = std::numbers::pi * k++;
    for (double& value : w) {
      if (kind == kConstant) value = 1;
      if (kind == kModulated) value = std::sin(6 * turn / 500) * std::sin(8 * turn / 500);
      if (kind == kSinusoidal) value = std::sin(8 * turn / 100);
      if (kind == kGaussian) value = 0.1 * Normal(random);
      if (kind == kWalk) value = 0.999 * value + 0.1 * Normal(random);
      if (kind == kUniform) value = random.Uniform();
    }
  }

  Disturbance kind;
  Random random;
  int k = 0;
  double following = -2;
  Vector r{{1, 0.5}}, w{{0, 0}};
};

double PaperCost(const Vector& x, const Vector& r, const Vector& u) {
  return 20 * (x - r).squaredNorm() + u.squaredNorm();
}

// The mean over the 10,000 steps after identification. The tracker sees the states times `units`.
double CostAfterIdentification(Disturbance kind, uint64_t seed, const Vector& units,
                               Setting setting = PaperSetting()) {
  const Matrix inverse = units.cwiseInverse().asDiagonal();
  setting.problem.seed = seed;
  setting.problem.cost.Q = Times(inverse, Times(setting.problem.cost.Q, inverse));
  setting.options.gain = Times(setting.options.gain, inverse);
  Rig rig(setting);
  PaperSignals signals(kind, seed);
  signals.Draw();
  Vector y(2), r(2);
  double total = 0;
  for (int k = 0; k < 10464; ++k, signals.Advance()) {
    y = rig.x.cwiseProduct(units);
    r = signals.r.cwiseProduct(units);
    rig.Ask(y, r);
    if (k >= 464) total += PaperCost(rig.x, signals.r, rig.u);
    rig.Move(signals.w);
  }
  return total / 10000;
}

// In ascending order.
std::vector<double> CostsOverSeeds(Disturbance kind, int seeds, const Vector& units,
                                   const Setting& setting = PaperSetting()) {
  std::vector<double> costs(seeds);
  for (int seed = 0; seed < seeds; ++seed) {
    costs[seed] = CostAfterIdentification(kind, seed, units, setting);
  }
  std::ranges::sort(costs);
  return costs;
}

constexpr double kTable2[] = {8.04, 7.83, 15.21, 5.62, 17.75, 10.09};

TEST(Paper, TheDefaultStepMeetsTable2InAnyUnits) {
  for (int kind = kConstant; kind <= kUniform; ++kind) {
    const auto median = [&](const Vector& units) {
      const std::vector<double> costs = CostsOverSeeds(static_cast<Disturbance>(kind), 20, units);
      return (costs[9] + costs[10]) / 2;
    };
    const double cost = median(Vector{{1, 1}});
    std::printf("disturbance %d: median %.2f, published %.2f\n", kind, cost, kTable2[kind]);
    EXPECT_LE(cost, kTable2[kind]);
    for (const Vector& units : {Vector{{1e3, 1e3}}, Vector{{1e-3, 1e-3}}, Vector{{1e3, 1e-3}}}) {
      EXPECT_NEAR(median(units), cost, 1e-6 * cost);
    }
  }
}

TEST(Paper, NoRandomWalkDiverges) {
  for (const double unit : {1.0, 1e3, 1e-3}) {
    const double worst = CostsOverSeeds(kWalk, 200, Vector{{unit, unit}}).back();
    std::printf("the worst of 200 random walks: %.2f\n", worst);
    EXPECT_LT(worst, 3 * kTable2[kWalk]);
  }
}

TEST(Paper, ThePublishedAlgorithmComesNearItsTable) {
  Setting setting = PaperSetting();
  setting.options.identification = {.steps = 464, .lags = 5, .as_published = true};
  setting.options.policy = {.step_size = 1e-4, .as_published = true};
  for (const Disturbance kind : {kConstant, kGaussian, kUniform}) {
    EXPECT_NEAR(CostsOverSeeds(kind, 9, Vector{{1, 1}}, setting)[4] / kTable2[kind], 1, 0.1);
  }
}

// Against the optimal controller, which knows the plant and the whole reference: u = −Kx + a term
// that runs backwards from the end. The result is with, then without, the identification steps.
std::pair<double, double> GaussianRegret(int horizon, uint64_t seed) {
  Setting setting = PaperSetting();
  setting.problem.seed = seed;
  setting.options.identification = *ResolveIdentification(setting.problem, {}, {}, horizon);
  const int probing = setting.options.identification.steps;
  const int steps = probing + horizon;
  const Cost& cost = setting.problem.cost;
  const auto solution = *SolveRiccati(setting.A, setting.B, cost.Q, cost.R);
  const Eigen::Matrix2d K = solution.K, C = setting.A - solution.K;
  const Eigen::Matrix2d to_input = *Solve(cost.R + solution.X, Matrix::Identity(2, 2));

  std::vector<Eigen::Vector2d> pull(steps + 1);
  PaperSignals references(kConstant, 0);
  for (int k = 0; k <= steps; ++k, references.Advance()) pull[k] = 20 * references.r;
  for (int k = steps - 1; k >= 0; --k) pull[k] += C.transpose() * pull[k + 1];

  Rig rig(setting), best(setting);
  PaperSignals signals(kGaussian, seed);
  double during = 0, after = 0;
  for (int k = 0; k < steps; ++k, signals.Advance()) {
    rig.Ask(rig.x, signals.r);
    best.u = to_input * pull[k + 1] - K * Eigen::Vector2d(best.x);
    (k < probing ? during : after) +=
        PaperCost(rig.x, signals.r, rig.u) - PaperCost(best.x, signals.r, best.u);
    rig.Move(signals.w);
    best.Move(signals.w);
  }
  return {during + after, after};
}

TEST(Paper, RegretGrowsNoFasterThanTwoThirdsPower) {
  // The least-squares slope over four equally spaced values of log T.
  constexpr double kWeights[] = {-0.3, -0.1, 0.1, 0.3};
  double with = 0, without = 0;
  for (int i = 0, horizon = 1000; i < 4; ++i, horizon *= 10) {
    double whole = 0, after = 0;
    for (int seed = 0; seed < 3; ++seed) {
      const auto [one_whole, one_after] = GaussianRegret(horizon, seed);
      whole += one_whole / 3;
      after += one_after / 3;
    }
    std::printf("T = %d: regret %.0f, of which %.0f after identification\n", horizon, whole, after);
    with += kWeights[i] * std::log10(whole);
    without += kWeights[i] * std::log10(after);
  }
  std::printf("slopes: %.2f with identification, %.2f without\n", with, without);
  EXPECT_LE(with, 0.72);
  EXPECT_LE(without, 0.72);
}

}  // namespace
}  // namespace loopwise::tracker_rig
