"""The estimate is not flattered."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from support import select, table

from automl_core import AutoMLError
from automl_core.api.registry import Registry
from automl_core.choice.calibration import many_class_loss, two_class_loss
from automl_core.choice.noise import Noise
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.model.decision import Decision

DEEP_TREE = {"tree": {"max_depth": None}}


def noise_of(metric, y):
    return Noise(Scorer(Registry().get("metric", metric), "binary", Decision(), 2), Truth(y), np.arange(len(y)) % 400)


@pytest.mark.parametrize("seed", range(3))
def test_copying_rows_does_not_improve_the_estimate(seed):
    frame = table(rows=200, seed=seed)
    copied = pd.concat([frame] * 3).sample(frac=1, random_state=seed)
    once, thrice = (select(rows, families=DEEP_TREE, metric="accuracy").estimate for rows in (frame, copied))
    assert thrice.value < once.value + 0.08
    assert thrice.high - thrice.low > 0.8 * (once.high - once.low)


def test_the_interval_of_an_auc_holds_with_five_positives():
    y = (np.arange(1000) < 5).astype(int)
    noise = noise_of("roc_auc", y)
    random = np.random.default_rng(0)
    held = []
    for shift in np.tile([0.5, 1.5, 2.5], 20):
        score = stats.norm.cdf(random.normal(size=1000) + shift * y)
        answers = np.column_stack([1 - score, score])
        estimate = noise.estimate(metrics.roc_auc_score(y, score), noise.deviations(answers))
        held.append(estimate.low <= stats.norm.cdf(shift / np.sqrt(2)) <= estimate.high)
    assert np.mean(held) >= 0.93


@pytest.mark.parametrize("right", [340, 400])
def test_the_interval_of_an_accuracy_is_wilsons(right):
    y = np.arange(400) % 2
    labels = np.where(np.arange(400) < right, y, 1 - y)
    noise = noise_of("accuracy", y)
    estimate = noise.estimate(right / 400, noise.deviations(labels))
    expected = stats.binomtest(right, 400).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), abs=0.003)


def test_the_baseline_is_the_best_constant_under_the_metric():
    random = np.random.default_rng(0)
    frame = table(rows=600).assign(y=np.where(random.random(600) < 0.6, 0, random.lognormal(4, 1, 600)))
    result = select(frame, metric="rmsle", families=["lightgbm"], max_trials=1, resampling="kfold")
    best = np.expm1(np.log1p(frame.y).mean())
    assert result.predictions("baseline").prediction.to_numpy() == pytest.approx(best, rel=0.01)
    assert not result.beats_baseline


def test_a_sum_over_rows_has_one_scale_and_another_growth_is_refused():
    frame = table("regression")
    total = select(frame, families={"linear": {"alpha": 1.0}}, metric=(lambda y, p: np.abs(y - p).sum(), "minimize"))
    mean = metrics.mean_absolute_error(frame.y, total.model.predict(frame))
    assert total.evaluate(frame).value.iloc[0] == pytest.approx(mean)
    assert total.best.score == pytest.approx(mean, rel=0.1) and total.estimate.value == pytest.approx(mean, rel=0.1)
    with pytest.raises(AutoMLError, match="Make it a mean"):
        select(frame, metric=(lambda y, p: np.linalg.norm(y - p), "minimize"))


def test_rows_that_look_grouped_are_scored_on_new_groups_too():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 10)
    frame = table(rows=600).assign(patient_id=[f"p{n}" for n in patient])
    frame["y"] = 3 * random.normal(size=60)[patient] + random.normal(size=600)
    result = select(frame, families=["linear"], max_trials=1)
    assert result.estimate.value < 1.5
    assert result.outcome.new_groups.score == pytest.approx(frame.y.std(), rel=0.15)
    assert any("new groups" in line for line in result.verdict.values())


def test_hourly_rows_with_a_wandering_level_promise_what_later_rows_give():
    random = np.random.default_rng(0)
    frame = table(rows=1500).assign(when=pd.date_range("2024-01-01", periods=1500, freq="h"))
    frame["y"] = frame.a + np.cumsum(random.normal(0, 0.1, 1500))
    forward, shuffled = (select(frame[:1200], families=["lightgbm"], max_trials=1, time=time) for time in (None, False))
    later = forward.evaluate(frame[1200:1350]).value["rmse"]  # as far ahead as the splits look
    assert shuffled.estimate.high < 0.5 < min(later, forward.later_estimate.value)
    assert forward.later_estimate.low < later < forward.later_estimate.high


@pytest.mark.parametrize(("make_loss", "n_classes"), [(two_class_loss, 2), (many_class_loss, 4)])
def test_the_slopes_of_a_calibration_equal_differences(make_loss, n_classes):
    random = np.random.default_rng(0)
    truth = Truth(random.integers(n_classes, size=50), random.random(50))
    loss = make_loss(truth, np.log(random.dirichlet(np.ones(n_classes), 50)))
    value, slopes = loss(1.3, 0.2)
    differences = [(loss(1.3 + 1e-7, 0.2)[0] - value) / 1e-7, (loss(1.3, 0.2 + 1e-7)[0] - value) / 1e-7]
    assert slopes == pytest.approx(differences, abs=1e-4)


@pytest.mark.parametrize(("noise", "least", "most"), [(0.05, 0.06, 0.08), (100, 0, 0.005)])
def test_the_interval_leaves_room_for_more_rows_only_where_much_was_learned(noise, least, most, monkeypatch):
    frame = table(rows=300)
    frame["y"] = frame.a + np.random.default_rng(1).normal(0, noise, 300)
    options = {"families": {"linear": {"alpha": 1e-3}}, "resampling": {"name": "kfold", "folds": 5}}
    with_room = select(frame, **options).estimate
    monkeypatch.setattr("automl_core.choice.estimate.LEARNING_SLOPE", 0.0)
    without = select(frame, **options).estimate
    assert (with_room.value, with_room.high) == (without.value, without.high)
    assert least <= (without.low - with_room.low) / without.value <= most
