import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from support import KINDS, board, select, table

from automl_core import AutoMLError, select_model

FAMILIES = [
    "linear",
    "knn",
    "tree",
    "bagging",
    "random_forest",
    "extra_trees",
    "adaboost",
    "gradient_boosting",
    "xgboost",
    "lightgbm",
    "kernel",
    "mlp",
]


def test_titanic_end_to_end(examples):
    frame = pd.read_csv(examples / "titanic.csv")
    before = frame.copy()
    result = select(frame, "Survived", max_trials=7)
    pd.testing.assert_frame_equal(frame, before)
    assert list(result.leaderboard) == [
        "candidate",
        "label",
        "family",
        "params",
        "score",
        "se",
        "tied",
        "fit_seconds",
        "status",
        "model_bytes",
        "predict_seconds",
    ]
    assert {"linear", "tree", "baseline"} <= set(result.leaderboard.label) and len(result.leaderboard) == 8
    assert result.estimate.low < result.estimate.value < 0.45 and result.beats_baseline
    model = pickle.loads(pickle.dumps(result.model))
    assert (model.predict(frame.drop(columns=["Survived", "PassengerId"])) == frame.Survived).mean() > 0.82


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_is_evaluated_before_any_is_tuned(kind):
    result = select(table(kind), families=FAMILIES, resampling="holdout", max_trials=len(FAMILIES))
    assert set(result.leaderboard.label) == {*FAMILIES, "baseline"} and set(result.leaderboard.status) == {"ok"}
    assert result.candidate("lightgbm").params["n_estimators"] >= 10


