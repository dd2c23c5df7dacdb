// What the guard does for a controller that plans, and for real actuators and sensors.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "tests/core/allocations.h"
#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using Row = std::vector<double>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

// Honours everything, asks for `wish`, and keeps what it was shown while the step's values last.
struct Planner final : Controller {
  Verdict Act(const Observation& observation, MutableValues u) override {
    seen = observation;
    ++acts;
    std::ranges::fill(u, wish);
    return verdict;
  }
  absl::Status Update(const Problem& problem, const Mode& /*mode*/) override {
    y_low = problem.y_low[0];
    return absl::OkStatus();
  }
  Capabilities Honours() const override { return {true, true, true, true}; }
  Prediction Plan() const override { return {.y = Rows({{seen.y[0] + 20}}), .u = Rows({{wish}})}; }
  Description Describe() const override { return {}; }
  void Archive(StateArchive& /*archive*/) override {}
  size_t Bytes() const override { return 0; }

  double wish = 0, y_low = 0;
  Verdict verdict;
  Observation seen;
  int acts = 0;
};

Row Copy(Values values) { return {values.begin(), values.end()}; }

struct Reading {
  Row y = {0}, r = {0}, d, y_low, y_high, price, preview, applied;

  StepInput Input() const {
    return {.y = y,
            .r = r,
            .applied = applied,
            .preview = preview,
            .d = d,
            .y_low = y_low,
            .y_high = y_high,
            .price = price};
  }
};

class Planned : public ::testing::Test {
 protected:
  void Open(Problem given) {
    given.outputs = std::max(given.outputs, 1);
    given.inputs = 1;
    problem = Resolved(std::move(given));
    Build();
  }
  void Build() {
    auto controller = std::make_unique<Planner>();
    law = controller.get();
    loop = Close(problem, std::move(controller));
  }
  // Goes on from a saved state.
  void Reload(bool exact = true) {
    const std::string state = Save(*loop);
    Build();
    ASSERT_EQ(Message(Restore(*loop, exact ? state : WithUnknownExactSections(state))), "ok");
  }
  uint32_t Take(Reading given) {
    reading = std::move(given);
    verdict = loop->Act(reading.Input(), {&u, 1});
    loop->Learn();
    return verdict.flags;
  }
  Row Wish(const Row& wishes) {
    Row actions;
    for (const double wish : wishes) {
      law->wish = wish;
      Take({});
      actions.push_back(u);
    }
    return actions;
  }

  Problem problem;
  Planner* law = nullptr;
  std::unique_ptr<Loop> loop;
  Reading reading;
  Verdict verdict;
  double u = 0;
};

TEST_F(Planned, ABadDisturbanceIsReplacedAndABadForecastCutShort) {
  Open({.disturbances = 2});
  EXPECT_EQ(Take({.d = {1, 2, 3, 4, 5, kNan, 7, 8}}), kBadForecast);
  EXPECT_THAT(Copy(law->seen.d), ElementsAre(1, 2, 3, 4));
  EXPECT_TRUE(law->seen.d_trusted);
  Reload();
  for (const Row& d : {Row{1e200, 9, 3, 4}, Row{}}) {
    EXPECT_EQ(Take({.d = d}), kBadForecast);
    EXPECT_THAT(Copy(law->seen.d), ElementsAre(1, 9));
    EXPECT_FALSE(law->seen.d_trusted);
  }
  EXPECT_EQ(Take({.d = {5, 6}}), 0);
  EXPECT_TRUE(law->seen.d_trusted);
}

TEST_F(Planned, AStepsBandAndPriceLastOneStepUnlessTheNextIsBad) {
  Open({.y_high = List({30})});
  EXPECT_EQ(Take({.y = {4}, .r = {}, .y_low = {20, -kInf, kNan}, .price = {2, 3}}), kBadForecast);
  EXPECT_THAT(Copy(law->seen.y_low), ElementsAre(20, -kInf));
  EXPECT_THAT(Copy(law->seen.y_high), IsEmpty());
  EXPECT_FALSE(law->seen.has_reference);
  EXPECT_EQ(law->seen.r[0], 4);
  Reload();
  EXPECT_EQ(Take({.r = {}, .y_low = {kNan}, .price = {kInf}}), kBadForecast);
  EXPECT_THAT(Copy(law->seen.y_low), ElementsAre(20));
  EXPECT_THAT(Copy(law->seen.price), ElementsAre(2));
  for (const Row& r : {Row{7}, Row{7}, Row{}}) {
    EXPECT_EQ(Take({.y = {law->acts * 0.1}, .r = r}), 0);
    EXPECT_TRUE(law->seen.y_low.empty() && law->seen.price.empty() && law->seen.has_reference);
    EXPECT_EQ(law->seen.r[0], 7);
  }
}

