name: plate
dt: 0.25
mqtt: {host: mosquitto, port: 1883}
outputs:
  temperature: {at: plate/sensor, field: celsius, unit: °C, setpoint: 45, max: 75}
inputs:
  power: {at: plate/power, unit: "%", min: 0, max: 100, fallback: 0}
heartbeat: {at: plate/heartbeat}
