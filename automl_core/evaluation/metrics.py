"""Reading the `metric` option: a name, a mapping with settings, a Metric, or the user's own function."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl_core.api import Metric, Task
from automl_core.api.family import takes
from automl_core.api.registry import Registry, check_settings
from automl_core.errors import AutoMLError, unknown
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.model.decision import Decision
from automl_core.model.statistics import stride_sample

DIRECTIONS = ("minimize", "maximize")
FUNCTION_KEYS = ("function", "direction", "needs")
PROBE_ROWS = 1000  # enough to see how a function scales, and quick even for a slow one
# Doubling the rows may move a score by this share and no more, as it does an adjusted R2 or a smoothed ratio.
SCALE_TOLERANCE = 0.2
PROBE_FACTORS = np.geomspace(0.1, 10, 9)  # of made-up predictions, on which a function is compared with a loss
EQUIVALENCE_TOLERANCE = 1e-12  # of one minus their correlation


def declared_metric(spec: Any, registry: Registry) -> Metric | None:
    """None where the option is left out, or is a function."""
    if isinstance(spec, Metric):
        return spec
    settings = {"name": spec} if isinstance(spec, str) else dict(spec) if isinstance(spec, Mapping) else {}
    if "name" not in settings:
        return None
    metric: Metric = registry.get("metric", settings.pop("name"))
    check_settings(f"metric {metric.name!r}", settings, metric.with_settings)
    return metric.with_settings(**settings) if metric.with_settings else metric


def implied_task(spec: Any, registry: Registry) -> str | None:
    if metric := declared_metric(spec, registry):
        return "regression" if metric.needs == "values" else "classification"
    return None


def make_scorer(spec: Any, task: Task, registry: Registry, threshold: float | None = None) -> Scorer:
    if spec is None:
        spec = "log_loss" if task.is_classification else "rmse"
    declared = declared_metric(spec, registry)
    metric = declared or _from_function(spec, task)
    _check_suits(metric, task, registry)
    floor = -np.inf if task.is_classification or task.y.min() < 0 else 0.0
    scorer = Scorer(metric, task.kind, Decision(task.positive, threshold), task.n_classes, floor)
    if declared is None and not task.is_classification:
        scorer = _adopt_equivalent_loss(scorer, Truth(task.y, task.weights), registry)
    return scorer if scorer.row_loss else _on_one_scale(scorer, Truth(task.y, task.weights))


def suited_scorers(metrics: Any, own: Scorer, task: Task, registry: Registry) -> list[Scorer]:
    """For the given metrics; by default the run's own, then every other that suits the task and needs no setting."""
    if metrics is not None:
        specs = metrics if isinstance(metrics, list) else [metrics]
        named = [own.metric if spec == own.metric.name else spec for spec in specs]  # with the run's settings
        return [make_scorer(spec, task, registry, own.decision.threshold) for spec in named]
    suited = [m for m in registry.all("metric") if task.kind in m.tasks and task.y.min() >= m.least_target]
    others = [metric for metric in suited if metric.name != own.metric.name and metric.is_usual]
    return [own, *(replace(own, metric=metric) for metric in others)]


def _check_suits(metric: Metric, task: Task, registry: Registry) -> None:
    if task.kind not in metric.tasks:
        suited = [known.name for known in registry.all("metric") if task.kind in known.tasks]
        raise AutoMLError(f"metric={metric.name!r} does not suit a {task.kind} task. Use one of {', '.join(suited)}.")
    if task.kind == "multiclass" and (metric.shortfall or metric.threshold is not None):
        raise AutoMLError(
            f"metric={metric.name!r} with these settings is about one threshold, so it needs two classes, and the "
            f"target has {task.n_classes}. Merge classes, or pass a function of your own."
        )
    if task.y.min() < metric.least_target:
        needed = "above 0" if 0 < metric.least_target < 1e-9 else f"of {metric.least_target:g} or more"
        raise AutoMLError(
            f"metric={metric.name!r} needs targets {needed}, but the target holds {task.y.min():g}. Use another metric."
        )


def _from_function(spec: Any, task: Task) -> Metric:
    given = dict(zip(FUNCTION_KEYS, spec, strict=False)) if isinstance(spec, tuple | list) else spec
    if not (isinstance(given, Mapping) and callable(given.get("function")) and given.get("direction") in DIRECTIONS):
        raise AutoMLError(
            "metric takes a name, or a function of truth and prediction with its direction: "
            "metric=(function, 'minimize') or (function, 'maximize'). Add 'probabilities' as a third item for a "
            "function that reads those instead of labels."
        )
    for key in given.keys() - set(FUNCTION_KEYS):
        raise unknown("key of metric", key, FUNCTION_KEYS)
    offered = ("labels", "probabilities") if task.is_classification else ("values",)
    needs = given.get("needs", offered[0])
    if needs not in offered:
        raise unknown("kind of prediction", needs, offered)
    function = given["function"]
    weighted = task.weights is not None
    if weighted and not takes(function, "sample_weight"):
        raise AutoMLError("With weights, the metric's function needs a `sample_weight` parameter. Add one.")
    labels = task.classes
    if labels is not None and task.positive == 0:
        labels = labels[::-1]
    name = getattr(getattr(function, "func", function), "__name__", "metric").strip("<>")
    return Metric(name, UsersFunction(function, labels, needs, weighted), given["direction"], needs)


