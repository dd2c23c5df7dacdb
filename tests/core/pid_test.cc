#include "core/control/pid.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::StartsWith;

constexpr double kInf = std::numeric_limits<double>::infinity();

TEST(Pid, FollowsItsFormula) {
  const Problem problem = Single({}, List({10}));
  const auto loop = Close(problem, MakePid(problem, {.kp = List({2}),
                                                     .ki = List({0.5}),
                                                     .kd = List({4}),
                                                     .setpoint_weight = List({0.5}),
                                                     .derivative_filter = List({0.75})}));
  EXPECT_EQ(Step(*loop, List({100}), List({104})).u[0], 10 + 2 * 2 + 2);
  EXPECT_EQ(Step(*loop, List({101}), List({104})).u[0], 10 + 2 * 1 + 3.5 - 4 * 0.25);
  EXPECT_EQ(Step(*loop, List({100}), List({104}), {.new_episode = true}).u[0], 10 + 2 * 2 + 2);
}

TEST(Pid, DoesNotWindUpAtALimit) {
  const auto loop = PiLoop(Single(Within(1)), 1, 0.2);
  double x = 0;
  for (int k = 0; k < 400; ++k) {
    const auto [u, verdict] = Step(*loop, List({x}), List({k < 200 ? 5 : 0.5}));
    ASSERT_TRUE(k >= 200 ? u[0] < 1 : verdict.flags == kClipped) << k;
    ASSERT_TRUE(k < 300 || std::abs(x - 0.5) < 0.02) << k;
    x = 0.9 * x + 0.1 * u[0];
  }
}

TEST(Pid, DoesNotWindUpAtALimitThatOnlyTheActuatorKnows) {
  const auto loop = PiLoop(Single(), 1, 0.2);
  Vector applied = List({0});
  double x = 0;
  for (int k = 0; k < 260; ++k) {
    const Vector r = List({k < 200 ? 5 : 0.5});
    applied[0] = std::min(Step(*loop, List({x}), r, {.applied = AsValues(applied)}).u[0], 0.8);
    x = 0.9 * x + 0.1 * applied[0];
  }
  EXPECT_NEAR(x, 0.5, 0.02);
}

TEST(Pid, ActsAlikeInKelvinAndCelsius) {
  const auto celsius = PiLoop(Single({}, List({10})), 2, 0.2);
  const auto kelvin = PiLoop(Single({}, List({10})), 2, 0.2);
  double x = 293.15, u = 0;
  for (int k = 0; k < 600; ++k) {
    const double r = k < 100 ? 293.15 : 298.15;
    u = Step(*kelvin, List({x}), List({r})).u[0];
    ASSERT_NEAR(u, Step(*celsius, List({x - 273.15}), List({r - 273.15})).u[0], 1e-9);
    if (k < 100) {
      ASSERT_NEAR(u, 10, 1e-9);
    }
    x = 0.95 * x + 0.1 * u + 13.6575;
  }
  EXPECT_NEAR(u, 12.5, 1e-6);
}

TEST(Pid, TakesOverWithoutABump) {
  const auto loop = PiLoop(Single(), 5, 0.1);
  ASSERT_EQ(Message(loop->Update({.shadow = true})), "ok");
  const Vector applied = List({40});
  for (int k = 0; k < 9; ++k) Step(*loop, List({1}), List({2}), {.applied = AsValues(applied)});
  ASSERT_EQ(Message(loop->Update({.shadow = false})), "ok");
  EXPECT_NEAR(Step(*loop, List({1}), List({2}), {.applied = AsValues(applied)}).u[0], 40.1, 1e-12);
}

TEST(Pid, RefusesBadOptions) {
  EXPECT_THAT(Message(MakePid(Single(), {})), StartsWith("kp:"));
  EXPECT_THAT(Message(MakePid(Single(), {.ki = List({kInf})})), StartsWith("ki:"));
  EXPECT_THAT(Message(MakePid(Single(), {.kp = List({1}), .derivative_filter = List({1})})),
              StartsWith("derivative_filter:"));
  EXPECT_THAT(Message(MakePid(Resolved({.outputs = 2, .inputs = 1}), {.kp = List({1})})),
              StartsWith("inputs:"));
}

TEST(Pid, RestoresExactlyAndAllocatesNothing) {
  const auto build = [] { return PiLoop(Single(Within(2)), 1, 0.2); };
  ExpectRestoresExactly(build, Eye(1, 0.9), Eye(1, 0.1), List({1.9}), 0.01, 200);
  ExpectGoesOnFromDurableTier(build, Eye(1, 0.9), Eye(1, 0.1), List({1.9}), 0.01, 200, 0);
  EXPECT_EQ(AllocationsInSteps(*build(), Eye(1, 0.9), Eye(1, 0.1), List({1.9}), 0.01, 200), 0);
}

}  // namespace
}  // namespace loopwise::rig
