"""What a Profile keeps of one column: enough to compare new cells with, and to make cells up.

A summary reads a column as one array: a measure with NaN for a gap, or a category's codes. `shares` gives, for each
of its `changes`, the share of rows that such a change would raise. `draw` turns ranks between 0 and 1 into plain cells,
and `order` sorts a column in the same way: the gaps first.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from automl_core.model.statistics import quantiles
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.dates import SECONDS_A_DAY

PERCENTS = np.arange(101)
MOST_DISCRETE_VALUES = 20  # no cell is made up between so few values, which may be codes
FEWEST_ROWS_TO_NAME = 5  # a rarer level or word might point to a person
COMMON_SHARE = 0.01  # rarer levels are compared as one, or any single row of theirs would be a surprise
MOSTLY_NAMED = 0.8  # if the levels that can be named hold less, the others are made up as OTHER_LEVEL
OTHER_LEVEL = "other"
READ_TEXTS = 300  # enough to find the common words
READ_CHARACTERS = 1000  # of each text, and the most that a made-up one has


@dataclass
class Numbers:
    """A number, a boolean, a duration in seconds, or a date in days."""

    kind: str
    percentiles: np.ndarray  # of the values that are present, so empty if none is
    gap_share: float

    @classmethod
    def of(cls, kind: str, values: np.ndarray, **more: Any) -> Self:
        present = values[~np.isnan(values)]
        percentiles = quantiles(present[:, None], PERCENTS / 100).ravel() if len(present) else present
        return cls(kind, percentiles, 1 - len(present) / len(values), **more)

    @property
    def changes(self) -> list[str]:
        cuts = len(self.percentiles)
        return ["more gaps", "fewer gaps", *["lower values"] * cuts, *["higher values"] * cuts]

    def shares(self, values: np.ndarray) -> np.ndarray:
        present = np.sort(_single(values[~np.isnan(values)]))
        cuts = _single(self.percentiles)
        below = np.searchsorted(present, cuts)
        above = len(present) - np.searchsorted(present, cuts, side="right")
        return np.concatenate([[len(values) - len(present), len(present)], below, above]) / len(values)

    def distance(self, differences: np.ndarray) -> float:
        """Kolmogorov and Smirnov's."""
        return float(np.abs(differences).max())

    def order(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), -np.inf, values)

    def draw(self, ranks: np.ndarray, random: np.random.Generator) -> list[Any]:
        present = ranks >= self.gap_share
        if not present.any():
            return [None] * len(ranks)
        percents = 100 * (ranks - self.gap_share) / (1 - self.gap_share)
        if len(np.unique(self.percentiles)) <= MOST_DISCRETE_VALUES:
            percents = percents.round()
        values = np.interp(percents, PERCENTS, self.percentiles)
        if (self.percentiles % 1 == 0).all():
            values = values.round()
        return [self.cell(value, random) if kept else None for value, kept in zip(values, present, strict=True)]

    def cell(self, value: float, random: np.random.Generator) -> Any:
        if self.kind == "date":
            return str(np.datetime64(round(value * SECONDS_A_DAY), "s"))
        if self.kind == "duration":
            return str(pd.Timedelta(seconds=value))
        return bool(value) if self.kind == "boolean" else float(value)


@dataclass
class Quantities(Numbers):
    """Numbers in several units. A made-up cell is text with one of them."""

    column: NumberColumn

    def cell(self, value: float, random: np.random.Generator) -> Any:
        return self.column.format_cell(float(f"{value:.6g}"), str(random.choice(self.column.units)))


@dataclass
class Texts(Numbers):
    """Text, measured by length. A made-up cell is a jumble of common words."""

    words: dict[str, int]  # how many texts hold each

    @staticmethod
    def common_words(texts: list[str]) -> dict[str, int]:
        distinct = list(dict.fromkeys(texts))[:READ_TEXTS]
        counts = Counter(word for text in distinct for word in set(re.findall(r"\w+", text[:READ_CHARACTERS])))
        return _nameable(counts)

    def cell(self, value: float, random: np.random.Generator) -> Any:
        return " ".join(self.some_words(value, random))

    def some_words(self, length: float, random: np.random.Generator) -> list[str]:
        words = self.words or {OTHER_LEVEL: 1}
        chances = np.array(list(words.values())) / sum(words.values())
        word_length = chances @ [len(word) + 1 for word in words]
        count = max(round(min(length, READ_CHARACTERS) / word_length), 1)
        return random.choice(list(words), count, p=chances).tolist()


