"""What is scored is what is delivered, and the user's estimators behave as they do in scikit-learn."""

import importlib
import threading
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import sklearn
import yaml
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support import board, select, table
from threadpoolctl import threadpool_info, threadpool_limits

from automl_core import AutoMLError, select_model
from automl_core.api import Fold, ModelFamily, Observer, Range
from automl_core.evaluation.folds import FoldCache, ViewedFold

FOLDS = KFold(3)
COLUMNS = list("abcd")


def test_workers_run_a_module_as_it_was_reloaded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    frame = table("regression")
    for column, body in (("a", "X[['a']]"), ("d", "X[['d']] + 0")):
        Path("edited.py").write_text(f"def pick(X):\n    return {body}\n")
        importlib.invalidate_caches()
        module = importlib.reload(importlib.import_module("edited"))
        pipeline = make_pipeline(FunctionTransformer(module.pick), LinearRegression())
        result = select(frame, families={"own": pipeline}, resampling=FOLDS, metric="r2", n_jobs=1)
        expected = cross_val_score(LinearRegression(), frame[[column]], frame.y, cv=FOLDS)
        assert result.candidate("own").fold_scores == pytest.approx(expected)


@pytest.mark.parametrize(
    "changed",
    [
        ModelFamily("mine", lambda task, **params: DecisionTreeRegressor(max_depth=2)),
        ModelFamily("mine", lambda task, **params: Ridge(**params), {"alpha": Range(5.0, 9.0)}),
    ],
)
def test_a_run_folder_refuses_a_family_that_has_changed(changed):
    first = ModelFamily("mine", lambda task, **params: Ridge(**params), {"alpha": Range(0.1, 1.0)})
    select(table("regression"), families=["mine"], plugins=[first], max_trials=1, run_dir="run")
    with pytest.raises(AutoMLError, match="other code or settings"):
        select(table("regression"), families=["mine"], plugins=[changed], max_trials=1, run_dir="run")


def test_two_lambdas_in_a_grid_are_two_candidates():
    pipeline = make_pipeline(FunctionTransformer(), LinearRegression())
    functions = [lambda X: X[["a"]], lambda X: X[["d"]]]
    result = select(table("regression"), families={"own": {"family": pipeline, "functiontransformer__func": functions}})
    assert result.leaderboard.query("label == 'own'").score.nunique() == 2
    assert len(result.studies["own"].trials) == 2


def test_a_tuple_comes_back_from_a_recipe_as_a_fixed_value():
    network = MLPRegressor(max_iter=2)
    first = select(table("regression"), families={"net": {"family": network, "hidden_layer_sizes": (3, 2)}})
    stored = yaml.safe_load(first.recipe())["families"]["net"]
    again = select(table("regression"), families={"net": stored | {"family": network}})
    assert again.candidate("net").params == {"hidden_layer_sizes": (3, 2)}


def test_the_recipe_of_a_choice_makes_that_model():
    frame = table("regression")
    tree = select(frame, families=["linear", "tree"]).choose("tree")
    recipe = yaml.safe_load(tree.recipe())
    again = select_model(frame, **{name: value for name, value in recipe.items() if name != "version"})
    np.testing.assert_allclose(again.model.predict(frame), tree.model.predict(frame))


def test_the_scale_of_weights_and_rows_without_weight_change_nothing():
    frame = table("regression").assign(w=np.arange(150) % 3 + 1.0)
    ghosts = table("regression", rows=40, seed=1).assign(w=0.0, y=-9999.0)
    options = {"weights": "w", "families": ["linear", "kernel"], "max_trials": 2, "resampling": "holdout"}
    plain = select(frame, **options)
    for other in (frame.assign(w=frame.w / 2**20), pd.concat([frame, ghosts])):
        result = select(other, **options)
        assert result.estimate.value == pytest.approx(plain.estimate.value)
        np.testing.assert_allclose(result.model.predict_interval(frame), plain.model.predict_interval(frame))


def test_a_target_that_is_never_negative_is_never_predicted_so():
    frame = table("regression").assign(y=lambda f: np.maximum(f.y - 20, 0))
    result = select(frame, families=["linear"], max_trials=1)
    assert result.model.predict(frame).min() == result.model.predict_interval(frame).min() == 0
    assert result.predictions("linear").prediction.min() == 0


