"""The rows of a CSV or TSV file. The csv module reads them, since it refuses a quote that would swallow rows."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from automl_core.errors import AutoMLError, describe, listed
from automl_core.files.header import HEADER_WITHIN, Row, find_header, likeness
from automl_core.files.recipe import Source
from automl_core.files.signatures import HEAD_BYTES, check_signature

SEPARATORS = (",", ";", "\t", "|")
LONGEST_CELL = 2**24  # characters; it bounds the memory that an unclosed quote takes
_UNPACK_ERRORS = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError)
_STRAY_QUOTE = re.compile(r'(?<![^\t])(?!"(?:[^"\t]|"")*"(?:\t|$))"[^\t\n]*')  # a field that a quote only opens


def read_delimited(source: Source, expected: list[Any]) -> tuple[list[Any], Iterator[Row]]:
    """The header, and the rows below it. The separator is the one that makes a line most like the header."""
    csv.field_size_limit(LONGEST_CELL)
    skip = source.skip or 0
    top = list(islice(_lines(source), skip, skip + HEADER_WITHIN)) or [""]

    def split(separator: str) -> list[Row]:
        return list(_rows(top, skip, source.path, delimiter=separator, skipinitialspace=True))

    separator = source.separator or max(SEPARATORS, key=lambda s: max(likeness(row, expected) for _, row in split(s)))
    start, _ = find_header(split(separator), expected, source.path)
    lines: Iterable[str] = islice(_lines(source), start - 1, None)
    if separator == "\t" and _has_a_row_a_line(islice(_lines(source), start - 1, None)):
        lines = (_STRAY_QUOTE.sub(_quoted, line) if '"' in line else line for line in lines)
    spaced = f"{separator} " in top[start - 1 - skip]
    rows = _rows(lines, start - 1, source.path, delimiter=separator, skipinitialspace=spaced, strict=True)
    _, header = next(rows)
    return header, rows


def _rows(lines: Iterable[str], skipped: int, path: str, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(lines, **dialect)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise AutoMLError(
            f"Line {line} of {path} has a quote that does not close its field ({error}). "
            'Put the whole field in quotes, and write a quote inside it as "".'
        ) from None


def _has_a_row_a_line(lines: Iterable[str]) -> bool:
    """Then no cell holds a tab or a line break, so a quote need not be closed. Many programs write TSV so."""
    return len({line.count("\t") for line in lines if line.strip()}) == 1


def _quoted(field: re.Match[str]) -> str:
    return '"' + field[0].replace('"', '""') + '"'


def _lines(source: Source) -> Iterator[str]:
    line_count = 0
    try:
        with io.TextIOWrapper(_open(source.path), source.encoding) as file:
            for line in file:
                line_count += 1
                yield line.removeprefix("\ufeff")  # each of several joined files may have a byte-order mark
    except UnicodeDecodeError as error:  # its position counts from the start of a buffer
        line_count += len(re.findall(r"\r\n?|\n", error.object[: error.start].decode(error.encoding, "replace")))
        raise AutoMLError(
            f"Line {line_count + 1} of {source.path} has the byte 0x{error.object[error.start]:02x}, which is not "
            f"{source.encoding} text. Set the option encoding (such as cp1252), or save the file as UTF-8."
        ) from None
    except _UNPACK_ERRORS as error:
        raise AutoMLError(f"Cannot unpack {source.path} ({describe(error)}). Copy it again, or rename it.") from None


def check_text_format(source: Source) -> None:
    with suppress(*_UNPACK_ERRORS), _open(source.path) as file:
        check_signature(file.read(HEAD_BYTES), source.path, source.encoding)


def _open(path: str) -> Any:
    if not path.lower().endswith(".zip"):
        return (gzip.open if path.lower().endswith(".gz") else open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise AutoMLError(f"{path} holds {len(names)} files: {listed(names)}. Unpack it, and give one of them.")
        return archive.open(names[0])
