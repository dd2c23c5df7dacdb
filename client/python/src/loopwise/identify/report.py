"""The files that `loopwise identify` writes: report.html, and model.json."""

import json
import math
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

import loopwise
from loopwise.identify import advice
from loopwise.identify.study import HELD_OUT_SHARE, FreeRun
from loopwise.logs import Logged
from loopwise.model import Z_95, Model
from loopwise.report import page
from loopwise.report.document import Cell, Figure, Section, Table, amount
from loopwise.report.plots import Panel, Series, draw
from loopwise.values import Array, outline, plain

_MAX_PANELS = 24
_MAX_GAPS = 20
_TIME_UNITS = (("days", 86_400.0), ("hours", 3600.0), ("minutes", 60.0), ("seconds", 1.0))


class Report:
    def __init__(self, source: str, logged: Logged, model: Model, run: FreeRun | str) -> None:
        assert logged.recording is not None
        self._source, self._logged, self._recording = source, logged, logged.recording
        self._model, self._labels, self._run = model, model.labels, run
        self._values = np.hstack(logged[:3])
        self._captions = [each for signal in "yud" for each in self._labels.captions(signal)]
        self.tests = advice.lacking(model, logged)
        try:
            self._pid = model.to_pid().given() if model.ready else None
        except loopwise.FailedPrecondition:
            self._pid = None

    def write(self, folder: Path) -> None:
        sections = [self._verdict(), self._data(), self._responses(), self._free_run()]
        facts = [f"Identified by Loopwise {loopwise.__version__} from {self._source}"]
        html = page.render(f"Model of {', '.join(self._labels.outputs.names)}", facts, sections)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_text(html, encoding="utf-8")
        (folder / "model.json").write_text(json.dumps(self._summary(), indent=1) + "\n")

    def _summary(self) -> dict[str, Any]:
        model, labels = self._model, self._labels
        parts = ("gain", "gain_std", "A", "B", "C", "E", "offset", "y_offset")
        return {
            "format": 1,
            "ready": model.ready,
            "verdict": model.verdict,
            "tests": self.tests,
            **{k: getattr(labels, k).names for k in ("outputs", "inputs", "disturbances")},
            "units": labels.units,
            "dt": labels.dt,
            "free_run_fit": None if isinstance(self._run, str) else plain(self._run.fit),
            "pid": self._pid,
            **{k: None if (part := getattr(model, k)) is None else plain(part) for k in parts},
            "delay_left_out": model.delay_left_out,
        }

    def _verdict(self) -> Section:
        model, outputs = self._model, self._labels.outputs.count
        headline = "Ready to take over." if model.ready else "Not ready to take over."
        section = Section("Verdict", [f"{headline} {model.verdict}"])
        if model.gain is not None and model.gain_std is not None:
            rows = [
                [Cell(caption), *map(_gain, model.gain[i], model.gain_std[i])]
                for i, caption in enumerate(self._captions[:outputs])
            ]
            caption = "The lasting effect of one unit of each input, with its 95% interval."
            header = ["On", *self._captions[outputs:][: model.gain.shape[1]]]
            section.blocks.append(Table("Gains", caption, header, rows, labels=1))
        if self.tests:
            section.blocks.extend(["To learn more, run this test.", *self.tests])
        if self._pid:
            section.blocks.append(self._pid_table(self._pid))
        return section

    def _pid_table(self, pid: dict[str, Any]) -> Table:
        dt, unit = self._labels.dt or 1, "s" if self._labels.dt else "steps"
        kp, ki, kd, weight, pole = np.reshape(list(pid.values()), (5, -1))
        columns = [kp, dt * kp / ki, dt * kd / kp, dt * pole / (1 - pole), weight]
        rows = [
            [Cell(name), *(Cell(amount(each[j])) for each in columns)]
            for j, name in enumerate(self._labels.inputs.names)
        ]
        times = [f"{name} ({unit})" for name in ("Integral time", "Derivative time", "Its filter")]
        caption = (
            "For a loop that stays in the PLC: the ideal form, in the log's units, with the "
            "derivative on the reading, sampled at the model's step."
        )
        header = ["Input", "Gain", *times, "Setpoint weight"]
        return Table("A PID tuned on this model", caption, header, rows, labels=1)

    def _data(self) -> Section:
        recording, values, dt = self._recording, self._values, self._labels.dt
        text = f"The log has {recording.rows:,} rows, which give {len(values):,} steps"
        text += f" of {dt:g} s." if dt else ". It has no times, so each row is a step."
        if recording.resampled:
            text += " It was resampled: inputs are held, and readings are interpolated."
        if self._skipped():
            text += f" The {self._skipped():,} steps before those are too many, and are left out."
        if recording.start:
            text += f" They run from {self._when(0)} to {self._when(len(values) - 1)}."
        rows = [
            [
                Cell(caption),
                *(Cell(amount(float(end.reduce(column)))) for end in (np.fmin, np.fmax)),
                Cell(f"{np.count_nonzero(np.isnan(column)):,}"),
                Cell(f"{statuses:,}"),
            ]
            for caption, column, statuses in zip(
                self._captions, values.T, recording.statuses, strict=True
            )
        ]
        header = ["Channel", "Lowest", "Highest", "Steps missing", "Cells such as Bad"]
        panels = [
            self._panel(caption, 0, {"logged": column})
            for caption, column in zip(self._captions[:_MAX_PANELS], values.T, strict=False)
        ]
        figure = Figure(
            "The log", "A break in a line is a gap.", draw(panels, ["logged"], columns=1)
        )
        table = Table("Channels", "", header, rows, labels=1)
        return Section("Data", [text, table, figure, self._gaps()])

    def _gaps(self) -> Table | str:
        missing = np.isnan(self._values).any(axis=1)
        gaps = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2)
        if not len(gaps):
            return "There are no gaps."
        longest = np.sort(np.argsort(gaps[:, 0] - gaps[:, 1], kind="stable")[:_MAX_GAPS])
        rows = []
        for first, end in gaps[longest].tolist():
            names = np.compress(np.isnan(self._values[first:end]).any(axis=0), self._captions)
            rows.append([Cell(self._when(first)), Cell(", ".join(names)), Cell(f"{end - first:,}")])
        caption = f"The {len(rows)} longest of {len(gaps):,}. " * (len(gaps) > len(rows))
        caption += "Nothing is learned across a gap."
        return Table("Gaps", caption, ["From", "Missing", "Steps"], rows, labels=2)

    def _responses(self) -> Section:
        if self._model.A is None:
            return Section("Step responses", ["There is no model."])
        mean, low, high = self._model.step_response()
        (at, unit), outputs = self._axis(np.arange(len(mean))), self._labels.outputs.count
        panels = [
            Panel(
                f"{self._captions[outputs + j]} → {self._captions[i]}",
                [Series("model", at, mean[:, i, j], low[:, i, j], high[:, i, j])],
                xlabel=unit,
                scale="linear",
            )
            for i, j in list(np.ndindex(mean.shape[1:]))[:_MAX_PANELS]
        ]
        svg = draw(panels, ["model"], columns=min(mean.shape[2], 3))
        caption = "The change of each reading after a step of one unit, with its 95% band."
        return Section("Step responses", [Figure("Step responses", caption, svg)])

    def _free_run(self) -> Section:
        run = self._run
        if isinstance(run, str):
            return Section("Free run", [run])
        panels = [
            self._panel(
                f"{caption}: a fit of {run.fit[i]:.0%}" if math.isfinite(run.fit[i]) else caption,
                run.start,
                {"model": run.predicted[:, i], "logged": self._logged.y[run.start :, i]},
            )
            for i, caption in enumerate(self._labels.captions("y")[:_MAX_PANELS])
        ]
        caption = (
            f"A second model was fitted without the last rows, at most {HELD_OUT_SHARE:.0%} of the "
            "log, and runs here on their inputs alone. Only its starting state is fitted to them. "
            "A fit of 100% is perfect, and 0% is no better than the mean. Loads that were not "
            "measured lower it, even for a true model."
        )
        svg = draw(panels, ["logged", "model"], columns=1)
        return Section("Free run", [Figure("Held-out rows", caption, svg)])

    def _panel(self, title: str, start: int, lines: dict[str, Array]) -> Panel:
        columns = list(lines.values())
        rows = outline(np.column_stack([start + np.arange(len(columns[0])), *columns]))
        at, unit = self._axis(rows[:, 0])
        series = [Series(label, at, rows[:, i]) for i, label in enumerate(lines, 1)]
        return Panel(title, series, xlabel=unit, scale="linear")

    def _axis(self, steps: Any) -> tuple[Array, str]:
        """In the largest unit of which there are several, since the ticks are whole numbers."""
        if not (dt := self._labels.dt):
            return steps, "steps"
        span = np.ptp(steps) * dt
        unit, size = next((each for each in _TIME_UNITS if span >= 5 * each[1]), ("ms", 1e-3))
        return steps * dt / size, unit

    def _skipped(self) -> int:
        return max(len(self._recording.values) - len(self._values), 0)

    def _when(self, step: int) -> str:
        start, dt = self._recording.start, self._labels.dt
        if start is None or dt is None:
            return f"step {step:,}"
        when = start + timedelta(seconds=(self._skipped() + step) * dt)
        return f"{when:%Y-%m-%d %H:%M:%S %Z}".strip()


def _gain(value: float, std: float) -> Cell:
    if not math.isfinite(value):
        return Cell("none", note="it integrates, or is unstable")
    return Cell(
        amount(value), interval=f"{amount(value - Z_95 * std)} to {amount(value + Z_95 * std)}"
    )
