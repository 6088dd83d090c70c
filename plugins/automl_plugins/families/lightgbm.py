"""LightGBM."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any

import lightgbm
import numpy as np
from joblib import effective_n_jobs
from lightgbm.basic import _ConfigAliases
from scipy.special import logit

from automl_core.api import ARITHMETIC, CROSSES, NATIVE, Fold, ModelFamily, Range, Task, hookimpl, native_columns
from automl_plugins.families._booster import Booster, find_typical_weight
from automl_plugins.families._learner import constrain, learner_stages
from automl_plugins.families._losses import Objective
from automl_plugins.families._starts import learned_starts, unused_params
from automl_plugins.families._trees import Trees

ONE_QUIET_THREAD = {"num_threads": 1, "verbosity": -1, "metric": "None"}
# With any of these, a prediction is not the plain sum of plain trees.
SPECIAL = ("linear_tree", "zero_as_missing", "sigmoid", "reg_sqrt")
# Each changes or routes leaf values with no regard to constraints.
NOT_MONOTONE = ("linear_tree", "quant_train_renew_leaf", "zero_as_missing")
MAX_LOG_LOSS_HESSIAN = 0.25
MOST_LOG_ODDS_STEP = 5.0  # a nearly pure leaf would take a wild step
MANY_ROWS = 1000  # from here, a quicker way to predict repays setting it up
TREES_AT_ONCE = 40  # LightGBM takes one row through all trees, and this many stay in the processor's cache
CELLS_A_SECOND = 4e6  # for about 40 trees
# A larger table repays more trees: as many times more as it has these rows, within bounds.
ROWS_FOR_MORE_TREES = 250_000
TIMES_MORE_TREES = (1, 4)
LEAST_PROBABILITY = 1e-15


@dataclass(eq=False, repr=False, kw_only=True)
class LightGBM(Booster):
    """Parameters have the names of LightGBM's scikit-learn interface."""

    library = "lightgbm"
    scale_dependent = (
        *("reg_alpha", "min_split_gain", "max_delta_step", "reg_sqrt", "boost_from_average"),
        *("cegb_penalty_split", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
    )
    text_ = ""
    plain_ = True  # whether the margin is the sum of the trees; if not, LightGBM's own prediction is taken

    categorical: Sequence[int] = ()
    n_estimators: int = 100
    learning_rate: float = 0.1
    num_leaves: int = 31
    max_depth: int | None = -1
    min_child_samples: int = 20
    min_child_weight: float = 1e-3
    min_split_gain: float = 0.0
    subsample: float = 1.0
    subsample_freq: int = 1
    colsample_bytree: float = 1.0
    colsample_bynode: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 0.0
    path_smooth: float = 0.0
    extra_trees: bool = False
    max_bin: int = 255
    max_cat_to_onehot: int = 4
    min_data_per_group: int = 20
    boosting_type: str = "gbdt"

    @staticmethod
    @cache
    def library_names() -> Collection[str]:
        # A model's text is the only public list of them.
        rows = lightgbm.Dataset(np.eye(2), [0, 1], params=ONE_QUIET_THREAD)
        listed = re.findall(r"^\[(\w+): ", lightgbm.Booster(ONE_QUIET_THREAD, rows).model_to_string(), re.MULTILINE)
        return {*listed, *lightgbm.LGBMModel().get_params(), "verbose", "early_stopping_rounds"}

    def _params(self, own_gradients: bool) -> dict[str, Any]:
        params: dict[str, Any] = {"force_col_wise": not self._other("force_row_wise")}
        if self.classify:
            params["max_delta_step"] = MOST_LOG_ODDS_STEP
        params |= self._library_params() | ONE_QUIET_THREAD
        params |= {"num_threads": effective_n_jobs(None), "deterministic": True}  # the same trees on any number
        usual = "multiclass" if self.n_outputs > 1 else "binary" if self.classify else "regression"
        params |= {"objective": self.objective or usual, "num_class": self.n_outputs}
        if own_gradients:  # it refuses them if it has filtered out every column
            params |= {"objective": "none", "feature_pre_filter": False}
        for name in filter(self._other, NOT_MONOTONE):
            self._refuse_if_monotone(name, self._other(name))
        if self.monotone:
            params["monotone_constraints"] = self.monotone
        return params

    def _rescale_params(self, row_weight: float) -> dict[str, Any]:
        """LightGBM estimates row counts from Hessians, so that light rows count as 0. Limit the Hessians instead."""
        leaf_hessian = self.min_child_samples * (MAX_LOG_LOSS_HESSIAN if self.classify else 1.0)
        weighted = {"min_child_weight": max(self.min_child_weight, leaf_hessian)}
        weighted |= {name: getattr(self, name) for name in ("reg_alpha", "reg_lambda", "min_split_gain")}
        params = {"min_child_samples": 0, "max_cat_to_onehot": np.iinfo(np.int32).max}  # grouping categories counts too
        if self.classify:  # the weighted prior is near 0 or 1, where Hessians vanish
            params["boost_from_average"] = False
        return params | {name: row_weight * value for name, value in weighted.items()}

    def _grow(self, fold: Fold, sizes: Sequence[int], objective: Objective | None) -> Iterator[np.ndarray]:
        newton_terms = self._newton_terms(fold, objective)
        params = self._params(own_gradients=newton_terms is not None)
        if typical_weight := find_typical_weight(fold.weights):
            params |= self._rescale_params(typical_weight)
        rows = lightgbm.Dataset(
            fold.X, fold.y, weight=fold.weights, categorical_feature=list(self.categorical), params=params
        )
        self.booster_ = lightgbm.Booster(params, rows)
        special = isinstance(self.objective, str) or any(self._other(name) for name in SPECIAL)
        self.plain_ = self.boosting_type == "gbdt" and not special
        self.text_ = ""
        self.texts_: dict[int, str] = {}
        self.trees_: dict[int, int] = {}
        margins = np.zeros((len(fold.X_test), self.n_outputs))
        for grown, size in zip([0, *sizes], sizes, strict=False):
            before = self.booster_.current_iteration()
            for _ in range(grown, size):
                self.booster_.update(fobj=newton_terms)
            # A round that finds no split adds no tree, so the number of rounds that did is noted at each size.
            self.trees_[size] = self.booster_.current_iteration()
            if self.boosting_type.lower() == "dart":  # later rounds change the earlier trees
                self.texts_[size] = self.booster_.model_to_string()
            if self.plain_:
                margins = margins + self._sum_of_rounds(fold.X_test, before, self.trees_[size])
            else:
                margins = self._library_margins(fold.X_test, self.trees_[size])
            yield margins

    def _sum_of_rounds(self, X: np.ndarray, start: int, end: int) -> np.ndarray:
        step = TREES_AT_ONCE if len(X) >= MANY_ROWS else max(end - start, 1)
        total = np.zeros((len(X), self.n_outputs))
        for first in range(start, end, step):
            scores = self.booster_.predict(X, first, min(step, end - first), raw_score=True, num_threads=1)
            total += scores.reshape(total.shape)
        return total

    def _library_margins(self, X: np.ndarray, rounds: int) -> np.ndarray:
        prediction = self.booster_.predict(X, num_iteration=rounds, num_threads=1)
        if not self.classify or callable(self.objective):
            return prediction
        probabilities = np.clip(prediction, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return np.log(probabilities) if self.n_outputs > 1 else logit(probabilities)

    def _margins(self, X: np.ndarray) -> np.ndarray:
        if not self.plain_:
            return self._library_margins(X, self._rounds)
        if len(X) >= MANY_ROWS:
            return self._trees.margins(X)
        # Always the same rounds: a booster keeps their range as state, which threads share.
        return self.booster_.predict(X, num_iteration=self._rounds, raw_score=True, num_threads=1)

    @property
    def _rounds(self) -> int:
        return self.trees_[self.n_estimators]

    @cached_property
    def booster_(self) -> lightgbm.Booster:
        """LightGBM's text is parsed on first use: most split models are never used."""
        return lightgbm.Booster(model_str=self.text_)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self._text(), self.n_outputs)

    def _text(self) -> str:
        """The model at its present size."""
        if self.text_ and f"\nTree={self._rounds * self.n_outputs}\n" not in self.text_:
            return self.text_
        return self.booster_.model_to_string(num_iteration=self._rounds)

    def cut(self, size: int) -> None:
        super().cut(size)
        self.trees_ = {size: self.trees_[size]}
        self.__dict__.pop("_trees", None)
        if self.boosting_type.lower() == "dart" and self.texts_:
            self.text_ = self.texts_[size]
            self.texts_ = {}
            self.__dict__.pop("booster_", None)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"text_": self._text()} if "trees_" in state else state


