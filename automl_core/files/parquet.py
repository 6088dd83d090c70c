"""The rows of a Parquet file, or of a folder of them as Spark writes it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from automl_core.errors import AutoMLError
from automl_core.parsing.frames import find_column

BUFFER_BYTES = 2**16  # for each column; with no buffer, Arrow holds a whole row group


def read_parquet(path: Path, expected: list[Any], rows_for_width: Callable[[int], int]) -> Iterator[pd.DataFrame]:
    """One file at a time, since Arrow's own scanner reads ahead without bound, and keeps only the first's columns."""
    from pyarrow import dataset, parquet

    row_count = 0
    for fragment in dataset.dataset(path, partitioning="hive").get_fragments():
        from_folders = dataset.get_partition_keys(fragment.partition_expression) if path.is_dir() else {}
        with parquet.ParquetFile(fragment.path, pre_buffer=False, buffer_size=BUFFER_BYTES) as file:
            range_columns = _get_range_columns(file.schema_arrow, file.metadata.num_rows, expected, fragment.path)
            start = 0
            for batch in file.iter_batches(rows_for_width(len(file.schema_arrow))):
                frame = _convert_batch(batch)
                for name, values in range_columns.items():
                    frame.insert(0, name, values[start : start + len(frame)])
                yield frame.assign(**from_folders).set_axis(pd.RangeIndex(len(frame)) + row_count + 1)
                row_count += len(batch)
                start += len(batch)


def _convert_batch(batch: pa.RecordBatch) -> pd.DataFrame:
    """A named index that is stored with the rows becomes a column."""
    frame = batch.to_pandas()
    for name in frame.select_dtypes(float).columns.intersection(batch.column_names):
        if pa.types.is_integer(batch[name].type):  # as floats, big integers with nulls would lose their last digits
            frame[name] = pd.array(batch[name].to_pylist(), "UInt64" if batch[name].type == pa.uint64() else "Int64")
    return frame.reset_index([name for name in frame.index.names if name in batch.column_names and name not in frame])


def _get_range_columns(schema: pa.Schema, row_count: int, expected: list[Any], path: str) -> dict[Any, pd.Index]:
    """A named RangeIndex, which pandas stores as metadata. A partition or a slice keeps that of the whole frame."""
    columns = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] and index["name"] not in schema.names:
            values = pd.RangeIndex(index["start"], index["stop"], index["step"])
            if len(values) == row_count:
                columns[index["name"]] = values
            elif find_column(index["name"], expected):
                raise AutoMLError(
                    f"{path} has {row_count} rows, but stores the index {index['name']!r} only as a range of "
                    f"{len(values)} values, so each row's value is lost. Write the table again after reset_index()."
                )
    return columns
