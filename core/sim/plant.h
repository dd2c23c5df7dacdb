// A simulated plant: x′ = Ax + Bu + w, with u arriving `delay` steps late, and y = Cx. Or else
// one with equations (equations.h).
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "core/control/problem.h"
#include "core/math/matrix.h"
#include "core/sim/equations.h"

namespace loopwise::sim {

struct Dynamics {
  Matrix A;  // states × states
  Matrix B;  // states × inputs
};

// The steps of dx/dt = Ax + Bu with u held for `sample_time`. Not finite if they overflow.
Dynamics Discretize(const Dynamics& continuous, double sample_time);

// A has Gaussian entries, scaled to `spectral_radius`. B has random orthogonal directions, and
// singular values between 0.5 and 1.5.
Dynamics RandomDynamics(int states, int inputs, double spectral_radius, uint64_t seed);

// The same plant with its delay written out: the state is x, then the last `delay` inputs, the
// newest first.
Dynamics WithDelay(const Dynamics& dynamics, int delay);

struct Plant : Dynamics {
  int states() const { return static_cast<int>(A.rows()); }
  int inputs() const { return static_cast<int>(B.cols()); }
  int outputs() const { return static_cast<int>(C.rows()); }
  int disturbances() const { return equations ? equations->variables.disturbances : 0; }
  // Whether y = x.
  bool ShowsState() const {
    return equations ? equations->shows_state : outputs() == states() && C.isIdentity(0);
  }
  // Whether any input or rate limit is finite.
  bool Limited() const;
  // The nearest value to `u` that the limits allow input i, which was last at `previous`.
  double Clip(int i, double u, double previous) const {
    const double moved = std::clamp(u, previous - limits.du_max[i], previous + limits.du_max[i]);
    return std::clamp(moved, limits.u_min[i], limits.u_max[i]);
  }

  Matrix C;  // outputs × states
  Vector x0;
  int delay = 0;
  Vector sensor_noise;   // the standard deviation on each reading
  Matrix sensor_factor;  // empty, or F where that noise has the covariance FFᵀ
  Limits limits;         // resolved
  Vector u0;             // the input before the first action arrives
  Vector setpoint;
  // Null, or the resolved problem of a plant with a band, a price, a period, `allowed` or du_min.
  std::shared_ptr<const Problem> planned;
  // If set, these move the plant. A, B and C are then their linearisation at the origin, or zeros
  // that only give the sizes if the plant does not rest there.
  std::shared_ptr<const Equations> equations;
  bool has_matrices = true;  // false for those zeros
};

// The LQR gain K (u = −Kx) of `dynamics`, whose first states C reads, for the weights Q and R + S.
// Where those weights leave no stabilising optimum, a small multiple of I is added to both.
absl::StatusOr<Matrix> LqrGain(const Dynamics& dynamics, const Matrix& C, const Cost& cost);

}  // namespace loopwise::sim
