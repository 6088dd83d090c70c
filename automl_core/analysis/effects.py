"""Partial dependence: the mean prediction when one column is set to each of its usual values."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from automl_core.analysis.bands import MISSING, ReadColumn
from automl_core.analysis.variants import predict_variants
from automl_core.api import Task
from automl_core.model.predictor import Model
from automl_core.parsing.columns.base import Column

MOST_EFFECTS = 6
POINTS = 10  # the middles of the deciles, from the 5th percentile to the 95th
LEVELS = 8  # as many names as a small plot has room for
LEAST_SHARE = 0.01  # of the rows: a rarer value is not a usual one
ROWS_FOR_VALUES = 5000  # they place a decile to within a percentile or two
ROWS = (12, 300)  # all values meet the same rows, so few give the shape, and more only the level


@dataclass(frozen=True, eq=False)
class Effect:
    column: str
    names: list[str]  # of the values
    positions: np.ndarray | None  # of the values along a line; None for levels
    outputs: np.ndarray  # for each value: the mean prediction, or a row of mean probabilities


def partial_dependence(model: Model, task: Task, columns: list[Column], prediction_count: float) -> list[Effect]:
    """Of the first columns that have several usual values. Each is a real cell, so a user's pipeline can read it."""
    sample = _sample(task)
    frame = task.frame.take(sample)
    usual = list(islice(_with_usual_values(frame, columns), MOST_EFFECTS))
    if not usual:
        return []
    cells = [(column.column.name, lender) for column, lenders in usual for lender in lenders]
    rows = _spread_evenly(task.y[sample], min(int(np.clip(prediction_count / len(cells), *ROWS)), len(frame)))
    outputs = predict_variants(model, frame, rows, [(name, np.full(len(rows), lender)) for name, lender in cells])
    weights = None if task.weights is None else task.weights[sample[rows]]
    means = np.average(outputs, axis=1, weights=weights)
    by_column = np.split(means, np.cumsum([len(lenders) for _, lenders in usual])[:-1])
    return [_effect(column, lenders, its) for (column, lenders), its in zip(usual, by_column, strict=True)]


def has_effects(task: Task, columns: list[Column]) -> bool:
    return any(_with_usual_values(task.frame.take(_sample(task)), columns))


def _sample(task: Task) -> np.ndarray:
    return np.random.default_rng(task.seed).choice(task.n_rows, min(task.n_rows, ROWS_FOR_VALUES), replace=False)


def _with_usual_values(frame: pd.DataFrame, columns: list[Column]) -> Iterator[tuple[ReadColumn, list[int]]]:
    for column in columns:
        read = ReadColumn.of(column, frame)
        lenders = _usual_rows(read, len(frame))
        if len(lenders) > 1:
            yield read, lenders


def _usual_rows(column: ReadColumn, n_rows: int) -> list[int]:
    """A row for each of the column's usual values."""
    if column.column.kind == "category":
        bands = column.bands(LEVELS)
    else:
        bands = [band for band in column.bands(POINTS) if band.name != MISSING]
    return [band.middle_row for band in bands if len(band.rows) >= LEAST_SHARE * n_rows]


def _spread_evenly(y: np.ndarray, count: int) -> np.ndarray:
    """Rows from all along the target's range, so that their mean is near the table's even if they are few."""
    return np.argsort(y, kind="stable")[((np.arange(count) + 0.5) * len(y) / count).astype(int)]


def _effect(column: ReadColumn, rows: list[int], outputs: np.ndarray) -> Effect:
    is_line = isinstance(column.values, np.ndarray) and len(rows) > 2
    positions = np.asarray(column.values[np.array(rows)]) if is_line else None
    return Effect(str(column.column.name), [column.written(row) for row in rows], positions, outputs)
