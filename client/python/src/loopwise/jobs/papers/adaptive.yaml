# Adaptive regulation of the catalogue's linear plants, against the LQR that knows each one.
# `auto` is told nothing of the plant. `tracker` and `ce` start from its LQR gain, but have no model.
name: adaptive
plants: [paper, laplacian, boeing747, quadrotor, mass_spring]
disturbances: [{gaussian: 1}]  # as large as the default probe, which suits ce and tracker
controllers: [auto, tracker, ce, lqr]
Q: 1
R: 1
steps: 10000
warmup: 5000
seeds: 20
comparators: [lqr]
