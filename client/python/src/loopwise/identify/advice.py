"""Whether a log is enough, and which test would supply what it lacks."""

import math

import numpy as np

from loopwise.logs import Logged
from loopwise.model import Z_95, Model
from loopwise.values import Array

# An input's effect is known well enough once its 95% interval is within this share of it.
PRECISION = 0.25
# A step is worth making if it moves a reading by this many standard deviations of its noise.
_CLEAR_OF_NOISE = 10


def lacking(model: Model, logged: Logged) -> list[str]:
    """A paragraph for each input that needs a test."""
    paragraphs = []
    for j, name in enumerate(model.labels.inputs.names):
        doubt = _doubt(model, j)
        if model.ready and doubt <= PRECISION:
            continue
        moves = np.count_nonzero(np.diff(logged.u[~np.isnan(logged.u[:, j]), j]))
        if not moves:
            cause = f"{name} never moves in this log."
        elif doubt < 1:
            cause = f"The effect of {name} is known to within {doubt:.0%}."
        else:
            cause = f"The log does not show what {name} does."
        paragraphs.append(f"{cause} {_step_test(model, logged, j)}")
    return paragraphs


def _doubt(model: Model, j: int) -> float:
    """The 95% interval of input j's clearest effect, as a share of that effect."""
    if model.gain is None or model.gain_std is None:
        return math.inf
    effect, half_width = model.gain[:, j], Z_95 * model.gain_std[:, j]
    if not np.isfinite(effect).all():  # it has no lasting gain, so its response is judged
        response = model.step_response()
        effect, half_width = response.mean[-1, :, j], (response.high - response.mean)[-1, :, j]
    with np.errstate(all="ignore"):
        return float(np.fmin.reduce(half_width / np.abs(effect), initial=math.inf))


def _step_test(model: Model, logged: Logged, j: int) -> str:
    labels = model.labels
    name = labels.inputs.names[j]
    noise = _noise(logged.y)
    size = "by enough to move " + " or ".join(
        f"{output} by at least {_CLEAR_OF_NOISE * each:.2g} {labels.units.get(output, '')}".strip()
        for output, each in zip(labels.outputs.names, noise, strict=True)
    )
    if not noise.any():
        size = "by as much as the plant safely allows"
    hold = "until the readings have settled"
    if model.gain is not None and np.isfinite(model.gain).all():
        steps = len(model.step_response().mean)
        hold = f"for about {steps * labels.dt:.3g} s" if labels.dt else f"for about {steps} steps"
    return (
        f"With the loop in manual and the other inputs still, step {name} up, back, down and back, "
        f"{size}. Hold each step {hold}, and log from before the first. If the loop must stay in "
        "automatic, step its setpoint in the same way."
    )


def _noise(y: Array) -> Array:
    """Second differences remove what is slow. Those of white noise have six times its variance."""
    bends = np.diff(y, 2, axis=0)
    return np.asarray(np.sqrt(np.nansum(bends**2, 0) / (6 * np.isfinite(bends).sum(0).clip(1))))
