"""scikit-learn's settings, estimators and metric functions, and Optuna's samplers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from optuna.samplers import BruteForceSampler, GridSampler
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from support import select, table
from test_families import plain_task

from automl_core import load_model
from automl_core.api.registry import Registry
from automl_core.evaluation.metrics import make_scorer

QUICK = {"resampling": "holdout", "n_jobs": 1}


def make_mixed_dataset():
    return table("regression").assign(shade=np.tile(list("xyz"), 50))


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_predict_ignores_transform_output_for_built_in_families(output):
    pytest.importorskip(output)
    frame = make_mixed_dataset()
    families = {"linear": {"alpha": 1.0}, "lightgbm": {"n_estimators": 10}}
    model = select(frame, families=families, **QUICK).model
    expected = model.predict(frame)
    with sklearn.config_context(transform_output=output):
        configured = select(frame, families=families, **QUICK).model
        for other in (model, configured):
            np.testing.assert_allclose(other.predict(frame), expected)
            assert other.predict_interval(frame).shape == (150, 2)
        assert clone(model).fit(frame.drop(columns="y"), frame.y).score(frame, frame.y) > 0.5
    np.testing.assert_allclose(configured.predict(frame), expected)


@pytest.mark.parametrize(("at_fit", "at_predict"), [("default", "pandas"), ("pandas", "default"), ("polars", "pandas")])
def test_predict_runs_a_pipeline_under_its_fits_transform_output(at_fit, at_predict, tmp_path):
    pytest.importorskip("polars")
    frame = make_mixed_dataset()
    if at_fit == "default":  # a sparse output cannot be a frame
        steps = [make_column_transformer((OneHotEncoder(), ["shade"]), remainder="passthrough")]
    else:  # the second step needs column names
        steps = [make_column_transformer((StandardScaler(), ["a", "b"]), verbose_feature_names_out=False)]
        steps.append(make_column_transformer(("passthrough", ["a"])))
    with sklearn.config_context(transform_output=at_fit):
        expected = make_pipeline(*steps, Ridge()).fit(frame.drop(columns="y"), frame.y).predict(frame.drop(columns="y"))
        select(frame, families=[make_pipeline(*steps, Ridge())], choose="best", **QUICK).save(tmp_path / "model")
    with sklearn.config_context(transform_output=at_predict):
        np.testing.assert_allclose(load_model(tmp_path / "model", allow_pickle=True).predict(frame), expected)


@pytest.mark.parametrize("wrap", [lambda svc: svc, make_pipeline])
def test_select_model_reads_one_vs_one_classifiers(wrap):
    iris = load_iris(as_frame=True).frame
    result = select(
        iris, "target", families={"svc": wrap(SVC(decision_function_shape="ovo"))}, metric="accuracy", **QUICK
    )
    assert result.candidate("svc").score > 0.9
    assert result.model.score(iris, iris.target) > 0.95


class CentroidClassifier(ClassifierMixin, BaseEstimator):
    """It has no `classes_`."""

    def fit(self, X, y):
        self.centroids_ = pd.DataFrame(X).groupby(y).mean()
        return self

    def predict(self, X):
        return self.centroids_.index.to_numpy()[metrics.pairwise_distances_argmin(X, self.centroids_.to_numpy())]


@pytest.mark.parametrize("estimator", [CentroidClassifier(), make_pipeline(StandardScaler(), CentroidClassifier())])
def test_select_model_takes_a_classifier_without_classes(estimator):
    frame = table()
    result = select(frame, families={"own": estimator}, metric="accuracy", threshold=0.5, choose="best", **QUICK)
    X = StandardScaler().fit_transform(frame.drop(columns="y"))
    assert list(result.model.predict(frame)) == list(CentroidClassifier().fit(X, frame.y.to_numpy()).predict(X))


def test_grid_sampler_evaluates_each_point_once():
    sampler = partial(GridSampler, {"alpha": [0.5, 2.0, 8.0], "max_depth": [1, 3]})
    result = select(table("regression"), families=["linear", "tree"], sampler=sampler, max_trials=20, **QUICK)
    expected = [{"alpha": 0.5}, {"alpha": 2.0}, {"alpha": 8.0}, {"max_depth": 1}, {"max_depth": 3}]
    assert sorted(result.leaderboard.query("label != 'baseline'").params, key=str) == expected


@pytest.mark.filterwarnings("ignore:BruteForceSampler is experimental")
def test_select_model_survives_a_sampler_that_stops_its_study():
    class StoppingSampler(BruteForceSampler):
        def after_trial(self, study, trial, state, values):
            study.stop()

    families = {"tree": {"max_depth": {"low": 1, "high": 300}}}
    result = select(table("regression"), families=families, sampler=StoppingSampler, max_trials=4, **QUICK)
    assert (result.leaderboard.label == "tree").sum() == 4


@pytest.mark.parametrize(
    ("function", "direction", "expected"),
    [
        (metrics.root_mean_squared_log_error, "minimize", ("squared_log", None)),
        (metrics.mean_squared_log_error, "minimize", ("squared_log", None)),
        (lambda truth, prediction: -abs(truth - prediction).sum(), "maximize", ("absolute", None)),
        (metrics.d2_absolute_error_score, "maximize", ("absolute", None)),
        (metrics.mean_absolute_percentage_error, "minimize", ("mape", None)),
        (metrics.mean_poisson_deviance, "minimize", ("poisson", 1)),
        (metrics.mean_gamma_deviance, "minimize", ("gamma", 2)),
        (partial(metrics.mean_tweedie_deviance, power=1.2), "minimize", ("tweedie", 1.2)),
        (partial(metrics.mean_pinball_loss, alpha=0.9), "minimize", ("quantile", 0.9)),
        (metrics.mean_absolute_error, "maximize", None),
        (metrics.median_absolute_error, "minimize", None),
        (metrics.root_mean_squared_error, "minimize", None),
    ],
)
def test_make_scorer_adopts_only_an_equivalent_loss(function, direction, expected):
    loss = make_scorer((function, direction), plain_task("regression"), Registry()).metric.loss
    assert (loss and (loss.name, loss.setting)) == expected


def test_select_model_scores_the_rmsle_function_like_the_name():
    frame = table("regression", rows=300)
    frame["y"] = np.exp(frame.y - 15)
    function = (metrics.root_mean_squared_log_error, "minimize")
    options = {"families": {"lightgbm": {"n_estimators": 40}}, **QUICK}
    by_function, by_name = (select(frame, metric=metric, **options) for metric in (function, "rmsle"))
    assert by_function.best.score == pytest.approx(by_name.best.score)
    refitted = clone(by_function.model).fit(frame.drop(columns="y"), frame.y)
    assert function[0](frame.y, refitted.predict(frame)) < by_name.best.score
