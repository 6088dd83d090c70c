"""Checks of resamplings, metrics, samplers and observers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from automl_core.api import Metric, Observer, Resampling, Task
from automl_core.api.registry import Registry
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.evaluation.splits import check_splits
from automl_core.model.decision import Decision
from automl_core.testing.samples import ROWS, assert_same, sample_result, sample_task

SAMPLED_TRIALS = 12  # the first eight are asked at once, so a sampler has scores to learn from only after them


def splits_without_leaks(resampling: Resampling) -> None:
    plain = sample_task("binary")
    groups = np.arange(ROWS) % 20
    tasks = (plain, replace(plain, groups=groups, units=groups), replace(plain, time=np.arange(ROWS) // 2))
    # The core refuses splits that ignore groups or time, so a resampling need only work for one of these.
    usable = [_splits_are_usable(resampling, task) for task in tasks]
    assert any(usable), "it gives no usable splits: not for plain rows, nor with groups, nor with a time"


def _splits_are_usable(resampling: Resampling, task: Task) -> bool:
    try:
        splits = list(resampling.split(task))
        again = list(resampling.split(task))
        assert all(np.array_equal(a.test, b.test) for a, b in zip(splits, again, strict=True)), "it ignores task.seed"
        for split in splits if resampling.shortcut != "out_of_bag" else ():
            assert np.isin(split.test, np.arange(ROWS)).all(), "test rows must be positions in the table"
            assert not np.isin(split.test, split.training_rows(ROWS)).any(), "it tests on rows that it trains on"
        check_splits(Plan(resampling.name, resampling.name, task, splits, resampling.shortcut))
    except ValueError:
        return False
    return True


def prefers_better_predictions(metric: Metric, kind: str) -> None:
    task = sample_task(kind)
    y = task.y
    scorer = Scorer(metric, kind, Decision(), task.n_classes)
    perfect = y if kind == "regression" else 0.9 * np.eye(task.n_classes)[y] + 0.1 / task.n_classes
    shuffled = scorer.answers(np.random.default_rng(0).permutation(perfect))
    good = scorer.score(Truth(y), scorer.answers(perfect))
    bad = scorer.score(Truth(y), shuffled)
    assert scorer.sign * good < scorer.sign * bad, "its direction is wrong"
    assert metric.bounds[0] <= bad <= metric.bounds[1], "it leaves its bounds"
    counts = np.arange(ROWS) % 3 + 1
    repeated = scorer.score(Truth(np.repeat(y, counts)), np.repeat(shuffled, counts, axis=0))
    weighted = scorer.score(Truth(y, counts.astype(float)), shuffled)
    assert np.isclose(weighted, repeated), "a weight of 2 must count as two rows"


def brings_a_loss_that_fits(metric: Metric) -> None:
    """Its gradient is the slope of its values, and what is best under the loss is about best under the metric."""
    loss = metric.loss
    assert loss
    y = sample_task("regression").y
    guess = y[::-1] + 0.01  # never the truth itself, where a loss may have a kink
    assert_same(loss.slope(y, guess), replace(loss, gradient=None).slope(y, guess), "its gradient is not the slope")
    scorer = Scorer(metric, "regression", Decision(), 0)

    def best_constant(cost: Callable[[np.ndarray], float]) -> float:
        return minimize_scalar(lambda value: cost(np.full(ROWS, value)), bounds=(y.min(), y.max())).x

    of_loss = best_constant(lambda prediction: loss.each(y, prediction).mean())
    of_metric = best_constant(lambda prediction: scorer.sign * scorer.score(Truth(y), prediction))
    assert abs(of_loss - of_metric) < y.std() / 2, "its loss asks for other predictions than the metric does"


def repeats_its_search(sampler: Callable[..., Any]) -> None:
    """It keeps to the space, repeats itself under one seed, and its trials reach `result.studies`."""
    depths = {"low": 1, "high": 20}
    shares = {"low": 0.1, "high": 1.0}
    tree = {"max_depth": depths, "max_features": shares, "criterion": ["gini", "entropy"]}
    options = {"families": {"tree": tree}, "resampling": "holdout", "max_trials": SAMPLED_TRIALS, "n_jobs": 1}

    def search() -> list[dict[str, Any]]:
        study = sample_result("binary", sampler=sampler, **options).studies["tree"]
        return [trial.params for trial in study.trials]

    tried = search()
    for params in tried:
        assert depths["low"] <= params["max_depth"] <= depths["high"], f"it leaves the space, with {params}"
        assert shares["low"] <= params["max_features"] <= shares["high"], f"it leaves the space, with {params}"
    assert search() == tried, "it ignores its seed"


def survives_a_run(observer: Observer) -> None:
    installed = any(type(known) is type(observer) for known in Registry().all("observer"))
    result = sample_result("binary", progress=True, plugins=[] if installed else [observer])
    faults = [finding for finding in result.findings if "The observer" in finding]
    assert not faults, faults[0]
