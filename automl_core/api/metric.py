"""How a metric is declared, and the loss that it brings to the learners."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from automl_core.api.kinds import CLASSIFICATION, REGRESSION

ScoreFunction = Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]
RowFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Of the target's standard deviation: small enough to follow a kink, and large enough to survive rounding.
DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True)
class RowLoss:
    """A score that is `finish` of the mean of `each` row's value. Call it as any metric's function.

    >>> rmse = RowLoss(lambda truth, prediction: (truth - prediction) ** 2, np.sqrt)
    >>> rmse(np.array([3.0, 3.0]), np.array([1.0, 5.0]), None)
    2.0
    """

    each: RowFunction
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray

    def __call__(self, truth: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None) -> float:
        return float(self.finish(np.average(self.each(truth, prediction), weights=weights)))


@dataclass(frozen=True)
class Loss:
    """What a regression should minimise in place of squared error: `each(truth, prediction)` for every row.

    Families that can do so train on it, and the others are corrected towards it out of fold. Stages, pruning and the
    blend follow it too.

    >>> absolute = Loss(lambda truth, prediction: abs(truth - prediction))
    >>> absolute.slope(np.array([1.0, 5.0]), np.array([3.0, 3.0])).round()
    array([ 1., -1.])
    """

    each: RowFunction
    gradient: RowFunction | None = None
    """The derivative of `each` in the prediction. Without it, a central difference is taken."""
    positive: bool = False
    """Whether predictions must be above 0. Learners then use a log link, and a correction is a factor."""
    name: str = ""
    """Lets a library use its own version: absolute, squared_log, quantile, poisson, gamma, tweedie or mape."""
    setting: float | None = None
    """The quantile's level, or Tweedie's power."""

    def slope(self, truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """The derivative of each row's loss in its prediction."""
        if self.gradient:
            return self.gradient(truth, prediction)
        step = DIFFERENCE_STEP * (prediction if self.positive else truth.std() or 1.0)
        return (self.each(truth, prediction + step) - self.each(truth, prediction - step)) / (2 * step)


@dataclass(frozen=True)
class Metric:
    """`function(truth, prediction, weights)` gives a score in natural units, or NaN where it has none.

    Classes come as whole numbers from 0, and of two classes the positive one is 1. By `needs`, the prediction is a
    regression's values, a column of probabilities for each class, or the predicted classes.

    >>> def cubed(truth, prediction):
    ...     return abs(truth - prediction) ** 3
    >>> Metric("cubed", RowLoss(cubed), "minimize", loss=Loss(cubed)).tasks
    frozenset({'regression'})
    """

    name: str
    function: ScoreFunction
    direction: Literal["minimize", "maximize"]
    needs: Literal["values", "probabilities", "labels"] = "values"
    many_classes: ScoreFunction | None = None
    """Used in place of `function` where there are more than two classes."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    ranks: bool = False
    """Whether it compares rows with each other, so that different models' predictions must not be pooled."""
    loss: Loss | None = None
    """For regression, what the learners should minimise. Squared error by default."""
    trusts_guide: bool = False
    """Whether a blend with a lower loss can be taken as better. If not, it must also beat the best candidate."""
    tune_threshold: bool = True
    """False for a metric, such as recall alone, that would drive the threshold to 0 or 1."""
    threshold: float | None = None
    """The best threshold for calibrated probabilities, where theory gives it."""
    shortfall: ScoreFunction | None = None
    """How far predicted classes fall short of a constraint, such as a least recall. The threshold keeps it at 0."""
    least_target: float = -np.inf
    """The smallest target, and so prediction, for which it is defined."""
    with_settings: Callable[..., Metric] | None = None
    """Gives the metric for `metric={"name": ..., **settings}`. Its keyword parameters are the settings."""
    is_usual: bool = True
    """Whether `scores` and `evaluate` give it when they are asked for no metric in particular."""
    description: str = ""

    @property
    def tasks(self) -> frozenset[str]:
        return REGRESSION if self.needs == "values" else CLASSIFICATION
