"""A target that is given beside the table, as in `select_model(X, y)`."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from automl_core.errors import AutoMLError
from automl_core.parsing.cells import Cells
from automl_core.parsing.frames import as_frame, convert_to_series


def with_column(data: Any, values: Any, name: Any) -> tuple[pd.DataFrame, Any]:
    """The table with the values as its last column, row by row; and the column's name, changed if it was taken."""
    frame = as_frame(data).copy(deep=False)
    if hasattr(values, "to_pandas"):
        values = convert_to_series(values)
    if isinstance(values, list | tuple):
        values = pd.Series(values)
        if values.dtype == object and all(is_list_like(value) and len(value) == 1 for value in values):
            values = values.explode().infer_objects()  # a column vector
    if not isinstance(values, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray):
        values = np.asarray(values)
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = pd.DataFrame(values).iloc[:, 0]
    if np.shape(values) != (len(frame),):
        raise AutoMLError(
            f"The table has {len(frame)} rows, and {name} has the shape {np.shape(values)}. Give one value for each "
            "row; or, for the target, the name of one column."
        )
    while name in frame.columns:
        name = f"{name}_"
    frame[name] = pd.Series(values).array
    return frame, name


def check_scalar_cells(cells: Cells) -> None:
    """A target has one label or number in each row."""
    if cells.dtype == object or isinstance(cells.dtype, pd.ArrowDtype):
        for row, cell in enumerate(cells.series.tolist()):
            if not isinstance(cell, str) and is_list_like(cell):
                remedy = "Give one label or number in each row; for several targets, select a model for each."
                raise cells.error(row, f"is a list or another collection, so it cannot be a target. {remedy}")


def target_as_column(data: Any, target: Any) -> tuple[Any, Any]:
    """The table, and the name of the target's column in it."""
    if isinstance(target, str | tuple) or not hasattr(target, "__len__"):
        return data, target
    name = getattr(target, "name", None)
    frame = as_frame(data)
    if name is not None and name in frame.columns and frame[name].equals(target):  # as in select_model(df, df.y)
        return frame, name
    return with_column(frame, target, "target" if name in (None, "") else name)
