#include "core/sim/kernels.h"

#include <algorithm>

#include "core/math/dispatch.h"
#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/sim/kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loopwise::sim::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

struct Columns {
  const double* entries;
  ptrdiff_t rows;
  ptrdiff_t columns;
};

// `kCount` vectors of the only lane's output, from row `i` on.
template <int kCount, class D>
HWY_INLINE void Tile(D d, const Columns& matrix, ptrdiff_t i, const double* in, const double* add,
                     double* out) {
  constexpr ptrdiff_t kStep = hn::MaxLanes(D());
  hn::Vec<D> sums[kCount];
#pragma GCC unroll 8
  for (int c = 0; c < kCount; ++c) {
    sums[c] = add == nullptr ? hn::Zero(d) : hn::LoadU(d, add + i + c * kStep);
  }
  const double* column = matrix.entries + i;
  for (ptrdiff_t j = 0; j < matrix.columns; ++j, column += matrix.rows) {
    const auto value = hn::Set(d, in[j]);
#pragma GCC unroll 8
    for (int c = 0; c < kCount; ++c) {
      sums[c] = hn::MulAdd(hn::LoadU(d, column + c * kStep), value, sums[c]);
    }
  }
#pragma GCC unroll 8
  for (int c = 0; c < kCount; ++c) hn::StoreU(sums[c], d, out + i + c * kStep);
}

// The rows of one step's output from `i` on, in every lane: kRows at a time, and then fewer.
template <int kRows>
HWY_INLINE void TilesAcross(const Columns& matrix, ptrdiff_t i, const double* in, const double* add,
                            double* out) {
  constexpr hn::CappedTag<double, kLanes> d;
  constexpr ptrdiff_t kStep = hn::MaxLanes(d);
  constexpr int kAcross = kLanes / kStep;
  for (; i + kRows <= matrix.rows; i += kRows) {
    hn::Vec<decltype(d)> sums[kRows * kAcross];
#pragma GCC unroll 8
    for (int c = 0; c < kRows * kAcross; ++c) {
      sums[c] = add == nullptr ? hn::Zero(d) : hn::LoadU(d, add + i * kLanes + c * kStep);
    }
    const double* column = matrix.entries + i;
    for (ptrdiff_t j = 0; j < matrix.columns; ++j, column += matrix.rows) {
#pragma GCC unroll 8
      for (int c = 0; c < kRows * kAcross; ++c) {
        sums[c] = hn::MulAdd(hn::Set(d, column[c / kAcross]),
                             hn::LoadU(d, in + j * kLanes + c % kAcross * kStep), sums[c]);
      }
    }
#pragma GCC unroll 8
    for (int c = 0; c < kRows * kAcross; ++c) hn::StoreU(sums[c], d, out + i * kLanes + c * kStep);
  }
  if constexpr (kRows > 1) TilesAcross<kRows / 2>(matrix, i, in, add, out);
}

void TransformLanes(const Matrix& M, int count, const Rows& in, const Rows& add,
                    const MutableRows& out) {
  const Columns matrix{M.data(), M.rows(), M.cols()};
  for (int k = 0; k < count; ++k) {
    // The processor does not foresee a pass that runs backward over long rows.
    if (in.stride < 0) {
      const double* const coming = in[std::min(k + 2, count - 1)];
      for (ptrdiff_t j = 0; j < matrix.columns; ++j) hwy::Prefetch(coming + j * kLanes);
    }
    TilesAcross<LOOPWISE_VECTOR_WIDTH>(matrix, 0, in[k], add.From(k).data, out[k]);
  }
}

void TransformAlone(const Matrix& M, int count, const Rows& in, const Rows& add,
                    const MutableRows& out) {
  const Columns matrix{M.data(), M.rows(), M.cols()};
  constexpr hn::CappedTag<double, 8> kWide;
  constexpr hn::CappedTag<double, 2> kPair;
  constexpr ptrdiff_t kWidth = hn::MaxLanes(kWide);
  constexpr ptrdiff_t kTwo = hn::MaxLanes(kPair);
  for (int k = 0; k < count; ++k) {
    const double* x = in[k];
    const double* a = add.From(k).data;
    double* y = out[k];
    ptrdiff_t i = 0;
    for (; i + 8 * kWidth <= matrix.rows; i += 8 * kWidth) Tile<8>(kWide, matrix, i, x, a, y);
    for (; i + 4 * kWidth <= matrix.rows; i += 4 * kWidth) Tile<4>(kWide, matrix, i, x, a, y);
    for (; i + 2 * kWidth <= matrix.rows; i += 2 * kWidth) Tile<2>(kWide, matrix, i, x, a, y);
    for (; i + kWidth <= matrix.rows; i += kWidth) Tile<1>(kWide, matrix, i, x, a, y);
    for (; i + kTwo <= matrix.rows; i += kTwo) Tile<1>(kPair, matrix, i, x, a, y);
    if (i < matrix.rows) Tile<1>(hn::CappedTag<double, 1>(), matrix, i, x, a, y);
  }
}

