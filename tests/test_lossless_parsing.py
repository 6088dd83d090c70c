"""Two cells become one value only if they spell the same number, date or string."""

import datetime as dt
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from support import select, table

from automl_core import AutoMLClassifier, AutoMLError, load_model, views
from automl_core.cli import main
from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.category import CategoryColumn
from automl_core.parsing.inference import infer_kind, settle
from automl_core.parsing.schema import Schema
from automl_core.parsing.spelling import Spelling
from automl_core.persistence import archive
from automl_core.persistence.archive import dumps
from automl_core.persistence.legacy.columns import migrate_column
from automl_core.table.target import read_classes

GRADES = ["low", "medium", "high"]


def fit_schema(cells, kind=None, **arguments):
    cells = Cells(pd.Series(cells, name="x"))
    reading = settle(cells, kind or infer_kind(cells), Spelling(), Options.parse({}), **arguments)
    return Schema([reading.column])


def encode(schema, cells):
    return schema.transform(pd.DataFrame({"x": cells}))


def parse(schema, cells):
    return schema.columns[0].read(Cells(pd.Series(cells, name="x")))


def get_row_keys(schema, cells):
    """All that a view can see of each cell."""
    data = encode(schema, cells)
    texts = [[strings.values[index] for index in strings.positions] for strings in data.strings.values()]
    return [repr(row) for row in zip(data.numbers.tolist(), data.codes.tolist(), *texts, strict=True)]


def select_linear(frame, **options):
    return select(frame, **{"families": ["linear"], "max_trials": 1, "choose": "best"} | options)


@pytest.mark.parametrize(
    ("known", "unseen"),
    [
        (["Gambia", "Ireland", "Iran", "Stage IIIA", "XXL"], ["Zambia", "Iceland", "Iraq", "Stage IIIB", "XXXL"]),
        (["mW", "AaBb", "102", "1.1", "x"], ["MW", "aabb", "10²", "1.10"]),
    ],
)
def test_view_keeps_unseen_categories_unseen(known, unseen):
    schema = fit_schema(known)
    view = views.NATIVE.build(schema).fit(encode(schema, known))
    assert np.isnan(view.transform(encode(schema, unseen))).all()


@pytest.mark.parametrize(
    "cells",
    [
        ["Polish", "polish", "AaBb", "AABB"],
        ["10²", "102", "1½", "11\u20442"],
        ["1.1", "1.10", "1.2", "1.20", "2.0"],
        [f"{major}.{minor}" for major in range(1, 9) for minor in range(25)],
        ["None", "NA", None, "#DIV/0!", "#N/A", "garage"],
        ["5 mW", "5 MW", "7 mW"],
        ["LHR|JFK", "JFK|LHR", "LHR|CDG", "CDG|JFK", "JFK|JFK", "JFK"],
        [*map(str, range(50)), "<5", ">100", "refused", "unknown", None, "-"],
        [*np.arange(30.0), np.inf, -np.inf, np.nan],
        [*pd.date_range("2020", periods=40).astype(str), "pending", "never", None],
        [f"2020-01-01 10:{minute:02} {zone}" for minute in range(30) for zone in ("EST", "PST")],
        *(
            [form.format(number, unit) for number in range(1, 30) for unit in units]
            for form, units in [("{1} {0}", ["USD", "JPY"]), ("{} {}", ["mW", "MW"]), ("{} {}", ["kg", "lb"])]
        ),
    ],
)
def test_schema_keeps_cells_distinct(cells):
    assert len(set(get_row_keys(fit_schema(cells * 2), cells))) == len(cells)


