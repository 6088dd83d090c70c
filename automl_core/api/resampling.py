"""How a resampling is declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Split:
    """Row positions. `train` may repeat rows; left out, it is every row that is not in `test`.

    >>> Split(test=np.array([0, 3])).training_rows(5)
    array([1, 2, 4])
    """

    test: np.ndarray
    train: np.ndarray | None = None

    def training_rows(self, n_rows: int) -> np.ndarray:
        return np.delete(np.arange(n_rows), self.test) if self.train is None else self.train


@dataclass(frozen=True)
class Resampling:
    """`split(task, **settings)` yields the splits. Its keyword parameters are the settings that a user can give.

    It should keep `task.units` on one side. The core refuses splits that divide a group or train on the future.

    >>> def every_nth(task, step=4):
    ...     return [Split(np.flatnonzero(task.units % step == 0))]
    >>> from automl_core.testing import sample_task
    >>> Resampling("every_nth", every_nth).split(sample_task("binary"), step=50)[0].test
    array([  0,  50, 100, 150])
    """

    name: str
    split: Callable[..., Iterable[Split]]
    shortcut: Literal["leave_one_out", "out_of_bag"] | None = None
    """The ability of a family that gives every row's prediction in one fit. Scores are then pooled over rows."""
    description: str = ""
