"""Hashes of the rows, by which equal ones are found in any set of columns."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from automl_core.model.statistics import stride_sample
from automl_core.parsing.columns.base import Parsed
from automl_core.parsing.strings import Strings

ALL_ROWS = slice(None)
PEEK_ROWS = 1000


def count_repeats(keys: np.ndarray) -> int:
    """The rows that repeat an earlier one. Sorting is quicker than a hash table here."""
    ordered = np.sort(keys)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def count_pairs(codes: np.ndarray) -> float:
    """The pairs of rows that have the same code."""
    counts = np.bincount(codes)
    return float((counts * (counts - 1.0)).sum() / 2)


class RowKeys:
    """A row's key is the sum of its columns' keys, so a column is left out by taking its keys away."""

    def __init__(self, columns: dict[Any, Parsed], n_rows: int) -> None:
        self.n_rows = n_rows
        self.names = list(columns)
        self._values = {name: _one_value_a_row(parsed) for name, parsed in columns.items()}
        salts = np.random.default_rng(0).integers(2**63, size=len(columns), dtype=np.uint64)
        self._salts = dict(zip(columns, salts, strict=True))

    def of(self, name: Any, rows: np.ndarray | slice = ALL_ROWS) -> np.ndarray:
        values = self._values[name][rows] + 0.0  # which makes 0 of -0
        values[np.isnan(values)] = np.inf  # NaN has many bit patterns
        return pd.util.hash_array(values.view(np.uint64) ^ self._salts[name])

    def of_rows(self, names: list[Any]) -> np.ndarray:
        keys = np.zeros(self.n_rows, np.uint64)
        for name in names:
            keys += self.of(name)
        return keys

    @cached_property
    def finest(self) -> list[Any]:
        """The columns, from the one with the most distinct values."""
        rows = stride_sample(np.arange(self.n_rows), PEEK_ROWS)
        return sorted(self.names, key=lambda name: count_repeats(self.of(name, rows)))

    def drop_implied(self, names: list[Any], rows: np.ndarray) -> list[Any]:
        """The columns, less those that finer ones determine: such a column makes equal rows no less likely."""
        kept, keys, repeat_count = [], np.zeros(len(rows), np.uint64), len(rows) - 1
        for name in (name for name in self.finest if name in names):
            refined = keys + self.of(name, rows)
            if repeat_count and count_repeats(refined) < repeat_count:
                kept.append(name)
                keys, repeat_count = refined, count_repeats(refined)
        return kept

    def chance_of_equal(self, names: list[Any], rows: np.ndarray) -> float:
        """That two of the rows agree in all the named columns, were those independent."""
        all_pairs = max(len(rows) * (len(rows) - 1) / 2, 1)
        return float(np.prod([count_pairs(pd.factorize(self.of(name, rows))[0]) / all_pairs for name in names]))


def _one_value_a_row(parsed: Parsed) -> np.ndarray:
    if isinstance(parsed, Strings):
        return parsed.positions
    if parsed.ndim == 1:
        return parsed
    direction = np.random.default_rng(0).normal(size=parsed.shape[1])
    return np.einsum("ij,j->i", parsed, direction)
