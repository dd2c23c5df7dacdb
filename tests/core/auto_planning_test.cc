// `auto` with disturbances, bands, prices, and real actuators and sensors.
#include <gtest/gtest.h>

#include "tests/core/auto_rig.h"
#include "tests/core/classic_rig.h"

namespace loopwise::trial {
namespace {

class Planning : public testing::TestWithParam<int> {
 protected:
  static Problem Within(double low, double high) { return Limited(low, high, GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Seeds, Planning, testing::Range(0, 4));

TEST_P(Planning, CancelsAMeasuredLoadThatArrivesAsLateAsTheInput) {
  const auto error = [](bool measured) {
    Problem problem = Within(-5, 5);
    problem.disturbances = measured ? 1 : 0;
    problem.cost.S = Column({0.01});
    Rig rig{.late = 8, .noise = 0.003};
    double load = 0;
    rig.actuator = [&](double u) { return u + load; };
    rig.Start(problem);
    double sum = 0;
    for (int k = 0; k < 30; ++k) {
      load = Between(rig.random, -1, 1);
      if (measured) rig.d = {load};
      sum += (k >= 20 ? 1 : 0) * rig.Steps(50, 0).rms_error;
    }
    return sum;
  };
  EXPECT_LT(error(true), 0.2 * error(false));
}

TEST_P(Planning, LearnsNothingFromABadDisturbance) {
  Problem problem = Within(-5, 5);
  problem.disturbances = 1;
  Rig rig{.noise = 0.003};
  rig.Start(problem);
  for (int k = 0; k < 600; ++k) {
    const double load = Gaussian(rig.random);
    rig.bias = 0.05 * load;
    rig.d = {k % 5 == 4 ? std::nan("") : load};
    rig.Step(k / 100 % 2);
    ASSERT_EQ((rig.verdict.flags & kBadForecast) != 0, k % 5 == 4);
  }
  const Description model = rig.loop->Describe();
  EXPECT_NEAR(model.C.row(0).dot(model.E.col(0)), 0.05, 0.002);
}

TEST_P(Planning, StaysInItsBandAndClearOfItsTripWhileItLearns) {
  for (const bool trips : {false, true}) {
    Problem problem = Within(0, 5);
    (trips ? problem.limits.y_max : problem.y_high) = Column({2});
    Rig rig{.a = 0.98, .b = 0.04, .lag = 0.9, .noise = 0.005};
    rig.Start(problem);
    for (int k = 0; k < 600; ++k) {
      rig.Step(3);
      ASSERT_LT(rig.x, 2.01) << k;
      ASSERT_FALSE(rig.verdict.flags & kFallback);
    }
    EXPECT_GT(rig.x, 1.9);
  }
}

TEST_P(Planning, LeavesTheBandLeastAndSaysSoWhenItCannotBeKept) {
  Problem problem = Within(0, 1);
  problem.y_low = Column({0.5});
  Rig rig{.noise = 0.005, .tracks = false};
  rig.Start(problem);
  EXPECT_FALSE(rig.After(300, 100, 0).flags & kOutOfBand);
  rig.bias = -0.08;
  rig.Steps(60, 0);
  EXPECT_TRUE(rig.verdict.flags & kOutOfBand);
  EXPECT_GT(rig.u, 0.95);
}

TEST_P(Planning, RidesTheCheapEdgeAndStoresHeatBeforeTheDearHours) {
  Problem problem = Within(0, 5);
  problem.y_low = Column({1});
  problem.y_high = Column({2});
  Rig rig{.a = 0.98, .b = 0.02, .noise = 0.005, .x = 1.5, .tracks = false};
  rig.Start(problem);
  const auto price = [](int k) { return k % 100 >= 70 ? 5.0 : 1.0; };
  double dear_input = 0;
  for (int k = 0; k < 1000; ++k) {
    rig.price.clear();
    for (int ahead = 0; ahead < 96; ++ahead) rig.price.push_back(price(k + ahead));
    rig.Step(0);
    if (k < 900) continue;
    ASSERT_TRUE(rig.x > 0.99 && rig.x < 2.01) << k;
    if (k == 930) {
      EXPECT_LT(rig.x, 1.1);
      const Prediction plan = rig.loop->Plan();
      ASSERT_GT(plan.y.rows(), 90);
      EXPECT_NEAR(plan.y(0, 0), rig.x, 0.02);
      EXPECT_GT(plan.y.col(0).segment(30, 15).maxCoeff(), 1.5);
    }
    if (price(k) > 1) dear_input += rig.u;
  }
  // Holding the edge would take 30.
  EXPECT_LT(dear_input, 6);
}

TEST_P(Planning, LeavesABandThatCostsLessThanKeepingIt) {
  for (const double cost : {0.5, 2.0}) {
    Problem problem = Within(0, 5);
    problem.y_low = problem.price = Column({1});
    problem.band_cost = Column({cost});
    Rig rig{.noise = 0.005, .tracks = false};
    rig.Start(problem);
    rig.Steps(600, 0);
    EXPECT_NEAR(rig.x, cost > 1 ? 1 : 0, 0.1);
  }
}

TEST_P(Planning, StopsAtItsTripHoweverCheapTheBand) {
  Problem problem = Within(0, 5);
  problem.u0 = problem.y_low = problem.price = Column({1});
  problem.y_high = Column({2});
  problem.band_cost = Column({0.5});
  problem.limits.y_min = Column({0.4});
  Rig rig{.noise = 0.005, .x = 1, .tracks = false};
  rig.Start(problem);
  EXPECT_FALSE(rig.Steps(600, 0).flags & kFallback);
  EXPECT_NEAR(rig.x, 0.5, 0.1);
}

TEST_P(Planning, HoldsASetpointWithARelayAndKeepsItsDwells) {
  Problem problem{.outputs = 1, .inputs = 1, .seed = static_cast<uint64_t>(GetParam())};
  problem.allowed = {{{0, 0, 6}, {1, 1, 4}}};
  Rig rig{.a = 0.99, .b = 0.03, .lag = 0.9, .noise = 0.005};
  rig.Start(problem);
  rig.Steps(1500, 1);
  const Span span = rig.Steps(1000, 1);
  EXPECT_LT(span.rms_error, 0.02);
  // The guard had nothing to mend.
  EXPECT_FALSE(span.flags & kRounded);
}

TEST_P(Planning, MakesFewMovesUnderALeastMove) {
  Problem problem = Within(-5, 5);
  problem.du_min = Column({0.05});
  Rig rig{.noise = 0.005};
  rig.Start(problem);
  rig.Steps(600, 1);
  int moves = 0;
  for (int k = 0; k < 1000; ++k) {
    const Span span = rig.Steps(1, 1);
    ASSERT_LT(span.worst_error, 0.05);
    moves += span.rms_move > 0 ? 1 : 0;
  }
  EXPECT_LT(moves, 100);
}

TEST_P(Planning, HeadsTheKnownWayBeforeItHasAModel) {
  const auto error = [](bool known) {
    Problem problem = Within(0, 10);
    if (known) problem.direction = Column({1});
    Rig rig{.a = 0.995, .b = 0.002, .lag = 0.97, .noise = 0.02};
    rig.Start(problem);
    return rig.After(100, 50, 2).rms_error;
  };
  EXPECT_LT(error(true), error(false));
}

TEST_P(Planning, LearnsFromASensorThatIsSlowerThanTheLoop) {
  Problem problem = Within(-5, 5);
  problem.patience = 8;
  Rig rig{.a = 0.98, .b = 0.02, .noise = 0.005};
  rig.sensor = [k = 0](double y) mutable { return k++ % 6 == 0 ? y : std::nan(""); };
  rig.Start(problem);
  const Span span = rig.After(1200, 500, 1);
  EXPECT_LT(span.rms_error, 0.03);
  EXPECT_FALSE(span.flags & kFallback);
}

TEST_P(Planning, AMissingReadingDoesNotBlindTheOtherOutputs) {
  Problem problem = Process(2, Vector::Zero(2), -5, 5, 0.1);
  problem.patience = 100;
  const auto loop = Open(problem);
  Random random(GetParam());
  Vector x = Vector::Zero(2);
  Vector u(2);
  const Vector r = Vector::Ones(2);
  for (int k = 0; k < 460; ++k) {
    Vector y = x + 0.005 * Column({Gaussian(random), Gaussian(random)});
    if (k >= 400) y[0] = std::nan("");
    loop->Act({.y = AsValues(y), .r = AsValues(r)}, AsMutableValues(u));
    loop->Learn();
    x = 0.9 * x + 0.1 * (u + Column({0, k >= 410 ? 1.0 : 0}));
  }
  EXPECT_NEAR(x[0], 1, 0.2);
  EXPECT_NEAR(x[1], 1, 0.03);
}

TEST_P(Planning, RestoresToTheSameBits) {
  Problem problem{.outputs = 1, .inputs = 1, .disturbances = 1, .y_low = Column({1})};
  problem.allowed = {{{0, 0, 3}, {1, 5, 3}}};
  const auto run = [&](int period) {
    Rig rig{.noise = 0.005, .tracks = false};
    rig.Start(problem);
    for (int k = 0; k < 500; ++k) {
      if (k % period == GetParam()) {
        const std::string bytes = loopwise::rig::Save(*rig.loop);
        rig.loop = Open(problem);
        EXPECT_TRUE(loopwise::rig::Restore(*rig.loop, bytes).ok());
      }
      rig.d = {std::sin(k / 9.0), std::sin((k + 1) / 9.0)};
      rig.price = {2 + std::cos(k / 7.0), 2};
      rig.bias = 0.03 * rig.d[0];
      rig.Step(0);
    }
    return rig.x;
  };
  EXPECT_EQ(run(7), run(1000));
}

}  // namespace
}  // namespace loopwise::trial
