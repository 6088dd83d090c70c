"""The delivered model is the one that was scored: every step after the learner holds on new rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import select, table

QUICK = {"families": ["linear", "lightgbm"], "max_trials": 4, "n_jobs": 1}
QUANTILE = {"name": "quantile", "level": 0.9}


def make_series(y, **features):
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=len(y)), **features, "y": y})


def test_quantile_holds_on_rows_equal_to_training_rows():
    random = np.random.default_rng(0)
    distinct = pd.DataFrame(random.normal(size=(300, 3))).add_prefix("x")

    def draw_rows(repeat_count):
        frame = pd.concat([distinct] * repeat_count, ignore_index=True)
        return frame.assign(y=3 * frame.x0 + np.sin(50 * frame.x1) + random.normal(size=len(frame)))

    model, test = select(draw_rows(4), metric=QUANTILE, **QUICK).model, draw_rows(10)
    assert (test.y < model.predict(test)).mean() == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize("metric", ["mae", "poisson", {"name": "quantile", "level": 0.5}, QUANTILE])
@pytest.mark.parametrize("shift_at", [620, 720])
def test_refit_counts_level_shift_once(metric, shift_at):
    random = np.random.default_rng(0)
    x = random.normal(size=830)
    frame = make_series(530 + 60 * (np.arange(830) >= shift_at) + 5 * x + random.normal(0, 3, 830), x=x)
    families = {"lightgbm": {"time": "recent"}}
    model = select(frame[:600], time="day", metric=metric, families=families, n_jobs=1).model
    refitted = clone(model).fit(frame[:800].drop(columns="y"), frame.y[:800])
    searched = select(frame[:800], time="day", metric=metric, families=families, n_jobs=1).model
    for fitted in (refitted, searched):
        assert fitted.predict(frame[800:]).mean() == pytest.approx(590, abs=12)


@pytest.mark.parametrize("seed", range(8))
def test_mae_under_time_keeps_slope_on_random_walk(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=600)
    frame = make_series(500 + np.cumsum(random.normal(0, 3, 600)) + 5 * x, x=x)
    model = select(frame, time="day", metric="mae", families=["linear"], max_trials=4, n_jobs=1).model
    rows = frame[-20:]
    assert (model.predict(rows.assign(x=1.0)) - model.predict(rows.assign(x=0.0))).mean() == pytest.approx(5, abs=1.5)


def test_quantile_under_time_corrects_learner_of_mean():
    frame = make_series(100 + np.random.default_rng(0).normal(0, 5, 2000), x=np.arange(2000) % 7)
    model = select(frame[:1200], time="day", metric=QUANTILE, families={"tree": {"max_depth": 1}}, n_jobs=1).model
    assert (frame.y[1200:] < model.predict(frame[1200:])).mean() == pytest.approx(0.9, abs=0.04)


def test_predict_is_negative_where_data_show_no_bound():
    random = np.random.default_rng(0)
    altitude = random.uniform(0, 2300, 300)
    frame = pd.DataFrame({"altitude": altitude, "y": 21 - 0.0065 * altitude + random.normal(0, 0.4, 300)})
    model = select(frame, families=["linear"], n_jobs=1).model
    summit = pd.DataFrame({"altitude": [4150]})
    assert model.predict(summit)[0] == pytest.approx(-6, abs=0.5)
    assert model.predict_interval(summit)[0, 1] < 0


@pytest.mark.parametrize(
    "draw",
    [lambda x, random: random.poisson(np.exp(x)) * 1.5, lambda x, random: np.exp(x + random.normal(size=len(x)))],
)
def test_predict_is_clipped_where_data_show_bound(draw):
    frame = table("regression", rows=400)
    model = select(frame.assign(y=draw(frame.a, np.random.default_rng(0))), families=["linear"], n_jobs=1).model
    assert model.predict_interval(frame.assign(a=-9)).min() == 0


def test_far_date_is_reported_and_widens_interval():
    frame = make_series(100 + 0.2 * np.arange(600) + np.random.default_rng(0).normal(size=600))
    model = select(frame, time="day", families={"linear": {"time": "trend"}}, n_jobs=1).model
    rows = pd.DataFrame({"day": pd.to_datetime(["2021-09-01", "2022-09-01", "2203-09-01"])})
    with pytest.warns(UserWarning, match="In 1 rows, 'day' lies further beyond"):
        near, next_year, far = np.diff(model.predict_interval(rows)).ravel()
    assert near < next_year and 50 * near < far
    assert model.drift(rows).drifted["day"] and not model.drift(rows[:2]).drifted["day"]
