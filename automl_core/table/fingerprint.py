"""A digest of a table's names and values, which is the same for a file and for pandas' reading of that file.

Stored runs hold it, so it has its own token lists and number formats, and does not follow changes in `parsing`.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl_core.errors import AutoMLError
from automl_core.parsing.cells import Cells, hashable
from automl_core.parsing.frames import EXACT_UP_TO
from automl_core.persistence.legacy.fingerprint import matches_dtype_fingerprint

# The first are those of pandas.read_csv. The command line also drops the second, in a column of numbers.
_MISSING = r"|#N/A( N/A)?|#NA|-?1\.#(IND|QNAN)|-?NaN|-?nan|<NA>|N/A|NA|NULL|None|n/a|null"
_MISSING_NUMBER = r"(?i)na|n/a|nan|null|none|\?|-|<na>|nat|#[a-z0-9/]+[!?]?"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?([1-9]\d{0,2}(,\d\d\d?)*,\d{3}|\d*)(\.\d*)?"
_DECIMAL_COMMA = r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?"
_RESPELLINGS = {  # a pattern, and its replacement in a column of numbers or booleans
    "(?i)^true$": "1",
    "(?i)^false$": "0",
    "[ '\u2019\u00a0\u202f]": "",
    r"^\((.*)\)$": r"-\1",
    "^(.+)-$": r"-\1",
    "\u2212": "-",
}
_PREFIX_LENGTH = 16  # values that are tried first, since Arrow takes long to fail on a whole column


class _Values(NamedTuple):
    """A column in canonical form. Each row has a number, a text, or neither."""

    numbers: np.ndarray
    codes: np.ndarray | None = None  # in `texts`, or -1
    texts: pa.Array | None = None

    @property
    def is_filled(self) -> np.ndarray:
        return ~np.isnan(self.numbers) if self.codes is None else ~np.isnan(self.numbers) | (self.codes >= 0)


def fingerprint(columns: pd.DataFrame | Iterable[Cells]) -> str:
    """It does not depend on the dtypes, the index, empty rows or empty unnamed columns.

    >>> fingerprint(pd.DataFrame({"a": [1, 2]})) == fingerprint(pd.DataFrame({"a": ["01", "2.0"]}))
    True
    >>> fingerprint(pd.DataFrame({"a": [1, 2]})) == fingerprint(pd.DataFrame({"a": [2, 1]}))
    False
    """
    if isinstance(columns, pd.DataFrame):
        columns = [Cells(series) for _, series in columns.items()]
    canonical = [(str(cells.name).strip(), _canonicalize_column(cells)) for cells in columns]
    is_filled = np.logical_or.reduce([values.is_filled for _, values in canonical])
    rows = slice(None) if is_filled.all() else is_filled
    digest = hashlib.sha256()
    for name, values in canonical:
        if name.startswith("Unnamed: ") and not values.is_filled.any():
            continue
        numbers = values.numbers[rows]
        digest.update(ascii(name).encode())
        digest.update(np.where(np.isnan(numbers), np.nan, numbers + 0.0))  # one bit pattern for NaN, and one for 0
        if values.codes is not None and values.texts:
            digest.update(values.codes[rows])
            digest.update("\0".join(values.texts.to_pylist()).encode())
    return digest.hexdigest()[:32]


def matches_fingerprint(frame: pd.DataFrame, stored: str) -> bool:
    """Whether any release gave `frame` the fingerprint `stored`. It has all rows, and no column that is ignored."""
    return fingerprint(frame) == stored or matches_dtype_fingerprint(frame, stored)


def select_present_rows(frame: pd.DataFrame, present: np.ndarray | None) -> pd.DataFrame:
    """The rows that a stored run used. `frame` has that run's fingerprint, but may differ in its empty rows."""
    if present is None:
        return frame
    is_filled = frame.notna().any(axis=1).to_numpy()
    if is_filled.sum() == len(present):
        return frame[is_filled][present]
    if is_filled.sum() == present.sum():
        return frame[is_filled]
    rows = np.flatnonzero(present)
    if rows[-1] >= len(frame) or not is_filled[rows].all():
        raise AutoMLError("The table has other empty rows than the run's table had. Pass it with the same rows.")
    return frame.iloc[rows]


