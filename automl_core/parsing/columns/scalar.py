"""What numbers, dates and durations share: a float for each cell, and a level for whatever the float omits."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl_core.errors import listed
from automl_core.parsing.cells import Cells, Converted
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.strings import Strings
from automl_core.parsing.text import GAP_WORDS, NULL_WORDS, level_name, lower_name

MAX_FEW_VALUES = 20  # so few distinct values lose little as categories
MIN_VALID_FRACTION = 0.9  # of the rows, where the others hold many distinct words
MIN_VALUES_PER_WORD = 8  # both distinct; with fewer, the column holds codes of which some are digits
_ZONE_NAME = re.compile(r"\d:\d\d.* ([a-z]{3,4})$")


def is_ruled_out(cells: Cells, parse: Callable[[str], Any]) -> bool:
    """Whether a sample is so far from passing `has_few_words` that the other rows need not be parsed."""
    counts = [count for word, count in cells.words.items() if not parse(word)]
    return len(counts) > MAX_FEW_VALUES and sum(counts) > len(cells.sample) / 2


def is_parsed_by(cells: Cells, parse: Callable[[Any], Any], is_valid: Callable[[Any], bool] = bool) -> bool:
    """Whether `parse` gives a valid result for enough of the rows."""
    if is_ruled_out(cells, parse) or not any(flags := list(map(is_valid, cells.map_distinct(parse)))):
        return False
    is_value = cells.expand(flags)
    return all(flags) or has_few_words(cells, is_value, cells.find_words(~is_value))


def has_few_words(cells: Cells, is_value: np.ndarray, is_word: np.ndarray) -> bool:
    """Whether the rows that parse are enough to give the column their type. Both arguments are masks of the rows."""
    if not is_word.any():
        return bool(is_value.any())
    if not cells.has_more_distinct(MAX_FEW_VALUES, is_value):
        return False
    if is_value.sum() >= MIN_VALID_FRACTION * (is_value | is_word).sum():
        return True
    word_count = len(cells.take(np.flatnonzero(is_word)).distinct[1])
    return word_count <= MAX_FEW_VALUES and cells.has_more_distinct(MIN_VALUES_PER_WORD * word_count, is_value)


@dataclass(kw_only=True)
class ScalarColumn(Column):
    """It has levels where cells differ in more than their floats: `refused` and `unknown`, or `5 kg` and `5 lb`."""

    lenient: bool = False  # whether a word is a missing value, and not an error
    words: list[str] = field(default_factory=list)  # that recur in the training rows, in lower case
    units: tuple[str, ...] = ("",)  # of the training rows; "" is none

    def convert(self, cells: Cells) -> Converted:
        raise NotImplementedError

    def parse_unit(self, text: str) -> str | None:
        """The unit of a cell, or None for a word. That of a time is a name such as CST, which fits several zones."""
        match = _ZONE_NAME.search(lower_name(text))
        return match[1].upper() if match else None

    def read(self, cells: Cells) -> np.ndarray:
        values, word_rows = self.convert(cells)
        self._check_words(cells, word_rows)
        return values

    def refit(self, cells: Cells) -> Reading:
        converted = self.convert(cells)
        self._check_words(cells, converted.strays)
        return self._learn_levels(cells, converted)

    def check_uniform(self, cells: Cells) -> None:
        """Raise unless the floats alone hold all that the cells say, as those of a target or of weights must."""
        if self.lenient:
            replace(self, lenient=False).read(cells)

    def _parse_training_rows(self, cells: Cells) -> Reading:
        values, word_rows = converted = self.convert(cells)
        if len(word_rows) and np.isnan(values).all():
            raise cells.error(word_rows[0], f"is not a {self._noun}. Change its kind in types.")
        return replace(self, lenient=len(word_rows) > 0)._learn_levels(cells, converted)

    def _find_units(self, cells: Cells) -> tuple[str, ...]:
        shapes = () if cells.is_typed else cells.shape_counts
        return tuple(sorted({unit for shape in shapes if (unit := self.parse_unit(shape)) is not None})) or ("",)

    def _learn_levels(self, cells: Cells, converted: Converted) -> Reading:
        values, word_rows = converted
        levels: list[str] = []
        if len(self.units) > 1 or (np.isinf(values) if cells.is_typed else ~np.isfinite(values)).any():
            labels = self._label_rows(cells, values)
            non_finite_labels = np.unique(labels.positions[~np.isfinite(values)])
            if len(self.units) > 1 or len(non_finite_labels) > 1:
                levels = sorted({labels.values[index] for index in np.unique(labels.positions)} - {""})
        counts = Counter(map(lower_name, cells.series.take(word_rows).tolist()))
        words = sorted(word for word, count in counts.items() if count > 1)  # a lone one may be someone's name
        return Reading(cells, replace(self, levels=levels, words=words), values, len(word_rows))

    def _label_rows(self, cells: Cells, values: np.ndarray) -> Strings:
        """For each row, the unit of its value; or the cell itself, if it has no finite value."""
        labels, positions = [f"a {self._noun}"], np.zeros(len(cells), int)
        if len(self.units) > 1:
            units = map(self.parse_unit, cells.shapes.values)
            labels = [f"in {unit}" if unit else labels[0] for unit in units]
            positions = cells.shapes.positions.astype(int)
        if len(rows := np.flatnonzero(~np.isfinite(values))):
            others = cells.take(rows).strings(_get_label)
            positions[rows] = others.positions + len(labels)
            labels += others.values
        return Strings(positions, labels)

    def compute_codes(self, cells: Cells, parsed: np.ndarray) -> np.ndarray:
        labels = self._label_rows(cells, parsed)
        known = ["" if text.lower() in GAP_WORDS and text not in self.levels else text for text in labels.values]
        codes = self._encode_levels(Strings(labels.positions, known))
        if len(rows := np.flatnonzero((codes > len(self.levels)) & np.isfinite(parsed))):
            self._warn(cells.series.take(rows).tolist(), f"have none of the units {listed(self.units)}")
        return codes

    @property
    def number_names(self) -> list[str]:
        return [str(self.name)]

    def compute_numbers(self, parsed: np.ndarray) -> list[np.ndarray]:
        return [parsed]

    @property
    def _noun(self) -> str:
        return self.kind

    def _check_words(self, cells: Cells, rows: np.ndarray) -> None:
        if not len(rows):
            return
        if not self.lenient:
            raise cells.stray_error(rows[0], self._noun)
        known = set(self.words)
        if new_words := [word for word in map(lower_name, cells.series.take(rows).tolist()) if word not in known]:
            self._warn(new_words, f"are no {self._noun}s, so missing values")

    def _warn(self, values: list[Any], problem: str) -> None:
        examples = listed(dict.fromkeys(values), 3)
        warnings.warn(f"{len(values):,} cells of {self.name!r} {problem}: {examples}.", stacklevel=2)


def _get_label(cell: Any) -> str:
    text = level_name(cell)
    return "" if text.lower() in NULL_WORDS else text
