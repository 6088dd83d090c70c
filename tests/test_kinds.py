"""What each column becomes: its kind, its place in time, its direction, and what is derived from it."""

import base64
import uuid

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer
from support import table

from automl_core import AutoMLError
from automl_core.options import Options
from automl_core.persistence import archive
from automl_core.table.prepare import prepare, prepare_like
from automl_core.table.setup import TableSetup

ROWS = 150
DAYS = pd.date_range("2021-01-01", periods=ROWS)
COLOURS = ["red", "green", "dark blue", "grey", "pink"]


def prepared(frame, **options):
    return prepare(frame, "y", Options.parse(options))


def some(random, count=3):
    return list(random.choice(COLOURS, random.integers(1, count + 1), replace=False))


CELLS = {
    "text": [
        lambda random, row: f"{''.join(random.choice(list('abcdefgh'), 6))}@{random.choice(['a.org', 'b.com'])}",
        lambda random, row: f"{random.choice(['KIT', 'BED'])}-{random.integers(10_000, 99_999)}",
        lambda random, row: f"KIT-{random.integers(10_000, 99_999)}",
        lambda random, row: "".join(random.choice(list("这个产品很好用质量不错太差了"), 9)),
        lambda random, row: f"It was {random.integers(999)} days late, and {random.integers(999)} were broken",
        lambda random, row: f"WVWZZZ{random.choice(['1J', '3C'])}ZXW{random.integers(100_000, 999_999)}",
    ],
    "a row id": [
        lambda random, row: f"INV-{row * 7 % ROWS:05}-A",
        lambda random, row: f"{row:06}",
        lambda random, row: str(uuid.UUID(bytes=random.bytes(16))),
        lambda random, row: f"user_{random.bytes(6).hex()}",
        lambda random, row: base64.urlsafe_b64encode(random.bytes(15)).decode(),
    ],
    "category": [
        lambda random, row: f"town {row % 40}, {['TX', 'OH'][row % 2]}",
        lambda random, row: f"c{row % 40}",
        lambda random, row: f"{row % 40}{'ABC'[row % 3]}",
        lambda random, row: f"0{row % 40}",
        lambda random, row: f"{300 + row % 50}{'AB'[row % 2] if row % 50 < 3 else ''}",
        lambda random, row: ["[deleted]", "(not set)"][row % 2],
        lambda random, row: str(row % 20) if row % 2 else "ABC"[row % 3],
    ],
    "tags": [
        lambda random, row: some(random),
        lambda random, row: set(some(random)),
        lambda random, row: np.array(some(random)),
        lambda random, row: str(some(random)),
        lambda random, row: list(range(row % 4)),
        *(lambda random, row, mark=mark: mark.join(some(random)) for mark in ("|", "; ", ",")),
    ],
    "vector": [
        lambda random, row: random.normal(size=4),
        lambda random, row: random.normal(size=4).tolist(),
        lambda random, row: str(random.normal(size=4).tolist()),
        lambda random, row: str(random.normal(size=4)),
    ],
}


@pytest.mark.parametrize(("role", "cell"), [(role, cell) for role, cells in CELLS.items() for cell in cells])
def test_a_column_is_dropped_only_when_it_says_nothing(role, cell):
    random = np.random.default_rng(0)
    assert prepared(table().assign(x=[cell(random, row) for row in range(ROWS)])).roles["x"] == role


def test_tags_read_alike_in_any_form_and_order():
    schema = prepared(table()[["y"]].assign(x=["b;a", "a", "c; b;a", "b;c", None] * 30)).task.schema
    data = schema.transform({"x": ["a ;b;a", ["b", "a"], "['a', 'b']", "a;new", None]})
    assert [data.strings["x"].values[row] for row in data.strings["x"].positions] == ["a|b"] * 3 + ["a|new", ""]
    assert data.numbers[:, 0].tolist() == [2, 2, 2, 2, 0]
    assert schema.of_kind("category")[0].levels == ["a", "a|b", "a|b|c", "b|c"]
    assert data.codes[:, 0].tolist() == [1, 1, 1, 5, 4]


