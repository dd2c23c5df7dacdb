// `ellipsoid`, against what its paper proves.
#include "core/control/ellipsoid.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/control/tracker/tracker.h"
#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/riccati.h"
#include "core/math/shrinking_ellipsoid.h"
#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr double kDelta = 0.7;

// An unstable plant with an actuator for each state.
struct Plant {
  Plant(uint64_t seed, int n) : random(seed) {
    A = NormalMatrix(random, n, n);
    A *= 1.3 / SpectralRadius(A);
    B = Eye(n) + NormalMatrix(random, n, n) * (0.2 / std::sqrt(n));
    x = NormalMatrix(random, n, 1);
    r = load = Vector::Zero(n);
    // A ball of this radius about the deadbeat gain lies in D.
    inner_radius = kDelta / SpectralNorm(B);
    options = {.B = B, .noise_bound = 0.01, .radius = Solve(B, A).value().norm() + inner_radius};
  }

  std::unique_ptr<Loop> Open(Problem problem = {}) const {
    problem.outputs = static_cast<int>(B.rows());
    problem.inputs = static_cast<int>(B.cols());
    problem = Resolved(std::move(problem));
    return Close(problem, MakeEllipsoid(problem, options));
  }

  // The noise is always as large as its bound allows.
  Vector Noise() {
    const Vector w = NormalMatrix(random, x.size(), 1);
    return w * (options.noise_bound / w.norm());
  }

  // Returns the flags of all the steps together.
  uint32_t Run(Loop& loop, int steps) {
    uint32_t flags = 0;
    for (int k = 0; k < steps; ++k) {
      const Reply reply = Step(loop, x, r);
      flags |= reply.verdict.flags;
      x = Advance(A, B, x, reply.u) + load + Noise();
    }
    return flags;
  }

  Random random;
  Matrix A, B;
  Vector x, r, load;
  double inner_radius;
  EllipsoidOptions options;
};

double Cuts(const Loop& loop) { return loop.Describe().figures.at("cuts"); }

TEST(ShrinkingEllipsoid, KeepsEveryPointThatACutKeeps) {
  Random random(1);
  for (const int N : {1, 2, 9}) {
    for (const bool central : {true, false}) {
      ShrinkingEllipsoid region(N, 10);
      const Vector target = NormalMatrix(random, N, 1);
      for (int cuts = 1; cuts <= 8 * N; ++cuts) {
        Vector a = NormalMatrix(random, N, 1);
        if (a.dot(target - region.centre()) > 0) a = -a;
        ASSERT_TRUE(region.Cut(a, random.Uniform() * a.dot(region.centre() - target), central));
        ASSERT_LE(Solve(region.H(), target - region.centre()).value().norm(), 1 + 1e-9);
        ASSERT_LE(region.MeanRadius(), 10 * std::exp(-cuts / (2.0 * N * N)));  // equation 13
      }
      EXPECT_FALSE(region.Cut(Vector::Ones(N), 1e3, central));
    }
  }
}

TEST(Ellipsoid, TakesThePapersFirstCut) {
  Plant plant(0, 2);
  plant.options = {.B = Eye(2), .noise_bound = 0.1, .radius = 5, .central_cuts = true};
  const auto loop = plant.Open();
  EXPECT_EQ(Step(*loop, List({1, 0}), plant.r).u.norm(), 0);
  // The normal is e₀ ⊗ e₁, and the centre moves R / (mn + 1) along it.
  const Vector u = Step(*loop, List({3, 4}), plant.r).u;
  EXPECT_LT(Distance(loop->Describe().K, Rows({{0.6, 0}, {0.8, 0}})), 1e-15);
  EXPECT_LT(Distance(u, List({-1.8, -2.4})), 1e-15);
}

TEST(Ellipsoid, StaysWithinTheoremsNumberOfCutsAndBoundsTheState) {
  double cuts[2] = {};
  for (uint64_t seed = 0; seed < 48; ++seed) {
    const int n = 1 + static_cast<int>(seed % 8);
    for (const bool central : {false, true}) {
      Plant plant(seed, n);
      plant.options.central_cuts = central;
      const auto loop = plant.Open();
      EXPECT_EQ(plant.Run(*loop, 1500), 0) << seed;
      EXPECT_LE(Cuts(*loop),
                2 * std::pow(n, 4) * std::log(plant.options.radius / plant.inner_radius));
      EXPECT_LT(plant.x.norm(), 10 * plant.options.noise_bound) << seed;
      cuts[central ? 1 : 0] += Cuts(*loop);
    }
  }
  EXPECT_LT(cuts[0], 0.8 * cuts[1]);
}

