"""The stored forms of pandas' frames, and of the labels and dtypes that users' tables have."""

import datetime as dt
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from automl_core.persistence.stored_values import Form, attributes, constant, exactly


def _timestamp(utc: np.datetime64, zone: dt.tzinfo | None) -> pd.Timestamp:
    return pd.Timestamp(utc).tz_localize("UTC").tz_convert(zone) if zone else pd.Timestamp(utc)


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _series(cells: Any, index: pd.Index | None = None, name: Any = None) -> pd.Series:
    return pd.Series(cells, index, dtype=cells.dtype, name=name)  # the dtype, or pandas would infer one for objects


def _frame(index: pd.Index, columns: pd.Index, *cells: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_series, cells))), index=pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(columns, axis=1)


PANDAS = [
    constant("NA", pd.NA),
    constant("NaT", pd.NaT),
    Form("timestamp", exactly(pd.Timestamp), attributes("asm8", "tz"), _timestamp),
    Form(
        "pytz zone",  # it is stored by name, and opens as zoneinfo's
        lambda value: isinstance(value, dt.tzinfo) and isinstance(getattr(value, "zone", None), str),
        attributes("zone"),
        lambda name: pd.DatetimeTZDtype(tz=ZoneInfo(name).key).tz,
    ),
    Form("duration", exactly(pd.Timedelta), attributes("asm8"), pd.Timedelta),
    Form("interval", exactly(pd.Interval), attributes("left", "right", "closed"), pd.Interval),
    Form(
        "period",
        exactly(pd.Period),
        attributes("ordinal", "freqstr"),
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    Form("category dtype", exactly(pd.CategoricalDtype), attributes("categories", "ordered"), pd.CategoricalDtype),
    Form("string dtype", exactly(pd.StringDtype), attributes("storage", "na_value"), pd.StringDtype),
    Form("zoned dtype", exactly(pd.DatetimeTZDtype), attributes("unit", "tz"), pd.DatetimeTZDtype),
    Form("interval dtype", exactly(pd.IntervalDtype), attributes("subtype", "closed"), pd.IntervalDtype),
    Form("sparse dtype", exactly(pd.SparseDtype), attributes("subtype", "fill_value"), pd.SparseDtype),
    Form(
        "arrow dtype",
        exactly(pd.ArrowDtype),
        lambda dtype: [pa.schema([("", dtype.pyarrow_dtype)]).serialize().to_pybytes()],
        lambda schema: pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(schema)).types[0]),
    ),
    Form(
        "named dtype",
        lambda value: isinstance(value, ExtensionDtype) and type(value).__module__.partition(".")[0] == "pandas",
        attributes("name"),
        pd.api.types.pandas_dtype,
    ),
    Form(
        "categorical",
        exactly(pd.Categorical),
        attributes("codes", "dtype"),
        lambda codes, dtype: pd.Categorical.from_codes(codes, dtype=dtype),
    ),
    Form(
        "pandas array",
        lambda value: isinstance(value, ExtensionArray),
        lambda cells: [np.asarray(cells, object), cells.dtype],
        pd.array,
    ),
    Form(
        "range index",
        exactly(pd.RangeIndex),
        attributes("start", "stop", "step", "name"),
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    Form(
        "multi-index",
        exactly(pd.MultiIndex),
        lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    Form(
        "index",
        lambda value: isinstance(value, pd.Index),
        lambda index: [_cells(index), index.name],
        lambda cells, name: pd.Index(cells, dtype=cells.dtype, name=name, tupleize_cols=False),
    ),
    Form("series", exactly(pd.Series), lambda series: [_cells(series), series.index, series.name], _series),
    Form(
        "frame",
        exactly(pd.DataFrame),
        lambda frame: [frame.index, frame.columns, *(_cells(column) for _, column in frame.items())],
        _frame,
    ),
]
