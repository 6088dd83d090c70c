"""Shapley values of any function of a frame, against a background of rows.

The shap library would bring numba and seconds of import, and its maskers want arrays of numbers, not raw frames.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any, Self

import numpy as np
import pandas as pd

from automl_core.parsing.frames import take_columns

Predict = Callable[[pd.DataFrame], np.ndarray]

PREDICTIONS_A_ROW = 1300  # 100 rows then take 4 s at 30 microseconds a prediction
MOST_EXACT_COLUMNS = 6  # which have 64 coalitions
BACKGROUND_ROWS = 32  # twice as many came no nearer to the values against all training rows
BACKGROUND_CELLS = 3200  # each costs two predictions a row, so a wide table gets fewer rows
FEWEST_BACKGROUND_ROWS = 4
BACKGROUND_DRAWS = 16  # the best of these has a mean prediction about ten times nearer than one draw has
BATCH_CELLS = 1_000_000  # bounds the memory
LARGEST_EXACT_FLOAT = 2**53  # larger whole numbers, such as ids, would merge
ROUNDING = 1e-12  # of the prediction. Arithmetic on a batch can differ by so much from one of its rows to the next


def choose_background(sample: Callable[[int, int], pd.DataFrame], predict: Predict, mean: np.ndarray) -> pd.DataFrame:
    """Of several draws of `sample(n, seed)`, the one whose mean prediction is nearest to `mean`, that of training."""
    n_columns = sample(1, 0).shape[1]
    size = int(np.clip(BACKGROUND_CELLS // n_columns, FEWEST_BACKGROUND_ROWS, BACKGROUND_ROWS))
    draws = [sample(size, seed) for seed in range(BACKGROUND_DRAWS)]
    predictions = np.asarray(predict(pd.concat(draws, ignore_index=True)))
    means = predictions.reshape(BACKGROUND_DRAWS, size, -1).mean(axis=1)
    return draws[int(np.linalg.norm(means - mean, axis=1).argmin())]


def explain(
    predict: Predict, rows: pd.DataFrame, background: pd.DataFrame, output: int | np.ndarray = 0
) -> pd.DataFrame:
    """What each column of `background` adds to each row's prediction, and last `base`, the background's mean one.

    If `predict` gives several columns, `output` is the one to explain: for all rows, or for each.

    >>> rows = pd.DataFrame({"a": [3.0], "b": [5.0]})
    >>> explain(lambda frame: frame.a * frame.b, rows, pd.DataFrame({"a": [1.0], "b": [1.0]}))
         a    b  base
    0  6.0  8.0   1.0
    """
    names = list(background.columns)
    given = dict(zip(names, take_columns(rows, names), strict=True))
    plan = _Coalitions(len(background), len(names)) if len(names) <= MOST_EXACT_COLUMNS else _Walks.of(background)
    outputs = np.broadcast_to(output, len(rows))
    of_background = _outputs(predict, background)
    of_rows = _outputs(predict, rows)  # in one call, as the user makes it, so that the sums match to the last digits
    explained = np.empty((len(rows), len(names) + 1))
    step = max(BATCH_CELLS // (max(plan.size, 1) * len(names)), 1)
    for start in range(0, len(rows), step):
        batch = slice(start, start + step)
        chosen = outputs[batch]
        whole = of_rows[batch][np.arange(len(chosen)), chosen]
        empty = of_background.T[chosen]
        cells = {name: _joined(given[name].iloc[batch], background[name]) for name in names}
        values = plan.values(empty, _predict_mixed(predict, plan, cells, chosen), whole)
        scale = np.maximum(np.abs(whole), np.abs(empty).max(axis=1))
        values[np.abs(values) < ROUNDING * scale[:, None]] = 0
        explained[batch] = np.column_stack([values, empty.mean(axis=1)])
    return pd.DataFrame(explained, index=rows.index, columns=pd.Index(_with_base(names), tupleize_cols=False))


def _with_base(names: list[Any]) -> list[Any]:
    """`base` is always ours, so a user's column of that name is marked."""
    marked = "base"
    while marked in names:
        marked += " (column)"
    return [*(marked if name == "base" else name for name in names), "base"]


