"""Models that grow in stages: where predictions are recorded, when growth stops, and which stage a row gets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from automl_core.api import Range

GRID_RATIO = 1.25  # between neighbouring sizes: the loss hardly moves within one step
LEAST_GAIN = 1e-3  # a smaller model predicts sooner, so a larger one must gain this share of the loss


def size_grid(sizes: Range) -> list[int]:
    steps = int(np.ceil(np.log(sizes.high / sizes.low) / np.log(GRID_RATIO)))
    return np.unique(np.rint(np.geomspace(sizes.low, sizes.high, steps + 1))).astype(int).tolist()


def _first_near_least(losses: np.ndarray, tolerance: float = LEAST_GAIN) -> np.ndarray:
    least = losses.min(axis=0)
    return np.argmax(losses <= least + tolerance * np.abs(least), axis=0)


@dataclass(frozen=True)
class EarlyStopping:
    """Stops growth once the model is well past its best size. Few test rows give a noisy curve, so both the gain that
    counts and the wait grow with 1 / sqrt(rows)."""

    noise: float = 0.08
    """Over sqrt(rows): the share of the loss that a stage must gain to count as the best."""
    patience: float = 1.3
    """How many times the best size to grow to: just over one step of the grid."""
    noisy_patience: float = 8.0
    """Over sqrt(rows), added to `patience`."""
    warm_up: float = 2.0
    """Times the first size, added to the wait: the first stages say little."""

    def should_stop(self, sizes: Sequence[int], losses: ArrayLike, test_rows: int) -> bool:
        """`losses` are those of the first of `sizes`."""
        losses = np.asarray(losses)
        root = np.sqrt(test_rows)
        best = sizes[int(_first_near_least(losses, max(LEAST_GAIN, self.noise / root)))]
        enough = best * (self.patience + self.noisy_patience / root) + self.warm_up * sizes[0]
        return bool(sizes[len(losses) - 1] >= enough)


@dataclass(frozen=True)
class Growth:
    """Grow through `sizes`, until any `stopping` says so, or until the next stage would end too late."""

    sizes: Sequence[int]
    stopping: EarlyStopping | None = None
    seconds: float = math.inf  # for the learner alone: its view is learned once, for many trials
    deadline: float = math.inf  # in seconds, for the view and the learner together

    def out_of_time(self, stages_grown: int, view_seconds: float, learner_seconds: float) -> bool:
        if stages_grown == len(self.sizes):
            return False
        needed = learner_seconds * self.sizes[stages_grown] / self.sizes[stages_grown - 1]
        return needed > min(self.seconds, self.deadline - view_seconds)


@dataclass(frozen=True)
class StageChoice:
    """Positions in the grid of sizes."""

    overall: int  # the best by all rows, which the model gets
    by_part: np.ndarray  # the best by the other parts alone, at which a part is scored


def choose_stages(curves: list[list[np.ndarray]], importance: Callable[[np.ndarray], np.ndarray]) -> StageChoice:
    """Each curve is one split's losses by stage and part. One that ended early is carried on at its last value.

    `importance` gives the weight of each part, from those losses.
    """
    length = max(map(len, curves))
    by_part = np.sum([curve + curve[-1:] * (length - len(curve)) for curve in curves], axis=0)
    if by_part.shape[1] == 1:  # one scored row has no other to choose for it
        return StageChoice(length - 1, np.array([length - 1]))
    by_part *= importance(by_part)
    total = by_part.sum(axis=1)
    return StageChoice(int(_first_near_least(total)), _first_near_least(total[:, None] - by_part))
