"""A column's rows in a few named bands: its commonest levels, or ranges of about equal size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl_core.api import figure
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.schema import DATE_KINDS, NUMERIC_KINDS
from automl_core.parsing.strings import Strings

BANDED_KINDS = ("category", *NUMERIC_KINDS, *DATE_KINDS)
MISSING = "missing"
FOUR_DIGITS = 10_000  # a column that stays under this may hold years, which take no comma


@dataclass(frozen=True, eq=False)
class Band:
    name: str
    rows: np.ndarray  # positions, in the order of their values

    @property
    def middle_row(self) -> int:
        return int(self.rows[len(self.rows) // 2])


@dataclass(frozen=True, eq=False)
class ReadColumn:
    """Some cells of a column of one of BANDED_KINDS, as the model reads them."""

    column: Column
    values: np.ndarray | Strings

    @classmethod
    def of(cls, column: Column, frame: pd.DataFrame) -> ReadColumn:
        return cls(column, column.read(Cells(frame[column.name])))

    def written(self, row: int) -> str:
        if isinstance(self.values, Strings):
            return self.values.values[self.values.positions[row]] or MISSING
        return written(self.column, self.values[row])

    def bands(self, count: int) -> list[Band]:
        """At most `count` levels, commonest first; or as many ranges, rising, and then any gaps."""
        if isinstance(self.values, Strings):
            sizes = np.bincount(self.values.positions)
            commonest = np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]
            levels = [np.flatnonzero(self.values.positions == level) for level in commonest]
            return [Band(self.written(int(rows[0])), rows) for rows in levels]
        gaps = np.flatnonzero(~np.isfinite(self.values))
        bands = [Band(self._range_name(rows), rows) for rows in _ranges(self.values, count)]
        return [*bands, Band(MISSING, gaps)] if len(gaps) else bands

    def _range_name(self, rows: np.ndarray) -> str:
        low = self.written(rows[0])
        high = self.written(rows[-1])
        return low if low == high else f"{low} to {high}"


def _ranges(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    """Equal values stay together, in the range where their middle rank falls."""
    rows = np.flatnonzero(np.isfinite(numbers))
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    sizes = np.unique(numbers[rows], return_counts=True)[1]
    middle_ranks = np.cumsum(sizes) - sizes / 2
    ranges = middle_ranks * count // len(rows) if len(sizes) > count else np.arange(len(sizes))
    range_of_row = np.repeat(ranges, sizes)
    return [rows[range_of_row == number] for number in np.unique(ranges)]


def written(column: Column, value: float) -> str:
    """A number as its column shows it. Dates and durations come in seconds.

    >>> from automl_core.parsing.columns.date import DateColumn
    >>> written(NumberColumn("built"), 1950.0), written(DateColumn("sold"), 86_400.0)
    ('1950', '1970-01-02')
    """
    if not np.isfinite(value):
        return MISSING
    if column.kind == "boolean":
        return "true" if value else "false"
    if column.kind in DATE_KINDS:
        stamp = column.to_array(np.array([value]))[0]
        return np.datetime_as_string(stamp, "m").removesuffix("T00:00").replace("T", " ")
    if column.kind == "duration":
        return str(pd.Timedelta(seconds=round(value))).removeprefix("0 days ").removesuffix(" 00:00:00")
    assert isinstance(column, NumberColumn)
    if column.units == ("%",):
        return f"{figure(100 * value)}%"
    return figure(value).replace(",", "") if max(column.largest, abs(value)) < FOUR_DIGITS else figure(value)
