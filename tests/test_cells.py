"""A cell's meaning never depends on the other cells."""

import datetime as dt
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from automl_core import AutoMLError
from automl_core.files.file_types import for_prediction, for_training, spelled
from automl_core.files.reading import read_table
from automl_core.files.recipe import Source
from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.table.prepare import prepare

ROWS = 120
RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.uniform(1, 90_000, ROWS).round(2)
STAMPS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RANDOM.integers(500_000, size=ROWS), "min")


def with_target(**columns):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(columns)
    return frame.assign(noise=random.normal(size=len(frame)), y=random.normal(size=len(frame)))


def task_of(cells, **options):
    return prepare(with_target(x=cells), "y", Options.parse(options)).task


def read(task, *cells):
    """What training's first column makes of new cells."""
    return task.schema.columns[0].read(Cells(pd.Series(cells, name="x")))


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


NUMBERS = {
    "plain": str,
    "thousands": "{:,.2f}".format,
    "decimal comma": lambda n: european(f"{n:,.2f}"),
    "spaces": lambda n: european(f"{n:,.2f}").replace(".", "\u202f"),
    "swiss": lambda n: f"{n:,.2f}".replace(",", "'"),
    "kilograms": "{} kg".format,
    "square metres": "{}m²".format,
    "degrees": "{} °C".format,
    "code first": "USD {}".format,
    "code last": lambda n: european(f"{n:.2f} EUR"),
    "rupees": "₹{:,.2f}".format,
    "full width": lambda n: "".join(chr(ord(character) + 0xFEE0) for character in str(n)),
}


@pytest.mark.parametrize("form", NUMBERS)
def test_numbers_as_people_write_them(form):
    task = task_of([NUMBERS[form](n) for n in AMOUNTS])
    assert task.data.numbers[:, 0].tolist() == AMOUNTS.tolist()
    assert read(task, NUMBERS[form](1234.5)) == [1234.5]


@pytest.mark.parametrize(
    ("text", "number"), [("($5.50)", -5.5), ("0.75-", -0.75), ("\u22122", -2), ("₹1,23,456.5", 123456.5), ("1e3", 1000)]
)
def test_signs_and_groups(text, number):
    assert read(task_of(AMOUNTS), text) == [number]


def test_the_users_decimal_mark_outranks_a_cell():
    task = task_of(AMOUNTS, decimal=".")
    assert read(task, "12,500", "40,000").tolist() == [12_500, 40_000]
    with pytest.raises(AutoMLError, match="'12,50' in row 2"):
        read(task, "12,500", "40,000", "12,50")
    frame = with_target(x=AMOUNTS).assign(y=[*(f"{n * 1000 + 500:,}" for n in range(1, ROWS)), "12,50"])
    with pytest.raises(AutoMLError, match=f"'12,50' in row {ROWS - 1}"):
        prepare(frame, "y", Options.parse({"decimal": "."}))
    with pytest.raises(AutoMLError, match="Set decimal"):
        prepare(frame, "y", Options.parse({}))


@pytest.mark.parametrize("written", [float, str])
def test_one_slip_rescales_nothing(written):
    numbers = [n + 0.125 for n in range(1, ROWS)]
    task = task_of(pd.Series([*map(written, numbers), "2,5"], dtype=object))
    assert task.data.numbers[:, 0].tolist() == [*numbers, 2.5]


def test_a_unit_must_be_trainings():
    percent = task_of([f"{n % 40}%" for n in range(ROWS)])
    assert read(percent, "5%", 0.05, None) == pytest.approx([0.05, 0.05, np.nan], nan_ok=True)
    for cell in (5, 5.0, "5"):
        with pytest.raises(AutoMLError, match=f"holds {cell!r} in row 0, which has no percent sign"):
            read(percent, cell)
    with pytest.raises(AutoMLError, match="'5 lb' in row 0, which is not a number in kg"):
        read(task_of([f"{n} kg" for n in AMOUNTS]), "5 lb")
    with pytest.raises(AutoMLError, match="'5%'"):
        read(task_of(AMOUNTS), "5%")
    with pytest.raises(AutoMLError, match=r"'3\.927' in row 0, which may have a decimal mark"):
        read(task_of(AMOUNTS.round()), "3.927")


