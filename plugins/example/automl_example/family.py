"""A family: support vector machines."""

from typing import Any

from sklearn.svm import SVC, SVR

from automl_core.api import ModelFamily, Range, Task
from automl_example.view import COUNTED


def build(task: Task, **params: Any) -> SVC | SVR:
    return SVC(**params) if task.is_classification else SVR(**params)


SVM = ModelFamily(
    "svm",
    build,
    space={"C": Range(0.01, 1000.0, log=True), "gamma": Range(0.0001, 1.0, log=True)},
    starts=[{"C": 3.0, "gamma": 0.05}],
    view=COUNTED,
    description="A support vector machine.",
)
