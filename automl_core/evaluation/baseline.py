"""The constant prediction that every leaderboard holds, and under `time` the naive forecast."""

from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.dummy import DummyClassifier, DummyRegressor

from automl_core.api import BASELINE, CLASSIFICATION, REGRESSION, Fold, ModelFamily, Task, View
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.evaluation.specs import FamilySpec
from automl_core.model.statistics import stride_sample
from automl_core.parsing.schema import Schema
from automl_core.views.blocks import Blocks

NAIVE = "naive"
MOST_ROWS = 20_000  # enough to place one number
QUANTILES = np.linspace(0, 1, 21)  # where the search for the best constant looks first
EQUALLY_GOOD = 1e-4  # the mean and the median come from each split's training rows alone, so they win a near tie


def _no_columns(schema: Schema) -> Blocks:
    return Blocks(schema, [], np.float32, blind=True)


NO_COLUMNS = View("nothing", _no_columns)


def _build(settings: dict[str, Any], task: Task) -> Any:
    return DummyClassifier() if task.is_classification else DummyRegressor(**settings)


def _leave_one_out(estimator: Any, fold: Fold) -> np.ndarray:
    fold.fit(estimator)
    classifies = hasattr(estimator, "classes_")
    if estimator.strategy == "constant":
        return estimator.predict(fold.X)
    if estimator.strategy == "median":
        return _compute_medians_of_others(fold.y, fold.weights)
    targets = (fold.y[:, None] == estimator.classes_) if classifies else fold.y[:, None]
    weights = Truth(fold.y, fold.weights).row_weights[:, None]
    others = ((targets * weights).sum(axis=0) - targets * weights) / (weights.sum() - weights)
    return others if classifies else others[:, 0]


def _compute_medians_of_others(y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """As DummyRegressor: of two middle values their mean, or with weights the lower one."""
    order = np.argsort(y)
    sorted_weights = Truth(y, weights).row_weights[order]
    cumulative = np.cumsum(sorted_weights)
    half = (cumulative[-1] - sorted_weights) / 2

    def find_middle(side: Literal["left", "right"]) -> np.ndarray:
        index = np.searchsorted(cumulative, half, side)
        index = np.where(index < np.arange(len(y)), index, np.searchsorted(cumulative, half + sorted_weights, side))
        return y[order][np.minimum(index, len(y) - 1)]

    medians = (find_middle("left") + find_middle("right")) / 2 if weights is None else find_middle("left")
    return medians[np.argsort(order)]


def _best_constant(scorer: Scorer, truth: Truth) -> dict[str, Any]:
    """The settings of a DummyRegressor that predicts the best constant under the metric."""

    def loss(constant: float) -> float:
        score = scorer.score(truth, np.full(len(truth), constant))
        return scorer.sign * score if np.isfinite(score) else np.inf

    grid = np.unique(np.quantile(truth.y, QUANTILES))
    nearest = int(np.argmin([loss(constant) for constant in grid]))
    bounds = grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)]
    with np.errstate(invalid="ignore"):
        best = min(grid[nearest], minimize_scalar(loss, bounds=bounds).x, key=loss)
    usual = {"mean": np.average(truth.y, weights=truth.weights), "median": np.median(truth.y)}
    for strategy, constant in usual.items():
        if loss(constant) <= loss(best) + EQUALLY_GOOD * abs(loss(best)):
            return {"strategy": strategy}
    return {"strategy": "constant", "constant": float(best)}


def baseline_spec(plan: Plan, scorer: Scorer) -> FamilySpec:
    """The classes' shares, or the best constant under the metric."""
    task = plan.task
    truth = stride_sample(Truth(task.y, task.weights), MOST_ROWS)
    family = ModelFamily(
        BASELINE,
        partial(_build, {} if task.is_classification else _best_constant(scorer, truth)),
        view=NO_COLUMNS,
        complexity=0,
        leave_one_out=dict.fromkeys(CLASSIFICATION | REGRESSION, _leave_one_out),
        trains_on=lambda loss: True,
    )
    return FamilySpec(BASELINE, family, tune=False)


def naive_spec() -> FamilySpec:
    """The same constant under a treatment of time: each entity's latest level, or the classes' recent shares."""
    return FamilySpec(NAIVE, ModelFamily(NAIVE, partial(_build, {}), view=NO_COLUMNS, complexity=1), tune=False)
