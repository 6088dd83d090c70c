"""What a table is checked for before any fit: its task, copies, counters, order, groups, totals and leaks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from support import table

from automl_core import AutoMLError
from automl_core.options import Options
from automl_core.table.prepare import prepare


def prepared(frame, **options):
    return prepare(frame, "y", Options.parse(options))


def noise(rows=400, levels=None, columns=6, seed=0):
    random = np.random.default_rng(seed)
    cells = random.integers(levels, size=(rows, columns)) if levels else random.normal(size=(rows, columns))
    return pd.DataFrame(cells).add_prefix("x").assign(y=random.integers(2, size=rows))


def stamped(frame, start, step="min"):
    return frame.assign(exported=pd.date_range(start, periods=len(frame), freq=step))


COPIED = {
    "coarse, three times": lambda: pd.concat([noise(1000, levels=5)] * 3),
    "very coarse, twice": lambda: pd.concat([noise(500, levels=5, columns=4)] * 2),
    "coarse, a part twice": lambda: pd.concat([noise(1000, levels=5), noise(1000, levels=5)[:300]]),
    "two exports": lambda: pd.concat([noise().assign(exported=day) for day in ("2024-01-01", "2024-02-01")]),
    "a time for each row": lambda: stamped(pd.concat([noise()] * 2), "2024-01-01"),
    "coarse, with a time": lambda: stamped(pd.concat([noise(levels=5)] * 2), "2024-01-01"),
    "a time and a source": lambda: pd.concat([stamped(noise(), f"202{n}").assign(source=f"s{n}") for n in (1, 2)]),
    "rounded": lambda: pd.concat([noise(), noise().round(2)]),
    "jittered": lambda: pd.concat([noise(), noise() + noise(seed=1).assign(y=0) / 500]),
}


@pytest.mark.parametrize("case", COPIED)
def test_copies_stay_on_one_side_so_noise_scores_as_noise(case):
    frame = COPIED[case]()
    task = prepared(frame).task
    assert task.time is None and (pd.Series(task.units, frame.index).groupby(level=0).nunique() == 1).mean() > 0.98
    nearest = cross_val_predict(
        KNeighborsClassifier(1), frame.filter(regex="^x"), task.y, cv=GroupKFold(), groups=task.units
    )
    assert roc_auc_score(task.y, nearest) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("rows", "levels", "columns"), [(3000, 5, 6), (300, 5, 3), (5000, 3, 2), (400, None, 3)])
def test_rows_that_repeat_by_chance_are_no_copies(rows, levels, columns, seed):
    frame = noise(rows, levels, columns, seed)
    for y in (frame.y, frame.x0 > frame.x1):
        assert prepared(frame.assign(y=y)).copies is None


def test_separate_observations_of_one_thing_are_no_copies():
    frame = pd.concat([noise()] * 2).assign(dose=np.repeat([1, 2], 400), y=noise(800).y.to_numpy())
    assert prepared(frame).copies is None


SHUFFLED = np.random.default_rng(0).permutation(400)
RESTARTED = np.r_[:100, :300]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("Unnamed: 0", RESTARTED, "a row id"),
        ("Unnamed: 0", RESTARTED[SHUFFLED], "a row id"),
        ("n", RESTARTED + 1, "a row id"),
        ("n", np.r_[:400:4, np.delete(np.arange(400), np.s_[::4])], "a row id"),
        ("n", np.arange(400)[::-1], "a row id"),
        ("customer_id", SHUFFLED * 17, "a row id"),
        ("price_index", SHUFFLED, "number"),
        ("rank", SHUFFLED + 1, "number"),
        ("slot", np.arange(400) % 96, "number"),
        ("shop_id", np.arange(400) % 50, "number"),
        ("visit", np.concatenate([np.arange(n) for n in range(1, 29)])[:400], "number"),
    ],
)
def test_counters_of_rows_are_dropped_and_measures_are_kept(name, values, role):
    assert prepared(noise().assign(**{name: values})).roles[name] == role


def panel(entities, days):
    dates = pd.date_range("2024-01-01", periods=days)
    return noise(entities * days).assign(shop=np.repeat(range(entities), days), day=np.tile(dates, entities))


def test_prepare_offers_forward_table_for_date_sorted_rows():
    hourly = stamped(noise(), "2024-01-01", "h").rename(columns={"exported": "day"})
    staggered = panel(100, 4).assign(day=lambda f: f.day + pd.to_timedelta(f.shop * 37 % 90, "D"))
    late = hourly.iloc[np.r_[:100, 105:400, 100:105]]
    for frame in (hourly, hourly[::-1], late, panel(4, 100), panel(50, 8), panel(50, 8)[::-1], staggered):
        actual = prepared(frame)
        assert actual.task.time is None and actual.forward.time == ["day"]
        assert actual.forward.task.time.tolist() == (frame.day.rank(method="dense") - 1).tolist()
        np.testing.assert_array_equal(actual.forward.task.data.numbers, prepared(frame, time="day").task.data.numbers)
        np.testing.assert_array_equal(actual.task.data.numbers, prepared(frame, time=False).task.data.numbers)
        assert prepared(frame, time=False).forward is None
        for seed in range(3):
            assert prepared(frame.sample(frac=1, random_state=seed)).forward is None


def test_prepare_finds_order_in_date_parts_and_despite_missing_dates():
    days = pd.date_range("2023-06-01", periods=400)
    parts = noise().assign(year=days.year, month=days.month, day=days.day)
    assert prepared(parts).forward.time == ["year", "month", "day"]
    task = prepared(noise().assign(day=days.where(np.arange(400) != 7))).forward.task
    assert task.time[5:9].tolist() == [5, 6, 6, 7]


def test_rows_that_look_grouped_come_with_their_groups():
    frame = table("regression", rows=3000).assign(patient_id=np.arange(3000) * 7 % 600)
    assert prepared(frame).suspected_groups is None
    frame["y"] += np.random.default_rng(0).normal(0, 3, 600)[frame.patient_id]
    found = prepared(frame)
    assert found.suspected_groups == "patient_id"
    assert found.suspected_codes.tolist() == pd.factorize(frame.patient_id)[0].tolist()
    assert prepared(frame, groups="patient_id").suspected_groups is None


def test_similar_neighbours_are_a_finding():
    frame = table("regression", rows=400).sort_values("a")
    assert any("Neighbouring rows" in finding for finding in prepared(frame).findings)


@pytest.mark.parametrize("kind", ["regression", "multiclass"])
def test_rows_of_weight_zero_are_as_if_absent(kind):
    frame = table(kind).assign(w=np.arange(150) % 5 * 1e-6)
    counted = frame.w > 0
    spoiled = frame.assign(y=frame.y.where(counted, -9999), a=frame.a.astype(object).where(counted, "junk"))
    found, expected = prepared(spoiled, weights="w").task, prepared(frame[counted], weights="w").task
    assert found.kind == kind and found.present.tolist() == counted.tolist()
    np.testing.assert_equal([found.y, found.data.numbers], [expected.y, expected.data.numbers])
    np.testing.assert_allclose(found.weights, np.tile([0.4, 0.8, 1.2, 1.6], 30))


def with_total(frame, at):
    total = frame.sum().to_frame("sum").T.round(2)
    return pd.concat([frame[:at], total, frame[at:]])


@pytest.mark.parametrize("kind", ["regression", "multiclass"])
@pytest.mark.parametrize(
    "totalled",
    [
        lambda frame: with_total(frame, 0),
        lambda frame: with_total(frame, 70),
        lambda frame: with_total(frame, 150),
        lambda frame: pd.concat([with_total(frame[:60], 60), with_total(frame[60:], 90)]),
    ],
)
def test_a_row_of_totals_is_refused_wherever_it_is(kind, totalled):
    frame = totalled(table(kind))
    with pytest.raises(AutoMLError, match=r"row 'sum', which looks like a total"):
        prepared(frame)
    assert prepared(frame, keep="y").task.n_rows == len(frame)


def test_the_features_show_a_total_whose_target_is_small():
    frame = table("regression").abs().assign(y=lambda f: f.y - f.y.mean())
    with pytest.raises(AutoMLError, match="looks like a total"):
        prepared(with_total(frame, 30))


@pytest.mark.parametrize("seed", range(20))
def test_a_heavy_tail_is_no_total(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.pareto(1, (60, 5)).round(), columns=[*"abcd", "y"])
    assert prepared(frame, task="regression").task.n_rows == 60


@pytest.mark.parametrize(
    ("kind", "leak"),
    [
        ("binary", lambda y: y.map({"yes": 7, "no": 3})),
        ("multiclass", lambda y: y.map({0: "z", 1: "a", 2: "m"})),
        ("regression", lambda y: -100 * y),
        ("regression", np.log),
    ],
)
def test_a_relabelled_target_is_an_error_until_it_is_kept(kind, leak):
    frame = table(kind).assign(outcome=lambda f: leak(f.y))
    with pytest.raises(AutoMLError, match=r"'outcome'.*keep="):
        prepared(frame)
    assert any("nearly alone" in finding for finding in prepared(frame, keep=["outcome"]).findings)
