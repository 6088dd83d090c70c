"""The user's own scikit-learn estimators, as families."""

import inspect
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from automl_core.api import CLASSIFICATION, DENSE, RAW, REGRESSION, ModelFamily, Task
from automl_core.api.family import is_learner
from automl_core.errors import AutoMLError


@dataclass(frozen=True)
class Cloner:
    estimator: Any

    def __call__(self, task: Task, **params: Any) -> Any:
        estimator = clone(self.estimator)
        estimator.set_params(**clone(params, safe=False))  # a frozen one does not return itself
        return estimator


def is_estimator(value: Any) -> bool:
    if inspect.isclass(value):
        raise AutoMLError(f"families holds the class {value.__name__}. Pass an instance: {value.__name__}().")
    return is_learner(value)


def family_of(estimator: Any) -> ModelFamily:
    tasks = CLASSIFICATION | REGRESSION
    if hasattr(estimator, "__sklearn_tags__") and (is_classifier(estimator) or is_regressor(estimator)):
        tasks = CLASSIFICATION if is_classifier(estimator) else REGRESSION
    view = RAW if _wants_users_columns(estimator) else DENSE
    return ModelFamily(type(estimator).__name__, Cloner(estimator), tasks=tasks, view=view)


def _wants_users_columns(estimator: Any) -> bool:
    """A pipeline prepares its own input, and a part that picks columns or is already fitted knows the user's."""
    parts = [estimator, *estimator.get_params().values()]
    return isinstance(estimator, Pipeline) or any(isinstance(p, ColumnTransformer | FrozenEstimator) for p in parts)
