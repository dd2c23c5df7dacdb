# Your own plant and a recorded series: a heating element and the air that it warms, in degrees
# above the room. Only the air is measured, a little late.
name: Oven
plants:
  - name: oven
    A: [[-0.1, 0], [0.02, -0.02]]
    B: [0.2, 0]
    C: [0, 1]
    sample_time: 5
    delay: 2
    sensor_noise: 0.05
    u_min: 0
    u_max: 100
disturbances:
  - {name: draughts, gaussian: {std: [0, 0.05]}}
references:
  - name: batches
    recorded: {file: setpoints.csv, columns: [temperature], repeat: true}
controllers:
  - auto
  - {name: auto with preview, auto: {}, preview: 20}
  - pid: {kp: 0.9, ki: 0.08}
Q: 1
S: 1e-2
steps: 3000
warmup: 600
seeds: 10
