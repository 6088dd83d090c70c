"""The target's slowly moving level, for each entity. A model learns what is left once that is taken out.

Trees and kernels cannot follow a trend beyond their training rows, and a level can.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from automl_core.model.entities import Entities
from automl_core.parsing.schema import Encoded

# The level is a moving average. Over a whole year the seasons cancel, and stay for the model to learn.
YEAR = 364.5  # days: never holds one date twice
WEEK = 7.0
SHORTEST_FOR_A_YEAR = 1.15 * YEAR  # the first and the last window must differ enough to give a slope
WINDOWS_IN_A_SPAN = 4  # with less than a year, or with no dates
KNOTS_A_WINDOW = 4
MOST_KNOTS = 40
PRIOR_ROWS = 2.0  # an entity's window is drawn towards the movement of all entities, as by so many rows
LEAST_RATIO = 0.05  # of an entity's mean: a level near 0 would give huge ratios
LEAST_MEAN = 0.0025  # of the table's: an entity may have only zeros
PROPORTIONAL = 0.5  # errors that grow with at least this power of the level call for ratios, not differences


@dataclass(frozen=True)
class Level:
    """`curves` has a row for each entity and a last one for any other, with a value at each of `knots`."""

    entities: Entities
    knots: np.ndarray
    curves: np.ndarray
    slopes: np.ndarray  # beyond the last knot
    least: np.ndarray | None  # given where the target is divided by the level; otherwise that is subtracted
    centre: float

    @classmethod
    def fit(cls, data: Encoded, y: np.ndarray, entities: Entities, in_days: bool, as_ratio: bool) -> Self:
        """With the trend carried on."""
        time = _known_times(data, np.nanmax(_times(data)))
        entity = entities.numbers(data)
        counts = np.bincount(entity, minlength=entities.count + 1)
        means = np.where(counts, np.bincount(entity, y, len(counts)) / np.maximum(counts, 1), y.mean())
        if as_ratio:
            means = np.maximum(means, LEAST_MEAN * y.mean())
        relative = y / means[entity] if as_ratio else y - means[entity]
        knots, curves = _moving_averages(time, entity, len(counts), relative, _window(time, in_days))
        curves = curves * means[:, None] if as_ratio else curves + means[:, None]

        # An average stands at its window's middle, so each half's slope takes the curve out to that end.
        half = max(len(knots) // 2, 2)
        early = _slopes(knots[:half], curves[:, :half])
        late = _slopes(knots[-half:], curves[:, -half:])
        first = curves[:, 0] + early * (time.min() - knots[0])
        last = curves[:, -1] + late * (time.max() - knots[-1])
        knots = np.concatenate([[time.min()], knots, [time.max()]])
        least = LEAST_RATIO * means if as_ratio else None
        return cls(entities, knots, np.column_stack([first, curves, last]), late, least, float(y.mean()))

    def at(self, data: Encoded) -> np.ndarray:
        """Each row's level. One with no time counts as the latest."""
        time = _known_times(data, self.knots[-1])
        entity = self.entities.numbers(data)
        place = np.interp(time, self.knots, np.arange(len(self.knots)))
        before = np.minimum(place.astype(int), len(self.knots) - 2)
        start = self.curves[entity, before]
        level = start + (place - before) * (self.curves[entity, before + 1] - start)
        level += self.slopes[entity] * np.maximum(time - self.knots[-1], 0)
        return level if self.least is None else np.maximum(level, self.least[entity])

    def remove(self, y: np.ndarray, level: np.ndarray) -> np.ndarray:
        """What is left has the target's own mean, so that a family's settings mean the same."""
        return y - level + self.centre if self.least is None else y / level * self.centre

    def restore(self, rest: np.ndarray, level: np.ndarray) -> np.ndarray:
        return rest + level - self.centre if self.least is None else rest * level / self.centre


def grows_with_level(y: np.ndarray, level: np.ndarray) -> bool:
    """Whether the rows at the higher levels stray further from them, about in proportion."""
    high = level > np.median(level)
    if y.min() < 0 or not high.any() or level[~high].mean() <= 0:
        return False
    errors = np.abs(y - level)
    growth = (level[high].mean() / level[~high].mean()) ** PROPORTIONAL
    return bool(errors[high].mean() > growth * errors[~high].mean())


def _times(data: Encoded) -> np.ndarray:
    assert data.time is not None
    return data.time


def _known_times(data: Encoded, latest: float) -> np.ndarray:
    return np.nan_to_num(_times(data), nan=latest)


def _window(time: np.ndarray, in_days: bool) -> float:
    span = float(np.ptp(time))
    if in_days and span >= SHORTEST_FOR_A_YEAR:
        return YEAR
    window = span / WINDOWS_IN_A_SPAN or 1.0
    for period in (WEEK, 1.0) if in_days else ():
        if window >= period:
            return round(window / period) * period
    return window


def _moving_averages(
    time: np.ndarray, entity: np.ndarray, n_entities: int, values: np.ndarray, window: float
) -> tuple[np.ndarray, np.ndarray]:
    """The windows' mean times, and each entity's mean in each window. A window holds its end, and not its start."""
    stamps = np.sort(pd.unique(time))
    step = np.median(np.diff(stamps)) if len(stamps) > 1 else 0.0
    first_end = min(stamps[0] + max(window - step, 0), stamps[-1])
    count = int(np.clip(KNOTS_A_WINDOW * (stamps[-1] - first_end) / window + 2, 2, MOST_KNOTS))
    ends = np.linspace(first_end, stamps[-1], count)
    edges = np.unique([*(ends - window), *ends])
    cells = entity * (len(edges) + 1) + np.searchsorted(edges, time)

    def window_sums(addends: np.ndarray | None) -> np.ndarray:
        up_to_edge = np.bincount(cells, addends, n_entities * (len(edges) + 1)).reshape(n_entities, -1).cumsum(axis=1)
        return up_to_edge[:, np.searchsorted(edges, ends)] - up_to_edge[:, np.searchsorted(edges, ends - window)]

    rows = window_sums(None)
    has_rows = rows.any(axis=0)
    rows = rows[:, has_rows]
    sums = window_sums(values)[:, has_rows]
    knots = window_sums(time - stamps[0])[:, has_rows].sum(axis=0) / rows.sum(axis=0) + stamps[0]
    of_all = sums.sum(axis=0) / rows.sum(axis=0)
    return np.clip(knots, stamps[0], stamps[-1]), (sums + PRIOR_ROWS * of_all) / (rows + PRIOR_ROWS)


def _slopes(knots: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Of each curve's least-squares line."""
    centred = knots - knots.mean()
    if np.isclose(knots[0], knots[-1], rtol=1e-9):
        return np.zeros(len(curves))
    return curves @ centred / (centred @ centred)
