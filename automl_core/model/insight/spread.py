"""Prediction intervals with a width for each row: conformal on out-of-fold errors, scaled by a model of their size.

The size model is additive in the logarithm: a bent line for the prediction and for each telling number, and an effect
for each common level of a telling category. It is a gamma regression of the absolute errors, with a ridge penalty.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import chdtri

from automl_core.errors import AutoMLError
from automl_core.model.statistics import between_bin_squares, count_distinct, quantile_bins
from automl_core.parsing.schema import Encoded

MOST_ROWS = 6000  # these fix the coverage of a 90% interval to 0.4 points
FEWEST_ROWS = 60  # fewer cannot show a pattern in their errors
MOST_PARTS = 4  # each costs a fit
MOST_COLUMNS = 8  # the cost of a fit grows with their square
MOST_LEVELS = 60  # rarer levels share the typical size
SCREENED_CELLS = 500_000  # a wide table's columns are screened on fewer rows
SCREENING_BINS = 8  # enough to show a bend, and few enough for a small table
FALSE_COLUMNS = 0.05  # the chance that any column of noise is taken as telling
KNOTS = (0.005, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.995)  # quantiles; sizes change fastest at the ends
PENALTY = 10.0  # in rows: an effect that so few rows show is halved. Tuning it for each table gained nothing
LARGEST_RATIO = 5.0  # an error pulls on the fit as if it were at most this many times its expected size
SMALLEST_SIZE = 0.01  # of the mean error, so that exact predictions do not drive a width to zero
STEPS = 10  # of Fisher scoring, each of which can shrink a size by a factor of e
EVIDENCE = 0.5  # standard errors by which the size model must beat one width
CHUNK_ROWS = 4096  # bounds the memory of the ramps


@dataclass
class Ramps:
    """A ramp from each knot to the next, and a flag for a gap. The column None is the prediction."""

    column: int | None
    knots: np.ndarray

    @classmethod
    def of(cls, column: int | None, values: np.ndarray) -> Self:
        present = values[~np.isnan(values)]
        return cls(column, np.unique(np.quantile(present, KNOTS)))

    def basis(self, data: Encoded, prediction: np.ndarray) -> np.ndarray:
        values = prediction if self.column is None else data.numbers[:, self.column]
        gaps = np.isnan(values)
        within = np.clip(values[:, None], self.knots[:-1], self.knots[1:])
        ramps = (within - self.knots[:-1]) / np.diff(self.knots)
        ramps[gaps] = 0.5
        return np.column_stack([ramps, gaps])


@dataclass
class Levels:
    """A flag for each common level of a category."""

    column: int
    codes: np.ndarray

    def basis(self, data: Encoded, prediction: np.ndarray) -> np.ndarray:
        return data.codes[:, [self.column]] == self.codes


@dataclass
class Spread:
    """How far the truth lies from a prediction. With no terms, all rows have one width.

    >>> nine_errors = Spread(np.arange(1.0, 10.0))
    >>> nine_errors.reach(Encoded(np.zeros((2, 0)), np.zeros((2, 0))), np.array([5.0, 50.0]), level=0.8)
    array([8., 8.])
    """

    scores: np.ndarray  # each absolute error over its expected size, sorted
    terms: list[Ramps | Levels] = field(default_factory=list)
    coefficients: np.ndarray = field(default_factory=lambda: np.zeros(1))  # of a constant, then of the terms
    limits: tuple[float, float] = (0.0, 0.0)  # the range of the log size in training, which no row may leave

    @classmethod
    def fit(
        cls, data: Encoded, prediction: np.ndarray, truth: np.ndarray, weights: np.ndarray | None, parts: np.ndarray
    ) -> Self:
        """From out-of-fold predictions, each row once. Rows in different `parts` share no group or period."""
        weights = np.ones(len(truth)) if weights is None else weights
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights > 0))[:MOST_ROWS]
        errors = np.abs(truth[rows] - prediction[rows])
        weights = weights[rows] / weights[rows].mean()
        one_width = cls(_sorted_by_weight(errors, weights))
        if len(rows) < FEWEST_ROWS or not errors.any():
            return one_width

        data = Encoded(data.numbers[rows], data.codes[rows])
        prediction = prediction[rows]
        terms = [Ramps.of(None, prediction), *_telling_columns(data, prediction, errors)]
        design = _design(terms, data, prediction)
        sizes = np.maximum(errors / np.average(errors, weights=weights), SMALLEST_SIZE)
        coefficients, held_out = _cross_fit(design, sizes, weights, _few_parts(parts[rows]))

        gains = weights * (_deviance(sizes, np.zeros(len(sizes))) - _deviance(sizes, held_out))
        if gains.mean() <= EVIDENCE * gains.std() / np.sqrt(len(gains)):
            return one_width
        fitted = design @ coefficients
        scores = _sorted_by_weight(errors / np.exp(held_out), weights)
        return cls(scores, terms, coefficients, (float(fitted.min()), float(fitted.max())))

    def reach(self, data: Encoded, prediction: np.ndarray, level: float) -> np.ndarray:
        """Each row's half width, such that about `level` of new rows lie within it of their prediction."""
        count = len(self.scores)
        if not 0 < level <= count / (count + 1):
            raise AutoMLError(f"level={level} must be above 0 and, with this many rows, at most {count}/{count + 1}.")
        rank = min(int(np.ceil(level * (count + 1))), count)
        log_sizes = np.empty(len(prediction))
        for start in range(0, len(prediction), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            log_sizes[rows] = _design(self.terms, data[rows], prediction[rows]) @ self.coefficients
        return self.scores[rank - 1] * np.exp(np.clip(log_sizes, *self.limits))


def _design(terms: list[Ramps | Levels], data: Encoded, prediction: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(prediction)), *(term.basis(data, prediction) for term in terms)])


