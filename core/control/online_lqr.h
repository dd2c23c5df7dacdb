// `ce`: online certainty equivalence, the textbook adaptive regulator. It fits
//
//   x′ = Ax + B(u − u0) + offset,    y = x,
//
// to every step so far by least squares, acts by that model's law (linear_design.h), and adds a
// dither of ±probe · k^−decay at step k. A decay of ¼ balances the dither's cost against that of
// the model's error, so that both grow as √T. Nothing checks a model before it is used.
//
// The first law comes after twice as many steps as a state has parameters, and a new one whenever
// the steps have grown by a quarter. Those designs run in Learn, and allocate.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/control/controller.h"

namespace loopwise {

struct OnlineLqrOptions {
  Matrix gain;  // u = u0 − K(y − r) until the first law; by default 0
  double dither_decay = 0.25;
};

absl::StatusOr<std::unique_ptr<Controller>> MakeOnlineLqr(const Problem& problem,
                                                          OnlineLqrOptions options);

}  // namespace loopwise
