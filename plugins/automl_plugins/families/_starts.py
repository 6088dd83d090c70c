"""Starting points, which benchmarks/learn_starts.py learns offline and writes to starts.json."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from automl_core.api import SCREENED, Task
from automl_plugins.families._losses import QUANTILE_LOSSES

STARTS = Path(__file__).with_name("starts.json")
LARGE_ROWS = 2500
# A table is categorical if it has this many such columns, and they are this share of all.
LEAST_CATEGORIES = 3
LEAST_CATEGORY_SHARE = 0.4
LEAST_SKEWNESS = 0.7  # from here, a target's right tail is long enough to squash


def table_class(task: Task) -> str:
    """Each class of table has its own starting points."""
    if task.n_rows < LARGE_ROWS:
        return "small"
    categorical = task.data.codes.shape[1] >= max(LEAST_CATEGORIES, LEAST_CATEGORY_SHARE * task.n_features)
    return "large, categorical" if categorical else "large"


def unused_params(task: Task) -> set[str]:
    """`squash`, where the task cannot have one or its loss decides the scale."""
    decided = task.loss is not None and task.loss.name not in QUANTILE_LOSSES
    return {"squash"} if task.is_classification or task.y.min() < 0 or decided else set()


def adapted(start: dict[str, Any], task: Task) -> dict[str, Any]:
    """A stored point for one table: its "squash" applies only to a skewed target."""
    others = {name: value for name, value in start.items() if name != "squash"}
    if unused_params(task):
        return others
    skewed = np.mean((task.y - task.y.mean()) ** 3) > LEAST_SKEWNESS * task.y.std() ** 3
    return others | {"squash": start.get("squash") if skewed else None}


def learned_starts(family: str, screens: bool = False) -> Callable[[Task], list[dict[str, Any]]]:
    """A family that `screens` also tries its first points on the telling numbers alone, where those are few."""

    def starts(task: Task) -> list[dict[str, Any]]:
        learned = [adapted(start, task) for start in json.loads(STARTS.read_bytes())[family][table_class(task)]]
        if not (screens and task.has_mostly_idle_numbers):
            return learned
        first, second, third = (start | {"view": SCREENED.name} for start in learned[:3])
        # The whole table keeps an early turn, since columns may matter only together.
        return [first, *learned[:2], second, third, *learned[2:]]

    return starts
