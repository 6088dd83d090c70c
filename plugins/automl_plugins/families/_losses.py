"""A task's loss, as the learners keep it and as they follow it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import minimize_scalar

from automl_core.api import Loss

# A built-in loss is kept as its name and setting, so that a fitted model holds no function.
KeptLoss = tuple[str, float | None] | Loss

QUANTILE_LOSSES = ("absolute", "quantile", "mape")  # each asks for a quantile, which a squash leaves in its place
DEVIANCES = ("poisson", "gamma", "tweedie")
BUILT_IN = ("squared_log", *QUANTILE_LOSSES, *DEVIANCES)

# A kink is rounded over this share of the mean residual. Of 0.1 and 0.3, this had the lower pinball loss on new rows.
SMOOTHING = 0.3
# The longest Newton step of one row, where a loss has next to no curvature.
MOST_RESIDUALS_A_STEP = 10
MOST_LOG_STEP = 2.0
LOG_PROBE = 0.2  # under a log link, curvature is measured over this step
MOST_LOG_MARGIN = 30.0  # keeps a wild trial step finite
TINY = 1e-12


def keep(loss: Loss | None) -> KeptLoss | None:
    return (loss.name, loss.setting) if loss and loss.name in BUILT_IN else loss


def name_of(loss: KeptLoss | None) -> str:
    """A built-in loss's name, and nothing for any other."""
    return "" if loss is None or isinstance(loss, Loss) else loss[0]


def restore(loss: KeptLoss) -> Loss:
    return loss if isinstance(loss, Loss) else _built_in(*loss)


@cache
def _built_in(name: str, setting: float | None) -> Loss:
    from automl_plugins.metrics.values import metrics  # predicting does not need them

    metric = next(metric for metric in metrics() if metric.loss and metric.loss.name == name)
    if metric.with_settings and setting is not None:
        metric = metric.with_settings(setting)
    assert metric.loss
    return metric.loss


def best_constant(loss: Loss, y: np.ndarray, weights: np.ndarray | None) -> float:
    def mean_loss(share: float) -> float:
        return np.average(loss.each(y, np.full(len(y), low + share * span)), weights=weights)

    low = max(y.min(), TINY) if loss.positive else y.min()
    span = max(y.max() - low, 0)
    return float(low + span * minimize_scalar(mean_loss, bounds=(0, 1), options={"xatol": 1e-7}).x)


@dataclass(frozen=True)
class Objective:
    """A loss in a learner's own units, where a margin of 0 is the best constant, `centre`.

    The prediction is `centre + unit * margin`; or, for a positive loss, `centre * exp(margin)`.
    """

    kept: KeptLoss
    centre: float
    unit: float

    @property
    def loss(self) -> Loss:
        return restore(self.kept)

    def labels(self, y: np.ndarray) -> np.ndarray:
        """The target, on a scale that survives float32."""
        return y / self.centre if self.loss.positive else (y - self.centre) / self.unit

    def _truth(self, labels: np.ndarray) -> np.ndarray:
        return self.centre * labels if self.loss.positive else self.centre + self.unit * labels

    def _prediction(self, margins: np.ndarray) -> np.ndarray:
        if self.loss.positive:
            return self.centre * np.exp(np.clip(margins, -MOST_LOG_MARGIN, MOST_LOG_MARGIN))
        return self.centre + self.unit * margins

    def each(self, labels: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return self.loss.each(self._truth(labels), self._prediction(margins))

    def slope(self, labels: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """The derivative of `each` in the margin."""
        prediction = self._prediction(margins)
        return self.loss.slope(self._truth(labels), prediction) * (prediction if self.loss.positive else self.unit)

    def derivatives(self, labels: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A gradient, and a curvature that makes a Newton step safe even where the loss is straight or has a kink."""
        labels = labels.astype(float, copy=False)
        margins = margins.astype(float, copy=False)
        return self._under_log_link(labels, margins) if self.loss.positive else self._smoothed(labels, margins)

    def newton_terms(
        self, labels: np.ndarray, margins: np.ndarray, weights: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weighted `derivatives` with squared error's mean curvature of 1, so that penalties keep their meaning."""
        gradient, curvature = self.derivatives(labels, margins)
        factor = (1.0 if weights is None else weights) / (np.average(curvature, weights=weights) or 1.0)
        return gradient * factor, curvature * factor

    def first_curvature(self, labels: np.ndarray, weights: np.ndarray | None) -> float:
        """The mean curvature at the best constant. A loss that is divided by it is on the scale of squared error."""
        return float(np.average(self.derivatives(labels, np.zeros(len(labels)))[1], weights=weights)) or 1.0

    def _under_log_link(self, labels: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient = self.slope(labels, margins)
        curvature = (self.slope(labels, margins + LOG_PROBE) - gradient) / LOG_PROBE
        return gradient, np.maximum(curvature, np.abs(gradient) / MOST_LOG_STEP)

    def _smoothed(self, labels: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Read off the line between the slopes at one distance above and below the truth.

        That is exact for squared error, and turns |r| into sqrt(r² + width²).
        """
        residuals = margins - labels
        width = SMOOTHING * np.abs(residuals).mean()
        distance = np.sqrt(residuals**2 + width**2 + TINY)
        above = self.slope(labels, labels + distance)
        below = self.slope(labels, labels - distance)
        gradient = (above + below + (above - below) * residuals / distance) / 2
        steepness = np.maximum(np.sqrt(np.abs(above * below)), np.abs(gradient) / MOST_RESIDUALS_A_STEP)
        return gradient, steepness / distance