@pytest.mark.parametrize("share", [0.12, 0.6])
def test_numbers_with_many_words_for_a_gap(share):
    gaps = np.arange(ROWS) < share * ROWS
    table = prepare(with_target(x=np.where(gaps, "unknown", AMOUNTS.astype(str))), "y", Options.parse({}))
    np.testing.assert_array_equal(table.task.data.numbers[:, 0], np.where(gaps, np.nan, AMOUNTS))
    assert any(f"{gaps.sum()} other cells count as gaps" in finding for finding in table.findings)
    with pytest.warns(UserWarning, match="1 cells of 'x' are no numbers.*'tall'"):
        assert np.isnan(read(table.task, "Unknown", "tall")).all()


def seconds(text):
    return pd.Timestamp(text).timestamp()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d-%H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d%b%Y:%H:%M:%S",
        "%a, %d %B %Y at %H:%M",
        "%Y%m%dT%H:%M",
    ],
)
def test_dates_as_people_write_them(form):
    task = task_of(STAMPS.strftime(form))
    parts = [STAMPS.month, STAMPS.day, STAMPS.day_of_week, STAMPS.day_of_year, STAMPS.hour + STAMPS.minute / 60]
    np.testing.assert_array_equal(task.data.numbers[:, 1:6], np.column_stack(parts))
    assert read(task, STAMPS[0].strftime(form)) == [STAMPS[0].timestamp()]


@pytest.mark.parametrize("form", ["%H:%M", "%I:%M %p", None])
def test_a_time_of_day_is_its_seconds(form):
    task = task_of(STAMPS.strftime(form) if form else STAMPS.time)
    np.testing.assert_array_equal(task.data.numbers[:, 0], STAMPS.hour * 3600 + STAMPS.minute * 60)


@pytest.mark.parametrize(
    ("form", "first", "last", "year"),
    [("%d/%m/%Y", 1935, 2000, 1950), ("%d/%m/%y", 1935, 2000, 1950), ("%d/%m/%Y", 2020, 2055, 2050)],
)
def test_a_short_year_is_in_the_century_of_the_training_rows(form, first, last, year):
    days = pd.date_range(str(first), str(last), periods=ROWS)[np.argsort(AMOUNTS)]
    assert read(task_of(days.strftime(form)), "25/03/50") == [seconds(f"{year}-03-25")]


def test_a_date_in_the_other_order_is_an_error():
    task = task_of(STAMPS.strftime("%m/%d/%Y"))
    assert read(task, "01/02/2024") == [seconds("2024-01-02")]
    with pytest.raises(AutoMLError, match="'25/03/2024' in row 1, which does not start with the month"):
        read(task, "01/02/2024", "25/03/2024")


@pytest.mark.parametrize("zone", ["Etc/GMT+5", "America/New_York", "Australia/Adelaide"])
def test_an_instant_reads_alike_in_any_zone(zone):
    local = pd.Series(STAMPS.tz_localize("UTC").tz_convert(zone))
    task = task_of(local.map(pd.Timestamp.isoformat))
    np.testing.assert_array_equal(task.data.numbers[:, 5], local.dt.hour + local.dt.minute / 60)
    for same in (local, local.dt.tz_convert("UTC"), local.dt.tz_convert("Asia/Tokyo").astype(str)):
        np.testing.assert_array_equal(task.schema.transform(with_target(x=same)).numbers, task.data.numbers)


