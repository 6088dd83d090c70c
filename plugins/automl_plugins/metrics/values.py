"""Metrics of a regression, with the losses that they bring to the learners."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from automl_core.api import Loss, Metric, RowLoss
from automl_plugins.metrics._declare import Weights, check_between, error, share

TINY = 1e-12  # a deviance has no value at a prediction of 0


def _squared(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return (truth - prediction) ** 2


def _absolute(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return np.abs(truth - prediction)


def _relative(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return np.abs(truth - prediction) / np.maximum(np.abs(truth), np.finfo(float).eps)


def _squared_log(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return (np.log1p(truth) - np.log1p(np.maximum(prediction, 0))) ** 2


def _r2(truth: np.ndarray, prediction: np.ndarray, weights: Weights) -> float:
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return 1 - np.average(_squared(truth, prediction), weights=weights) / variance if variance else np.nan


def _pinball(level: float, truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return (prediction - truth) * _pinball_gradient(level, truth, prediction)


def _pinball_gradient(level: float, truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return (prediction > truth) - level


def _deviance(power: float, truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Tweedie's, which is Poisson's at a power of 1 and the gamma's at 2."""
    mean = np.maximum(prediction, TINY)
    if power == 1:
        return 2 * (xlogy(truth, truth / mean) - truth + mean)
    if power == 2:
        return 2 * (np.log(mean / truth) + truth / mean - 1)
    saturated = truth ** (2 - power) / ((1 - power) * (2 - power))
    return 2 * (saturated - truth * mean ** (1 - power) / (1 - power) + mean ** (2 - power) / (2 - power))


def _deviance_gradient(power: float, truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    mean = np.maximum(prediction, TINY)
    return 2 * (mean - truth) / mean**power


def _mean_of(name: str, loss: Loss, description: str, **declared: Any) -> Metric:
    is_usual = name in ("mae", "mape")  # the others say little of a model that was not made for them
    return error(name, RowLoss(loss.each), loss=loss, description=description, is_usual=is_usual, **declared)


def _deviance_loss(name: str, power: float) -> Loss:
    return Loss(partial(_deviance, power), partial(_deviance_gradient, power), positive=True, name=name, setting=power)


def tweedie(power: float = 1.5) -> Metric:
    check_between("power", power, 1, 2)
    description = f"Tweedie's deviance with power {power:g}, for amounts that are often 0"
    return _mean_of("tweedie", _deviance_loss("tweedie", power), description, least_target=0, with_settings=tweedie)


def quantile(level: float = 0.5) -> Metric:
    check_between("level", level, 0, 1)
    loss = Loss(partial(_pinball, level), partial(_pinball_gradient, level), name="quantile", setting=level)
    description = f"the pinball loss of a prediction that {100 * level:g}% of the rows should lie under"
    return _mean_of("quantile", loss, description, with_settings=quantile)


def metrics() -> list[Metric]:
    return [
        error("rmse", RowLoss(_squared, np.sqrt), description="the root of the mean squared error"),
        error("mse", RowLoss(_squared), description="the mean squared error"),
        _mean_of("mae", Loss(_absolute, name="absolute"), "the mean absolute error"),
        error(
            "rmsle",
            RowLoss(_squared_log, np.sqrt),
            loss=Loss(_squared_log, name="squared_log"),
            least_target=0,
            description="the root of the mean squared error of log(1 + target)",
        ),
        share("r2", _r2, bounds=(-np.inf, 1), description="the share of the variance that is explained"),
        _mean_of("mape", Loss(_relative, name="mape"), "the mean error as a share of the target", least_target=TINY),
        _mean_of("poisson", _deviance_loss("poisson", 1), "Poisson's deviance, for counts", least_target=0),
        _mean_of("gamma", _deviance_loss("gamma", 2), "the gamma deviance, for positive amounts", least_target=TINY),
        tweedie(),
        quantile(),
    ]
