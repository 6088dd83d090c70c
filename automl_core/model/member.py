"""One fitted candidate, and how any estimator's output becomes a prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin

from automl_core.errors import AutoMLError
from automl_core.model.decision import Correction
from automl_core.model.level import Level
from automl_core.parsing.schema import Encoded


def predict_with(estimator: Any, X: Any) -> np.ndarray:
    """A regressor's values, or a classifier's probabilities in the order of its `classes_`.

    >>> from sklearn.dummy import DummyClassifier
    >>> predict_with(DummyClassifier().fit([[0]] * 4, ["a", "b", "b", "b"]), [[0]])
    array([[0.25, 0.75]])
    """
    if not hasattr(estimator, "classes_"):
        return np.asarray(estimator.predict(X), dtype=float).reshape(-1)
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=float)
    if hasattr(estimator, "decision_function") and (len(estimator.classes_) == 2 or not _is_one_vs_one(estimator)):
        margin = np.asarray(estimator.decision_function(X), dtype=float)
        return softmax(np.column_stack([np.zeros_like(margin), margin]) if margin.ndim == 1 else margin, axis=1)
    return (np.asarray(estimator.predict(X))[:, None] == estimator.classes_).astype(float)


def _is_one_vs_one(estimator: Any) -> bool:
    """Whether `decision_function` may have a column for each pair of classes, not for each class."""
    if getattr(estimator, "decision_function_shape", None) == "ovo":
        return True
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    nested = [getattr(estimator, "best_estimator_", None), *params.values()]
    return any(_is_one_vs_one(inner) for inner in nested if isinstance(inner, BaseEstimator))


def widen(prediction: np.ndarray, seen: np.ndarray | None, n_classes: int) -> np.ndarray:
    """Put the columns in the order of all classes, given the code of each. Classes that training lacked get 0.

    >>> widen(np.array([[0.4, 0.6]]), np.array([0, 2]), 3)
    array([[0.4, 0. , 0.6]])
    """
    if seen is None or np.array_equal(seen, np.arange(n_classes)):
        return prediction
    wide = np.zeros((len(prediction), n_classes))
    wide[:, seen] = prediction
    return wide


@dataclass
class Member:
    """A fitted view and estimator. Members with the same `view_key` hold equal views."""

    view: Any
    view_key: tuple[Any, ...]
    raw: bool
    estimator: Any
    seen: np.ndarray | None
    n_classes: int
    correction: Correction = Correction()  # noqa: RUF009 - it is frozen, and stored members may lack it
    level: Level | None = None  # what was taken out of the target
    transform_output: str | None = None  # scikit-learn's setting during the fit, which a user's pipeline depends on

    def predict(self, viewed: Any, data: Encoded | None = None) -> np.ndarray:
        """A member with a level needs the rows' `data` too."""
        with config_context(transform_output=self.transform_output):
            prediction = widen(predict_with(self.estimator, viewed), self.seen, self.n_classes)
        if self.level:
            assert data is not None
            prediction = self.level.restore(prediction, self.level.at(data))
        return self.correction(prediction)

    def viewed(self, table: Any) -> Any:
        with config_context(transform_output=self.transform_output):
            return table if self.view is None else self.view.transform(table)


class WithLevel(RegressorMixin, BaseEstimator):
    """A member with a level, as the last step of a pipeline. It shows its estimator's attributes, such as `coef_`."""

    def __init__(self, member: Member) -> None:
        self.member = member

    def fit(self, X: Encoded, y: Any) -> Self:
        raise AutoMLError(
            "This step follows a trend, which only the whole model can refit. Use clone(model).fit(X, y)."
        )

    def predict(self, X: Encoded) -> np.ndarray:
        return self.member.predict(self.member.viewed(X), X)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "member":
            raise AttributeError(name)
        return getattr(self.member.estimator, name)

    def __sklearn_is_fitted__(self) -> bool:
        return True
