# Section 5 of "Online Reference Tracking for Linear Systems with Unknown Dynamics and Unknown
# Disturbances".
name: tracking
plants: [paper]
disturbances: [constant, amplitude_modulation, sinusoidal, gaussian, random_walk, uniform]
references:
  - exosystem:
      S: [[0, 1, 0], [-1, 1.5, 0], [0, 0, 1]]
      F: [[1, 0, 0], [0, 0, 1]]
      z0: [1, -2, 0.5]
Q: 20
R: 1
steps: 10464
warmup: 464
seeds: 20
comparators: [clairvoyant]
controllers:
  - tracker
  - name: tracker_published
    tracker:
      as_published: true
      step_size: 1e-4
      identification: &published {steps: 464, as_published: true}
  - auto
  - lqr
  - {name: lqr_ce, lqr: {identification: *published}}
  - hinf
  - {name: hinf_ce, hinf: {identification: *published}}
  - name: lqr_random_walk
    lqr: {disturbance_decay: 0.999}
    disturbances: [random_walk]
  - name: lqr_random_walk_ce
    lqr: {disturbance_decay: 0.999, identification: *published}
    disturbances: [random_walk]
