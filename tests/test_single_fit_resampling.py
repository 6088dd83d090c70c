"""`oob` and `loo` from a single fit, against brute force."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import select, table

from automl_core import AutoMLError

COLUMNS = list("abcd")


def select_out_of_bag(frame, families, **options):
    return select(frame, resampling="oob", families=families, n_jobs=1, choose="best", **options)


def get_predictions(result, row):
    predictions = result.predictions(row)
    probabilities = predictions.filter(like="probability")
    return probabilities.to_numpy() if probabilities.shape[1] else predictions.prediction.to_numpy()


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize(
    ("family", "reference", "params", "kind", "is_weighted"),
    [
        ("bagging", BaggingRegressor, {"max_features": 0.75}, "regression", False),
        ("bagging", BaggingRegressor, {"estimator": KNeighborsRegressor(1)}, "regression", True),
        ("bagging", BaggingClassifier, {"max_samples": 0.6}, "multiclass", True),
        ("bagging", BaggingClassifier, {"estimator": SVC()}, "binary", False),
        ("random_forest", RandomForestRegressor, {}, "regression", True),
        ("random_forest", RandomForestClassifier, {}, "multiclass", False),
        ("extra_trees", ExtraTreesRegressor, {}, "regression", False),
        ("extra_trees", ExtraTreesClassifier, {}, "binary", True),
    ],
)
def test_out_of_bag_equals_a_plain_fit_at_each_size(family, reference, params, kind, is_weighted):
    frame = table(kind, rows=60)
    weights = np.tile([0.75, 1.25], 30) if is_weighted else None
    options = {"weights": "w"} if is_weighted else {}
    # The first size makes the ensemble warm start twice.
    families = {family: params | {"n_estimators": [2, 30, 40]}}
    result = select_out_of_bag(frame.assign(w=weights) if is_weighted else frame, families, **options)
    X = StandardScaler().fit_transform(frame[COLUMNS]) if family == "bagging" else frame[COLUMNS].to_numpy("float32")
    rows = [row for row in result.leaderboard.query("label == @family").itertuples() if row.params["n_estimators"] > 2]
    assert len(rows) == 2
    for row in rows:
        expected = reference(oob_score=True, random_state=0, **row.params).fit(X, frame.y, sample_weight=weights)
        attribute = "oob_prediction_" if kind == "regression" else "oob_decision_function_"
        np.testing.assert_allclose(get_predictions(result, row), getattr(expected, attribute), atol=1e-6)
    delivered = result.choose(rows[0]).model.members_[0][1].estimator
    expected = reference(random_state=0, **rows[0].params).fit(X, frame.y, sample_weight=weights)
    np.testing.assert_array_equal(delivered.estimators_samples_, expected.estimators_samples_)
    np.testing.assert_array_equal(delivered.predict(X + 0.1), expected.predict(X + 0.1))


def test_out_of_bag_scores_tuned_bagging_on_noise_near_its_deviation():
    frame = table("regression", rows=200).assign(y=np.random.default_rng(1).normal(size=200))
    result = select_out_of_bag(frame, ["bagging"], max_trials=1)
    assert 1.0 < result.candidate("bagging").score / frame.y.std() < 1.2


def test_out_of_bag_scores_rows_that_class_weight_makes_heavy():
    frame = table(rows=200)
    frame["y"] = frame.a > frame.a.quantile(0.95)
    families = {"random_forest": {"class_weight": "balanced", "n_estimators": 30}}
    assert select_out_of_bag(frame, families, metric="roc_auc").candidate("random_forest").score > 0.95


def test_out_of_bag_extra_trees_refit_with_bootstrap():
    frame = table("regression", rows=60)
    model = select_out_of_bag(frame, {"extra_trees": {"n_estimators": 20}}).model
    refitted = clone(model).fit(frame[COLUMNS], frame.y)
    np.testing.assert_allclose(refitted.predict(frame), model.predict(frame))


def test_out_of_bag_rejects_members_that_train_on_every_row():
    with pytest.raises(AutoMLError, match="Set bootstrap=True"):
        select_out_of_bag(table(rows=60), {"random_forest": {"bootstrap": False, "n_estimators": 5}})


@pytest.mark.parametrize("params", [{"positive": True}, {"solver": "lsqr", "max_iter": 1}, {"alpha": 0.0}])
def test_leave_one_out_equals_refits_for_any_ridge(params):
    frame = table("regression", rows=40)
    frame["a"] *= -1
    result = select(frame, resampling="loo", families={"linear": params}, n_jobs=1)
    X = StandardScaler().fit_transform(frame[COLUMNS])
    expected = cross_val_predict(Ridge(**params), X, frame.y, cv=LeaveOneOut())
    np.testing.assert_allclose(get_predictions(result, "linear"), expected, rtol=1e-5)


@pytest.mark.parametrize(("row_count", "is_weighted"), [(40, False), (41, False), (41, True)])
def test_leave_one_out_baseline_equals_refitted_medians(row_count, is_weighted):
    frame = table("regression", rows=row_count)
    frame["y"] = np.exp(frame.y / 2)
    weights = np.random.default_rng(0).uniform(0.9, 1.1, row_count) if is_weighted else None
    options = {"weights": "w"} if is_weighted else {}
    dataset = frame.assign(w=weights) if is_weighted else frame
    result = select(dataset, resampling="loo", metric="mae", families={"linear": {"alpha": 1.0}}, n_jobs=1, **options)
    median = DummyRegressor(strategy="median")
    expected = cross_val_predict(median, frame[COLUMNS], frame.y, cv=LeaveOneOut(), params={"sample_weight": weights})
    np.testing.assert_allclose(get_predictions(result, "baseline"), expected)
