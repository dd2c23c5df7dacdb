"""The loop that the shared scenarios close."""

import pytest
from drivers import Refused
from loopwise.v1 import sessions_pb2 as pb


def learner(**fields):
    """A request to open `auto`, whose actions depend on every step that it has learned from."""
    limits = {"u_min": [-5], "u_max": [5]}
    return pb.OpenRequest(config={"outputs": 1, "inputs": 1, "limits": limits, "seed": 3}, **fields)


def outcome(response):
    # A loaded machine's disk may fall behind at any step.
    flags = [flag for flag in response.flags if flag != pb.FLAG_UNSAVED]
    return response.step, list(response.u), response.phase, flags


class Loop:
    """x′ = 0.9x + 0.5u + w, with r = 1, under a driver that it opens a session with."""

    def __init__(self, driver, **fields):
        self.driver = driver
        self.id = driver("open", learner(**fields))
        self.x = 0.0
        self.outcomes = []

    def reading(self, **fields):
        return pb.StepRequest(**({"y": [self.x], "r": [1]} | fields))

    def run(self, steps=1, **fields):
        for _ in range(steps):
            response = self.driver("step", self.reading(**fields))
            self.outcomes.append(outcome(response))
            self.x = 0.9 * self.x + 0.5 * response.u[0] + (response.step**2 % 11 - 5) * 1e-3
        return self


def refusal(driver, verb, message=None, **options):
    """The error that a command must end in."""
    with pytest.raises(Refused) as caught:
        driver(verb, message, **options)
    return caught.value
