"""Free text."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column
from automl_core.parsing.columns.scalar import MAX_FEW_VALUES
from automl_core.parsing.strings import Strings
from automl_core.parsing.text import GAP_WORDS, level_name

NEARLY_ALL_DISTINCT = 0.95
MIN_PROSE_SPACES = 1.5  # in a cell, on average: more than a first and a last name have
_MAX_TOKEN_LENGTH = max(map(len, GAP_WORDS))


@dataclass(kw_only=True)
class TextColumn(Column):
    """No cell is stored: views hash the words."""

    kind: str = "text"

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        positions, values = cells.distinct
        counts = np.bincount(positions[positions >= 0])
        if len(values) <= max(MAX_FEW_VALUES, counts.sum() / 2):
            return False
        if len(values) > NEARLY_ALL_DISTINCT * counts.sum():
            return True
        texts = cells.map_distinct(parse_text)
        weights = counts * np.fromiter(map(bool, texts), bool)
        return bool(weights @ [text.count(" ") for text in texts] >= MIN_PROSE_SPACES * weights.sum())

    def read(self, cells: Cells) -> Strings:
        return cells.strings(parse_text)

    @property
    def number_names(self) -> list[str]:
        return [f"{self.name} (length)"]

    def compute_numbers(self, parsed: Strings) -> list[np.ndarray]:
        return [parsed.map_values(lambda text: len(text) or np.nan)]


def parse_text(cell: Any) -> str:
    text = level_name(cell)
    return "" if len(text) <= _MAX_TOKEN_LENGTH and text.lower() in GAP_WORDS else text