TEST_F(Planned, ACrossedBandIsRefusedAndAnUpdatedOneIsDurable) {
  Open({.y_high = List({30})});
  EXPECT_THAT(Message(loop->Check(Reading{.y_low = {20, 31}}.Input())),
              HasSubstr("above y_high (30) in row 1"));
  EXPECT_THAT(Message(loop->Update({.y_low = List({31})})), StartsWith("y_low: "));
  ASSERT_EQ(Message(loop->Update({.y_low = List({21}), .price = List({2})})), "ok");
  Reload(/*exact=*/false);
  EXPECT_EQ(law->y_low, 21);
  EXPECT_EQ(loop->problem().price[0], 2);
  ASSERT_EQ(
      Message(loop->Update({.y_low = List({-kInf}), .y_high = List({kInf}), .price = List({0})})),
      "ok");
  Reload();
  EXPECT_THAT(Message(loop->Check(Reading{.r = {}}.Input())), StartsWith("r: it is missing"));
}

TEST_F(Planned, AMissingReadingBlindsNoOtherUntilPatienceRunsOut) {
  Open({.outputs = 2, .patience = 2});
  Take({.y = {1, kNan}, .r = {0, 0}});
  EXPECT_EQ(verdict.phase, Phase::kHolding);
  Take({.y = {2, 20}, .r = {0, 0}});
  EXPECT_EQ(Take({.y = {3, kNan}, .r = {0, 0}}), kBadReading);
  EXPECT_THAT(Copy(law->seen.y), ElementsAre(3, 20));
  EXPECT_TRUE(!law->seen.missing[0] && law->seen.missing[1] && law->seen.continues);
  Reload();
  Take({.y = {kNan, kNan}, .r = {0, 0}});
  EXPECT_EQ(verdict.phase, Phase::kHolding);
  Take({.y = {4, kNan}, .r = {0, 0}});
  EXPECT_EQ(verdict.phase, Phase::kFallback);
  EXPECT_EQ(loop->Plan().y.size(), 0);
  EXPECT_EQ(Take({.y = {5, 21}, .r = {0, 0}}), 0);
  EXPECT_TRUE(law->seen.missing.empty() && !law->seen.continues);
}

TEST_F(Planned, ASlowSensorIsJudgedByItsOwnReadings) {
  Open({.outputs = 2, .patience = 15});
  Random random(1);
  for (int k = 0; k < 1000; ++k) {
    const double slow = k % 10 == 0 ? 300 + 0.01 * k + 0.01 * Normal(random) : kNan;
    ASSERT_EQ(Take({.y = {Normal(random), slow}, .r = {0, 310}}) & ~kBadReading, 0) << k;
    ASSERT_EQ(verdict.reason, nullptr) << k;
  }
  EXPECT_EQ(Take({.y = {0.5, 9999}, .r = {0, 310}}), kBadReading | kOutlier);
  EXPECT_THAT(Copy(law->seen.y), ElementsAre(0.5, DoubleNear(310, 1)));
  EXPECT_EQ(law->acts, 1001);
}

TEST_F(Planned, AnAngleIsContinuousAndItsGoalsAreOnTheNearestTurn) {
  Open({.y_low = List({-10}), .y_high = List({30}), .period = List({360})});
  for (const double y : {100, 200, 300, 40, 140, 240}) Take({.y = {y}});
  Reload(/*exact=*/false);
  Take({.y = {350}, .r = {10}, .preview = {170, 300}});
  EXPECT_EQ(law->seen.y[0], 710);
  EXPECT_EQ(law->seen.r[0], 730);
  EXPECT_THAT(Copy(law->seen.preview), ElementsAre(890, 1020));
  EXPECT_EQ(law->seen.y_low[0], 710);
  EXPECT_EQ(law->seen.y_high[0], 750);
  EXPECT_EQ(loop->Plan().y(0, 0), 370);
}

