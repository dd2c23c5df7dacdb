"""Holds a simulated tank at 1 m, through the server that LOOPWISE_ADDRESS names."""

import argparse
import math
import sys
import time

import loopwise

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--period", type=float, default=0.0, help="seconds between steps")
options = parser.parse_args()

level = 0.25
with loopwise.connect() as client, client.open(1, 1, u_min=0, u_max=100, u0=25) as session:
    for step in range(1, options.steps + 1):
        (pump,) = session.step(level, 1.0)
        level += 0.002 * pump - 0.1 * math.sqrt(max(level, 0))
        if step % 100 == 0:
            print(f"step {step}: pump {pump:.1f}%, level {level:.3f} m")
        time.sleep(options.period)
if abs(level - 1) > 0.05:
    sys.exit("the level has not settled")
