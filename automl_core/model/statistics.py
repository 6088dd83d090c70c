"""Small statistics that several layers need."""

from typing import Any

import numpy as np

SAMPLE_ROWS = 20_000  # a quantile of this many rows is within a percentile of the whole table's


def stride_sample(rows: Any, most: int = SAMPLE_ROWS) -> Any:
    """At most `most` evenly spaced rows of anything that can be sliced. It needs no seed, and copies no array.

    >>> stride_sample(np.arange(10), most=4).tolist()
    [0, 3, 6, 9]
    """
    return rows[:: len(rows) // most + 1]


def between_bin_squares(bins: np.ndarray, targets: np.ndarray) -> float:
    """The sum of squares between bins, as in an analysis of variance, over all the columns of `targets`.

    >>> between_bin_squares(np.array([0, 0, 1, 1]), np.array([[0.0], [2.0], [4.0], [6.0]]))
    16.0
    """
    counts = np.maximum(np.bincount(bins), 1)
    centred = targets - targets.mean(axis=0)
    return float(sum((np.bincount(bins, target) ** 2 / counts).sum() for target in centred.T))


def count_distinct(codes: np.ndarray) -> int:
    """How many different values there are among codes from 0 up, found without a sort.

    >>> count_distinct(np.array([0, 3, 3]))
    2
    """
    return int(np.count_nonzero(np.bincount(codes)))


def quantiles(numbers: np.ndarray, levels: np.ndarray | list[float]) -> np.ndarray:
    """A row for each level, from a sample. Gaps are skipped, and an empty column gives 0.

    One sort serves all columns, where `np.nanquantile` takes them one by one.

    >>> quantiles(np.array([[1.0], [np.nan], [3.0], [9.0]]), [0.5]).tolist()
    [[3.0]]
    """
    ordered = np.sort(stride_sample(numbers), axis=0)
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    positions = np.rint(np.outer(levels, last)).astype(int)
    return np.nan_to_num(np.take_along_axis(ordered, positions, axis=0))


def quantile_bins(numbers: np.ndarray, count: int) -> np.ndarray:
    """Each column as `count` bins of about equal size, numbered from 0. A gap is in bin `count`.

    >>> quantile_bins(np.array([[1.0], [np.nan], [3.0], [9.0]]), 2).ravel().tolist()
    [0, 2, 0, 1]
    """
    bins = np.where(np.isnan(numbers), count, 0)
    for edges in quantiles(numbers, np.arange(1, count) / count):
        bins += numbers > edges
    return bins
