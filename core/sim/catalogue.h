// Plants from the literature, by name. Each shows its whole state.
//
//   paper        2 states, 2 inputs: equation 22 of the tracking paper.
//   laplacian    3 states, 3 inputs: the slightly unstable graph Laplacian of Dean et al., with the
//                values that public code for their adaptive LQR work uses.
//   boeing747    4 states, 2 inputs, 1 s steps: longitudinal motion at 40,000 ft and 774 ft/s, from
//                the flight-control example of the GEKKO package. The states are the forward and
//                vertical speeds (ft/s), the pitch rate (0.01 rad/s) and the pitch (0.01 rad); the
//                inputs are the elevator and the throttle.
//   quadrotor    12 states, 4 inputs, 0.02 s steps: a rigid body at hover, with the mass and
//                inertia of the Crazyflie 2 in gym-pybullet-drones (cf2x.urdf). The states are the
//                position (m), the roll, pitch and yaw (rad), and their rates; the inputs are the
//                thrust beyond the weight (N) and three torques (mN·m).
//   mass_spring  6 states, 2 inputs, 0.2 s steps: three masses between two walls, pushed at both
//                ends, as in the Spcies toolbox (example_OscMass.m). The states are the positions,
//                then the speeds.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/sim/plant.h"

namespace loopwise::sim {

// The error lists the names.
absl::StatusOr<Dynamics> FromCatalogue(absl::string_view name);

}  // namespace loopwise::sim
