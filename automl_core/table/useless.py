"""Columns that say nothing about a new row. A pattern only nominates a row id, and held-out loss decides."""

import re
from itertools import takewhile
from string import digits

import numpy as np
import pandas as pd

from automl_core.parsing.cells import SAMPLE_ROWS
from automl_core.parsing.column_names import ID_NAME, ROW_NAME, named_like_id
from automl_core.parsing.columns.base import Reading
from automl_core.parsing.columns.text import NEARLY_ALL_DISTINCT
from automl_core.parsing.strings import Strings
from automl_core.table.probe import Probe

ROW_ID = "a row id"
USELESS = ("empty", "constant", ROW_ID)
FEWEST_ROWS = 20  # fewer values are often all distinct, or in order, by chance
ROUNDING = 8 * np.finfo(float).eps  # what a few sums can leave, as a share of the value
SPARSEST = 1.6  # the numbers that a counter spans for each row, after a third of the rows went to a test set
MAX_UNSORTED_FRACTION = 0.1
MIN_TINY_FRACTION = 0.06  # in a sorted sample, 16% or more of the steps are under a quarter of the median
MOST_RUNS = 10  # a counter that starts again more often counts within an entity or a cycle, which is a measure
_TIME_NAME = re.compile(r"(?i)year|month|week|day|hour|minute|cycle")
_HASH = re.compile(r"\{?[0-9a-f-]{8,}\}?|[0-9A-F-]{8,}")
_TOKEN = re.compile(r"[0-9A-Za-z_+/=-]{16,}")


def helps_prediction(reading: Reading, probe: Probe, y: np.ndarray, has_classes: bool) -> bool:
    """For a column that looks like a row id."""
    name, values = reading.column.name, reading.parsed
    if isinstance(values, Strings):  # by length first, so that a counter keeps its order
        sampled = [values.values[index] for index in values.positions[probe.rows]]
        ranks = np.zeros(len(y))
        ranks[probe.rows[np.lexsort((sampled, list(map(len, sampled))))]] = np.arange(len(sampled))
        values, is_named, is_row_number = ranks, True, True
    else:
        is_named = named_like_id(name)
        is_row_number = bool(ID_NAME.search(str(name)) or (is_named and np.nanmin(values) <= 1))
    # Rows that were numbered after sorting by the target leak it, so their held-out loss is no evidence.
    rows = np.sort(probe.rows) if isinstance(reading.parsed, Strings) else np.arange(len(y))
    orders = (rows, rows[np.argsort(values[rows], kind="stable")])
    if is_row_number and any(is_sorted_target(y[order], has_classes) for order in orders):
        return False
    return probe.is_informative(values, forward=is_named)  # new rows get new ids, so an id must help beyond its range


def is_sorted_target(y: np.ndarray, has_classes: bool) -> bool:
    """Whether the targets were sorted, all together or in batches."""
    steps = np.diff(y)
    if has_classes:
        changes_by_chance = len(steps) * (1 - ((np.bincount(y) / len(y)) ** 2).sum())
        return bool(np.count_nonzero(steps) < max(len(np.unique(y)), MAX_UNSORTED_FRACTION * changes_by_chance))
    steps *= 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    # A sorted sample has many tiny steps up and none down. A trend has hardly any, or with noise some of each.
    is_tiny = np.abs(steps) <= np.median(np.abs(steps)) / 4
    tiny_up, tiny_down = np.mean(is_tiny & (steps >= 0)), np.mean(is_tiny & (steps < 0))
    is_one_way = (steps < 0).sum() <= MAX_UNSORTED_FRACTION * np.count_nonzero(steps)
    return bool(is_one_way and tiny_up > max(4 * tiny_down, MIN_TINY_FRACTION))


def why_useless(reading: Reading) -> str | None:
    """One of USELESS, or None. ROW_ID only says that the column looks like one."""
    parsed, column = reading.parsed, reading.column
    if isinstance(parsed, Strings):
        return _why_strings_are_useless(parsed, column.name, column.kind)
    present = np.isfinite(parsed).reshape(len(parsed), -1).all(axis=1)
    values = parsed if present.all() else parsed[present]
    if not len(values):
        return "empty"
    low, high = values.min(axis=0), values.max(axis=0)
    if present.all() and np.all(high - low <= ROUNDING * np.abs(high)):
        return "constant"
    return ROW_ID if column.kind == "number" and _numbers_are_ids(values, column.name) else None


