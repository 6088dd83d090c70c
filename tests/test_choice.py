import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import LeaveOneGroupOut
from support import select, table

from automl_core import AutoMLError, bias_variance


@pytest.fixture(scope="module")
def regression():
    frame = table("regression", rows=400).set_index(pd.Index([f"r{i}" for i in range(400)]))
    families = {
        "linear": {"alpha": [1.0, 1.1, 1e5]},
        "stump": {"family": "tree", "max_depth": 1},
        "kernel": {"steps": 10},
    }
    return frame, select(frame, families=families, max_trials=5)


def test_the_estimate_is_not_flattered_by_picking_from_noise():
    tops, estimates = [], []
    for seed in range(10):
        frame = table(rows=120, seed=seed).assign(y=np.arange(120) % 2)
        grid = {"tree": {"max_depth": 3, "splitter": "random", "random_state": list(range(30))}}
        result = select(frame, metric="roc_auc", families=grid, max_trials=30, choose="best", resampling="kfold")
        tops.append(result.best.score)
        estimates.append(result.estimate.value)
    assert np.mean(tops) > 0.57 and np.mean(estimates) == pytest.approx(0.5, abs=0.04)
    assert not result.beats_baseline and any("does not beat the baseline" in finding for finding in result.findings)


def test_the_interval_holds_the_score_on_new_rows(regression):
    _, result = regression
    fresh = table("regression", rows=5000, seed=9)
    scores = result.evaluate(fresh)
    assert scores.index[0] == "rmse" and scores.value["mae"] == pytest.approx(
        metrics.mean_absolute_error(fresh.y, result.model.predict(fresh))
    )
    assert result.estimate.low < scores.value["rmse"] < result.estimate.high
    errors = np.abs(fresh.y - result.model.predict(fresh))
    assert scores.high["mae"] - scores.low["mae"] == pytest.approx(2 * 1.96 * errors.std() / 5000**0.5, rel=0.15)


def test_prediction_intervals_hold_their_level(regression):
    fresh = table("regression", rows=5000, seed=9)
    low, high = regression[1].model.predict_interval(fresh, level=0.9).T
    assert 0.87 < ((low <= fresh.y) & (fresh.y <= high)).mean() < 0.95


def test_ties_and_comparisons(regression):
    _, result = regression
    assert result.best.label == "kernel" and not result.leaderboard.set_index("label").tied["stump"]
    gap = result.compare("stump", "linear")
    differences = np.subtract(result.candidate("stump").fold_scores, result.candidate("linear").fold_scores)
    assert gap.difference == pytest.approx(differences.mean()) and gap.low > 0
    assert gap.se == pytest.approx(np.sqrt((1 / 8 + 1 / 7) * differences.var(ddof=1)))


def test_simplest_is_within_one_standard_error():
    result = select(
        table(rows=300),
        families={"tree": {"max_depth": [1, 2, 3, 4, 6]}},
        metric="accuracy",
        choose="simplest",
        max_trials=5,
    )
    rows = result.leaderboard.query("label == 'tree'")
    near = rows[rows.score >= rows.score.iloc[0] - rows.se.iloc[0]]
    assert result.model.pipeline_[-1].max_depth == min(params["max_depth"] for params in near.params)


def test_choose_predictions_and_secondary_scores(regression):
    frame, result = regression
    chosen = result.choose("stump")
    assert chosen.model.pipeline_[-1].tree_.n_node_samples[0] == 400
    assert chosen.model.pipeline_[:-1].get_feature_names_out().tolist() == list("abcd")
    np.testing.assert_allclose(chosen.model.pipeline_.predict(frame), chosen.model.predict(frame))
    assert chosen.estimate.value > result.estimate.value and "stump" not in result.model.description_
    predictions = result.predictions("stump")
    pd.testing.assert_series_equal(predictions.truth.loc[frame.index], frame.y, check_names=False)
    by_split = (predictions.truth - predictions.prediction).abs().groupby(predictions.split).mean()
    assert result.scores("stump")["mae"] == pytest.approx(by_split.mean())


