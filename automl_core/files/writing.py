"""Writing a table. Parquet is exact, and text is safe to open in a spreadsheet."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from automl_core.errors import AutoMLError
from automl_core.files.reading import PARQUET, TEXT

WRITTEN = (".csv", ".tsv", *PARQUET)
_FORMULA = re.compile(
    r"""\s*
    (?! [+-]+$ | [+-]?[\d.,]+([eE][+-]?\d+)?%?$ )  # bare signs and numbers run nothing
    [=+\-@] | [\t\r]""",
    re.VERBOSE,
)


def check_table_path(out: Path, table: str) -> None:
    if out.suffix.lower() not in WRITTEN or out.resolve().is_relative_to(Path(table).resolve()):
        raise AutoMLError(f"--out {out} must be a .csv, .tsv or .parquet file, and not the table itself.")


def write_table(chunks: Iterable[pd.DataFrame], file: IO[bytes], suffix: str = ".csv") -> None:
    """Write frames of the same columns, at least one, as one table. Only one is in memory at a time."""
    if suffix.lower() in PARQUET:
        _write_parquet(map(_as_arrow, chunks), file)
        return
    separator = "\t" if suffix.lower() == ".tsv" else ","
    for position, chunk in enumerate(chunks):
        safe = chunk.apply(lambda column: column.map(_inert) if column.dtype.kind in "OU" else column)
        file.write(safe.rename(columns=_inert).to_csv(index=False, header=position == 0, sep=separator).encode())


def table_bytes(frame: pd.DataFrame, suffix: str = ".csv") -> bytes:
    file = io.BytesIO()
    write_table([frame], file, suffix)
    return file.getvalue()


def _inert(value: Any) -> Any:
    """What a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    mixed = [name for name, column in frame.items() if pd.api.types.infer_dtype(column).startswith("mixed")]
    return pa.Table.from_pandas(frame.astype(dict.fromkeys(mixed, TEXT)), preserve_index=False)


def _write_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
