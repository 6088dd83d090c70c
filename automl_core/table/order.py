"""Whether the rows are in the order of a date. New rows may then come later, or from the same period."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from automl_core.model.statistics import SAMPLE_ROWS
from automl_core.parsing.column_names import named_like_id
from automl_core.parsing.columns.base import Reading
from automl_core.table.copies import Copies
from automl_core.table.timing import timeline_of

FEWEST_ROWS = 20
FEWEST_DATES = 5  # fewer leave too little to split forward
FEWEST_STEPS = 20  # from one date to another: by chance, 19 of 20 go the same way 4 times in 100,000
IN_ORDER = 0.95  # of the steps; late entries go the other way, and so does the start of another entity's rows
MOST_GAPS = 0.05
MOST_ENTITY_COLUMNS = 30  # each costs a sort
SMALLEST_STAMP = 19_000_101  # a day as one number; seconds since 1970 are larger still
_PART_NAMES = ("year|yr", "month|mo|mnth", "day", "hour|hr")
_STAMP_NAME = re.compile(r"(?i)(^|[\W_])(date|timestamp|time|ts)$")


def find_order(readings: dict[Any, Reading], y: np.ndarray, copies: Copies, groups: dict[Any, np.ndarray]) -> list[Any]:
    """The columns of the date by which the rows rise or fall, if any. `groups` has the user's groups by name."""
    for names in _candidates(readings) if len(y) >= FEWEST_ROWS else ():
        parts = [readings[name] for name in names]
        place = timeline_of(parts).place([part.parsed for part in parts])
        if not _can_split(place, y) or (names[0] in copies.differing and _parts_copies(place, copies)):
            continue
        dated = ~np.isnan(place)
        steps = np.diff(place[dated])
        if (steps >= 0).all() or (steps <= 0).all() or _mostly_one_way(steps):
            return names
        rows = np.flatnonzero(dated)[:SAMPLE_ROWS]
        for entity, codes in [*groups.items(), *islice(_entities(readings), MOST_ENTITY_COLUMNS)]:
            if entity not in names and _mostly_one_way(_steps_within(place[rows], codes[rows])):
                return names
    return []


def _candidates(readings: dict[Any, Reading]) -> Iterator[list[Any]]:
    """Dates; a year with its month, day and hour; and timestamps that are numbers."""
    yield from ([name] for name, reading in readings.items() if reading.column.kind == "date")
    numbers = [
        name for name, reading in readings.items() if reading.column.kind == "number" and not reading.column.monotone
    ]
    parts = []
    for pattern in _PART_NAMES:
        found = [name for name in numbers if re.fullmatch(pattern, str(name), re.IGNORECASE)]
        if not found:
            break
        parts.append(found[0])
    if len(parts) > 1:
        yield parts
    stamps = [name for name in numbers if _STAMP_NAME.search(str(name))]
    yield from ([name] for name in stamps if np.nanmin(readings[name].parsed) >= SMALLEST_STAMP)


def _entities(readings: dict[Any, Reading]) -> Iterator[tuple[Any, np.ndarray]]:
    for name in sorted(readings, key=named_like_id, reverse=True):
        kind, parsed = readings[name].column.kind, readings[name].parsed
        if kind == "category":
            yield name, parsed.positions
        elif kind == "number" and (parsed[:FEWEST_ROWS] == np.round(parsed[:FEWEST_ROWS])).all():
            yield name, parsed


def _can_split(place: np.ndarray, y: np.ndarray) -> bool:
    """Whether there are dates enough, and the early rows have something to teach."""
    gaps = np.isnan(place)
    dates = np.unique(place[~gaps])
    if gaps.mean() > MOST_GAPS or len(dates) < FEWEST_DATES:
        return False
    return bool(np.ptp(y[place <= dates[len(dates) // 3]]) > 0)


def _parts_copies(place: np.ndarray, copies: Copies) -> bool:
    """Whether near-copies lie far apart, as by the time of their export. A forward split would then divide them."""
    spans = pd.Series(place).groupby(copies.numbers).agg(["min", "max"]).diff(axis=1)["max"]
    return bool(spans[spans > 0].median() > (np.nanmax(place) - np.nanmin(place)) / 20)


def _mostly_one_way(steps: np.ndarray) -> bool:
    moves = steps[steps != 0]
    return len(moves) >= FEWEST_STEPS and max((moves > 0).mean(), (moves < 0).mean()) >= IN_ORDER


def _steps_within(place: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """From each row to the next of the same entity; or none, if few rows have such a one."""
    rows = np.argsort(entities, kind="stable")
    steps = np.diff(place[rows])[entities[rows][1:] == entities[rows][:-1]]
    return steps if len(steps) >= len(rows) / 4 else steps[:0]
