"""Metrics of predicted classes."""

from dataclasses import replace
from functools import partial

import numpy as np

from automl_core.api import Metric, RowLoss
from automl_plugins.metrics._declare import Weights, check_between, error, share

of_labels = partial(share, needs="labels")


def _confusion(truth: np.ndarray, labels: np.ndarray, weights: Weights) -> np.ndarray:
    """A row for each true class, and a column for each predicted one."""
    size = max(truth.max(), labels.max(), 1) + 1
    return np.bincount(truth * size + labels, weights, size * size).reshape(size, size)


def _by_class(ratio: str, average: str, truth: np.ndarray, labels: np.ndarray, weights: Weights) -> float:
    table = _confusion(truth, labels, weights)
    actual = table.sum(axis=1)
    predicted = table.sum(axis=0)
    if ratio != "recall" and average == "actual" and np.count_nonzero(actual) < 2:
        return np.nan  # rows of one class cannot show a false alarm
    totals = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}[ratio]
    values = np.diag(table) / np.where(totals > 0, totals, 1)
    # A class that no row has would add a 0 to the mean, however few rows were mistaken for it.
    return float(values[1] if average == "positive" else values[actual > 0].mean())


def _matthews(truth: np.ndarray, labels: np.ndarray, weights: Weights) -> float:
    table = _confusion(truth, labels, weights)
    table = table / table.sum()
    actual = table.sum(axis=1)
    predicted = table.sum(axis=0)
    variances = (1 - actual @ actual) * (1 - predicted @ predicted)
    if np.count_nonzero(actual) < 2:
        return np.nan
    if np.count_nonzero(predicted) < 2:
        return 0.0
    return float((np.trace(table) - actual @ predicted) / np.sqrt(variances))


def _ratio(name: str, description: str, tune_threshold: bool) -> Metric:
    return of_labels(
        name,
        partial(_by_class, name, "positive"),
        many_classes=partial(_by_class, name, "actual"),
        tune_threshold=tune_threshold,
        description=description,
    )


def _shortfall(name: str, least: float, truth: np.ndarray, labels: np.ndarray, weights: Weights) -> float:
    return max(least - _by_class(name, "positive", truth, labels, weights), 0.0)


def _subject_to(metric: Metric, other: str, least: float | None) -> Metric:
    if least is None:
        return metric
    check_between(f"min_{other}", least, 0, np.nextafter(1, 2))
    return replace(
        metric,
        tune_threshold=True,
        shortfall=partial(_shortfall, other, least),
        description=f"{metric.description}, at a {other} of {least:g} or more",
    )


def precision(min_recall: float | None = None) -> Metric:
    metric = _ratio("precision", "the share of predicted positives that are positive", tune_threshold=False)
    return _subject_to(replace(metric, with_settings=precision), "recall", min_recall)


def recall(min_precision: float | None = None) -> Metric:
    metric = _ratio("recall", "the share of positives that are found", tune_threshold=False)
    return _subject_to(replace(metric, with_settings=recall), "precision", min_precision)


def _cost(false_positive: float, false_negative: float, truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (truth != labels) * np.where(truth == 1, false_negative, false_positive)


def cost(false_positive: float = 1.0, false_negative: float = 1.0) -> Metric:
    check_between("false_positive", false_positive, 0, np.inf)
    check_between("false_negative", false_negative, 0, np.inf)
    return error(
        "cost",
        RowLoss(partial(_cost, float(false_positive), float(false_negative))),
        needs="labels",
        threshold=false_positive / (false_positive + false_negative),
        with_settings=cost,
        is_usual=False,
        description=f"a row's mean cost, at {false_positive:g} for a false alarm and {false_negative:g} for a miss",
    )


def metrics() -> list[Metric]:
    return [
        of_labels("accuracy", RowLoss(np.equal), description="the share of rows that are right"),
        of_labels(
            "balanced_accuracy",
            partial(_by_class, "recall", "actual"),
            description="the share that is right, averaged over the classes",
        ),
        _ratio("f1", "the harmonic mean of precision and recall", tune_threshold=True),
        precision(),
        recall(),
        of_labels("mcc", _matthews, bounds=(-1, 1), description="Matthews' correlation of predicted and true classes"),
        cost(),
    ]
