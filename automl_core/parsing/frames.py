"""Taking any table as a pandas frame, and finding its columns."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from automl_core.errors import AutoMLError, describe, listed
from automl_core.parsing.text import normalise

MAX_CELLS = 500_000_000  # 4 GB as floats
EXACT_UP_TO = 2**53  # beyond it, neighbouring whole numbers are the same float


def as_frame(data: Any) -> pd.DataFrame:
    frame = data if isinstance(data, pd.DataFrame) else _converted(data)
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis(pd.Index(map(_flat_name, frame.columns), dtype=object, tupleize_cols=False), axis=1)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise AutoMLError(f"The column name {listed(repeated)} is repeated. Give each column its own name.")
    return frame


def _flat_name(levels: tuple[Any, ...]) -> Any:
    """pandas pads a name of one level with empty ones."""
    return levels[0] if all(level == "" for level in levels[1:]) else levels


def refuse_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise AutoMLError(f"The table has {cells:,} cells, and the limit is {MAX_CELLS:,}. Pass a sample of it.")


def _converted(data: Any) -> pd.DataFrame:
    if sparse.issparse(data):
        refuse_size(data.shape[0] * data.shape[-1])
        data = data.toarray()
    if hasattr(data, "to_pandas") and hasattr(data, "columns"):  # Polars and Arrow
        try:
            frame = data.to_pandas()
        except pa.ArrowInvalid as error:
            if not hasattr(data, "get_columns"):
                raise AutoMLError(f"pandas cannot hold this table ({describe(error)}). Cast that column.") from None
            frame = pd.DataFrame({column.name: convert_to_series(column) for column in data.get_columns()})
        return _with_exact_ids(frame, lambda name: pa.array(data[name]).to_pylist())
    if isinstance(data, dict) and not any(map(pd.api.types.is_list_like, data.values())):
        data = [data]
    if isinstance(data, list) and all(isinstance(row, dict) for row in data):
        return _with_exact_ids(pd.DataFrame(data), lambda name: [row.get(name) for row in data])
    if isinstance(data, dict) and (keys := [key for key in data if len(getattr(data[key], "shape", ())) > 1]):
        raise AutoMLError(
            f"Expected one table, but got a dict with a table under {listed(keys)}. "
            f"Pass one of them, such as data[{keys[0]!r}], or join them into one."
        )
    try:
        if isinstance(data, dict):
            return _with_exact_ids(pd.DataFrame(data), lambda name: list(data[name]))
        if np.ndim(data) == 2 or (isinstance(data, np.ndarray) and data.dtype.names):
            return pd.DataFrame(data)
        cause = f"with {np.ndim(data)} dimension(s)"
    except ValueError:
        cause = "whose items differ in shape"
    raise AutoMLError(
        f"Expected a table of rows and columns, but got a {type(data).__name__} {cause}. "
        "Pass a pandas or Polars DataFrame, or a 2-D array; for one row, use df.iloc[[i]]."
    )


def convert_to_series(column: Any) -> pd.Series:
    """From Polars or Arrow. Polars converts through Arrow, which has no 128-bit integers."""
    try:
        return column.to_pandas()
    except pa.ArrowInvalid:
        return infer_exact_dtypes(pd.DataFrame({"values": column.to_list()}, dtype=object))["values"]


def infer_exact_dtypes(frame: pd.DataFrame) -> pd.DataFrame:
    """As `infer_objects`, but integers beside missing values never become floats. Beyond 64 bits they stay objects."""
    inferred = frame.infer_objects()
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == object and column.hasnans and pd.api.types.infer_dtype(column) == "integer":
            inferred.isetitem(position, pd.array(column.where(column.notna(), None).tolist()))
    return inferred


def _with_exact_ids(frame: pd.DataFrame, cells_of: Callable[[Any], list[Any]]) -> pd.DataFrame:
    """Beside a gap, pandas makes floats of whole numbers. Where that merges them, they are fetched again."""
    if len(frame) > 1 and frame.columns.is_unique:
        for name, column in frame.items():
            if column.dtype == float and (np.abs(column.to_numpy()) >= EXACT_UP_TO).any():
                frame[name] = pd.array(cells_of(name))
    return frame


def _loose(name: Any) -> str:
    return normalise(str(name)).casefold()


def find_column(name: Any, columns: Iterable[Any]) -> list[Any]:
    """The columns that `name` may stand for: itself, or those that differ in letter case or spaces alone."""
    columns = list(columns)
    if name in columns:
        return [name]
    loose = _loose(name)
    return [column for column in columns if _loose(column) == loose]


def take_columns(frame: pd.DataFrame, names: list[Any]) -> list[pd.Series]:
    exact = set(frame.columns.tolist())
    others = exact.difference(names)
    found = [[name] if name in exact else find_column(name, others) for name in names]
    missing = [name for name, matches in zip(names, found, strict=True) if len(matches) != 1]
    if missing:
        raise AutoMLError(f"The table lacks the column {listed(missing)}, which is needed. Add it; it may hold gaps.")
    return [frame[matches[0]] for matches in found]


def derive(block: str, transform: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> pd.DataFrame:
    """A block's columns, under names that say where they come from."""
    try:
        derived = as_frame(transform(frame))
    except Exception as error:
        raise AutoMLError(f"The features {block!r} failed ({describe(error)}). Mend or remove them.") from error
    if len(derived) != len(frame):
        raise AutoMLError(f"The features {block!r} made {len(derived):,} rows of {len(frame):,}. Keep every row.")
    return derived.set_axis([f"{block}: {name}" for name in derived.columns], axis=1)


def frame_of(columns: dict[Any, Any], index: pd.Index | None = None) -> pd.DataFrame:
    """A frame of arrays by name. pandas itself would take names that are tuples for levels."""
    names = pd.Index(list(columns), tupleize_cols=False)
    return pd.DataFrame(dict(enumerate(columns.values())), index=index).set_axis(names, axis=1)