def test_a_blend_holds_models_of_all_rows_with_more_seeds_under_a_budget():
    families = {"linear": {"alpha": 1.0}, "lightgbm": {"n_estimators": 30, "max_depth": 3}}
    by_trials, by_time = (
        select(table("regression", 300), families=families, **limit) for limit in ({}, {"time_budget": 600})
    )
    for result in (by_trials, by_time):
        shares = {}
        for share, member in result.model.members_:
            shares.setdefault(type(member.estimator).__name__, []).append((share, member.view_key[1]))
        weights = {candidate.label: weight for weight, candidate in result.members}
        assert shares["Ridge"] == [(pytest.approx(weights["linear"]), None)]
        assert sum(share for share, _ in shares["LightGBM"]) == pytest.approx(weights["lightgbm"])
        splits = [split for _, split in shares["LightGBM"]]
        assert splits == [None] * (min(round(8 * weights["lightgbm"]), 4) if result is by_time else 1)


def rare(rows, seed):
    frame = table("regression", rows, seed)
    return frame.assign(
        y=np.where(frame.y + 2 * frame.d.sample(frac=1, random_state=0).to_numpy() > 25, "fraud", "fine")
    )


def test_the_threshold_is_tuned_for_the_rarer_class_or_fixed():
    train, fresh = rare(1500, 0), rare(8000, 1)
    tuned, fixed = (select(train, metric="f1", families=["linear"], threshold=threshold) for threshold in (None, 0.5))
    assert tuned.model.threshold_ < 0.45 and fixed.model.threshold_ == 0.5
    f1 = [metrics.f1_score(fresh.y, result.model.predict(fresh), pos_label="fraud") for result in (tuned, fixed)]
    assert f1[0] > f1[1] + 0.05 and tuned.evaluate(fresh).value["f1"] == pytest.approx(f1[0])
    assert select(train, metric="f1", families=["linear"], positive="fine").estimate.value > 0.9


def test_probabilities_are_calibrated_under_a_ranking_metric():
    result = select(table(rows=1000), metric="roc_auc", families={"linear": {"alpha": 3000.0}}, choose="best")
    fresh = table(rows=3000, seed=1)
    raw, calibrated = (
        metrics.log_loss(fresh.y, model.predict_proba(fresh)) for model in (result.model.pipeline_, result.model)
    )
    assert calibrated < 0.8 * raw


def test_bagging_lowers_a_deep_trees_variance_and_leaves_its_bias():
    def truth(frame):
        return np.sin(2 * frame.a) + frame.b

    frame = table(rows=200)[["a", "b"]].assign(y=lambda f: truth(f) + np.random.default_rng(1).normal(0, 0.5, 200))
    found = bias_variance(
        frame, "y", {"tree": None, "bagging": {"n_estimators": 25}, "linear": None}, truth=truth, n_resamples=20
    )
    parts = found.table
    assert parts.variance["bagging"] < 0.5 * parts.variance["tree"]
    assert parts.bias2["bagging"] == pytest.approx(parts.bias2["tree"], abs=0.04) and parts.bias2["linear"] > 0.3
    assert parts.noise["tree"] == pytest.approx(0.25, abs=0.06)
    assert len(found.plot().axes[0].patches) == 9


@pytest.mark.parametrize("choose", ["best", "simplest"])
def test_with_a_rare_class_candidates_are_judged_at_their_own_thresholds(choose):
    families = {"linear": {"alpha": 300.0}, "tree": {"max_depth": None}}
    result = select(rare(1500, 0), metric="f1", families=families, choose=choose)
    assert result.members[0][1].label == "linear" and result.best.score > 0.25
    predictions = result.predictions("linear").query("split == 0")
    assert result.best.fold_scores[0] == pytest.approx(
        metrics.f1_score(predictions.truth, predictions.prediction, pos_label="fraud")
    )


def test_drift_between_periods_does_not_count_as_explained():
    frame = table("regression", rows=600).assign(t=range(600), level=np.arange(600) / 10 + 0.5)
    result = select(frame.assign(y=frame.y + frame.level), time="t", metric="r2", families={"linear": {"alpha": 1.0}})
    assert result.estimate.value == pytest.approx(result.best.score) and result.estimate.high < 0.97


def test_a_test_set_of_one_timestamp_is_still_scored_at_a_chosen_stage():
    result = select(
        table("regression", rows=600).assign(t=np.arange(600) // 300), time="t", families=["lightgbm"], max_trials=1
    )
    assert result.best.score == pytest.approx(min(result.best.curve.values()), rel=0.05)
    assert result.beats_baseline and 0 < result.estimate.low < result.estimate.high < 2


def test_auc_is_refused_where_no_split_tests_both_classes():
    frame = table().assign(g=lambda f: f.y + (f.index % 3).astype(str))
    with pytest.raises(AutoMLError, match="more than one class"):
        select(frame, groups="g", metric="roc_auc", resampling=LeaveOneGroupOut())
