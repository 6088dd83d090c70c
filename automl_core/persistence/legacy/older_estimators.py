"""Unpickling estimators that scikit-learn pickled before its release 1.10, which gave trees categorical splits."""

import inspect
import pickle
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from automl_core.persistence.stored_estimators import tree_with_nodes

TREE = ("sklearn.tree._tree", "Tree")
WITHOUT_CATEGORIES = dict.fromkeys(("is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor"))


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _new_tree if (module, name) == TREE else super().find_class(module, name)

    def load_and_upgrade(self) -> Any:
        loaded = self.load()
        for part in self.memo.copy().values():  # every object of the pickle
            if isinstance(part, BaseEstimator) and type(part).__module__.startswith("sklearn."):
                _upgrade(part)
        return loaded


class _OlderTree:
    """Takes a tree's state as its attributes."""

    nodes: Any
    values: np.ndarray
    max_depth: int


def _new_tree(n_features: int, n_classes: np.ndarray, n_outputs: int, n_categories: np.ndarray | None = None) -> Any:
    from sklearn.tree._tree import Tree  # slow to import, and most models hold none

    return _OlderTree() if n_categories is None else Tree(n_features, n_classes, n_outputs, n_categories)


def _upgrade(estimator: Any) -> None:
    held = vars(estimator)
    lacking = {
        name: parameter.default
        for name, parameter in inspect.signature(type(estimator)).parameters.items()
        if not hasattr(estimator, name) and parameter.default is not parameter.empty
    }
    held |= lacking
    if "categorical_features" in lacking:
        held |= WITHOUT_CATEGORIES
    if isinstance(tree := held.get("tree_"), _OlderTree):
        blank = type(estimator)()
        held["tree_"] = tree_with_nodes(blank, estimator.n_features_in_, tree.nodes, tree.values, tree.max_depth)
