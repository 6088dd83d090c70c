"""What the ridge model reads: levels, the terms of strings, and vectors.

A source gives its `part` of the model, and then may `keep` the effect that was fitted for it. From there on its
columns are that effect, one for each target, followed by its `extras`.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from automl_core.model.statistics import stride_sample
from automl_core.parsing.ngrams import Style, Terms
from automl_core.parsing.schema import Encoded
from automl_core.views.blocks import Supervision
from automl_core.views.design import Part
from automl_core.views.keys import Keys, as_keys, scrambled
from automl_core.views.ridge import Effect

COMPONENT_ROWS = 4000  # enough to find the leading directions
COMPONENT_DEVIATION = 0.5  # on average: they are many, and must not swamp the effects in a distance
LEAST_DEVIATION = 0.01  # rows are about 1 long; components that vary less than this are not scaled up


def _components(matrix: Any, count: int) -> np.ndarray:
    """The leading directions of the rows, a column for each, scaled so that the rows' scores have a fixed spread."""
    rows = matrix[stride_sample(np.arange(matrix.shape[0]), COMPONENT_ROWS)]
    directions = randomized_svd(rows, min(count, *rows.shape), n_iter=2, n_oversamples=4, random_state=0)[2].T
    return directions * (COMPONENT_DEVIATION / max((rows @ directions).std(axis=0).mean(), LEAST_DEVIATION))


def _commonest(counts: np.ndarray, most: int) -> np.ndarray:
    """The positions of the largest counts, in rising order."""
    return np.sort(np.argsort(-counts, kind="stable")[:most])


class Source:
    """`part` learns what does not read the target, and `keep` takes the rest."""

    names: list[str]  # of the user's columns
    aspect: str  # what its effect is of
    extras: list[str]

    def part(self, data: Encoded) -> Part:
        raise NotImplementedError

    def keep(self, part: Part, effect: Effect, supervision: Supervision, components: int) -> np.ndarray:
        """Store what predicting needs, and give the training rows' extras."""
        raise NotImplementedError

    def transform(self, data: Encoded) -> np.ndarray:
        raise NotImplementedError


@dataclass
class LevelColumn:
    """A column whose values are levels: the `field` of `Encoded` that holds it, and its `place` there."""

    name: str
    field: str
    place: Any

    def keys(self, data: Encoded) -> np.ndarray:
        if self.field == "strings":
            strings = data.strings[self.place]
            return strings.terms("whole").hashes[strings.positions].astype(np.uint64)
        if self.field == "codes":
            return data.codes[:, self.place].astype(np.uint64)
        return as_keys(data.numbers[:, self.place])


class Levels(Source):
    """The levels of a column, or of a pair of columns. The extra is the number of rows at the level."""

    MOST_PAIRS = 20_000  # the commonest; a pair's levels are nearly as many as the rows, and would fill a saved model
    aspect = "level"

    def __init__(self, columns: list[LevelColumn]) -> None:
        self.columns = columns
        self.names = [column.name for column in columns]

    def row_keys(self, data: Encoded) -> np.ndarray:
        keys = self.columns[0].keys(data)
        for column in self.columns[1:]:
            keys = scrambled(keys) + column.keys(data)
        return keys

    def part(self, data: Encoded) -> Part:
        keys = self.row_keys(data)
        found, counts = np.unique(keys, return_counts=True)
        self.keys = Keys(found if len(self.columns) == 1 else found[_commonest(counts, self.MOST_PAIRS)])
        return Part.of_levels(self.keys.find(keys), len(self.keys))

    def keep(self, part: Part, effect: Effect, supervision: Supervision, components: int) -> np.ndarray:
        effects = np.vstack([effect.weights, np.zeros_like(effect.mean)]) - effect.mean  # the last is a new level's
        if len(self.columns) > 1 or self.columns[0].field == "codes":  # a category's count is among its target means
            self.extras = []
            self.table = effects.astype(np.float16)
            return np.empty((len(part.positions), 0))

        def log_counts(rows: np.ndarray) -> np.ndarray:
            counts = np.bincount(part.positions[rows], minlength=len(effects))
            return np.log1p(counts * supervision.count_factor(rows))

        out_of_fold = np.empty((len(part.positions), 1))
        for others, own in supervision.inner_splits():
            out_of_fold[own, 0] = log_counts(others)[part.positions[own]]
        centre = out_of_fold.mean()
        self.extras = ["count"]
        all_rows = np.ones(len(part.positions), bool)
        self.table = np.column_stack([effects, log_counts(all_rows) - centre]).astype(np.float16)
        return out_of_fold - centre

    def transform(self, data: Encoded) -> np.ndarray:
        return self.table[self.keys.find(self.row_keys(data))]


