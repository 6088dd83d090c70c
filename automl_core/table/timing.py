"""A table's time columns, and each row's place in time."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Reading
from automl_core.parsing.dates import DAYS_A_YEAR, SECONDS_A_DAY
from automl_core.parsing.frames import take_columns
from automl_core.parsing.inference import infer_kind
from automl_core.parsing.schema import DATE_KINDS, NUMERIC_KINDS, Schema
from automl_core.parsing.spelling import Spelling
from automl_core.parsing.text import level_name
from automl_core.parsing.timeline import Timeline
from automl_core.table.rows import Rows, read_strictly, refuse_gaps

CLOCK_SIZES = (24, 60, 60)
OUTLIER_FRACTION = 0.01
YEARS = (1000, 3000)
_COMPACT_DATE = re.compile(r"(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
SHORTEST_MONTH = 28.0
SHORTEST_DAY = 23 / 24  # when the clocks go forward


def named_time(rows: Rows, features: dict[Any, Reading], spelling: Spelling, options: Options) -> list[Reading]:
    """The columns that the user named. Those that are features too are not read again."""
    readings = []
    for name in options.time_columns:
        cells, reading = rows.cells[name], features.get(name)
        if reading is None or reading.column.kind not in (*NUMERIC_KINDS, *DATE_KINDS) or reading.n_strays:
            reading = read_strictly(cells, _time_kind(cells, options), spelling, options)
        refuse_gaps(cells, ~np.isfinite(reading.parsed), "time")
        readings.append(reading)
    return readings


def infer_time_kinds(rows: Rows, options: Options) -> dict[Any, str]:
    """The first time column is a date if its whole numbers all spell one, as 200501 and 20050131 do."""
    for name in options.time_columns[:1]:
        cells = rows.cells[name]
        if name not in options.types and all(_COMPACT_DATE.fullmatch(level_name(cell)) for cell in cells.distinct[1]):
            return {name: "date"}
    return {}


def _time_kind(cells: Cells, options: Options) -> str:
    for kind in (options.types.get(cells.name), infer_kind(cells)):
        if kind in ("number", "duration", "date"):
            return kind
    return "number" if all(word.isdigit() for word in cells.words) else "date"  # months may be written 01


def time_like(rows: Rows, features: dict[Any, Reading], schema: Schema) -> list[Reading]:
    """A schema's time columns; or its calendar, if it is a copy without time. `features` are not read again."""
    time_only = {column.name for column in schema.time_only or ()}
    readings = []
    for column in schema.get_time_formats():
        if column.name in features and column.name not in time_only:
            readings.append(features[column.name])
        else:
            cells = Cells(take_columns(rows.frame, [column.name])[0])
            readings.append(Reading(cells, column, column.read(cells)))
    return readings


def describe_time_outlier(readings: list[Reading]) -> str | None:
    """A few rows far from all others, as those with a mistyped year are, would decide every trend."""
    time = timeline_of(readings).place([reading.parsed for reading in readings])
    low, high = np.nanquantile(time, [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION], method="nearest")
    is_outlier = (time < low - 2 * (high - low)) | (time > high + 2 * (high - low))
    is_between = ~is_outlier & ((time < low - (high - low)) | (time > high + (high - low)))  # a long tail is none
    if low == high or not is_outlier.any() or is_between.any():
        return None
    return str(readings[0].cells.error(int(is_outlier.argmax()), "lies far outside the period of the other rows."))


def time_ranks(readings: list[Reading]) -> np.ndarray:
    """Each row's rank among the distinct times. A row with none takes that of the row above."""
    frame = pd.DataFrame(dict(enumerate(reading.parsed for reading in readings))).ffill().bfill()
    return frame.groupby(list(frame.columns)).ngroup().to_numpy()


@dataclass(frozen=True)
class _Part:
    name: Any
    kind: str
    values: np.ndarray  # distinct and sorted

    @classmethod
    def of(cls, reading: Reading) -> _Part:
        return cls(reading.column.name, reading.column.kind, np.unique(reading.parsed[np.isfinite(reading.parsed)]))

    def is_within(self, low: float, high: float) -> bool:
        """Whether it holds whole numbers in this range."""
        fits = (low <= self.values) & (self.values <= high) & (self.values % 1 == 0)
        return bool(len(fits) and fits.all())

    @property
    def is_month(self) -> bool:
        """Quarters and weeks may look the same."""
        name = str(self.name).lower()
        return self.is_within(1, 12) and (self.values[-1] > 4 or name.startswith("m")) and "week" not in name

    @property
    def step(self) -> float:
        return float(np.diff(self.values).min()) if len(self.values) > 1 else 1.0


def timeline_of(readings: list[Reading]) -> Timeline:
    """Each column divides the step of the one before, as hours divide a day."""
    parts = [_Part.of(reading) for reading in readings]
    start, step = _start(parts)
    weights, origin = list(start.weights), start.origin
    clock = list(CLOCK_SIZES) if start.in_days and SHORTEST_DAY <= step <= 1 else []
    step = 1.0 if clock else step
    for part in parts[len(start.names) :]:
        if clock and part.kind == "duration" and part.values.max(initial=0) <= SECONDS_A_DAY:
            low, size = 0.0, float(SECONDS_A_DAY)
        elif clock and part.is_within(0, clock[0]):
            low, size = 0.0, clock.pop(0)
        else:
            low, size = float(part.values[0]), float(np.ptp(part.values)) + part.step
        weights.append(step / size)
        origin -= low * weights[-1]
        step = weights[-1] * min(part.step, 1.0)
    return Timeline([part.name for part in parts], weights, origin, start.by_month, start.in_days)


def _start(parts: list[_Part]) -> tuple[Timeline, float]:
    """The timeline of the first columns, as far as they form a date, and its smallest step."""
    first, names = parts[0], [part.name for part in parts]
    if first.kind in DATE_KINDS:
        return Timeline(names[:1], [1 / SECONDS_A_DAY], 0.0, in_days=True), first.step / SECONDS_A_DAY
    if len(parts) == 1 or not first.is_within(*YEARS):
        return Timeline(names[:1], [1.0], 0.0), first.step
    if not parts[1].is_month:
        return Timeline(names[:1], [DAYS_A_YEAR], -1970 * DAYS_A_YEAR, in_days=True), DAYS_A_YEAR
    if len(parts) > 2 and parts[2].is_within(1, 31):
        return Timeline(names[:3], [1.0, 1.0], -1.0, by_month=True, in_days=True), 1.0
    return Timeline(names[:2], [1.0], 0.0, by_month=True, in_days=True), SHORTEST_MONTH
