"""One held-out share of the rows, or several drawn at random."""

import numpy as np
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from automl_core.api import AutoMLError, Resampling, Split, Task, hookimpl
from automl_plugins.resampling._units import MOST_SPLITS, check_count, split_units, unit_classes
from automl_plugins.resampling.time_series import forward_splits


def holdout(task: Task, test_size: float = 0.25, repeats: int = 1) -> list[Split]:
    if not isinstance(test_size, float) or not 0 < test_size < 1:
        raise AutoMLError(f"Set test_size to a share between 0 and 1; it is {test_size!r}.")
    check_count("repeats", repeats, 1, MOST_SPLITS if task.time is None else 1)
    if task.time is not None:
        start = np.sort(task.time)[int((1 - test_size) * task.n_rows)]
        return forward_splits(task, task.time, [max(start, 1)], gap=0)
    strata = unit_classes(task)
    splitter = StratifiedShuffleSplit if _can_stratify(strata, test_size) else ShuffleSplit
    return split_units(task, splitter(repeats, test_size=test_size, random_state=task.seed), strata)


def _can_stratify(strata: np.ndarray, test_size: float) -> bool:
    """Whether there are classes, and room for each of them on both sides."""
    counts = np.unique(strata, return_counts=True)[1]
    smaller_side = min(test_size, 1 - test_size) * len(strata)
    return bool(1 < len(counts) <= smaller_side and counts.min() >= 2)


@hookimpl
def automl_resamplings() -> list[Resampling]:
    return [Resampling("holdout", holdout, description="a held-out share, once or repeated; with time, the latest")]
