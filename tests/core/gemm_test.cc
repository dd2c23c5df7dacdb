#include "core/math/gemm.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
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
            "isa: \"mmx\" is not auto, baseline, neon, avx2 or avx512");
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

TEST(Multiply, TouchesNothingBeyondAMatrix) {
  // Each of two pages is followed by one that faults.
  const size_t page = getpagesize();
  auto* const memory = static_cast<char*>(
      mmap(nullptr, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(memory, MAP_FAILED);
  const auto end_of_page = [&](size_t index) {
    char* const end = memory + (index + 1) * page;
    EXPECT_EQ(mprotect(end, page, PROT_NONE), 0);
    return reinterpret_cast<double*>(end);
  };
  AtEveryLevel([&] {
    for (int size = 1; size <= 17; ++size) {
      const std::span<double> in(end_of_page(0) - size, size);
      const std::span<double> out(end_of_page(2) - size, size);
      std::ranges::fill(in, 2);
      std::ranges::fill(out, 1);
      Multiply(Values(in), Matrix(Matrix::Constant(1, 1, 3)), out, 1, 1);
      EXPECT_EQ(Dot(in, out), 2 * 7 * size);
    }
  });
  munmap(memory, 4 * page);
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
