"""Values as data: what goes in comes out, and a file cannot choose what is called."""

import dataclasses
import datetime as dt
import io
import json
import zipfile
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import dummy, linear_model, tree
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestRegressor
from support import table

from automl_core import AutoMLError
from automl_core.model.decision import Decision
from automl_core.model.member import Member, predict_with
from automl_core.options import Options
from automl_core.parsing.columns.base import Column
from automl_core.parsing.columns.number import NumberColumn
from automl_core.persistence.archive import dumps, loads, pack

PARIS = ZoneInfo("Europe/Paris")


def again(value):
    packed = pack(value)
    assert packed.pickled == []
    return loads(packed.content, "memory")


def rewritten(content, change):
    """The archive with `change` applied to its list of steps."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    program = json.loads(files["steps.json"])
    change(program)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in (files | {"steps.json": json.dumps(program)}).items():
            archive.writestr(name, content)
    return buffer.getvalue()


VALUES = [
    *(None, True, 2**70, 0.1, -0.0, float("nan"), float("-inf"), "é\ud800", "é\r\n\ud800" * 999, b"\0x"),
    *([1, [2]], (1, ("a", None)), {1}, frozenset({2}), {("a", 1): 1, True: 2, 3: 4}, range(1, 9, 2), slice(None, 3)),
    *(Decimal("1.10"), UUID(int=7), Path("a/b"), dt.date(2020, 2, 29), dt.time(1, 2), dt.timedelta(-1, 2, 3)),
    *(dt.datetime(2020, 1, 1, 2), dt.datetime(2020, 10, 25, 2, 30, tzinfo=PARIS, fold=1), PARIS, dt.UTC),
    *(np.float32(0.1), np.int8(3), np.True_, np.str_(""), np.datetime64("2020-01"), np.float32, np.int64, float),
    *(np.dtype("M8[ms]"), np.dtype(object), pd.NA, pd.NaT, pd.Timedelta(5), pd.Period("2020Q1"), pd.Interval(0, 1.5)),
    *(pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timestamp("2020-10-25 01:30Z").tz_convert(PARIS)),
    Decision(0, 0.3, (1.0, 2.0)),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_value_comes_back_with_its_type(value):
    assert repr(again(value)) == repr(value)


ARRAYS = [
    np.arange(6.0).reshape(2, 3).T,
    np.arange(12, dtype=">i2").reshape(3, 4)[:, ::2],
    np.empty((0, 3), np.float16),
    np.array(3),
    np.array(["a", "bé"]),
    np.array(["a", "bé"], "T"),
    np.fromiter([("a", 1), ("b", 2), None, 3], object).reshape(2, 2),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: str(array.dtype))
def test_an_array_comes_back_with_its_dtype_and_layout(array):
    found = again(array)
    np.testing.assert_array_equal(found, array, strict=True)
    assert found.flags.fnc == array.flags.fnc
    assert found.flags.writeable and found.flags.aligned


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_a_sparse_matrix_comes_back(kind):
    dense = np.array([[0, 1, 0], [2, 0, 3]], np.float32)
    found = again(kind(dense))
    assert type(found) is kind
    np.testing.assert_array_equal(found.toarray(), dense, strict=True)


def test_frames_come_back_with_every_dtype_and_index():
    days = pd.date_range("2020-01-01", periods=3)
    columns = [
        *(pd.Series([1, None, 0], dtype=dtype) for dtype in (float, object, "UInt8", "Float32", "boolean", "category")),
        *(pd.Series(["a", None, "b"], dtype=dtype) for dtype in (None, object, "string", pd.ArrowDtype(pa.string()))),
        *(days, days.tz_localize("Asia/Tokyo"), days.tz_localize("+02:00"), days.tz_localize(PARIS)),
        *(days.tz_localize("UTC"), days.to_period("D"), days - days[0]),
        pd.Series([[1], None, []], dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
        pd.cut([1, 5, 9], 2),
        pd.interval_range(0, 3),
        pd.arrays.SparseArray([0, 0, 1]),
        [{"depth": 3}, {}, None],
    ]
    frame = pd.DataFrame(dict(enumerate(columns)))
    nested = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["x", None])
    for variant in (frame, frame[:0], frame[[]], frame[[0, 0]].set_axis(["a", "a"], axis=1), frame.set_axis(nested)):
        pd.testing.assert_frame_equal(again(variant), variant, check_index_type=True, check_column_type=True)
    for _, column in frame.items():
        series = column.set_axis(pd.Index(column.array, name="cells"))
        pd.testing.assert_series_equal(again(series), series)


def test_shared_parts_stay_shared_and_may_refer_back():
    array = np.ones(3)
    member = Member(None, (), False, [array, array, np.ones(3)], None, 0)
    member.view = member
    first, second = again([member, member])
    assert first is second is first.view
    assert first.estimator[0] is first.estimator[1] is not first.estimator[2]


def test_a_cached_property_is_not_stored(monkeypatch):
    cached = cached_property(lambda column: lambda: column.name)
    cached.__set_name__(Column, "cached")
    monkeypatch.setattr(Column, "cached", cached, raising=False)
    column = NumberColumn("age")
    assert column.cached() == "age"
    assert "cached" not in vars(again(column))


def test_options_come_back_and_remember_what_was_given():
    options = Options.parse({"max_trials": 3, "tracking": {"experiment": "loans"}})
    assert again(options) == options
    assert again(options).model_fields_set == {"max_trials", "tracking"}


def test_only_the_part_that_has_no_form_is_pickled():
    forest = RandomForestRegressor(2).fit([[0], [1]], [0, 1])
    packed = pack(Member(lambda rows: rows + 1, ("key",), False, forest, np.arange(2), 2))
    assert [name.rpartition(".")[2] for name in packed.pickled] == ["RandomForestRegressor", "<lambda>"]
    assert b"Member" not in zipfile.ZipFile(io.BytesIO(packed.content)).read("1.pkl")
    member = loads(packed.content, "memory")
    assert member.view(1) == 2
    assert member.estimator.predict([[1]]) == forest.predict([[1]])
    with pytest.raises(AutoMLError, match=r"memory .* holds a pickle"):
        loads(packed.content, "memory", allow_pickle=False)


def test_a_subclass_from_elsewhere_is_pickled():
    @dataclasses.dataclass(frozen=True)
    class Cautious(Decision):
        pass

    class Ridge(linear_model.Ridge):
        pass

    assert len(pack([Cautious(), Ridge()]).pickled) == 2


def test_a_part_that_cannot_be_pickled_is_named():
    with pytest.raises(AutoMLError, match="generator cannot be saved"):
        dumps([(n for n in range(3))])


def test_another_pythons_bytecode_is_refused_but_its_other_pickles_load():
    def from_elsewhere(value):
        return rewritten(dumps(value), lambda program: program.update(python="3.99.0"))

    assert loads(from_elsewhere([np.mean, "CodeType", 1j]), "memory") == [np.mean, "CodeType", 1j]
    with pytest.raises(AutoMLError, match=r"memory .* bytecode of Python 3\.99"):
        loads(from_elsewhere(lambda: 1), "memory")


@pytest.mark.parametrize(
    "steps",
    [
        [["instance", "collections", "Counter"]],
        [["instance", "automl_core.persistence.store", "Path"]],
        [["instance", "automl_core.persistence.store", "save_model"]],
        [["instance", "automl_core.errors", "AutoMLError"]],
        [["options", "pydantic", "BaseModel", None, None]],
        [["estimator", "RandomForestRegressor", None, None]],
        [["type float"], ["dict"], ["state", [0], [1]]],
        [["bytes", 0, 8], ["array", [0], "O", "C", 1]],
        [["print", "hello"]],
        [],
    ],
)
def test_a_file_can_make_nothing_but_stored_classes(steps):
    content = rewritten(dumps(np.ones(1)), lambda program: program.update(steps=steps))
    with pytest.raises(AutoMLError, match="memory cannot be loaded"):
        loads(content, "memory")


ESTIMATORS = [
    linear_model.LogisticRegression(max_iter=77),
    linear_model.Ridge(3.0),
    linear_model.PoissonRegressor(),
    linear_model.GammaRegressor(),
    linear_model.TweedieRegressor(power=1.5),
    linear_model.TweedieRegressor(power=0, link="log"),
    linear_model.QuantileRegressor(quantile=0.9, alpha=0.01),
    linear_model.HuberRegressor(),
    linear_model.Lasso(0.1),
    linear_model.ElasticNet(0.1),
    linear_model.LinearRegression(),
    dummy.DummyClassifier(strategy="most_frequent"),
    dummy.DummyRegressor(strategy="quantile", quantile=0.9),
    tree.DecisionTreeClassifier(max_depth=4, class_weight={0: 2, 1: 1, 2: 1}),
    tree.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0]),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_an_estimator_comes_back_usable(estimator):
    frame = table("multiclass" if is_classifier(estimator) else "regression")
    X = frame.drop(columns="y").to_numpy()
    fitted = clone(estimator).fit(X, frame.y)
    found = again(fitted)
    np.testing.assert_array_equal(predict_with(found, X + 0.1), predict_with(fitted, X + 0.1))
    assert found.get_params() == fitted.get_params()
    assert vars(again(estimator)) == vars(estimator)
    if hasattr(fitted, "tree_"):
        assert tree.export_text(found) == tree.export_text(fitted)
        np.testing.assert_array_equal(found.feature_importances_, fitted.feature_importances_)


@pytest.mark.parametrize(("field", "number"), [("children_left", 99), ("children_right", 0), ("feature", 1)])
def test_a_tree_that_points_outside_itself_is_refused(field, number):
    stump = tree.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    getattr(stump.tree_, field)[0] = number
    with pytest.raises(AutoMLError, match="does not exist"):
        again(stump)
