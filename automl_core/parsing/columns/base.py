"""What all column types share."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from automl_core.parsing.cells import Cells
from automl_core.parsing.spelling import Spelling
from automl_core.parsing.strings import Strings

# Floats, with dates and durations in seconds; Strings; or a row of floats for each vector.
Parsed = Any


@dataclass(frozen=True)
class Reading:
    """A column's cells, their format, and the parsed values."""

    cells: Cells
    column: Column
    parsed: Parsed
    n_strays: int = 0  # the rows that hold a word in place of a number, date or duration


@dataclass
class Column:
    """A column's format, as learned in training. It is saved with the model."""

    name: Any
    levels: list[str] = field(default_factory=list)  # of its column in `Encoded.codes`, if it has one
    _: KW_ONLY
    kind: str = ""
    monotone: int = 0  # 1 or -1: how the prediction, or the last of two classes, must move with it
    derived_by: str | None = None  # the block of features that makes it, if it is not the user's

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        """Whether untyped cells are of this type. The answer must not depend on the order of the rows."""
        raise NotImplementedError

    @classmethod
    def fit(cls, cells: Cells, explicit: Spelling, fallback: Spelling) -> Reading:
        """Learn the format, and parse. `explicit` holds the user's options, and `fallback` what other columns show."""
        return cls(cells.name).refit(cells)

    def refit(self, cells: Cells) -> Reading:
        """Parse new training rows in this format, and learn their levels."""
        return Reading(cells, self, self.read(cells))

    def read(self, cells: Cells) -> Parsed:
        raise NotImplementedError

    @property
    def has_codes(self) -> bool:
        return bool(self.levels)

    @property
    def number_names(self) -> list[str]:
        return []

    def compute_numbers(self, parsed: Parsed) -> list[np.ndarray]:
        """An array for each of `number_names`."""
        return []

    def compute_codes(self, cells: Cells, parsed: Parsed) -> np.ndarray:
        return self._encode_levels(parsed)

    def to_array(self, parsed: Parsed) -> Any:
        """The values as a DataFrame holds them."""
        if isinstance(parsed, Strings):
            return np.array([text or None for text in parsed.values], object)[parsed.positions]
        return parsed

    @cached_property
    def _codes_by_level(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def _encode_levels(self, strings: Strings) -> np.ndarray:
        missing_code = len(self.levels)
        codes = [self._codes_by_level.get(text, missing_code + 1) if text else missing_code for text in strings.values]
        return np.array(codes, dtype=np.int32)[strings.positions]
