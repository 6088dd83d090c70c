"""The scale on which a regression is learned, and the way back from it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from automl_plugins.families._losses import (
    QUANTILE_LOSSES,
    TINY,
    KeptLoss,
    Objective,
    best_constant,
    name_of,
    restore,
)

SQUASHES = (None, "sqrt", "log")
HEADROOM = 1.0  # in logs: no prediction is more than e times the largest target


@dataclass(frozen=True)
class Scale:
    """A margin is `(squash(y + offset) - centre) / unit`. `top` is the largest squashed target."""

    squash: str | None = None
    offset: float = 0.0
    centre: float = 0.0
    unit: float = 1.0
    top: float = np.inf

    @classmethod
    def squashing(cls, y: np.ndarray, squash: str | None) -> Self:
        """Only a target that is never negative is squashed."""
        if squash not in SQUASHES:
            raise ValueError(f"squash={squash!r} must be None, 'sqrt' or 'log'")
        if squash is None or y.min() < 0:
            return cls()
        return cls(squash, offset=1.0 if squash == "log" and y.min() == 0 else 0.0)

    def fit(self, y: np.ndarray, standardize: bool) -> Self:
        squashed = self._squashed(y)
        centre, unit = (float(squashed.mean()), float(squashed.std()) or 1.0) if standardize else (0.0, 1.0)
        return replace(self, centre=centre, unit=unit, top=float(squashed.max()))

    def _squashed(self, y: np.ndarray) -> np.ndarray:
        if self.squash == "log":
            return np.log(y + self.offset)
        return np.sqrt(y) if self.squash else y

    def margins(self, y: np.ndarray) -> np.ndarray:
        return (self._squashed(y) - self.centre) / self.unit

    def values(self, margins: np.ndarray) -> np.ndarray:
        squashed = margins * self.unit + self.centre
        if self.squash == "log":
            return np.exp(np.minimum(squashed, self.top + HEADROOM)) - self.offset
        return np.maximum(squashed, 0) ** 2 if self.squash else squashed


class Target(NamedTuple):
    """What a learner fits. Without an `objective` it uses its usual loss: squared error, or log loss for classes."""

    scale: Scale
    labels: np.ndarray
    weights: np.ndarray | None
    objective: Objective | None = None


def for_squared_error(y: np.ndarray, weights: np.ndarray | None, scale: Scale, standardize: bool = True) -> Target:
    scale = scale.fit(y, standardize)
    return Target(scale, scale.margins(y), weights)


def for_loss(
    y: np.ndarray, weights: np.ndarray | None, squash: str | None, loss: KeptLoss | None, standardize: bool = True
) -> Target:
    """`squash` counts only under squared error and the losses that ask for a quantile."""
    if loss is None:
        return for_squared_error(y, weights, Scale.squashing(y, squash), standardize)
    if name_of(loss) == "squared_log":
        return for_squared_error(y, weights, Scale("log", offset=1.0), standardize)
    if name_of(loss) in QUANTILE_LOSSES:
        return _for_quantile(y, weights, Scale.squashing(y, squash).fit(y, standardize), loss)
    centre = best_constant(restore(loss), y, weights)
    if restore(loss).positive:
        scale = Scale("log", centre=float(np.log(centre)), top=float(np.log(max(y.max(), centre))))
    else:
        scale = replace(Scale().fit(y, standardize), centre=centre)
    objective = Objective(loss, centre, scale.unit)
    return Target(scale, objective.labels(y), weights, objective)


def _for_quantile(y: np.ndarray, weights: np.ndarray | None, scale: Scale, loss: KeptLoss) -> Target:
    if name_of(loss) == "mape":  # the median, when each row counts inversely to its size
        weights = (1.0 if weights is None else weights) / np.maximum(np.abs(y), TINY)
        weights = weights / weights.mean()
    pinball = loss if name_of(loss) == "quantile" else ("quantile", 0.5)
    start = best_constant(restore(pinball), scale.margins(y), weights)
    scale = replace(scale, centre=scale.centre + scale.unit * start)
    return Target(scale, scale.margins(y), weights, Objective(pinball, centre=0.0, unit=1.0))
