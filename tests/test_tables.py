from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from support import select, table

from automl_core import AutoMLError
from automl_core.options import Options
from automl_core.parsing.frames import MAX_CELLS
from automl_core.table import prepare

START = pd.Timestamp("2020-01-01")
# Each form of a column holds whole numbers from 0 to 19, and loses nothing about them.
FORMS = {
    "nullable": lambda v: v.astype("Int64"),
    "arrow": lambda v: v.astype("int16[pyarrow]"),
    "float32": lambda v: v.astype("float32"),
    "sparse": lambda v: v.astype(pd.SparseDtype(float)),
    "category": lambda v: v.astype("category"),
    "words": lambda v: v.map(lambda n: f"level {n}"),
    "arrow words": lambda v: v.map(lambda n: f"λ{n}").astype(pd.ArrowDtype(pa.string())),
    "dates": lambda v: START + pd.to_timedelta(v, "D"),
    "zoned": lambda v: (START + pd.to_timedelta(v, "h")).dt.tz_localize("Asia/Tokyo"),
    "arrow dates": lambda v: v.map(lambda n: date(2020, 1, n + 1)).astype(pd.ArrowDtype(pa.date32())),
    "date objects": lambda v: v.map(lambda n: date(2020, 1, n + 1)),
    "date text": lambda v: v.map(lambda n: f"{n + 1:02}/03/2021"),
    "periods": lambda v: v.map(lambda n: pd.Period("2020-01") + n),
    "intervals": lambda v: pd.cut(v, range(-1, 20)),
    "durations": lambda v: pd.to_timedelta(v, "min"),
    "duration objects": lambda v: pd.Series([timedelta(days=n) for n in v], v.index, object),
    "decimals": lambda v: v.map(lambda n: Decimal(n) / 8),
    "number text": lambda v: v.map(lambda n: f" {n * 1234.5:,.1f}"),
    "comma text": lambda v: v.map(lambda n: f"{n},5 €"),
    "mixed": lambda v: v.map(lambda n: n if n % 2 else f"s{n}"),
    "lists": lambda v: v.map(lambda n: [n, "x"]),
    "bytes": lambda v: v.map(lambda n: bytes([200 + n])),
    "offset": lambda v: v + 1e14,
    "tiny": lambda v: v * 1e-30,
    "huge": lambda v: v * 1e200,
    "infinite": lambda v: v.astype(float).replace(19, np.inf),
}


