# Unstable plants, and no stabilising gain to start from. The ellipsoid learns one, and can hand it
# to the tracker. lqr knows each plant.
name: Learning without a gain
plants:
  - random: {states: 3, spectral_radius: 1.1}
disturbances:
  - sinusoidal: {amplitude: 0.1, period: 40}
controllers:
  - ellipsoid
  - {name: ellipsoid then tracker, ellipsoid: {then: {}}, probe: 0.3}
  - auto
  - lqr
Q: 1
R: 0.1
steps: 5000
warmup: 2000
seeds: 20