def test_the_same_leaderboard_at_any_n_jobs():
    one, two = (select(table(), max_trials=22, n_jobs=n_jobs, seed=3, resampling="kfold") for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(board(one), board(two))
    assert one.estimate == two.estimate and len(one.leaderboard) == 23
    np.testing.assert_array_equal(one.model.predict_proba(table(seed=1)), two.model.predict_proba(table(seed=1)))


def test_a_small_grid_is_evaluated_whole_and_the_search_then_ends():
    grid = {"tree": {"max_depth": {"low": 1, "high": 4}, "min_samples_leaf": [1, 5, 10]}}
    result = select(table(), families=grid, time_budget=600)
    tried = [(p["max_depth"], p["min_samples_leaf"]) for p in result.leaderboard.query("status == 'ok'").params if p]
    assert sorted(tried) == [(depth, leaf) for depth in (1, 2, 3, 4) for leaf in (1, 5, 10)]


def test_given_params_replace_the_space_unless_tune_is_set():
    families = {
        "a": {"family": "tree", "ccp_alpha": {"low": 1e-4, "high": 0.1, "log": True}},
        "b": {"family": "tree", "max_depth": 2, "tune": True},
    }
    rows = select(table(), families=families, max_trials=12).leaderboard
    assert all(set(p) == {"ccp_alpha"} and 1e-4 <= p["ccp_alpha"] <= 0.1 for p in rows.query("label == 'a'").params)
    assert all(p["max_depth"] == 2 and "min_samples_leaf" in p for p in rows.query("label == 'b'").params)


def test_pruned_trials_rank_last_and_join_nothing():
    result = select(table("regression", rows=400), families=["linear"], max_trials=25)
    pruned = result.leaderboard.query("status == 'pruned'")
    assert len(pruned) and pruned.index.min() > result.leaderboard.query("status == 'ok'").index.max()
    assert pruned.score.isna().all() and not pruned.tied.any()
    with pytest.raises(AutoMLError, match="pruned"):
        result.choose(pruned.candidate.iloc[0])


def test_a_users_estimator_sees_the_users_labels_and_needs_no_probabilities():
    frame = table()
    result = select(frame, metric="recall", families={"svm": LinearSVC(class_weight={"yes": 30})}, choose="best")
    pipeline = result.model.pipeline_
    assert isinstance(pipeline, Pipeline) and set(pipeline.predict(frame)) == {"yes", "no"}
    assert result.best.score > 0.95


@pytest.mark.parametrize(
    "resampling", ["holdout", {"name": "holdout", "repeats": 3}, "loo", "bootstrap", "oob", "time_series"]
)
def test_every_resampling_gives_an_estimate_and_a_model_of_all_rows(resampling):
    frame = table("regression", rows=60)
    families = {"random_forest": {"n_estimators": 20}} if resampling == "oob" else ["linear", "tree"]
    result = select(frame, resampling=resampling, families=families)
    assert result.estimate.low < result.estimate.value < result.estimate.high < 2 * frame.y.std()
    assert len(result.model.members_) == len(result.members) and result.leaderboard.se[0] > 0
    assert result.model.score(frame, frame.y) > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_buget": 1}, "Did you mean 'time_budget'"),
        ({"time_budget": -1}, "time_budget=-1"),
        ({"families": ["lightgmb"]}, "Did you mean 'lightgbm'"),
        ({"families": {"tree": {"max_dept": 2}}}, "Did you mean 'max_depth'"),
        ({"families": {"tree": {"max_depth": {"low": 5, "high": 2}}}}, "low <= high"),
        ({"families": ["knn"], "resampling": "oob"}, "'knn' gives no out-of-bag predictions"),
        ({"families": ["knn", "tree"], "max_trials": 1}, "cannot try all 2"),
        ({"metric": "rmse", "task": "classification"}, "does not suit a binary task"),
        ({"metric": "roc_auc", "resampling": "loo"}, "repeated k-fold"),
        ({"metric": len}, "with its direction"),
        ({"resampling": {"name": "kfold", "fold": 3}}, "Did you mean 'folds'"),
        ({"resampling": {"name": "kfold", "folds": 500}}, "from 2 to 150"),
        ({"resampling": "group_kfold"}, "option groups"),
        ({"resampling": "kfold", "time": "a"}, "time_series"),
        ({"positive": "yse"}, "Did you mean 'yes'"),
        ({"tracking": {"experimnt": "x"}}, "Did you mean 'experiment'"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(AutoMLError, match=message):
        select_model(table(), "y", **{"tracking": False, **options})


def test_listed_sizes_leave_room_for_every_named_family():
    result = select(table(), families={"random_forest": {"n_estimators": [5, 10, 20]}, "linear": None}, max_trials=3)
    assert sorted(result.leaderboard.label) == ["baseline", "linear", "random_forest", "random_forest"]
    assert any("before 'random_forest' was evaluated in full" in finding for finding in result.findings)


def test_another_name_for_a_parameter_takes_it_out_of_the_search():
    result = select(table(), families={"lightgbm": {"min_samples_leaf": 30, "tune": True}}, max_trials=2, choose="best")
    assert result.model.pipeline_[-1].min_child_samples == 30


@pytest.mark.parametrize("resampling", ["kfold", "oob"])
def test_classes_mean_the_same_in_the_folds_and_in_the_model(resampling):
    frame = table().assign(y=lambda f: 1.0 + (f.y == "no"))
    families = {"random_forest": {"class_weight": {1: 50}, "max_depth": 1, "n_estimators": 30}}
    result = select(frame, families=families, resampling=resampling).choose("random_forest")
    assert (result.predictions("random_forest").prediction == 1).mean() > 0.8
    assert (result.model.pipeline_.predict(frame) == 1).mean() > 0.8


def test_a_splitters_positions_count_the_rows_without_a_target_too():
    frame = table("regression").assign(y=lambda f: f.y.mask(f.index < 3))
    result = select(frame, families=["linear"], resampling=PredefinedSplit([-1] * 100 + [0] * 50))
    assert result.predictions().index.tolist() == list(range(100, 150))


def test_a_metric_that_raises_fails_that_candidate_alone():
    frame = table("regression").assign(y=lambda f: np.exp(f.y - 20))
    metric = (lambda truth, prediction: mean_tweedie_deviance(truth, prediction, power=1.1), "minimize")
    result = select(frame, families={"linear": {"alpha": 1.0}, "tree": None}, metric=metric)
    assert "raised ValueError" in result.leaderboard.set_index("label").status["linear"]
    assert result.members[0][1].label != "linear"


def test_a_correlation_is_a_metric_although_a_constant_has_none():
    metric = (lambda truth, prediction: pd.Series(truth).rank().corr(pd.Series(prediction).rank()), "maximize")
    result = select(table("regression"), families=["linear"], metric=metric)
    assert result.estimate.value > 0.7 and abs(result.candidate("baseline").score) < 0.2


def test_a_default_tree_joins_the_blend_only_as_the_best_candidate():
    frame = table("regression", rows=400)
    step = frame.assign(y=10.0 * (frame.a > 0) + frame.y / 100)
    families = ["default"]
    assert "tree" not in {member.label for _, member in select(frame, families=families, max_trials=8).members}
    result = select(step, families=families, max_trials=8)
    assert result.best.label == "tree" == result.members[0][1].label
