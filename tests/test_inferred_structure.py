"""Inferred structure never costs accuracy: a column is dropped, or rows are grouped, only on held-out evidence."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, root_mean_squared_error
from support import select, table

from automl_core import AutoMLError, load_model, load_result
from automl_core.options import Options
from automl_core.table.prepare import prepare

QUICK = {"families": ["linear", "lightgbm"], "max_trials": 3, "n_jobs": 1}


def prepare_table(frame, **options):
    return prepare(frame, "y", Options.parse(options))


def compute_rmse(model, frame):
    return root_mean_squared_error(frame.y, model.predict(frame))


def make_store_panel(store_ids, prices, day_count=200):
    day, store = np.divmod(np.arange(12 * day_count), 12)
    levels = np.random.default_rng(0).permutation(np.linspace(30, 1300, 12))
    columns = {"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "price": np.asarray(prices)[store]}
    noise = np.random.default_rng(1).normal(size=len(day))
    return pd.DataFrame(columns | {"store": np.asarray(store_ids)[store], "y": levels[store] + 0.05 * day + noise})


@pytest.mark.parametrize("store_ids", [np.arange(12), np.arange(12) * 97 + 100, list("abcdefghijkl")])
@pytest.mark.parametrize("prices", [np.arange(12) * 1.3 + 2.99, np.arange(12) * 2 + 20])
def test_series_level_survives_price_change(store_ids, prices):
    frame = make_store_panel(store_ids, prices)
    model = select(frame, time="date", families={"linear": {"time": "trend"}}, n_jobs=1).model
    rows = frame[-12:]
    np.testing.assert_allclose(model.predict(rows.assign(price=rows.price + 0.01)), model.predict(rows), atol=0.5)


@pytest.mark.parametrize("columns", [["store", "manager"], ["manager", "store"]])
def test_series_level_survives_new_value_in_equivalent_category(columns):
    frame = make_store_panel(list("abcdefghijkl"), np.ones(12)).assign(manager=lambda f: "m" + f.store)
    model = select(frame[["date", *columns, "y"]], time="date", families={"linear": {"time": "trend"}}, n_jobs=1).model
    np.testing.assert_allclose(model.predict(frame[-12:].assign(manager="new")), frame.y[-12:], atol=5)


def test_select_model_keeps_one_model_where_forecaster_is_no_better():
    frame = table("regression", rows=400).assign(day=pd.date_range("2020-01-01", periods=400))
    result = select(frame, families={"linear": {"alpha": 1.0}}, n_jobs=1)
    assert result.model.forecaster_ is None
    assert (
        result.later_estimate.low
        < compute_rmse(result.model, table("regression", 2000, 1).assign(day=frame.day.max()))
        < result.later_estimate.high
    )


def test_prepare_reports_mistyped_training_date():
    days = pd.Series(pd.date_range("2020-01-01", periods=500))
    frame = table("regression", rows=500).assign(day=days.mask(days.index == 250, pd.Timestamp("2202-09-07")))
    with pytest.raises(AutoMLError, match=r"2202.*row 250.*far outside"):
        prepare_table(frame, time="day")
    assert any("far outside" in finding for finding in prepare_table(frame).findings)
    assert prepare_table(frame, time="day", keep="day").time == ["day"]


@pytest.mark.parametrize("kind", ["binary", "regression"])
@pytest.mark.parametrize("batch_ends", [[395], [200], [100, 200, 300]])
def test_prepare_drops_id_of_batches_sorted_by_target(kind, batch_ends):
    frame = table(kind, rows=400)
    batches = [frame.iloc[rows].sort_values("y") for rows in np.split(np.arange(400), batch_ends)]
    assert prepare_table(pd.concat(batches).assign(id=range(400))).roles["id"] == "a row id"


@pytest.mark.parametrize("seed", range(5))
def test_prepare_infers_regression_for_counts_with_weak_signal(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(400, 3))).add_prefix("x")
    assert prepare_table(frame.assign(y=random.poisson(np.exp(0.3 * frame.x0)))).task.kind == "regression"


def make_customers(seed, row_count=1500):
    random = np.random.default_rng(seed)
    age, x = random.uniform(18, 80, row_count), random.normal(size=row_count)
    birth_date = pd.Timestamp("2020-01-01") - pd.to_timedelta((age * 365).round(), "D")
    probability = 1 / (1 + np.exp(-(x + (age - 50) / 6)))
    return pd.DataFrame({"birth_date": birth_date, "x": x, "y": random.random(row_count) < probability})


def test_select_model_sorted_by_birth_date_equals_unsorted():
    customers, test = make_customers(0), make_customers(1, 4000)
    unsorted, by_date = (select(frame, **QUICK) for frame in (customers, customers.sort_values("birth_date")))
    losses = [log_loss(test.y, result.model.predict_proba(test)) for result in (unsorted, by_date)]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert by_date.estimate.low < losses[1] < by_date.estimate.high
    assert unsorted.later_estimate is None and "On later rows" in by_date.verdict


def test_select_model_sorted_by_date_serves_both_periods():
    days = pd.date_range("2020-01-01", periods=900)
    noise = np.random.default_rng(0).normal(0, 2, 900)
    frame = pd.DataFrame({"day": days, "y": 100 + 0.2 * np.arange(900) + 8 * (days.day_of_week > 4) + noise})
    past, later = frame[:700], frame[700:]
    train, same_period = past[past.index % 5 > 0], past[past.index % 5 == 0]
    options = {"families": ["lightgbm"], "max_trials": 3, "n_jobs": 1, "run_dir": "run"}
    result = select(train, **options)
    refitted = clone(result.model).fit(train[["day"]], train.y)
    copies = [load_model(result.save("model")), pickle.loads(pickle.dumps(result.model)), load_result("run").model]
    for model in [result.model, refitted, select(train, **options | {"max_trials": 4}).model, *copies]:
        assert compute_rmse(model, same_period) < 3.5 and compute_rmse(model, later) < 3.5
    low, high = result.model.predict_interval(later).T
    assert later.y.between(low, high).mean() > 0.8
    np.testing.assert_allclose(result.model.predict(frame)[700:], result.model.predict(later))
    assert result.later_estimate.low < compute_rmse(result.model, later) < result.later_estimate.high * 1.2
    assert select(train, time=False, families=["lightgbm"], max_trials=1, n_jobs=1).later_estimate is None


def make_measures():
    random = np.random.default_rng(0)
    age, years = np.tile(np.arange(18, 91), 2), np.arange(1975, 2018)
    sex = np.repeat(["f", "m"], 73)
    yield "age", pd.DataFrame({"sex": sex, "age": age, "y": 5.0 * age + 20 * (sex == "m") + random.normal(0, 3, 146)})
    for noise in (3, 0.1):  # with little noise, the target is sorted
        y = 8.5 * (years - 1975) + random.normal(0, noise, 43)
        yield "Unnamed: 0", pd.DataFrame({"Unnamed: 0": years, "x": random.normal(size=43), "y": y})
    for noise in (3, 1, 0.1):
        y = 5 * np.arange(91) + random.normal(0, noise, 91)
        yield "Unnamed: 0", pd.DataFrame({"Unnamed: 0": range(91), "x": random.normal(size=91), "y": y})
    steps, x = np.arange(300), random.normal(size=300)
    yield "dose", pd.DataFrame({"dose": steps, "x": x, "y": np.sin(steps / 12) + 0.3 * random.normal(size=300)})
    yield "step", pd.DataFrame({"step": steps, "x": x, "y": x * (steps - 150) + random.normal(size=300)})
    yield "order_id", pd.DataFrame({"order_id": 9000 + steps, "x": x, "y": steps / 50 + x + random.normal(size=300)})


@pytest.mark.parametrize(("name", "frame"), list(make_measures()))
def test_prepare_keeps_counter_that_lowers_held_out_loss(name, frame):
    assert prepare_table(frame).roles[name] == "number"


def test_select_model_learns_from_age_counter():
    frame = next(make_measures())[1]
    assert select(frame, families=["linear"], n_jobs=1).estimate.value == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_prepare_drops_uninformative_ids(kind, seed):
    frame = table(kind, rows=200, seed=seed).assign(id=range(200), code=[f"C{number}" for number in range(200)])
    roles = prepare_table(frame).roles
    assert roles["id"] == roles["code"] == "a row id"


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("ids", [np.arange(1, 151), [f"flower-{number}" for number in range(150)]])
def test_prepare_drops_id_that_numbers_rows_sorted_by_target(ids, shuffle):
    frame = load_iris(as_frame=True).frame.iloc[:, [1, 4]].rename(columns={"target": "y"}).assign(Id=ids)
    assert prepare_table(frame.sample(frac=1, random_state=0) if shuffle else frame).roles["Id"] == "a row id"


def test_prepare_rejects_unnamed_counter_of_rows_sorted_by_target():
    frame = table().sort_values("y").assign(position=range(150))
    with pytest.raises(AutoMLError, match=r"'position' counts the rows.*ignore=.*keep="):
        prepare_table(frame)


@pytest.mark.parametrize("target", ["noisy", "exact", "classes"])
def test_prepare_finds_no_duplicates_after_adding_implied_columns(target):
    random = np.random.default_rng(0)
    city, product = random.integers([30, 40], size=(3000, 2)).T
    effect = random.normal(0, 20, (30, 40))[city, product]
    y = {"noisy": effect + random.normal(0, 2, 3000), "exact": effect, "classes": effect > 0}[target]
    columns = {"city": city, "product": product, "state": city // 3, "line": product // 4, "code": city * 7}
    assert prepare_table(pd.DataFrame(columns).astype(str).add_prefix("c").assign(y=y)).copies is None


def test_prepare_finds_no_duplicates_in_auto(examples):
    auto = pd.read_csv(examples / "auto.csv")[["mpg", "horsepower"]].rename(columns={"mpg": "y"})
    assert not any("cop" in finding or "repeat" in finding for finding in select(auto, **QUICK).findings)


def make_yearly_panel(first_year=1990, year_count=24):
    year, state = np.divmod(np.arange(30 * year_count), 30)
    noise = np.random.default_rng(first_year).normal(0, 3, len(year))
    y = 15 * (year + first_year - 1990) + 40 * state + 100 + noise
    return pd.DataFrame({"year": first_year + year, "state": [f"s{number}" for number in state], "y": y})


def test_select_model_forecasts_yearly_panel_without_bias():
    result = select(make_yearly_panel(), time="year", **QUICK)
    later = make_yearly_panel(2014, 3)
    assert abs((result.model.predict(later) - later.y).mean()) < 3
    assert not any("cop" in finding for finding in result.findings)
    assert np.allclose(result.model.explain(later[:2]).sum(axis=1), result.model.predict(later[:2]))
    assert result.model.predict(result.model.profile_.sample(3)).shape == (3,)


def test_prepare_says_that_groups_identify_series():
    findings = prepare_table(make_yearly_panel(), time="year", groups="state").findings
    assert any("'state' identifies the series" in finding and "remove groups" in finding for finding in findings)


MONTHS = pd.period_range("1844-01", periods=120, freq="M")


@pytest.mark.parametrize(
    "time", [np.arange(1900, 2020), MONTHS.strftime("%Y%m").astype(int) + 16100, MONTHS.astype(str)]
)
def test_select_model_forecasts_from_time_column_alone(time):
    frame = pd.DataFrame({"t": time, "y": 50 + 2 * np.arange(120) + np.random.default_rng(0).normal(size=120)})
    assert compute_rmse(select(frame[:96], time="t", **QUICK).model, frame[96:]) < 3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("target", "kind"),
    [("counts", "regression"), ("clusters", "multiclass"), ("first apart", "multiclass"), ("noise", "multiclass")],
)
def test_prepare_infers_regression_only_for_ordered_codes(target, kind, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(1500, 4))
    y = random.choice(5, 1500, p=[0.5, 0.25, 0.13, 0.08, 0.04])
    if target == "counts":
        y = np.minimum(random.poisson(np.exp(0.5 * X[:, 0])), 8)
    X += {"clusters": random.normal(0, 2, (9, 4))[y], "first apart": (y == 0)[:, None]}.get(target, 0)
    assert prepare_table(pd.DataFrame(X).add_prefix("x").assign(y=y)).task.kind == kind


def make_mixed_table(seed, row_count):
    random = np.random.default_rng(seed)
    age, shop, day = random.integers([60, 8, 700], size=(row_count, 3)).T
    x = random.normal(size=row_count)
    y = age / 10 + shop % 3 + day / 200 + x + random.normal(size=row_count)
    dates = pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"age": age, "shop": [f"s{number}" for number in shop], "day": dates, "x": x, "y": y})


@pytest.mark.parametrize(
    "transform",
    [
        *(lambda frame, name=name: frame.sort_values(name) for name in ("age", "shop", "day", "y")),
        lambda frame: frame.iloc[:, ::-1],
        lambda frame: frame.assign(region=frame.shop.str[1:].astype(int) // 2, months=12 * frame.age),
    ],
)
def test_select_model_is_invariant_to_order_and_redundancy(transform):
    train, test = make_mixed_table(0, 600), make_mixed_table(1, 2000)
    expected = compute_rmse(select(train, **QUICK).model, test)
    assert compute_rmse(select(transform(train), **QUICK).model, transform(test)) < 1.03 * expected