@dataclass
class Tags(Texts):
    """Tags, which come joined by bars. A made-up cell is a list of common ones."""

    @staticmethod
    def common_words(texts: list[str]) -> dict[str, int]:
        return _nameable(Counter(tag for text in texts if text for tag in text.split("|")))

    def cell(self, value: float, random: np.random.Generator) -> Any:
        return sorted(set(self.some_words(value, random)))


@dataclass
class Amounts(Texts):
    """Lists of numbers, joined by bars. A made-up cell is a list of their deciles."""

    @staticmethod
    def common_words(texts: list[str]) -> dict[str, int]:
        amounts = pd.to_numeric(pd.Series("|".join(texts).split("|")), errors="coerce")
        deciles = amounts[np.isfinite(amounts)].quantile(np.arange(0.05, 1, 0.1)).dropna()
        return dict(Counter(f"{amount:.3g}" for amount in deciles)) or {"0": 1}

    def cell(self, value: float, random: np.random.Generator) -> Any:
        return list(map(float, self.some_words(value, random)))


@dataclass
class Vectors(Numbers):
    """Vectors, measured by their distance from the mean one. A made-up cell is that mean."""

    mean: np.ndarray

    def cell(self, value: float, random: np.random.Generator) -> Any:
        return self.mean.tolist()


@dataclass
class Categories:
    """A category. Its codes are those of `Encoded`: n for a gap, and n + 1 for a new level."""

    n_levels: int
    common: np.ndarray  # the codes of the levels that are compared one by one
    cells: list[str | None]  # what is made up: a gap, the levels from the most frequent down, and OTHER_LEVEL
    chances: np.ndarray

    @classmethod
    def of(cls, levels: list[str], codes: np.ndarray) -> Self:
        gap = len(levels)
        counts = np.bincount(codes, minlength=gap + 2)
        common = np.flatnonzero(counts[:gap] >= COMMON_SHARE * len(codes))
        named = np.flatnonzero(counts[:gap] >= FEWEST_ROWS_TO_NAME)
        named = named[np.argsort(-counts[named], kind="stable")]
        chances = counts[[gap, *named]] / len(codes)
        chances = np.append(chances, 1 - chances.sum() if chances.sum() < MOSTLY_NAMED else 0)
        cells = [None, *(levels[code] for code in named), OTHER_LEVEL]
        return cls(gap, common, cells, chances / chances.sum())

    @property
    def changes(self) -> list[str]:
        return ["new levels", "more gaps", "fewer gaps", *["other shares of levels"] * (2 * len(self.common) + 2)]

    def shares(self, codes: np.ndarray) -> np.ndarray:
        counts = np.bincount(codes, minlength=self.n_levels + 2)
        gaps, new = counts[self.n_levels :]
        others = len(codes) - gaps - counts[self.common].sum()
        levels = np.append(counts[self.common], others)
        return np.concatenate([[new, gaps, len(codes) - gaps], levels, len(codes) - levels]) / len(codes)

    def distance(self, differences: np.ndarray) -> float:
        """Total variation over gaps, each common level and the others together; at least the rise in new levels."""
        new, gaps, _, *levels = differences[: len(self.common) + 4]
        return float(max(np.abs([gaps, *levels]).sum() / 2, new))

    def order(self, codes: np.ndarray) -> np.ndarray:
        counts = np.bincount(codes, minlength=self.n_levels + 2)
        counts[self.n_levels] = len(codes)
        return np.argsort(-counts, kind="stable").argsort()[codes]

    def draw(self, ranks: np.ndarray, random: np.random.Generator) -> list[Any]:
        return [self.cells[place] for place in np.searchsorted(np.cumsum(self.chances), ranks)]


def _nameable(counts: Counter[str]) -> dict[str, int]:
    return {word: count for word, count in sorted(counts.items()) if count >= FEWEST_ROWS_TO_NAME}


def _single(values: np.ndarray) -> np.ndarray:
    """In single precision, so that the rounding of a file does not move a value that many rows share."""
    largest = np.finfo(np.float32).max
    return values.clip(-largest, largest).astype(np.float32)