def test_a_stack_a_frozen_model_and_a_vote_score_as_in_cross_val_score():
    frame = table("regression").assign(w=np.arange(150) % 4 + 0.5)
    X = frame[COLUMNS]
    trees = [("deep", DecisionTreeRegressor(max_depth=3, random_state=0)), ("line", LinearRegression())]
    frozen = FrozenEstimator(LinearRegression().fit(X, frame.y))
    families = {"stack": StackingRegressor(trees, LinearRegression(), cv=3), "frozen": frozen}
    result = select(frame.drop(columns="w"), families=families, resampling=FOLDS, metric="r2")
    for label, estimator in families.items():
        assert result.candidate(label).fold_scores == pytest.approx(cross_val_score(estimator, X, frame.y, cv=FOLDS))

    vote = VotingRegressor(trees)
    weighted = select(frame, families={"vote": vote}, weights="w", resampling=FOLDS).predictions("vote").prediction
    train, test = next(FOLDS.split(X))
    expected = clone(vote).fit(X.iloc[train], frame.y[train], sample_weight=frame.w[train]).predict(X.iloc[test])
    np.testing.assert_allclose(weighted[test], expected)


def test_workers_follow_scikit_learns_configuration():
    by_name = make_column_transformer(("passthrough", ["a"]))
    with sklearn.config_context(transform_output="pandas"):
        result = select(table("regression"), families=[make_pipeline(StandardScaler(), by_name, Ridge())])
        assert result.beats_baseline and len(result.model.predict(table())) == 150


def test_pairs_of_rows_are_a_resampling():
    frame = table("regression")
    pairs = select(frame, families=["linear"], resampling=list(FOLDS.split(frame)))
    pd.testing.assert_frame_equal(board(pairs), board(select(frame, families=["linear"], resampling=FOLDS)))


def test_a_target_may_be_given_beside_the_table():
    frame = table()
    named = select(frame, families=["linear"])
    for X, y in [(frame[COLUMNS], frame.y), (frame[COLUMNS].to_numpy(), frame.y.tolist()), (frame, frame.y)]:
        assert select(X, y, families=["linear"]).estimate == named.estimate
    with pytest.raises(AutoMLError, match="one value for each row"):
        select(frame[COLUMNS], frame.y[:9])


def test_a_sampler_draws_the_trials_and_studies_hold_their_real_values():
    grid = {"alpha": [0.5, 2.0, 8.0], "fit_intercept": [True]}
    families = {"linear": {"alpha": {"low": 0.1, "high": 10.0}, "fit_intercept": [True, False]}}
    result = select(
        table("regression"), families=families, max_trials=3, sampler=lambda seed: FixedAlphas(grid["alpha"])
    )
    study = result.studies["linear"]
    assert [trial.params["alpha"] for trial in study.trials] == grid["alpha"]
    assert study.best_value == result.candidate("linear").score
    assert study.best_params == result.candidate("linear").params
    with pytest.raises(AutoMLError, match="takes `seed`"):
        select(table(), sampler=optuna.samplers.RandomSampler())


class FixedAlphas(optuna.samplers.RandomSampler):
    def __init__(self, alphas):
        super().__init__(0)
        self.alphas = alphas

    def sample_independent(self, study, trial, name, distribution):
        return self.alphas[trial.number] if name == "alpha" else True


def test_calls_from_several_threads_leave_blas_as_it_was():
    model = select(table(), families=["linear"]).model
    with threadpool_limits(2):
        before = threadpool_info()
        threads = [threading.Thread(target=lambda: [model.predict(table()) for _ in range(20)]) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert threadpool_info() == before


def test_an_observer_that_raises_while_it_is_asked_for_its_time_is_a_finding():
    class Faulty(Observer):
        def seconds_needed(self):
            raise RuntimeError("oops")

    with pytest.warns(UserWarning, match="oops"):
        result = select(table(), families={"linear": {"alpha": 1.0}}, plugins=[Faulty()], time_budget=30)
    assert any("oops" in finding for finding in result.findings)


def test_the_cache_of_views_counts_frames():
    cache = FoldCache(most_bytes=10_000_000)
    made = []

    def viewed():
        made.append(pd.DataFrame(np.zeros((250_000, 1))))
        return ViewedFold(None, Fold(made[-1], np.zeros(1), None, None, made[-1][:1]))

    for key in (0, 1, 2, 2, 0):
        cache.get(key, viewed)
    assert len(made) == 4 and cache.nbytes <= 10_000_000


@pytest.mark.parametrize("name", ["run.json", "done", "trials/000000.trial", "trials/000000.models"])
@pytest.mark.parametrize("content", [b'{"format": 2}', b"\x80\x04"])
def test_a_damaged_file_in_a_run_folder_is_named(name, content, finished_run):
    Path(finished_run, name).write_bytes(content)
    with pytest.raises(AutoMLError, match=Path(name).name):
        select(table(), families=["linear"], max_trials=1, run_dir=finished_run)


@pytest.fixture(scope="module")
def a_run_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    select(table(), families=["linear"], max_trials=1, run_dir=folder)
    return folder


@pytest.fixture
def finished_run(a_run_folder):
    import shutil

    return shutil.copytree(a_run_folder, "run")
