"""Leave-one-out."""

from collections.abc import Iterator

import numpy as np

from automl_core.api import Resampling, Split, Task, hookimpl


def leave_one_out(task: Task) -> Iterator[Split]:
    return (Split(test=np.array([row])) for row in range(task.n_rows))


@hookimpl
def automl_resamplings() -> list[Resampling]:
    description = "each row left out in turn; in closed form where the family has one"
    return [Resampling("loo", leave_one_out, "leave_one_out", description)]
