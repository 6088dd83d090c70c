"""Small tables and runs, for checks and examples."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from automl_core.api import Task
from automl_core.options import Options
from automl_core.result.selection import Selection
from automl_core.run.select import select_model
from automl_core.table.prepare import prepare

ROWS = 160
TEST_ROWS = 40  # the first ones
MOST_CHANCE_CORRELATION = 0.3  # over three standard errors on these rows


def sample_table(kind: str) -> pd.DataFrame:
    """Numbers, gaps and a category, with a target `y` that is easy to learn: binary, multiclass or regression.

    >>> sample_table("binary").columns.tolist()
    ['a', 'b', 'c', 'shade', 'y']
    """
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
    signal = 2 * frame.a + frame.b + random.normal(0, 0.4, ROWS)
    y = signal + 10 if kind == "regression" else pd.qcut(signal, 2 if kind == "binary" else 3, labels=False)
    return frame.assign(c=frame.c.mask(frame.index % 9 == 0), shade=random.choice(list("xyz"), ROWS), y=y)


def sample_result(kind: str, **options: Any) -> Selection:
    """A quick run of a linear model and a tree on `sample_table(kind)`.

    >>> sample_result("binary").best.label
    'linear'
    """
    quick = {"families": ["linear", "tree"], "max_trials": 2, "tracking": False, "progress": False}
    return select_model(sample_table(kind), "y", **quick | options)


@cache
def sample_task(kind: str, monotone: bool = False) -> Task:
    """Of `sample_table(kind)`. With `monotone`, the prediction must fall as `b` rises, against what the rows say.

    >>> sample_task("regression").is_classification
    False
    """
    options = {"positive": 1 if kind == "binary" else None, "monotone": {"b": -1} if monotone else {}}
    return prepare(sample_table(kind), "y", Options.parse(options)).task


def assert_same(left: Any, right: Any, message: str) -> None:
    """To the precision of the float32 that many libraries compute in."""
    np.testing.assert_allclose(left, right, rtol=1e-4, atol=1e-4, err_msg=message)