def _outputs(predict: Predict, frame: pd.DataFrame) -> np.ndarray:
    return np.column_stack([np.asarray(predict(frame), dtype=float)])


def _joined(own: pd.Series, background: pd.Series) -> pd.Series:
    """The rows' cells and then the background's, each as it was given."""
    if own.dtype.kind == "m":
        background = pd.to_timedelta(background)
    elif own.dtype.kind == "M":
        zone = getattr(own.dtype, "tz", None)
        background = pd.to_datetime(background).dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    elif own.dtype.kind in "iu" and (own.abs() > LARGEST_EXACT_FLOAT).any():
        own = own.astype(object)
    return pd.concat([own, background], ignore_index=True)


def _predict_mixed(
    predict: Predict, plan: _Coalitions | _Walks, cells: dict[Any, pd.Series], chosen: np.ndarray
) -> np.ndarray:
    """The chosen output for each row (down) under each of the plan's mixes (across)."""
    predictions = np.empty(len(chosen) * plan.size)
    step = max(BATCH_CELLS // len(cells), 1)
    for start in range(0, len(predictions), step):
        places = np.arange(start, min(start + step, len(predictions)))
        row, mix = np.divmod(places, plan.size)
        other, is_own = plan.mixes(mix)
        sources = np.where(is_own.T, row, len(chosen) + other)
        mixed = {name: cells[name].array.take(source) for name, source in zip(cells, sources, strict=True)}
        predictions[places] = _outputs(predict, pd.DataFrame(mixed))[np.arange(len(places)), chosen[row]]
    return predictions.reshape(len(chosen), plan.size)


# A plan numbers its mixes of a row with the background. `mixes` gives each one's background row, and which columns
# are the row's own. `values` takes the predictions of the background, of the mixes and of the whole rows.


@dataclass
class _Coalitions:
    """Exact values: every set of columns, as the bits of a number, with every background row."""

    n_background: int
    n_columns: int

    @property
    def size(self) -> int:
        return (2**self.n_columns - 2) * self.n_background

    def mixes(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        place, other = np.divmod(numbers, self.n_background)
        coalition = place + 1  # the empty one needs no mix
        return other, coalition[:, None] & 2 ** np.arange(self.n_columns) > 0

    def values(self, empty: np.ndarray, mixed: np.ndarray, whole: np.ndarray) -> np.ndarray:
        between = mixed.reshape(len(whole), -1, self.n_background).mean(axis=2)
        worth = np.column_stack([empty.mean(axis=1), between, whole])
        values = np.zeros((len(whole), self.n_columns))
        for coalition in range(2**self.n_columns - 1):
            weight = 1 / (self.n_columns * comb(self.n_columns - 1, coalition.bit_count()))
            for column in range(self.n_columns):
                values[:, column] += weight * (worth[:, coalition | 2**column] - worth[:, coalition])
        return values


@dataclass
class _Walks:
    """Sampled values: walks from a background row to the row, a column a step, in random orders and their reverses."""

    starts: np.ndarray  # each walk's background row
    turns: np.ndarray  # walks by columns: the step at which the column changes

    @classmethod
    def of(cls, background: pd.DataFrame) -> Self:
        n_background, n_columns = background.shape
        rounds = max(PREDICTIONS_A_ROW // (2 * n_background * (n_columns - 1)), 1)
        starts = np.tile(np.arange(n_background), rounds)
        turns = np.random.default_rng(0).random((len(starts), n_columns)).argsort(axis=1)
        return cls(np.tile(starts, 2), np.vstack([turns, n_columns - 1 - turns]))

    @property
    def size(self) -> int:
        return len(self.starts) * (self.turns.shape[1] - 1)

    def mixes(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        walk, step = np.divmod(numbers, self.turns.shape[1] - 1)
        return self.starts[walk], self.turns[walk] <= step[:, None]

    def values(self, empty: np.ndarray, mixed: np.ndarray, whole: np.ndarray) -> np.ndarray:
        between = mixed.reshape(len(whole), len(self.starts), -1)
        ends = np.repeat(whole[:, None], len(self.starts), axis=1)
        gains = np.diff(np.dstack([empty[:, self.starts], between, ends]))
        return np.take_along_axis(gains, self.turns[None], axis=2).mean(axis=1)
