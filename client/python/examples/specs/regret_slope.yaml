# The tracking paper's Theorem 2: with T^(2/3) steps of identification, regret against the best
# linear controller in hindsight grows as T^(2/3). Read the slopes under "linear". Those against the
# clairvoyant optimum tend to 1 for every controller, since none can foresee noise.
name: Regret slopes under Gaussian noise
plants: [paper]
disturbances: [gaussian]
references:
  - exosystem:
      S: [[0, 1, 0], [-1, 1.5, 0], [0, 0, 1]]
      F: [[1, 0, 0], [0, 0, 1]]
      z0: [1, -2, 0.5]
Q: 20
R: 1
steps: [1e3, 1e4, 1e5, 1e6]
warmup_by_horizon: true
seeds: 8
comparators: [clairvoyant, linear]
controllers:
  - tracker
  - lqr
