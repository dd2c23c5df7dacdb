# Learning controllers beside ones that know the model, on plants from the literature.
name: Plants from the literature
plants: [laplacian, boeing747, quadrotor, mass_spring]
disturbances:
  - gaussian: 0.03
  - sinusoidal: {amplitude: 0.05, period: 80}
controllers: [auto, tracker, lqr, hinf]
Q: 1
R: 0.1
steps: 5000
warmup: 1000
seeds: 10
