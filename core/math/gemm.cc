#include "core/math/gemm.h"

#include <algorithm>

#include "core/math/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/math/gemm.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loopwise::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr ptrdiff_t kWidth = LOOPWISE_VECTOR_WIDTH;
constexpr hn::FixedTag<double, kWidth> kTag;
using Vec = hn::Vec<decltype(kTag)>;

// A tile of C stays in registers: kTileVectors × kTileColumns of them.
constexpr int kTileVectors = kWidth == 8 ? 4 : kWidth == 4 ? 3 : 2;
constexpr int kTileColumns = 4;
constexpr ptrdiff_t kTileRows = kTileVectors * kWidth;
// A panel of A, kTileRows × kPanelDepth, stays in the first-level cache.
constexpr ptrdiff_t kPanelDepth = 128;

// The first `count` elements of a vector, at least one. Memory beyond them is not touched.
class FirstElements {
 public:
  explicit HWY_INLINE FirstElements(ptrdiff_t count)
      : mask_(hn::FirstN(kTag, count)), whole_(count >= kWidth) {}

  HWY_INLINE Vec Load(const double* from) const {
    if (kHasMasks) return hn::MaskedLoad(mask_, kTag, from);
    return whole_ ? hn::LoadU(kTag, from) : hn::IfThenElseZero(mask_, hn::Set(kTag, *from));
  }
  HWY_INLINE void Store(Vec value, double* to) const {
    if (kHasMasks) return hn::BlendedStore(value, mask_, kTag, to);
    if (whole_) return hn::StoreU(value, kTag, to);
    *to = hn::GetLane(value);
  }

 private:
  // NEON has no masked loads or stores, and Highway's stand-ins for them touch both elements.
  static constexpr bool kHasMasks = kWidth > 2;

  hn::Mask<decltype(kTag)> mask_;
  bool whole_;
};

// Rows of A with adjacent elements down each column, and what they are to be combined with.
struct Panel {
  const double* a;
  ptrdiff_t a_stride, rows, depth;
  const double* b;
  ptrdiff_t b_row_stride, b_column_stride, columns;
  double* c;
  ptrdiff_t c_stride;
  double alpha, beta;
};

