"""Losses, costs and constraints reach the model."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import select, table

from automl_core import AutoMLError
from automl_core.api.registry import Registry
from automl_core.evaluation.metrics import declared_metric

COSTS = {"name": "cost", "false_positive": 1, "false_negative": 5}
QUICK = {"resampling": {"name": "kfold", "folds": 4}, "max_trials": 2}


def cost(truth, labels):
    return np.mean((truth != labels) * np.where(truth == "yes", 5, 1))


def amounts(rows, seed):
    frame = table("regression", rows, seed)
    return frame.assign(y=np.random.default_rng(seed + 100).gamma(2, np.exp(0.5 * frame.a)))


@pytest.mark.parametrize(
    ("spec", "function"),
    [
        ("poisson", metrics.mean_poisson_deviance),
        ("gamma", metrics.mean_gamma_deviance),
        ({"name": "tweedie", "power": 1.3}, lambda *pair, **kw: metrics.mean_tweedie_deviance(*pair, power=1.3, **kw)),
        ({"name": "quantile", "level": 0.9}, lambda *pair, **kw: metrics.mean_pinball_loss(*pair, alpha=0.9, **kw)),
        ("mape", metrics.mean_absolute_percentage_error),
        ("mcc", metrics.matthews_corrcoef),
    ],
)
def test_metrics_equal_scikit_learns(spec, function):
    random = np.random.default_rng(0)
    truth, prediction = random.integers(3, size=(2, 90)) if spec == "mcc" else random.gamma(2, size=(2, 90))
    weights = random.random(90)
    found = declared_metric(spec, Registry()).function(truth, prediction, weights)
    assert found == pytest.approx(function(truth, prediction, sample_weight=weights))


@pytest.mark.parametrize("family", ["lightgbm", "kernel"])
def test_a_quantile_is_met_whether_a_family_trains_on_it_or_is_corrected(family):
    result = select(amounts(1200, 0), metric={"name": "quantile", "level": 0.9}, families=[family], **QUICK)
    fresh = amounts(5000, 1)
    assert (fresh.y < result.model.predict(fresh)).mean() == pytest.approx(0.9, abs=0.03)
    assert result.best.label == family and result.beats_baseline
    assert result.estimate.low < result.evaluate(fresh).value["quantile"] < result.estimate.high
    assert result.predictions("baseline").prediction.iloc[0] == pytest.approx(
        amounts(1200, 0).y.quantile(0.9), rel=0.02
    )


def test_the_model_is_corrected_towards_a_users_own_function():
    metric = (lambda truth, prediction: metrics.mean_pinball_loss(truth, prediction, alpha=0.9), "minimize")
    result = select(amounts(1200, 0), metric=metric, families=["linear"], **QUICK)
    fresh = amounts(5000, 1)
    assert (fresh.y < result.model.predict(fresh)).mean() == pytest.approx(0.9, abs=0.03)


def test_a_deviance_gets_positive_predictions_with_the_right_total():
    frame = amounts(1500, 0).assign(y=lambda f: np.floor(f.y))
    result = select(frame, metric="poisson", families=["kernel", "linear"], **QUICK)
    prediction = result.model.predict(frame.assign(a=frame.a - 5))
    assert prediction.min() > 0
    assert result.model.predict(frame).sum() == pytest.approx(frame.y.sum(), rel=0.03)


@pytest.mark.parametrize("metric", [COSTS, (cost, "minimize")])
def test_costs_set_the_threshold_and_rank_candidates_at_their_own(metric):
    result = select(table(rows=1500), metric=metric, families=["linear", "tree"], **QUICK)
    fresh = table(rows=5000, seed=1)
    assert result.model.threshold_ == pytest.approx(1 / 6, abs=0.08)
    assert result.best.score < 0.7 * cost(fresh.y, np.full(5000, "yes"))
    assert result.candidate("baseline").score == pytest.approx(cost(fresh.y, np.full(5000, "yes")), abs=0.04)
    assert result.evaluate(fresh).value.iloc[0] == pytest.approx(cost(fresh.y, result.model.predict(fresh)))


@pytest.mark.parametrize(("name", "other"), [("precision", "recall"), ("recall", "precision")])
def test_a_constraint_holds_on_new_rows_and_is_not_overshot(name, other):
    result = select(table(rows=2000), metric={"name": name, f"min_{other}": 0.9}, families=["linear"], **QUICK)
    scores = result.evaluate(table(rows=8000, seed=1)).value
    assert 0.88 < scores[other] < 0.94
    assert result.estimate.low < scores[name] < result.estimate.high


@pytest.mark.parametrize(("kind", "positive"), [("regression", None), ("binary", "yes"), ("binary", "no")])
def test_the_blend_is_monotone_beyond_the_training_range(kind, positive):
    frame = table(kind, rows=400)
    frame = pd.concat([frame, frame[:100]])  # rows that repeat must not be looked up
    result = select(frame, monotone={"a": 1, "b": -1}, positive=positive, resampling="kfold", max_trials=5)
    assert "kernel" not in set(result.leaderboard.label)
    for column, direction in (("a", 1), ("b", -1)):
        frames = [result.model.predict_frame(frame.assign(**{column: value})) for value in np.linspace(-9, 9, 19)]
        values = [found["prediction" if positive is None else f"probability_{positive}"] for found in frames]
        assert (direction * np.diff(values, axis=0)).min() >= -1e-9


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("binary", {"monotone": {"a": 1}, "families": ["knn"]}, "cannot be kept monotone"),
        ("regression", {"metric": {"name": "quantile", "levl": 0.9}}, "Did you mean 'level'"),
        ("regression", {"metric": {"name": "quantile", "level": 90}}, "above 0 and below 1"),
        ("regression", {"metric": {"name": "rmse", "level": 0.9}}, "Unknown setting"),
        ("multiclass", {"metric": COSTS}, "needs two classes"),
    ],
)
def test_what_cannot_work_is_refused(kind, options, message):
    with pytest.raises(AutoMLError, match=message):
        select(table(kind), **options)
