"""The columns that tell one series from another in a table over time: a shop, or a shop and a product."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from automl_core.model.row_keys import row_keys
from automl_core.parsing.column_names import named_like_id
from automl_core.parsing.schema import Encoded, Schema

LOOKED_AT_ROWS = 20_000  # the latest: they hold whole timestamps, as a random sample would not
MOST_COLUMNS = 3
MOST_TRIED_COLUMNS = 40
FEWEST_ROWS = 6  # of a series, on average: fewer give no level of its own
NEARLY_ALL = 0.95  # of the rows are alone in their series and timestamp; the rest may be slips


@dataclass(frozen=True)
class Entities:
    """`columns` count the categories first, and then the numbers. With none, the table is one series."""

    columns: list[int]
    keys: np.ndarray
    alternatives: tuple[tuple[Entities, np.ndarray], ...] = ()
    """Other columns that tell the same series apart, each with its series' numbers here. They serve unknown keys."""

    @classmethod
    def find(cls, data: Encoded, schema: Schema) -> Self:
        """The fewest columns within whose values a timestamp has one row. It does not read the target."""
        assert data.time is not None
        latest = data[np.argsort(data.time, kind="stable")[-LOOKED_AT_ROWS:]]
        usable = _rank_columns(latest, schema)[:MOST_TRIED_COLUMNS]
        most_series = len(latest) / FEWEST_ROWS
        if len(data) > len(latest):  # a long series may have few rows among the latest
            most_series = min(len(data) / FEWEST_ROWS, len(latest))
        stamps = pd.factorize(latest.time, use_na_sentinel=False)[0].astype(np.uint64)

        def separated(columns: list[int]) -> float:
            keys = _keys(latest, columns)
            return len(pd.unique(keys + stamps)) / len(latest) if len(pd.unique(keys)) <= most_series else 0.0

        one_series = cls([], np.zeros(1, np.uint64))
        chosen: list[int] = []
        while separated(chosen) < NEARLY_ALL:
            if len(chosen) == MOST_COLUMNS or not usable:
                return one_series
            chosen.append(max(usable, key=lambda column: separated([*chosen, column])))
        keys, first_rows = np.unique(_keys(data, chosen), return_index=True)
        if len(keys) > len(data) / FEWEST_ROWS:
            return one_series
        partition = pd.factorize(_keys(latest, chosen))[0]
        alternatives = []
        for replaced, other in product(chosen, usable):
            columns = [other if column == replaced else column for column in chosen]
            if other not in chosen and np.array_equal(pd.factorize(_keys(latest, columns))[0], partition):
                other_keys, numbers = np.unique(_keys(data[first_rows], columns), return_index=True)
                alternatives.append((cls(columns, other_keys), np.append(numbers, len(keys))))
        return cls(chosen, keys, tuple(alternatives))

    @property
    def count(self) -> int:
        return len(self.keys)

    def numbers(self, data: Encoded) -> np.ndarray:
        """Each row's entity, from 0; one that training lacked gets `count`."""
        keys = _keys(data, self.columns)
        places = np.minimum(np.searchsorted(self.keys, keys), self.count - 1)
        numbers = np.where(self.keys[places] == keys, places, self.count)
        for alternative, own_numbers in self.alternatives:
            numbers = np.where(numbers < self.count, numbers, own_numbers[alternative.numbers(data)])
        return numbers


def _rank_columns(data: Encoded, schema: Schema) -> list[int]:
    """The columns that may identify a series, in an order that does not depend on the table's.

    A fraction, a monotone column or a part of a date is a measure. Ids are usually the densest whole numbers.
    """
    categories = schema.of_kind("category")
    ranked = sorted(range(len(categories)), key=lambda index: str(categories[index].name))
    owners = [column for column in schema.columns for _ in column.number_names]
    numeric = []
    for index, (column, values) in enumerate(zip(owners, data.numbers.T, strict=False)):
        values = values[~np.isnan(values)]
        if column.kind in ("number", "boolean") and not column.monotone and len(values) and not (values % 1).any():
            sparsity = (np.ptp(values) + 1) / len(pd.unique(values))
            numeric.append((not named_like_id(column.name), sparsity, str(column.name), len(categories) + index))
    return ranked + [index for *_, index in sorted(numeric)]


def _keys(data: Encoded, columns: list[int]) -> np.ndarray:
    n_codes = data.codes.shape[1]
    values = [data.codes[:, column] if column < n_codes else data.numbers[:, column - n_codes] for column in columns]
    return row_keys(np.column_stack([np.empty((len(data), 0)), *values]))
