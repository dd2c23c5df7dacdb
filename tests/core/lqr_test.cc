// `lqr` and `hinf`, with given and identified models.
#include "core/control/lqr.h"

#include <cmath>
#include <deque>
#include <numbers>
#include <utility>

#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/riccati.h"
#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const Matrix kA = Rows({{1, 1}, {0, 1}});
const Matrix kOneInput = Rows({{0}, {1}});
const Exosystem kPaperExosystem{Rows({{0, 1, 0}, {-1, 1.5, 0}, {0, 0, 1}}),
                                Rows({{1, 0, 0}, {0, 0, 1}})};

Problem Sized(const Matrix& B, Problem problem = {.cost = {}}) {
  problem.outputs = static_cast<int>(B.rows());
  problem.inputs = static_cast<int>(B.cols());
  return Resolved(std::move(problem));
}

std::unique_ptr<Loop> Linear(const Matrix& A, const Matrix& B, Problem problem,
                             LinearOptions options = {}) {
  problem = Sized(B, std::move(problem));
  return Close(problem, MakeLinear(problem, A, B, std::move(options)));
}

Problem Paper() { return {.cost = {.Q = Eye(2, 20), .R = Eye(2)}, .probe = List({1, 1})}; }

std::unique_ptr<Loop> Identifying(LinearOptions options, bool as_published = false) {
  const Problem problem = Sized(Eye(2), Paper());
  IdentificationOptions identification = ResolveIdentification(problem).value();
  identification.as_published = as_published;
  const Matrix gain = SolveRiccati(kA, Eye(2), Eye(2, 20), Eye(2)).value().K;
  return Close(problem, MakeCertaintyEquivalent(problem, gain, identification, std::move(options)));
}

using Disturbance = std::function<Vector(int)>;

Disturbance Both(const std::function<double(double)>& w) {
  return [=](int k) { return List({w(k), w(k)}); };
}

Disturbance Walk(double decay) {
  return [=, random = Random(1), w = List({0, 0})](int) mutable {
    return w = decay * w + 0.1 * NormalMatrix(random, 2, 1);
  };
}

// The mean cost on the tracking paper's example, after its 464 steps of identification.
double PaperCost(Loop& loop, const Disturbance& w) {
  Vector x = List({0, 0});
  Vector z = List({1, -2, 0.5});
  double cost = 0;
  for (int k = 0; k < 10464; ++k) {
    const Vector r = Product(kPaperExosystem.F, z);
    const auto [u, verdict] = Step(loop, x, r);
    EXPECT_EQ(verdict.flags & ~kProbing, 0) << k;
    if (k >= 464) cost += 20 * (x - r).squaredNorm() + u.squaredNorm();
    x = Advance(kA, Eye(2), x, u) + w(k);
    z = Product(kPaperExosystem.S, z);
  }
  return cost / 10000;
}

// Where x′ = Ax + B(u − u0) + load is after 400 steps from zero, with the input late as declared.
Vector Settle(Loop& loop, const Matrix& A, const Matrix& B, const std::function<Vector(int)>& r,
              double load = 0) {
  const Vector& u0 = loop.problem().u0;
  std::deque<Vector> late(loop.problem().delay, u0);
  Vector x = Vector::Zero(A.rows());
  for (int k = 0; k < 400; ++k) {
    late.push_back(Step(loop, x, r(k)).u);
    x = Advance(A, B, x, late.front() - u0).array() + load;
    late.pop_front();
  }
  return x;
}

std::function<Vector(int)> Always(const Vector& r) {
  return [=](int) { return r; };
}

TEST(Lqr, ActsAsTheTextbookDoes) {
  const auto integrator = Linear(kA, kOneInput, {.cost = {.R = Eye(1)}});
  EXPECT_NEAR(Step(*integrator, List({1, 2}), List({0, 0})).u[0], -2.9099401482, 1e-10);
  EXPECT_LT(Distance(integrator->Describe().K, Rows({{0.4220824404, 1.2439288539}})), 1e-10);
  const auto reversed = Linear(Eye(1, 1.2), Eye(1, -1), {.cost = {.R = Eye(1)}});
  EXPECT_NEAR(Step(*reversed, List({1}), List({0})).u[0], 0.79352812, 1e-8);
}

TEST(Lqr, ReproducesThePapersTable) {
  using std::numbers::pi;
  const std::pair<Disturbance, double> rows[] = {
      {Both([](double) { return 1; }), 57.76},
      {Both([](double k) { return std::sin(6 * pi * k / 500) * std::sin(8 * pi * k / 500); }),
       17.58},
      {Both([](double k) { return std::sin(8 * pi * k / 100); }), 30.21},
      {Walk(0), 5.25},
      {[random = Random(1)](int) mutable { return List({random.Uniform(), random.Uniform()}); },
       21.99},
  };
  for (const auto& [w, published] : rows) {
    const auto loop = Linear(kA, Eye(2), Paper(), {.exosystem = kPaperExosystem});
    EXPECT_NEAR(PaperCost(*loop, w), published, 0.02 * published);
  }
}

