"""Rows of totals and subtotals, which would pass for one more class, or for huge values that decide every score."""

import re
from collections import Counter
from typing import Any

import numpy as np

from automl_core.errors import AutoMLError
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Reading
from automl_core.table.sums import are_totals, find_adjacent_subtotal
from automl_core.table.target import Target

MAX_COLUMNS = 8  # a row of totals fills the first columns as it does the rest
MAX_SUBTOTAL_ROWS = 20_000  # a longer table shows its subtotals in its first rows
# How far a grand total exceeds its largest term, where its digits are too few to rule out chance.
MIN_RATIO_ALONE = 10
MIN_RATIO_CONFIRMED = 3
_TOTAL_LABEL = re.compile(r"\b(sub)?totals?\b|^\W*(all|sum)\W*$", re.IGNORECASE)


def refuse_totals(target: Cells, truth: Target, features: dict[Any, Reading]) -> None:
    """A total of the target is enough. Otherwise two numeric columns must have a total in the same row."""
    y = truth.y if truth.classes is None else truth.classes[truth.y]
    columns = [reading.parsed for reading in features.values() if reading.column.kind == "number"][:MAX_COLUMNS]
    labels = [reading.cells for reading in features.values() if not reading.cells.is_typed][:MAX_COLUMNS]
    row = None
    if y.dtype.kind in "if":
        columns.append(y)
        row = _find_total(y, labels, MIN_RATIO_ALONE)
    if row is None:
        rows = Counter(_find_total(values, labels, MIN_RATIO_CONFIRMED) for values in columns)
        row = next((row for row, count in rows.items() if row is not None and count > 1), None)
    if row is not None:
        raise AutoMLError(
            f"The table holds the sum of other rows in {target.describe_row(row)}, which looks like a total. "
            f"Delete it, and any like it; or, if it is a real row, pass keep=[{target.name!r}]."
        )


def _find_total(values: np.ndarray, labels: list[Cells], min_ratio: float) -> int | None:
    values = np.where(np.isfinite(values), values, 0.0)
    largest = int(np.abs(values).argmax())
    if are_totals(values, values == values[largest], min_ratio):
        return largest
    # In any order of the rows, subtotals share a label, an empty cell or a word such as "Total".
    for cells in labels if len(values) <= MAX_SUBTOTAL_ROWS else ():
        codes, uniques = cells.distinct
        if codes[largest] >= 0 and _TOTAL_LABEL.search(str(uniques[codes[largest]])):
            has_word = np.array([*(bool(_TOTAL_LABEL.search(str(label))) for label in uniques), False])
            if are_totals(values, has_word[codes], min_ratio=1):
                return largest
        elif are_totals(values, codes == codes[largest], min_ratio=np.inf):
            return largest
    return find_adjacent_subtotal(values[:MAX_SUBTOTAL_ROWS])