TEST_F(Planned, AnAngleWithBoundsGoesTheWayThatKeepsThem) {
  Open({.limits = {.y_min = List({-170}), .y_max = List({170})}, .period = List({360})});
  EXPECT_EQ(Take({.y = {200}, .r = {160}}), 0);
  EXPECT_EQ(law->seen.y[0], -160);
  EXPECT_EQ(law->seen.r[0], 160);
  EXPECT_NE(Take({.y = {160}}) & kOutOfBounds, 0);
  ASSERT_EQ(Message(loop->Update({.resume = true})), "ok");
  EXPECT_EQ(Take({.y = {160}}), 0);
}

TEST_F(Planned, OnlyAFallbackCutsADwellShort) {
  Open({.allowed = {{{3.5, 24, 3}, {0, 0, 2}}}});
  EXPECT_THAT(Wish({1, 2, 0}), ElementsAre(0, 3.5, 3.5));
  EXPECT_EQ(verdict.flags, kRounded);
  EXPECT_EQ(law->seen.inputs[0].piece, 1);
  EXPECT_EQ(law->seen.inputs[0].dwell_left, 2);
  EXPECT_EQ(law->seen.low[0], 3.5);
  Reload(/*exact=*/false);
  EXPECT_THAT(Wish({0, 0, 9, 24}), ElementsAre(3.5, 0, 0, 24));
  EXPECT_EQ(verdict.flags, 0);
  law->verdict.phase = Phase::kFallback;
  EXPECT_THAT(Wish({9}), ElementsAre(0));
  law->verdict = {};
  EXPECT_THAT(Wish({9, 9}), ElementsAre(0, 9));
}

TEST_F(Planned, ADwellAlsoFollowsAnActuatorThatIsLateOrWasSwitched) {
  Open({.allowed = {{{0, 0, 3}, {1, 1, 2}}}});
  Row actions;
  for (const auto& [wish, applied] :
       {std::pair{1, 0}, {0, 0}, {0, 1}, {1, 1}, {1, 0}, {1, 0}, {1, 0}}) {
    law->wish = wish;
    Take({.applied = {1.0 * applied}});
    actions.push_back(u);
  }
  EXPECT_THAT(actions, ElementsAre(1, 1, 1, 1, 0, 0, 1));
}

TEST_F(Planned, ARateLimitRampsWithinAPieceAndJumpsTheGap) {
  Open({.limits = {.du_max = List({1})}, .allowed = {{{0, 0}, {3.5, 24}}}, .du_min = List({0.5})});
  EXPECT_THAT(Wish({9, 9, 4.75, 3.75, 0}), ElementsAre(3.5, 4.5, 4.5, 3.75, 0));
}

TEST_F(Planned, AnyWishKeepsEveryRuleAndAllocatesNothing) {
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    const auto size = [&] { return 0.01 + std::abs(Normal(random)); };
    Pieces pieces;
    for (double edge = -3; pieces.size() < 4; edge = pieces.back().high + size()) {
      pieces.push_back(
          {edge, edge + (Normal(random) > 0 ? size() : 0), static_cast<int>(4 * size())});
    }
    const double du_min = std::min(0.3 * size(), pieces.back().high + 3);
    const double du_max = du_min + size();
    Open({.limits = {.du_max = List({du_max})},
          .disturbances = 1,
          .allowed = {pieces},
          .du_min = List({du_min}),
          .period = List({1})});
    const Reading given{.d = {1, 2}, .y_low = {-0.25}, .price = {1}};
    double last = problem.u0[0];
    int stayed = kMaxDwell;
    const size_t allocations = AllocationsSoFar();
    for (int k = 0; k < 300; ++k) {
      law->wish = k < 200 ? 4 * Normal(random) : (k < 250 ? 99 : -99);
      loop->Act(given.Input(), {&u, 1});
      loop->Learn();
      const int from = NearestPiece(pieces, last);
      const int to = NearestPiece(pieces, u);
      ASSERT_EQ(Nearest(pieces, u), u);
      ASSERT_TRUE(u == last || std::abs(u - last) >= du_min - 1e-12);
      ASSERT_TRUE(from != to || std::abs(u - last) <= du_max + 1e-12);
      ASSERT_TRUE(from == to || stayed >= pieces[from].dwell);
      stayed = from == to ? stayed + 1 : 1;
      last = u;
    }
    EXPECT_EQ(AllocationsSoFar(), allocations);
  }
}

}  // namespace
}  // namespace loopwise::rig
