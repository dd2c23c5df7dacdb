// Finds the move that respects the input and rate limits over the steps ahead.
//
// The law's own path is simulated. If it breaks a limit, the planner solves for the cheapest change
// of it that does not: a least-distance problem, by Goldfarb and Idnani's dual active-set method.
#pragma once

#include <vector>

#include "core/control/auto/law.h"

namespace loopwise::adaptive {

// For each input, in the units of the state's u.
struct Bounds {
  explicit Bounds(int inputs)
      : low(inputs), high(inputs), rate(inputs), now_low(inputs), now_high(inputs) {}

  Buffer low, high, rate;
  Buffer now_low, now_high;  // for this step alone
};

class Planner {
 public:
  explicit Planner(const Sizes& sizes);

  // The law's move at x, whatever the limits. `changes` holds `known` rows of future Δr.
  void Wish(const Model& model, const Law& law, const double* x, const double* changes, int known,
            double* move) const;
  // Replaces the law's `move` by the best within `bounds`. It uses x up.
  void Constrain(const Model& model, const Law& law, const Bounds& bounds, double* x,
                 const double* changes, int known, double* move);

 private:
  // Row c of the constraints: a span's moves for c < size, and else the input at a span's end.
  const double* Normal(const Law& law, int c) const;
  void Solve(const Law& law);
  // Splits `normal` into its parts along the active constraints' basis, and the rest.
  void Project(const double* normal, double sign, int count, double* along, double* rest) const;

  Sizes sizes_;
  int size_ = 0;
  Buffer levels_;
  Buffer low_, high_;
  Buffer point_;
  Buffer basis_;
  Buffer triangle_;  // row k: active constraint k in terms of the basis
  Buffer multipliers_;
  Buffer direction_;
  Buffer sample_;
  Buffer move_;
  std::vector<int> active_;  // c + 1 at a lower bound, and −(c + 1) at an upper one
};

}  // namespace loopwise::adaptive