def _few_parts(parts: np.ndarray) -> np.ndarray:
    """Whole parts merged into a few, numbered from 0. If there is only one, its rows are dealt out."""
    numbered = np.unique(parts, return_inverse=True)[1]
    return (numbered if numbered.any() else np.arange(len(parts))) % MOST_PARTS


def _sorted_by_weight(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As many scores, sorted, each repeated or left out as its weight asks. The weights' mean is 1."""
    order = np.argsort(scores)
    return scores[order][np.searchsorted(np.cumsum(weights[order]), np.arange(len(scores)) + 0.5)]


def _telling_columns(data: Encoded, prediction: np.ndarray, errors: np.ndarray) -> list[Ramps | Levels]:
    """The columns that say more about the errors than the prediction does, by a test on ranks (Kruskal-Wallis).

    The test is strict enough that choosing on all parts flatters no score to speak of.
    """
    n_columns = data.numbers.shape[1] + data.codes.shape[1]
    rows = slice(max(SCREENED_CELLS // max(n_columns, 1), FEWEST_ROWS))
    ranks = np.searchsorted(np.sort(errors[rows]), errors[rows])
    alike = quantile_bins(prediction[rows, None], SCREENING_BINS).ravel()
    unexplained = ranks - np.bincount(alike, ranks)[alike] / np.bincount(alike)[alike]

    def strength(bins: np.ndarray) -> float:
        """Above 1 if the errors differ between the bins by more than chance."""
        freedom = count_distinct(bins) - 1
        if not freedom or not unexplained.any():
            return 0.0
        statistic = between_bin_squares(bins, unexplained[:, None]) / unexplained.var()
        return statistic / chdtri(freedom, FALSE_COLUMNS / n_columns)

    found: list[tuple[float, Ramps | Levels]] = []
    for column, bins in enumerate(quantile_bins(data.numbers[rows], SCREENING_BINS).T):
        if (shown := strength(bins)) > 1:
            found.append((shown, Ramps.of(column, data.numbers[:, column])))
    for column, codes in enumerate(data.codes.T):
        levels, counts = np.unique(codes, return_counts=True)
        common = levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
        if (shown := strength(np.where(np.isin(codes, common), codes + 1, 0)[rows])) > 1:
            found.append((shown, Levels(column, common)))
    found.sort(key=lambda pair: -pair[0])
    return [term for _, term in found[:MOST_COLUMNS]]


def _deviance(sizes: np.ndarray, log_expected: np.ndarray) -> np.ndarray:
    """Each row's gamma loss, which grows only as a logarithm beyond LARGEST_RATIO."""
    ratio = sizes / np.exp(log_expected)
    capped = np.minimum(ratio, LARGEST_RATIO)
    return log_expected + capped + LARGEST_RATIO * np.log(ratio / capped)


def _cross_fit(
    design: np.ndarray, sizes: np.ndarray, weights: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients from all rows, and each row's log size by a fit that did not see its part."""
    n_parts = parts.max() + 1
    ridge = PENALTY * np.eye(design.shape[1])
    ridge[0, 0] = 0  # the constant is free

    # Under a log link, the gamma model's curvature is the same at every step. The last fit leaves no part out.
    roots = design * np.sqrt(weights)[:, None]
    blocks = [roots[parts == part] for part in range(n_parts + 1)]
    grams = np.array([block.T @ block for block in blocks])
    inverses = np.linalg.inv(grams.sum(axis=0) - grams + ridge)
    fit_weights = weights * (parts != np.arange(n_parts + 1)[:, None])

    coefficients = np.zeros((n_parts + 1, design.shape[1]))
    for _ in range(STEPS):
        ratios = np.minimum(sizes / np.exp(coefficients @ design.T), LARGEST_RATIO)
        gradients = (fit_weights * (ratios - 1)) @ design - coefficients @ ridge
        coefficients += np.einsum("fij,fj->fi", inverses, gradients)
    return coefficients[-1], np.einsum("ij,ij->i", design, coefficients[parts])
