"""Finding a file's header, and the table's rows below it. Text files and sheets share these rules."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from automl_core.errors import AutoMLError, unknown
from automl_core.parsing.frames import find_column

Row = tuple[int, list[Any]]  # a line's number and its cells, where "" is an empty one
HEADER_WITHIN = 50  # lines; no title is longer
NAMES_SOUGHT = 20  # enough to tell the header, and quick in a wide table
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")


def _folded(cell: Any) -> str:
    return str(cell).strip().casefold()


def _filled(cells: list[Any]) -> list[str]:
    return list(filter(None, map(_folded, cells)))


def likeness(cells: list[Any], expected: list[Any]) -> tuple[int, int]:
    """How like the header a row is: the expected names in it, and then its size, as a title may hold a name too."""
    named = sum(bool(find_column(name, cells)) for name in expected[:NAMES_SOUGHT])
    return named, len(_filled(cells))


def find_header(top: list[Row], expected: list[Any], path: str) -> Row:
    """The first of the top rows that names the most expected columns. Only a title may stand above it."""
    scores = [likeness(cells, expected) for _, cells in top]
    most_named, _ = max(scores)
    if not most_named:
        _, widest = top[scores.index(max(scores))]
        remedy = "If that is not the file's header, set the option separator or skip."
        raise AutoMLError(f"{unknown('column', expected[0], widest)} {remedy}")
    half = max(size for _, size in scores) / 2
    position = max(range(len(top)), key=lambda row: (scores[row][0], scores[row][1] > half))
    line, header = top[position]
    if _holds_rows([_filled(cells) for _, cells in top[:position]], _filled(header)):
        raise AutoMLError(
            f"Line {line} of {path} is a header, but rows of a table stand above it. "
            f"Put all rows under one header; or, to leave those out, set the option skip to {line - 1}."
        )
    return line, header


def _holds_rows(above: list[list[str]], names: list[str]) -> bool:
    """Whether these lines are more than a title, or a line of captions over the columns."""
    full = [cells for cells in above if len(cells) >= max(len(names), 2)]
    has_numbers = any(_NUMBER.fullmatch(cell) for cells in full for cell in cells)
    has_header = any(len(set(cells)) > 1 and set(cells) <= set(names) for cells in above)
    return len(full) > 1 or has_numbers or has_header


def rows_below(header: list[Any], rows: Iterable[Row], path: str) -> Iterator[Row]:
    """Each row of the table. Blank lines and repeats of the header are none, and any other misfit is an error."""
    width = len(header)
    names = _filled(header)
    words = {name for name in names if not _NUMBER.fullmatch(name)}  # a row of numbers is data, whatever the header
    places = [place for place, name in enumerate(header) if _folded(name) in words] or [0]
    first, last = places[0], places[-1]  # these two cells are enough to tell most rows from a header
    for line, cells in rows:
        if len(cells) != width:
            if _filled(cells):
                raise AutoMLError(
                    f"Line {line} of {path} has {len(cells)} fields, and the header has {width}: {cells!r:.80}. "
                    "Correct or delete that line, or set the option separator."
                )
            if width == 1:  # there is no other way to write a gap
                yield line, [""]
        elif width == 1 or (_folded(cells[first]) not in words and _folded(cells[last]) not in words):
            yield line, cells
        elif _filled(cells) != names:
            if len(words.intersection(_filled(cells))) > len(names) / 2:
                raise AutoMLError(
                    f"Line {line} of {path} is a header that differs from the first: {cells!r:.80}. "
                    "Give the joined tables the same columns, in the same order."
                )
            yield line, cells
