"""How a block of derived features is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Features:
    """New columns that join every built-in view. `build(**settings)` gives a scikit-learn transformer.

    It gets a frame of the user's feature columns, less the monotone ones: numbers as floats, durations as seconds,
    dates as dates, categories and text as text, tags as lists and vectors as arrays. It returns a frame with the same
    rows, whose columns are read like the user's own. It never sees the target, so it is fitted once, on all rows.

    >>> import pandas as pd
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> area = Features("area", lambda: FunctionTransformer(lambda rows: rows.eval("width * height").to_frame("m2")))
    >>> area.build().fit_transform(pd.DataFrame({"width": [2.0], "height": [3.0]})).m2.tolist()
    [6.0]
    """

    name: str
    build: Callable[..., Any]
    description: str = ""
