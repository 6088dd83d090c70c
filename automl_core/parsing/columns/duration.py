"""Durations and times of day."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from automl_core.parsing.cells import Cells, Converted
from automl_core.parsing.columns.base import Reading
from automl_core.parsing.columns.scalar import ScalarColumn, is_parsed_by
from automl_core.parsing.dates import SECONDS_A_DAY, parse_clock
from automl_core.parsing.spelling import Spelling
from automl_core.parsing.text import lower_name
from automl_core.parsing.values import quantity

MAX_HOURS_RATIO = 3  # a:b is in minutes if, in hours, it would be so many times the longest unambiguous duration
_TIMEDELTA_TYPES = (dt.timedelta, np.timedelta64)
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(-?)(\d+:.*)?")
_TWO_FIELDS = re.compile(r"(-?)(\d+):([0-5]\d)([.,]\d+)?")


class Duration(NamedTuple):
    seconds: float
    is_ambiguous: bool = False  # a:b, taken as hours and minutes here, may be minutes and seconds


def parse_duration(cell: Any) -> Duration | None:
    """A timedelta, or text such as "1 day, 2:30:00" or "4:29 PM"."""
    if isinstance(cell, _TIMEDELTA_TYPES):
        return Duration(pd.Timedelta(cell).total_seconds())
    text = lower_name(cell)
    if text.count(":") == 1 and (match := _TWO_FIELDS.fullmatch(text)):
        minus, first, second, fraction = match.groups("")
        seconds = (int(first) * 60 + float(second + fraction.replace(",", "."))) * (-1 if minus else 1)
        return Duration(seconds) if fraction else Duration(seconds * 60, is_ambiguous=True)
    if clock := parse_clock(text):
        return Duration(clock[0])
    match = _DURATION.fullmatch(text)
    if match is None or not (match[1] or match[3]):
        return None
    days, minus, time = match.groups("")
    clock = parse_clock(time or "0:00")
    return Duration(int(days or 0) * SECONDS_A_DAY + (-clock[0] if minus else clock[0])) if clock else None


@dataclass(kw_only=True)
class DurationColumn(ScalarColumn):
    """Durations become seconds. A plain number is taken to be seconds already."""

    kind: str = "duration"
    in_minutes: bool | None = None  # whether a:b is minutes and seconds; None if training had no such cell
    largest: float = 0.0  # of the unambiguous cells in training

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        return is_parsed_by(cells, parse_duration)

    @classmethod
    def fit(cls, cells: Cells, explicit: Spelling, fallback: Spelling) -> Reading:
        column = cls(cells.name)
        if cells.is_typed:
            column.largest = float(np.nanmax(np.abs(column.read(cells)), initial=0))
            return column._parse_training_rows(cells)
        durations = list(filter(None, cells.map_distinct(parse_duration)))
        column.units = column._find_units(cells)
        column.largest = max((abs(seconds) for seconds, is_ambiguous in durations if not is_ambiguous), default=0.0)
        if ambiguous := [abs(seconds) for seconds, is_ambiguous in durations if is_ambiguous]:
            column.in_minutes = column._is_too_long(max(ambiguous))
        return column._parse_training_rows(cells)

    def _is_too_long(self, seconds: float) -> bool:
        """Whether a:b, as hours, is neither a time of day nor like the other durations."""
        return 25 <= seconds / 3600 < 60 or 0 < MAX_HOURS_RATIO * self.largest < seconds

    def convert(self, cells: Cells) -> Converted:
        if cells.dtype.kind == "m":
            return Converted(cells.series.dt.total_seconds().to_numpy(float, na_value=np.nan))
        return cells.convert(self._to_seconds, parse_duration)

    def _to_seconds(self, cell: Any, duration: Duration | None) -> float | None:
        if duration:
            in_minutes = self._is_too_long(abs(duration.seconds)) if self.in_minutes is None else self.in_minutes
            return duration.seconds / 60 if duration.is_ambiguous and in_minutes else duration.seconds
        text = lower_name(cell)
        if not text:
            return np.nan
        if (parts := quantity(text)) and not parts.unit:
            return parts.under(".")
        timedelta = pd.to_timedelta(text, errors="coerce")  # such as "5 min"
        return None if timedelta is pd.NaT else timedelta.total_seconds()
