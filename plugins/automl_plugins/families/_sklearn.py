"""Growing scikit-learn's ensembles in stages, and constraining its trees."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from automl_core.api import Fold, Stages, predict_with, widen

# A library that cannot go on from a fitted model is fitted this many times ahead, so that little work is repeated;
# and to the last size at once, if that is within the second factor.
AHEAD = 3
NEAR_THE_END = 12
FIRST_MEMBERS = 10
# A weighted bootstrap leaves a row of weight w out of only exp(-w) of its members, which is too few from here.
HEAVY_WEIGHT = 3.0
WITHHELD_SHARE = 0.25
PER_MEMBER = (
    "estimators_",
    "estimators_features_",
    "_seeds",
    "estimator_weights_",
    "estimator_errors_",
    "train_score_",
)


def refit_sizes(sizes: Sequence[int]) -> Iterator[tuple[int, int | None]]:
    """Each size, and the size to fit first if what has been fitted is too small."""
    fitted = 0
    for size in sizes:
        if size <= fitted:
            yield size, None
        else:
            fitted = sizes[-1] if NEAR_THE_END * size > sizes[-1] else AHEAD * size
            yield size, fitted


def _grow_to(estimator: Any, fold: Fold, size: int) -> None:
    earlier_seeds = getattr(estimator, "_seeds", None)
    fold.fit(estimator.set_params(n_estimators=size, warm_start=True))
    estimator.set_params(warm_start=False)
    if earlier_seeds is not None:  # bagging keeps only the last fit's, and derives `estimators_samples_` from them
        estimator._seeds = np.concatenate([earlier_seeds, estimator._seeds])[-size:]


def warm_starts(estimator: Any, fold: Fold, sizes: Sequence[int]) -> Iterator[range]:
    """Grow to each size in turn, and give the positions of the new members."""
    for grown, size in zip([0, *sizes], sizes, strict=False):
        _grow_to(estimator, fold, size)
        yield range(grown, size)


def _member_prediction(bag: Any, index: int, X: np.ndarray) -> np.ndarray:
    member = bag.estimators_[index]
    classifies = hasattr(bag, "classes_")
    if hasattr(bag, "estimators_features_"):
        X = X[:, bag.estimators_features_[index]]
    if hasattr(member, "tree_"):  # straight to the tree: checking the input would cost more than predicting
        values = member.tree_.predict(np.ascontiguousarray(X, dtype=np.float32))
        prediction = values.reshape(len(X), -1) if classifies else values.ravel()
    elif classifies and not hasattr(member, "predict_proba"):  # a vote, as in scikit-learn's bagging
        prediction = (member.predict(X)[:, None] == member.classes_).astype(float)
    else:
        prediction = predict_with(member, X)
    return widen(prediction, member.classes_.astype(int), len(bag.classes_)) if classifies else prediction


def _grow_bag(bag: Any, fold: Fold, sizes: Sequence[int]) -> Iterator[np.ndarray]:
    total: Any = 0.0
    for new in warm_starts(bag, fold, sizes):
        total = total + sum(_member_prediction(bag, index, fold.X_test) for index in new)
        yield total / new.stop


def cut_members(ensemble: Any, size: int) -> None:
    ensemble.n_estimators = size
    for name in PER_MEMBER:
        if hasattr(ensemble, name):
            setattr(ensemble, name, getattr(ensemble, name)[:size])


def grow_by_truncation(ensemble: Any, fold: Fold, sizes: Sequence[int]) -> Iterator[np.ndarray]:
    """For an ensemble that cannot warm start, but whose first members do not depend on `n_estimators`."""
    for size, ahead in refit_sizes(sizes):
        if ahead:
            fold.fit(ensemble.set_params(n_estimators=ahead))
        truncated = copy.copy(ensemble)
        cut_members(truncated, size)
        yield predict_with(truncated, fold.X_test)


def bag_stages(last: int) -> Stages:
    return Stages(_grow_bag, cut_members, FIRST_MEMBERS, last)


def out_of_bag(bag: Any, fold: Fold, sizes: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    members = _withheld_rows(bag, fold, sizes[-1]) if _has_heavy_rows(bag, fold) else _undrawn_rows(bag, fold, sizes)
    for index, rows in enumerate(members):
        # With one more row, since estimators refuse to predict none.
        yield rows, _member_prediction(bag, index, fold.X[np.append(rows, 0)])[:-1]


def _has_heavy_rows(bag: Any, fold: Fold) -> bool:
    """A forest draws its rows in proportion to `class_weight` too, unless that is "balanced_subsample"."""
    weights = np.ones(len(fold.y)) if fold.weights is None else fold.weights
    if getattr(bag, "class_weight", None) not in (None, "balanced_subsample"):
        weights = weights * compute_sample_weight(bag.class_weight, fold.y)
    return bool(weights.max() > HEAVY_WEIGHT * weights.mean())


def _undrawn_rows(bag: Any, fold: Fold, sizes: Sequence[int]) -> Iterator[np.ndarray]:
    # Fitting well ahead, since scikit-learn draws every member's rows again whenever it is asked for any.
    ahead = [size for _, size in refit_sizes(sizes) if size]
    for new in warm_starts(bag, fold, ahead):
        for drawn in bag.estimators_samples_[-len(new) :]:
            yield np.flatnonzero(np.bincount(drawn, minlength=len(fold.y)) == 0)


def _withheld_rows(bag: Any, fold: Fold, size: int) -> Iterator[np.ndarray]:
    """Grow one member at a time, each with no weight on some rows, heavy or not."""
    random = np.random.default_rng(bag.random_state)
    for members in range(1, size + 1):
        withheld = random.permutation(len(fold.y))[: int(WITHHELD_SHARE * len(fold.y))]
        weights = np.ones(len(fold.y)) if fold.weights is None else fold.weights.copy()
        weights[withheld] = 0
        _grow_to(bag, replace(fold, weights=weights / weights.mean()), members)
        yield withheld


def constrain_trees(estimator: Any, directions: np.ndarray) -> None:
    estimator.set_params(monotonic_cst=[int(direction) for direction in directions])