// For a matrix of few columns, whose inputs stay in registers. So does the matrix, if kRows is its
// number of rows rather than 0.
template <int kRows, int kColumns, int kStride>
void TransformNarrow(const Matrix& M, int count, const Rows& in, const Rows& add,
                     const MutableRows& out) {
  const hn::CappedTag<double, kStride> d;
  const ptrdiff_t rows = kRows > 0 ? kRows : M.rows();
  const double* const entries = M.data();
  hn::Vec<decltype(d)> held[kRows * kColumns + 1];
#pragma GCC unroll 16
  for (int at = 0; at < kRows * kColumns; ++at) held[at] = hn::Set(d, entries[at]);
  // Copies, which the stores below cannot be taken to change.
  const Rows x{in.data, in.stride};
  const Rows a{add.data, add.stride};
  const MutableRows y{out.data, out.stride};
  for (ptrdiff_t k = 0; k < count; ++k) {
    for (size_t lane = 0; lane < kStride; lane += hn::MaxLanes(d)) {
      hn::Vec<decltype(d)> values[kColumns];
#pragma GCC unroll 4
      for (int j = 0; j < kColumns; ++j) values[j] = hn::LoadU(d, x[k] + j * kStride + lane);
#pragma GCC unroll 4
      for (ptrdiff_t i = 0; i < rows; ++i) {
        const ptrdiff_t at = i * kStride + lane;
        auto sum = a.data == nullptr ? hn::Zero(d) : hn::LoadU(d, a[k] + at);
#pragma GCC unroll 4
        for (int j = 0; j < kColumns; ++j) {
          const auto entry = kRows > 0 ? held[j * kRows + i] : hn::Set(d, entries[j * rows + i]);
          sum = hn::MulAdd(entry, values[j], sum);
        }
        hn::StoreU(sum, d, y[k] + at);
      }
    }
  }
}

template <int kRows, int kStride>
constexpr std::array<LinearMap::Loop, 4> kByColumns{
    TransformNarrow<kRows, 1, kStride>, TransformNarrow<kRows, 2, kStride>,
    TransformNarrow<kRows, 3, kStride>, TransformNarrow<kRows, 4, kStride>};

template <int kStride>
constexpr std::array kByRows{kByColumns<0, kStride>, kByColumns<1, kStride>, kByColumns<2, kStride>,
                             kByColumns<3, kStride>, kByColumns<4, kStride>};

LinearMap::Loop ChooseLoop(const Matrix& M, int lanes) {
  if (M.cols() < 1 || M.cols() > 4 || (lanes == 1 && M.rows() >= 8)) {
    return lanes == 1 ? TransformAlone : TransformLanes;
  }
  return (lanes == 1 ? kByRows<1> : kByRows<kLanes>)[M.rows() <= 4 ? M.rows() : 0][M.cols() - 1];
}

// Adds vᵀWv to `sum`, where vᵢ = a[i · kStride] − b[i · kStride], or just the first without `b`.
template <int kStride, bool kDifference, class D>
HWY_INLINE hn::Vec<D> AddForm(D d, const SparseWeight& weight, const double* a, const double* b,
                              hn::Vec<D> sum) {
  for (const SparseWeight::Entry& entry : weight.entries) {
    auto left = hn::LoadU(d, a + entry.i * kStride);
    auto right = hn::LoadU(d, a + entry.j * kStride);
    if constexpr (kDifference) {
      left = left - hn::LoadU(d, b + entry.i * kStride);
      right = right - hn::LoadU(d, b + entry.j * kStride);
    }
    sum = hn::MulAdd(hn::Set(d, entry.value), left * right, sum);
  }
  return sum;
}

