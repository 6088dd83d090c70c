"""Blocks for numeric columns."""

from itertools import combinations

import numpy as np

from automl_core.model.statistics import quantile_bins, quantiles, stride_sample
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Block, Supervision

LARGEST = 1e30  # fits a float32, with room to spare
ROUNDING = 1e-14  # numbers that differ by less than this share of their size differ by rounding alone


def _width(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`high - low`; but 0 between 0.3 and 0.1 + 0.2."""
    return np.where(high - low > ROUNDING * np.abs(low), high - low, 0.0)


def _or_one(scale: np.ndarray) -> np.ndarray:
    return np.where(scale > 0, scale, 1.0)


def _spread(low: np.ndarray, lower: np.ndarray, upper: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The width between the inner quantiles; or the whole range, where most rows hold one value."""
    inner = _width(lower, upper)
    return _or_one(np.where(inner > 0, inner, _width(low, high)))


class Numbers(Block):
    """Numbers in their own units, unless an offset or a scale would be lost in the float32 that trees use."""

    MOST_OFFSET = 1e4  # in spreads: float32 has 7 digits, which leaves 3 to tell rows apart
    LEAST_SPREAD = 1e-3  # scikit-learn's trees take values within 1e-7 as equal
    MOST_SPREAD = 1e20  # leaves room for outliers under LARGEST

    def __init__(self, fill: bool = False) -> None:
        self.fill = fill

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        low, lower, self.median, upper, high = quantiles(data.numbers, [0, 0.25, 0.5, 0.75, 1])
        spread = _spread(low, lower, upper, high)
        offset = np.abs(self.median) > self.MOST_OFFSET * spread
        rescaled = offset | (spread < self.LEAST_SPREAD) | (spread > self.MOST_SPREAD)
        self.shift = np.where(rescaled, self.median, 0.0)
        self.scale = np.where(rescaled, spread, 1.0)
        self.names = [f"{name} (rescaled)" if rescaled[i] else name for i, name in enumerate(schema.number_names)]

    def transform(self, data: Encoded) -> np.ndarray:
        numbers = np.where(np.isnan(data.numbers), self.median, data.numbers) if self.fill else data.numbers
        if self.shift.any() or (self.scale != 1).any():
            numbers = (numbers - self.shift) / self.scale
        return np.clip(numbers, -LARGEST, LARGEST, out=np.empty(numbers.shape, np.float32))

    def directions(self, of_numbers: np.ndarray) -> np.ndarray:
        return of_numbers


class Scaled(Block):
    """Gaps filled with the median, then mean 0 and variance 1. `tame` first draws in long tails."""

    REACH = 10  # a line is followed for this many training ranges past either end, and is level from there
    MOST_DEVIATIONS = 6  # when tame: a row farther out would swamp distances and gradients
    SKEW = 1.5  # a column is skewed if its upper decile is this many times as far from the median as its lower
    NEAR_ZERO = 10  # in spreads: farther from zero, a logarithm is all but a line
    LEAST_KNEE = 0.03  # in spreads: a skewed column is linear below its knee, so that zeros are not far away

    floor: np.ndarray | float = -LARGEST
    ceiling: np.ndarray | float = LARGEST

    def __init__(self, tame: bool = False) -> None:
        self.tame = tame

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self.names = schema.number_names
        lower, self.median, upper = quantiles(data.numbers, [0.1, 0.5, 0.9])
        low = np.nan_to_num(np.fmin.reduce(data.numbers))
        high = np.nan_to_num(np.fmax.reduce(data.numbers))
        self.origin = self.median
        self.spread = _spread(low, lower, upper, high)
        if self.tame:
            self._bend_skewed(low, lower, upper)
        reach = self.REACH * _width(low, high)
        self.floor = np.maximum((low - reach - self.origin) / self.spread, -LARGEST)
        self.ceiling = np.minimum((np.where(reach > 0, high + reach, low) - self.origin) / self.spread, LARGEST)
        centred = self._centred(stride_sample(data.numbers) if self.tame else data.numbers)
        self.mean = centred.mean(axis=0)
        self.deviation = _or_one(np.where(np.ptp(centred, axis=0) > 0, centred.std(axis=0), 0))

    def _bend_skewed(self, low: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        """Sizes and amounts act by their ratios, so a skewed positive column goes on a nearly logarithmic scale."""
        long_tailed = upper - self.median > self.SKEW * (self.median - lower)
        skewed = (low >= 0) & long_tailed & (self.median < self.NEAR_ZERO * self.spread)
        self.origin = np.where(skewed, 0.0, self.median)
        self.spread = np.where(skewed, np.maximum(lower, self.LEAST_KNEE * self.spread), self.spread)

    def _centred(self, numbers: np.ndarray) -> np.ndarray:
        centred = np.where(np.isnan(numbers), self.median, numbers)
        centred -= self.origin
        centred /= self.spread
        centred.clip(self.floor, self.ceiling, out=centred)
        return np.arcsinh(centred.astype(np.float32)) if self.tame else centred

    def transform(self, data: Encoded) -> np.ndarray:
        scaled = self._centred(data.numbers)
        scaled -= self.mean
        scaled /= self.deviation
        return scaled.clip(-self.MOST_DEVIATIONS, self.MOST_DEVIATIONS, out=scaled) if self.tame else scaled

    def directions(self, of_numbers: np.ndarray) -> np.ndarray:
        return of_numbers


class GapFlags(Block):
    """A flag for each number that had gaps in training."""

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self.columns = np.flatnonzero(np.isnan(data.numbers).any(axis=0))
        names = schema.number_names
        self.names = [f"{names[column]} is missing" for column in self.columns]

    def transform(self, data: Encoded) -> np.ndarray:
        return np.isnan(data.numbers[:, self.columns])


class Piecewise(Block):
    """A ramp between each pair of neighbouring quantiles, so that a network can bend where the data are."""

    MOST_RAMPS = 256  # in all: they are the width of the network's first layer, and so its cost
    FEWEST_PIECES = 3  # enough for a bend at each end
    MOST_PIECES = 24  # enough for the hours of a day
    ROWS_FOR_A_PIECE = 80  # with fewer, a ramp's slope is mostly noise

    def edges(self, numbers: np.ndarray) -> np.ndarray:
        rows, columns = numbers.shape
        supported = self.FEWEST_PIECES + rows // self.ROWS_FOR_A_PIECE
        pieces = min(self.MOST_PIECES, supported, self.MOST_RAMPS // max(columns, 1))
        return quantiles(numbers, np.linspace(0, 1, pieces + 1))

    def _learn_ramps(self, numbers: np.ndarray, fewest: int) -> None:
        edges = self.edges(numbers)
        widths = _width(edges[:-1], edges[1:])
        kept = (widths > 0) & (np.count_nonzero(widths, axis=0) >= fewest)
        self.columns, piece = np.nonzero(kept.T)
        self.start = edges[piece, self.columns]
        self.width = widths[piece, self.columns]
        self.centre = np.nan_to_num(np.nanmean(self._ramps(stride_sample(numbers)), axis=0))

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self._learn_ramps(data.numbers, fewest=2)  # one ramp would only repeat the scaled column
        names = schema.number_names
        self.names = [f"{names[column]} above {edge:g}" for column, edge in zip(self.columns, self.start, strict=True)]

    def _ramps(self, numbers: np.ndarray) -> np.ndarray:
        ramps = numbers[:, self.columns]
        ramps -= self.start
        ramps /= self.width
        return np.clip(ramps, 0, 1, out=np.empty(ramps.shape, np.float32))

    def transform(self, data: Encoded) -> np.ndarray:
        ramps = self._ramps(data.numbers) - self.centre
        ramps[np.isnan(ramps)] = 0
        return ramps

    def directions(self, of_numbers: np.ndarray) -> np.ndarray:
        return of_numbers[self.columns]


class Ranks(Piecewise):
    """Each column as about its rank, with variance 1: the sum of its ramps."""

    MOST_RAMPS = 2048  # they are summed at once, so they cost little
    MOST_PIECES = 16  # a rank is then right to a few percent
    DEVIATION_ROWS = 5000  # enough for a deviation to 1%

    def edges(self, numbers: np.ndarray) -> np.ndarray:
        count = np.clip(self.MOST_RAMPS // max(numbers.shape[1], 1), 2, self.MOST_PIECES + 1)
        return quantiles(numbers, np.linspace(0, 1, count))

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self._learn_ramps(data.numbers, fewest=1)
        kept, self.firsts = np.unique(self.columns, return_index=True)
        names = schema.number_names
        self.names = [names[column] for column in kept]
        self.deviation: np.ndarray = np.ones(len(kept), np.float32)
        if self.names:
            self.deviation = _or_one(self.transform(stride_sample(data, self.DEVIATION_ROWS)).std(axis=0))

    def transform(self, data: Encoded) -> np.ndarray:
        return np.add.reduceat(super().transform(data), self.firsts, axis=1) / self.deviation

    def directions(self, of_numbers: np.ndarray) -> np.ndarray:
        return of_numbers[self.columns[self.firsts]]


class Arithmetic(Block):
    """Ratios, differences and sums of the columns that say most about the target. Trees cannot form them."""

    MOST_COLUMNS = 8  # which give 56 new ones
    BINS = 8  # enough to show a curve, on few rows too
    FEWEST_BINS = 4  # a column that fills fewer is a flag or a grade, not an amount
    LEAST_DIVISOR = 1e-6  # in spreads: a ratio to zero is large, but finite

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self.names = []
        if supervision is None:
            return
        bins = quantile_bins(data.numbers, self.BINS)
        free = np.flatnonzero(schema.number_directions == 0)
        varied = [column for column in free if len(np.unique(stride_sample(bins[:, column]))) >= self.FEWEST_BINS]
        chosen = sorted(varied, key=lambda column: -supervision.strength(bins[:, column]))[: self.MOST_COLUMNS]
        self.left, self.right = np.array(list(combinations(chosen, 2)), dtype=int).reshape(-1, 2).T

        low, lower, self.median, upper = quantiles(data.numbers, [0, 0.1, 0.5, 0.9])
        self.spread = _or_one(_width(lower, upper))
        self.ratio = (low[self.left] >= 0) & (low[self.right] >= 0)
        names = schema.number_names
        pairs = list(zip(self.left, self.right, self.ratio, strict=True))
        self.names = [f"{names[a]} {'/' if ratio else '-'} {names[b]} (rescaled)" for a, b, ratio in pairs]
        self.names += [f"{names[a]} + {names[b]} (rescaled)" for a, b, _ in pairs]

    def transform(self, data: Encoded) -> np.ndarray:
        left = data.numbers[:, self.left] / self.spread[self.left]
        right = data.numbers[:, self.right] / self.spread[self.right]
        ratios = left / (np.abs(right) + self.LEAST_DIVISOR)
        medians = self.median / self.spread
        left -= medians[self.left]
        right -= medians[self.right]
        contrasts = np.where(self.ratio, ratios, left - right)
        return np.clip(np.hstack([contrasts, left + right]), -LARGEST, LARGEST)
