import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler
from support import KINDS, select, table

from automl_core import views
from automl_core.options import Options
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.inference import COLUMN_TYPES
from automl_core.parsing.schema import Encoded, Schema
from automl_core.table.prepare import prepare

VIEWS = [view for view in vars(views).values() if isinstance(view, views.View) and not view.raw]
each_view = pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.name)


def numbers(*columns):
    stacked = np.column_stack(columns).astype(float)
    return Encoded(stacked, np.zeros((len(stacked), 0), np.int32))


def number_schema(*directions):
    return Schema([NumberColumn(f"x{i}", monotone=direction) for i, direction in enumerate(directions)])


@each_view
def test_no_column_falls_as_a_monotone_number_rises(view):
    random = np.random.default_rng(0)
    shop, amount = random.integers(0, 40, 800), random.lognormal(size=800)
    data = numbers(shop, amount, random.normal(size=800), random.integers(0, 30, 800))
    y = random.normal(size=40)[shop] + amount * data.numbers[:, 2] + random.normal(size=800)
    fitted = view.build(number_schema(1, -1, 0, 0)).fit(data, y)
    assert len(fitted.monotone_) == len(fitted.get_feature_names_out())
    for column, direction in [(0, 1), (1, -1)]:
        rows = np.repeat(data.numbers[:1], 300, axis=0)
        rows[:, column] = np.r_[-1e40, np.arange(-20, 129, 0.5), 1e40]
        steps = np.diff(fitted.transform(numbers(*rows.T)), axis=0)
        assert (steps >= 0).all()
        np.testing.assert_array_equal(steps.any(axis=0), fitted.monotone_ == direction)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cloned_pipeline_fits_to_the_same_model(kind):
    frame = table(kind, rows=300)
    frame["level"] = [f"v{rank // 5}" for rank in frame.pop("a").rank().astype(int)]
    result = select(frame, families={"linear": {"alpha": 1.0}}, choose="best", resampling="holdout", seed=3)
    X, pipeline = frame.drop(columns="y"), result.model.pipeline_
    again = clone(pipeline).fit(X, frame.y)
    np.testing.assert_allclose(again[-1].coef_, pipeline[-1].coef_, atol=1e-6)


def test_dense_numbers_are_those_of_a_standard_scaler():
    data = numbers(*np.random.default_rng(0).lognormal(size=(3, 200)))
    fitted = views.DENSE.build(number_schema(0, 0, 0)).fit(data[:100])
    expected = StandardScaler().fit(data.numbers[:100]).transform(data.numbers)
    np.testing.assert_allclose(fitted.transform(data), expected, atol=1e-12)


def test_a_line_is_followed_far_past_the_training_range_but_not_for_ever():
    x = np.linspace(0, 10, 50)
    fitted = views.DENSE.build(number_schema(0)).fit(numbers(x))
    line = LinearRegression().fit(fitted.transform(numbers(x)), 2 * x)
    np.testing.assert_allclose(line.predict(fitted.transform(numbers([-50, 100, 1e15]))), [-100, 200, 220])


@each_view
def test_numbers_that_differ_by_rounding_alone_are_a_constant(view):
    data = numbers(np.tile([0.3, 0.1 + 0.2], 50))
    fitted = view.build(number_schema(0)).fit(data)
    assert np.ptp(fitted.transform(data), axis=0).max() == 0
    assert np.abs(fitted.transform(numbers([0.31]))).max() < 1


@each_view
@pytest.mark.parametrize("rows", [4, 90])
def test_every_kind_of_column_gives_named_and_finite_columns(view, rows):
    counter = np.arange(rows)
    frame = pd.DataFrame(
        {
            "ordered": pd.date_range("2020-01-01", periods=rows),
            "paid": pd.Timestamp("2021-01-01") + pd.to_timedelta(counter * 7 % 11, unit="D"),
            "shop": counter % 9,
            "town": [f"town {number % 40}" for number in counter],
            "note": [f"order {number} of {number % 3} is late" if number % 5 else None for number in counter],
            "labels": [["a", "b", "c"][: number % 4] for number in counter],
            "place": [np.array([number % 3, 0.5, number / 7]) for number in counter],
            "y": counter % 9 * 5 % 7 + counter % 3 + 0.5,
        }
    )
    task = prepare(frame, "y", Options.parse({"task": "regression"})).task
    fitted = view.build(task.schema)
    learned = fitted.fit_transform(task.data, task.y)
    assert learned.shape == fitted.transform(task.data).shape == (rows, len(fitted.monotone_))
    assert all(name.startswith((*frame.columns, "days from")) for name in fitted.get_feature_names_out())
    assert view.name in ("native", "crosses", "arithmetic") or np.isfinite(learned).all()


@pytest.mark.parametrize("kind", ["category", "number"])
def test_a_level_has_the_same_count_in_training_as_in_new_rows(kind):
    random = np.random.default_rng(0)
    shop = np.arange(4000) % 40
    schema = Schema([COLUMN_TYPES[kind]("shop", [str(level) for level in range(40) if kind == "category"])])
    data = schema.transform(pd.DataFrame({"shop": shop}))
    view = views.NATIVE.build(schema)
    learned = view.fit_transform(data, random.normal(size=40)[shop] + random.normal(size=4000))
    count = view.get_feature_names_out().tolist().index("shop (count)")
    assert learned[:, count].mean() == pytest.approx(view.transform(data)[:, count].mean(), abs=0.02)