def test_select_model_learns_from_unit_and_word():
    random = np.random.default_rng(0)
    amounts, forms = random.integers(1000, 2000, 300), random.integers(4, size=300)
    cells = [[f"USD {n}", f"JPY {n}", "refused", "unknown"][form] for n, form in zip(amounts, forms, strict=True)]
    frame = pd.DataFrame({"x": cells, "y": 20.0 * forms + np.where(forms < 2, amounts - 1500, 0) / 100})
    model = select_linear(frame).model
    new = pd.DataFrame({"x": ["USD 1500", "JPY 1500", "refused", "unknown", "JPY 1900"]})
    np.testing.assert_allclose(model.predict(new), [0, 20, 40, 60, 24], atol=1.5)
    np.testing.assert_allclose(model.explain(new).sum(axis=1), model.predict(new))
    np.testing.assert_array_equal(archive.loads(archive.dumps(model), "memory").predict(new), model.predict(new))
    with pytest.warns(UserWarning, match="none of the units 'jpy', 'usd': 'GBP 1500'"):
        model.predict({"x": "GBP 1500"})


@pytest.mark.parametrize(
    ("training", "new"),
    [("5 mW", ["5 MW"]), ("USD 5", ["JPY 5"]), ("5 kg", ["5 lb"]), ("5", ["USD 5", "JPY 5"]), ("5", ["10²"])],
)
@pytest.mark.parametrize("repeats", [1, 20])
def test_number_column_rejects_another_unit(training, new, repeats):
    with pytest.raises(AutoMLError, match="Column 'x'"):
        parse(fit_schema([training, training.replace("5", "7")]), new * repeats)


def test_settle_strict_rejects_mixed_units():
    with pytest.raises(AutoMLError, match="mixes the units 'kg', 'lb'"):
        fit_schema(["5 kg", "7 lb"], "number", strict=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["850K", "1.1M", "900", "2B"], [850_000, 1_100_000, 900, 2e9]),
        (["$4.2M", "$310K", "-", "($1.5bn)"], [4_200_000, 310_000, np.nan, -1.5e9]),
        (["4,2 M€", "310 k€", "12 €"], [4_200_000, 310_000, 12]),
        (["1.2 million", "800 thousand"], [1_200_000, 800_000]),
        (["300K", "273K"], [300, 273]),
        (["5m", "7m"], [5, 7]),
        (["59:31", "1:00:31"], [3571, 3631]),
        (["3:45", "12:31", "1:00:31"], [225, 751, 3631]),
        (["1:02.5", "0:59.1"], [62.5, 59.1]),
        (["09:30", "17:00", "09:30:15"], [34_200, 61_200, 34_215]),
    ],
)
def test_column_parses_magnitudes_and_durations(cells, expected):
    np.testing.assert_array_equal(encode(fit_schema(cells * 10), cells).numbers[:, 0], expected)


def test_duration_column_parses_two_fields_like_training():
    assert parse(fit_schema(["1:00:31", "1:20:00"]), ["59:31", "1:05"]).tolist() == [3571, 3900]
    assert parse(fit_schema(["06:30:00", "16:29:00"]), ["23:10"]).tolist() == [83_400]


@pytest.mark.parametrize("prefix", ["Market ", "Decile ", "Junction-", "Marker-", "Mar "])
def test_infer_kind_takes_no_label_for_a_month(prefix):
    assert infer_kind(Cells(pd.Series([f"{prefix}{number:02}" for number in range(1, 41)] * 3))) == "category"


@pytest.mark.parametrize("rare", ["02134", "12 lb", "1.234,5", "refused", "[1, 2]"])
def test_infer_kind_ignores_row_order(rare):
    cells = [*map(str, range(10_000, 15_000)), rare]
    columns = [fit_schema(order).columns[0] for order in (cells, cells[::-1], np.roll(cells, 1234))]
    assert columns[0] == columns[1] == columns[2] != fit_schema(cells[:-1]).columns[0]


def test_date_column_finds_day_order_in_one_row():
    cells = [f"0{number % 9 + 1}/02/2024" for number in range(5000)] + ["25/02/2024"]
    assert parse(fit_schema(cells), ["01/02/2024"]) == [pd.Timestamp("2024-02-01").timestamp()]


@pytest.mark.parametrize(
    "years", [[*range(1930, 1961), *range(1995, 2018)], range(1915, 1990), range(1995, 2025), range(1950, 1960)]
)
def test_date_column_puts_no_short_year_in_the_future(years):
    cells = [f"6/15/{year % 100:02}" for year in years]
    assert parse(fit_schema(cells), cells).tolist() == [pd.Timestamp(year, 6, 15).timestamp() for year in years]


