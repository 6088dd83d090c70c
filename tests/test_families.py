"""The built-in families under losses, constraints, weights and their libraries' own parameters."""

import pickle
from dataclasses import replace
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.optimize import lsq_linear
from sklearn.base import clone
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, QuantileRegressor, Ridge
from support import select, table

from automl_core import AutoMLError
from automl_core.api import Fold, Loss, predict_with
from automl_core.api.registry import Registry
from automl_core.options import Options
from automl_core.persistence.archive import pack
from automl_core.table.prepare import prepare
from automl_plugins.metrics.values import metrics, quantile

FAMILIES = {family.name: family for family in Registry().all("family")}
BOOSTERS = ["lightgbm", "xgboost", "catboost"]
QUICK = {
    "lightgbm": {"n_estimators": 60, "num_leaves": 6},
    "xgboost": {"n_estimators": 60, "max_depth": 3, "learning_rate": 0.1},
    "catboost": {"n_estimators": 50, "max_depth": 3, "learning_rate": 0.2, "border_count": 32},
    "gradient_boosting": {"n_estimators": 40, "max_depth": 2, "learning_rate": 0.2},
    "mlp": {"n_estimators": 15, "width": 24, "learning_rate": 0.01},
    "kernel": {"steps": 8, "batch": 200},
    "tree": {"min_samples_leaf": 30, "pruning": 1e-3},
    "random_forest": {"n_estimators": 5},
    "extra_trees": {"n_estimators": 5},
}


def costly_shortage(truth, prediction):
    return np.where(truth > prediction, 4.0, 1.0) * np.abs(truth - prediction)


def cubed_ratio(truth, prediction):
    return (truth / prediction) ** 3 + 3 * np.log(prediction)


LOSSES = {metric.name: metric.loss for metric in metrics() if metric.loss} | {
    "quantile": quantile(0.9).loss,
    "own": Loss(costly_shortage),
    "own positive": Loss(cubed_ratio, positive=True),
}


@cache
def plain_task(kind):
    return prepare(table(kind), "y", Options.parse({})).task


def build(name, kind="regression", y=None, loss=None, monotone=None, **params):
    """An unfitted estimator, as the search makes one."""
    if name == "catboost":
        pytest.importorskip("catboost", reason="the catboost extra is not installed")
    task = replace(plain_task(kind), loss=loss, positive=params.pop("positive", 1))
    if y is not None:
        task = replace(task, y=y)
    if monotone is not None:
        schema = pickle.loads(pickle.dumps(task.schema))
        schema.columns = [replace(column, monotone=1) for column in schema.columns]
        task = replace(task, schema=schema)
    estimator = FAMILIES[name].estimator(task, QUICK.get(name, {}) | params)
    if monotone is not None:
        FAMILIES[name].constrain(estimator, np.array(monotone))
    return estimator


