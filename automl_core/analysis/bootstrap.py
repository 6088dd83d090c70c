"""The bootstrap for any statistic."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from automl_core.errors import AutoMLError


@dataclass(frozen=True)
class BootstrapResult:
    """Each figure is a number, or an array if the statistic gives one. `low` and `high` are percentiles.

    >>> found = bootstrap(np.arange(12), np.mean)
    >>> found.low < found.estimate < found.high
    True
    """

    estimate: Any
    se: Any
    low: Any
    high: Any
    mean: Any
    bias: Any
    samples: np.ndarray = field(repr=False)


def _take(data: Any, rows: np.ndarray) -> Any:
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    if isinstance(data, list | tuple):
        return type(data)(data[row] for row in rows)
    return data[rows]


def bootstrap(
    data: Any, statistic: Callable[[Any], Any], n_resamples: int = 2000, seed: int = 0, level: float = 0.95
) -> BootstrapResult:
    """Resample the rows of `data` with replacement. The statistic gets the type that was passed in.

    >>> round(bootstrap(np.arange(12), np.mean).se, 1)
    1.0
    """
    data = list(data) if isinstance(data, range) else data
    if len(data) < 2 or n_resamples < 2 or not 0 < level < 1:
        raise AutoMLError(
            "The bootstrap needs 2 rows or more, n_resamples of 2 or more and a level between 0 and 1; "
            f"it got {len(data)} rows, n_resamples={n_resamples} and level={level}."
        )
    random = np.random.default_rng(seed)
    estimate = np.asarray(statistic(data), dtype=float)
    draws = (random.integers(len(data), size=len(data)) for _ in range(n_resamples))
    samples = np.array([statistic(_take(data, rows)) for rows in draws], dtype=float)
    if not np.isfinite(samples).all():
        raise AutoMLError("The statistic is not finite on some resamples. Drop gaps first, or make it handle them.")
    mean = samples.mean(axis=0)
    low, high = np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return BootstrapResult(
        estimate=_plain(estimate),
        se=_plain(samples.std(axis=0, ddof=1)),
        low=_plain(low),
        high=_plain(high),
        mean=_plain(mean),
        bias=_plain(mean - estimate),
        samples=samples,
    )


def _plain(values: np.ndarray) -> Any:
    """A single number as a Python float."""
    return values if values.ndim else values.item()
