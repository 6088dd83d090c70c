"""Lists of labels or of amounts, and labels joined by a separator."""

import heapq
import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl_core.parsing.cells import SAMPLE_ROWS, Cells
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.columns.scalar import MIN_VALID_FRACTION
from automl_core.parsing.lists import JOINER, is_mostly_lists, items
from automl_core.parsing.spelling import Spelling
from automl_core.parsing.strings import Strings
from automl_core.parsing.text import GAP_WORDS, level_name, lower_name

SEPARATORS = "|;,"
MIN_SEPARATED_FRACTION = 0.25  # of the distinct cells: many rows may have one tag alone
SUMMARIES = ("mean", "minimum", "maximum", "sum", "deviation", "first", "last")


@dataclass(kw_only=True)
class TagsColumn(Column):
    """A cell becomes its labels, joined. The levels are the combinations, if they repeat.

    >>> TagsColumn("colours", separator=";").parse_cell("b; a;b")
    'a|b'
    """

    kind: str = "tags"
    separator: str = JOINER
    keeps_order: bool = False  # and repeated labels: training had cells that differ in nothing else
    has_amounts: bool = False  # whether the labels are numbers, which are then summarized too

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        return _holds_lists(cells) or _find_separator(cells) is not None

    @classmethod
    def fit(cls, cells: Cells, explicit: Spelling, fallback: Spelling) -> Reading:
        separator = JOINER
        if not is_mostly_lists(cells):
            separator = _find_separator(cells) or max(SEPARATORS, key="".join(cells.map_distinct(level_name)).count)
        column = cls(cells.name, separator=separator, keeps_order=True)
        ordered = column.read(cells)
        sequences = list(filter(None, ordered.values))
        labels = (label for text in sequences for label in text.split(JOINER))
        column.has_amounts = bool(sequences) and all(_to_float(label) is not None for label in labels)
        unordered = Strings(ordered.positions, [_join_sorted(text.split(JOINER)) for text in ordered.values])
        column.keeps_order = column.has_amounts or len(set(unordered.values)) < len(ordered.values)
        return column._learn_levels(cells, ordered if column.keeps_order else unordered)

    def refit(self, cells: Cells) -> Reading:
        return self._learn_levels(cells, self.read(cells))

    def _learn_levels(self, cells: Cells, parsed: Strings) -> Reading:
        combinations = list(filter(None, parsed.values))
        levels = sorted(combinations) if len(combinations) <= len(cells) / 2 else []
        return Reading(cells, replace(self, levels=levels), parsed)

    def read(self, cells: Cells) -> Strings:
        return cells.strings(self.parse_cell)

    def parse_cell(self, cell: Any) -> str:
        labels = items(cell)
        if labels is not None:
            names = [level_name(label).replace(JOINER, "/") for label in labels if label is not None]
        elif (text := level_name(cell)).lower() in GAP_WORDS:
            names = []
        else:
            names = [label.strip().replace(JOINER, "/") for label in text.split(self.separator)]
        return JOINER.join(filter(None, names)) if self.keeps_order else _join_sorted(names)

    @property
    def number_names(self) -> list[str]:
        return [f"{self.name} ({part})" for part in ("count", *(SUMMARIES if self.has_amounts else ()))]

    def compute_numbers(self, parsed: Strings) -> list[np.ndarray]:
        counts = parsed.map_values(lambda text: text.count(JOINER) + 1 if text else 0)
        return [counts, *(parsed.map_values(_summarize_amounts).T if self.has_amounts else ())]

    def to_array(self, parsed: Strings) -> np.ndarray:
        cells = [text.split(JOINER) if text else None for text in parsed.values]
        return np.fromiter(cells, object, len(cells))[parsed.positions]


def _join_sorted(labels: list[str]) -> str:
    return JOINER.join(sorted(set(labels) - {""}))


def _to_float(label: str) -> float | None:
    try:
        return float(label) if lower_name(label) else math.nan
    except ValueError:
        return None


def _summarize_amounts(text: str) -> list[float]:
    """One number for each of SUMMARIES."""
    amounts = [amount for amount in map(_to_float, text.split(JOINER)) if amount is not None and math.isfinite(amount)]
    if not amounts:
        return [math.nan] * len(SUMMARIES)
    mean = sum(amounts) / len(amounts)
    deviation = math.hypot(*(amount - mean for amount in amounts)) / math.sqrt(len(amounts))
    return [mean, min(amounts), max(amounts), sum(amounts), deviation, amounts[0], amounts[-1]]


def _holds_lists(cells: Cells) -> bool:
    if not is_mostly_lists(cells):
        return False
    is_list = [labels is not None for labels in cells.map_distinct(items)]
    list_rows = cells.expand(is_list)
    if list_rows.sum() < MIN_VALID_FRACTION * (list_rows | cells.find_words(~list_rows)).sum():
        return False
    texts = [cell for cell, kept in zip(cells.distinct[1], is_list, strict=True) if kept and isinstance(cell, str)]
    if any("..." in text or "':" in text or '":' in text for text in texts):  # truncated, or a mapping
        return False
    return len(texts) < sum(is_list) or any(mark in text for text in texts for mark in ",'\"")  # unlike [deleted]


def _find_separator(cells: Cells) -> str | None:
    # A sample of the rows rules out what is far from the limits. One drawn by hash, and so in no order, decides.
    separators = list(SEPARATORS)
    if len(cells.words) > SAMPLE_ROWS / 2:
        separators = [separator for separator in separators if _splits_into_tags(list(cells.words), separator, 1.5)]
    if not any(map(cells.holds, separators)):
        return None
    texts = (cell for cell in cells.distinct[1] if isinstance(cell, str))
    sample = heapq.nsmallest(SAMPLE_ROWS, texts, key=lambda text: zlib.crc32(text.encode(errors="replace")))
    return next((separator for separator in separators if _splits_into_tags(sample, separator)), None)


def _splits_into_tags(texts: list[str], separator: str, tolerance: float = 1) -> bool:
    """Unlike the parts of "Austin, TX" or of a sentence, tags are short and repeat."""
    if tolerance * sum(separator in text for text in texts) < MIN_SEPARATED_FRACTION * len(texts):
        return False
    tags = [tag.strip() for text in texts for tag in lower_name(text).split(separator)]
    return tolerance * len(tags) >= 2 * len(set(tags)) and sum(tag.count(" ") for tag in tags) <= 2 * tolerance * len(
        tags
    )