def amounts(rows, seed):
    """Gamma noise about a mean that is log-linear, so that each loss has its own best multiple of that mean."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3)).astype(np.float32)
    mean = 50 * np.exp(0.3 * X[:, 0] - 0.2 * X[:, 1]).astype(float)
    return X, mean * random.gamma(4, 1 / 4, rows), mean


X, Y, MEAN = amounts(800, seed=0)
X_NEW, Y_NEW, MEAN_NEW = amounts(4000, seed=1)
LABELS = np.where(Y > 70, "bad", "good")


@pytest.mark.parametrize(
    ("name", "loss"),
    [(name, loss) for name, family in FAMILIES.items() for loss in LOSSES if family.trains_on(LOSSES[loss])],
)
def test_a_family_gets_near_the_least_of_a_loss_that_it_trains_on(name, loss):
    loss = LOSSES[loss]
    least = min(loss.each(Y_NEW, factor * MEAN_NEW).mean() for factor in np.linspace(0.4, 2, 33))
    constant = min(loss.each(Y_NEW, np.full(4000, level)).mean() for level in np.linspace(20, 120, 51))
    found = loss.each(Y_NEW, build(name, y=Y, loss=loss).fit(X, Y).predict(X_NEW)).mean()
    # The cubed ratio hangs on a few rows, so models overfit it.
    assert (found - least) / (constant - least) < (0.75 if loss.each is cubed_ratio else 0.4)


@pytest.mark.parametrize("name", ["lightgbm", "mlp", "linear", "kernel"])
@pytest.mark.parametrize("loss", ["tweedie", "quantile", "mape", "rmsle"])
def test_a_model_of_a_built_in_loss_is_plain_data_and_fits_again(name, loss):
    model = build(name, loss=LOSSES[loss]).fit(X[:100], Y[:100])
    expected = model.predict(X_NEW)
    assert not pack(model).pickled
    again = clone(pickle.loads(pickle.dumps(model))).fit(X[:100], Y[:100])
    np.testing.assert_array_equal(again.predict(X_NEW), expected)


@pytest.mark.parametrize(
    ("loss", "reference"), [("poisson", PoissonRegressor), ("gamma", GammaRegressor), ("quantile", QuantileRegressor)]
)
def test_linear_finds_scikit_learns_coefficients(loss, reference):
    weights = np.arange(800) % 3 + 1.0
    settings = {"quantile": 0.9} if loss == "quantile" else {"tol": 1e-8}
    expected = reference(alpha=0, **settings).fit(X.astype(float), Y, weights)
    found = build("linear", loss=LOSSES[loss], alpha=0).fit(X, Y, weights)
    close = 0.1 if loss == "quantile" else 1e-4
    np.testing.assert_allclose([*found.coef_, found.intercept_], [*expected.coef_, expected.intercept_], atol=close)


@pytest.mark.parametrize("loss", ["mae", "rmsle"])
def test_linear_stays_ridge(loss):
    assert type(build("linear", loss=LOSSES[loss])) is Ridge


def test_bounded_coefficients_are_the_constrained_optimum():
    design = np.vstack([np.column_stack([X, np.ones(800)]), np.sqrt(30) * np.eye(3, 4)])
    expected = lsq_linear(design, np.append(Y, np.zeros(3)), ([0, 0, -np.inf, -np.inf], np.inf), method="bvls").x
    found = build("linear", monotone=[1, 1, 0], alpha=30).fit(X, Y)
    assert found.coef_[1] == 0
    np.testing.assert_allclose([*found.coef_, found.intercept_], expected, atol=1e-3)

    free = LogisticRegression(alpha=10, tol=1e-8).fit(X.astype(float), LABELS)
    found = build("linear", "binary", monotone=[-1, 1, 0], C=0.1).fit(X, LABELS)
    np.testing.assert_allclose(found.coef_, free.coef_, atol=1e-3)
    np.testing.assert_allclose(found.predict_proba(X), free.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("loss", ["squared", "binary", "mae", "quantile", "mape", "poisson", "own"])
@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.constrain])
def test_constraints_hold_on_a_grid_against_the_data(name, loss):
    y = Y[:300] * np.exp(0.6 * np.sin(3 * X[:300, 0]) + 0.6 * np.sin(3 * X[:300, 1]) + 0.4 * X[:300, 2] ** 2)
    params = {"mlp": {"activation": "smooth", "muon": 0.03}, "lightgbm": {"squash": "sqrt"}}.get(name, {})
    if loss == "binary":
        model = build(name, "binary", monotone=[1, -1, 0], **params).fit(X[:300], y > np.median(y))
    else:
        model = build(name, y=y, loss=LOSSES.get(loss), monotone=[1, -1, 0], **params).fit(X[:300], y)
    moved = False
    for column, direction in ((0, 1), (1, -1)):
        grid = np.repeat(X_NEW[:40, None], 43, axis=1)
        grid[:, :, column] = [-1e4, *np.linspace(-4, 4, 41), 1e4]
        curves = predict_with(model, grid.reshape(-1, 3)).reshape(40, 43, -1)[..., -1]
        steps = direction * np.diff(curves)
        assert steps.min() >= -1e-12 * np.abs(curves).max()
        moved |= steps.max() > 0
    assert moved


@pytest.mark.parametrize(
    ("name", "params"), [("xgboost", {"objective": "reg:absoluteerror"}), ("lightgbm", {"linear_tree": True})]
)
def test_a_parameter_that_would_break_a_constraint_is_refused(name, params):
    with pytest.raises(AutoMLError, match="cannot keep monotone"):
        build(name, monotone=[1, 0, 0], **params).fit(X, Y)


@pytest.mark.parametrize("squash", ["sqrt", "log"])
@pytest.mark.parametrize("name", ["lightgbm", "kernel", "mlp"])
def test_a_squash_keeps_the_mean_of_counts_but_not_under_mae(name, squash):
    counts = np.random.default_rng(0).poisson(Y / 50)
    mean = build(name, squash=squash).fit(X, counts).predict(X_NEW).mean()
    assert mean == pytest.approx(counts.mean() * MEAN_NEW.mean() / MEAN.mean(), rel=0.05)
    median = build(name, squash=squash, loss=LOSSES["mae"]).fit(X, counts).predict(X_NEW).mean()
    assert median < 0.9 * counts.mean()


def halved_error(truth, prediction):
    return (prediction - truth) / 2, np.ones(len(truth))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"objective": "poisson"}),
        ("lightgbm", {"objective": "tweedie", "tweedie_variance_power": 1.2}),
        ("lightgbm", {"objective": "quantile", "alpha": 0.8, "n_jobs": 1}),
        ("lightgbm", {"objective": "huber", "alpha": 20.0, "lambda_l2": 5}),
        ("lightgbm", {"objective": "regression", "reg_sqrt": True, "linear_tree": True}),
        ("lightgbm", {"objective": halved_error}),
        ("xgboost", {"objective": "count:poisson", "tree_method": "exact"}),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("xgboost", {"base_score": 40.0, "grow_policy": "lossguide", "max_leaves": 4, "importance_type": "gain"}),
        ("xgboost", {"objective": "reg:gamma", "booster": "gblinear", "reg_lambda": 0.1}),
    ],
)
def test_a_regression_is_the_librarys_own(name, params):
    library = lightgbm.LGBMRegressor(verbose=-1) if name == "lightgbm" else xgboost.XGBRegressor()
    expected = library.set_params(n_jobs=1).set_params(**QUICK[name] | params).fit(X, Y).predict(X_NEW)
    model = pickle.loads(pickle.dumps(clone(build(name, **params)).fit(X, Y)))
    np.testing.assert_allclose(model.predict(X_NEW), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"class_weight": {0: 5}}),
        ("lightgbm", {"class_weight": "balanced", "sigmoid": 2.0}),
        ("lightgbm", {"scale_pos_weight": 0.3}),
        ("xgboost", {"scale_pos_weight": 0.3}),
    ],
)
def test_probabilities_are_the_librarys_own(name, params):
    codes = (LABELS == "good").astype(int)
    library = lightgbm.LGBMClassifier(verbose=-1) if name == "lightgbm" else xgboost.XGBClassifier()
    expected = library.set_params(n_jobs=1, **QUICK[name], **params).fit(X, codes).predict_proba(X_NEW)
    np.testing.assert_allclose(build(name, "binary", **params).fit(X, codes).predict_proba(X_NEW), expected, atol=1e-4)


def test_catboost_undoes_its_link_and_takes_its_own_names():
    model = build("catboost", loss_function="Poisson", depth=2, l2_leaf_reg=1.0).fit(X, Y / 50)
    assert model.predict(X_NEW).mean() == pytest.approx(Y.mean() / 50, rel=0.05)
    assert model.model_.get_all_params()["depth"] == 2


@pytest.mark.parametrize("name", BOOSTERS)
def test_class_weights_are_about_the_users_labels_and_positive_class(name):
    expected = build(name, "binary").fit(X, LABELS, np.where(LABELS == "bad", 6, 1)).predict_proba(X_NEW)[:, 0].mean()
    assert expected > 1.5 * np.mean(LABELS == "bad")
    for params in ({"class_weight": {"bad": 6}}, {"scale_pos_weight": 6, "positive": 0}):
        found = build(name, "binary", **params).fit(X, LABELS).predict_proba(X_NEW)[:, 0].mean()
        assert found == pytest.approx(expected, abs=0.02)


def test_a_search_takes_the_libraries_names_and_suggests_them():
    families = {"lightgbm": {"class_weight": {"yes": 20}, "cat_smooth": 5, "n_estimators": 5}}
    result = select(table(), families=families, choose="best", resampling="holdout")
    assert result.choose("lightgbm").model.pipeline_.predict_proba(table().drop(columns="y"))[:, 1].mean() > 0.7
    with pytest.raises(AutoMLError, match="scale_pos_weight"):
        select(table(), families={"xgboost": {"scale_pos_wieght": 3}})


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"squash": "sqrt"}),
        ("lightgbm", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0.0}),
        ("lightgbm", {"boosting_type": "rf", "subsample": 0.6}),
        ("xgboost", {"booster": "dart", "rate_drop": 0.5}),
        ("mlp", {"squash": "log"}),
    ],
)
def test_a_cut_model_is_one_that_stopped_there_and_holds_no_more(name, params):
    fresh = build(name, n_estimators=4, **params).fit(X, Y)
    grown = build(name, **params)
    stages = list(grown.grow(Fold(X, Y, None, None, X_NEW), [4, 12]))
    grown = pickle.loads(pickle.dumps(grown))
    grown.cut(4)
    for found in (stages[0], grown.predict(X_NEW)):
        np.testing.assert_allclose(found, fresh.predict(X_NEW), rtol=1e-5)
    assert len(pickle.dumps(grown)) < 1.1 * len(pickle.dumps(fresh))


@pytest.mark.parametrize("loss", [None, "poisson"])
def test_weighted_leave_one_out_equals_refits(loss):
    rows = X[:25].astype(float)
    weights = np.linspace(0.2, 1.8, 25)
    model = build("linear", loss=LOSSES.get(loss), alpha=2.0)
    found = FAMILIES["linear"].leave_one_out["regression"](model, Fold(rows, Y[:25], weights, None, rows))
    for row in (0, 11, 24):
        others = np.arange(25) != row
        expected = clone(model).fit(rows[others], Y[:25][others], weights[others]).predict(rows[[row]])
        assert found[row] == pytest.approx(expected[0])


@pytest.mark.parametrize("name", ["random_forest", "extra_trees", "bagging"])
def test_heavy_rows_are_out_of_bag_too_and_unseen(name):
    noise = np.random.default_rng(0).normal(size=100)
    fold = Fold(X[:100], noise, np.where(np.arange(100) < 5, 16, 4 / 19), None, X[:1])
    members = FAMILIES[name].out_of_bag(build(name), fold, [30])
    rows, predictions = map(np.concatenate, zip(*members, strict=True))
    assert np.bincount(rows, minlength=100).min() > 0
    assert not np.isclose(predictions, noise[rows], rtol=0, atol=1e-9).any()


@pytest.mark.parametrize("name", ["random_forest", "bagging"])
def test_bags_follow_the_weights(name):
    frame = pd.DataFrame({"x": np.arange(200) // 2 % 5, "y": np.tile([0.0, 10.0], 100), "weight": [9, 1] * 100})
    fold = Fold(frame[["x"]].to_numpy(float), frame.y.to_numpy(), frame.weight.to_numpy() / 5, None, [[2.0]])
    assert fold.fit(build(name, n_estimators=30)).predict(fold.X_test) == pytest.approx(1, abs=0.4)