// With kRagged, the rows end within the last vector. Masks are slow on some processors.
template <int kVectors, int kColumns, bool kRagged>
HWY_INLINE void MultiplyTile(const Panel& panel, ptrdiff_t column) {
  constexpr int kWhole = kRagged ? kVectors - 1 : kVectors;
  const FirstElements tail(panel.rows - kWhole * kWidth);
  const auto load = [&](const double* from, int v)
                        HWY_ATTR { return v < kWhole ? hn::LoadU(kTag, from) : tail.Load(from); };
  Vec sum[kColumns][kVectors];
#pragma GCC unroll 16
  for (int t = 0; t < kColumns * kVectors; ++t) sum[t / kVectors][t % kVectors] = hn::Zero(kTag);
  const double* a = panel.a;
  const double* b = panel.b + column * panel.b_column_stride;
  for (ptrdiff_t k = 0; k < panel.depth; ++k, a += panel.a_stride, b += panel.b_row_stride) {
    Vec left[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) left[v] = load(a + v * kWidth, v);
#pragma GCC unroll 4
    for (int j = 0; j < kColumns; ++j) {
      const Vec right = hn::Set(kTag, b[j * panel.b_column_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sum[j][v] = hn::MulAdd(left[v], right, sum[j][v]);
    }
  }
  const Vec alpha = hn::Set(kTag, panel.alpha);
  const Vec beta = hn::Set(kTag, panel.beta);
  const bool keeps = panel.beta != 0;
  const ptrdiff_t c_stride = panel.c_stride;
  double* const tile = panel.c + column * c_stride;
#pragma GCC unroll 16
  for (int t = 0; t < kColumns * kVectors; ++t) {
    const int j = t / kVectors;
    const int v = t % kVectors;
    double* const c = tile + j * c_stride + v * kWidth;
    Vec result = hn::Mul(alpha, sum[j][v]);
    if (keeps) result = hn::MulAdd(beta, load(c, v), result);
    v < kWhole ? hn::StoreU(result, kTag, c) : tail.Store(result, c);
  }
}

template <bool kRagged, int kVectors = kTileVectors>
HWY_INLINE void MultiplyPanel(const Panel& panel) {
  if constexpr (kVectors > 1) {
    if (panel.rows <= (kVectors - 1) * kWidth) return MultiplyPanel<kRagged, kVectors - 1>(panel);
  }
  ptrdiff_t j = 0;
  for (; j + kTileColumns <= panel.columns; j += kTileColumns) {
    MultiplyTile<kVectors, kTileColumns, kRagged>(panel, j);
  }
  if (j + 2 <= panel.columns) {
    MultiplyTile<kVectors, 2, kRagged>(panel, j);
    j += 2;
  }
  if (j < panel.columns) MultiplyTile<kVectors, 1, kRagged>(panel, j);
}

HWY_INLINE double DotProduct(const double* a, const double* b, ptrdiff_t size) {
  Vec even = hn::Zero(kTag);
  Vec odd = even;
  ptrdiff_t i = 0;
  for (; i + 2 * kWidth <= size; i += 2 * kWidth) {
    even = hn::MulAdd(hn::LoadU(kTag, a + i), hn::LoadU(kTag, b + i), even);
    odd = hn::MulAdd(hn::LoadU(kTag, a + i + kWidth), hn::LoadU(kTag, b + i + kWidth), odd);
  }
  for (; i < size; i += kWidth) {
    const FirstElements rest(size - i);
    even = hn::MulAdd(rest.Load(a + i), rest.Load(b + i), even);
  }
  return hn::GetLane(hn::SumOfLanes(kTag, hn::Add(even, odd)));
}

// C has adjacent elements down each column.
void MultiplyInto(const MatrixView& A, const MatrixView& B, const MutableMatrixView& C,
                  double alpha, double beta) {
  const bool strided = A.row_stride != 1 && A.rows > 1;
  if ((strided || A.rows == 1) && A.column_stride == 1 && B.row_stride == 1 &&
      (B.columns == 1 || A.rows == 1)) {
    for (ptrdiff_t j = 0; j < B.columns; ++j) {
      for (ptrdiff_t i = 0; i < A.rows; ++i) {
        const double product = alpha * DotProduct(&A(i, 0), &B(0, j), A.columns);
        C(i, j) = beta == 0 ? product : product + beta * C(i, j);
      }
    }
    return;
  }
  // A copy also pays for a large A that is used often: its columns can share a few cache sets.
  const bool copies = strided || (A.column_stride >= 64 && B.columns >= 16);
  HWY_ALIGN double copy[kTileRows * kPanelDepth];
  for (ptrdiff_t k = 0; k < A.columns; k += kPanelDepth) {
    for (ptrdiff_t i = 0; i < A.rows; i += kTileRows) {
      const ptrdiff_t rows = std::min(kTileRows, A.rows - i);
      const ptrdiff_t depth = std::min(kPanelDepth, A.columns - k);
      for (ptrdiff_t d = 0; copies && d < depth; ++d) {
        const double* const from = &A(i, k + d);
        if (strided) {
          for (ptrdiff_t r = 0; r < rows; ++r) copy[d * kTileRows + r] = from[r * A.row_stride];
        } else {
          for (ptrdiff_t r = 0; r < rows; r += kWidth) {
            hn::Store(FirstElements(rows - r).Load(from + r), kTag, copy + d * kTileRows + r);
          }
        }
      }
      const Panel panel{.a = copies ? copy : &A(i, k),
                        .a_stride = copies ? kTileRows : A.column_stride,
                        .rows = rows,
                        .depth = depth,
                        .b = &B(k, 0),
                        .b_row_stride = B.row_stride,
                        .b_column_stride = B.column_stride,
                        .columns = B.columns,
                        .c = &C(i, 0),
                        .c_stride = C.column_stride,
                        .alpha = alpha,
                        .beta = k == 0 ? beta : 1};
      rows % kWidth == 0 ? MultiplyPanel<false>(panel) : MultiplyPanel<true>(panel);
    }
  }
}

}  // namespace
}  // namespace loopwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise {

void Multiply(const MatrixView& A, const MatrixView& B, const MutableMatrixView& C, double alpha,
              double beta) {
  if (C.rows == 0 || C.columns == 0) return;
  if (A.columns == 0) {
    for (ptrdiff_t j = 0; j < C.columns; ++j) {
      for (ptrdiff_t i = 0; i < C.rows; ++i) C(i, j) = beta == 0 ? 0 : beta * C(i, j);
    }
    return;
  }
  const auto multiply = LOOPWISE_DISPATCH(MultiplyInto);
  if (C.column_stride == 1 && (C.rows == 1 || C.row_stride != 1)) {
    multiply(B.Transposed(), A.Transposed(), C.Transposed(), alpha, beta);
  } else {
    multiply(A, B, C, alpha, beta);
  }
}

double Dot(std::span<const double> a, std::span<const double> b) {
  return LOOPWISE_DISPATCH(DotProduct)(a.data(), b.data(), std::ssize(a));
}

}  // namespace loopwise
#endif  // HWY_ONCE
