"""The columns of formats 1 and 2. A model must parse new cells as it parsed its training rows."""

import re
from dataclasses import fields
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy import sparse

from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.columns.category import CategoryColumn
from automl_core.parsing.columns.date import DateColumn
from automl_core.parsing.columns.duration import DurationColumn
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.columns.tags import TagsColumn
from automl_core.parsing.columns.text import TextColumn, parse_text
from automl_core.parsing.columns.vector import VectorColumn
from automl_core.parsing.dates import Moment, moment
from automl_core.parsing.lists import JOINER
from automl_core.parsing.strings import Strings
from automl_core.parsing.text import level_name, loose_name, lower_name
from automl_core.parsing.values import CURRENCY, Quantity

_WORD = re.compile(r"\w+")


def _apply_nfkc(cell: Any) -> Any:
    return normalize("NFKC", cell) if isinstance(cell, str) else cell


class Format2Number(NumberColumn):
    """Its units are in lower case, and any other unit is a word."""

    def _split_suffix(self, parts: Quantity) -> tuple[str, int]:
        return parts.unit.lower(), 0

    def _accept_new_unit(self, unit: str) -> bool:
        return {*self.units} <= {"", "%"} and bool(CURRENCY.fullmatch(unit))


class Format2Date(DateColumn):
    """The first three letters of a word name a month or a weekday."""

    def _parse_cell(self, cell: Any, parts: Moment | None) -> float | None:
        return super()._parse_cell(cell, parts or moment(re.sub(r"([a-z]{3})[a-z]+", r"\1", lower_name(cell))))


class Format2Category(CategoryColumn):
    """One level stands for all letter cases, and for all that NFKC merges."""

    def find_level(self, cell: Any) -> str:
        name = cell if isinstance(cell, str) and cell in self._codes_by_level else level_name(_apply_nfkc(cell))
        if name in self._codes_by_level:
            return name
        return self._folded_levels.get(loose_name(name)) or super().find_level(name)

    @cached_property
    def _folded_levels(self) -> dict[str, str]:
        return {loose_name(level): level for level in self.levels}


class Format2Tags(TagsColumn):
    def parse_cell(self, cell: Any) -> str:
        return JOINER.join(sorted(set(_apply_nfkc(super().parse_cell(_apply_nfkc(cell))).split(JOINER))))


class Format2Text(TextColumn):
    def read(self, cells: Cells) -> Strings:
        return cells.strings(lambda cell: parse_text(_apply_nfkc(cell)))

    def refit(self, cells: Cells) -> Reading:
        return TextColumn(self.name, derived_by=self.derived_by).refit(cells)


class Format1Text(Format2Text):
    """Its levels are its words."""

    has_codes = False

    def read(self, cells: Cells) -> Strings:
        return cells.strings(lambda cell: normalize("NFC", str(cell)))

    def flag_words(self, texts: Strings) -> sparse.csr_matrix:
        """A row for each text, with 1 for each level that it holds."""
        codes = self._codes_by_level
        rows = [sorted({codes[word] for word in _WORD.findall(text.lower()) if word in codes}) for text in texts.values]
        ends = np.cumsum([0, *map(len, rows)])
        columns = np.array([code for row in rows for code in row], dtype=np.int32)
        flags = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, ends), (len(rows), len(codes)))
        return flags[texts.positions]


class Format2Vector(VectorColumn):
    """A vector with a missing element is missing."""

    def read(self, cells: Cells) -> np.ndarray:
        vectors = super().read(cells)
        vectors[np.isnan(vectors).any(axis=1)] = np.nan
        return vectors


CLASSES: dict[str, type[Column]] = {
    "number": Format2Number,
    "boolean": Format2Number,
    "date": Format2Date,
    "calendar": Format2Date,
    "duration": DurationColumn,
    "category": Format2Category,
    "tags": Format2Tags,
    "text": Format2Text,
    "vector": Format2Vector,
}


def migrate_column(state: dict[str, Any]) -> tuple[type[Column], dict[str, Any]]:
    """From the one class that held the fields of every type."""
    cls = Format1Text if state.get("worded", state["kind"] == "text") else CLASSES[state["kind"]]
    if issubclass(cls, NumberColumn):
        state = {"units": ("", "%")} | state
    else:
        state = state | {"units": ("",), "largest": 0.0, "in_minutes": False}
    state |= {"missing_level": state.get("gap_level"), "words": state.get("strays") or []}
    return cls, vars(cls(**{field.name: state[field.name] for field in fields(cls) if field.name in state}))
