"""Nearest neighbours."""

from typing import Any

from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from automl_core.api import ModelFamily, Range, Task, hookimpl

FIRST_NEIGHBOURS = 15
DEFAULT_NEIGHBOURS = 5  # scikit-learn's


def build(task: Task, **params: Any) -> Any:
    return (KNeighborsClassifier if task.is_classification else KNeighborsRegressor)(**params)


def starts(task: Task) -> list[dict[str, Any]]:
    neighbours = min(FIRST_NEIGHBOURS, task.n_rows // 4)  # any split of a tiny table has that many rows
    return [{"n_neighbors": neighbours, "weights": "distance", "p": 2}]


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    family = ModelFamily(
        "knn",
        build,
        {"n_neighbors": Range(1, 64, log=True), "weights": ["uniform", "distance"], "p": [2, 1]},
        starts=starts,
        complexity=30,
        size=lambda params: -params.get("n_neighbors", DEFAULT_NEIGHBOURS),
        description="The k nearest neighbours, on scaled columns.",
    )
    return [family]
