"""On pure noise, no family under any resampling beats the baseline."""

import importlib.util

import numpy as np
import pandas as pd
import pytest
from support import select

from automl_core.api.registry import Registry

REGISTRY = Registry()
SETTINGS = {
    "kfold": {"folds": 3},
    "group_kfold": {"folds": 3},
    "time_series": {"folds": 3},
    "bootstrap": {"repeats": 3},
}
QUICK_PARAMS = {"kernel": {"steps": 2}, "mlp": {"width": 16}, "catboost": {"max_depth": 2}}


def make_families(resampling):
    families = {}
    for family in REGISTRY.all("family"):
        is_installed = family.name != "catboost" or importlib.util.find_spec("catboost")
        if is_installed and (resampling != "oob" or family.out_of_bag):
            sizes = {"n_estimators": [2, 30] if resampling == "oob" else 3} if family.stages else {}
            families[family.name] = {"tune": False} | sizes | QUICK_PARAMS.get(family.name, {})
    return families


CASES = [(resampling.name, "regression") for resampling in REGISTRY.all("resampling")]
CASES += [("kfold", "classification"), ("oob", "classification")]


@pytest.mark.parametrize(("resampling", "task"), CASES)
def test_select_model_finds_nothing_in_noise(resampling, task):
    row_count = 24 if resampling == "loo" else 240
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(row_count, 3)), columns=["a", "b", "y"])
    frame["category"] = random.integers(row_count // 4, size=row_count).astype(str).astype(object) + "c"
    if task == "classification":
        frame["y"] = frame.y > 0
    options = {"groups": "category"} if resampling == "group_kfold" else {}
    families = make_families(resampling)
    spec = {"name": resampling} | SETTINGS.get(resampling, {})
    result = select(frame, families=families, resampling=spec, max_trials=20, n_jobs=1, **options)
    scores = result.leaderboard.groupby("label").score.min()
    assert set(scores.dropna().index) == {*families, "baseline"}
    assert scores.min() > (0.75 if resampling == "loo" else 0.9) * scores["baseline"]
    assert not result.beats_baseline
