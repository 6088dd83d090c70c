"""Telling whole numbers that are codes, such as a shop's, from those that measure something."""

import numpy as np
import pandas as pd

from automl_core.model.statistics import stride_sample
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Supervision
from automl_core.views.categories import NATIVE_LEVELS

PEEK_ROWS = 2000  # enough to see a fraction, and to rank columns by their number of values
FEWEST_LEVELS = 6  # with fewer, a curve cannot be told from separate levels
MOST_CANDIDATES = 32  # those with most values; a table of pixels or counts must not pay for every column
MOST_KNOTS = 8  # of the curve that a measure may follow
LEVELS_FOR_A_KNOT = 3  # so that the curve cannot pass through every level
LEAST_EVIDENCE = 4.0  # in standard errors: many columns are tried in each split
# The levels' variance around the curve, against the curve's own. Measures on real tables reach 0.8 when they have few
# values, and 0.2 when they have many.
LEAST_SHARE_OF_FEW = 1.0
LEAST_SHARE_OF_MANY = 0.3


def candidate_codes(data: Encoded, schema: Schema) -> list[int]:
    """The positions of the user's own numbers that are whole, take several values, and are not monotone."""
    peek = np.nan_to_num(stride_sample(data.numbers, PEEK_ROWS))
    kinds = [column.kind for column in schema.columns for _ in column.number_names]
    own = np.flatnonzero([kind == "number" for kind in kinds])
    whole = own[((peek == np.rint(peek)).all(axis=0) & (schema.number_directions == 0))[own]]
    levels = 1 + np.count_nonzero(np.diff(np.sort(peek[:, whole], axis=0), axis=0), axis=0)
    most_first = np.argsort(-levels, kind="stable")[:MOST_CANDIDATES]
    return sorted(whole[most_first[levels[most_first] >= FEWEST_LEVELS]].tolist())


def _curve(levels: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """At each level, the value of the broken line that best fits the targets."""
    count = np.clip(len(levels) // LEVELS_FOR_A_KNOT, 2, MOST_KNOTS)
    knots = np.unique(np.quantile(levels, np.linspace(0, 1, count), weights=counts, method="inverted_cdf"))
    basis = np.column_stack([np.interp(levels, knots, peak) for peak in np.eye(len(knots))])
    return basis @ np.linalg.lstsq((basis.T * counts) @ basis, basis.T @ sums)[0]


def is_code(column: np.ndarray, supervision: Supervision) -> bool:
    """Whether rows of one value, in different inner folds, depart alike from a smooth curve; and by enough to matter.

    >>> shops = np.arange(400.0) % 20
    >>> folds = np.arange(400) // 50
    >>> is_code(shops, Supervision.of(shops * 7 % 5, None, folds, False))
    True
    >>> is_code(shops, Supervision.of(shops**2, None, folds, False))
    False
    """
    present = ~np.isnan(column)
    positions, levels = pd.factorize(column[present], sort=True)
    if not FEWEST_LEVELS <= len(levels) < len(positions):
        return False
    targets = supervision.targets[present]
    targets -= targets.mean(axis=0)
    n_folds = supervision.folds.max() + 1
    cells = positions * n_folds + supervision.folds[present]

    def by_level_and_fold(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, weights, len(levels) * n_folds).reshape(len(levels), n_folds)

    counts = by_level_and_fold(None)
    sums = np.stack([by_level_and_fold(target) for target in targets.T], axis=-1)
    level_counts = counts.sum(axis=1)
    curve = _curve(levels, level_counts, sums.sum(axis=1))
    departures = sums - counts[:, :, None] * curve[:, None, :]

    def across_folds(values: np.ndarray) -> np.ndarray:
        """For each level, the sum of the products of its values in two different folds."""
        return values.sum(axis=1) ** 2 - (values**2).sum(axis=1)

    agreement = across_folds(departures)
    standard_error = np.sqrt(2 * max(across_folds(departures**2).sum(), 0))
    if agreement.sum() <= LEAST_EVIDENCE * standard_error:
        return False
    pairs = across_folds(counts)
    repeated = pairs > 0
    level_variance = np.average(agreement[repeated].sum(axis=1) / pairs[repeated], weights=level_counts[repeated])
    curve_variance = np.average((curve**2).sum(axis=1), weights=level_counts)
    least_share = LEAST_SHARE_OF_FEW if len(levels) <= NATIVE_LEVELS else LEAST_SHARE_OF_MANY
    return bool(level_variance > least_share * curve_variance)