@pytest.mark.parametrize("gap", [[], [None]])
@pytest.mark.parametrize(
    "table",
    [
        lambda columns: pd.DataFrame({name: pd.array(cells) for name, cells in columns.items()}),
        lambda columns: pd.DataFrame(columns, dtype=object).astype("string").astype({"y": float}),
        pl.DataFrame,
        pa.table,
        dict,
    ],
)
def test_long_ids_are_each_their_own(table, gap):
    ids = [2**60 + n % 7 for n in range(ROWS)] + gap
    given = table({"x": ids, "y": np.random.default_rng(0).normal(size=len(ids))})
    task = prepare(given, "y", Options.parse({})).task
    assert task.data.codes[:, 0].tolist() == [n % 7 for n in range(ROWS)] + [7] * len(gap)
    assert task.schema.transform({"x": [2**60 + 3, None, 2**60 + 8]}).codes[:, 0].tolist() == [3, 7, 8]


def test_text_is_as_typed_plainly():
    task = task_of(["São Paulo", "Lima", "São\u00a0Paulo ", "Lima "] * 30)
    assert task.schema.columns[0].levels == ["Lima", "São Paulo"]
    assert set(read(task, "Sa\u0303o  Paulo", "\ufeffSão Paulo").values) == {"São Paulo", ""}


def test_a_word_for_nothing_reads_as_it_does_after_a_csv():
    schema = task_of(["None", "attached", "detached"] * 40).schema
    codes = schema.transform(with_target(x=["None", np.nan, "attached"])).codes[:, 0]
    assert codes[0] == codes[1] != codes[2]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([1, 0, 1, 0, "1", "0", "1.0"], [0, 1]),
        (["a b", "a b", "a\u00a0b", "c", "c", "c "], ["a b", "c"]),
        (["yes", "no", "NA", "n/a"], ["no", "yes"]),
        (["EU", "NA", "None"], ["EU", "NA", "None"]),
    ],
)
def test_a_class_is_one_however_it_is_spelled(labels, classes):
    frame = with_target(x=AMOUNTS).assign(y=np.resize(np.array(labels, object), ROWS))
    assert prepare(frame, "y", Options.parse({})).task.classes.tolist() == classes


def test_rounding_does_not_make_a_constant_vary():
    assert prepare(with_target(x=[0.3, 0.1 + 0.2] * 20), "y", Options.parse({})).roles["x"] == "constant"


def mixed_table(seed):
    """A column of each kind, with gaps, in forms that every file can hold."""
    random = np.random.default_rng(seed)
    amounts = random.uniform(-90_000, 90_000, ROWS).round(2)
    stamps = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(500_000, size=ROWS), "min")
    words = random.choice(["good", "bad", "late", "café", "箱", "fine", "slow", "the"], (ROWS, 6))
    columns = {
        "number": amounts,
        "count": random.integers(5, size=ROWS),
        "written": [NUMBERS[list(NUMBERS)[seed % len(NUMBERS)]](n) for n in abs(amounts)],
        "percent": [f"{n:.1f}%" for n in amounts / 1000],
        "strays": np.where(amounts > 60_000, "unknown", amounts.astype(str)),
        "flag": random.random(ROWS) < 0.5,
        "stamp": stamps,
        "day": stamps.strftime("%d.%m.%Y"),
        "zoned": stamps.tz_localize("UTC").tz_convert("Europe/Berlin").map(pd.Timestamp.isoformat),
        "clock": stamps.strftime("%H:%M"),
        "level": random.choice(["north", "South", "007"], ROWS),
        "note": [" ".join(row) for row in words],
        "tags": ["; ".join(row[: 1 + n % 3]) for n, row in enumerate(words)],
        "vector": [str(random.normal(size=3).round(3).tolist()) for _ in range(ROWS)],
    }
    frame = pd.DataFrame(columns)
    gaps = random.random(frame.shape) < random.choice([0, 0.1], frame.shape[1])
    return frame.mask(gaps).assign(y=random.normal(size=ROWS).round(6))


def content(data):
    strings = {name: [column.values[row] for row in column.positions] for name, column in data.strings.items()}
    return [data.numbers, data.codes, strings, data.vectors]


