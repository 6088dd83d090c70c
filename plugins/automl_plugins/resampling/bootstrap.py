"""Scoring on the rows that a bootstrap sample leaves out."""

from collections.abc import Iterator

import numpy as np

from automl_core.api import Resampling, Split, Task, hookimpl
from automl_plugins.resampling._units import check_count


def bootstrap(task: Task, repeats: int = 25) -> Iterator[Split]:
    """Draws rows, or whole groups if there are groups."""
    check_count("repeats", repeats, 1)
    units = np.arange(task.n_rows) if task.groups is None else task.groups
    n_units = int(units.max()) + 1
    random = np.random.default_rng(task.seed)
    while repeats:
        times_drawn = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)[units]
        left_out = np.flatnonzero(times_drawn == 0)
        if len(left_out):  # a sample of a few groups may hold them all
            repeats -= 1
            yield Split(test=left_out, train=np.repeat(np.arange(task.n_rows), times_drawn))


def out_of_bag(task: Task) -> list[Split]:
    """One split of all rows: the family itself keeps each row from the members that score it."""
    rows = np.arange(task.n_rows)
    return [Split(test=rows, train=rows)]


@hookimpl
def automl_resamplings() -> list[Resampling]:
    return [
        Resampling("bootstrap", bootstrap, description="bootstrap samples, each scored on the rows that it left out"),
        Resampling("oob", out_of_bag, "out_of_bag", "a bagged model scores itself in one fit"),
    ]
