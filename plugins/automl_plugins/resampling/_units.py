"""Splitting units, which are groups or copies of a row, with scikit-learn's splitters for rows."""

import warnings
from typing import Any

import numpy as np

from automl_core.api import AutoMLError, Split, Task

MOST_SPLITS = 10_000  # more is a slip: listing them would use up the memory or the budget


def check_count(name: str, value: Any, least: int, most: float = MOST_SPLITS) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise AutoMLError(f"Set {name} to a whole number from {least} to {most:,}; it is {value!r}.")


def unit_classes(task: Task) -> np.ndarray:
    """The class of each unit's first row; all the same for a regression."""
    firsts = np.unique(task.units, return_index=True)[1]
    return task.y[firsts] if task.is_classification else np.zeros(len(firsts), int)


def split_units(task: Task, splitter: Any, strata: np.ndarray) -> list[Split]:
    """The splitter sees one row for each unit."""
    with warnings.catch_warnings():  # a rare class is no fault here: the core checks the splits
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return [Split(np.flatnonzero(np.isin(task.units, test))) for _, test in splitter.split(strata, strata)]