def test_vectors_keep_their_numbers_and_their_length():
    vectors = np.random.default_rng(0).normal(size=(ROWS, 3)).astype(np.float32)
    task = prepared(table().assign(x=[*vectors[:-1], None])).task
    np.testing.assert_array_equal(task.data.vectors["x"], [*vectors[:-1], [np.nan] * 3])
    with pytest.raises(AutoMLError, match="in row 0, which is not a list of 3 numbers"):
        task.schema.transform(table().assign(x="[1, 2]"))


def test_the_days_between_dates_are_a_number():
    waits = np.arange(ROWS) * 7 % 11
    task = prepared(table().assign(sent=DAYS, paid=DAYS + pd.to_timedelta(waits, "D"))).task
    assert task.schema.number_names[-1] == "days from sent to paid"
    assert task.data.numbers[:, -1].tolist() == waits.tolist()
    assert len(task.schema.number_directions) == task.data.numbers.shape[1]


@pytest.mark.parametrize(
    "parts",
    [
        lambda when: {"when": when},
        lambda when: {"day": when.strftime("%Y-%m-%d"), "hour": when.hour},
        lambda when: {"day": when.normalize(), "clock": when.strftime("%H:%M")},
        lambda when: {"year": when.year, "month": when.month, "day": when.day, "hour": when.hour},
    ],
)
def test_time_counts_days_where_its_columns_form_a_date(parts):
    when = pd.date_range("2021-11-25", periods=2 * ROWS, freq="7h")
    frame = table(rows=2 * ROWS).assign(**parts(when))
    schema = prepared(frame[:ROWS], time=list(parts(when))).task.schema
    assert schema.time.in_days and schema.time_columns == list(parts(when))
    np.testing.assert_allclose(
        schema.transform(frame).time, (when - pd.Timestamp(0)) / pd.Timedelta(days=1), rtol=1e-12
    )


def test_other_time_columns_give_a_number_that_rises_with_them():
    frame = table().assign(season=np.arange(ROWS) // 38, round=np.arange(ROWS) % 38 + 1, step=np.arange(ROWS) * 2.5)
    np.testing.assert_allclose(prepared(frame, time=["season", "round"]).task.data.time, np.arange(ROWS) / 38)
    task = prepared(frame, time="step").task
    assert task.data.time.tolist() == frame.step.tolist() and "step" in task.schema.input_names
    timeless = task.schema.without_time()
    assert "step" not in timeless.input_names and timeless.transform(frame.drop(columns="step")).time is None


@pytest.mark.parametrize(("positive", "sign"), [("yes", 1), ("no", -1)])
def test_monotone_is_about_the_positive_class(positive, sign):
    schema = prepared(table(), monotone={"A": 1, "c": -1, "d": 0}, positive=positive).task.schema
    assert schema.number_directions.tolist() == [sign, 0, -sign, 0]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("binary", {"monotone": {"aa": 1}}, "Unknown monotone column 'aa'"),
        ("binary", {"monotone": {"shade": 1}}, "'shade' is read as category"),
        ("binary", {"monotone": {"a": 1}, "ignore": "a"}, "both monotone and ignore"),
        ("binary", {"monotone": {"a": 1}, "time": "a"}, "both monotone and time"),
        ("multiclass", {"monotone": {"a": 1}}, "this task is multiclass"),
    ],
)
def test_monotone_is_refused_where_it_has_no_meaning(kind, options, message):
    with pytest.raises(AutoMLError, match=message):
        prepared(table(kind).assign(shade=list("xyz") * 50), **options)


