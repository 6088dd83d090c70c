"""`choose="simplest"` on users' own estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from support import select

from automl_core.api import Candidate
from automl_core.api.registry import Registry
from automl_core.choice.complexity import find_simplest, is_complexity_known
from automl_core.evaluation.specs import FamilySpec


def make_linear_dataset():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(150, 4)), columns=list("abcd"))
    return frame.assign(y=1000 * frame.a + random.normal(0, 600, 150))


def select_simplest(frame, families, target="y"):
    return select(frame, target, families=families, choose="simplest", resampling="kfold", max_trials=8, n_jobs=1)


@pytest.mark.parametrize(("estimator", "alphas"), [(Lasso(), [3, 60, 30]), (Ridge(), [0.1, 5.0, 1.0])])
def test_simplest_takes_the_strongest_penalty(estimator, alphas):
    result = select_simplest(make_linear_dataset(), {"own": {"family": estimator, "alpha": alphas}})
    assert result.members[0][1].params == {"alpha": max(alphas)}
    assert result.outcome.is_complexity_known


def test_simplest_takes_the_lowest_tied_degree(examples):
    auto = pd.read_csv(examples / "auto.csv")[["mpg", "horsepower"]]
    pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(), LinearRegression())
    families = {"polynomial": {"family": pipeline, "polynomialfeatures__degree": [7, 5, 3, 2, 1]}}
    assert select_simplest(auto, families, "mpg").members[0][1].params == {"polynomialfeatures__degree": 2}


def test_simplest_orders_model_classes_whatever_the_order_given():
    frame = make_linear_dataset()
    frame["y"] += 3000 * np.sign(frame.a) - 1000 * frame.a
    families = {"forest": RandomForestRegressor(10, max_depth=1), "stump": DecisionTreeRegressor(max_depth=1)}
    assert select_simplest(frame, families).members[0][1].label == "stump"


def test_simplest_reports_unknown_complexity():
    result = select_simplest(make_linear_dataset(), {"own": {"family": SVR(), "C": [1000, 1100]}})
    assert result.members[0][1] is result.best
    assert result.outcome.verdict["Simplest"].startswith("complexity unknown")


@pytest.mark.parametrize(
    ("name", "settings", "expected_index", "is_known"),
    [
        ("lightgbm", [{"n_estimators": 50, "num_leaves": 100}, {"n_estimators": 60, "num_leaves": 4}], 1, True),
        ("xgboost", [{"n_estimators": 50, "max_depth": 0}, {"n_estimators": 60, "max_depth": 2}], 1, True),
        ("mlp", [{"n_estimators": 9, "width": 8}, {"width": 8, "n_estimators": 5}], 1, True),
        ("mlp", [{"n_estimators": 9, "width": 8}, {"n_estimators": 5, "width": 256}], 0, False),
    ],
)
def test_find_simplest_compares_stages_only_on_one_scale(name, settings, expected_index, is_known):
    specs = {name: FamilySpec(name, Registry().get("family", name))}
    candidates = [Candidate(f"{name}#{index}", index, name, name, params) for index, params in enumerate(settings)]
    assert find_simplest(candidates, specs) is candidates[expected_index]
    assert is_complexity_known(candidates, specs) == is_known
