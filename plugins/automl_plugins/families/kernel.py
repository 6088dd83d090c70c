"""Kernel ridge regression with a learned metric. On many rows, a patchwork of local models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve

from automl_core.api import RANKS, SCREENED, SMOOTH, Fold, ModelFamily, Range, Task, hookimpl
from automl_plugins.families._criteria import CRITERIA
from automl_plugins.families._gaussian import (
    KERNELS,
    Anchors,
    Covariance,
    Term,
    cholesky,
    inverse_factor,
    left_out_errors,
)
from automl_plugins.families._kernel_search import KernelSearch
from automl_plugins.families._learner import Learner
from automl_plugins.families._link import fit_link, link_features
from automl_plugins.families._losses import QUANTILE_LOSSES, Objective, keep, name_of
from automl_plugins.families._patches import OVERLAP, cut_into_patches
from automl_plugins.families._starts import learned_starts, unused_params
from automl_plugins.families._target import Scale, Target, for_squared_error

LEFT_OUT_ROWS = 2500  # enough for the link's three weights, or for one factor
ENTRIES_AT_ONCE = 100_000  # of a kernel matrix, so that they stay in the processor's cache
WHITENING_ROWS = 2000
MOST_WHITENED_AXES = 128
# As shares of the longest axis: what is only float32's rounding, and a floor that limits the stretch.
SHORTEST_AXIS = 2e-4
AXIS_FLOOR = 1e-3
LEAST_WEIGHT = 1e-6  # a row's noise is divided by its weight
# A fit takes about as long as this many more columns would add, at so many cells a second.
FIXED_COLUMNS = 400
CELLS_A_SECOND = 1.4e7
DETAIL_EFFORT = 1.4  # two terms share the work of solving
MOST_ROWS = 60_000


@dataclass(eq=False, repr=False, kw_only=True)
class KernelRidge(Learner):
    """Classes are regressed as indicators, and turned into probabilities by a link learned on leave-one-out fits."""

    interpolates = True

    kernel: str = "matern"
    relevance: float = 1.0
    rotate: float = 0.0
    bend: float = 0.0
    detail: bool = False
    whiten: float = 0.0
    criterion: str = "loo"
    clusters: int = 6
    steps: int = 20
    batch: int = 400
    patch: int = 1000

    def _value_target(self, y: np.ndarray, weights: np.ndarray | None) -> Target:
        if name_of(self.loss) in QUANTILE_LOSSES:  # it knows only squared error; with no factor, that is near a median
            return for_squared_error(y, weights, Scale.squashing(y, self.squash))
        return super()._value_target(y, weights)

    def _grow(self, fold: Fold, sizes: Sequence[int], objective: Objective | None) -> Iterator[np.ndarray]:
        for name, allowed in {"kernel": KERNELS, "criterion": tuple(CRITERIA)}.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name}={getattr(self, name)!r} must be one of {allowed}")
        random = np.random.default_rng(self.seed_)
        copies = _number_copies(fold.X)
        firsts = np.unique(copies, return_index=True)[1]
        Y, weights = _merge_copies(copies, self._columns(fold.y), fold.weights)
        self.mean_ = np.average(Y, axis=0, weights=weights).astype(np.float32)

        X = np.asarray(fold.X[firsts], np.float32)
        self.whitening_ = _whitening(X, self.whiten)
        X = self._whitened(X)
        search = KernelSearch(**{field.name: getattr(self, field.name) for field in fields(KernelSearch)})
        self.covariance_, self.noise_ = search.learn(X, Y - self.mean_, random)
        self.rows_ = self.covariance_.points(X)

        groups = None if fold.groups is None else fold.groups[firsts]
        left_out = self._fit_patches(Y - self.mean_, weights, groups, random) + self.mean_
        known = ~np.isnan(left_out[:, 0])
        if self.classify:
            self.link_ = fit_link(left_out[known], Y[known], weights[known])
        elif self._needs_factor:
            rows = np.flatnonzero(known[copies])
            self._learn_factor(fold, rows, left_out[copies[rows]])
        yield self._margins(np.asarray(fold.X_test, np.float32))

    def _fit_patches(
        self, Y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None, random: np.random.Generator
    ) -> np.ndarray:
        """Gives the leave-one-out fits of as many rows as are needed, and NaN for the others."""
        self.centres_, patches = cut_into_patches(self.covariance_.places(self.rows_), self.patch, random)
        self.patches_ = []
        left_out = np.full_like(Y, np.nan)
        wanted = LEFT_OUT_ROWS if self.classify or self._needs_factor else 0
        for rows, own in patches:
            points = self.rows_[rows]
            gram = self.covariance_.matrix(points, self.covariance_.anchors(points))
            lower = cholesky(gram, self.noise_ / weights[rows])
            level = Y[rows].mean(axis=0)
            duals = cho_solve((lower, True), Y[rows] - level, check_finite=False)
            self.patches_.append((rows, level, duals))
            if wanted > 0:
                errors = left_out_errors(inverse_factor(lower), duals, None if groups is None else groups[rows])
                left_out[rows[own]] = (Y[rows] - errors)[own]
                wanted -= own.sum()
        return left_out

    def _whitened(self, X: np.ndarray) -> np.ndarray:
        return X if self.whitening_ is None else X @ self.whitening_

    @cached_property
    def _anchors(self) -> dict[int, list[Anchors]]:
        """By patch, made when a row first falls in it."""
        return {}

    def _margins(self, X: np.ndarray) -> np.ndarray:
        points = self.covariance_.points(self._whitened(X))
        nearest = Anchors(self.centres_).squared_distances(self.covariance_.places(points)).argmin(axis=1)
        fitted = np.empty((len(X), len(self.mean_)))
        for patch in np.unique(nearest):
            asked = np.flatnonzero(nearest == patch)
            fitted[asked] = self._patch_fit(patch, points[asked]) + self.mean_
        if not self.classify:
            return fitted
        logits = link_features(fitted) @ self.link_
        return logits if self.n_outputs > 1 else logits[:, 1] - logits[:, 0]

    def _patch_fit(self, patch: int, points: np.ndarray) -> np.ndarray:
        rows, level, duals = self.patches_[patch]
        if patch not in self._anchors:
            self._anchors[patch] = self.covariance_.anchors(self.rows_[rows])
        step = ENTRIES_AT_ONCE // len(rows) + 1
        pieces = [points[start : start + step] for start in range(0, len(points), step)]
        anchors = self._anchors[patch]
        return np.vstack([self.covariance_.weighted_sum(piece, anchors, duals) for piece in pieces]) + level

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "metric_" in state:  # format 1 has one term
            state["covariance_"] = Covariance([Term(state["kernel"], 1.0, state.pop("metric_"))])
        super().__setstate__(state)


def _number_copies(X: np.ndarray) -> np.ndarray:
    """Equal rows get one number. They are found by a random weighted sum, which is quicker than sorting them."""
    return pd.factorize(np.einsum("ij,j->i", X, np.random.default_rng(0).random(X.shape[1])))[0]


def _merge_copies(copies: np.ndarray, Y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Equal rows become one heavier row; apart, they would pass for proof that the target has no noise."""
    weights = np.ones(len(Y)) if weights is None else np.maximum(weights, LEAST_WEIGHT)
    totals = np.bincount(copies, weights)
    means = np.column_stack([np.bincount(copies, column * weights) for column in Y.T]) / totals[:, None]
    return means.astype(np.float32), totals / totals.mean()


