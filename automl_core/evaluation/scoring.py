"""Scoring predictions: by the user's metric, and by the smooth guide loss that steers stages, pruning and blends."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_core.api import Loss, Metric, RowLoss
from automl_core.model.decision import Decision

GUIDE_FLOOR = 1e-5  # added to a probability, so that one confident mistake cannot decide a blend


@dataclass(frozen=True)
class Truth:
    """The targets of some rows, with their weights if they have any."""

    y: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Truth:
        return Truth(self.y[rows], None if self.weights is None else self.weights[rows])

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights


def _squared_error(y: np.ndarray, value: np.ndarray) -> np.ndarray:
    return (y - value) ** 2


def _squared_error_gradient(y: np.ndarray, value: np.ndarray) -> np.ndarray:
    return 2 * (value - y)


def _log_loss(y: np.ndarray, probability: np.ndarray) -> np.ndarray:
    return np.log1p(GUIDE_FLOOR) - np.log(np.maximum(probability, 0) + GUIDE_FLOOR)


def _log_loss_gradient(y: np.ndarray, probability: np.ndarray) -> np.ndarray:
    return -1 / (np.maximum(probability, 0) + GUIDE_FLOOR)


SQUARED_ERROR = Loss(_squared_error, _squared_error_gradient)
LOG_LOSS = Loss(_log_loss, _log_loss_gradient)


@dataclass(frozen=True)
class Scorer:
    """A metric, bound to a task. `answers` turns predictions into what the metric reads, and `score` scores those."""

    metric: Metric
    kind: str
    decision: Decision
    n_classes: int
    floor: float = -np.inf  # a regression never predicts less

    @property
    def sign(self) -> int:
        """Times a score, this gives a loss."""
        return 1 if self.metric.direction == "minimize" else -1

    @property
    def function(self) -> Any:
        return (self.kind == "multiclass" and self.metric.many_classes) or self.metric.function

    @property
    def row_loss(self) -> RowLoss | None:
        return self.function if isinstance(self.function, RowLoss) else None

    def positive_last(self, classes: np.ndarray) -> np.ndarray:
        """Classes as a metric numbers them: of two, the positive one is 1."""
        return 1 - classes if self.decision.positive == 0 else classes

    def answers(self, prediction: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """A prediction in the form that the metric needs. `labels` are its classes, if already decided."""
        if self.metric.needs == "labels":
            return self.positive_last(self.decision(prediction) if labels is None else labels.astype(int))
        if self.metric.needs == "values":
            return np.maximum(prediction, self.floor)
        return prediction[:, ::-1] if self.decision.positive == 0 else prediction

    def strict_score(self, truth: Truth, answers: np.ndarray) -> float:
        return float(self.function(self.positive_last(truth.y), answers, truth.weights))

    def score(self, truth: Truth, answers: np.ndarray) -> float:
        """NaN where there is none: a plugin's or the user's function may raise on a resample."""
        if not len(truth) or (truth.weights is not None and not truth.weights.any()):
            return np.nan
        try:
            return self.strict_score(truth, answers)
        except Exception:
            return np.nan

    def scores(self, truth: Truth, answers: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """The score of each numbered set of rows."""
        if self.row_loss:
            totals, weights = self.row_sums(truth, answers, sets)
            with np.errstate(invalid="ignore"):
                return self.row_loss.finish(totals / weights)
        masks = (sets == number for number in range(sets.max() + 1))
        return np.array([self.score(truth[mask], answers[mask]) for mask in masks])

    def row_sums(self, truth: Truth, answers: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a metric that is a mean over rows: each set's total, and its weight."""
        assert self.row_loss
        values = self.row_loss.each(self.positive_last(truth.y), answers)
        return np.bincount(sets, values * truth.row_weights), np.bincount(sets, truth.row_weights)

    @property
    def guide(self) -> Loss:
        """The guide loss, as a function of the targets and of `guide_input`."""
        return (self.metric.loss or SQUARED_ERROR) if self.kind == "regression" else LOG_LOSS

    def guide_input(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """A row's predicted value, or its true class's probability. Both are linear, so they can be blended."""
        return prediction if self.kind == "regression" else prediction[np.arange(len(y)), y]

    def guide_losses(self, truth: Truth, prediction: np.ndarray) -> np.ndarray:
        """Each row's guide loss, times its weight."""
        losses = self.guide.each(truth.y, self.guide_input(truth.y, prediction))
        return losses if truth.weights is None else losses * truth.weights
