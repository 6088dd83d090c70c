"""A second header line, as survey tools export it, which would pass for a row with a class of its own."""

import re
from typing import Any

import numpy as np

from automl_core.errors import AutoMLError
from automl_core.parsing.cells import Cells

MAX_COLUMNS = 20
MAX_ATYPICAL_FRACTION = 0.1  # of a column's other values; above it, a word that occurs once is no evidence
MIN_ROWS = 10
_NUMBER = re.compile(r"\W*\d[\d\W]*")


def check_first_row(columns: dict[Any, Cells], target: Any) -> None:
    """Raise if the first row has no number, and fits neither the target nor some other column."""
    first_cells = {name: cells.series.iloc[:1].dropna().tolist() for name, cells in columns.items()}
    words = {name: cells[0] for name, cells in first_cells.items() if cells}
    if target not in words or not all(isinstance(word, str) and not _NUMBER.fullmatch(word) for word in words.values()):
        return
    others = [cells for name, cells in columns.items() if name != target][:MAX_COLUMNS]
    if _starts_with_outlier(columns[target]) and any(map(_starts_with_outlier, others)):
        raise AutoMLError(
            f"The table has a second header in {columns[target].describe_row(0)}: no other row has values such as "
            f"{words[target]!r:.80} in {target!r}. Delete it; or, if it is a real row, pass keep=[{target!r}]."
        )


def _starts_with_outlier(cells: Cells) -> bool:
    """Whether the first cell is empty in a nearly full column, or unique where the others are numbers or recur."""
    codes, uniques = cells.distinct
    if codes[0] < 0:
        return bool(np.mean(codes[1:] < 0) <= MAX_ATYPICAL_FRACTION)
    counts = np.bincount(codes[codes >= 0])
    if counts[codes[0]] > 1 or counts.sum() < MIN_ROWS:
        return False
    atypical_count = sum(not _NUMBER.fullmatch(str(uniques[code])) for code in np.flatnonzero(counts == 1)) - 1
    return bool(atypical_count <= MAX_ATYPICAL_FRACTION * counts.sum())
