"""XGBoost. It is imported on first use, since no default search needs it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from automl_core.api import NATIVE, Fold, ModelFamily, Range, Task, hookimpl, native_columns
from automl_plugins.families._booster import Booster, find_typical_weight, import_library
from automl_plugins.families._learner import constrain, learner_stages
from automl_plugins.families._losses import Objective

ALIASES = {
    "eta": "learning_rate",
    "min_split_loss": "gamma",
    "alpha": "reg_alpha",
    "lambda": "reg_lambda",
    "seed": "random_state",
}
# Its scikit-learn interface takes these only as keywords, and so does not list them.
OF_OBJECTIVES = ("quantile_alpha", "huber_slope", "tweedie_variance_power")
OF_DART = ("sample_type", "normalize_type", "rate_drop", "one_drop", "skip_drop")
OF_UPDATERS = ("updater", "feature_selector", "top_k", "max_cached_hist_node", "nthread")
# These set the leaves again after a tree is grown, with no regard to constraints.
RESET_LEAVES = ("reg:absoluteerror", "reg:quantileerror")


@dataclass(eq=False, repr=False, kw_only=True)
class XGBoost(Booster):
    """Parameters have the names of XGBoost's scikit-learn interface."""

    library = "xgboost"
    aliases = ALIASES
    scale_dependent = ("gamma", "reg_alpha", "max_delta_step", "sampling_method")

    categorical: Sequence[int] = ()
    n_estimators: int = 100
    learning_rate: float = 0.3
    max_depth: int = 6
    min_child_weight: float = 1.0
    gamma: float = 0.0
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    colsample_bylevel: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0
    max_bin: int = 256
    booster: str = "gbtree"
    tree_method: str = "hist"

    @staticmethod
    @cache
    def library_names() -> Collection[str]:
        return {*import_library("xgboost").XGBModel().get_params(), *OF_OBJECTIVES, *OF_DART, *OF_UPDATERS}

    def _params(self, own_gradients: bool) -> dict[str, Any]:
        params = self._library_params() | {"nthread": 1, "verbosity": 0}
        if self.n_outputs > 1:
            params["num_class"] = self.n_outputs
        if own_gradients:  # margins start at 0
            params = {"base_score": 0.0} | params | {"objective": "reg:squarederror"}
        else:
            usual = "multi:softprob" if self.n_outputs > 1 else "binary:logistic"
            params["objective"] = self.objective or (usual if self.classify else "reg:squarederror")
        if self.objective in RESET_LEAVES:
            self._refuse_if_monotone("objective", self.objective)
        if self.booster == "gblinear":
            self._refuse_if_monotone("booster", self.booster)
        if not np.isnan(self._missing):
            self._refuse_if_monotone("missing", self._missing)
        if self.monotone:
            params["monotone_constraints"] = tuple(self.monotone)
        return {name: value for name, value in params.items() if name not in ("missing", "feature_weights")}

    @property
    def _missing(self) -> float:
        return np.nan if self._other("missing") is None else self._other("missing")

    def _matrix(self, X: np.ndarray, binned: bool = False, **more: Any) -> Any:
        xgboost = import_library("xgboost")
        categorical = () if self.booster == "gblinear" or self.tree_method == "exact" else self.categorical
        types = ["c" if column in categorical else "q" for column in range(X.shape[1])]
        more |= {"feature_types": types, "enable_categorical": True, "missing": self._missing, "nthread": 1}
        return xgboost.QuantileDMatrix(X, max_bin=self.max_bin, **more) if binned else xgboost.DMatrix(X, **more)

    def _grow(self, fold: Fold, sizes: Sequence[int], objective: Objective | None) -> Iterator[np.ndarray]:
        typical_weight = find_typical_weight(fold.weights)
        if typical_weight and fold.weights is not None:
            fold = replace(fold, weights=fold.weights / typical_weight)
        bin_weights = None if typical_weight else fold.weights  # every weighted quantile would be a dominant row
        newton_terms = self._newton_terms(fold, objective)
        params = self._params(own_gradients=newton_terms is not None)
        if typical_weight and self.classify:  # the weighted prior is near 0 or 1, where Hessians vanish
            params.setdefault("base_score", 0.5)
        binned = self.booster == "gbtree" and self.tree_method == "hist"
        by_column = self._other("feature_weights")
        rows = self._matrix(fold.X, binned, label=fold.y, weight=bin_weights, feature_weights=by_column)
        rows.set_info(weight=fold.weights)
        test = self._matrix(fold.X_test)
        # It caches the margins of both, so a stage costs only its new trees.
        self.booster_ = import_library("xgboost").Booster(params, [rows])
        self.snapshots_ = {}
        for grown, size in zip([0, *sizes], sizes, strict=False):
            for step in range(grown, size):
                self.booster_.update(rows, step, newton_terms)
            if self.booster != "gbtree" or any(map(self._other, OF_DART)):  # later rounds change earlier ones
                self.snapshots_[size] = self.booster_.copy()
            yield self.booster_.predict(test, output_margin=self.classify)

    def cut(self, size: int) -> None:
        super().cut(size)
        if self.snapshots_:
            self.booster_ = self.snapshots_[size]
            self.snapshots_ = {size: self.booster_}
        else:
            self.booster_ = self.booster_[:size]

    def _margins(self, X: np.ndarray) -> np.ndarray:
        """A regression takes XGBoost's values, which undo its objective's link."""
        if self.booster == "gblinear":
            return self.booster_.predict(self._matrix(X), output_margin=self.classify)
        kind = "margin" if self.classify else "value"
        return self.booster_.inplace_predict(X, predict_type=kind, missing=self._missing, validate_features=False)


def build(task: Task, **params: Any) -> XGBoost:
    if params.get("base_score") is not None and not task.is_classification:  # it is in the target's own units
        params = {"objective": "reg:squarederror"} | params
    return XGBoost.of(task, categorical=native_columns(task.schema)).set_params(**params)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    space = {
        "learning_rate": Range(0.02, 0.3, log=True),
        "max_depth": Range(2, 10),
        "min_child_weight": Range(0.01, 20.0, log=True),
        "subsample": Range(0.5, 1.0),
        "colsample_bytree": Range(0.3, 1.0),
        "reg_lambda": Range(0.01, 30.0, log=True),
    }
    start = {
        "learning_rate": 0.08,
        "max_depth": 6,
        "min_child_weight": 1.0,
        "subsample": 0.65,
        "colsample_bytree": 0.8,
        "reg_lambda": 1.0,
    }
    family = ModelFamily(
        "xgboost",
        build,
        space,
        starts=[start],
        view=NATIVE,
        aliases=ALIASES,
        complexity=70,
        size=XGBoost.count_max_leaves,
        stages=learner_stages(10, 3000),
        trains_on=lambda loss: True,
        constrain=constrain,
        description="Gradient-boosted trees, by XGBoost.",
    )
    return [family]