TEST(Ellipsoid, RegretStopsGrowingWhenTheNoiseShrinks) {
  const auto regret = [](int steps) {
    double total = 0;
    for (uint64_t seed = 0; seed < 4; ++seed) {
      Plant plant(seed, 3);
      plant.options.noise_bound = 1 / std::sqrt(steps);
      const auto loop = plant.Open();
      const Matrix best = -SolveRiccati(plant.A, plant.B, Eye(3), Eye(3)).value().K;
      Vector ideal = plant.x;
      for (int k = 0; k < steps; ++k) {
        const Vector u = Step(*loop, plant.x, plant.r).u;
        const Vector v = Product(best, ideal);
        const Vector w = plant.Noise();
        plant.x = Advance(plant.A, plant.B, plant.x, u) + w;
        ideal = Advance(plant.A, plant.B, ideal, v) + w;
        total += plant.x.squaredNorm() + u.squaredNorm() - ideal.squaredNorm() - v.squaredNorm();
      }
    }
    return total;
  };
  EXPECT_LT(regret(30000), 1.25 * regret(1000));
}

TEST(Ellipsoid, LearnsWithoutNoiseDownToUnderflow) {
  Plant plant(3, 3);
  plant.options.noise_bound = 0;
  EXPECT_EQ(plant.Run(*plant.Open(), 3000), 0);
  EXPECT_LT(plant.x.norm(), 1e-100);
}

TEST(Ellipsoid, MeetsSetpointsAndConstantLoads) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const int n = 1 + static_cast<int>(seed % 5);
    Plant plant(seed, n);
    const auto loop = plant.Open();
    if (seed % 2 == 0) {
      plant.load.setConstant(3);
    } else {
      plant.Run(*loop, 200);
    }
    for (int move = 0; move < 3; ++move) {
      plant.r = 20 * NormalMatrix(plant.random, n, 1);
      EXPECT_EQ(plant.Run(*loop, 300), 0) << seed;
      EXPECT_LT(Distance(plant.x, plant.r), 10 * plant.options.noise_bound) << seed;
    }
  }
}

TEST(Ellipsoid, ClippingCutsNoGoodGain) {
  int clipped = 0;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Plant plant(seed, 3);
    plant.A *= 0.98 / 1.3;
    plant.x *= 10;
    const auto loop = plant.Open({.limits = {.u_min = -Vector::Ones(3), .u_max = Vector::Ones(3)}});
    const uint32_t flags = plant.Run(*loop, 1000);
    clipped += flags == kClipped ? 1 : 0;
    EXPECT_EQ(flags & ~kClipped, 0) << seed;
    // A saturated loop may cycle under any gain, so the gain is judged from near rest.
    plant.x.setZero();
    Step(*loop, plant.x, plant.r, {.new_episode = true});
    EXPECT_EQ(plant.Run(*loop, 500), 0) << seed;
    EXPECT_LT(plant.x.norm(), 0.1) << seed;
  }
  EXPECT_GE(clipped, 45);
}

TEST(Ellipsoid, SaysWhenNoGainCanContract) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Plant plant(seed, seed % 2 == 0 ? 4 : 1);
    if (seed % 2 == 0) {
      plant.A = Eye(4, 1.2) + 0.1 * plant.A;
      plant.options.B = plant.B = plant.B.leftCols(2).eval();
    } else {
      plant.options.radius = 0.05;
    }
    plant.options.central_cuts = seed % 4 < 2;
    const auto loop = plant.Open();
    EXPECT_NE(plant.Run(*loop, 200) & kCannotControl, 0) << seed;
    const Reply reply = Step(*loop, plant.x, plant.r);
    EXPECT_EQ(reply.verdict.phase, Phase::kFallback) << seed;
    EXPECT_THAT(reply.verdict.reason, HasSubstr("no gain"));
    EXPECT_EQ(Step(*loop, plant.r, plant.r, {.new_episode = true}).verdict.flags, 0);
  }
}

TEST(Ellipsoid, KeepsItsGainThroughOneKickAboveTheBound) {
  Plant plant(1, 2);
  const auto loop = plant.Open();
  plant.Run(*loop, 500);
  plant.x[0] += 5;
  EXPECT_EQ(plant.Run(*loop, 200), kCannotControl);
  EXPECT_EQ(plant.Run(*loop, 200), 0);
  EXPECT_LT(plant.x.norm(), 0.1);
}

