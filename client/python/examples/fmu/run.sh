#!/bin/sh
# Packs heater_lab.py as an FMU, and has `auto` bring its two heaters to 50 °C and 40 °C.
set -eu
out=${1:-out}
python -m pythonfmu build --file "$(dirname "$0")/heater_lab.py" --dest "$out"
python -m loopwise run "$out/HeaterLab.fmu" --outputs T1 T2 --inputs Q1 Q2 \
  --u-min 0 --u-max 100 --reference 50 40 --out "$out"
