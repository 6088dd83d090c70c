"""A column of strings as views get it: each distinct value once, however many rows hold it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from automl_core.parsing.memo import Memo
from automl_core.parsing.ngrams import Style, Terms, hash_terms

DERIVED_BYTES = 30_000_000  # enough for what all of a blend's splits make of a few runs of rows


@dataclass
class Strings:
    """Row i holds `values[positions[i]]`, and a gap is the empty string.

    Slices share `values`, and all that has been computed from them.

    >>> colours = Strings(np.array([0, 1, 0]), ["dark red", "blue"])
    >>> colours[:1].terms("words") is colours[1:].terms("words")
    True
    """

    positions: np.ndarray
    values: list[str]
    hashed: Memo = field(default_factory=lambda: Memo(math.inf), repr=False, compare=False)
    derived: Memo = field(default_factory=lambda: Memo(DERIVED_BYTES), repr=False, compare=False)

    def __getitem__(self, rows: np.ndarray | slice) -> Strings:
        return Strings(self.positions[rows], self.values, self.hashed, self.derived)

    def map_values(self, function: Callable[[str], Any]) -> np.ndarray:
        """The result for each row. `function` is called once for each of `values`."""
        return np.array([function(text) for text in self.values])[self.positions]

    def terms(self, style: Style) -> Terms:
        """The terms of each of `values`."""
        return self.hashed.get(style, lambda: hash_terms(self.values, style))
