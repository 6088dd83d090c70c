"""Scores against independent answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedStratifiedKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from support import select, table

from automl_core import AutoMLError, bootstrap

SCORING = {
    "binary": [
        "neg_log_loss",
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "average_precision",
        "f1",
        "precision",
        "recall",
        "neg_brier_score",
    ],
    "multiclass": [
        "neg_log_loss",
        "accuracy",
        "balanced_accuracy",
        "roc_auc_ovr",
        "f1_macro",
        "precision_macro",
        "recall_macro",
        "neg_brier_score",
    ],
    "regression": [
        "neg_root_mean_squared_error",
        "neg_mean_squared_error",
        "neg_mean_absolute_error",
        "neg_root_mean_squared_log_error",
        "r2",
    ],
}
OURS = {
    "neg_brier_score": "brier",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
    "neg_root_mean_squared_log_error": "rmsle",
}


@pytest.mark.parametrize(("kind", "scoring"), [(kind, name) for kind, names in SCORING.items() for name in names])
def test_fold_scores_equal_scikit_learns(kind, scoring):
    frame, folds = table(kind), KFold(4, shuffle=True, random_state=1)
    frame["y"] = (frame.y == "yes").astype(int) if kind == "binary" else frame.y
    metric = OURS.get(scoring, scoring.removeprefix("neg_").removesuffix("_macro").removesuffix("_ovr"))
    model = Ridge(2.0) if kind == "regression" else LogisticRegression(alpha=2)
    result = select(frame, metric=metric, resampling=folds, families={"linear": {"alpha": 2.0}})
    expected = cross_val_score(
        make_pipeline(StandardScaler(), model), frame[list("abcd")], frame.y, cv=folds, scoring=scoring
    )
    expected = -expected if scoring.startswith("neg_") else expected
    assert result.candidate("linear").fold_scores == pytest.approx(expected, rel=1e-5)
    assert result.candidate("linear").score == pytest.approx(expected.mean(), rel=1e-5)


def test_named_kfold_is_scikit_learns_and_the_error_is_nadeau_and_bengios():
    frame = table()
    result = select(
        frame,
        metric="accuracy",
        families={"knn": {"n_neighbors": 5}},
        resampling={"name": "kfold", "folds": 5, "repeats": 3},
    )
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    expected = cross_val_score(
        make_pipeline(StandardScaler(), KNeighborsClassifier()), frame[list("abcd")], frame.y, cv=folds
    )
    assert result.best.fold_scores == pytest.approx(expected)
    assert result.leaderboard.se[0] == pytest.approx(np.sqrt((1 / 15 + 1 / 4) * expected.var(ddof=1)))


def test_weights_reach_the_fit_and_the_score():
    frame, folds = table("regression").assign(w=np.arange(150) % 4 + 0.5), KFold(3)
    result = select(
        frame,
        weights="w",
        resampling=folds,
        families={"ols": make_pipeline(LinearRegression()), "knn": {"n_neighbors": 3}},
    )
    for score, (train, test) in zip(result.candidate("ols").fold_scores, folds.split(frame), strict=True):
        train, test = frame.iloc[train], frame.iloc[test]
        fitted = LinearRegression().fit(train[list("abcd")], train.y, train.w)
        assert score == pytest.approx(
            metrics.root_mean_squared_error(test.y, fitted.predict(test[list("abcd")]), sample_weight=test.w)
        )
    assert result.leaderboard.set_index("label").weighted.to_dict() == {"ols": True, "knn": False, "baseline": True}
    assert any("'knn' takes no weights" in finding for finding in result.findings)


def test_leave_one_out_gives_the_textbook_figures(examples):
    auto = pd.read_csv(examples / "auto.csv")[["mpg", "horsepower"]]
    families = {str(d): make_pipeline(StandardScaler(), PolynomialFeatures(d), LinearRegression()) for d in range(1, 6)}
    result = select(auto, "mpg", metric="mse", resampling="loo", families=families, choose="simplest")
    scores = [result.candidate(label).score for label in families]
    assert scores == pytest.approx([24.23151, 19.24821, 19.33498, 19.42443, 19.03321], abs=1e-5)
    assert result.members[0][1].label == "2"


def test_closed_form_leave_one_out_equals_brute_force():
    frame = table("regression", rows=40)
    result = select(frame, metric="mse", resampling="loo", families={"linear": {"alpha": [0.1, 30.0]}})
    X = StandardScaler().fit_transform(frame[list("abcd")])
    for row in result.leaderboard.query("label == 'linear'").itertuples():
        expected = cross_val_predict(Ridge(row.params["alpha"]), X, frame.y, cv=LeaveOneOut())
        assert result.predictions(row).prediction.to_numpy() == pytest.approx(expected)
    assert result.predictions("baseline").prediction.to_numpy() == pytest.approx((frame.y.sum() - frame.y) / 39)


@pytest.mark.parametrize(
    ("family", "model"),
    [("random_forest", RandomForestRegressor()), ("gradient_boosting", GradientBoostingRegressor())],
)
def test_each_listed_size_equals_a_model_fitted_to_it(family, model):
    frame, folds = table("regression"), KFold(3)
    result = select(frame, resampling=folds, families={family: {"n_estimators": [3, 10, 25]}})
    rows = result.leaderboard.query("label != 'baseline'")
    assert sorted(params["n_estimators"] for params in rows.params) == [3, 10, 25]
    for row in rows.itertuples():
        expected = cross_val_predict(
            clone(model).set_params(random_state=0, **row.params), frame[list("abcd")], frame.y, cv=folds
        )
        assert result.predictions(row).prediction.to_numpy() == pytest.approx(expected)


def test_a_lightgbm_stage_equals_lightgbms_own_model():
    from lightgbm import LGBMClassifier

    frame, folds = table("multiclass", rows=300), KFold(3)
    result = select(frame, resampling=folds, families={"lightgbm": {"n_estimators": [5, 20], "max_depth": 3}})
    for row in result.leaderboard.query("label != 'baseline'").itertuples():
        own = LGBMClassifier(verbosity=-1, n_jobs=1, max_delta_step=5, **row.params)
        expected = cross_val_predict(
            own, frame[list("abcd")].astype("float32"), frame.y, cv=folds, method="predict_proba"
        )
        assert result.predictions(row).filter(like="probability").to_numpy() == pytest.approx(expected, abs=1e-6)


def test_out_of_bag_agrees_with_scikit_learn():
    frame = table()
    X = frame[list("abcd")].to_numpy("float32")
    result = select(frame, metric="accuracy", resampling="oob", families={"random_forest": {"n_estimators": [40, 90]}})
    for row in result.leaderboard.query("label != 'baseline'").itertuples():
        forest = RandomForestClassifier(oob_score=True, random_state=0, **row.params).fit(X, frame.y)
        assert row.score == pytest.approx(forest.oob_score_)
        left_out = [np.setdiff1d(np.arange(150), drawn) for drawn in forest.estimators_samples_]
        own = [
            tree.score(X[rows], frame.y[rows] == "yes") for tree, rows in zip(forest.estimators_, left_out, strict=True)
        ]
        assert row.member_score == pytest.approx(np.mean(own))


def test_bagging_takes_any_base_estimator_out_of_bag():
    frame = table("regression")
    settings = {"estimator": Ridge(), "n_estimators": 40, "max_features": 0.75}
    result = select(frame, metric="r2", resampling="oob", families={"bagging": settings})
    bag = BaggingRegressor(oob_score=True, random_state=0, **settings).fit(
        StandardScaler().fit_transform(frame[list("abcd")]), frame.y
    )
    assert result.candidate("bagging").score == pytest.approx(bag.oob_score_)


def test_632_plus_sees_through_a_nearest_neighbour_on_noise():
    """Efron and Tibshirani's example: the apparent error is 0, .632 gives about 0.316, and the truth is 0.5."""
    frame = table(rows=300).assign(y=np.arange(300) % 2)
    result = select(frame, metric="accuracy", resampling="bootstrap", families={"knn": {"n_neighbors": 1}})
    scores = result.choose("knn").bootstrap_scores
    assert scores["apparent"] == 1 and scores["no_information"] == pytest.approx(0.5)
    assert scores[".632"] == pytest.approx(0.368 + 0.632 * scores["left_out"])
    assert scores[".632+"] == pytest.approx(0.5, abs=0.06)


