"""Two metrics: one that only scores, and one that brings a loss to the learners."""

import numpy as np

from automl_core.api import Loss, Metric, RowLoss


def relative_error(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return 2 * np.abs(truth - prediction) / np.maximum(np.abs(truth) + np.abs(prediction), 1e-12)


SMAPE = Metric("smape", RowLoss(relative_error), "minimize", bounds=(0, 2))


def shortage(ratio: float = 4.0) -> Metric:
    """Squared error, where predicting too little costs `ratio` times as much as predicting too much."""

    def each(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.where(prediction < truth, ratio, 1) * (prediction - truth) ** 2

    def gradient(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.where(prediction < truth, ratio, 1) * 2 * (prediction - truth)

    loss = Loss(each, gradient)
    return Metric("shortage", RowLoss(each), "minimize", bounds=(0, np.inf), loss=loss, with_settings=shortage)
