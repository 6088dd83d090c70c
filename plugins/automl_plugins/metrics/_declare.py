"""What the built-in metrics have in common."""

from functools import partial
from numbers import Real

import numpy as np

from automl_core.api import AutoMLError, Metric

Weights = np.ndarray | None

error = partial(Metric, direction="minimize", bounds=(0, np.inf), trusts_guide=True)
share = partial(Metric, direction="maximize", bounds=(0, 1), trusts_guide=True)


def check_between(name: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        limit = f" and below {high:g}" if np.isfinite(high) else ""
        raise AutoMLError(f"The metric's {name} is {value!r}. Set it to a number above {low:g}{limit}.")
