"""From a CSV, TSV, Parquet or Excel file to frames of its cells: text, unless the file stores types."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from automl_core.errors import AutoMLError, describe, listed, unknown
from automl_core.files.delimited import check_text_format, read_delimited
from automl_core.files.header import HEADER_WITHIN, find_header, likeness, rows_below
from automl_core.files.parquet import read_parquet
from automl_core.files.recipe import BUILT_IN, Source
from automl_core.parsing.cells import FILE_LINE
from automl_core.parsing.frames import as_frame, infer_exact_dtypes

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
CHUNK_CELLS = 1_000_000  # about 100 MB while they are Python strings
FEWEST_CHUNK_ROWS = 2_000  # in a wide table, fewer would spend the time on each column's overhead
MOST_CHUNK_ROWS = 50_000  # in a narrow one, the cells may be long texts


def read_table(source: Source, expected: list[Any]) -> pd.DataFrame:
    """A whole table to learn from or to score on, without its empty unnamed columns and trailing empty rows."""
    frame = pd.concat(read_chunks(source, expected))
    margins = frame.columns.astype(str).str.startswith("Unnamed: ") & frame.isna().all()
    return frame.loc[: frame.last_valid_index(), ~margins]


def read_chunks(source: Source, expected: list[Any]) -> Iterator[pd.DataFrame]:
    """Every row in order, a bounded number at a time. The header is found by the `expected` names.

    The index is the line on which a row starts, its row number in a sheet, or else its position from 1.
    """
    chunk = None
    for chunk in filter(len, _chunks(source, expected)):
        yield as_frame(chunk)
    if chunk is None:
        raise AutoMLError(f"{source.path} has no rows under a header. Give a table with column names and rows.")


def _chunks(source: Source, expected: list[Any]) -> Iterator[pd.DataFrame]:
    path = Path(source.path)
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if source.path.startswith(BUILT_IN):
        yield _bundled(source.path.removeprefix(BUILT_IN))
    elif not path.is_dir() and not (path.is_file() and path.stat().st_size):
        raise AutoMLError(f"{path} is {'empty' if path.is_file() else 'not a file'}. Give the path of a table.")
    elif suffix not in PARQUET + EXCEL:
        try:
            yield from _text(source, expected)
        except AutoMLError:
            check_text_format(source)
            raise
    else:
        try:
            yield from read_parquet(path, expected, _chunk_rows) if suffix in PARQUET else [_sheet(source, expected)]
        except AutoMLError:
            raise
        except Exception as error:  # each reader has errors of its own for a damaged file
            remedy = "Save it again, or rename it."
            raise AutoMLError(f"Cannot read {path} as {suffix} ({describe(error)}). {remedy}") from None


def _chunk_rows(width: int) -> int:
    return int(np.clip(CHUNK_CELLS // max(width, 1), FEWEST_CHUNK_ROWS, MOST_CHUNK_ROWS))


def _names(header: list[Any]) -> list[str]:
    return [str(name).strip() or f"Unnamed: {position}" for position, name in enumerate(header)]


def _text(source: Source, expected: list[Any]) -> Iterator[pd.DataFrame]:
    header, lines = read_delimited(source, expected)
    rows = rows_below(header, lines, source.path)
    width = len(header)
    while True:
        line_numbers, cells = [], []
        for line_number, row in islice(rows, _chunk_rows(width)):
            line_numbers.append(line_number)
            cells += row
        if not cells:
            return
        flat = pd.array(pa.array(cells, pa.large_string()), dtype=TEXT)
        flat[flat == ""] = None
        columns = {position: flat.take(np.arange(position, len(flat), width)) for position in range(width)}
        yield pd.DataFrame(columns, pd.Index(line_numbers, name=FILE_LINE)).set_axis(_names(header), axis=1)


def _sheet(source: Source, expected: list[Any]) -> pd.DataFrame:
    book = pd.read_excel(source.path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    sheets = {name: list(enumerate(cells.to_numpy().tolist(), 1))[source.skip :] for name, cells in book.items()}
    if source.sheet is not None and source.sheet not in sheets:
        raise unknown("sheet", source.sheet, sheets)
    named = {
        name: max((likeness(cells, expected)[0] for _, cells in rows[:HEADER_WITHIN]), default=0)
        for name, rows in sheets.items()
    }
    best = [source.sheet] if source.sheet else [name for name in sheets if named[name] == max(named.values())]
    if len(best) > 1 and named[best[0]]:
        raise AutoMLError(f"The sheets {listed(best)} of {source.path} could each be the table. Set the option sheet.")
    rows = sheets[best[0]]
    if not rows:
        return pd.DataFrame()
    start, header = find_header(rows[:HEADER_WITHIN], expected, source.path)
    body = dict(rows_below(header, (row for row in rows if row[0] > start), source.path))
    frame = pd.DataFrame(list(body.values()), list(body), _names(header), dtype=object)
    frame = frame.mask(frame == "")
    return infer_exact_dtypes(frame)


def _bundled(name: str) -> pd.DataFrame:
    from sklearn import datasets

    if name not in BUNDLED:
        raise unknown("bundled table", name, BUNDLED)
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = bunch.frame.assign(target=bunch.target_names[bunch.target]) if "target_names" in bunch else bunch.frame
    return frame.set_axis(frame.index + 1)