def learnable(form, rows=240, seed=0):
    random = np.random.default_rng(seed)
    values = pd.Series(random.integers(20, size=rows))
    return pd.DataFrame(
        {"x": FORMS[form](values), "noise": random.normal(size=rows), "y": values + random.normal(size=rows)}
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_dtype_is_learned_from(form):
    frame, fresh = learnable(form), learnable(form, seed=1)
    frame["x"] = frame.x.mask(frame.index % 40 == 0) if form != "sparse" else frame.x
    result = select(frame, max_trials=5, resampling="holdout")
    assert set(result.leaderboard.status) == {"ok"}
    assert result.model.score(fresh, fresh.y) > 0.75
    np.testing.assert_allclose(result.model.predict(fresh.head(1)), result.model.predict(fresh)[:1], rtol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_generated_frames_give_a_model_that_ignores_the_order_of_rows_and_columns(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([12, 30, 120]))
    columns = [
        FORMS[form](pd.Series(random.integers(20, size=rows)))
        for form in random.choice(sorted(FORMS.keys() - {"sparse", "date text"}), 5)
    ]
    columns = [column.mask(random.random(rows) < random.choice([0, 0.3])) for column in columns]
    columns += [pd.Series([None] * rows), pd.Series([7] * rows), pd.Series(random.normal(size=rows))]
    frame = pd.concat(columns, axis=1).set_axis([0, 1.5, ("a", 1), 'q"[,]:', "名", "", " y", "<b>"], axis=1)
    labels = [[True, False], ["b", 3, 2.5], [10, 20, 30], list(random.normal(size=rows))][seed % 4]
    frame["y"] = [labels[row % len(labels)] for row in range(rows)]
    frame.index = [
        pd.Index([5] * rows),
        pd.MultiIndex.from_product([["k"], range(rows)]),
        pd.date_range(START, periods=rows),
    ][seed % 3]
    before = frame.copy()
    result = select(frame, max_trials=5, resampling={"name": "kfold", "folds": 3})
    pd.testing.assert_frame_equal(frame, before)
    assert set(result.leaderboard.status) == {"ok"}
    predict = result.model.predict if seed % 4 == 3 else result.model.predict_proba
    np.testing.assert_allclose(predict(frame.iloc[::-1, ::-1].assign(extra=1))[::-1], predict(frame), atol=1e-3)
    assert seed % 4 == 3 or {(type(v), v) for v in result.model.classes_.tolist()} == {(type(v), v) for v in labels}


def test_the_same_values_in_another_dtype_give_the_same_answer():
    values = pd.Series(np.random.default_rng(0).integers(20, size=200))
    frame = pd.DataFrame(
        {"n": values, "c": (values % 5).astype("category"), "flag": values % 2 == 0, "y": values + table().a}
    )
    frame = frame.assign(when=FORMS["zoned"](values), took=FORMS["durations"](values))
    model = select(frame).model
    others = [
        frame.astype(str),
        frame.astype(object),
        frame.astype({"n": float, "c": float, "flag": int}),
        pl.from_pandas(frame.astype({"c": int})),
    ]
    others += [frame.convert_dtypes(dtype_backend="pyarrow"), frame.assign(when=frame.when.dt.tz_convert("UTC"))]
    for other in others:
        np.testing.assert_allclose(model.predict(other), model.predict(frame))


def test_unseen_levels_new_gaps_and_absent_columns():
    frame = table().assign(shade=list("xyz") * 50, id=range(150), w=1.0, g=np.arange(150) % 10, junk=table().a)
    model = select(frame, weights="w", groups="g", ignore=["junk"], max_trials=5).model
    new = pd.DataFrame({"shade": ["new", None], "a": [3.0, -3.0], "b": None, "c": np.inf, "d": pd.NA})
    assert model.predict(new).tolist() == ["yes", "no"] and model.predict_proba(new[:0]).shape == (0, 2)
    with pytest.raises(AutoMLError, match="lacks the column 'a'"):
        model.predict(new.drop(columns="a"))
    with pytest.raises(AutoMLError, match="'b' holds 'tall' in row 1"):
        model.predict(new.assign(b=["1", "tall"]))


def test_polars_frames_and_arrays():
    frame = table("regression")
    expected = select(frame).model.predict(frame)
    np.testing.assert_allclose(select(pl.from_pandas(frame)).model.predict(pl.from_pandas(frame)), expected)
    np.testing.assert_allclose(select(frame.to_numpy(), 4).model.predict(frame.to_numpy()[:, :4]), expected)


def test_free_text_is_learned_from():
    random = np.random.default_rng(0)
    words = random.choice([f"w{n}" for n in range(60)], (400, 6))
    frame = pd.DataFrame(
        {"review": [" ".join(row) for row in words], "y": np.isin(words, [f"w{n}" for n in range(7)]).any(axis=1)}
    )
    assert select(frame, metric="roc_auc").estimate.value > 0.93


def test_a_class_with_one_row_and_missing_targets():
    frame = table("multiclass").astype({"y": "Int64"})
    frame.loc[0, "y"], frame.loc[1:5, "y"] = 9, pd.NA
    result = select(frame, max_trials=5)
    assert result.model.classes_.tolist() == [0, 1, 2, 9] and len(result.predictions()) == 145
    assert set(result.leaderboard.status) == {"ok"} and result.model.predict_proba(frame).shape == (150, 4)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_targets_scale_does_not_matter(scale):
    frame = table("regression")
    plain = select(frame, max_trials=5).estimate.value
    assert select(frame.assign(y=(frame.y + 1e6) * scale), max_trials=5).estimate.value / scale == pytest.approx(
        plain, rel=0.1
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.head(0), "no rows"),
        (lambda f: f.assign(y="yes"), "one class only, 'yes'"),
        (lambda f: f.assign(y=None), "empty in every row"),
        (lambda f: f.rename(columns={"b": "a"}), "'a' is repeated"),
        (lambda f: f.rename(columns={"y": "yy"}), "Did you mean 'yy'"),
        (lambda f: f[["y"]].assign(k=1), "No column is left"),
        (lambda f: f.assign(y=[f"u{i}" for i in range(150)]), "150 classes"),
        (lambda f: f.assign(y=f.a.mask(f.index == 3, np.inf)), "inf in row 3"),
        (lambda f: f.assign(a="01/02/2024"), "Set dayfirst"),
        (lambda f: f.assign(a=[f"1,{n:03}" for n in range(150)]), "Set decimal"),
        (lambda f: f.a, "Expected a table"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(change, message):
    with pytest.raises(AutoMLError, match=message):
        select(change(table()))


def test_too_many_cells_are_refused_before_any_is_read():
    frame = pd.DataFrame(np.broadcast_to(np.int8(1), (MAX_CELLS // 10 + 1, 10)), copy=False)
    with pytest.raises(AutoMLError, match="limit is 500,000,000"):
        select(frame, 0)


def test_words_for_nothing_may_be_real_levels():
    frame = table("regression").assign(region=["NA", "None", "EU"] * 50)
    model = select(frame.assign(y=frame.y + [10, -10, 0] * 50), families=["linear"]).model
    effects = model.predict(frame.head(3).assign(a=0, b=0, c=0, d=0))
    assert effects - effects[2] == pytest.approx([10, -10, 0], abs=1.5)
    with pytest.raises(AutoMLError, match="copy or a relabelling"):
        select(table().assign(sign=lambda f: f.y.map({"yes": "+", "no": "-"})))


@pytest.mark.parametrize(
    "spelling", ["%b-%y", "%B %Y", "%Y-%m", "%d.%m.%y", "%d%b%Y", "%m/%d/%Y, %H:%M:%S", "%A, %B %d, %Y", "%d-%b-%y"]
)
def test_dates_as_people_spell_them_are_dates_in_their_order(spelling):
    months = pd.date_range("1998-07-01", periods=150, freq="MS") + pd.Timedelta(days=14)
    frame = table().assign(when=months.strftime(spelling))
    assert prepare.prepare(frame, "y", Options.parse({"time": False})).roles["when"] == "date"
    assert prepare.prepare(frame, "y", Options.parse({"time": "when"})).task.time.tolist() == list(range(150))


def test_zoned_dates_as_text_keep_their_local_hour():
    zoned = table().assign(when=pd.date_range("2024-03-01", periods=150, freq="7h", tz="America/New_York"))
    tasks = [prepare.prepare(frame, "y", Options.parse({})).task for frame in (zoned, zoned.astype({"when": str}))]
    np.testing.assert_allclose(tasks[0].data.numbers, tasks[1].data.numbers)


def test_a_pipeline_does_not_get_a_time_column_that_was_named():
    frame = table("regression").assign(when=pd.date_range("2024-01-01", periods=150))
    assert select(frame, time="when", families=[make_pipeline(Ridge())]).model.columns_ == list("abcd")
    assert list(prepare.prepare(frame, "y", Options.parse({})).task.raw_columns.dtypes) == [*"abcd", "when"]


def test_accents_read_alike_however_they_are_composed():
    frame = table("regression")
    frame["région"] = np.where(frame.b > 0, "Zürich", "Besançon")
    frame["note"] = [f"très {'élevé' if a > 0 else 'modéré'} en {row}" for row, a in enumerate(frame.a)]
    model = select(frame.drop(columns="a"), families=["linear"]).model
    decomposed = frame.assign(**{name: frame[name].map(partial(normalize, "NFD")) for name in ("région", "note")})
    decomposed = decomposed.rename(columns=partial(normalize, "NFD"))
    np.testing.assert_array_equal(model.predict(decomposed), model.predict(frame))
