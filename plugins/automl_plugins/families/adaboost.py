"""AdaBoost."""

from typing import Any

from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from automl_core.api import TREE_READY, ModelFamily, Range, Stages, Task, hookimpl
from automl_plugins.families._sklearn import cut_members, grow_by_truncation


def build(task: Task, max_depth: int | None = None, min_samples_leaf: int = 1, **params: Any) -> Any:
    """The depths default to scikit-learn's."""
    if task.is_classification:
        tree = DecisionTreeClassifier(max_depth=max_depth or 1, min_samples_leaf=min_samples_leaf)
        return AdaBoostClassifier(tree).set_params(**params)
    tree = DecisionTreeRegressor(max_depth=max_depth or 3, min_samples_leaf=min_samples_leaf)
    return AdaBoostRegressor(tree).set_params(**params)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    family = ModelFamily(
        "adaboost",
        build,
        {
            "learning_rate": Range(0.03, 1.5, log=True),
            "max_depth": Range(1, 8),
            "min_samples_leaf": Range(1, 30, log=True),
        },
        starts=[{"learning_rate": 0.5, "max_depth": 3, "min_samples_leaf": 1}],
        view=TREE_READY,
        complexity=65,
        stages=Stages(grow_by_truncation, cut_members, 5, 400),
        description="Small trees, each fitted to the rows that the last ones missed.",
    )
    return [family]
