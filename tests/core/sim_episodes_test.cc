#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <vector>

#include "core/math/dense.h"
#include "core/sim/adversary.h"
#include "core/sim/catalogue.h"
#include "core/sim/episode.h"
#include "core/sim/kernels.h"
#include "core/sim/normal.h"
#include "tests/core/instruction_levels.h"
#include "tests/core/sim_scenarios.h"

namespace loopwise::sim {
namespace {

// u = gain · (r − y) on the first output, for every input.
class Proportional : public Controller {
 public:
  explicit Proportional(double gain) : gain_(gain) {}

  Verdict Act(const Observation& observation, MutableValues u) override {
    const double wanted = observation.preview.empty() ? observation.r[0] : observation.preview[0];
    std::ranges::fill(u, gain_ * (wanted - observation.y[0]));
    return {};
  }
  absl::Status Update(const Problem& problem, const Mode& /*mode*/) override {
    return problem.cost.shape == CostShape::kL1 && gain_ == 0 ? absl::InvalidArgumentError("no L1")
                                                              : absl::OkStatus();
  }
  Description Describe() const override { return {}; }
  void Archive(StateArchive& /*archive*/) override {}
  size_t Bytes() const override { return 0; }

 private:
  double gain_;
};

std::vector<Outcome> RunGains(const Scenario& scenario, const std::vector<double>& gains,
                              const std::vector<uint64_t>& seeds,
                              const EpisodeOptions& options = {}) {
  Problem problem{.outputs = scenario.plant.outputs(),
                  .inputs = scenario.plant.inputs(),
                  .limits = scenario.plant.limits};
  EXPECT_TRUE(Resolve(problem).ok());
  std::vector<std::unique_ptr<Loop>> owned;
  std::vector<Loop*> loops;
  for (const double gain : gains) {
    owned.push_back(std::make_unique<Loop>(problem, std::make_unique<Proportional>(gain)));
    loops.push_back(owned.back().get());
  }
  return RunEpisodes(scenario, MakeDraw(scenario, seeds), loops, options, kNeverStop);
}

// x′ = a·x + u from x = 1, at the cost e².
Scenario Scalar(double a, int steps) {
  Scenario scenario{.plant = PlainPlant({Matrix{{a}}, Matrix{{1}}}),
                    .costs = {{}},
                    .disturbance = Constant(Vector::Zero(1)),
                    .reference = Constant(Vector::Zero(1)),
                    .steps = steps};
  scenario.plant.x0.setOnes();
  EXPECT_TRUE(Resolve(scenario.costs[0].cost, 1, 1).ok());
  return scenario;
}

std::vector<double> Sample(const Signal& signal, int steps, int channels = 1) {
  Series series(steps, channels, 1);
  std::array random{Random(1)};
  signal.fill(random, series);
  return {series[0], series[steps]};
}

TEST(Kernels, TransformMatchesThePlainProductInEveryLaneAndAlone) {
  AtEveryLevel([] {
    Random random(1);
    for (int rows = 1; rows <= 45; ++rows) {
      const int columns = 1 + Below(rows < 6 ? 4 : 12, random);
      const Matrix M = Scattered(rows, columns, random);
      const Matrix in = Scattered(kLanes, columns, random);  // column by column, as lanes lie
      const Matrix add = Scattered(kLanes, rows, random);
      Matrix out(kLanes, rows);
      Transform(M, kLanes, 1, {in.data()}, {add.data()}, {out.data()});
      EXPECT_LT((out - add - Product(in, M.transpose())).norm(), 1e-13);
      const Vector one_in = in.row(5);
      Vector one = add.row(5);
      Transform(M, 1, 1, {one_in.data()}, {one.data()}, {one.data()});
      EXPECT_TRUE(one.transpose() == out.row(5)) << rows;
    }
  });
}

TEST(Normal, FollowsItsDistributionIntoTheTails) {
  constexpr int kCount = 4'000'000;
  constexpr std::array kEdges{-4.0, -3.6, -2.0, -0.7, 0.0, 0.1, 1.0, 3.0, 3.7, 4.2};
  std::array<int, kEdges.size()> above{};
  Random random(0);
  Normals normals({&random, 1});
  for (int i = 0; i < kCount; ++i) {
    const double value = *normals.Next();
    for (size_t edge = 0; edge < kEdges.size() && value > kEdges[edge]; ++edge) ++above[edge];
  }
  for (size_t edge = 0; edge < kEdges.size(); ++edge) {
    const double share = std::erfc(kEdges[edge] / std::numbers::sqrt2) / 2;
    EXPECT_NEAR(above[edge], kCount * share, 4 * std::sqrt(kCount * share * (1 - share)));
  }
}

TEST(Normal, ValuesAreUncorrelatedAtEveryLagAndLevel) {
  AtEveryLevel([] {
    constexpr int kCount = 40'000;
    const std::vector<double> values =
        Sample(Gaussian(Vector::Zero(1), Vector::Ones(1)), kCount + 130);
    for (int lag = 0; lag < 130; ++lag) {
      const double product = Dot({values.data(), kCount}, {values.data() + lag, kCount}) / kCount;
      EXPECT_NEAR(product, lag == 0 ? 1 : 0, 0.025) << lag;
    }
  });
}

TEST(Signals, FollowTheirDefinitions) {
  using Values = std::vector<double>;
  const auto wave = [](Waveform form) {
    return Wave(form, Vector{{2}}, Vector{{8}}, Vector{{0}}, Vector{{1}});
  };
  EXPECT_EQ(Sample(wave(Waveform::kSquare), 9), (Values{3, 3, 3, 3, -1, -1, -1, -1, 3}));
  EXPECT_EQ(Sample(wave(Waveform::kTriangle), 9), (Values{1, 2, 3, 2, 1, 0, -1, 0, 1}));
  EXPECT_NEAR(Sample(wave(Waveform::kSine), 2)[1], 1 + std::numbers::sqrt2, 1e-15);
  EXPECT_EQ(Sample(Steps({1, 3}, Matrix{{5}, {7}}), 4, 2), (Values{0, 0, 5, 5, 5, 5, 7, 7}));
  EXPECT_EQ(Sample(SignFlipping(Vector{{2}}, 2), 5), (Values{2, 2, -2, -2, 2}));
  EXPECT_EQ(Sample(Scaled(Recorded(Matrix{{1, 2}, {3, 4}}), 2), 3, 2), (Values{2, 4, 6, 8, 2, 4}));
  const Signal ramp = Exosystem(Matrix{{1, 1}, {0, 1}}, Matrix{{2, 0}}, Vector{{0, 1}});
  EXPECT_EQ(Sample(ramp, 1000)[999], 1998);
}

TEST(Signals, BallStaysWithinItsRadiusAndFillsIt) {
  const std::vector<double> values = Sample(Ball(2), 8000, 3);
  const Vector norms = Eigen::Map<const Matrix>(values.data(), 3, 8000).colwise().norm();
  EXPECT_LE(norms.maxCoeff(), 2);
  EXPECT_NEAR((norms.array() < 1).count(), 1000, 120);
}

TEST(Signals, RandomWalkStartsAtZeroAndSumsItsIncrements) {
  const std::vector<double> walk = Sample(RandomWalk(Vector::Ones(1), 0.5), 50);
  const std::vector<double> increments = Sample(Gaussian(Vector::Zero(1), Vector::Ones(1)), 50);
  EXPECT_EQ(walk[0], 0);
  for (int k = 1; k < 50; ++k) EXPECT_DOUBLE_EQ(walk[k], 0.5 * walk[k - 1] + increments[k]);
}

TEST(Signals, TheAdversaryFlipsAtThePlantsResonance) {
  Cost cost{.R = Matrix{{1e6}}};
  ASSERT_TRUE(Resolve(cost, 1, 1).ok());
  EXPECT_EQ(WorstHold(Scalar(-0.9, 1).plant, cost, Vector::Ones(1)), 1);
  EXPECT_EQ(WorstHold(Scalar(0.9, 1).plant, cost, Vector::Ones(1)), 64);
}

TEST(Plants, HoldingAnInputIntegratesExactly) {
  const Dynamics steps = Discretize({Matrix{{0, 1}, {0, 0}}, Matrix{{0}, {1}}}, 0.5);
  EXPECT_TRUE(steps.A.isApprox(Matrix{{1, 0.5}, {0, 1}}));
  EXPECT_TRUE(steps.B.isApprox(Matrix{{0.125}, {0.5}}));
}

TEST(Plants, RandomOnesHaveTheStatedRadiusAndGains) {
  for (int n = 1; n <= 12; ++n) {
    const Dynamics dynamics = RandomDynamics(n, 1 + n * 7 % 9, 1.3, n);
    EXPECT_NEAR(SpectralRadius(dynamics.A), 1.3, 1e-9);
    EXPECT_NEAR(SpectralNorm(dynamics.B), 1, 0.5);
  }
}

TEST(Plants, EachInTheCatalogueHasAnLqrGain) {
  for (const char* name : {"paper", "laplacian", "boeing747", "quadrotor", "mass_spring"}) {
    const Plant plant = PlainPlant(*FromCatalogue(name));
    Cost cost;
    ASSERT_TRUE(Resolve(cost, plant.outputs(), plant.inputs()).ok());
    const absl::StatusOr<Matrix> K = LqrGain(plant, plant.C, cost);
    ASSERT_TRUE(K.ok()) << name << K.status();
    EXPECT_GT(SpectralRadius(plant.A), 0.999) << name;
    EXPECT_LT(SpectralRadius(plant.A - Product(plant.B, *K)), 1) << name;
  }
  EXPECT_FALSE(FromCatalogue("concorde").ok());
}

TEST(CurveMarks, AreFewRisingAndHoldTheWarmupAndTheEnd) {
  Random random(0);
  for (int trial = 0; trial < 300; ++trial) {
    const int steps = 1 + Below(trial < 150 ? 20 : 10'000'000, random);
    const int warmup = Below(steps, random);
    const int points = 2 + Below(200, random);
    const std::vector<int> marks = CurveMarks(steps, warmup, points);
    EXPECT_LE(std::ssize(marks), points);
    EXPECT_TRUE(std::ranges::adjacent_find(marks, std::greater_equal()) == marks.end());
    EXPECT_GT(marks.front(), 0);
    EXPECT_EQ(marks.back(), steps);
    EXPECT_EQ(std::ranges::count(marks, warmup), warmup > 0 ? 1 : 0);
  }
}

TEST(Episodes, AreScoredAsTheirPlainDefinitionSays) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Scenario scenario = AnyScenario(seed, 200, static_cast<CostShape>(seed % 4), seed % 3 == 0);
    scenario.plant.sensor_noise.setConstant(seed % 5 == 0 ? 0.1 : 0);
    Matrix inputs(scenario.plant.inputs(), scenario.steps);
    const auto watch = [&](const Stretch& stretch) {
      std::copy(stretch.u[0], stretch.u[stretch.count], &inputs(0, stretch.first));
    };
    const Score score = RunGains(scenario, {0.02}, {seed}, {.watch = watch})[0].score;
    const Played played = Play(scenario, MakeDraw(scenario, std::array{seed}), inputs);
    const Matrix late = played.errors.rightCols(160);
    EXPECT_NEAR(score.total_cost, played.cost, 1e-12 * played.cost) << seed;
    EXPECT_NEAR(score.warmup_cost + score.late_cost, played.cost, 1e-12 * played.cost);
    EXPECT_NEAR(score.rms_error, late.norm() / std::sqrt(160), 1e-12);
    EXPECT_NEAR(score.max_error, late.cwiseAbs().maxCoeff(), 1e-12);
    EXPECT_EQ(score.curve.back(), score.total_cost);
  }
}

