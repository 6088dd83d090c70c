"""One CART tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from automl_core.api import READABLE, Loss, ModelFamily, Range, Task, hookimpl
from automl_plugins.families._sklearn import constrain_trees

FIRST_DEPTHS = (5, 3, 8)
# The first trees' leaves hold at least this share of the rows, but need no more than so many.
LEAF_SHARE = 1 / 40
ENOUGH_LEAF_ROWS = 20
NO_DEPTH_LIMIT = 64  # orders an unlimited tree after all others
CELLS_A_SECOND = 2e6


def trains_on(loss: Loss) -> bool:
    """scikit-learn's absolute error is left out: in some versions its time grows with the square of the rows."""
    return loss.name in ("poisson", "tweedie", "gamma")  # a leaf's mean is best under each


def build(task: Task, pruning: float = 0.0, **params: Any) -> Any:
    """In a regression, `pruning` is `ccp_alpha` as a share of the root's impurity, so that one range suits all."""
    if task.is_classification:
        return DecisionTreeClassifier(**{"ccp_alpha": pruning} | params)
    if task.loss and trains_on(task.loss) and "criterion" not in params:  # it never leaves a leaf with only zeros
        impurity = max(float(np.mean(xlogy(task.y, task.y / task.y.mean()))), 0.0)
        return DecisionTreeRegressor(**{"criterion": "poisson", "ccp_alpha": pruning * impurity} | params)
    return DecisionTreeRegressor(**{"ccp_alpha": pruning * float(task.y.var())} | params)


def starts(task: Task) -> list[dict[str, Any]]:
    criterion = {"criterion": "entropy"} if task.is_classification else {}
    leaf = min(max(int(LEAF_SHARE * task.n_rows), 1), ENOUGH_LEAF_ROWS)
    return [{"max_depth": depth, "min_samples_leaf": leaf, "pruning": 1e-4, **criterion} for depth in FIRST_DEPTHS]


def size(params: Mapping[str, Any]) -> float:
    """By depth; at one depth, larger leaves are simpler."""
    return (params.get("max_depth") or NO_DEPTH_LIMIT) + 1 / (1 + params.get("min_samples_leaf", 1))


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    space = {
        "max_depth": Range(1, 16),
        "min_samples_leaf": Range(1, 100, log=True),
        "pruning": Range(1e-6, 0.03, log=True),
    }
    family = ModelFamily(
        "tree",
        build,
        space,
        classification_space={"criterion": ["gini", "entropy"]},
        starts=starts,
        view=READABLE,
        aliases={"ccp_alpha": "pruning"},
        most_rows=100_000,
        complexity=20,
        size=size,
        share=0.01,
        blends=False,  # among many trees some fit the scored rows by chance, and they add nothing on new ones
        seconds=lambda task: task.n_rows * task.n_features / CELLS_A_SECOND,
        trains_on=trains_on,
        constrain=constrain_trees,
        description="One decision tree (CART), with cost-complexity pruning.",
    )
    return [family]