TEST(Ellipsoid, MakesNoCutWhenFrozenOrAcrossAReset) {
  const Plant plant(1, 2);
  const auto loop = plant.Open();
  Step(*loop, List({1, 0}), plant.r);
  Step(*loop, List({2, 0}), plant.r, {.new_episode = true});
  ASSERT_EQ(Message(loop->Update({.frozen = true})), "ok");
  Step(*loop, List({4, 0}), plant.r);
  EXPECT_EQ(Cuts(*loop), 0);
}

std::unique_ptr<Loop> OpenChain(const Plant& plant) {
  const int n = static_cast<int>(plant.A.rows());
  const Problem problem = Resolved({.outputs = n, .inputs = n, .probe = Vector::Constant(n, 0.3)});
  auto tracker = MakeTracker(problem, {.gain = Eye(n, 0),
                                       .identification = ResolveIdentification(problem).value()})
                     .value();
  auto start = [started = tracker.get()](const Matrix& gain) { started->Restart(gain); };
  return Close(problem, MakeEllipsoid(problem, plant.options, {std::move(tracker), start}));
}

TEST(Ellipsoid, HandsTheTrackerAGainThatStabilises) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Plant plant(seed, 1 + static_cast<int>(seed % 4));
    if (seed % 3 != 0) plant.r.setConstant(2);
    const auto loop = OpenChain(plant);
    EXPECT_EQ(plant.Run(*loop, 2500), kProbing) << seed;
    const Description description = loop->Describe();
    EXPECT_EQ(description.figures.at("handed_over"), 1);
    EXPECT_LT(SpectralRadius(plant.A - Product(plant.B, description.K)), 1) << seed;
    EXPECT_LT(Distance(description.A, plant.A), 0.05) << seed;
    EXPECT_EQ(plant.Run(*loop, 1000), 0) << seed;
    EXPECT_LT(Distance(plant.x, plant.r), 0.1) << seed;
  }
}

TEST(Ellipsoid, TheChainRestoresExactlyAndAllocatesNothing) {
  const Plant plant(2, 2);
  ExpectRestoresExactly([&] { return OpenChain(plant); }, plant.A, plant.B, plant.r, 0.01, 900);
  ExpectGoesOnFromDurableTier([&] { return OpenChain(plant); }, plant.A, plant.B, plant.r, 0.01,
                              2000, 0.01);
  EXPECT_EQ(AllocationsInSteps(*OpenChain(plant), plant.A, plant.B, plant.r, 0.01, 900), 0);
}

TEST(Ellipsoid, RefusesBadOptions) {
  const auto refusal = [](EllipsoidOptions options, int n = 2, int delay = 0) {
    return Message(
        MakeEllipsoid(Resolved({.outputs = n, .inputs = n, .delay = delay}), std::move(options)));
  };
  EXPECT_THAT(refusal({.radius = 1}), StartsWith("B:"));
  EXPECT_THAT(refusal({.B = Eye(2, 0), .radius = 1}), StartsWith("B:"));
  EXPECT_THAT(refusal({.B = Eye(2), .noise_bound = -1, .radius = 1}), StartsWith("noise_bound:"));
  EXPECT_THAT(refusal({.B = Eye(2), .radius = std::nan("")}), StartsWith("radius:"));
  EXPECT_THAT(refusal({.B = Eye(2), .radius = 1, .contraction = 1}), StartsWith("contraction:"));
  EXPECT_THAT(refusal({.B = Eye(2), .radius = 1}, 2, 1), StartsWith("delay:"));
  EXPECT_THAT(refusal({.B = Eye(33), .radius = 1}, 33), StartsWith("outputs:"));
}

TEST(Ellipsoid, RestoresExactlyAndAllocatesNothing) {
  const Plant plant(2, 3);
  for (const Vector& r : {plant.r, List({1, 2, 3})}) {
    ExpectRestoresExactly([&] { return plant.Open(); }, plant.A, plant.B, r, 0.01, 100);
    ExpectGoesOnFromDurableTier([&] { return plant.Open(); }, plant.A, plant.B, r, 0.01, 100, 0);
    EXPECT_EQ(AllocationsInSteps(*plant.Open(), plant.A, plant.B, r, 0.01, 100), 0);
  }
}

}  // namespace
}  // namespace loopwise::rig
