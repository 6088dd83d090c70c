"""Out-of-fold target encoding, of single categories and of pairs.

scikit-learn's TargetEncoder is not used: it cannot encode forward in time, and it costs a millisecond or more a
column at each prediction, where one table here serves all columns.
"""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from automl_core.model.statistics import stride_sample
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Block, Supervision
from automl_core.views.keys import Keys, as_keys, scrambled

PRIOR_ROWS = 5.0  # a level's mean is shrunk as if it had this many more rows, of average target
LEAST_DEVIATION = 0.02  # a column that hardly varies is not scaled up to look like one that does


def _column_keys(data: Encoded, columns: np.ndarray) -> np.ndarray:
    """Columns by position, categories first and then numbers."""
    n_codes = data.codes.shape[1]
    values = np.empty((len(data), len(columns)))
    values[:, columns < n_codes] = data.codes[:, columns[columns < n_codes]]
    values[:, columns >= n_codes] = data.numbers[:, columns[columns >= n_codes] - n_codes]
    return as_keys(values)


def _shrunken(sums: np.ndarray, targets: np.ndarray, count_factor: float = 1.0) -> np.ndarray:
    """Means are given as departures from the overall mean, so that an unseen level is 0 in every inner fold."""
    counts = sums[..., :1]
    overall = targets.mean(axis=0) if len(targets) else 0.0
    departures = (sums[..., 1:] - counts * overall) / (counts + PRIOR_ROWS)
    return np.concatenate([np.log1p(counts * count_factor), departures], axis=-1, dtype=np.float32)


class TargetMeans(Block):
    """For each category with more than `beyond` levels: a level's count, and its shrunken mean of the target."""

    def __init__(self, beyond: int = 0, scaled: bool = False) -> None:
        self.beyond = beyond
        self.scaled = scaled

    def choose(self, data: Encoded, schema: Schema, supervision: Supervision) -> list[tuple[int, int]]:
        """The pairs of columns to encode. A single column is paired with itself."""
        categories = enumerate(schema.of_kind("category"))
        return [(index, index) for index, column in categories if len(column.levels) > self.beyond]

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> np.ndarray | None:
        self.names = []
        if supervision is None or not (pairs := self.choose(data, schema, supervision)):
            return None
        sources = [str(column.name) for column in schema.of_kind("category")] + schema.number_names
        labels = [sources[a] if a == b else f"{sources[a]} and {sources[b]}" for a, b in pairs]
        self.names = [f"{label} ({what})" for label in labels for what in ["count", *supervision.names]]
        self.columns, positions = np.unique(pairs, return_inverse=True)
        self.pairs = positions.reshape(-1, 2)

        levels, keys = pd.factorize(self._keys(data).ravel(), sort=True)
        self.keys = Keys(keys)
        encoded = self._learn_means(levels.reshape(len(data), -1), supervision)
        self.centre = encoded.mean(axis=0) if self.scaled else 0.0
        self.scale = np.maximum(encoded.std(axis=0), LEAST_DEVIATION) if self.scaled else 1.0
        return (encoded - self.centre) / self.scale

    def _learn_means(self, levels: np.ndarray, supervision: Supervision) -> np.ndarray:
        """`levels` has a column for each pair. The table gets a last row for unknown keys: that of an empty level."""
        counted = np.column_stack([np.ones(len(levels)), supervision.targets])

        def sums(rows: np.ndarray | slice) -> np.ndarray:
            held = levels[rows].ravel()
            repeated = (np.repeat(column, len(self.pairs)) for column in counted[rows].T)
            return np.column_stack([np.bincount(held, column, len(self.keys) + 1) for column in repeated])

        total = sums(slice(None))
        self.table = _shrunken(total, supervision.targets)
        encoded = np.empty((*levels.shape, counted.shape[1]), np.float32)
        for others, own in supervision.inner_splits():
            known = sums(others) if supervision.forward else total - sums(own)
            encoded[own] = _shrunken(known[levels[own]], supervision.targets[others], supervision.count_factor(others))
        return encoded.reshape(len(levels), -1)

    def _keys(self, data: Encoded) -> np.ndarray:
        keys = scrambled(_column_keys(data, self.columns))
        salts = np.arange(len(self.pairs), dtype=np.uint64)
        return scrambled(keys[:, self.pairs[:, 0]] + salts) + keys[:, self.pairs[:, 1]]

    def transform(self, data: Encoded) -> np.ndarray:
        found = self.keys.find(self._keys(data).ravel())
        return (self.table[found].reshape(len(data), -1) - self.centre) / self.scale

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(keys := state.get("keys"), pd.Index):  # as in format 1, in the order that they were met
            order = keys.argsort()
            self.keys = Keys(keys.to_numpy()[order])
            self.table = self.table[np.append(order, -1)]


class Crosses(TargetMeans):
    """Pairs of the categories, and of the numbers with repeated values, that say most about the target."""

    MOST_COLUMNS = 9  # which give 36 pairs; half as many with many classes, where each pair gives more columns
    ROWS_FOR_A_VALUE = 8  # a number whose values repeat less has no means worth learning

    def choose(self, data: Encoded, schema: Schema, supervision: Supervision) -> list[tuple[int, int]]:
        n_codes = data.codes.shape[1]
        sample = stride_sample(data.numbers)
        free = np.flatnonzero(schema.number_directions == 0)
        most_values = len(sample) / self.ROWS_FOR_A_VALUE
        repeated = [n_codes + index for index in free if len(pd.unique(sample[:, index])) < most_values]
        usable = np.array([*range(n_codes), *repeated], dtype=int)
        strengths = [supervision.strength(pd.factorize(keys)[0]) for keys in _column_keys(data, usable).T]
        most = self.MOST_COLUMNS if len(supervision.names) == 1 else self.MOST_COLUMNS // 2
        chosen = usable[np.argsort(strengths, kind="stable")[::-1][:most]].tolist()
        return [(column, column) for column in chosen if column >= n_codes] + list(combinations(chosen, 2))
