"""From a model's raw output to what it answers: calibrated probabilities, a class, or a corrected value."""

from dataclasses import dataclass

import numpy as np

SMALLEST_PROBABILITY = 1e-7  # so that a temperature can soften a probability of 0


@dataclass(frozen=True)
class Calibration:
    """Raises probabilities to `power` (the inverse of a temperature). `shift` moves the log odds of two classes."""

    power: float = 1.0
    shift: float = 0.0

    def __call__(self, prediction: np.ndarray) -> np.ndarray:
        if self == Calibration():
            return prediction
        scaled = (prediction / prediction.max(axis=1, keepdims=True) + SMALLEST_PROBABILITY) ** self.power
        scaled[:, -1] *= np.exp(self.shift)
        return scaled / scaled.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Decision:
    """The positive class from `threshold` up; without one, the class whose probability times `boost` is highest."""

    positive: int = 1
    threshold: float | None = None
    boost: tuple[float, ...] | None = None

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        if self.threshold is not None:
            return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)
        return (probabilities if self.boost is None else probabilities * self.boost).argmax(axis=1)


@dataclass(frozen=True)
class Correction:
    """A rising line through a regression's output, once that is raised to `least`."""

    scale: float = 1.0
    shift: float = 0.0
    least: float | None = None

    def __call__(self, prediction: np.ndarray) -> np.ndarray:
        if self == Correction():
            return prediction
        return self.scale * np.clip(prediction, self.least, np.inf) + self.shift