def _list_aliases() -> dict[str, str]:
    """Each of LightGBM's names for a parameter, mapped to our field for it, or else to its main name."""
    field_names = {field.name for field in fields(LightGBM)}
    aliases: dict[str, str] = {}
    for names in _ConfigAliases._get_all_param_aliases().values():
        main_name = next((name for name in names if name in field_names), names[0])
        aliases |= {name: main_name for name in names if name != main_name}
    return aliases


LightGBM.aliases = _list_aliases()


def build(task: Task, **params: Any) -> LightGBM:
    return LightGBM.of(task, categorical=native_columns(task.schema)).set_params(**params)


def seconds(task: Task) -> float:
    cells = task.n_rows * task.n_features * max(task.n_classes / 2, 1)
    return cells / CELLS_A_SECOND * float(np.clip(task.n_rows / ROWS_FOR_MORE_TREES, *TIMES_MORE_TREES))


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    space: dict[str, Range | list[Any]] = {
        "learning_rate": Range(0.015, 0.2, log=True),
        "num_leaves": Range(3, 160, log=True),
        "max_depth": Range(2, 24, log=True),
        "min_child_samples": Range(2, 64, log=True),
        "subsample": Range(0.6, 1.0),
        "colsample_bytree": Range(0.2, 1.0),
        "reg_lambda": Range(0.001, 30.0, log=True),
        "extra_trees": [False, True],
        "view": ["native", "crosses", "arithmetic"],
    }
    family = ModelFamily(
        "lightgbm",
        build,
        space,
        regression_space={"squash": [None, "sqrt"]},
        starts=learned_starts("lightgbm"),
        view=NATIVE,
        other_views=[CROSSES, ARITHMETIC],
        aliases=LightGBM.aliases,
        complexity=70,
        size=LightGBM.count_max_leaves,
        share=0.4,
        seconds=seconds,
        stages=learner_stages(10, 5000),
        unused=unused_params,
        trains_on=lambda loss: True,
        constrain=constrain,
        description="Gradient-boosted trees, by LightGBM.",
    )
    return [family]
