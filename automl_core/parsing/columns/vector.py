"""Lists of numbers that have one length, such as embeddings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_core.errors import AutoMLError
from automl_core.parsing.cells import Cells, MisfitError
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.lists import is_mostly_lists, items
from automl_core.parsing.spelling import Spelling
from automl_core.parsing.text import lower_name


@dataclass(kw_only=True)
class VectorColumn(Column):
    """A cell becomes a row of float32, with NaN for each missing element."""

    kind: str = "vector"
    length: int = 0

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        if not is_mostly_lists(cells) or len({*_get_lengths(map(_parse_vector, cells.sample))}) > 1:
            return False
        lengths = set(_get_lengths(cells.map_distinct(_parse_vector)))
        return len(lengths) == 1 and lengths.pop() > 1

    @classmethod
    def fit(cls, cells: Cells, explicit: Spelling, fallback: Spelling) -> Reading:
        length = max(_get_lengths(cells.map_distinct(_parse_vector)), default=0)
        if length < 1:
            raise AutoMLError(f"Column {cells.name!r} holds no lists of numbers. Change its kind in types.")
        return cls(cells.name, length=length).refit(cells)

    def read(self, cells: Cells) -> np.ndarray:
        missing = np.full(self.length, np.nan, np.float32)

        def check_length(cell: Any, vector: np.ndarray | None) -> np.ndarray:
            if vector is None or len(vector) not in (0, self.length):
                raise MisfitError(f"is not a list of {self.length} numbers. Correct that value, or leave it empty.")
            return vector if len(vector) else missing

        vectors = np.array([*cells.each(check_length, _parse_vector), missing])
        vectors[np.isinf(vectors)] = np.nan
        return vectors[cells.distinct[0]]

    def to_array(self, parsed: np.ndarray) -> np.ndarray:
        return np.fromiter(parsed, object, len(parsed))


def _parse_vector(cell: Any) -> np.ndarray | None:
    """A cell's numbers, which are none for a missing value; or None if it is no list of numbers."""
    numbers = cell if isinstance(cell, np.ndarray) else items(cell)
    if numbers is None or isinstance(cell, set | frozenset):
        return None if lower_name(cell) else np.empty(0, np.float32)
    try:
        return np.asarray(numbers, dtype=np.float32).ravel()
    except ValueError, TypeError:
        return None


def _get_lengths(vectors: Any) -> list[int]:
    """Of the cells that are not missing, with -1 for one that is no vector."""
    return [-1 if vector is None else len(vector) for vector in vectors if vector is None or len(vector)]
