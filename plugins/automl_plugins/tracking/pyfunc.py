"""A logged model, as MLflow calls it. Logged models name this module, so it keeps its name."""

import traceback
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import BAD_REQUEST, MlflowException

from automl_core import AutoMLError, load_model

CLASSIFIER_EVALUATOR = "mlflow.models.evaluation.evaluators.classifier"


class RequestError(MlflowException, AutoMLError):
    """MLflow's server passes on the message of an MlflowException only."""

    def __init__(self, message: str) -> None:
        MlflowException.__init__(self, message, BAD_REQUEST)


class Served:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame | pd.Series:
        if isinstance(model_input, dict):  # REST's "inputs": one row, or a list for each column
            model_input = _unwrap_arrays(model_input)
        elif isinstance(model_input, list) or getattr(model_input, "ndim", 2) == 1:  # REST's "instances"
            model_input = [_unwrap_arrays(row) if isinstance(row, dict) else row for row in model_input]
        try:
            predictions = self.model.predict_frame(model_input)
        except AutoMLError as error:
            raise RequestError(str(error)) from None
        return predictions["prediction"] if _is_being_evaluated() else predictions

    def get_raw_model(self) -> Any:
        return self.model


def _unwrap_arrays(columns: dict[Any, Any]) -> dict[Any, Any]:
    return {name: _unwrap_array(value) for name, value in columns.items()}


def _unwrap_array(value: Any) -> Any:
    """MLflow makes a 0-d array of a cell, also inside an object array, and a 2-d array of a column of lists."""
    if not isinstance(value, np.ndarray):
        return value
    if value.ndim != 1:
        return value.tolist()
    return list(map(_unwrap_array, value)) if value.dtype == object else value


def _is_being_evaluated() -> bool:
    """mlflow.models.evaluate takes nothing but labels from a classifier, and gives no sign that it is the caller."""
    return any(frame.f_globals.get("__name__") == CLASSIFIER_EVALUATOR for frame, _ in traceback.walk_stack(None))


def _load_pyfunc(path: str) -> Served:
    return Served(load_model(path))
