"""What LightGBM, XGBoost and CatBoost share: they take every parameter of their libraries."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from automl_core.api import AutoMLError, Fold, Task
from automl_core.api.signatures import parameters_of
from automl_plugins.families._learner import Learner
from automl_plugins.families._losses import DEVIANCES, Objective, keep
from automl_plugins.families._target import Scale, Target, for_loss

NewtonTerms = Callable[[np.ndarray, Any], tuple[np.ndarray, np.ndarray]]

# Fields that no library gets as they are.
OWN = frozenset(
    {"classify", "squash", "standardize", "loss", "class_weight"}
    | {"n_estimators", "objective", "monotone", "positive", "categorical"}
)
# The search decides the threads, the output, the kinds of column and when to stop, so these are taken and unused.
UNUSED = frozenset(
    {"n_jobs", "num_threads", "nthread", "thread_count"}
    | {"verbosity", "verbose", "silent", "logging_level", "importance_type", "callbacks"}
    | {"categorical_feature", "enable_categorical", "feature_types", "cat_features"}
    | {"early_stopping_rounds", "early_stopping_round", "use_best_model", "eval_metric", "metric"}
)


@dataclass(eq=False, repr=False, kw_only=True)
class Booster(Learner):
    """The usual parameters are fields. `set_params` takes the library's others too, and keeps them in `others`."""

    library: ClassVar[str]
    aliases: ClassVar[Mapping[str, str]]  # the library's other names for a parameter
    scale_dependent: ClassVar[Collection[str]]  # the parameters whose effect depends on the target's unit or origin

    objective: str | Callable[..., Any] | None = None
    standardize: bool | None = None  # the target; by default, unless a `scale_dependent` parameter is set
    monotone: list[int] | None = None
    positive: int = 1  # the class that scale_pos_weight is about
    others: Mapping[str, Any] | None = None

    @staticmethod
    def library_names() -> Collection[str]:
        raise NotImplementedError

    @classmethod
    def of(cls, task: Task, **fixed: Any) -> Self:
        return cls(classify=task.is_classification, loss=keep(task.loss), positive=int(task.positive), **fixed)

    @classmethod
    def count_max_leaves(cls, params: Mapping[str, Any]) -> float:
        """The most leaves that the trees of a candidate can have. A limit that is not positive is no limit."""
        settings = cls().get_params(deep=False) | {cls.aliases.get(name, name): params[name] for name in params}
        depth_limit = 2.0 ** settings["max_depth"] if (settings["max_depth"] or 0) > 0 else np.inf
        leaf_limit = settings.get("num_leaves") or settings.get("max_leaves") or np.inf
        return settings["n_estimators"] * min(depth_limit, leaf_limit)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also the library's other parameters: None where they are not set."""
        params = super().get_params(deep=False)
        if not deep:
            return params
        return dict.fromkeys([*self.library_names(), *self.aliases]) | dict(self.others or {}) | params

    def set_params(self, **params: Any) -> Self:
        own = {field.name for field in fields(self)}
        for given, value in params.items():
            name = self.aliases.get(given, given)
            if name in own:
                setattr(self, name, value)
            elif name in self.library_names() or name in self.aliases.values():
                self.others = {**(self.others or {}), name: value}
            else:
                raise ValueError(f"{self.library} has no parameter {given!r}")
        return self

    def _other(self, name: str) -> Any:
        return (self.others or {}).get(name)

    def _library_params(self) -> dict[str, Any]:
        params: dict[str, Any] = self.get_params(deep=False) | {"random_state": self.seed_}
        params |= params.pop("others") or {}
        if self.positive != 1:
            params.pop("scale_pos_weight", None)
        return {name: value for name, value in params.items() if name not in {*OWN, *UNUSED} and value is not None}

    def _class_target(self, y: np.ndarray, weights: np.ndarray | None) -> Target:
        target = super()._class_target(y, weights)
        factor = self._other("scale_pos_weight")
        if factor is None or self.positive == 1 or self.n_outputs > 1:
            return target
        # The libraries take the second class for the positive one.
        by_class = np.where(target.labels == self.positive, factor, 1.0)
        return target._replace(weights=by_class if target.weights is None else by_class * target.weights)

    def _value_target(self, y: np.ndarray, weights: np.ndarray | None) -> Target:
        """The user's `objective` and `scale_dependent` parameters get the target in its own units."""
        if self.objective is None:
            given = self._library_params()
            defaults = {name: getattr(type(self), name, None) for name in self.scale_dependent}
            is_scale_free = all(np.array_equal(given.get(name), default) for name, default in defaults.items())
            standardize = is_scale_free if self.standardize is None else self.standardize
            return for_loss(y, weights, self.squash, self.loss, standardize)
        has_log_link = isinstance(self.objective, str) and any(name in self.objective.lower() for name in DEVIANCES)
        scale = Scale.squashing(y, None if has_log_link else self.squash)
        return Target(scale, scale.margins(y), weights)

    @property
    def _needs_factor(self) -> bool:
        return super()._needs_factor and self.objective is None

    def _newton_terms(self, fold: Fold, objective: Objective | None) -> NewtonTerms | None:
        """The function that LightGBM and XGBoost call for each round's gradient and curvature, if they need one."""
        if objective:
            return lambda margins, _: objective.newton_terms(fold.y, margins, fold.weights)
        function = self.objective
        if not callable(function):
            return None

        # XGBoost passes the weights by keyword; LightGBM passes them, and then the query groups, by position.
        parameters = parameters_of(function)
        weights = np.ones(len(fold.y)) if fold.weights is None else fold.weights
        if "sample_weight" in parameters:
            return lambda margins, _: function(fold.y, margins, sample_weight=weights)
        required_count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values())
        if required_count > 2:
            return lambda margins, _: function(*(fold.y, margins, weights, None)[:required_count])

        def weighted(margins: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            gradient, curvature = function(fold.y, margins)
            return (gradient.T * weights).T, (curvature.T * weights).T

        return weighted

    def _refuse_if_monotone(self, name: str, value: Any) -> None:
        if self.monotone:
            raise AutoMLError(f"{self.library} cannot keep monotone with {name}={value!r}. Leave out one of the two.")


def find_typical_weight(weights: np.ndarray | None) -> float | None:
    """The mean weight of the other rows, where a minority of rows each outweigh all of them together. Otherwise None.

    The libraries measure leaf sizes and penalties in units of the mean weight, in which the other rows then vanish.

    >>> find_typical_weight(np.array([1.0, 3.0, 2.0, 1e6])), find_typical_weight(np.array([1.0, 3.0, 2.0, 4.0]))
    (2.0, None)
    """
    if weights is None:
        return None
    ascending = np.sort(weights[weights > 0])
    is_dominant = ascending[1:] > np.cumsum(ascending)[:-1]
    is_dominant[: len(ascending) // 2] = False
    return float(ascending[: is_dominant.argmax() + 1].mean()) if is_dominant.any() else None


def import_library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise AutoMLError(f"{name} is not installed. Install it: pip install {name}") from None