@pytest.mark.parametrize(
    ("cell", "kind", "expected"),
    [
        ("1844-01", None, "1844-01-01"),
        ("1066-10", "date", "1066-10-01"),
        (200501, "date", "2005-01-01"),
        (200501.0, "date", "2005-01-01"),
        (20050131, "date", "2005-01-31"),
    ],
)
def test_date_column_parses_months_and_integers(cell, kind, expected):
    assert parse(fit_schema([cell] * 30, kind), [cell]) == [pd.Timestamp(expected).timestamp()]


@pytest.mark.parametrize("convert", [list, str, lambda amounts: [round(amount) for amount in amounts]])
def test_select_model_summarizes_lists_of_amounts(convert):
    random = np.random.default_rng(0)
    lists = [random.uniform(1, 500, random.integers(1, 8)).round(2).tolist() for _ in range(500)]
    means = np.array([np.mean(amounts) for amounts in lists])
    frame = pd.DataFrame({"x": list(map(convert, lists)), "y": means + random.normal(0, 20, 500) > 250})
    model = select_linear(frame[:300]).model
    auc = roc_auc_score(frame.y[300:], model.predict_proba(frame[300:])[:, 1])
    assert auc > roc_auc_score(frame.y[300:], means[300:]) - 0.01
    assert not model.drift(model.profile_.sample(3)).empty


def test_vector_column_keeps_elements_beside_a_missing_one():
    cells = [[1.0, np.nan], [2.0, 3.0]]
    np.testing.assert_array_equal(parse(fit_schema(cells), cells), cells)


def test_select_model_separates_none_from_missing():
    frame = pd.DataFrame({"x": ["None", None, "garage"] * 40, "y": [10.0, 70.0, 40.0] * 40})
    model = select_linear(frame.assign(y=frame.y + np.linspace(0, 0.1, 120))).model
    np.testing.assert_allclose(model.predict(frame[:3]), [10, 70, 40], atol=3)


@pytest.mark.parametrize("others", [["EMEA", "APAC", "LATAM"], ["Europe", "Asia"]])
def test_read_classes_keeps_na_among_words(others):
    target = read_classes(Cells(pd.Series(["NA", *others] * 10)))
    assert target.classes.tolist() == sorted(["NA", *others]) and target.present.all()


def test_read_classes_limits_rows_times_classes():
    with pytest.raises(AutoMLError, match=r"1,000 classes in 60,000 rows.*limit for so many rows is 333"):
        read_classes(Cells(pd.Series(np.arange(60_000) % 1000)))
    assert len(read_classes(Cells(pd.Series(np.arange(10_000) % 1000))).classes) == 1000


def test_category_column_ranks_an_ordered_categorical():
    schema = fit_schema(pd.Categorical(GRADES[::-1], GRADES, ordered=True))
    assert schema.columns[0].levels == GRADES and schema.number_names == ["x (rank)"]
    np.testing.assert_array_equal(encode(schema, ["high", "low", "new", None]).numbers[:, 0], [2, 0, np.nan, np.nan])
    refitted = schema.columns[0].refit(Cells(pd.Series(["extra", "high", "low"]))).column
    assert refitted.levels == ["low", "high", "extra"] and refitted.ranked_count == 2


def make_ordered_target(classes):
    frame = table("regression")
    return frame.assign(y=pd.qcut(frame.a, len(classes), labels=classes))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"families": {"own": LogisticRegression(class_weight={"low": 1.5})}},
        {"families": {"random_forest": {"n_estimators": 30}}, "resampling": "oob"},
    ],
)
def test_select_model_keeps_class_order(options):
    frame = make_ordered_target(GRADES)
    result = select_linear(frame, metric="accuracy", **options)
    probabilities = result.model.predict_proba(frame)
    assert result.model.classes_.tolist() == GRADES
    assert (probabilities.argmax(axis=1) == frame.y.cat.codes).mean() > 0.85
    assert (result.model.pipeline_.predict(frame) == frame.y).mean() > 0.85
    assert result.leaderboard.score.max() > 0.85


