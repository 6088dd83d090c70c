"""Blocks for categories that do not read the target."""

import numpy as np

from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Block, Supervision

NATIVE_LEVELS = 32  # with more, a booster's own search for subsets of levels overfits


class Codes(Block):
    """Whole-number codes of the categories with few levels. A level that training lacked is a gap."""

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        categories = schema.of_kind("category")
        self.columns = [index for index, column in enumerate(categories) if len(column.levels) <= NATIVE_LEVELS]
        self.names = [str(categories[index].name) for index in self.columns]
        n_codes = NATIVE_LEVELS + 2  # with a gap and a new level
        self.lookup = np.full((len(self.columns), n_codes), np.nan, np.float32)
        for lookup, index in zip(self.lookup, self.columns, strict=True):
            seen = np.flatnonzero(np.bincount(data.codes[:, index]))
            lookup[seen] = np.arange(len(seen))

    def transform(self, data: Encoded) -> np.ndarray:
        return self.lookup[np.arange(len(self.columns)), data.codes[:, self.columns]]


class OneHot(Block):
    """A column for each of the `most` commonest levels. A category with more is left mainly to its target means."""

    SHARE_BESIDE_MEANS = 0.25  # of `most`: only the very commonest levels then earn columns of their own

    def __init__(self, most: int) -> None:
        self.most = most

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self.names = []
        columns, codes = [], []
        for index, column in enumerate(schema.of_kind("category")):
            has_means = supervision is not None and len(column.levels) > self.most
            most = int(self.most * self.SHARE_BESIDE_MEANS) if has_means else self.most + 1  # one more for gaps
            counts = np.bincount(data.codes[:, index])
            seen = np.count_nonzero(counts)
            common = np.sort(np.argsort(-counts, kind="stable")[: min(most, seen)])
            if seen <= 2:  # one flag tells two levels apart
                common = common[1:]
            levels = [*column.levels, "missing", "new"]
            columns += [index] * len(common)
            codes += common.tolist()
            self.names += [f"{column.name} is {levels[code]}" for code in common]
        self.columns = np.array(columns, dtype=int)
        self.codes = np.array(codes, dtype=np.int32)

    def transform(self, data: Encoded) -> np.ndarray:
        return data.codes[:, self.columns] == self.codes
