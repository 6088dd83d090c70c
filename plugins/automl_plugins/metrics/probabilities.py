"""Metrics of predicted probabilities."""

from collections.abc import Callable
from functools import partial

import numpy as np

from automl_core.api import Metric, RowLoss
from automl_plugins.metrics._declare import Weights, error, share

OfOneClass = Callable[[np.ndarray, np.ndarray, Weights], float]


def _log_loss(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    tiny = np.finfo(float).eps
    return -np.log(np.clip(probabilities[np.arange(len(truth)), truth], tiny, 1 - tiny))


def _brier(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    n_classes = probabilities.shape[1]
    indicators = truth[:, None] == np.arange(n_classes)
    squares = ((probabilities - indicators) ** 2).sum(axis=1)
    return squares / 2 if n_classes == 2 else squares


def _counts_above(positive: np.ndarray, scores: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The weight of positives and of negatives at or above each distinct score, from the highest down."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    weights = np.ones(len(order)) if weights is None else weights[order]
    hits = np.cumsum(weights * positive[order])
    false_alarms = np.cumsum(weights * ~positive[order])
    return hits[ends], false_alarms[ends]


def _roc_auc(positive: np.ndarray, scores: np.ndarray, weights: Weights) -> float:
    hits, false_alarms = _counts_above(positive, scores, weights)
    if not hits[-1] or not false_alarms[-1]:
        return np.nan
    return np.trapezoid(np.append(0, hits), np.append(0, false_alarms)) / (hits[-1] * false_alarms[-1])


def _average_precision(positive: np.ndarray, scores: np.ndarray, weights: Weights) -> float:
    hits, false_alarms = _counts_above(positive, scores, weights)
    if not hits[-1]:
        return np.nan
    precision = hits / np.maximum(hits + false_alarms, np.finfo(float).tiny)
    return np.diff(hits, prepend=0) @ precision / hits[-1]


def _against_rest(score: OfOneClass, truth: np.ndarray, probabilities: np.ndarray, weights: Weights) -> float:
    classes = [1] if probabilities.shape[1] == 2 else np.unique(truth)
    return float(np.mean([score(truth == code, probabilities[:, code], weights) for code in classes]))


def metrics() -> list[Metric]:
    of_probabilities = partial(error, needs="probabilities")
    of_ranks = partial(share, needs="probabilities", ranks=True)
    return [
        of_probabilities("log_loss", RowLoss(_log_loss), description="how surprising the true classes are"),
        of_probabilities("brier", RowLoss(_brier), description="the squared error of the probabilities"),
        of_ranks(
            "roc_auc",
            partial(_against_rest, _roc_auc),
            description="how often a positive row ranks above a negative one",
        ),
        of_ranks(
            "average_precision",
            partial(_against_rest, _average_precision),
            description="precision, averaged over the levels of recall",
        ),
    ]
