"""Life after the run: reopening it, going on, and refitting."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import cross_val_score, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import board, select, table

from automl_core import AutoMLError, AutoMLRegressor, load_model, load_result
from automl_core.api import REGRESSION, ModelFamily, Observer
from automl_core.evaluation.fit import Fitter

COLUMNS = list("abcd")
OPTIONS = {"families": ["linear", "tree"], "resampling": {"name": "kfold", "folds": 3}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, select(table(), run_dir=folder, **OPTIONS)


def assert_same_result(found, expected):
    pd.testing.assert_frame_equal(found.leaderboard, expected.leaderboard)
    pd.testing.assert_frame_equal(found.predictions("tree"), expected.predictions("tree"))
    pd.testing.assert_frame_equal(found.predictions(), expected.predictions())
    pd.testing.assert_frame_equal(found.model.predict_frame(table(seed=1)), expected.model.predict_frame(table(seed=1)))
    assert (found.estimate, found.findings, found.recipe()) == (expected.estimate, expected.findings, expected.recipe())
    assert found.compare("tree", "linear") == expected.compare("tree", "linear")


def test_a_result_reopens_without_its_table_or_any_fit(run, monkeypatch):
    folder, result = run
    monkeypatch.delattr(Fitter, "run")
    reopened = load_result(folder)
    assert_same_result(reopened, result)
    assert reopened.plots == result.plots and "could not be drawn" not in reopened.html
    pd.testing.assert_frame_equal(reopened.evaluate(table(seed=2)), result.evaluate(table(seed=2)))
    with pytest.raises(AutoMLError, match=r"load_result\(folder, df\)"):
        reopened.choose("tree")


def test_with_its_table_a_reopened_result_can_fit(run):
    folder, result = run
    for reopened in (load_result(folder, table()), pickle.loads(pickle.dumps(result))):
        assert_same_result(reopened, result)
        assert (reopened.choose("tree").model.predict(table()) == result.choose("tree").model.predict(table())).all()
    with pytest.raises(AutoMLError, match="another table"):
        load_result(folder, table(seed=1))


def test_a_folder_with_no_result_says_so(run):
    with pytest.raises(AutoMLError, match=r"no saved result.*load_model.*run_dir"):
        load_result(run[1].save("model"))


class Counter(Observer):
    stores_runs = True
    runs = 0

    def started(self, run):
        self.runs += 1


def test_more_trials_go_on_and_a_finished_call_stores_nothing_again():
    counter = Counter()
    options = OPTIONS | {"run_dir": "run", "plugins": [counter]}
    select(table(), max_trials=5, **options)
    written = {path: path.stat().st_mtime_ns for path in Path("run/trials").glob("*.trial")}
    longer = select(table(), max_trials=12, **options)
    assert written.items() < {path: path.stat().st_mtime_ns for path in Path("run/trials").glob("*.trial")}.items()
    pd.testing.assert_frame_equal(board(longer), board(select(table(), max_trials=12, **OPTIONS)))
    assert_same_result(select(table(), max_trials=12, **options), longer)
    assert counter.runs == 2 and len(load_result("run").leaderboard) == 13


def test_a_larger_budget_goes_on():
    options = {"families": {"linear": {"alpha": {"low": 0.1, "high": 9.0}}}, "run_dir": "run"}
    first = select(table(), time_budget=0.001, **options)
    longer = select(table(), time_budget=600, max_trials=4, **options)
    assert first.candidate("linear").params in longer.leaderboard.params.tolist()
    assert len(longer.leaderboard) == 5


def test_a_refit_is_the_chosen_estimator_on_the_fresh_rows():
    model = select(table("regression"), families={"linear": {"alpha": 30.0}}, choose="best").model
    fresh = table("regression", rows=400, seed=1).assign(y=lambda f: 10 * f.y)
    weights = np.arange(400) % 3 / 2 + 0.5
    weights /= weights.mean()
    refitted = clone(load_model(select(table("regression"), families={"linear": {"alpha": 30.0}}).save("model")))
    with pytest.raises(NotFittedError):
        refitted.predict(fresh)
    refitted.fit(fresh[COLUMNS].to_numpy(), fresh.y, sample_weight=weights)
    expected = make_pipeline(StandardScaler(), Ridge(30.0)).fit(fresh[COLUMNS], fresh.y, ridge__sample_weight=weights)
    np.testing.assert_allclose(refitted.predict(fresh[COLUMNS].to_numpy()), expected.predict(fresh[COLUMNS]))
    low, high = refitted.predict_interval(fresh).T
    assert fresh.y.between(low, high).mean() == pytest.approx(0.9, abs=0.06)
    assert model.predict(fresh).max() < 40


def test_a_blend_works_in_cross_validation_and_learns_new_levels():
    frame = table(rows=300).assign(shop=list("xyz") * 100)
    model = select(frame, max_trials=5, resampling="holdout").model
    fresh = frame.assign(shop=np.where(frame.y == "yes", "new", frame.shop))
    assert cross_val_score(model, fresh.drop(columns="y"), fresh.y, cv=2).min() > 0.95
    _, _, scores = learning_curve(model, frame.drop(columns="y"), frame.y, train_sizes=[0.3, 1.0], cv=2)
    assert scores.min() > 0.7


def test_a_family_that_is_not_installed_is_refitted_too():
    lasso = ModelFamily("lasso", lambda task: Lasso(0.3), tasks=REGRESSION)
    model = pickle.loads(pickle.dumps(select(table("regression"), families=["lasso"], plugins=[lasso]).model))
    fresh = table("regression", seed=1)
    expected = make_pipeline(StandardScaler(), Lasso(0.3)).fit(fresh[COLUMNS], fresh.y).predict(fresh[COLUMNS])
    np.testing.assert_allclose(clone(model).fit(fresh[COLUMNS], fresh.y).predict(fresh), expected)


def test_the_estimators_take_sample_weight():
    frame = table("regression").assign(w=np.arange(150) % 4 + 0.5)
    options = {"families": ["linear"], "max_trials": 1}
    by_keyword = AutoMLRegressor(**options).fit(frame[COLUMNS].to_numpy(), frame.y, sample_weight=frame.w)
    by_column = AutoMLRegressor(weights="w", **options).fit(frame[[*COLUMNS, "w"]], frame.y)
    np.testing.assert_allclose(by_keyword.predict(frame[COLUMNS].to_numpy()), by_column.predict(frame))


def test_the_leaderboard_gives_the_cost_of_serving():
    result = select(table(rows=400), families={"lightgbm": {"n_estimators": [10, 100]}}, choose="best")
    costs = result.leaderboard.set_index("candidate")[["model_bytes", "predict_seconds"]]
    assert (costs.loc["lightgbm#2"] / costs.loc["lightgbm#1"]).tolist() == pytest.approx([10, 10], rel=0.01)
    saved = len(pickle.dumps(result.choose("lightgbm#2").model.members_))
    assert costs.model_bytes["lightgbm#2"] == pytest.approx(saved, rel=0.3)


@pytest.mark.parametrize("scale", [1, 10])
def test_a_refitted_quantile_holds_its_level_when_the_errors_grow(scale):
    quantile = {"name": "quantile", "level": 0.9}
    model = select(table("regression", rows=400), metric=quantile, families={"tree": {"max_depth": 3}}).model
    fresh, test = (table("regression", rows=2000, seed=seed).assign(y=lambda f: scale * f.y) for seed in (1, 2))
    refitted = clone(model).fit(fresh[COLUMNS], fresh.y)
    assert (test.y < refitted.predict(test)).mean() == pytest.approx(0.9, abs=0.04)