TEST(Episodes, GetTheSameBitsInAnyLaneAsAloneThoughANeighbourDiverges) {
  AtEveryLevel([] {
    for (uint64_t seed = 0; seed < 12; ++seed) {
      Scenario scenario = AnyScenario(seed, 300, static_cast<CostShape>(seed % 4));
      scenario.plant.sensor_noise.setConstant(0.1);
      const std::vector<double> gains{0.02, 1e4, 0.03};
      const std::vector<Outcome> together = RunGains(scenario, gains, {0, 1, 2});
      EXPECT_EQ(together[1].ending, Ending::kDiverged);
      for (uint64_t lane = 0; lane < 3; ++lane) {
        const Outcome alone = RunGains(scenario, {gains[lane]}, {lane})[0];
        EXPECT_EQ(together[lane].steps, alone.steps);
        EXPECT_EQ(together[lane].score.curve, alone.score.curve);
        EXPECT_EQ(together[lane].score.loss, alone.score.loss);
        EXPECT_EQ(together[lane].score.rms_error, alone.score.rms_error);
        EXPECT_EQ(together[lane].peak_state, alone.peak_state);
      }
    }
  });
}

TEST(Episodes, ADivergedOneCostsInfinityFromTheStepThatPassedTheBound) {
  Scenario scenario = Scalar(2, 100);
  scenario.divergence_bound = 10;
  scenario.warmup = 2;
  scenario.marks = {4, 5, 100};
  const Outcome outcome = RunGains(scenario, {0}, {0})[0];
  EXPECT_EQ(outcome.ending, Ending::kDiverged);
  EXPECT_EQ(outcome.steps, 4);
  EXPECT_EQ(outcome.score.warmup_cost, 5);
  EXPECT_EQ(outcome.score.total_cost, INFINITY);
  EXPECT_EQ(outcome.score.curve, (std::vector<double>{85, INFINITY, INFINITY}));
}

