"""select_model as scikit-learn estimators."""

import warnings
from dataclasses import field, make_dataclass
from functools import wraps
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from automl_core.errors import AutoMLError
from automl_core.model.threads import preserve_warning_filters
from automl_core.options import Options, make_foreign_option_error
from automl_core.parsing.frames import as_frame
from automl_core.parsing.targets import with_column
from automl_core.run.select import select_model

TARGET = "(target)"
WEIGHTS = "(weights)"

# scikit-learn reads the parameters off the constructor, so that is made from the one schema.
_DEFAULTS = {"choose": "blend", "seed": 0, "tracking": False, "progress": False}
_Parameters: Any = make_dataclass(
    "_Parameters",
    [(name, Any, field(default=_DEFAULTS.get(name))) for name in Options.model_fields if name != "task"],
    kw_only=True,
    eq=False,
    repr=False,
)


class _AutoML(_Parameters, BaseEstimator):
    """Takes the options of `select_model`. Tracking and progress are off, since a cross-validation fits many times.

    After `fit`, `model_`, `estimate_`, `leaderboard_`, `findings_` and `run_id_` are those of the result.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoMLClassifier(families=["linear"], max_trials=1).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    _task: str

    @wraps(_Parameters.__init__)  # type: ignore[misc]  # scikit-learn reads the parameters from that signature
    def __init__(self, **options: Any) -> None:
        for name in options:
            if error := make_foreign_option_error(name):
                raise error
        super().__init__(**options)

    def _table(self, X: Any, reset: bool) -> Any:
        """Frames pass as they are. Anything else gets scikit-learn's checks, and its messages."""
        if hasattr(X, "columns") and reset:
            return validate_data(self, as_frame(X), skip_check_array=True)
        if hasattr(X, "columns") and (hasattr(self, "feature_names_in_") or {*self.model_.columns_} <= {*X.columns}):
            return X
        fewest_rows = 2 if reset else 1
        with preserve_warning_filters(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return validate_data(
                self,
                X,
                reset=reset,
                accept_sparse="csr",
                dtype=None,
                ensure_all_finite=False,
                ensure_min_samples=fewest_rows,
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if y is None:
            raise AutoMLError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table = self._table(X, reset=True)
        y = y if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
        if isinstance(y.dtype, pd.CategoricalDtype):  # scikit-learn's scorers assume that `classes_` is sorted
            y = y.cat.as_unordered()
        if self._task == "classification" and y.dtype.kind == "f":
            check_classification_targets(y)
        options = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        if sample_weight is not None:
            if "weights" in options:
                raise AutoMLError("Both sample_weight and the option weights are given. Keep one of them.")
            table, options["weights"] = with_column(table, sample_weight, WEIGHTS)
        result = select_model(*with_column(table, y, TARGET), task=self._task, **options)
        self.model_ = result.model
        if sample_weight is not None:
            self.model_.forget_column(options["weights"])
        self.estimate_ = result.estimate
        self.leaderboard_ = result.leaderboard
        self.findings_ = result.findings
        self.run_id_ = result.run_id
        return self

    def _ask(self, method: str, X: Any, *arguments: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        return getattr(self.model_, method)(self._table(X, reset=False), *arguments)

    def predict(self, X: Any) -> np.ndarray:
        return self._ask("predict", X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        tags.non_deterministic = self.time_budget is not None or self.max_trials is None
        return tags


class AutoMLClassifier(ClassifierMixin, _AutoML):
    __doc__ = _AutoML.__doc__
    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        return self.model_.classes_  # type: ignore[union-attr]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_proba", X)


class AutoMLRegressor(RegressorMixin, _AutoML):
    __doc__ = _AutoML.__doc__
    _task = "regression"

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        return self._ask("predict_interval", X, level)