template <int kStride, class D>
HWY_INLINE hn::Vec<D> Penalty(D d, const SparseCost& cost, const double* y, const double* r) {
  auto sum = hn::Zero(d);
  if (cost.shape == CostShape::kQuadratic) return AddForm<kStride, true>(d, cost.Q, y, r, sum);
  for (const SparseWeight::Entry& entry : cost.Q.entries) {
    auto value = hn::Abs(hn::LoadU(d, y + entry.i * kStride) - hn::LoadU(d, r + entry.i * kStride));
    if (cost.shape != CostShape::kL1) {
      const auto inside = hn::Min(hn::Set(d, cost.width[entry.i]), value);
      const auto beyond = value - inside;
      value = cost.shape == CostShape::kHuber ? inside * (value + beyond) : beyond * beyond;
    }
    sum = hn::MulAdd(hn::Set(d, entry.value), value, sum);
  }
  return sum;
}

template <int kStride>
void AccumulateLanes(const SparseCost& cost, int count, Rows y, Rows r, Rows u, Sums& sums,
                     MutableRows costs) {
  const hn::CappedTag<double, kStride> d;
  for (size_t lane = 0; lane < kStride; lane += hn::MaxLanes(d)) {
    auto total = hn::LoadU(d, &sums.total_cost[lane]);
    auto late = hn::LoadU(d, &sums.late_cost[lane]);
    auto squares = hn::LoadU(d, &sums.squared_error[lane]);
    auto largest = hn::LoadU(d, &sums.max_error[lane]);
    for (int k = 0; k < count; ++k) {
      auto step = Penalty<kStride>(d, cost, y[k] + lane, r[k] + lane);
      step = AddForm<kStride, false>(d, cost.R, u[k] + lane, nullptr, step);
      step = AddForm<kStride, true>(d, cost.S, u[k] + lane, u[k - 1] + lane, step);
      if (costs.data != nullptr) hn::StoreU(step, d, costs[k] + lane);
      total = total + step;
      late = late + step;
      for (size_t at = lane; at < size_t{kStride} * cost.outputs; at += kStride) {
        const auto e = hn::LoadU(d, y[k] + at) - hn::LoadU(d, r[k] + at);
        squares = hn::MulAdd(e, e, squares);
        largest = hn::Max(largest, hn::Abs(e));
      }
    }
    hn::StoreU(total, d, &sums.total_cost[lane]);
    hn::StoreU(late, d, &sums.late_cost[lane]);
    hn::StoreU(squares, d, &sums.squared_error[lane]);
    hn::StoreU(largest, d, &sums.max_error[lane]);
  }
}

void AccumulateAny(const SparseCost& cost, int lanes, int count, Rows y, Rows r, Rows u, Sums& sums,
                   MutableRows costs) {
  (lanes == 1 ? AccumulateLanes<1> : AccumulateLanes<kLanes>)(cost, count, y, r, u, sums, costs);
}

template <int kStride>
void RaisePeakLanes(int count, const double* values, Sums::PerLane& peak) {
  const hn::CappedTag<double, kStride> d;
  for (size_t lane = 0; lane < kStride; lane += hn::MaxLanes(d)) {
    auto largest = hn::LoadU(d, &peak[lane]);
    for (int i = 0; i < count; ++i) {
      largest = hn::Max(largest, hn::Abs(hn::LoadU(d, values + i * kStride + lane)));
    }
    hn::StoreU(largest, d, &peak[lane]);
  }
}

void RaisePeakAny(int lanes, int count, const double* values, Sums::PerLane& peak) {
  (lanes == 1 ? RaisePeakLanes<1> : RaisePeakLanes<kLanes>)(count, values, peak);
}

}  // namespace
}  // namespace loopwise::sim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise::sim {

LinearMap::LinearMap(const Matrix& M, int lanes)
    : M_(M), loop_(LOOPWISE_DISPATCH(ChooseLoop)(M, lanes)) {}

void Accumulate(const SparseCost& cost, int lanes, int count, Rows y, Rows r, Rows u, Sums& sums,
                MutableRows costs) {
  LOOPWISE_DISPATCH(AccumulateAny)(cost, lanes, count, y, r, u, sums, costs);
}

void RaisePeak(int lanes, int count, const double* values, Sums::PerLane& peak) {
  LOOPWISE_DISPATCH(RaisePeakAny)(lanes, count, values, peak);
}

SparseWeight::SparseWeight(const Matrix& weight) {
  for (int j = 0; j < weight.cols(); ++j) {
    for (int i = 0; i <= j; ++i) {
      if (weight(i, j) != 0) entries.push_back({i, j, (i == j ? 1 : 2) * weight(i, j)});
    }
  }
}

SparseCost::SparseCost(const Cost& cost)
    : Q(cost.Q),
      R(cost.R),
      S(cost.S),
      shape(cost.shape),
      width(cost.width),
      outputs(static_cast<int>(cost.Q.rows())) {}

}  // namespace loopwise::sim
#endif