def test_a_function_is_a_metric():
    frame, folds = table(), KFold(3)
    result = select(
        frame, metric=(metrics.matthews_corrcoef, "maximize"), resampling=folds, families={"knn": {"n_neighbors": 5}}
    )
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    expected = cross_val_score(model, frame[list("abcd")], frame.y, cv=folds, scoring="matthews_corrcoef")
    assert result.best.fold_scores == pytest.approx(expected)
    assert result.estimate.metric == "matthews_corrcoef"


def test_the_bootstrap_of_the_portfolio(examples):
    def weight(frame):
        cov = frame[["X", "Y"]].cov().to_numpy()
        return (cov[1, 1] - cov[0, 1]) / (cov[0, 0] + cov[1, 1] - 2 * cov[0, 1])

    found = bootstrap(pd.read_csv(examples / "portfolio.csv"), weight, n_resamples=1000, seed=1)
    assert found.estimate == pytest.approx(0.5758, abs=1e-4)
    assert found.se == pytest.approx(0.09, abs=0.01)


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series])
def test_the_bootstrap_of_a_mean(kind):
    values = np.random.default_rng(0).exponential(size=80)
    data, seen = kind(values), set()
    found = bootstrap(data, lambda sample: seen.add(type(sample)) or np.mean(sample), n_resamples=3000)
    assert seen == {type(data)}
    assert found.se == pytest.approx(values.std() / 80**0.5, rel=0.05)
    assert found.low < found.estimate < found.high and found.bias == found.mean - found.estimate
    with pytest.raises(AutoMLError, match="2 rows"):
        bootstrap(kind(values[:1]), np.mean)
