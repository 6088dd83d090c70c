"""What the estimators of this package share: both tasks in one class, the target's scale, and growth in stages."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if

from automl_core.api import Fold, Stages
from automl_plugins.families._losses import KeptLoss, Objective
from automl_plugins.families._target import Scale, Target, for_loss

SEEDING_ROWS = 64  # from each end of the table: enough to tell one split from another
# The factor comes from this share of the training rows, within bounds: few enough to add little to a fit.
FACTOR_SHARE = 0.2
FACTOR_ROWS = (500, 5000)


@dataclass(eq=False, repr=False, kw_only=True)
class Learner(BaseEstimator):
    """A subclass sees class codes or a scaled target, and gives margins: log odds, or values on that scale.

    `squash` learns the "sqrt" or "log" of a target that is never negative, which suits prices and counts. The way back
    from such a mean falls short of the target's, so it is multiplied by the factor that restores the training total.
    """

    classify: bool = False
    squash: str | None = None
    loss: KeptLoss | None = None
    class_weight: Mapping[Any, float] | str | None = None
    random_state: int | None = None

    dtype: ClassVar[type] = np.float32
    interpolates: ClassVar[bool] = False  # if so, its training rows cannot give the factor, and `_grow` finds it

    n_estimators = 1

    def _grow(self, fold: Fold, sizes: Sequence[int], objective: Objective | None) -> Iterator[np.ndarray]:
        """Grow to each size in turn, and yield the margins of `fold.X_test`."""
        raise NotImplementedError

    def _margins(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def cut(self, size: int) -> None:
        self.n_estimators = size
        self.factors_: dict[int, float] = {grown: factor for grown, factor in self.factors_.items() if grown == size}

    def grow(self, fold: Fold, sizes: Sequence[int]) -> Iterator[np.ndarray]:
        """Grow to each size in turn, and yield the prediction for `fold.X_test`."""
        self.__dict__ = self._without_caches()
        self.n_features_in_ = fold.X.shape[1]
        # Each split's model gets its own random numbers, so that averaging them cancels more.
        ends = fold.X[:SEEDING_ROWS].tobytes() + fold.X[-SEEDING_ROWS:].tobytes()
        self.seed_ = zlib.crc32(ends, self.random_state or 0) >> 1
        weights = None if fold.weights is None else fold.weights / fold.weights.mean()
        target = self._class_target(fold.y, weights) if self.classify else self._value_target(fold.y, weights)
        self.scale_ = target.scale
        self.factors_ = {}

        # The rows that give the factor are predicted along with the test rows.
        sample = _factor_rows(fold.y) if self._needs_factor and not self.interpolates else np.arange(0)
        asked = np.vstack([fold.X_test, fold.X[sample]]) if len(sample) else fold.X_test
        encoded = Fold(fold.X, target.labels, target.weights, fold.groups, asked)
        for size, margins in zip(sizes, self._grow(encoded, sizes, target.objective), strict=False):
            self.n_estimators = size
            if len(sample):
                self._learn_factor(encoded, sample, margins[-len(sample) :])
            yield self._decode(margins[: len(fold.X_test)])

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X = np.asarray(X, dtype=self.dtype)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        next(self.grow(Fold(X, np.asarray(y), weights, groups, X[:1]), [self.n_estimators]))
        return self

    @available_if(lambda self: self.classify)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._decode(self._margins(np.asarray(X, dtype=self.dtype)))

    def predict(self, X: Any) -> np.ndarray:
        prediction = self._decode(self._margins(np.asarray(X, dtype=self.dtype)))
        return self.classes_[prediction.argmax(axis=1)] if self.classify else prediction

    @property
    def n_outputs(self) -> int:
        return len(self.classes_) if self.classify and len(self.classes_) > 2 else 1

    def _columns(self, labels: np.ndarray) -> np.ndarray:
        """The labels with a column for each output."""
        columns = labels[:, None] == np.arange(self.n_outputs) if self.n_outputs > 1 else labels[:, None]
        return columns.astype(np.float32)

    def _class_target(self, y: np.ndarray, weights: np.ndarray | None) -> Target:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if self.class_weight is not None:
            weights = compute_sample_weight(self.class_weight, y) * (1.0 if weights is None else weights)
        return Target(Scale(), codes, weights)

    def _value_target(self, y: np.ndarray, weights: np.ndarray | None) -> Target:
        return for_loss(y, weights, self.squash, self.loss)

    @property
    def _needs_factor(self) -> bool:
        """Whether the mean is wanted, and the mean of a squashed target is learned."""
        return self.scale_.squash is not None and self.loss is None

    def _learn_factor(self, fold: Fold, rows: np.ndarray, margins: np.ndarray) -> None:
        weights = None if fold.weights is None else fold.weights[rows]
        truth = np.average(self.scale_.values(fold.y[rows]), weights=weights)
        fitted = np.average(self.scale_.values(margins.astype(float).ravel()), weights=weights)
        self.factors_[self.n_estimators] = float(truth / fitted) if min(truth, fitted) > 0 else 1.0

    def _decode(self, margins: np.ndarray) -> np.ndarray:
        margins = np.asarray(margins, dtype=float).reshape(-1, self.n_outputs)
        if not self.classify:
            return self.scale_.values(margins[:, 0]) * self.factors_.get(self.n_estimators, 1.0)
        return softmax(margins, axis=1) if self.n_outputs > 1 else expit(margins * [-1, 1])

    def _without_caches(self) -> dict[str, Any]:
        own = type(self)
        return {name: value for name, value in vars(self).items() if not _is_cached(own, name)}

    def __getstate__(self) -> dict[str, Any]:
        return self._without_caches()

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"factors_": {}} | state
        if "centre_" in state:  # format 1 kept the scale in five attributes
            parts = [state.pop(name) for name in ("squash_", "offset_", "centre_", "scale_", "top_")]
            state["scale_"] = Scale(*parts)
        self.__dict__.update(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.classify else "regressor"
        return tags


def _is_cached(owner: type, name: str) -> bool:
    return isinstance(getattr(owner, name, None), cached_property)


def _factor_rows(y: np.ndarray) -> np.ndarray:
    """The middle rows of equal slices of the sorted target, whose mean varies far less than a random sample's."""
    count = min(int(np.clip(FACTOR_SHARE * len(y), *FACTOR_ROWS)), len(y))
    return np.argsort(y, kind="stable")[((np.arange(count) + 0.5) * len(y) / count).astype(int)]


def learner_stages(first: int, last: int, additive: bool = True) -> Stages:
    return Stages(Learner.grow, lambda learner, size: learner.cut(size), first, last, additive=additive)


def constrain(learner: Learner, directions: np.ndarray) -> None:
    learner.set_params(monotone=[int(direction) for direction in directions])
