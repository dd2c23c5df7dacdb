#include "core/math/gemm.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/math/matrix.h"
#include "core/math/random.h"
#include "tests/core/instruction_levels.h"

namespace loopwise {
namespace {

// Small integers, whose sums of products are exact in any order.
Matrix Integers(Random& random, int rows, int columns) {
  Matrix M(rows, columns);
  for (int i = 0; i < M.size(); ++i) M(i) = std::floor(19 * random.Uniform()) - 9;
  return M;
}

TEST(InstructionLevel, IsPinnedByName) {
  ASSERT_TRUE(PinInstructionLevel("baseline").ok());
  EXPECT_EQ(InstructionLevel(), "baseline");
  EXPECT_EQ(PinInstructionLevel("mmx").message(),
            "isa: \"mmx\" is not auto, baseline, avx2 or avx512");
  EXPECT_EQ(InstructionLevel(), "baseline");
  EXPECT_TRUE(PinInstructionLevel("auto").ok());
}

TEST(Multiply, MatchesTheDefinitionForAnyShapeAndLayout) {
  AtEveryLevel([] {
    Random random(1);
    constexpr int kSizes[] = {0, 1, 1, 2, 3, 5, 8, 9, 17, 31, 32, 70, 131};
    const auto size = [&] { return kSizes[random.Next() % std::size(kSizes)]; };
    // A block of `M`, which has a border of one, as it is or transposed.
    const auto inner = [](auto view, bool transposed) {
      const decltype(view) block(&view(1, 1), view.rows - 2, view.columns - 2, 1, view.rows);
      return transposed ? block.Transposed() : block;
    };
    const auto bordered = [&](int rows, int columns, bool transposed) {
      return Integers(random, (transposed ? columns : rows) + 2, (transposed ? rows : columns) + 2);
    };
    for (int trial = 0; trial < 600; ++trial) {
      const int rows = size(), depth = size(), columns = size();
      const bool flip_a = trial % 2 == 1, flip_b = trial / 2 % 2 == 1, flip_c = trial / 4 % 2 == 1;
      const double beta = trial % 3;
      const Matrix a = bordered(rows, depth, flip_a);
      const Matrix b = bordered(depth, columns, flip_b);
      Matrix c = bordered(rows, columns, flip_c);
      Matrix expected = c;
      const MatrixView A = inner(MatrixView(a), flip_a);
      const MatrixView B = inner(MatrixView(b), flip_b);
      const MutableMatrixView C = inner(MutableMatrixView(c), flip_c);
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < columns; ++j) {
          double& sum = inner(MutableMatrixView(expected), flip_c)(i, j) *= beta;
          for (int k = 0; k < depth; ++k) sum -= 2 * A(i, k) * B(k, j);
          if (beta == 0) C(i, j) = NAN;
        }
      }
      Multiply(A, B, C, -2, beta);
      ASSERT_TRUE(c == expected) << rows << " × " << depth << " × " << columns << ", " << trial;
    }
  });
}

TEST(Multiply, TakesEigenBlocksTransposesAndSpans) {
  Random random(2);
  const Matrix A = Integers(random, 21, 6);
  const Vector x = Integers(random, 21, 1);
  Matrix C = Matrix::Zero(3, 6);
  Multiply(x.transpose(), A, C.row(1));
  Vector y(6);
  Multiply(A.transpose(), AsValues(x), AsMutableValues(y));
  for (int j = 0; j < 6; ++j) {
    EXPECT_EQ(y[j], A.col(j).dot(x));
    EXPECT_EQ(C(1, j), y[j]);
    EXPECT_EQ(Dot({A.col(j).data(), 21}, AsValues(x)), y[j]);
  }
}

}  // namespace
}  // namespace loopwise
