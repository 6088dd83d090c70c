"""Logistic and ridge regression, and the same models under another loss or with bounded coefficients."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit
from sklearn.base import clone

from automl_core.api import Fold, Loss, ModelFamily, Range, Task, hookimpl
from automl_plugins.families._learner import Learner, constrain
from automl_plugins.families._losses import Objective, keep

MOST_STEPS = 300  # scikit-learn's 100 are too few under a light penalty
TOLERANCE = 1e-10  # of the loss; the default leaves the third digit of a coefficient wrong
LEAST_ALPHA = 1e-10  # RidgeCV refuses 0
DIRECT_SOLVERS = ("auto", "cholesky", "svd")
CELLS_A_SECOND = 1.5e7


@dataclass(eq=False, repr=False, kw_only=True)
class GeneralLinear(Learner):
    """For a regression or two classes. Each coefficient has the sign of its `monotone` direction.

    `alpha` means what it does in Ridge. Under a positive loss, `coef_` is about the prediction's logarithm.
    """

    dtype = np.float64

    alpha: float = 1.0
    fit_intercept: bool = True
    max_iter: int = MOST_STEPS
    monotone: list[int] | None = None

    def _grow(self, fold: Fold, sizes: Sequence[int], objective: Objective | None) -> Iterator[np.ndarray]:
        if self.n_outputs > 1:
            raise ValueError("bounded coefficients need a regression or two classes")
        weights = np.ones(len(fold.y)) if fold.weights is None else fold.weights
        curvature = objective.first_curvature(fold.y, weights) if objective else 1.0

        def penalised(point: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = point[:-1]
            each, slope = self._loss_and_slope(fold.y, fold.X @ coefficients + point[-1], objective)
            slope *= weights / curvature
            total = weights @ each / curvature + self.alpha * coefficients @ coefficients / 2
            gradient = np.append(slope @ fold.X + self.alpha * coefficients, slope.sum())
            return total / len(each), gradient / len(each)

        start = np.zeros(self.n_features_in_ + 1)
        options = {"maxiter": self.max_iter, "ftol": TOLERANCE}
        self.point_ = minimize(penalised, start, jac=True, method="L-BFGS-B", bounds=self._bounds(), options=options).x
        yield self._margins(fold.X_test)

    def _loss_and_slope(
        self, labels: np.ndarray, margins: np.ndarray, objective: Objective | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if objective:
            return objective.each(labels, margins), objective.slope(labels, margins)
        if self.classify:
            return np.logaddexp(0, margins) - labels * margins, expit(margins) - labels
        return (margins - labels) ** 2 / 2, margins - labels

    def _bounds(self) -> Bounds:
        """For the coefficients, and then the intercept."""
        directions = np.append(self.monotone or np.zeros(self.n_features_in_), 0)
        low = np.where(directions > 0, 0, -np.inf)
        high = np.where(directions < 0, 0, np.inf)
        if not self.fit_intercept:
            low[-1] = high[-1] = -self.scale_.centre / self.scale_.unit
        return Bounds(low, high)

    def _margins(self, X: np.ndarray) -> np.ndarray:
        return X @ self.point_[:-1] + self.point_[-1]

    @property
    def coef_(self) -> np.ndarray:
        """In scikit-learn's shape: with a row for the second of two classes."""
        coefficients = self.scale_.unit * self.point_[:-1]
        return coefficients[None] if self.classify else coefficients

    @property
    def intercept_(self) -> np.ndarray | float:
        intercept = self.scale_.centre + self.scale_.unit * self.point_[-1]
        return np.array([intercept]) if self.classify else intercept


def trains_on(loss: Loss) -> bool:
    """Under MAE and RMSLE, `linear` is ridge regression, as people expect of the name."""
    return loss.name not in ("absolute", "squared_log")


def build(task: Task, alpha: float = 1.0, C: float | None = None, **params: Any) -> Any:
    """`alpha` weighs the penalty, and C = 1 / alpha can be given instead."""
    from sklearn.linear_model import LogisticRegression, Ridge  # a saved GeneralLinear does not need them

    alpha = alpha if C is None else 1 / C
    loss = task.loss if task.loss and trains_on(task.loss) else None
    if loss or any(column.monotone for column in task.schema.columns):
        return GeneralLinear(classify=task.is_classification, loss=keep(loss), alpha=alpha, **params)
    if task.is_classification:
        return LogisticRegression(alpha=alpha, **{"max_iter": MOST_STEPS} | params)
    return Ridge(alpha, **params)


def leave_one_out(estimator: Any, fold: Fold) -> np.ndarray:
    """The closed form is that of an unconstrained, exactly solved Ridge. Any other model is fitted for each row."""
    from sklearn.linear_model import Ridge, RidgeCV

    fold.fit(estimator)
    if type(estimator) is not Ridge or estimator.positive or estimator.solver not in DIRECT_SOLVERS:
        return np.array([_predict_from_others(estimator, fold, row) for row in range(len(fold.y))])
    exact = RidgeCV(
        [max(estimator.alpha, LEAST_ALPHA)],
        fit_intercept=estimator.fit_intercept,
        scoring="neg_mean_squared_error",  # with a scorer it stores the predictions, and not their squared errors
        store_cv_results=True,
    )
    return fold.fit(exact).cv_results_[:, 0]


def _predict_from_others(estimator: Any, fold: Fold, row: int) -> float:
    others = np.arange(len(fold.y)) != row
    weights = None if fold.weights is None else fold.weights[others]
    return clone(estimator).fit(fold.X[others], fold.y[others], weights).predict(fold.X[[row]])[0]


def size(params: Mapping[str, Any]) -> float:
    return params["C"] if "C" in params else 1 / max(params.get("alpha", 1.0), np.finfo(float).tiny)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    family = ModelFamily(
        "linear",
        build,
        {"alpha": Range(1e-4, 1e4, log=True)},
        starts=[{"alpha": 3.0}, {"alpha": 0.03}, {"alpha": 100.0}],
        aliases={"C": "alpha"},
        most_rows=300_000,
        complexity=10,
        size=size,
        share=0.02,
        seconds=lambda task: task.n_rows * task.n_features * max(task.n_classes, 1) / CELLS_A_SECOND,
        leave_one_out={"regression": leave_one_out},
        trains_on=trains_on,
        constrain=constrain,
        description="Logistic or ridge regression, on scaled columns.",
    )
    return [family]
