"""How far beyond the training period a model has been tested, and how its errors grow from there."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

CLEAR_GROWTH = 1.25  # of the mean error, from the nearer half of the tested horizons to the farther


@dataclass(frozen=True)
class Horizon:
    last_time: float
    span: float  # of the training period
    tested: float  # the longest horizon of the forward splits
    scale: float  # so far beyond `tested`, the variance of an error has doubled

    @classmethod
    def fit(cls, time: np.ndarray, horizons: np.ndarray, errors: np.ndarray) -> Self | None:
        """`horizons` and absolute `errors` are those of the out-of-fold rows. None if no row was tested ahead."""
        span, tested = float(np.nanmax(time) - np.nanmin(time)), float(np.nanmax(horizons, initial=0))
        if not span or not tested:
            return None
        is_far = horizons > tested / 2
        grows = not is_far.all() and errors[is_far].mean() > CLEAR_GROWTH * errors[~is_far].mean()
        # Even where errors do not grow, a slope that was fitted to one span is in doubt over the next.
        return cls(float(np.nanmax(time)), span, tested, tested if grows else span)

    def compute_widening(self, time: np.ndarray) -> np.ndarray:
        """The factor for each row's prediction interval."""
        return np.hypot(1, np.nan_to_num(time - self.last_time - self.tested).clip(0) / self.scale)

    def find_far_rows(self, time: Any) -> np.ndarray:
        return time > self.last_time + self.span

    def warn_of_far_rows(self, column: Any, time: Any) -> None:
        if row_count := np.count_nonzero(self.find_far_rows(time)):
            warnings.warn(
                f"In {row_count:,} rows, {column!r} lies further beyond the training period than that period is long, "
                "and the model extrapolates its trend to them. Check those values, or refit on recent rows.",
                stacklevel=5,
            )