@pytest.mark.parametrize("seed", range(12))
def test_a_rows_reading_does_not_depend_on_the_other_rows(seed):
    frame = mixed_table(seed)
    task = prepare(frame, "y", Options.parse({})).task
    schema = pickle.loads(pickle.dumps(task.schema))
    random = np.random.default_rng(seed)
    for size in (0, 1, 1, 3, 40, 300):
        rows = random.integers(ROWS, size=size)
        for given in (frame.iloc[rows], frame.iloc[rows].astype(object)):
            np.testing.assert_equal(content(schema.transform(given)), content(task.data[rows]))


WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("path", WRITERS)
def test_a_frame_and_its_files_give_one_task(path, seed):
    frame = mixed_table(seed)
    WRITERS[path](frame, path)
    typed, decimal = for_training(read_table(Source(path=path), ["y"]), "y", Options.parse({}))
    found = prepare(typed, "y", Options.parse({"decimal": decimal})).task
    expected = prepare(frame, "y", Options.parse({})).task
    np.testing.assert_equal([*content(found.data), found.y], [*content(expected.data), expected.y])


def predicted_from_file(task, cells, chunk_rows=1000, **options):
    """The first number of each row, as `automl predict` reads a file of text."""
    model = SimpleNamespace(schema_=task.schema, raw_columns_=task.raw_columns, reads_raw=False)
    frame = pd.DataFrame({"x": cells, "noise": "0"})
    chunks = [frame[start : start + chunk_rows] for start in range(0, len(frame), chunk_rows)]
    settled = spelled(chunks[0], model, Options.parse(options))
    return np.concatenate([task.schema.transform(for_prediction(c, model, settled)).numbers[:, 0] for c in chunks])


@pytest.mark.parametrize("unit", ["", "%", " kg"])
@pytest.mark.parametrize("trained", ["plain", "thousands", "decimal comma"])
@pytest.mark.parametrize("given", ["plain", "thousands", "decimal comma"])
def test_a_file_may_be_spelled_in_another_way_than_training(trained, given, unit):
    task = task_of([NUMBERS[trained](n) + unit for n in AMOUNTS])
    cells = [NUMBERS[given](n) + unit for n in AMOUNTS]
    np.testing.assert_allclose(predicted_from_file(task, cells, chunk_rows=50), task.data.numbers[:, 0])


def test_a_files_spelling_holds_for_all_its_chunks():
    task = task_of(AMOUNTS)
    assert predicted_from_file(task, ["1,5", "2,25", "1,234"], chunk_rows=2).tolist() == [1.5, 2.25, 1.234]
    with pytest.raises(AutoMLError, match=r"'1\.234,5' in row 2"):
        predicted_from_file(task, ["1.234", "2.500", "1.234,5"], chunk_rows=2)
    with pytest.raises(AutoMLError, match="'12,50' in row 2"):
        predicted_from_file(task_of(AMOUNTS, decimal="."), ["12,500", "40,000", "12,50"])
    with pytest.raises(AutoMLError, match="Set decimal"):
        predicted_from_file(task_of([f"{n % 9},5" for n in range(ROWS)]), ["1.234", "2.345"])

    task = task_of(STAMPS.strftime("%m/%d/%Y"))
    days = ["25/03/2021", "26/03/2021", "01/04/2021"]
    expected = task.schema.transform(with_target(x=pd.to_datetime(days, dayfirst=True))).numbers[:, 0]
    np.testing.assert_array_equal(predicted_from_file(task, days, chunk_rows=2), expected)
    with pytest.raises(AutoMLError, match="'26/03/2021' in row 1"):
        predicted_from_file(task, days[::-1], chunk_rows=1)
    np.testing.assert_array_equal(predicted_from_file(task, days[::-1], chunk_rows=1, dayfirst=True), expected[::-1])


def test_durations_in_any_form():
    task = task_of(pd.to_timedelta(AMOUNTS, "s"))
    cells = ["1 day, 2:00:00", "-1 days +23:00:00", dt.timedelta(minutes=2), "5 min", 7.5]
    assert read(task, *cells).tolist() == [93_600, -3600, 120, 300, 7.5]