TEST(Lqr, ForRandomWalksIsTheLqrOfTheExtendedPlant) {
  Matrix A(4, 4);
  A << kA, Eye(2, 0.999), Eye(2, 0), Eye(2, 0.999);
  Matrix Q = Eye(4, 0);
  Q.topLeftCorner(2, 2) = Eye(2, 20);
  const Matrix K = SolveRiccati(A, Matrix::Identity(4, 2), Q, Eye(2)).value().K;
  const auto loop = Linear(kA, Eye(2), Paper(), {.disturbance_decay = 0.999});
  const Vector zero = List({0, 0});
  Step(*loop, zero, zero);
  EXPECT_LT(Distance(Step(*loop, List({1, 2}), zero).u, -Product(K, List({1, 2, 1, 2}))), 1e-10);
}

TEST(Baselines, RankAsInThePaperUnderARandomWalk) {
  const LinearOptions plain{.exosystem = kPaperExosystem};
  const LinearOptions robust{.exosystem = kPaperExosystem, .robustness = Robustness{}};
  const LinearOptions walking{.exosystem = kPaperExosystem, .disturbance_decay = 0.999};
  const auto given = [](const LinearOptions& options) {
    return PaperCost(*Linear(kA, Eye(2), Paper(), options), Walk(0.999));
  };
  EXPECT_LT(given(robust), given(plain));
  EXPECT_LT(given(walking), 0.2 * given(robust));
  EXPECT_LT(PaperCost(*Identifying(walking, true), Walk(0.999)),
            0.3 * PaperCost(*Identifying(robust, true), Walk(0.999)));
}

TEST(CertaintyEquivalence, NearsTheTrueModelsCostUnderWhiteNoise) {
  for (const bool robust : {false, true}) {
    LinearOptions options{.exosystem = kPaperExosystem};
    if (robust) options.robustness.emplace();
    const auto loop = Identifying(options);
    EXPECT_EQ(loop->Describe().A.size(), 0);
    const double truth = PaperCost(*Linear(kA, Eye(2), Paper(), options), Walk(0));
    EXPECT_NEAR(PaperCost(*loop, Walk(0)), truth, 0.03 * truth);
    EXPECT_LT(Distance(loop->Describe().A, kA), 0.05);
  }
}

TEST(CertaintyEquivalence, MeetsAnOffsetUnlessAsPublished) {
  const Disturbance constant = Both([](double) { return 1; });
  EXPECT_LT(PaperCost(*Identifying({.exosystem = kPaperExosystem}), constant), 9);
  EXPECT_GT(PaperCost(*Identifying({.exosystem = kPaperExosystem}, true), constant), 20);
}

TEST(Lqr, ReachesAnySetpointThatThePlantCanHold) {
  for (const int delay : {0, 7}) {
    for (const double move : {0, 3}) {
      const auto loop =
          Linear(kA, kOneInput,
                 {.cost = {.R = Eye(1), .S = Eye(1, move)}, .u0 = List({9}), .delay = delay});
      EXPECT_LT(Distance(Settle(*loop, kA, kOneInput, Always(List({5, 0}))), List({5, 0})), 1e-9);
    }
  }
}

TEST(Lqr, SettlesAtTheNearestStateThatThePlantCanHold) {
  // At rest, x₁ = 2x₂.
  const Matrix A = Rows({{0.5, 1}, {0, 0.8}});
  const std::pair<Matrix, Vector> cases[] = {{Rows({{1, 0}, {0, 0}}), List({5, 2.5})},
                                             {Eye(2), List({4, 2})}};
  for (const auto& [Q, nearest] : cases) {
    const auto loop = Linear(A, kOneInput, {.cost = {.Q = Q, .R = Eye(1), .S = Eye(1)}});
    EXPECT_LT(Distance(Settle(*loop, A, kOneInput, Always(List({5, 0}))), nearest), 1e-9);
  }
}

TEST(Lqr, FollowsAWaveWithTheOneOutputThatIsWeighed) {
  const Exosystem wave{Rows({{2 * std::cos(0.3), -1}, {1, 0}}), Rows({{1, 0}, {0, 0}})};
  const auto r = [](int k) { return List({std::sin(0.3 * k + 1), 0}); };
  for (const int delay : {0, 3}) {
    const Cost cost{.Q = Rows({{1, 0}, {0, 0}}), .R = Eye(1), .S = Eye(1, delay)};
    const auto loop = Linear(kA, kOneInput, {.cost = cost, .delay = delay}, {.exosystem = wave});
    EXPECT_NEAR(Settle(*loop, kA, kOneInput, r)[0], r(400)[0], 1e-9);
  }
}

