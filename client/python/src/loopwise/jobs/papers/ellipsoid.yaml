# Theorems 3.2 and 3.3 of "Learning to Control on the Fly". Each seed draws an unstable plant.
name: ellipsoid
plants:
  - {name: 2 states, random: {states: 2, spectral_radius: 1.2}, x0: 1}
  - {name: 4 states, random: {states: 4, spectral_radius: 1.2}, x0: 1}
  - {name: 8 states, random: {states: 8, spectral_radius: 1.2}, x0: 1}
disturbances:
  - {name: fixed_bound, ball: {radius: 0.5}}
  - {name: shrinking_bound, ball: {radius: 5}, horizon_exponent: -0.5}
# The paper's loss with η = β = 1.
Q: 0.5
R: 0.5
steps: [50, 500, 5000]
seeds: 20
comparators: [clairvoyant, lqr]
curves: {points: 0}
controllers:
  - ellipsoid
  - {name: ellipsoid_central, ellipsoid: {central_cuts: true}}
