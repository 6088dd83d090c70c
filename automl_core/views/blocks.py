"""A view is a row of blocks, each of which turns part of the table into columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from automl_core.model.statistics import between_bin_squares, count_distinct
from automl_core.parsing.schema import Encoded, Schema

INNER_FOLDS = 8  # a training row is encoded from 7/8 of the rows: nearly as a new row is, from all of them
MAX_ENCODED_CLASSES = 8  # each class adds a column for each encoded category, so only the commonest are followed
RUN_CELLS = 500_000  # a run of this many float64 cells stays in the processor's cache


@dataclass(frozen=True)
class Supervision:
    """What a block may learn from the target: `targets` has a column for each class that it follows.

    A training row is encoded from the other inner folds alone, and with `forward` from the earlier ones.

    >>> supervision = Supervision.of(np.array([1.0, 3.0]), None, folds=np.array([0, 1]), forward=True)
    >>> [(others.tolist(), own.tolist()) for others, own in supervision.inner_splits()]
    [([False, False], [True, False]), ([True, False], [False, True])]
    """

    targets: np.ndarray
    names: list[str]
    folds: np.ndarray
    forward: bool

    @classmethod
    def of(cls, y: np.ndarray, classes: np.ndarray | None, folds: np.ndarray, forward: bool) -> Self:
        """`y` holds values, or positions in `classes`."""
        if classes is None:
            standardised = (y - y.mean()) / (y.std() or 1.0)
            return cls(standardised[:, None], ["target mean"], folds, forward)
        commonest = np.argsort(-np.bincount(y), kind="stable")[:MAX_ENCODED_CLASSES]
        followed = np.array([1]) if len(classes) == 2 else commonest
        names = [f"share of {classes[code]}" for code in followed]
        return cls((y[:, None] == followed).astype(float), names, folds, forward)

    @classmethod
    def of_plain_rows(cls, y: Any, classifies: bool | None, seed: int) -> Self:
        """For rows with no groups and no order, whose `y` holds the user's own values or labels."""
        y = np.asarray(y).reshape(-1)
        folds = np.argsort(np.random.default_rng(seed).permutation(len(y))) % INNER_FOLDS
        if classifies is None:
            classifies = y.dtype.kind not in "iuf"
        if not classifies:
            return cls.of(y.astype(float), None, folds, forward=False)
        classes, positions = np.unique(y, return_inverse=True)
        return cls.of(positions, classes, folds, forward=False)

    def inner_splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each inner fold, two masks: the rows to learn from, and the fold's own."""
        for fold in np.unique(self.folds):
            others = self.folds < fold if self.forward else self.folds != fold
            yield others, self.folds == fold

    def count_factor(self, others: np.ndarray) -> float:
        """What brings a count among these rows to the size of one among all, which is what new rows are given.

        Without it, each new row of a common level would seem to be of a commoner one. Forward in time, counts grow.
        """
        return 1.0 if self.forward else len(others) / max(int(others.sum()), 1)

    def with_half_the_folds(self) -> Self:
        return replace(self, folds=self.folds // 2)

    def strength(self, bins: np.ndarray) -> float:
        """The target's sum of squares between the bins of one column, beyond what chance would give."""
        by_chance = count_distinct(bins) * self.targets.var(axis=0).sum()
        return between_bin_squares(bins, self.targets) - float(by_chance)


class Block:
    """Some of a view's columns. `learn` sets `names`, one for each; a block with none is skipped.

    >>> class Total(Block):
    ...     def learn(self, data, schema, supervision):
    ...         self.names = ["total"]
    ...     def transform(self, data):
    ...         return data.numbers.sum(axis=1, keepdims=True)
    """

    names: list[str]

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> np.ndarray | None:
        """Learn from the training rows. Return their columns if those differ from what `transform` gives."""
        raise NotImplementedError

    def transform(self, data: Encoded) -> np.ndarray:
        """A row for each of the table's, and a column for each of `names`."""
        raise NotImplementedError

    def directions(self, of_numbers: np.ndarray) -> np.ndarray:
        """For each column, the direction of the monotone number that it rises with; otherwise 0.

        A column that is given 0 must not move with any monotone number.
        """
        return np.zeros(len(self.names), dtype=int)


class Blocks(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The columns of several blocks, side by side. A `blind` view never reads the target.

    >>> from automl_core.views.numbers import GapFlags, Scaled
    >>> Blocks(Schema([]), [Scaled(), GapFlags()], np.float32)
    Blocks(Scaled, GapFlags)
    """

    classifies: bool | None = None
    seed = 0

    def __init__(
        self,
        schema: Schema,
        blocks: list[Block],
        dtype: type,
        blind: bool = False,
        classifies: bool | None = None,
        seed: int = 0,
    ) -> None:
        self.schema = schema
        self.blocks = blocks
        self.dtype = dtype
        self.blind = blind
        self.classifies = classifies
        self.seed = seed

    def fit(self, X: Encoded, y: Any = None, supervision: Supervision | None = None) -> Self:
        self.fit_transform(X, y, supervision)
        return self

    def fit_transform(self, X: Encoded, y: Any = None, supervision: Supervision | None = None) -> np.ndarray:
        """Columns that read the target are out of fold here. When blind, or given no target, there are none."""
        if self.blind:
            supervision = None
        elif supervision is None and y is not None:
            supervision = Supervision.of_plain_rows(y, self.classifies, self.seed)
        learned = [(block, block.learn(X, self.schema, supervision)) for block in self.blocks]
        self.active_ = [block for block in self.blocks if block.names]
        return self._join(X, [columns for block, columns in learned if block.names])

    def transform(self, X: Encoded) -> np.ndarray:
        return self._join(X, [None] * len(self.active_))

    @property
    def monotone_(self) -> np.ndarray:
        """For each output column, 1 or -1 if the prediction must rise or fall with it, and otherwise 0."""
        of_numbers = self.schema.number_directions
        return np.concatenate([block.directions(of_numbers) for block in self.active_] or [np.zeros(1, dtype=int)])

    def _join(self, X: Encoded, given: list[np.ndarray | None]) -> np.ndarray:
        """In runs of rows, so that the blocks' float64 intermediates stay small."""
        width = max(sum(len(block.names) for block in self.active_), 1)  # estimators refuse a table of no columns
        joined: np.ndarray = np.zeros((len(X), width), self.dtype)
        run_rows = RUN_CELLS // width + 1
        for first in range(0, len(X), run_rows):
            rows = slice(first, first + run_rows)
            run = X if len(X) <= run_rows else X[rows]
            start = 0
            for block, columns in zip(self.active_, given, strict=True):
                end = start + len(block.names)
                joined[rows, start:end] = block.transform(run) if columns is None else columns[rows]
                start = end
        return joined

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([name for block in self.active_ for name in block.names] or ["constant"], dtype=object)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"Blocks({', '.join(type(block).__name__ for block in self.blocks)})"