TEST(Lqr, PredictsALoadAcrossADelay) {
  const auto loop = Linear(Eye(1, 1.1), Eye(1), {.delay = 4}, {.disturbance_decay = 1});
  EXPECT_NEAR(Settle(*loop, Eye(1, 1.1), Eye(1), Always(List({2})), 0.5)[0], 2, 1e-9);
}

TEST(Lqr, WeighsMovesOptimally) {
  const auto cost_of = [](double move) {
    const auto loop = Linear(kA, kOneInput, {.cost = {.S = Eye(1, move)}});
    Vector x = List({1, 0});
    double cost = 0, last = 0;
    for (int k = 0; k < 200; ++k) {
      const Vector u = Step(*loop, x, List({0, 0})).u;
      cost += x.squaredNorm() + 10 * (u[0] - last) * (u[0] - last);
      last = u[0];
      x = Advance(kA, kOneInput, x, u);
    }
    return cost;
  };
  EXPECT_LT(cost_of(10), std::min(cost_of(9), cost_of(11)));
}

TEST(Lqr, SharesWorkAmongRedundantInputsByPrice) {
  const Matrix B = Rows({{1, 1}});
  const auto priced = Linear(Eye(1, 0), B, {.cost = {.R = Rows({{1, 0}, {0, 3}})}});
  EXPECT_LT(Distance(Step(*priced, List({4}), List({4})).u, List({3, 1})), 1e-12);
  EXPECT_LT(Distance(Step(*Linear(Eye(1), B, {}), List({4}), List({0})).u, List({-2, -2})), 1e-5);
}

TEST(Lqr, RedesignsForANewCostOrKeepsItsLaw) {
  const auto loop = Linear(kA, kOneInput, {.cost = {.R = Eye(1, 100)}});
  ASSERT_EQ(Message(loop->Update({.cost = Cost{.R = Eye(1)}})), "ok");
  EXPECT_THAT(Message(loop->Update({.cost = Cost{.Q = Eye(2, 0), .R = Eye(1)}})), StartsWith("Q:"));
  EXPECT_NEAR(Step(*loop, List({1, 2}), List({0, 0})).u[0], -2.9099401482, 1e-10);
}

TEST(HInfinity, ReportsItsLevel) {
  const auto loop = Linear(kA, Eye(2), Paper(), {.robustness = Robustness{}});
  EXPECT_NEAR(loop->Describe().figures.at("level"), 1.05 * 4.756, 2e-3);
}

TEST(Lqr, RefusesBadOptions) {
  const Problem problem = Sized(Eye(2), Paper());
  const auto refusal = [&](LinearOptions options) {
    return Message(MakeLinear(problem, kA, Eye(2), std::move(options)));
  };
  EXPECT_THAT(refusal({.robustness = Robustness{.level = 1.5}}),
              AllOf(StartsWith("level:"), HasSubstr("4.75")));
  EXPECT_THAT(refusal({.robustness = Robustness{.margin = 0.5}}), StartsWith("margin:"));
  EXPECT_THAT(refusal({.disturbance_decay = std::nan("")}), StartsWith("disturbance_decay:"));
  EXPECT_THAT(refusal({.exosystem = {Eye(3), Eye(2)}}), StartsWith("exosystem.F:"));
  EXPECT_THAT(refusal({.exosystem = {Eye(99), Eye(99)}}), StartsWith("exosystem.S:"));
  EXPECT_THAT(Message(MakeLinear(problem, kA, kOneInput)), StartsWith("B:"));
  EXPECT_THAT(Message(MakeLinear(problem, kA, Eye(2, 0))), HasSubstr("not stabilisable"));
}

TEST(Lqr, RestoresExactlyAndAllocatesNothing) {
  const LinearOptions options{.exosystem = kPaperExosystem, .disturbance_decay = 0.9};
  const auto given = [&] { return Linear(kA, Eye(2), Paper(), options); };
  const auto identifying = [&] { return Identifying(options); };
  const Vector r = List({1, 0.5});
  ExpectRestoresExactly(given, kA, Eye(2), r, 0.1, 100);
  ExpectRestoresExactly(identifying, kA, Eye(2), r, 0.1, 600);
  ExpectGoesOnFromDurableTier(given, kA, Eye(2), r, 0.1, 100, 0);
  ExpectGoesOnFromDurableTier(identifying, kA, Eye(2), r, 0.1, 1200, 0);
  EXPECT_EQ(AllocationsInSteps(*given(), kA, Eye(2), r, 0.1, 100), 0);
  const auto loop = identifying();
  EXPECT_EQ(AllocationsInSteps(*loop, kA, Eye(2), r, 0.1, 463), 0);
  Step(*loop, r, r);  // the design
  EXPECT_EQ(AllocationsInSteps(*loop, kA, Eye(2), r, 0.1, 100), 0);
}

}  // namespace
}  // namespace loopwise::rig
