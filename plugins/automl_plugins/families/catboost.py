"""CatBoost, from the extra of that name."""

import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from automl_core.api import CROSSES, NATIVE, Fold, ModelFamily, Range, Task, hookimpl
from automl_plugins.families._booster import Booster, find_typical_weight, import_library
from automl_plugins.families._learner import constrain, learner_stages
from automl_plugins.families._losses import Objective
from automl_plugins.families._sklearn import AHEAD

ALIASES = {
    "iterations": "n_estimators",
    "num_boost_round": "n_estimators",
    "num_trees": "n_estimators",
    "eta": "learning_rate",
    "depth": "max_depth",
    "l2_leaf_reg": "reg_lambda",
    "random_seed": "random_state",
    "loss_function": "objective",
}
# Below this many iterations, CatBoost has other defaults, such as for `leaf_estimation_iterations`.
LONG_RUN_ITERATIONS = 200


@dataclass
class _Derivatives:
    """An objective as CatBoost calls it: for a run of rows, and as something to maximise."""

    objective: Objective

    def calc_ders_range(self, margins: Any, labels: Any, weights: Any) -> list[list[float]]:
        weights = None if weights is None else np.asarray(weights)
        return (
            -np.column_stack(self.objective.newton_terms(np.asarray(labels), np.asarray(margins), weights))
        ).tolist()


@dataclass(eq=False, repr=False, kw_only=True)
class CatBoost(Booster):
    """Categories reach it as codes and out-of-fold target means, since its own encodings know no groups or time."""

    library = "catboost"
    aliases = ALIASES
    scale_dependent = (
        *("boost_from_average", "model_shrink_rate", "monotone_constraints", "score_function", "mvs_reg"),
        *("langevin", "diffusion_temperature", "posterior_sampling"),
        *("first_feature_use_penalties", "per_object_feature_penalties"),
    )

    n_estimators: int = 500
    learning_rate: float = 0.08
    max_depth: int = 6
    reg_lambda: float = 3.0
    random_strength: float = 1.0

    @staticmethod
    @cache
    def library_names() -> Collection[str]:
        return set(inspect.signature(import_library("catboost").CatBoostClassifier).parameters)

    def _params(self, objective: Objective | None) -> dict[str, Any]:
        params = self._library_params() | {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        usual = "MultiClass" if self.n_outputs > 1 else "Logloss" if self.classify else "RMSE"
        params["loss_function"] = _Derivatives(objective) if objective else self.objective or usual
        if not isinstance(params["loss_function"], str):
            params = {
                "leaf_estimation_method": "Newton",
                "leaf_estimation_iterations": 1,
                "eval_metric": usual,
            } | params
        if self.monotone:
            params["monotone_constraints"] = self.monotone
        return params

    def _grow(self, fold: Fold, sizes: Sequence[int], objective: Objective | None) -> Iterator[np.ndarray]:
        catboost = import_library("catboost")
        model = catboost.CatBoostClassifier if self.classify else catboost.CatBoostRegressor
        params = self._params(objective)
        if self.reg_lambda and (typical_weight := find_typical_weight(fold.weights)):
            params["reg_lambda"] *= typical_weight
        self.snapshots_ = {}
        tree_count = 0
        is_truncatable = False  # unknown until a fit has resolved CatBoost's defaults
        for size in sizes:
            if not is_truncatable or size > tree_count:
                tree_count = _get_trees_to_fit(size, sizes) if is_truncatable else size
                self.model_: Any = model(**params, n_estimators=tree_count).fit(
                    fold.X, fold.y, sample_weight=fold.weights
                )
                # Shrinkage, which `monotone` turns on, rescales earlier trees; an automatic rate depends on the size.
                is_truncatable = "learning_rate" in params and not self.model_.get_all_params().get("model_shrink_rate")
            self.n_estimators = size
            if len(sizes) > 1:
                self.snapshots_[size] = self.model_
            yield self._margins(fold.X_test)

    def cut(self, size: int) -> None:
        super().cut(size)
        self.model_ = self.__dict__.pop("snapshots_", {}).get(size, self.model_)

    def _margins(self, X: np.ndarray) -> np.ndarray:
        """A regression takes CatBoost's values, which undo its objective's link."""
        kind = {"prediction_type": "RawFormulaVal"} if self.classify else {}
        return self.model_.predict(X, ntree_end=self.n_estimators, thread_count=1, **kind)


def _get_trees_to_fit(size: int, sizes: Sequence[int]) -> int:
    """More than `size`, so that one fit serves several stages, but with the same CatBoost defaults."""
    limit = sizes[-1] if size >= LONG_RUN_ITERATIONS else min(sizes[-1], LONG_RUN_ITERATIONS - 1)
    return min(AHEAD * size, limit)


def build(task: Task, **params: Any) -> CatBoost:
    if isinstance(params.get("class_weights"), Mapping):  # by the user's labels, which CatBoost never sees
        params["class_weight"] = params.pop("class_weights")
    return CatBoost.of(task).set_params(**params)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    family = ModelFamily(
        "catboost",
        build,
        {
            "learning_rate": Range(0.03, 0.3, log=True),
            "max_depth": Range(3, 8),
            "reg_lambda": Range(0.5, 30.0, log=True),
        },
        starts=[{"learning_rate": 0.08, "max_depth": 6, "reg_lambda": 3.0}],
        view=NATIVE,
        other_views=[CROSSES],
        aliases=ALIASES,
        complexity=70,
        size=CatBoost.count_max_leaves,
        stages=learner_stages(20, 2000),
        trains_on=lambda loss: True,
        constrain=constrain,
        description="Gradient-boosted symmetric trees, by CatBoost, which is an extra.",
    )
    return [family]
