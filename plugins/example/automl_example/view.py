"""A view: the scaled columns of DENSE, and how common each of a row's levels is."""

import numpy as np

from automl_core.api import DENSE, Block, Blocks, Encoded, Schema, Supervision, View


class Frequencies(Block):
    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self.names = []
        self.shares = []
        for column, codes in zip(schema.of_kind("category"), data.codes.T, strict=True):
            n_codes = len(column.levels) + 2  # with a gap and a new level
            self.names.append(f"{column.name} (frequency)")
            self.shares.append(np.bincount(codes, minlength=n_codes) / len(data))

    def transform(self, data: Encoded) -> np.ndarray:
        return np.column_stack([shares[codes] for shares, codes in zip(self.shares, data.codes.T, strict=True)])


COUNTED = View("counted", lambda schema: Blocks(schema, [*DENSE.build(schema).blocks, Frequencies()], np.float64))
