// The two inner loops of simulation. Each sums in a fixed order, so an episode gets the same bits
// alone as in any lane of a batch.
#pragma once

#include <array>
#include <vector>

#include "core/control/cost.h"
#include "core/math/matrix.h"
#include "core/sim/series.h"

namespace loopwise::sim {

// Multiplies rows by a matrix, with a loop that suits its size.
class LinearMap {
 public:
  // `M` outlives the map, and keeps its size.
  LinearMap(const Matrix& M, int lanes);

  // out[k] = add[k] + M · in[k], for k = 0 … count − 1 in turn. `add` may be null, or be `out`. An
  // input may be an earlier output, which makes this a linear recurrence.
  void operator()(int count, const Rows& in, const Rows& add, const MutableRows& out) const {
    loop_(M_, count, in, add, out);
  }

  using Loop = void (*)(const Matrix&, int, const Rows&, const Rows&, const MutableRows&);

 private:
  const Matrix& M_;
  Loop loop_;
};

inline void Transform(const Matrix& M, int lanes, int count, const Rows& in, const Rows& add,
                      const MutableRows& out) {
  LinearMap(M, lanes)(count, in, add, out);
}

// A symmetric weight without its zeros.
struct SparseWeight {
  struct Entry {
    int i = 0;
    int j = 0;
    double value = 0;  // doubled off the diagonal, where it stands for both halves
  };

  explicit SparseWeight(const Matrix& weight);

  std::vector<Entry> entries;
};

// A Cost, laid out for Accumulate.
struct SparseCost {
  explicit SparseCost(const Cost& cost);

  SparseWeight Q, R, S;
  CostShape shape;
  Vector width;
  int outputs;
};

// Running figures, one per lane.
struct Sums {
  using PerLane = std::array<double, kLanes>;
  PerLane total_cost{};
  PerLane late_cost{};  // the same, but for the caller to reset
  PerLane squared_error{};
  PerLane max_error{};
};

// Adds `count` steps to `sums`. u[−1] is the input before them. Unless `costs` is null, it gets
// each step's cost.
void Accumulate(const SparseCost& cost, int lanes, int count, Rows y, Rows r, Rows u, Sums& sums,
                MutableRows costs);

// Raises each lane's `peak` to the largest magnitude among `count` consecutive channels.
void RaisePeak(int lanes, int count, const double* values, Sums::PerLane& peak);

}  // namespace loopwise::sim
