"""Reading cells that hold several things: tags, or the numbers of a vector."""

import re
from typing import Any

import numpy as np
import pandas as pd

from automl_core.parsing.cells import Cells
from automl_core.parsing.text import lower_name

LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)
JOINER = "|"
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


def items(cell: Any) -> list[Any] | None:
    """What a list holds, or its text as Python, NumPy or JSON write it. None if the cell is no list.

    >>> items("['a b' 'c']"), items("[1, 2]"), items("a, b")
    (['a b', 'c'], ['1', '2'], None)
    """
    if isinstance(cell, LIST_TYPES):
        return cell.ravel().tolist() if isinstance(cell, np.ndarray) else list(cell)
    text = cell.strip() if isinstance(cell, str) else ""
    if text == "set()":
        return []
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return None
    inside = text[1:-1].strip()
    if inside.startswith(("'", '"')):
        return [single or double for single, double in _QUOTED.findall(inside)]
    return [item.strip() for item in inside.split("," if "," in inside else None)]


def is_mostly_lists(cells: Cells) -> bool:
    """A quick screen on a sample, before every cell is parsed."""
    if isinstance(cells.dtype, pd.StringDtype) and all(items(cell) is None for cell in set(cells.sample)):
        return False
    list_count = sum(items(cell) is not None for cell in cells.sample)
    return list_count > 0 and 2 * list_count >= sum(
        not isinstance(cell, str) or bool(lower_name(cell)) for cell in cells.sample
    )
