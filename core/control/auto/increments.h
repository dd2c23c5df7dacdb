// A model as a linear system in its increments, which needs no steady state to be known:
//
//   x = (Δφ, Δy, e, u, c, q),   v = the move of the input,
//   Δy′ = Δy + θΔf + c,   e′ = e + Δy′ − Δr,   u′ = u + v,   c′ = 0.
//
// φ is the filters' state before this step, e the error, and u the last input, from zero rather
// than from u0. The correction c is the load less the last residual, so it takes the noise of the
// last reading back out. The delay that all inputs share is left to law.h; q queues the moves of
// those that are later still.
#pragma once

#include "core/control/auto/estimator.h"
#include "core/control/auto/model.h"

namespace loopwise::adaptive {

// Where each part of x starts.
struct Layout {
  explicit Layout(const Model& model);

  int step, error, input, correction, queue, states;
};

// Writes x, given the error and the rest input in probes. Allocates nothing.
void WriteState(const Model& model, const Estimator& estimator, const Sample& error,
                const Vector& u0, Vector& x);

class Increments {
 public:
  explicit Increments(const Model& model);

  const Layout& layout() const { return at_; }
  // Δf, from (x, v).
  auto features() const { return features_.leftCols(moved_); }
  // What a unit miss of each reading adds to x.
  const Matrix& kick() const { return kick_; }

  // [A B] for a plant with these coefficients.
  Matrix System(const Matrix& theta) const { return Whole(theta).leftCols(moved_); }
  // What the steps (Δr, Δd) add to x′.
  Matrix Exogenous(const Matrix& theta) const;
  // [A B] for a plant with the coefficients `actual`, under an estimator that uses `believed`.
  Matrix Mismatched(const Matrix& actual, const Matrix& believed) const;
  // The share of a miss that the estimator takes for noise.
  double keep() const { return keep_; }

 private:
  // x′ from (x, v, Δd).
  Matrix Whole(const Matrix& theta) const;

  Layout at_;
  int moved_;  // the size of (x, v)
  double keep_;
  Matrix features_, kick_;
  Matrix still_;  // Whole with θ = 0, and without c
};

}  // namespace loopwise::adaptive
