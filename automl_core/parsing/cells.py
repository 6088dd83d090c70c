"""A column as the user gave it. Each distinct value is read once, by a function that sees no other cell."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl_core.errors import AutoMLError
from automl_core.parsing.strings import Strings
from automl_core.parsing.text import level_name, lower_name

FILE_LINE = "file line"  # the name of an index that holds the line numbers of a text file
SAMPLE_ROWS = 600  # enough to rule out a type that most cells are not of
FEW_ROWS = 16  # up to here, plain Python is quicker than a call to Arrow
NUMBER_TYPES = (float, int, Real, Decimal, np.bool_)
_SHAPED_DIGIT = re.compile(r"(?<=[0-9])[0-9]|(?<![A-\U0010ffff])[1-9]")


class MisfitError(Exception):
    """A cell that cannot be read without a guess. The message gives the cause and the remedy."""


class Converted(NamedTuple):
    values: np.ndarray  # floats, with NaN for gaps and strays
    strays: np.ndarray = np.empty(0, int)  # the rows that hold something of another kind, such as a word


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the column's distinct values, with -1 for a gap, and those values."""
    if len(column) == 1 and column.dtype.kind == "O":  # a served row must not wait for a hash table
        cell = column.array[0]
        return (np.array([-1]), []) if pd.isna(cell) is True else (np.array([0]), [cell])
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "Obiuf"
    try:
        positions, values = pd.factorize(column.to_numpy() if is_plain else column.array)
    except TypeError, NotImplementedError:  # lists, arrays and dicts cannot be hashed
        cells = column.tolist()
        positions = pd.factorize(np.fromiter(map(hashable, cells), object, len(cells)))[0]
        found, first_rows = np.unique(positions, return_index=True)
        return positions, [cells[row] for row in first_rows[found >= 0]]
    return positions, values.to_numpy().tolist() if isinstance(values.dtype, pd.StringDtype) else values.tolist()


def hashable(cell: Any) -> Hashable:
    """What stands for a cell's whole content, the same in every process."""
    if isinstance(cell, np.ndarray):
        return cell.tobytes() if cell.dtype.kind in "fiub" else repr(cell.tolist())
    if isinstance(cell, set | frozenset):
        return repr(sorted(map(repr, cell)))
    if isinstance(cell, list) and all(type(item) is float for item in cell):
        return np.array(cell).tobytes()
    return cell if pd.api.types.is_hashable(cell) else repr(cell)


def cast(text: pa.Array | None, to: pa.DataType) -> np.ndarray | None:
    """What Arrow's own parser makes of text, if it can read all of it."""
    if text is None:
        return None
    try:
        text[:FEW_ROWS].cast(to)  # to fail on all rows takes long
        return text.cast(to).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _get_shape(cell: Any) -> str:
    if isinstance(cell, float):
        return "1" if cell.is_integer() else "0.1"
    return _SHAPED_DIGIT.sub("1", cell if isinstance(cell, str) else level_name(cell))


def _compute_shapes(text: pa.Array) -> Strings:
    """What `_get_shape` gives for each cell, computed on the bytes of all at once."""
    text = pa.chunked_array(text).cast(pa.large_string()).combine_chunks().fill_null("")
    offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset : text.offset + len(text) + 1]
    data = np.frombuffer(text.buffers()[2], np.uint8)[offsets[0] : offsets[-1]].copy()
    offsets = offsets - offsets[0]
    previous = np.append(np.uint8(0), data)
    previous[offsets] = 0
    previous = previous[:-1]
    digits = data - np.uint8(ord("0"))  # any other byte gives 10 or more
    is_shaped = (digits < 10) & ((previous - np.uint8(ord("0")) < 10) | ((previous < ord("A")) & (digits > 0)))
    data -= (digits - np.uint8(1)) * is_shaped
    encoded = pa.LargeStringArray.from_buffers(len(text), pa.py_buffer(offsets), pa.py_buffer(data)).dictionary_encode()
    return Strings(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())


