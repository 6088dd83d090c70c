"""Inferring a column's type and format. A type is inferred only if parsing keeps all that distinguishes the cells."""

import pandas as pd

from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.columns.category import CategoryColumn
from automl_core.parsing.columns.date import DateColumn
from automl_core.parsing.columns.duration import DurationColumn
from automl_core.parsing.columns.number import BooleanColumn, NumberColumn
from automl_core.parsing.columns.scalar import ScalarColumn
from automl_core.parsing.columns.tags import TagsColumn
from automl_core.parsing.columns.text import NEARLY_ALL_DISTINCT, TextColumn
from automl_core.parsing.columns.vector import VectorColumn
from automl_core.parsing.frames import EXACT_UP_TO
from automl_core.parsing.spelling import Spelling

KIND_OF_DTYPE = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}
# In the order in which they are tried.
COLUMN_TYPES: dict[str, type[Column]] = {
    "vector": VectorColumn,
    "boolean": BooleanColumn,
    "number": NumberColumn,
    "date": DateColumn,
    "duration": DurationColumn,
    "tags": TagsColumn,
    "text": TextColumn,
    "category": CategoryColumn,
}


def infer_kind(cells: Cells) -> str:
    if cells.is_typed:
        return KIND_OF_DTYPE[cells.dtype.kind]
    if isinstance(cells.dtype, pd.CategoricalDtype) and (
        cells.dtype.ordered or cells.dtype.categories.dtype.kind in "iub"
    ):
        is_text = cells.dtype.categories.dtype.kind not in "iub" and COLUMN_TYPES["text"].matches(cells)
        return "text" if is_text and cells.holds(" ") else "category"
    return next(kind for kind, column_type in COLUMN_TYPES.items() if column_type.matches(cells))


def settle(cells: Cells, kind: str, spelling: Spelling, options: Options, strict: bool = False) -> Reading:
    """Learn the format of a column of this kind, and parse it. With `strict`, a word or a second unit is an error."""
    reading = COLUMN_TYPES[kind].fit(cells, Spelling(options.decimal, options.dayfirst), spelling)
    if strict and isinstance(reading.column, ScalarColumn):
        reading.column.check_uniform(cells)
    return reading


def holds_long_ids(reading: Reading) -> bool:
    """Whether integers that floats cannot hold are labels. Times in nanoseconds are not: they never repeat."""
    cells, column = reading.cells, reading.column
    if not isinstance(column, NumberColumn) or cells.dtype.kind == "f" or column.largest < EXACT_UP_TO:
        return False
    numbers = pd.Series(reading.parsed)
    are_integers = cells.is_typed or not any(
        mark in shape for shape in cells.shape_counts for mark in (".", "e+", "E+")
    )
    return are_integers and numbers.nunique() < NEARLY_ALL_DISTINCT * numbers.count()
