"""A row's place in time, from the columns that tell it."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Timeline:
    """A weighted sum of the time columns. It counts days since 1970 where they form a date.

    >>> Timeline(["day", "hour"], weights=[1, 1 / 24], origin=0.0).place([np.array([3.0]), np.array([12.0])])
    array([3.5])
    """

    names: list[Any]
    weights: list[float]
    origin: float
    by_month: bool = False  # whether the first two are a year and its month, which the calendar turns into days
    in_days: bool = False

    def place(self, parts: list[np.ndarray]) -> np.ndarray:
        """`parts` has each column's numbers, with dates in seconds. A row with a gap has no place: NaN."""
        parts = [np.where(np.isfinite(part), part, np.nan) for part in parts]
        if self.by_month:
            year, month, *rest = parts
            start = ((year - 1970) * 12 + month - 1).astype("timedelta64[M]") + np.datetime64(0, "M")
            parts = [(start - np.datetime64(0, "D")) / np.timedelta64(1, "D"), *rest]
        return self.origin + np.sum(np.array(parts).T * self.weights, axis=1)
