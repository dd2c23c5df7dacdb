// The model in terms of changes, which is the form that the law is designed on.
//
// The state is x = (Δφ, e, u, ε): how the features change this step if the input is held, the
// error, the last input, and a one-off correction that carries the estimate of the offset. A step
// is a move δ = Δu, and then
//
//   Δy = θΔφ + ε,   Δφ ← the filters' response to Δy,   e ← e + Δy − Δr,   ε ← 0.
//
// No constant appears, so a law that brings x to rest leaves no steady error.
#pragma once

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

class Motion {
 public:
  explicit Motion(const Model& model)
      : model_(model),
        error(model.features()),
        input(error + model.sizes.outputs),
        correction(input + model.sizes.inputs),
        states(correction + model.sizes.outputs) {}

  // x ← x + Bδ.
  void Move(const double* move, double* x) const;
  // x ← Ax. `sample` is room for one.
  void Advance(double* x, double* sample) const;

  // The transposes, on `correction` rows that are each `width` long.
  // out ← Bᵀrows, a row per input.
  void MoveBack(const double* rows, int width, double* out) const;
  // rows ← Aᵀrows, and `out` ← the rows that ε would have, one per output.
  void AdvanceBack(double* rows, int width, double* out) const;

 private:
  const Model& model_;

 public:
  // Where each part of x starts, and its size.
  const int error, input, correction, states;
};

}  // namespace loopwise::adaptive
