"""Splits that train on the past and test on what follows."""

from collections.abc import Sequence

import numpy as np

from automl_core.api import AutoMLError, Resampling, Split, Task, hookimpl
from automl_plugins.resampling._units import check_count

GROUP_FOLDS = 3


def forward_splits(task: Task, time: np.ndarray, starts: Sequence[int], gap: int) -> list[Split]:
    """A split for each start, tested up to the next. With groups, no tested group is trained on."""
    splits = []
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
        train, test = time < start - gap, (time >= start) & (time < end)
        if task.groups is not None:
            # Where the same groups run through all of time, only some can be tested if any are to be trained on.
            if np.isin(task.groups[train], task.groups[test]).mean() > 0.5:
                present = np.unique(task.groups[test])
                test &= np.isin(task.groups, np.roll(present, -number)[::GROUP_FOLDS])
            train &= ~np.isin(task.groups, task.groups[test])
        splits.append(Split(np.flatnonzero(test), np.flatnonzero(train)))
    return splits


def time_series(task: Task, folds: int = 5, gap: int = 0, test_size: float | None = None) -> list[Split]:
    """Without a `time` column, the order of the rows is the time. `gap` counts timestamps.

    `test_size` is the latest share of the timestamps that the folds test between them. By default all blocks are of
    one size, as in scikit-learn, and only the first is not tested.
    """
    time = np.arange(task.n_rows) if task.time is None else task.time
    stamps = int(time.max()) + 1
    check_count("folds", folds, 1, stamps - 1)
    check_count("gap", gap, 0, stamps)
    if test_size is not None and not (isinstance(test_size, float) and 0 < test_size < 1):
        raise AutoMLError(f"Set test_size to a share between 0 and 1; it is {test_size!r}.")
    block = stamps // (folds + 1) if test_size is None else max(int(test_size * stamps / folds), 1)
    starts = [stamps // 2] if folds == 1 and test_size is None else list(range(stamps - folds * block, stamps, block))
    return forward_splits(task, time, starts, gap)


@hookimpl
def automl_resamplings() -> list[Resampling]:
    return [Resampling("time_series", time_series, description="a growing past, tested on the block that follows")]
