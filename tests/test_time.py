"""Trends, levels and seasons."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import select, table

from automl_core import load_model
from automl_core.model.entities import Entities
from automl_core.model.level import Level
from automl_core.options import Options
from automl_core.table.prepare import prepare


def rising(rows=900):
    random = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=rows)
    x = random.normal(size=rows)
    y = 100 + 0.2 * np.arange(rows) + 8 * (days.day_of_week > 4) + 3 * x + random.normal(0, 2, rows)
    return pd.DataFrame({"day": days, "x": x, "y": y})


def panel():
    """Each shop's product rises along a line of its own, with no noise."""
    index = pd.MultiIndex.from_product([pd.date_range("2020-01-01", periods=800), list("pq"), [10, 20, 30]])
    frame = index.to_frame(index=False, name=["day", "product", "shop"])
    slope = frame.shop / 10 + (frame["product"] == "q")
    return frame.assign(x=np.random.default_rng(0).normal(size=len(frame)), y=50 + slope * (frame.index // 6))


def test_a_steady_rise_carries_on_in_the_model_its_pipeline_its_files_and_its_refit():
    frame = rising()
    past = frame[:600]
    later = frame[600:]
    result = select(past, time="day", families=["linear", "lightgbm"], max_trials=2)
    assert result.model.score(later, later.y) > 0.95
    assert result.candidate("naive").score < 0.3 * result.candidate("baseline").score
    assert result.choose("linear").model.pipeline_.score(later, later.y) > 0.9
    assert len(result.choose("linear").model.pipeline_[-1].coef_)
    folder = result.save("model")
    np.testing.assert_allclose(load_model(folder).predict(later), result.model.predict(later))
    assert not json.loads((folder / "model.json").read_text())["pickled"]
    refitted = clone(result.model).fit(frame[:800].drop(columns="y"), frame.y[:800])
    assert np.abs(refitted.predict(frame[800:]) - frame.y[800:]).mean() < 3


def test_a_relation_that_changed_sign_is_taken_as_it_is_now():
    frame = table(rows=1500).assign(t=np.arange(1500))
    frame["y"] = np.where(frame.t < 650, 3, -3) * frame.a + 0.7 * frame.b.sample(frac=1, random_state=0).to_numpy()
    result = select(frame[:1000], time="t", families=["lightgbm"], max_trials=4)
    assert result.model.score(frame[1000:], frame.y[1000:]) > 0.85


def test_an_old_relation_does_not_come_back_with_its_month():
    frame = table(rows=1500).assign(day=pd.date_range("2019-03-01", periods=1500))
    frame["y"] = np.where(frame.index < 700, 4, -4) * frame.a
    model = select(frame[:1000], time="day", families={"kernel": {"time": "recent"}}).model
    rows = frame[1000:1020]
    mondays_the_third = rows.assign(day=pd.Timestamp("2022-01-03")), rows.assign(day=pd.Timestamp("2022-10-03"))
    np.testing.assert_allclose(*map(model.predict, mondays_the_third), atol=1e-4)


def test_each_entity_gets_its_own_level_and_trend():
    frame = panel()
    task = prepare(frame[:3600], "y", Options.parse({"time": "day"})).task
    entities = Entities.find(task.data, task.schema)
    assert entities.count == 6
    level = Level.fit(task.data, task.y, entities, in_days=True, as_ratio=False)
    np.testing.assert_allclose(level.at(task.schema.transform(frame))[600:], frame.y[600:], rtol=0.02)
    stranger = frame[-6:].assign(shop=99)
    assert level.at(task.schema.transform(stranger)) == pytest.approx(frame.y[-6:].mean(), rel=0.01)


def test_a_model_that_does_not_use_a_numeric_time_does_not_need_it():
    frame = table("regression").assign(t=np.arange(150))
    model = select(frame, time="t", families={"linear": {"time": "calendar"}}, choose="best").model
    assert model.columns_ == list("abcd")
