"""Writes tables as CSV files, so that text stays text. `recordings` reads them."""

from __future__ import annotations

import os
import re
from typing import IO, TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"^(?=[=+\-@\t\r])"


def write_csv(
    frame: pd.DataFrame, path: str | os.PathLike[str] | IO[str], *, header: bool = True
) -> None:
    """Writes `frame` without its index. Text that looks like a formula gets a leading `'`."""
    import pandas as pd

    names = [str(_as_text(name)) for name in frame.columns]
    frame = frame.copy(deep=False)
    frame.columns = pd.RangeIndex(len(names))  # names may repeat
    for column in frame.select_dtypes(include=["object", "string", "category"]):
        codes, labels = pd.factorize(frame[column])
        frame[column] = np.array([*map(_as_text, labels), ""], dtype=object)[codes]
    frame.to_csv(path, index=False, header=names if header else False, lineterminator="\n")


def _as_text(value: object) -> object:
    return re.sub(_FORMULA, "'", value) if isinstance(value, str) else value
