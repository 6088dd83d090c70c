"""The boosters against their libraries: stages, the units of parameters, aliases, objectives and weights."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import clone
from sklearn.metrics import r2_score, roc_auc_score
from support import select, table
from test_families import BOOSTERS, FAMILIES, LOSSES, QUICK, X_NEW, X, Y, build

from automl_core import AutoMLError
from automl_core.api import Fold, predict_with
from automl_core.persistence.legacy.blueprint import migrate_ingredient

X_TRAIN, Y_TRAIN, X_TEST = X[:250], 100 * Y[:250], X_NEW[:200]


@pytest.mark.parametrize(
    ("name", "kind", "params"),
    [
        ("catboost", "binary", {}),
        ("catboost", "regression", {"monotone": [1, -1, 0]}),
        ("catboost", "regression", {"model_shrink_rate": 0.1}),
        ("catboost", "regression", {"langevin": True}),
        ("catboost", "regression", {"learning_rate": None, "reg_lambda": None}),
        ("xgboost", "regression", {"rate_drop": 0.5}),
        ("xgboost", "binary", {"one_drop": 1}),
        ("lightgbm", "regression", {"boost": "DART", "drop_rate": 0.5}),
        ("gradient_boosting", "regression", {"n_iter_no_change": 1, "learning_rate": 0.9}),
    ],
)
def test_grow_gives_stages_and_cut_models_equal_to_plain_fits(name, kind, params):
    y = Y_TRAIN if kind == "regression" else np.median(Y_TRAIN) < Y_TRAIN
    sizes = [4, 9, 20, 200 if (name, kind) == ("catboost", "binary") else 30]
    grown = build(name, kind, **params)
    stages = list(FAMILIES[name].stages.grow(grown, Fold(X_TRAIN, y, None, None, X_TEST), sizes))
    for size, stage in zip(sizes[1:3], stages[1:3], strict=True):
        expected = predict_with(build(name, kind, **params | {"n_estimators": size}).fit(X_TRAIN, y), X_TEST)
        truncated = pickle.loads(pickle.dumps(grown))
        FAMILIES[name].stages.cut(truncated, size)
        np.testing.assert_allclose(stage, expected, rtol=1e-5)
        np.testing.assert_allclose(predict_with(truncated, X_TEST), expected, rtol=1e-5)


def make_library_regressor(name, params, seed):
    params = QUICK[name] | params | {"random_state": seed}
    if name == "catboost":
        catboost = pytest.importorskip("catboost")
        return catboost.CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False, reg_lambda=3, **params)
    regressor = lightgbm.LGBMRegressor(verbose=-1) if name == "lightgbm" else xgboost.XGBRegressor()
    return regressor.set_params(n_jobs=1, **params)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("xgboost", {"gamma": 1000}),
        ("xgboost", {"reg_alpha": 1e4}),
        ("xgboost", {"max_delta_step": 500}),
        ("lightgbm", {"reg_alpha": 100}),
        ("lightgbm", {"min_split_gain": 1e7}),
        ("lightgbm", {"reg_sqrt": True}),
        ("lightgbm", {"cegb_penalty_feature_lazy": [1e4, 0, 1e4]}),
        ("catboost", {"model_shrink_rate": 0.05}),
        ("catboost", {"score_function": "L2"}),
    ],
)
def test_fit_applies_parameters_in_the_targets_units(name, params):
    model = build(name, **params).fit(X_TRAIN, Y_TRAIN)
    expected = make_library_regressor(name, params, model.seed_).fit(X_TRAIN, Y_TRAIN).predict(X_TEST)
    np.testing.assert_allclose(model.predict(X_TEST), expected, rtol=1e-4)


@pytest.mark.parametrize("loss", ["mae", "quantile", "own"])
def test_fit_applies_penalties_in_the_targets_units_under_a_loss(loss):
    expected = build("xgboost", loss=LOSSES[loss]).fit(X_TRAIN, Y_TRAIN).predict(X_TEST)
    actual = build("xgboost", loss=LOSSES[loss], gamma=1000).fit(X_TRAIN, Y_TRAIN).predict(X_TEST)
    assert r2_score(expected, actual) > 0.95


@pytest.mark.parametrize(("name", "params"), [("xgboost", {}), ("lightgbm", {"reg_alpha": 2.0, "standardize": True})])
def test_fit_is_scale_free_on_the_standardized_target(name, params):
    expected = build(name, **params).fit(X_TRAIN, Y_TRAIN).predict(X_TEST)
    actual = build(name, **params).fit(X_TRAIN, Y_TRAIN / 2**40).predict(X_TEST)
    np.testing.assert_allclose(actual * 2**40, expected, rtol=1e-5)


def test_migrate_ingredient_keeps_standardized_penalties_in_a_refit():
    frame = table("regression", rows=80)
    params = {"gamma": 2.0, "n_estimators": 10, "standardize": True}
    model = select(frame, families={"xgboost": params}, choose="best", resampling="holdout", n_jobs=1).model
    (member,) = model.blueprint.members
    member_class, state = migrate_ingredient(vars(member) | {"params": {"gamma": 2.0, "n_estimators": 10}})
    model.blueprint.members[0] = member_class(**state)
    refitted = clone(model).fit(frame.drop(columns="y"), frame.y)
    np.testing.assert_allclose(refitted.predict(frame), model.predict(frame))


@pytest.mark.parametrize("heavy_row_count", [1, 3])
@pytest.mark.parametrize("name", BOOSTERS)
def test_fit_learns_from_light_rows_beside_dominant_weights(name, heavy_row_count):
    rows, expected = X[:600], 3 * X_TEST[:, 0] + X_TEST[:, 1]
    y = 3 * rows[:, 0] + rows[:, 1]
    weights = np.where(np.arange(600) < heavy_row_count, 1e6, 1.0)
    regressor = build(name, n_estimators=100).fit(rows, y, weights)
    assert r2_score(expected, regressor.predict(X_TEST)) > 0.96
    assert regressor.predict(rows[:1]) == pytest.approx(y[0], abs=0.01)
    classifier = build(name, "binary", n_estimators=100).fit(rows, y > 0, weights)
    assert roc_auc_score(expected > 0, classifier.predict_proba(X_TEST)[:, 1]) > 0.98


def test_lightgbm_splits_categories_beside_a_dominant_weight():
    codes = (np.arange(600) % 12)[:, None]
    y = np.sin(codes[:, 0] * 2.0)
    model = build("lightgbm", categorical=[0]).fit(codes, y, np.where(np.arange(600) == 0, 1e6, 1.0))
    assert r2_score(y, model.predict(codes)) > 0.96


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"use_quantized_grad": True, "quant_train_renew_leaf": True}),
        ("lightgbm", {"zero_as_missing": True}),
        ("xgboost", {"missing": 0.0}),
    ],
)
def test_select_model_rejects_parameters_that_break_monotone(name, params):
    with pytest.raises(AutoMLError, match=f"cannot keep monotone with {list(params)[-1]}"):
        select(table("regression"), families={name: params}, monotone={"a": 1}, resampling="holdout", n_jobs=1)


def compute_keyword_terms(y_true, y_pred, sample_weight=None):
    return (y_pred - y_true) * sample_weight, sample_weight


def compute_positional_terms(y_true, y_pred, weight):
    return (y_pred - y_true) * weight, weight


@pytest.mark.parametrize(
    ("name", "objective"),
    [("xgboost", compute_keyword_terms), ("lightgbm", compute_keyword_terms), ("lightgbm", compute_positional_terms)],
)
def test_fit_passes_weights_to_an_objective_that_takes_them(name, objective):
    weights = np.tile([0.5, 1.5], 125)
    params = {"objective": objective} | ({"base_score": 0.0} if name == "xgboost" else {})
    expected = make_library_regressor(name, params, 0).fit(X_TRAIN, Y_TRAIN, sample_weight=weights).predict(X_TEST)
    np.testing.assert_allclose(
        build(name, **params).fit(X_TRAIN, Y_TRAIN, weights).predict(X_TEST), expected, rtol=1e-4
    )
    assert np.isfinite(build(name, **params).fit(X_TRAIN, Y_TRAIN).predict(X_TEST)).all()


def test_select_model_takes_lightgbms_aliases():
    frame = table("regression")
    aliased = {"eta": 0.3, "num_boost_round": 12, "max_leaf": 4, "min_data": 5, "loss": "huber", "n_iter_no_change": 1}
    named = {"learning_rate": 0.3, "n_estimators": 12, "num_leaves": 4, "min_child_samples": 5, "objective": "huber"}
    families = {"aliased": {"family": "lightgbm"} | aliased, "named": {"family": "lightgbm"} | named}
    result = select(frame, families=families, resampling="holdout", n_jobs=1)
    pd.testing.assert_frame_equal(result.predictions("aliased"), result.predictions("named"))
