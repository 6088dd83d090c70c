"""Random forests and extra trees."""

from functools import partial
from typing import Any

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

from automl_core.api import TREE_READY, ModelFamily, Range, Task, hookimpl
from automl_plugins.families._sklearn import bag_stages, constrain_trees, out_of_bag


def build_forest(task: Task, **params: Any) -> Any:
    return (RandomForestClassifier if task.is_classification else RandomForestRegressor)(**params)


def build_extra_trees(task: Task, **params: Any) -> Any:
    return (ExtraTreesClassifier if task.is_classification else ExtraTreesRegressor)(**params)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    family = partial(
        ModelFamily,
        space={"max_features": ["sqrt", 0.33, 0.5, 0.75, 1.0], "min_samples_leaf": Range(1, 50, log=True)},
        starts=[{"max_features": "sqrt", "min_samples_leaf": 1}, {"max_features": 0.5, "min_samples_leaf": 3}],
        view=TREE_READY,
        complexity=60,
        stages=bag_stages(500),
        out_of_bag=out_of_bag,
        constrain=constrain_trees,
    )
    return [
        family("random_forest", build_forest, description="Bagged trees that try some of the columns at each split."),
        family(
            "extra_trees",
            build_extra_trees,
            out_of_bag_params={"bootstrap": True},
            description="Trees with random thresholds, which are bagged only under `oob`.",
        ),
    ]
