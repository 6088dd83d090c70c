"""Finding the numbers that say something about the target, by an analysis of variance on each."""

from dataclasses import replace

import numpy as np

from automl_core.model.statistics import between_bin_squares, count_distinct, quantile_bins, stride_sample
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Block, Supervision
from automl_core.views.numbers import Scaled

BINS = 4  # enough to show a bend; more would hide a faint slope
FALSE_DISCOVERIES = 0.2  # the share of the kept columns that may be noise
FEWEST_COLUMNS = 3  # where nothing stands out, the likeliest still get a chance
MOST_COLUMNS = 64  # where very many stand out, they mostly repeat each other
# Screening pays where a table has this many numbers, and at most this share of them says anything.
LEAST_NUMBERS = 20
MOST_TELLING_SHARE = 1 / 3
SAMPLE_CELLS = 1_000_000  # enough to tell, in a tenth of a second
WIDE_SAMPLE_ROWS = 1000  # for a table so wide that those cells would be too few rows


def screen(numbers: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, int]:
    """The columns' positions, clearest first; and how many of them say more about the targets than chance would.

    >>> y = np.arange(40.0)
    >>> screen(np.column_stack([y % 2, y]), targets=y[:, None])
    (array([1, 0]), 1)
    """
    from scipy.stats import chi2, false_discovery_control  # slow to import, and predicting needs neither

    columns = quantile_bins(numbers, BINS).T
    squares = np.array([between_bin_squares(bins, targets) for bins in columns])
    statistic = squares / (targets.var(axis=0).mean() or 1.0)
    filled_bins = np.array([count_distinct(bins) for bins in columns])
    degrees_of_freedom = np.maximum(filled_bins - 1, 1) * targets.shape[1]
    p_values = chi2.sf(statistic, degrees_of_freedom)
    clearest_first = np.lexsort([-statistic, p_values])  # those of strong columns all round to 0
    return clearest_first, int(np.count_nonzero(false_discovery_control(p_values) <= FALSE_DISCOVERIES))


def are_mostly_idle(numbers: np.ndarray, y: np.ndarray, classes: np.ndarray | None) -> bool:
    """Whether there are many numbers, and few of them say anything about the target."""
    n_numbers = numbers.shape[1]
    if n_numbers < LEAST_NUMBERS:
        return False
    most_rows = max(SAMPLE_CELLS // n_numbers, WIDE_SAMPLE_ROWS)
    numbers, y = stride_sample(numbers, most_rows), stride_sample(y, most_rows)
    supervision = Supervision.of(y, classes, folds=np.zeros(len(y), int), forward=False)
    _, telling = screen(numbers, supervision.targets)
    return telling <= MOST_TELLING_SHARE * n_numbers


class Screened(Block):
    """The telling numbers, scaled. Among many idle ones, a kernel or a network cannot find them."""

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self.columns = np.arange(data.numbers.shape[1])
        if supervision is not None and len(self.columns):
            clearest_first, telling = screen(stride_sample(data.numbers), stride_sample(supervision.targets))
            self.columns = clearest_first[: np.clip(telling, FEWEST_COLUMNS, MOST_COLUMNS)]
        self.scaled = Scaled(tame=True)
        self.scaled.learn(self._kept(data), schema, supervision)
        names = schema.number_names
        self.names = [names[column] for column in self.columns]

    def _kept(self, data: Encoded) -> Encoded:
        return replace(data, numbers=data.numbers[:, self.columns])

    def transform(self, data: Encoded) -> np.ndarray:
        return self.scaled.transform(self._kept(data))

    def directions(self, of_numbers: np.ndarray) -> np.ndarray:
        return of_numbers[self.columns]
