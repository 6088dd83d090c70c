"""Measuring the complexity of a fitted scikit-learn estimator."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

# The `complexity` of the built-in families of these model classes.
LINEAR_RANK = 10
TREE_RANK = 20
NEIGHBORS_RANK = 30
ENSEMBLE_RANK = 60
# These set no coefficient to 0, so an exact 0 is an accident of rounding.
DENSE_LINEAR_MODELS = ("LinearRegression", "Ridge", "RidgeCV")


def measure_complexity(estimator: Any) -> list[float] | None:
    """The rank of the model's class, then its size within that class. None for a class with no such measure.

    >>> from sklearn.linear_model import LinearRegression
    >>> measure_complexity(LinearRegression().fit([[0], [1]], [0, 2]))[:2]
    [10, 1]
    """
    if isinstance(estimator, Pipeline):
        return measure_complexity(estimator[-1])
    for attribute in ("best_estimator_", "regressor_"):
        if hasattr(estimator, attribute):
            return measure_complexity(getattr(estimator, attribute))
    if isinstance(coefficients := getattr(estimator, "coef_", None), np.ndarray):
        count = coefficients.size if type(estimator).__name__ in DENSE_LINEAR_MODELS else np.count_nonzero(coefficients)
        return [LINEAR_RANK, int(count), float(np.linalg.norm(coefficients))]
    if hasattr(estimator, "get_n_leaves"):
        return [TREE_RANK, int(estimator.get_n_leaves())]
    if hasattr(estimator, "kneighbors") and hasattr(estimator, "n_neighbors"):
        return [NEIGHBORS_RANK, -int(estimator.n_neighbors)]
    members = getattr(estimator, "estimators_", None)
    members = list(members.flat) if isinstance(members, np.ndarray) else members
    if isinstance(members, list) and members and all(hasattr(member, "get_n_leaves") for member in members):
        return [ENSEMBLE_RANK, int(sum(member.get_n_leaves() for member in members))]
    return None
