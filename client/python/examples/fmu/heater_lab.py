"""The source of an FMU: the `tclab` package's model of the Temperature Control Lab.

The model is theirs: two heaters that warm each other, each with a lagging, noisy and coarse sensor.
This file only gives it FMI's names, for PythonFMU to pack.
"""

import random

from pythonfmu import DefaultExperiment, Fmi2Causality, Fmi2Slave, Real
from tclab import TCLabModel


class HeaterLab(Fmi2Slave):  # type: ignore[misc]
    default_experiment = DefaultExperiment(start_time=0.0, stop_time=6000.0, step_size=5.0)

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        random.seed(0)
        self.lab = TCLabModel(synced=False)
        self.lab.tlast = 0.0
        self.Q1 = self.Q2 = 0.0
        self.T1, self.T2 = self.lab.T1, self.lab.T2
        for name in ("Q1", "Q2"):
            self.register_variable(Real(name, causality=Fmi2Causality.input))
        for name in ("T1", "T2"):
            self.register_variable(Real(name, causality=Fmi2Causality.output))

    def do_step(self, current_time: float, step_size: float) -> bool:
        self.lab.Q1(self.Q1)
        self.lab.Q2(self.Q2)
        self.lab.update(current_time + step_size)
        self.T1, self.T2 = self.lab.T1, self.lab.T2
        return True