def _canonicalize_column(cells: Cells) -> _Values:
    series, kind = cells.series, cells.dtype.kind
    if kind in "Mm":
        return _Values(_to_microseconds(pa.array(series.array)))
    if kind in "biuf":
        numbers = series.to_numpy(float, na_value=np.nan)
        if kind == "f" or not (np.abs(numbers) >= EXACT_UP_TO).any():
            return _Values(numbers)
    codes, uniques = cells.distinct
    text = pc.utf8_trim_whitespace(_format_cells(uniques))
    text = _mask(text, _match(text, _MISSING))
    text = pc.replace_substring(pc.replace_substring(text, "\r\n", "\n"), "\r", "\n")
    numbers = _parse_column(text)
    is_mixed = numbers is None
    if numbers is None:  # pandas types each block of a long file by itself, so a column may mix numbers and text
        numbers = _to_floats(_mask(text, ~_match(text, _NUMBER)))
    is_text = ~np.isfinite(numbers) & is_mixed
    if (is_large := np.abs(numbers) >= EXACT_UP_TO).any():
        is_integer = _match(text, r"[-+]?\d+")
        if is_mixed or (is_integer.all() and (codes >= 0).all()):  # otherwise pandas rounds them to floats
            is_text |= is_large & is_integer
            text = pc.if_else(is_integer, pc.utf8_ltrim(text, "+0"), text)
    encoded = _mask(text, ~is_text).dictionary_encode()
    numbers = np.append(np.where(is_text, np.nan, numbers), np.nan)
    text_codes = np.append(encoded.indices.cast(pa.int64()).fill_null(-1), -1)
    return _Values(numbers[codes], text_codes[codes], encoded.dictionary)


def _format_cells(cells: list[Any]) -> pa.Array:
    with suppress(UnicodeEncodeError):
        if set(map(type, cells)) == {str}:
            return pa.array(cells, pa.large_string())
    keys = map(hashable, cells)
    texts = (hashlib.sha256(key).hexdigest() if isinstance(key, bytes) else str(key) for key in keys)
    return pa.array([text.encode(errors="backslashreplace") for text in texts], pa.large_string())


def _parse_column(text: pa.Array) -> np.ndarray | None:
    """The values, if all are numbers, booleans or ISO dates."""
    for parse in (_to_floats, _parse_formatted_numbers, _parse_dates):
        with suppress(pa.ArrowInvalid):
            parse(text[:_PREFIX_LENGTH])
            return parse(text)
    return None


def _parse_formatted_numbers(text: pa.Array) -> np.ndarray:
    text = _mask(text, _match(text, _MISSING_NUMBER))
    for pattern, replacement in _RESPELLINGS.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    if _match(text.drop_null(), _THOUSANDS).all():
        text = pc.replace_substring(text, ",", "")
    elif _match(text.drop_null(), _DECIMAL_COMMA).all():
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    return _to_floats(text)


def _parse_dates(text: pa.Array) -> np.ndarray:
    has_offset = _match(text, r".*:.*(Z|[-+]\d\d:?\d\d)").any()
    return _to_microseconds(text.cast(pa.timestamp("us", "UTC" if has_offset else None)))


def _to_microseconds(times: pa.Array) -> np.ndarray:
    unit = pa.duration("us") if pa.types.is_duration(times.type) else pa.timestamp("us")
    return _to_floats(times.cast(unit, safe=False).cast(pa.int64()))


def _to_floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _match(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)


def _mask(text: pa.Array, is_masked: np.ndarray) -> pa.Array:
    return pc.if_else(is_masked, pa.scalar(None, text.type), text)
