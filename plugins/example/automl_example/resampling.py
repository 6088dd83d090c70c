"""A resampling: Dietterich's 5x2 cross-validation."""

from collections.abc import Iterator

import numpy as np

from automl_core.api import Resampling, Split, Task


def halves(task: Task, repeats: int = 5) -> Iterator[Split]:
    """Each half is tested on once. Drawing units, and not rows, keeps groups and copies together."""
    random = np.random.default_rng(task.seed)
    for _ in range(repeats):
        in_first = random.permutation(task.units.max() + 1)[task.units] % 2 == 0
        yield Split(test=np.flatnonzero(in_first))
        yield Split(test=np.flatnonzero(~in_first))


HALVES = Resampling("halves", halves, description="repeated two-fold cross-validation")
