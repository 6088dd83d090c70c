"""Bagging, of trees or of any base estimator."""

from typing import Any

from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from automl_core.api import ModelFamily, Range, Task, hookimpl
from automl_plugins.families._sklearn import bag_stages, out_of_bag

MEMBERS = 100  # as in a forest; scikit-learn's 10 are too few to score out of bag


def build(task: Task, estimator: Any = None, **params: Any) -> Any:
    tree = DecisionTreeClassifier() if task.is_classification else DecisionTreeRegressor()
    bag = BaggingClassifier if task.is_classification else BaggingRegressor
    params |= {"oob_score": False}  # a warm start rejects it, and resampling="oob" gives that score
    return bag(tree if estimator is None else clone(estimator), n_estimators=MEMBERS).set_params(**params)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    family = ModelFamily(
        "bagging",
        build,
        {"max_features": Range(0.3, 1.0), "max_samples": Range(0.3, 1.0)},
        starts=[{"max_features": 1.0, "max_samples": 1.0}],
        complexity=55,
        stages=bag_stages(300),
        out_of_bag=out_of_bag,
        description="The mean of trees, or of any `estimator`, each on its own draw of rows and columns.",
    )
    return [family]