class Cells:
    def __init__(self, series: pd.Series) -> None:
        self.series = series
        self.name = series.name
        self.dtype = series.dtype
        self._mapped: dict[Callable[[Any], Any], list[Any]] = {}

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: np.ndarray) -> Cells:
        return Cells(self.series.take(rows))

    @property
    def is_typed(self) -> bool:
        """Whether the dtype says that all cells are numbers, booleans, dates or durations."""
        return self.dtype.kind in "biufMm"

    @cached_property
    def distinct(self) -> tuple[np.ndarray, list[Any]]:
        return distinct(self.series)

    @cached_property
    def sample(self) -> list[Any]:
        """Some cells that are no gaps. They are drawn at random, as a stride could keep step with a cycle."""
        rows = np.flatnonzero(~pd.isna(self.series.array))
        rows = np.random.default_rng(0).choice(rows, min(len(rows), SAMPLE_ROWS), replace=False)
        return self.series.take(rows).tolist()

    @cached_property
    def words(self) -> Counter[str]:
        """The sample in lower case, counted, without the words for a gap."""
        words: Counter[str] = Counter()
        for cell, count in Counter(cell if isinstance(cell, str) else lower_name(cell) for cell in self.sample).items():
            words[lower_name(cell)] += count
        del words[""]
        return words

    @cached_property
    def text(self) -> pa.Array | None:
        """A long column of text, for the quick ways through it. They must give what reading each cell would."""
        if len(self) > FEW_ROWS and isinstance(self.dtype, pd.StringDtype):
            return pa.array(self.series.array)
        if len(self) > FEW_ROWS and self.dtype == object and pd.api.types.infer_dtype(self.series) == "string":
            with suppress(UnicodeEncodeError):
                return pa.array(self.series, pa.large_string())
        return None

    @cached_property
    def shapes(self) -> Strings:
        """The cells with 1 for each digit, but for a leading zero and the 2 of m2: $1,204.50 is $1,111.11.

        A million numbers have a few dozen shapes, which show the format of every one.
        """
        if self.text is not None and len(set(self.sample)) > len(self.sample) / 2:
            return _compute_shapes(self.text)
        return self.strings(_get_shape)

    @cached_property
    def shape_counts(self) -> dict[str, int]:
        counts = np.bincount(self.shapes.positions, minlength=len(self.shapes.values)).tolist()
        return dict(zip(self.shapes.values, counts, strict=True))

    @cached_property
    def iso_dates(self) -> pd.Series | None:
        """Text as datetimes, if every cell is an ISO date, and all have no zone or all end in Z."""
        if self.text is None:
            return None
        is_utc = (
            pc.all(pc.ends_with(self.text[:SAMPLE_ROWS], "Z")).as_py() and pc.all(pc.ends_with(self.text, "Z")).as_py()
        )
        stamps = cast(self.text, pa.timestamp("us", "UTC" if is_utc else None))
        return None if stamps is None else pd.Series(stamps).dt.tz_localize("UTC" if is_utc else None)

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """Text as floats, if every cell is written as programs write numbers."""
        return cast(self.text, pa.float64())

    def holds(self, mark: str) -> bool:
        """Whether any cell is text with this character."""
        if self.text is not None and "distinct" not in vars(self):
            return bool(pc.any(pc.match_substring(self.text, mark)).as_py())
        return not self.is_typed and any(isinstance(value, str) and mark in value for value in self.distinct[1])

    def has_more_distinct(self, count: int, mask: np.ndarray | None = None) -> bool:
        """Whether the rows in `mask` hold more than `count` distinct values."""
        rows = np.arange(len(self)) if mask is None else np.flatnonzero(mask)
        return any(len(self.take(part).distinct[1]) > count for part in (rows[:SAMPLE_ROWS], rows))

    def expand(self, flags: list[bool]) -> np.ndarray:
        """A mask of the rows, from a flag for each distinct value."""
        return np.array([*flags, False])[self.distinct[0]]

    def find_words(self, mask: np.ndarray) -> np.ndarray:
        """The rows in `mask` that hold neither a missing value nor a token for one."""
        positions, values = self.distinct
        in_mask = np.bincount(positions[mask] + 1, minlength=len(values) + 1)[1:].tolist()
        return self.expand([bool(count and lower_name(value)) for count, value in zip(in_mask, values, strict=True)])

    def map_distinct[T](self, parse: Callable[[Any], T]) -> list[T]:
        """The result for each distinct value. It is cached, so that inferring and parsing share one pass."""
        if parse not in self._mapped:
            self._mapped[parse] = list(map(parse, self.distinct[1]))
        return self._mapped[parse]

    def each(self, read: Callable[..., Any], parse: Callable[[Any], Any] | None = None) -> list[Any]:
        """What `read` gives for each distinct value. With `parse`, it gets that function's result too."""
        positions, values = self.distinct
        results: list[Any] = []
        try:
            results.extend(map(read, values, self.map_distinct(parse), strict=True) if parse else map(read, values))
        except MisfitError as misfit:
            raise self.error(int(np.argmax(positions == len(results))), str(misfit)) from None
        return results

    def convert(self, read: Callable[..., float | None], parse: Callable[[Any], Any] | None = None) -> Converted:
        """Each row as a float. `read` gives NaN for a gap, and None for a stray."""
        results = [*self.each(read, parse), np.nan]
        positions = self.distinct[0]
        values = np.array(results, dtype=float)[positions]
        if None not in results:
            return Converted(values)
        return Converted(values, np.flatnonzero(np.array([result is None for result in results])[positions]))

    def strings(self, read: Callable[[Any], str], gap: str = "") -> Strings:
        """Each row as text. Cells that `read` gives the same text become one value."""
        found: dict[str, int] = {}
        merged = [found.setdefault(text, len(found)) for text in [*(self._mapped.get(read) or self.each(read)), gap]]
        return Strings(np.array(merged)[self.distinct[0]], list(found))

    def describe_row(self, row: int) -> str:
        index = self.series.index
        return f"{'line' if index.name == FILE_LINE else 'row'} {index[row : row + 1].tolist()[0]!r}"

    def error(self, row: int, problem: str) -> AutoMLError:
        cell = self.series.iloc[row : row + 1].tolist()[0]
        return AutoMLError(f"Column {self.name!r} holds {cell!r:.80} in {self.describe_row(row)}, which {problem}")

    def stray_error(self, row: int, kind: str) -> AutoMLError:
        return self.error(row, f"is not a {kind}. Correct that value, or leave it empty.")
