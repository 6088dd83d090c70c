"""scikit-learn's gradient boosting."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from automl_core.api import TREE_READY, Fold, Loss, ModelFamily, Range, Stages, Task, hookimpl, predict_with
from automl_plugins.families._sklearn import cut_members, grow_by_truncation, warm_starts


def loss_params(loss: Loss | None) -> dict[str, Any]:
    """scikit-learn's own version of the loss, if it has one."""
    if loss and loss.name == "quantile":
        return {"loss": "quantile", "alpha": loss.setting}
    return {"loss": "absolute_error"} if loss and loss.name == "absolute" else {}


def build(task: Task, **params: Any) -> Any:
    if task.is_classification:
        return GradientBoostingClassifier(**params)
    return GradientBoostingRegressor(**loss_params(task.loss) | params)


def grow(estimator: Any, fold: Fold, sizes: Sequence[int]) -> Iterator[np.ndarray]:
    if estimator.n_iter_no_change:  # a warm start would continue past the early stop
        return grow_by_truncation(estimator, fold, sizes)
    return (predict_with(estimator, fold.X_test) for _ in warm_starts(estimator, fold, sizes))


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    space = {
        "learning_rate": Range(0.02, 0.3, log=True),
        "max_depth": Range(1, 8),
        "min_samples_leaf": Range(1, 50, log=True),
        "subsample": Range(0.5, 1.0),
        "max_features": Range(0.2, 1.0),
    }
    family = ModelFamily(
        "gradient_boosting",
        build,
        space,
        starts=[{"learning_rate": 0.1, "max_depth": 3, "min_samples_leaf": 5, "subsample": 0.8, "max_features": 0.5}],
        view=TREE_READY,
        complexity=70,
        stages=Stages(grow, cut_members, 5, 1000),
        trains_on=lambda loss: bool(loss_params(loss)),
        description="Gradient-boosted trees with exact splits, by scikit-learn.",
    )
    return [family]