class Ngrams(Source):
    """The terms of a column of strings, weighted by their rarity. The extras are components, as in LSA."""

    MOST_TERMS = 30_000  # the commonest; rarer ones add to a saved model's size, and measurably to nothing else
    FEWEST_VALUES = 2  # a term of one value alone says no more than that value's level
    COMMON_VALUES = 50  # a term of this many values has a weight that can be measured, and not only shrunk
    COMPONENT_TERMS = 2000  # the commonest, which make up nearly all of the leading components
    VALUES_FOR_A_COMPONENT = 40  # with few values, components only spell out the levels again
    FEW_VALUES = 10_000  # up to here, all of a table's values are scored at once, for all its runs of rows

    def __init__(self, name: Any, style: Style) -> None:
        self.name = name
        self.style = style
        self.names = [str(name)]
        self.aspect = "tags" if style == "tags" else "words"

    def _matrix(self, terms: Terms) -> sparse.csr_array:
        """A row of about unit length for each string. Unknown terms are all in one last column."""
        counts = np.diff(terms.starts)
        entries = np.repeat(1 / np.sqrt(counts + 1, dtype=np.float32), counts)
        columns = self.keys.find(terms.hashes).astype(np.int32)
        columns[columns < 0] = len(self.keys)
        starts = terms.starts.astype(np.int32 if len(columns) < 2**31 else np.int64)
        return sparse.csr_array((entries, columns, starts), shape=(len(counts), len(self.keys) + 1))

    def part(self, data: Encoded) -> Part:
        strings = data.strings[self.name]
        positions, values = pd.factorize(strings.positions)
        terms = strings.terms(self.style)[values]
        hashes, counts = np.unique(terms.hashes, return_counts=True)
        # Tags are few and chosen with care, so even one that only one value holds is kept.
        shared = np.flatnonzero(counts >= (1 if self.style == "tags" else self.FEWEST_VALUES))
        kept = shared[_commonest(counts[shared], self.MOST_TERMS)]
        self.keys = Keys(hashes[kept])
        self.leading = _commonest(counts[kept], self.COMPONENT_TERMS).astype(np.int32)
        matrix = self._matrix(terms)[:, :-1]
        rarity = 1 + np.log((1 + len(values)) / (1 + counts[kept]), dtype=np.float32)  # inverse document frequency
        matrix.data *= rarity[matrix.indices]
        length = np.float32(np.linalg.norm(matrix.data) / np.sqrt(len(values)) or 1.0)
        matrix.data /= length
        self._rarity = rarity / length
        return Part(positions, matrix, common=counts[kept] >= self.COMMON_VALUES)

    def keep(self, part: Part, effect: Effect, supervision: Supervision, components: int) -> np.ndarray:
        leading = part.matrix[:, self.leading]
        directions = _components(leading, min(components, 1 + leading.shape[0] // self.VALUES_FOR_A_COMPONENT))
        scores = (leading @ directions)[part.positions]
        rarity = self._rarity[:, None]
        self.weights = (effect.weights * rarity).astype(np.float16)
        self.directions = (directions * rarity[self.leading]).astype(np.float16)
        self.mean = np.concatenate([effect.mean, scores.mean(axis=0)])
        self.extras = [f"topic {number + 1}" for number in range(scores.shape[1])]
        state = (self.keys.ordered, self.weights, self.directions, self.mean)
        self.digest = hashlib.sha256(b"".join(array.tobytes() for array in state)).hexdigest()
        return scores - scores.mean(axis=0)

    @cached_property
    def _table(self) -> np.ndarray:
        """What each term adds to each column. The last row is for unknown terms."""
        n_targets = self.weights.shape[1]
        table = np.zeros((len(self.keys) + 1, len(self.mean)), np.float32)
        table[:-1, :n_targets] = self.weights
        table[self.leading, n_targets:] = self.directions
        return table

    def __getstate__(self) -> dict[str, Any]:
        """The rarities are folded into the weights, and the table is built again on use."""
        return {name: value for name, value in vars(self).items() if name not in ("_rarity", "_table")}

    def _scores(self, terms: Terms) -> np.ndarray:
        return self._matrix(terms) @ self._table - self.mean

    def transform(self, data: Encoded) -> np.ndarray:
        # The views of one split hold equal copies of this source, and the first of them does the work for all.
        strings = data.strings[self.name]
        if len(strings.values) <= self.FEW_VALUES:
            return strings.derived.get(self.digest, lambda: self._scores(strings.terms(self.style)))[strings.positions]
        rows = (self.digest, hashlib.sha256(strings.positions.tobytes()).digest())
        return strings.derived.get(rows, lambda: self._scores(strings.terms(self.style)[strings.positions]))


class Vectors(Source):
    """A column of vectors, such as embeddings. The extras are principal components."""

    MOST_DEVIATIONS = 10  # an element farther out than this is an error, and must not give an absurd prediction
    aspect = "vector"

    def __init__(self, name: Any) -> None:
        self.name = name
        self.names = [str(name)]

    def _standardised(self, data: Encoded) -> np.ndarray:
        elements = (data.vectors[self.name] - self.centre) / self.deviation
        elements[np.isnan(elements)] = 0
        elements.clip(-self.MOST_DEVIATIONS, self.MOST_DEVIATIONS, out=elements)
        elements /= np.sqrt(elements.shape[1])
        return elements

    def part(self, data: Encoded) -> Part:
        vectors = np.ma.masked_invalid(stride_sample(data.vectors[self.name]))
        self.centre = vectors.mean(axis=0).filled(0).astype(np.float32)
        deviation = vectors.std(axis=0).filled(0).astype(np.float32)
        self.deviation = np.where(deviation > 0, deviation, np.float32(np.inf))
        return Part(np.arange(len(data)), self._standardised(data))

    def keep(self, part: Part, effect: Effect, supervision: Supervision | None, components: int) -> np.ndarray:
        directions = _components(part.matrix, components)
        self.table = np.hstack([effect.weights, directions])
        self.mean = np.concatenate([effect.mean, np.zeros(directions.shape[1], np.float32)])
        self.extras = [f"component {number + 1}" for number in range(directions.shape[1])]
        return part.matrix @ directions

    def transform(self, data: Encoded) -> np.ndarray:
        return self._standardised(data) @ self.table - self.mean