TEST(Episodes, TheLossPairsEachInputWithTheErrorAfterIt) {
  const Score score = RunGains(Scalar(0.5, 2), {0}, {0})[0].score;
  EXPECT_EQ(score.total_cost, 1 + 0.25);
  EXPECT_EQ(score.loss, 0.25 + 0.0625);
}

TEST(Episodes, APreviewShowsTheComingReferences) {
  Scenario scenario = Scalar(0, 4);
  scenario.plant.x0.setZero();
  scenario.reference = Steps({3}, Matrix{{1}});
  EXPECT_EQ(RunGains(scenario, {1}, {0})[0].score.total_cost, 1);
  EXPECT_EQ(RunGains(scenario, {1, 1}, {0, 1}, {.preview = 9})[1].score.total_cost, 0);
}

TEST(Episodes, AControllerThatRefusesNewWeightsFailsAlone) {
  Scenario scenario = Scalar(0.5, 100);
  scenario.costs.push_back({70, scenario.costs[0].cost});
  scenario.costs[1].cost.shape = CostShape::kL1;
  const std::vector<Outcome> outcomes = RunGains(scenario, {0, 0.1}, {0, 0});
  EXPECT_EQ(outcomes[0].ending, Ending::kRefused);
  EXPECT_EQ(outcomes[0].message, "cost_changes[0]: no L1");
  EXPECT_EQ(outcomes[1].ending, Ending::kFinished);
  EXPECT_EQ(RunGains(scenario, {0}, {0}, {.tell_costs = false})[0].ending, Ending::kFinished);
}

}  // namespace
}  // namespace loopwise::sim
