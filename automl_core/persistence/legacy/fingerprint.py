"""The fingerprint that results and run directories of format 2 may hold. It depends on dtypes, and must not change."""

import hashlib
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd


def matches_dtype_fingerprint(frame: pd.DataFrame, stored: str) -> bool:
    """Of `frame`, or of it without empty rows, which the command line dropped before it chose the dtypes."""
    if _compute_fingerprint(frame) == stored:
        return True
    frame = frame.dropna(how="all").infer_objects()
    whole = [name for name, column in frame.items() if column.dtype == float and (column % 1 == 0).all()]
    frame = frame.astype(dict.fromkeys(whole, np.int64))
    binary = dict.fromkeys((name for name in whole if frame[name].between(0, 1).all()), bool)
    return stored in (_compute_fingerprint(frame), _compute_fingerprint(frame.astype(binary)))


def _compute_fingerprint(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for name, column in frame.items():
        digest.update(repr(name).encode())
        for content in _encode_column(column):
            digest.update(content)
    return digest.hexdigest()[:32]


def _encode_column(column: pd.Series) -> Iterator[bytes]:
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    kind = column.dtype.kind
    if isinstance(column.dtype, np.dtype) and kind in "biufMm":
        values = column.to_numpy()
        if kind == "f":
            values = np.where(np.isnan(values), np.nan, values)
        yield (values.astype(f"{kind}8[us]") if kind in "Mm" else values).tobytes()
        return
    try:
        codes, uniques = pd.factorize(column.to_numpy() if column.dtype == object else column.array)
        keys = [_get_key(cell) for cell in uniques.tolist()]
    except TypeError, NotImplementedError:
        codes, uniques = pd.factorize(np.fromiter(map(_get_key, column.tolist()), object, len(column)))
        keys = uniques.tolist()
    yield codes.astype(np.int64).tobytes()
    yield "\0".join(str(key) for key in keys if not isinstance(key, bytes)).encode(errors="surrogatepass")
    yield from (key for key in keys if isinstance(key, bytes))


def _get_key(cell: Any) -> Hashable:
    if isinstance(cell, np.ndarray):
        return cell.tobytes() if cell.dtype.kind in "fiub" else repr(cell.tolist())
    if isinstance(cell, set | frozenset):
        return repr(sorted(map(repr, cell)))
    if isinstance(cell, list) and all(type(item) is float for item in cell):
        return np.array(cell).tobytes()
    return cell if pd.api.types.is_hashable(cell) else repr(cell)