class Derived(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        assert y is None and list(X) == [*"bcd", "price", "day", "shade"]
        self.mean_ = X.price.mean()
        return self

    def transform(self, X):
        pairs = list(X[["b", "c"]].to_numpy())
        return pd.DataFrame({"dear": X.price - self.mean_, "weekday": X.day.dt.day_name() + X.shade, "pair": pairs})


def make_setup(schema):
    return TableSetup("y", {"task": "classification"}, schema, None, 1)


def priced():
    return table().assign(price=[f"${n % 11}" for n in range(ROWS)], day=DAYS.astype(str), shade=list("xyz") * 50)


def test_derived_columns_are_read_like_the_users_own():
    frame = priced()
    task = prepare(frame, "y", Options.parse({"monotone": {"a": 1}}), features={"own": Derived()}).task
    derived = {column.name: column.kind for column in task.schema.columns if column.derived_by}
    assert derived == {"own: dear": "number", "own: weekday": "category", "own: pair": "vector"}
    assert task.schema.input_names == list(frame.columns.drop("y"))
    prices = np.arange(ROWS) % 11
    data = task.schema.transform(frame.tail(3))
    np.testing.assert_allclose(
        data.numbers[:, task.schema.number_names.index("own: dear")], prices[-3:] - prices.mean()
    )
    np.testing.assert_array_equal(data.codes, task.data.codes[-3:])
    np.testing.assert_allclose(data.vectors["own: pair"], frame[["b", "c"]].tail(3), rtol=1e-6)

    refitted = prepare_like(frame[:22], make_setup(task.schema)).task.schema
    assert refitted.features["own"].mean_ == 5 != task.schema.features["own"].mean_


@pytest.mark.parametrize(("function", "message"), [(lambda X: X.head(2), "made 2 rows"), (lambda X: X.e, "failed")])
def test_a_faulty_block_of_features_is_named(function, message):
    with pytest.raises(AutoMLError, match=f"The features 'own' {message}"):
        prepare(table(), "y", Options.parse({}), features={"own": FunctionTransformer(function)})


def test_fresh_rows_are_read_like_the_first_with_levels_of_their_own():
    first = prepared(priced().assign(day=DAYS.strftime("%d/%m/%Y")), time="day").task.schema
    fresh = priced().assign(day=[f"0{n % 9 + 1}/02/2024" for n in range(ROWS)], shade=["x", "w"] * 75, b=1.0)
    found = prepare_like(fresh.assign(a=fresh.y == "yes", extra=fresh.c), make_setup(first))
    assert found.task.schema.number_names == first.number_names
    assert found.task.schema.of_kind("category")[0].levels == ["w", "x"]
    assert found.time == ["day"] and found.task.time.tolist() == [n % 9 for n in range(ROWS)]


def test_a_schema_is_stored_as_data():
    frame = priced().assign(when=DAYS.tz_localize("Europe/Paris"), tags=["a|b", "a", "b|c"] * 50, step=range(ROWS))
    task = prepared(frame, time="step").task
    assert not archive.pack(task.schema).pickled
    loaded = archive.loads(archive.dumps(task.schema), "memory").transform(frame)
    np.testing.assert_equal([loaded.numbers, loaded.time], [task.data.numbers, task.data.time])


def test_a_fingerprint_is_of_the_cells_and_not_of_their_reading():
    frame = priced()
    expected = prepared(frame).fingerprint()
    assert prepared(frame.astype({"shade": object}), types={"price": "category"}, time=False).fingerprint() == expected
    for other in (frame.rename(columns={"a": "e"}), frame.replace("$3", "$3.0"), frame[::-1]):
        assert prepared(other).fingerprint() != expected


def test_sparse_matrices_and_columns_of_several_levels():
    frame = table("regression")
    expected = frame.to_numpy()[:, :4]
    np.testing.assert_array_equal(prepare(sparse.csr_matrix(frame), 4, Options.parse({})).task.data.numbers, expected)
    with pytest.raises(AutoMLError, match="the limit is"):
        prepared(sparse.csr_matrix((10**6, 10**6)))
    levelled = frame[list("abcd")].set_axis(pd.MultiIndex.from_product([["p", "q"], [1, 2]]), axis=1)
    levelled["y", ""] = frame.y
    task = prepared(levelled).task
    np.testing.assert_array_equal(task.schema.transform(levelled).numbers, expected)
    np.testing.assert_array_equal(task.raw_columns.transform(levelled), expected)