def _whitening(X: np.ndarray, power: float) -> np.ndarray | None:
    """Principal axes, each stretched towards equal variance. In collinear columns the signal lies in the small."""
    if not power or len(X) < 3:
        return None
    sample = X[:: len(X) // WHITENING_ROWS + 1].astype(float)
    _, lengths, axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    if not lengths[0]:
        return None
    shares = lengths / lengths[0]
    kept = np.flatnonzero(shares > SHORTEST_AXIS)[:MOST_WHITENED_AXES]
    return (axes[kept].T * (shares[kept] + AXIS_FLOOR) ** -power).astype(np.float32)


def build(task: Task, **params: Any) -> KernelRidge:
    # Under any other loss it learns the mean.
    heeded = task.loss is not None and task.loss.name in ("squared_log", *QUANTILE_LOSSES)
    return KernelRidge(classify=task.is_classification, loss=keep(task.loss) if heeded else None, **params)


def effort(task: Task, params: Mapping[str, Any]) -> float:
    """The entries of all the kernel matrices that a fit makes."""
    settings = KernelRidge().get_params() | dict(params)
    rows = min(task.n_rows, MOST_ROWS)
    in_the_search = settings["steps"] * min(settings["batch"], rows) ** 2
    in_the_patches = rows * min(OVERLAP * settings["patch"], rows)
    return (in_the_search + in_the_patches) * (DETAIL_EFFORT if settings["detail"] else 1.0)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    space: dict[str, Range | list[Any]] = {
        "kernel": list(KERNELS),
        "relevance": Range(0.05, 3.0, log=True),
        "rotate": [0.0, 0.02, 0.03, 0.05, 0.15],
        "bend": [0.0, 0.005, 0.01, 0.015, 0.02],
        "detail": [False, True],
        "whiten": [0.0, 0.5, 1.0],
        "patch": [1000, 2000, 3500],
        "batch": Range(200, 600, log=True),
        "clusters": Range(1, 6, log=True),
        "view": ["smooth", "ranks"],
        "steps": Range(12, 300, log=True),
    }
    family = ModelFamily(
        "kernel",
        build,
        space,
        regression_space={"squash": [None, "sqrt", "log"]},
        starts=learned_starts("kernel", screens=True),
        view=SMOOTH,
        other_views=[RANKS, SCREENED],
        most_rows=MOST_ROWS,
        complexity=80,
        share=0.3,
        seconds=lambda task: task.n_rows * (task.n_features + FIXED_COLUMNS) / CELLS_A_SECOND,
        effort=effort,
        is_random=lambda params: bool(params.get("bend")),
        unused=unused_params,
        trains_on=lambda loss: loss.name == "squared_log",
        description="Kernel ridge regression that learns how much each column counts.",
    )
    return [family]
