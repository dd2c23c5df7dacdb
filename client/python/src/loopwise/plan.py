"""What a controller expects."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from loopwise.labels import Labels
from loopwise.v1.sessions_pb2 import PlanResponse
from loopwise.values import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Plan:
    """A row per coming step. It has none if the controller makes no plan, or is not acting.

    steps: The steps' numbers, from the session's next one on.
    y, u: The readings and the actions that the controller expects at them.
    labels: The session's names, units and dt.
    """

    steps: NDArray[np.int64]
    y: Array
    u: Array
    labels: Labels

    @classmethod
    def from_proto(cls, plan: PlanResponse, labels: Labels) -> "Plan":
        y = np.reshape(plan.y.values, (-1, labels.outputs.count))
        u = np.reshape(plan.u.values, (-1, labels.inputs.count))
        return cls(plan.step + np.arange(len(y)), y, u, labels)

    def __len__(self) -> int:
        return len(self.steps)

    def to_frame(self) -> "pd.DataFrame":
        """A table with a row per step, whose columns are named as in a history's."""
        import pandas as pd

        table: dict[str, Any] = {"step": self.steps}
        if self.labels.dt:
            table["seconds"] = self.steps * self.labels.dt
        headings = self.labels.columns()
        table.update(zip([*headings["y"], *headings["u"]], [*self.y.T, *self.u.T], strict=True))
        return pd.DataFrame(table)
