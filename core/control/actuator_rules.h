// The part of the guard that keeps actions to `allowed`, its dwells and du_min.
//
// The rules rank as: u_min and u_max, `allowed`, the fallback, a dwell, du_max, du_min. A gap
// between two pieces is crossed in one move from its edge, however small du_max is.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/sensor_watch.h"

namespace loopwise {

class ActuatorRules {
 public:
  static bool AnyIn(const Problem& problem);
  explicit ActuatorRules(const Problem& problem);

  // Input j was `applied` over the last `steps` steps, and was last told to be `sent`.
  void Follow(size_t j, double sent, double applied, int64_t steps);
  std::span<const InputState> states() const { return states_; }
  bool has_pieces(size_t j) const { return !inputs_[j].pieces.empty(); }

  // Moves the edges of `box`, which du_max leaves around `previous`, to allowed values in `bounds`.
  Interval Reach(size_t j, Interval box, double previous, const Interval& bounds) const;
  // Narrows such a box to the present piece, while its dwell lasts.
  Interval Dwell(size_t j, const Interval& box, const Interval& bounds) const;
  // The allowed value nearest to `u`, which is within such a box.
  double Round(size_t j, double u) const { return Nearest(inputs_[j].pieces, u); }
  // The last action sent, if `u` is too near it and it is still possible; else `u`.
  double DropSmallMove(size_t j, double u, const Interval& box) const;

  // All of that for a caller without a guard, once a step: what input j does of `wanted`.
  double Enforce(size_t j, double wanted, double previous, const Limits& limits);

  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  struct Input {
    Pieces pieces;
    double du_min = 0;
    int applied_piece = 0;
  };

  std::vector<Input> inputs_;
  std::vector<InputState> states_;
};

}  // namespace loopwise