def _numbers_are_ids(numbers: np.ndarray, name: object) -> bool:
    if len(numbers) < FEWEST_ROWS or (numbers[:FEWEST_ROWS] % 1).any() or (numbers != np.round(numbers)).any():
        return False
    if not named_like_id(name):
        return not _TIME_NAME.search(str(name)) and (_counts_rows(numbers) or _counts_rows(numbers[::-1]))
    n_distinct = len(pd.unique(numbers))
    # The index of joined tables repeats its numbers, and they may have been shuffled since.
    could_be_index = numbers.min() <= 1 and n_distinct >= FEWEST_ROWS and _is_dense(numbers, n_distinct)
    is_index = could_be_index and bool(ROW_NAME.fullmatch(str(name)))
    return n_distinct == len(numbers) or is_index or _counts_rows(numbers)


def _is_dense(numbers: np.ndarray, n_distinct: int) -> bool:
    return bool(np.ptp(numbers) < SPARSEST * n_distinct)


def _counts_rows(numbers: np.ndarray) -> bool:
    """Whether the numbers rise from row to row, in one run or in a few, as they do where tables were joined."""
    restarts = np.flatnonzero(np.diff(numbers) <= 0) + 1
    if len(restarts) >= min(MOST_RUNS, len(numbers) // FEWEST_ROWS):
        return False
    if len(pd.unique(numbers)) == len(numbers):
        return _is_dense(numbers, len(numbers))
    runs = np.split(numbers, restarts)
    is_cycle = len(runs) > 2 and len({run[-1] for run in runs[:-1]}) == 1 and runs[-1][-1] <= runs[0][-1]
    return not is_cycle and all(_is_dense(run, len(run)) for run in runs)


def _why_strings_are_useless(strings: Strings, name: object, kind: str) -> str | None:
    counts = np.bincount(strings.positions, minlength=len(strings.values))
    n_rows = len(strings.positions)
    if counts.max() == n_rows:
        return "constant" if strings.values[counts.argmax()] else "empty"
    values = list(filter(None, strings.values))
    n_present = n_rows - (counts[strings.values.index("")] if "" in strings.values else 0)
    if kind == "tags" or n_present < n_rows / 2 or len(values) < max(FEWEST_ROWS, NEARLY_ALL_DISTINCT * n_present):
        return None
    return ROW_ID if _strings_are_ids(values, name) else None


def _strings_are_ids(values: list[str], name: object) -> bool:
    """Whether distinct strings, less what they all share, are a counter or random."""
    start = _shared_length(values)
    first = [value[start:] for value in values[:SAMPLE_ROWS]]
    end = _shared_length([value[::-1] for value in first])
    first = [value[: len(value) - end] for value in first]
    if all(value.isdecimal() for value in first):
        middles = (value[start : len(value) - end] for value in values)
        numbers = np.array([float(middle) for middle in middles if middle.isdecimal()])
        return named_like_id(name) or _is_dense(numbers, len(numbers)) or bool((np.diff(numbers) > 0).all())
    if len({len(value) for value in first}) > 1:
        return False
    return all(map(_HASH.fullmatch, first)) or (all(map(_TOKEN.fullmatch, first)) and _are_random(first))


def _shared_length(values: list[str]) -> int:
    """Of the start that all values share, less its last digits, which may belong to a counter."""
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(min(values), max(values), strict=False))
    return len("".join(character for character, _ in shared).rstrip(digits))


def _are_random(tokens: list[str]) -> bool:
    """In a code, each place has its own few characters. In a random token, most places draw on letters and digits."""
    mixed = [any(map(str.isdigit, place)) and any(map(str.isalpha, place)) for place in zip(*tokens, strict=True)]
    return sum(mixed) > 0.75 * len(mixed)