def test_refit_keeps_class_order():
    frame = make_ordered_target(GRADES)
    refitted = clone(select_linear(frame).model).fit(frame.drop(columns="y"), frame.y.astype(str))
    assert refitted.classes_.tolist() == GRADES


def test_select_model_keeps_monotone_under_class_order():
    frame = make_ordered_target(["low", "high"])
    model = select_linear(frame, monotone={"a": 1}, positive="high").model
    assert roc_auc_score(frame.a > frame.a.median(), model.predict_frame(frame).probability_high) > 0.95


def test_metric_function_gets_sorted_classes():
    frame = make_ordered_target(GRADES)
    own = select_linear(frame, metric={"function": log_loss, "direction": "minimize", "needs": "probabilities"})
    assert own.leaderboard.score.min() == pytest.approx(select_linear(frame).leaderboard.score.min(), rel=0.05)


def test_classifier_sorts_classes_as_scikit_learn_does():
    frame = make_ordered_target(GRADES)
    classifier = AutoMLClassifier(families=["linear"], max_trials=1).fit(frame.drop(columns="y"), frame.y)
    assert classifier.classes_.tolist() == sorted(GRADES)


def test_model_stores_no_categorical_text():
    notes = [f"patient secret{number} called about {number % 7} refills" for number in range(150)]
    frame = table().assign(note=pd.Categorical(notes), ward=pd.Categorical(["a", "b"] * 75, ["a", "b", "secret"]))
    model = select_linear(frame).model
    assert b"secret" not in pickle.dumps(model)
    raw = model.raw_columns_.transform(frame)
    assert raw.note.tolist() == notes and raw.note.dtype == "str" and raw.ward.cat.categories.tolist() == ["a", "b"]


def test_predict_takes_decimal_mark_from_file():
    random = np.random.default_rng(0)
    amounts = random.uniform(1, 9, 120).round(3)
    frame = pd.DataFrame({"heat": random.uniform(10, 30, 120).round(1), "ratio": amounts})
    frame["weight"] = [["refused", "unknown", f"{n} kg", f"{n} lb"][row % 4] for row, n in enumerate(amounts[::-1])]
    frame["value"] = [f"{n}M" if row % 2 else f"{row}K" for row, n in enumerate(amounts.round(1))]
    frame.assign(y=frame.heat + frame.ratio + np.arange(120) % 4).to_csv("train.csv", index=False)
    arguments = ["--families", "linear", "--max-trials", "1", "--tracking", "false", "--out", "model"]
    assert main(["select", "train.csv", "--target", "y", *arguments]) == 0
    for row_count in (1, 40):
        Path("new.csv").write_text(frame[:row_count].to_csv(index=False, sep=";").replace(".", ","))
        assert main(["predict", "model", "new.csv", "--out", "out.csv"]) == 0
        np.testing.assert_allclose(pd.read_csv("out.csv").prediction, load_model("model").predict(frame[:row_count]))


@pytest.mark.parametrize(
    ("state", "cell", "expected"),
    [
        ({"kind": "number", "units": ("$k",)}, "$310K", 310),
        ({"kind": "number", "units": ("kg",), "lenient": True, "strays": ["5 lb"]}, "5 LB", np.nan),
        ({"kind": "duration"}, "59:31", 59 * 3600 + 31 * 60),
        ({"kind": "date", "first_year": 1990}, "6/15/40", pd.Timestamp("2040-06-15").timestamp()),
        ({"kind": "category", "levels": ["LIMA", "m2"]}, "Lima", "LIMA"),
        ({"kind": "category", "levels": ["LIMA", "m2"]}, "m²", "m2"),
        ({"kind": "text", "worded": False}, "Acme™", "AcmeTM"),
        ({"kind": "tags", "separator": ";"}, "m²;a", "a|m2"),
    ],
)
def test_migrate_column_parses_as_format_2_did(state, cell, expected):
    cls, fields = migrate_column({"name": "x"} | state)
    parsed = parse(Schema([cls(**fields)]), [cell])
    np.testing.assert_equal(parsed.values[0] if isinstance(expected, str) else parsed[0], expected)


