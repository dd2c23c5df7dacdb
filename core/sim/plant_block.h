// A plant's signals over a block of steps, in 1 or kLanes lanes, and its step from row to row.
#pragma once

#include <span>

#include "core/sim/kernels.h"
#include "core/sim/plant.h"

namespace loopwise::sim {

class PlantBlock {
 public:
  static constexpr int kRows = 64;

  // The lanes start at the row of states `start`, after inputs of u0. The plant outlives the block.
  PlantBlock(const Plant& plant, int lanes, bool noisy, const double* start);

  Rows states() const { return x_.From(0); }
  Rows outputs() const { return y_.empty() ? states() : y_.From(0); }
  Rows readings() const { return readings_.empty() ? outputs() : readings_.From(0); }
  // Row −1 is the input before the block.
  Rows inputs() const { return u_.From(lead_); }

  double* state(int row) { return x_[row]; }
  double* output(int row) { return y_[row]; }  // of a plant with equations
  double* action(int row) { return u_[lead_ + row]; }

  // Works out the readings of a row whose outputs are known.
  void AddNoise(int row, const double* noise) {
    for (ptrdiff_t at = 0; at < readings_.width(); ++at) {
      readings_[row][at] = outputs()[row][at] + noise[at];
    }
  }

  // The next three are for a linear plant.

  // Works out the outputs of a row whose state is known.
  void Observe(int row) {
    if (!y_.empty()) C_(1, x_.From(row), {}, y_.From(row));
  }

  // Works out the next row's state, under the input `u`.
  void Move(int row, const double* w, const double* u) {
    const MutableRows next = x_.From(row + 1);
    A_(1, x_.From(row), {w}, next);
    B_(1, {u}, next, next);
  }

  // Has `act(readings, u)` choose the row's input, and works out the next row's state. `w` and
  // `noise` start at the block's first step.
  template <typename Act>
  void Step(int row, Rows w, Rows noise, Act&& act) {
    Observe(row);
    AddNoise(row, noise[row]);
    // Each part comes as early as it can, so that the processor overlaps it with the next.
    const MutableRows next = x_.From(row + 1);
    A_(1, x_.From(row), w.From(row), next);
    act(readings()[row], u_[lead_ + row]);
    B_(1, u_.From(lead_ + row - delay_), next, next);
  }

  // Starts the next block, after `count` steps.
  void Slide(int count);

  // Takes the first `count` steps of kLanes blocks of one lane each, but for their readings.
  void Merge(std::span<const PlantBlock> lanes, int count);

 private:
  int delay_;
  int lead_;  // the rows of u_ before the block's first action
  LinearMap A_, B_, C_;
  Series x_;
  Series y_;         // empty where y = x, for a linear plant
  Series readings_;  // empty without noise
  Series u_;
};

}  // namespace loopwise::sim
