"""The stored form of scikit-learn's linear models, constants and single trees.

What an estimator holds besides its documented attributes changes between releases. So it is rebuilt by letting the
installed release fit a few made-up rows, and putting the stored parameters and attributes in place of that fit's.
"""

from importlib import import_module
from typing import Any

import numpy as np

from automl_core.persistence.stored_values import Form

LINEAR_MODELS = (
    "ElasticNet",
    "GammaRegressor",
    "HuberRegressor",
    "Lasso",
    "LinearRegression",
    "LogisticRegression",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "TweedieRegressor",
)
MODULES = {
    **dict.fromkeys(LINEAR_MODELS, "sklearn.linear_model"),
    **dict.fromkeys(("DummyClassifier", "DummyRegressor"), "sklearn.dummy"),
    **dict.fromkeys(("DecisionTreeClassifier", "DecisionTreeRegressor"), "sklearn.tree"),
}
# From these a fit chooses a GLM's link, which it keeps in a private object.
LINK_PARAMS = ("power", "link")
NODE_FIELDS = (
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
)
LEAF = -1  # as a node's child
ROWS_PER_CLASS = 3  # with fewer, scikit-learn warns that the classes look like a regression's target


def _class(name: str) -> Any:
    return getattr(import_module(MODULES[name]), name)


def _fits(value: Any) -> bool:
    name = type(value).__name__
    if name not in MODULES or type(value) is not _class(name):
        return False
    # Only an estimator that an older release pickled has `multi_class`.
    categorical = getattr(value, "is_categorical_", None) is not None
    own_probabilities = getattr(value, "multi_class", None) in ("ovr", "multinomial")
    one_against_rest = getattr(value, "solver", None) == "liblinear" and len(getattr(value, "classes_", ())) > 2
    return getattr(value, "n_outputs_", 1) == 1 and not (categorical or own_probabilities or one_against_rest)


def _split(estimator: Any) -> list[Any]:
    # Defaults are left out, since they change: one release's "l2" is "deprecated" in the next.
    defaults = vars(type(estimator)())
    params = {
        name: value for name, value in estimator.get_params(deep=False).items() if not _same(value, defaults[name])
    }
    fitted = {
        name: value
        for name, value in vars(estimator).items()
        if name not in defaults and (not name.startswith("_") or isinstance(value, str))
    }
    if "tree_" in fitted:
        state = fitted["tree_"].__getstate__()
        nodes = {field: state["nodes"][field] for field in NODE_FIELDS}
        fitted["tree_"] = {"nodes": nodes, "values": state["values"], "max_depth": state["max_depth"]}
    return [type(estimator).__name__, params, fitted]


def _same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def _build(name: str, params: dict[str, Any], fitted: dict[str, Any]) -> Any:
    estimator = _class(name)(**{key: params[key] for key in LINK_PARAMS if key in params})
    if "tree_" in fitted:
        fitted = fitted | {"tree_": tree_with_nodes(estimator, fitted["n_features_in_"], **fitted["tree_"])}
    elif fitted:
        estimator.fit([[0.0], [1.0], [2.0], [3.0]], [1, 2, 1, 2])  # as classes, counts or amounts
    known = estimator.get_params(deep=False)
    estimator.set_params(**{key: value for key, value in params.items() if key in known})
    vars(estimator).update(fitted)
    return estimator


def tree_with_nodes(
    estimator: Any, n_features: int, nodes: dict[str, np.ndarray], values: np.ndarray, max_depth: int
) -> Any:
    """Fit the estimator as a single leaf of the right shape, and give a tree like its own with the stored nodes."""
    _check_splits(nodes, n_features)
    n_classes = values.shape[2]  # 1 in a regression
    y = np.repeat(np.arange(n_classes), ROWS_PER_CLASS)
    tree_class, arguments, state = estimator.fit(np.zeros((len(y), n_features)), y).tree_.__reduce__()
    leaf = state["nodes"]
    # A field that only this release has, such as the kind of split, is as in that leaf, or zero for a plain split.
    table = np.zeros(len(nodes["left_child"]), leaf.dtype)
    table[nodes["left_child"] == LEAF] = leaf
    for field in NODE_FIELDS:
        table[field] = nodes[field]
    tree = tree_class(*arguments)  # a new one, since a tree that has nodes makes no room for more
    tree.__setstate__({"max_depth": max_depth, "node_count": len(table), "nodes": table, "values": values})
    return tree


def _check_splits(nodes: dict[str, np.ndarray], n_features: int) -> None:
    """scikit-learn's compiled code follows these numbers unchecked."""
    splits = np.flatnonzero(nodes["left_child"] != LEAF)
    children = np.array([nodes["left_child"][splits], nodes["right_child"][splits]])
    features = nodes["feature"][splits]
    children_follow = np.all((children > splits) & (children < len(nodes["feature"])))
    if not (len(nodes["feature"]) and children_follow and np.all((features >= 0) & (features < n_features))):
        raise ValueError("a tree refers to a node or a column that does not exist")


ESTIMATOR = Form("estimator", _fits, _split, _build)