# Each strategy gives pairs of a cell and what it spells.
def spell_number(number, unit, form):
    return form.format(number, unit).strip(), (number, unit)


def spell_duration(seconds):
    hours, minutes = divmod(seconds // 60, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{seconds % 60:02}", seconds


NUMBERS = st.builds(
    spell_number,
    st.integers(0, 300).map(lambda tenths: Decimal(tenths) / 10),
    st.sampled_from(["", "kg", "lb", "mW", "MW", "USD", "JPY", "%"]),
    st.sampled_from(["{} {}", "{:.2f}{}"]),
)
DATES = st.builds(
    lambda day, form: (day.strftime(form), day),
    st.dates(dt.date(1800, 1, 1), dt.date(2020, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d %B %Y"]),
)
DURATIONS = st.integers(25 * 60, 7200).map(spell_duration)
WORDS = st.sampled_from(["<5", ">100", "refused", "Refused", "-", "?", "10²", "Market 01"]).map(
    lambda word: (word, word)
)
STRINGS = st.text("aAbB²2é.-", min_size=2, max_size=4).map(lambda text: (f"x{text}", text))


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(
    st.one_of(
        st.lists(values, min_size=size, max_size=60)
        for values in (NUMBERS, DATES, DURATIONS, STRINGS)
        for size in (2, 45)
    ),
    st.lists(WORDS, max_size=4),
)
def test_schema_merges_only_cells_that_spell_the_same(values, words):
    cells, meanings = zip(*(values + words) * 2, strict=True)
    meaning_by_key = {}
    for key, meaning in zip(get_row_keys(fit_schema(cells), cells), meanings, strict=True):
        assert meaning_by_key.setdefault(key, meaning) == meaning


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.text("0129.,- $m€", max_size=8), min_size=20, max_size=40, unique=True))
def test_cells_shapes_agree_between_arrow_and_python(texts):
    cells = Cells(pd.Series([None, *texts], dtype="str")[1:])
    expected = [Cells(pd.Series([text])).shapes.values[0] for text in texts]
    assert [cells.shapes.values[index] for index in cells.shapes.positions] == expected


@pytest.mark.parametrize(
    ("levels", "cell", "expected"),
    [
        (["Lima", "Oslo"], "LIMA", "Lima"),
        (["5 mW", "5 kW"], "5 MW", "5 MW"),
        (["Polish", "polish"], "POLISH", "POLISH"),
    ],
)
def test_find_level_ignores_letter_case_only_in_unambiguous_words(levels, cell, expected):
    assert CategoryColumn("x", levels).find_level(cell) == expected


@pytest.mark.parametrize(
    "labels",
    [["250", "250.0", "250.00", "786.5", "786.50"], [f"{year}-{year % 100 + 1:02}" for year in range(2001, 2012)]],
)
def test_infer_kind_keeps_codes_and_seasons_as_categories(labels):
    assert infer_kind(Cells(pd.Series(labels * 10))) == "category"


def test_select_model_sorts_two_ordered_classes():
    frame = make_ordered_target(["low", "high"])
    model = select_linear(frame).model
    assert cross_val_score(model, frame.drop(columns="y"), frame.y, scoring="roc_auc", cv=2).min() > 0.9


def test_refit_keeps_sorted_classes_for_ordered_target():
    frame = make_ordered_target(GRADES)
    model = select_linear(frame.astype({"y": str})).model
    assert clone(model).fit(frame.drop(columns="y"), frame.y).classes_.tolist() == sorted(GRADES)


def test_model_stores_no_ordered_text_and_no_lone_word():
    frame = make_ordered_target(GRADES)
    notes = pd.Categorical([f"call secret{number} about the order" for number in range(len(frame))], ordered=True)
    amounts = ["ask secret@example.com", *(f"${number}.25" for number in range(1, len(frame)))]
    assert b"secret" not in dumps(select_linear(frame.assign(note=notes, amount=amounts)).model)
