// The PID law, with anti-windup. Output i drives input i, and the gains are per step:
//
//   u = u0 + kp·(b·r + (1 − b)·y₀ − y) + I − kd·D,    I′ = I + ki·(r − y),    D′ = f·D + (1 − f)·Δy
//
// I and D include the present step. b is the setpoint weight, f the derivative filter's pole, and
// y₀ the episode's first reading, which keeps the law independent of the zero of y's scale.
//
// The integral grows only as far as takes u to the edge of what the limits allow. If the actuator
// reports that it fell short, the integral also gives up the share ki / (kp + ki) of the shortfall,
// at most a half, on each step (back-calculation).
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/control/controller.h"

namespace loopwise {

// Each is empty, or has one value per input.
struct PidOptions {
  Vector kp, ki, kd;         // by default 0
  Vector setpoint_weight;    // by default 1
  Vector derivative_filter;  // by default 0
};

// Checks `options` and fills in what was left empty.
absl::Status Resolve(PidOptions& options, const Problem& problem);

// The law alone, for a controller that starts under a PID.
class PidLaw {
 public:
  // `options` is resolved.
  PidLaw(PidOptions options, Vector u0);

  // Writes the action, which may lie outside the observation's box. Allocates nothing.
  void Act(const Observation& observation, MutableValues u);
  // In place of Act, while something else drives the plant: sets the integral so that a later Act
  // goes on from the input in force without a bump.
  void Follow(const Observation& observation);

  const PidOptions& options() const { return options_; }
  // For a durable section: all of it is in the user's units.
  void Archive(StateArchive& archive);

 private:
  // Takes in channel i's reading, and returns the law's value without its integral.
  double Observe(const Observation& observation, int i);

  PidOptions options_;
  Vector u0_;
  Vector integral_, slope_, first_y_, last_y_;
  Vector last_u_;  // the last action, within its box
};

absl::StatusOr<std::unique_ptr<Controller>> MakePid(const Problem& problem, PidOptions options);

}  // namespace loopwise
