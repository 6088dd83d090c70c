"""A quick ridge model on a sample of the rows. Its held-out loss decides whether a pattern in a table is real."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from automl_core.model.statistics import between_bin_squares, count_distinct, quantile_bins
from automl_core.parsing.columns.base import Column
from automl_core.parsing.schema import Schema

MAX_ROWS = 2000
MAX_COLUMNS = 12  # those with the strongest marginal effects
MAX_CATEGORIES = 12
MAX_CLASSES = 10
BIN_COUNT = 5
FOLD_COUNT = 5
PENALTIES = (0.3, 5.0, 100.0)
KNOT_COUNTS = (2, 6, 24)  # of the splines in a tested column: a line, a curve and a detailed curve
# A held-out log likelihood ratio. A column of noise reaches it with a probability of at most exp(-5), which is 0.7%.
MIN_EVIDENCE = 5.0
MIN_ORDER_EVIDENCE = 1.0  # lower, since a target without a clear signal loses little as a regression
TINY_LOSS = 1e-12

Folds = list[tuple[np.ndarray, np.ndarray]]  # the training and the test indices of each


@dataclass(frozen=True)
class Probe:
    rows: np.ndarray  # the sampled indices in the table
    y: np.ndarray
    targets: np.ndarray  # the ranks of values, or an indicator for each of the most frequent classes
    weights: np.ndarray
    ranks: np.ndarray  # of the strongest numeric columns, from -1 to 1
    indicators: np.ndarray  # of the bins and categories of the strongest columns

    @classmethod
    def from_table(
        cls, frame: pd.DataFrame, columns: list[Column], y: np.ndarray, has_classes: bool, weights: np.ndarray | None
    ) -> Self:
        rows = np.random.default_rng(0).choice(len(y), min(len(y), MAX_ROWS), replace=False)
        y = y[rows]
        targets = _encode_one_hot(y, MAX_CLASSES) if has_classes else _scale_ranks(y)[:, None]
        data = Schema(columns).transform(frame.iloc[rows])
        binned = [*quantile_bins(data.numbers, BIN_COUNT).T, *data.codes.T]
        by_chance = targets.var(axis=0).sum()
        strengths = [between_bin_squares(bins, targets) - count_distinct(bins) * by_chance for bins in binned]
        strongest = np.argsort(strengths, kind="stable")[::-1][:MAX_COLUMNS]
        no_columns = np.empty((len(rows), 0))
        ranks = [_scale_ranks(data.numbers[:, index]) for index in strongest if index < data.numbers.shape[1]]
        indicators = [_encode_one_hot(binned[index], MAX_CATEGORIES) for index in strongest]
        weights = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean()
        return cls(
            rows, y, targets, weights, np.column_stack([no_columns, *ranks]), np.hstack([no_columns, *indicators])
        )

    def is_informative(self, values: np.ndarray, forward: bool) -> bool:
        """Whether a further column lowers the held-out loss. With `forward`, each fold tests its higher values."""
        ranks = _scale_ranks(values[self.rows])
        folds = self._split_forward(ranks) if forward else self._split_randomly()
        base = [self.ranks, self.indicators]
        additions = [_expand_spline(ranks, knot_count) for knot_count in KNOT_COUNTS]
        additions.append(np.column_stack([ranks, self.ranks * ranks[:, None]]))
        tested = np.concatenate([test for _, test in folds])
        losses = [
            self._compute_loss(self.targets, self._predict(np.hstack([*base, *added]), self.targets, folds), tested)
            for added in [[], *([addition] for addition in additions)]
        ]
        return _compute_evidence(losses[0], min(losses[1:]), len(tested)) > MIN_EVIDENCE

    def shows_ordered_target(self) -> bool:
        """Whether the features predict the target's codes as numbers, far better than any other contrast."""
        folds = self._split_randomly()
        designs = [self.ranks[:, :1], self.ranks, np.hstack([self.ranks, self.indicators])]
        # Orthonormal contrasts of the classes, of which the first is the codes' own order.
        basis = np.column_stack([np.ones(len(self.y)), self.y, _encode_one_hot(self.y, MAX_CLASSES)[:, :-2]])
        contrasts = np.linalg.qr(basis)[0].T[1:, :, None]
        predictions = [
            min(
                (self._predict(design, contrast, folds) for design in designs),
                key=partial(self._compute_loss, contrast),
            )
            for contrast in contrasts
        ]
        explained = [
            1 - self._compute_loss(contrast, prediction) / self._compute_loss(contrast, np.zeros_like(contrast))
            for contrast, prediction in zip(contrasts, predictions, strict=True)
        ]
        is_predicted = _compute_evidence(1.0, 1 - explained[0], len(self.y)) > MIN_ORDER_EVIDENCE
        if not is_predicted or explained[0] < 2 * max(explained[1:], default=0):
            return False
        # One class that stands apart from all others is no order.
        others = self.y > self.y.min()
        correlation = np.corrcoef(contrasts[0, others, 0], predictions[0][others, 0])[0, 1]
        return bool(correlation + 2 / np.sqrt(others.sum()) > 0.6 * np.sqrt(explained[0]))

    def _split_randomly(self) -> Folds:
        """The sample is in random order already."""
        folds = np.arange(len(self.rows)) % FOLD_COUNT
        return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(FOLD_COUNT)]

    def _split_forward(self, ranks: np.ndarray) -> Folds:
        blocks = np.array_split(np.argsort(ranks, kind="stable"), 2 * FOLD_COUNT)
        return [(np.concatenate(blocks[:end]), blocks[end]) for end in range(3, len(blocks))]

    def _predict(self, design: np.ndarray, targets: np.ndarray, folds: Folds) -> np.ndarray:
        """Held-out predictions under the best penalty. Rows that no fold tests get 0."""
        predictions = np.zeros((len(PENALTIES), *targets.shape))
        for train, test in folds:
            weights = self.weights[train]
            design_mean, target_mean = (weights @ part[train] / weights.sum() for part in (design, targets))
            centered = design[train] - design_mean
            weighted = centered.T * weights
            gram, moments = weighted @ centered, weighted @ (targets[train] - target_mean)
            for index, penalty in enumerate(PENALTIES):
                coefficients = np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)
                predictions[index, test] = target_mean + (design[test] - design_mean) @ coefficients
        return min(predictions, key=lambda prediction: self._compute_loss(targets, prediction))

    def _compute_loss(self, targets: np.ndarray, prediction: np.ndarray, rows: Any = slice(None)) -> float:
        return float(self.weights[rows] @ ((targets - prediction)[rows] ** 2).sum(axis=1))


def _compute_evidence(base_loss: float, loss: float, row_count: int) -> float:
    """The Gaussian log likelihood ratio."""
    return float(row_count / 2 * np.log((base_loss + TINY_LOSS) / (loss + TINY_LOSS)))


def _scale_ranks(values: np.ndarray) -> np.ndarray:
    """From -1 to 1, with 0 for a missing value."""
    ranks = rankdata(values, nan_policy="omit")
    return np.nan_to_num(2 * ranks / (np.isfinite(ranks).sum() + 1) - 1)


def _encode_one_hot(codes: np.ndarray, max_count: int) -> np.ndarray:
    values, counts = np.unique(codes, return_counts=True)
    return (codes[:, None] == values[np.argsort(-counts, kind="stable")[:max_count]]).astype(float)


def _expand_spline(ranks: np.ndarray, knot_count: int) -> np.ndarray:
    """A ramp between each two knots. They are scaled up, so that the penalty falls on the other columns first."""
    return 3 * np.clip((ranks[:, None] + 1) / 2 * (knot_count - 1) - np.arange(knot_count - 1), 0, 1)
