"""Learning a calibration from out-of-fold probabilities."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from automl_core.evaluation.correction import clip_to_periods
from automl_core.evaluation.scoring import Truth
from automl_core.model.decision import SMALLEST_PROBABILITY, Calibration
from automl_core.model.statistics import stride_sample

MOST_CELLS = 100_000  # two parameters need no more
PRIOR_STRENGTH = 8.0  # towards no change, in units of log likelihood
CLEAR_GAIN = 5.0  # log likelihood: about p = 0.01 for two parameters
# The power is found by its log: a positive one keeps the order of the rows, and so any ranking metric.
BOUNDS = [(-2.5, 4.0), (-5.0, 5.0)]  # of the log power and of the shift: wide, and short of overflow

# From a power and a shift to the log loss, with its slopes in both.
LogLoss = Callable[[float, float], tuple[float, list[float]]]


def fit_calibration(
    truth: Truth, probabilities: np.ndarray, cautious: bool, periods: np.ndarray | None = None
) -> Calibration:
    """A temperature, and for two classes a shift. `cautious` leaves the probabilities alone unless clearly off.

    `periods` has each row's forward split, if the splits go forward in time.
    """
    log_power, shift = _fit_parameters(truth, probabilities, cautious)
    if periods is not None and shift:
        masks = [periods == period for period in np.unique(periods)]
        by_period = [_fit_parameters(truth[mask], probabilities[mask], cautious=False)[1:] for mask in masks]
        (shift,) = clip_to_periods(np.zeros(1), by_period)
        log_power, _ = _fit_parameters(truth, probabilities, cautious=False, shift=shift)
    return Calibration(float(np.exp(log_power)), float(shift))


def _fit_parameters(truth: Truth, probabilities: np.ndarray, cautious: bool, shift: float | None = None) -> np.ndarray:
    """The log of the power, and the shift, which may be fixed."""
    rows = stride_sample(np.arange(len(truth)), MOST_CELLS // probabilities.shape[1])
    logs = np.log(probabilities[rows] + SMALLEST_PROBABILITY)
    log_loss = (two_class_loss if logs.shape[1] == 2 else many_class_loss)(truth[rows], logs)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        power = np.exp(point[0])
        loss, (by_power, by_shift) = log_loss(power, point[1])
        slope = np.array([by_power * power, by_shift])
        return loss + PRIOR_STRENGTH * point @ point / 2, slope + PRIOR_STRENGTH * point

    unchanged = np.zeros(2)
    bounds = BOUNDS if shift is None else [BOUNDS[0], (shift, shift)]
    found = minimize(objective, unchanged, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return unchanged if cautious and objective(unchanged)[0] - found.fun < CLEAR_GAIN else found.x


def two_class_loss(truth: Truth, logs: np.ndarray) -> LogLoss:
    raw_odds = logs[:, 1] - logs[:, 0]
    weights = truth.row_weights

    def log_loss(power: float, shift: float) -> tuple[float, list[float]]:
        odds = power * raw_odds + shift
        errors = weights * (expit(odds) - truth.y)
        return weights @ (np.logaddexp(0, odds) - truth.y * odds), [errors @ raw_odds, errors.sum()]

    return log_loss


def many_class_loss(truth: Truth, logs: np.ndarray) -> LogLoss:
    by_class = np.ascontiguousarray((logs - logs.max(axis=1, keepdims=True)).T)  # sums run quicker down columns
    own = by_class[truth.y, np.arange(len(truth))]
    weights = truth.row_weights

    def log_loss(power: float, shift: float) -> tuple[float, list[float]]:
        raised = np.exp(power * by_class)
        total = raised.sum(axis=0)
        expected = (raised * by_class).sum(axis=0) / total
        return weights @ (np.log(total) - power * own), [weights @ (expected - own), 0.0]

    return log_loss
