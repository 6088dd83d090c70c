"""Categories, with or without an order."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.strings import Strings
from automl_core.parsing.text import GAP_WORDS, level_name, loose_name

MAX_SYMBOL_LETTERS = 2


@dataclass(kw_only=True)
class CategoryColumn(Column):
    """Each distinct text is a level. The levels of an ordered Categorical keep their order, which is a number too."""

    kind: str = "category"
    missing_level: str | None = None  # such as "None", if training had it and no missing value
    ranked_count: int = 0  # how many of the levels, from the first, are in the user's order

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        return True

    def refit(self, cells: Cells) -> Reading:
        strings = cells.strings(level_name)
        names = set(strings.values) - {""}
        order = self.levels[: self.ranked_count]
        if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
            order = list(dict.fromkeys(map(level_name, cells.dtype.categories.tolist())))
        ranked = [name for name in order if name in names]
        # pandas.read_csv, which MLflow uses, makes "None" missing. As the last level it has a missing value's code.
        tokens = sorted(name for name in names if name.casefold() in GAP_WORDS)
        others = sorted(sorted(names.difference(ranked, tokens)), key=str.casefold)
        has_missing = (strings.positions == strings.values.index("")).any()
        column = CategoryColumn(
            self.name,
            list(dict.fromkeys([*ranked, *others, *tokens])),
            derived_by=self.derived_by,
            missing_level=tokens[0] if len(tokens) == 1 and not has_missing else None,
            ranked_count=len(ranked),
        )
        return Reading(cells, column, column.read(cells) if column.missing_level else strings)

    def read(self, cells: Cells) -> Strings:
        return cells.strings(self.find_level, gap=self.missing_level or "")

    def find_level(self, cell: Any) -> str:
        """The level that a cell spells; or, if there is none, its own text."""
        if isinstance(cell, str) and cell in self._codes_by_level:
            return cell
        name = level_name(cell)
        if name in self._codes_by_level:
            return name
        if name.casefold() in GAP_WORDS:
            return self.missing_level or ""
        # A file may turn 007 into 7, 1 into 1.0 or True into TRUE. As text, 1.10 is not 1.1.
        value = loose_name(name)
        level = self._levels_by_value.get(value, name)
        is_respelled = (
            not isinstance(cell, str) or value.lstrip("-").isdecimal() or (_is_word(name) and _is_word(level))
        )
        return level if is_respelled else name

    @cached_property
    def _levels_by_value(self) -> dict[str, str]:
        values = list(map(loose_name, self.levels))
        counts = Counter(values)
        return {value: level for value, level in zip(values, self.levels, strict=True) if counts[value] == 1}

    @property
    def has_codes(self) -> bool:
        return True

    @property
    def number_names(self) -> list[str]:
        return [f"{self.name} (rank)"] if self.ranked_count else []

    def compute_numbers(self, parsed: Strings) -> list[np.ndarray]:
        if not self.ranked_count:
            return []
        codes = self._encode_levels(parsed)
        return [np.where(codes < self.ranked_count, codes, np.nan)]


def _is_word(text: str) -> bool:
    """Letter case leaves a word as it is, but changes a symbol such as mW or a code such as AaBb."""
    has_plain_case = text in (text.lower(), text.upper(), text.title(), text.capitalize())
    return has_plain_case and sum(map(str.isalpha, text)) > MAX_SYMBOL_LETTERS
