// What a solver carries from one solve to the next, at a size on each side of its sparse product.
#include "core/math/box_projection.h"

#include <gtest/gtest.h>

#include "core/math/product.h"
#include "tests/core/auto_scenario.h"

namespace loopwise::trial {
namespace {

class WarmStart : public testing::TestWithParam<int> {
 protected:
  Matrix Noise(int columns) {
    return Signal(GetParam(), columns, [&](int, int) { return Gaussian(random_); });
  }

  // It has twice as many bounds as freedoms, so they conflict.
  BoxProjection Cold() const {
    return {Product(normals_, normals_.transpose()), Vector::Constant(GetParam(), 1e-3)};
  }

  // The bounds drift, and every third has a cap, which changes now and then.
  void Drift(int step) {
    low_ = 0.9 * low_ + 0.4 * Noise(1);
    if (step % 4 == 0)
      caps_(Eigen::seq(0, Eigen::indexing::last, 3)).setConstant(Between(random_, 0, 1));
  }

  bool Solve(BoxProjection& solver) const { return solver.Solve(low_, low_.array() + 1.5, caps_); }

 private:
  Random random_{1};
  Matrix normals_ = Noise(GetParam() / 2);
  Vector low_ = Noise(1);
  Vector caps_ = Vector::Constant(GetParam(), std::numeric_limits<double>::infinity());
};

INSTANTIATE_TEST_SUITE_P(Sizes, WarmStart, testing::Values(13, 75));

TEST_P(WarmStart, GivesTheAnswerOfAColdOneHoweverLongItRuns) {
  BoxProjection warm = Cold();
  for (int step = 0; step < 500; ++step) {
    Drift(step);
    BoxProjection cold = Cold();
    ASSERT_TRUE(Solve(warm) && Solve(cold)) << step;
    ASSERT_LT((warm.values() - cold.values()).norm(), 1e-6) << step;
  }
}

TEST_P(WarmStart, GivesTheSameBitsOnceRestored) {
  BoxProjection original = Cold();
  for (int step = 0; step < 100; ++step) {
    std::string bytes;
    StateArchive writer(&bytes);
    writer.Durable("solver", 1, [&] { original.Archive(writer); });
    BoxProjection restored = Cold();
    StateArchive reader(bytes, kStateVersion);
    reader.Durable("solver", 1, [&] { restored.Archive(reader); });
    ASSERT_TRUE(reader.Finish().ok());
    Drift(step);
    ASSERT_TRUE(Solve(original) && Solve(restored)) << step;
    ASSERT_EQ(original.values(), restored.values()) << step;
  }
}

}  // namespace
}  // namespace loopwise::trial