@dataclass(frozen=True)
class UsersFunction:
    """Calls a function as scikit-learn would: with the user's labels, and for two classes one probability."""

    function: Callable[..., float]
    labels: np.ndarray | None
    needs: str
    weighted: bool  # whether the table has weights

    def __call__(self, truth: np.ndarray, answers: np.ndarray, weights: np.ndarray | None) -> float:
        if weights is not None and not self.weighted:  # they count rows, and the function may not take weights
            rows = np.repeat(np.arange(len(truth)), np.rint(weights).astype(int))
            return self(truth[rows], answers[rows], None)
        if self.labels is not None and self.needs == "labels":
            truth = self.labels[truth]
            answers = self.labels[answers]
        elif self.labels is not None and len(self.labels) == 2:
            answers = answers[:, 1]
        elif self.labels is not None:
            truth = self.labels[truth]
            with suppress(TypeError):  # scikit-learn expects the columns in the order of the sorted labels
                answers = answers[:, np.argsort(self.labels)]
        return self.function(truth, answers, **({} if weights is None else {"sample_weight": weights}))


@dataclass(frozen=True)
class PerRow:
    """A sum over rows as their mean, which is the same for a fold, the table and a test set."""

    function: Callable[..., float]

    def __call__(self, truth: np.ndarray, answers: np.ndarray, weights: np.ndarray | None) -> float:
        return self.function(truth, answers, weights) / (len(truth) if weights is None else weights.sum())


def made_up_answers(scorer: Scorer, truth: Truth) -> np.ndarray:
    """Imperfect answers for these rows, on which a metric can be tried."""
    random = np.random.default_rng(0)
    if scorer.kind == "regression":
        return scorer.answers(0.5 * truth.y + 0.25 * (random.permutation(truth.y) + truth.y.mean()))
    return scorer.answers(random.dirichlet(np.ones(scorer.n_classes), len(truth)))


def _adopt_equivalent_loss(scorer: Scorer, truth: Truth, registry: Registry) -> Scorer:
    """Give a user's function the loss of a registered metric, if it or its square is an affine function of that."""
    truth = stride_sample(truth, PROBE_ROWS)
    probes = PROBE_FACTORS[:, None] * made_up_answers(scorer, truth)
    scores = np.array([scorer.score(truth, probe) for probe in probes])
    for metric in _list_regression_metrics(scorer.function.function, registry):
        if metric.loss is None or truth.y.min() < metric.least_target:
            continue
        with np.errstate(all="ignore"):
            losses = [np.average(metric.loss.each(truth.y, probe), weights=truth.weights) for probe in probes]
            correlations = scorer.sign * np.corrcoef([losses, scores, scores * np.abs(scores)])[0, 1:]
        if (correlations > 1 - EQUIVALENCE_TOLERANCE).any():
            return replace(scorer, metric=replace(scorer.metric, loss=metric.loss, least_target=metric.least_target))
    return scorer


def _list_regression_metrics(function: Callable[..., float], registry: Registry) -> list[Metric]:
    """Each with its defaults, and with each keyword value of a `partial` as its setting, such as a quantile level."""
    metrics = [metric for metric in registry.all("metric") if metric.needs == "values"]
    for configure in [metric.with_settings for metric in metrics if metric.with_settings]:
        for value in getattr(function, "keywords", {}).values():
            with suppress(TypeError, ValueError):
                metrics.append(configure(value))
    return metrics


def _on_one_scale(scorer: Scorer, truth: Truth) -> Scorer:
    """Folds, parts and test sets differ in size, so a score must not depend on the number of rows."""
    truth = truth[np.resize(stride_sample(np.arange(len(truth)), PROBE_ROWS), PROBE_ROWS)]
    answers = made_up_answers(scorer, truth)
    twice = np.tile(np.arange(PROBE_ROWS), 2)
    single = scorer.score(truth, answers)
    ratio = scorer.score(truth[twice], answers[twice]) / single if single else 1.0
    if np.isclose(ratio, 2):
        description = f"your {scorer.metric.name}, divided by the number of rows"
        return replace(scorer, metric=replace(scorer.metric, function=PerRow(scorer.function), description=description))
    if abs(ratio - 1) > SCALE_TOLERANCE:
        raise AutoMLError(
            f"The metric {scorer.metric.name!r} is {ratio:.3g} times as large on the same rows twice over, so sets of "
            "different sizes cannot be compared by it. Make it a mean, or a plain sum, over the rows."
        )
    return scorer
