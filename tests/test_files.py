import csv
import gzip
import io
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import table

from automl_core import AutoMLError, select_model
from automl_core.files import reading
from automl_core.files.file_types import for_training
from automl_core.files.reading import read_chunks, read_table
from automl_core.files.recipe import Source
from automl_core.files.writing import table_bytes
from automl_core.options import Options
from automl_core.parsing.frames import as_frame
from automl_core.parsing.targets import target_as_column
from automl_core.table.prepare import prepare


def clean():
    days = pd.Timestamp("2023-01-05") + pd.to_timedelta(np.arange(150) * 7 % 90, "D")
    return table().round(3).assign(when=days, flag=np.arange(150) % 3 == 0, région=["north", "#2, east", "None"] * 50)


def saved(**options):
    return lambda frame, path: frame.to_csv(path, index=False, **options)


def edited(edit):
    return lambda frame, path: path.write_text(edit(frame.to_csv(index=False)), encoding="utf-8")


FILES = {
    "semicolon.csv": saved(sep=";", decimal=","),
    "tabs.tsv": saved(sep="\t"),
    "bom [1].csv": saved(encoding="utf-8-sig", lineterminator="\r\n"),
    "dates.csv": saved(date_format="%d.%m.%Y"),
    "american.csv": saved(date_format="%m/%d/%y"),
    "months.csv": saved(date_format="%d %b %Y"),
    "packed.csv.gz": saved(),
    "packed.csv.zip": saved(),
    "spaced.csv": edited(lambda text: text.replace(",", ", ").replace("#2,  ", "#2, ")),
    "captions.csv": edited(lambda text: "Report,2023\n" + ",".join(["text"] * 8) + "\n" + text),
    "title.csv": edited(lambda text: "Sales of 2023\n\n" + text),
    "padded_title.csv": edited(lambda text: "Sales,,,,,,,\n,,,,,,,\n" + text),
    "blank_rows.csv": edited(lambda text: text.replace("\n", "\n\n", 5) + ",,,,,,,\n\n"),
    "trailing_commas.csv": edited(lambda text: text.replace("\n", ",\n")),
    "upper.csv": edited(lambda text: text.replace("True", "TRUE").replace("False", "FALSE").replace(",y,", ",Y,")),
    "mixed_ends.csv": edited(lambda text: text.replace("\n", "\r\n", 9) + "   \n"),
    "joined.csv": edited(lambda text: text + text.splitlines()[0]),
    "table.parquet": lambda frame, path: frame.to_parquet(path),
    "folder": lambda frame, path: (path.mkdir(), frame[:70].to_parquet(path / "0"), frame[70:].to_parquet(path / "1")),
    "table.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
}


def task_of(path, **source):
    options = Options.parse({})
    return prepare(
        for_training(read_table(Source(path=str(path), **source), ["y"]), "y", options)[0], "y", options
    ).task


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_save_it_reads_as_the_clean_frame(name):
    FILES[name](clean(), Path(name))
    task, expected = task_of(name), prepare(clean(), "y", Options.parse({})).task
    np.testing.assert_allclose(task.data.numbers, expected.data.numbers)
    np.testing.assert_array_equal(task.data.codes, expected.data.codes)
    np.testing.assert_array_equal(task.y, expected.y)


def test_another_encoding_names_the_option_that_reads_it():
    clean().to_csv("old.csv", index=False, encoding="cp1252")
    with pytest.raises(AutoMLError, match="option encoding"):
        task_of("old.csv")
    assert "région" in task_of("old.csv", encoding="cp1252").frame


def test_a_label_that_is_the_targets_name_is_no_header():
    table().replace({"y": {"yes": "y"}}).to_csv("t.csv")
    assert task_of("t.csv").n_rows == 150


@pytest.mark.parametrize("separator", [";", "\t"])
def test_decimal_commas_in_every_column(separator):
    table("regression").to_csv("t.csv", index=False, sep=separator, decimal=",")
    np.testing.assert_allclose(task_of("t.csv").y, table("regression").y)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,1,2\n5,1,2\n0,1,2\n3,4,5\n", 3),
        ("id,a,2\n7,a,2\n8,b,3\n", 2),
        ("\ufeffid,a,2\n7,a,2\n\ufeffid,a,2\n8,b,3\n", 2),
        (",a,2\n7,a,2\n,a,2\n8,b,3\n", 2),
    ],
)
def test_only_a_whole_header_of_words_is_skipped_as_a_repeat(text, rows):
    Path("table.csv").write_text(text, encoding="utf-8")
    assert len(read_table(Source(path="table.csv"), ["2"])) == rows


def test_no_text_runs_as_a_formula():
    labels = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =x", "+", "-", "--", "-1.5", "a=b"]
    written = pd.read_csv(io.BytesIO(table_bytes(pd.DataFrame({"=name": labels, "n": -1}))))
    assert written["'=name"].tolist() == [f"'{label}" for label in labels[:5]] + labels[5:] and (written.n == -1).all()


def test_a_point_that_may_mark_thousands_is_refused():
    Path("t.csv").write_text("x;y\n3.927;1\n740;0\n1.556;1\n12;0\n")
    with pytest.raises(AutoMLError, match="decimal"):
        task_of("t.csv")


def rows_of(path, expected="ab", **source):
    frame = pd.concat(read_chunks(Source(path=path, **source), list(expected)))
    return frame.astype(object).fillna("").to_numpy().tolist()


def rows_in(text, expected="ab", **source):
    Path("t.csv").write_text(text, encoding="utf-8")
    return rows_of("t.csv", expected, **source)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_CELLS", 1)
    monkeypatch.setattr(reading, "FEWEST_CHUNK_ROWS", 3)


@pytest.mark.parametrize(
    ("text", "expected", "line"),
    [
        ("a,b\n10,10\n20,20\na,b,note\n30,30,x\n40,40,x\n", "ab", 4),
        ("a,b\n10,10\n20,20\na,b,c\n30,30,x\n40,40,x\n", "abc", 4),
        ("a,b,c\n1,2,3\na,b\n4,5\n", "ab", 3),
        ("a,b\n1,2\nB,A\n3,4\n", "ab", 3),
        ("1,2\na,b\n3,4\n", "ab", 2),
        ("u,v\nw,x\na,b\ny,z\n", "ab", 3),
        ('Title\n\na,b\n1,"two\nlines"\n1,2,3\n', "ab", 6),
        ("a,b\n1,2\n3", "ab", 3),
        ('a,b\n1,"open\n2,x\n3,y\n', "ab", 2),
        ('a,b\n1,"open\n2,x\n3,"y"\n', "ab", 2),
        ("a\n1\n2,5\n", "a", 3),
    ],
)
def test_a_file_that_would_lose_a_row_is_refused_with_its_line(text, expected, line):
    with pytest.raises(AutoMLError, match=f"Line {line} of t.csv"):
        rows_in(text, expected)


def test_skip_leaves_out_rows_above_the_header():
    assert rows_in("a,b\n1,2\na,b,c\n3,4,5\n", skip=2) == [["3", "4", "5"]]


def test_a_row_of_gaps_is_a_row_and_a_blank_line_is_none():
    assert rows_in("a,b\n,\n1,1\n\n  \n2,2\n") == [["", ""], ["1", "1"], ["2", "2"]]
    assert rows_in("a\n1\n\n2\n", "a") == [["1"], [""], ["2"]]


def test_read_table_drops_empty_margins():
    Path("t.csv").write_text("a,b,\n1,2,\n,,\n3,4,\n,,\n,,\n")
    frame = read_table(Source(path="t.csv"), ["a"])
    assert frame.index.tolist() == [2, 3, 4] and frame.columns.tolist() == ["a", "b"]


def test_read_table_indexes_text_by_line(small_chunks):
    Path("t.csv").write_text('Title\n\na,b\n1,x\n\n2,"two\nlines"\n3,x\na,b\n4,x\n')
    assert read_table(Source(path="t.csv"), ["a"]).index.tolist() == [4, 6, 8, 10]
    assert read_table(Source(path="t.csv", skip=2), ["a"]).index.tolist() == [4, 6, 8, 10]


def test_read_table_indexes_sheet_by_row_number():
    pd.DataFrame({"a": [1, None, 3], "b": ["x", None, "z"]}).to_excel("t.xlsx", index=False, startrow=3, startcol=2)
    assert read_table(Source(path="t.xlsx"), ["a"]).a.dropna().to_dict() == {5: 1, 7: 3}


def test_read_table_indexes_parquet_by_position(small_chunks):
    pd.DataFrame({"a": range(9), "b": [0] * 4 + [1] * 5}).to_parquet("t.parquet", partition_cols=["b"])
    assert read_table(Source(path="t.parquet"), ["a"]).index.tolist() == list(range(1, 10))


def test_stray_quotes_in_a_tsv_are_text():
    texts = ['"Great" start', '"never closed', "plain", 'a 12"', '"', '"']
    assert rows_in("a\tb\n" + "".join(f"{text}\t{text}\n" for text in texts)) == [[text, text] for text in texts]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("letters", ["x7 \"',;|#\\é", 'x "\t\n,'])
def test_any_cells_come_back_as_pandas_wrote_them(separator, quoting, letters, small_chunks):
    random = np.random.default_rng(0)
    cells = [["".join(random.choice(list(letters), random.integers(5))) for _ in "abc"] for _ in range(80)]
    pd.DataFrame(cells, columns=list("abc")).to_csv("t.csv", index=False, sep=separator, quoting=quoting)
    assert rows_of("t.csv") == cells


def test_a_zip_of_several_files_and_a_cut_gzip_are_refused():
    with zipfile.ZipFile("two.zip", "w") as archive:
        archive.writestr("a.csv", "a,b\n1,2\n")
        archive.writestr("b.csv", "a,b\n3,4\n")
    with pytest.raises(AutoMLError, match="holds 2 files"):
        rows_of("two.zip")
    table().to_csv("t.csv.gz")
    Path("t.csv.gz").write_bytes(Path("t.csv.gz").read_bytes()[:-100])
    with pytest.raises(AutoMLError, match="Cannot unpack"):
        rows_of("t.csv.gz")


def test_parquet_keeps_big_integers_with_nulls_exact(small_chunks):
    ids = [2**60 + 1, 2**60 + 2, 2**60 + 3, None, 2**60 + 5, 7, None]
    parquet.write_table(pa.table({"a": ids, "b": ["x"] * 7}), "t.parquet")
    assert [row[0] for row in rows_of("t.parquet")] == [value or "" for value in ids]


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 24, 2, name="id"), pd.Index(list("tuvwxyz"), name="id")])
def test_a_named_index_in_parquet_is_a_column(index, small_chunks):
    pd.DataFrame({"a": range(7)}, index=index).to_parquet("t.parquet")
    assert rows_of("t.parquet") == [[label, position] for position, label in enumerate(index)]


def test_a_parquet_folder_gives_the_columns_in_its_names():
    pd.DataFrame({"a": [1, 2, 3], "b": ["x", "x", "y"]}).to_parquet("t.parquet", partition_cols=["b"])
    Path("t.parquet/_SUCCESS").touch()
    assert rows_of("t.parquet") == [[1, "x"], [2, "x"], [3, "y"]]


def test_the_sheet_is_the_one_that_names_the_columns():
    with pd.ExcelWriter("t.xlsx") as book:
        for name, columns in {"notes": "xy", "first": "ab", "second": "ac"}.items():
            pd.DataFrame([[name, 1]], columns=list(columns)).to_excel(book, sheet_name=name, index=False, startrow=1)
    assert rows_of("t.xlsx") == [["first", 1]]
    assert rows_of("t.xlsx", "a", sheet="second", skip=1) == [["second", 1]]
    with pytest.raises(AutoMLError, match="Set the option sheet"):
        rows_of("t.xlsx", "a")


@pytest.mark.parametrize(
    "write",
    [
        lambda frame: frame.to_parquet("t.parquet", partition_cols=["b"]),
        lambda frame: parquet.write_table(pa.Table.from_pandas(frame).slice(3), "t.parquet"),
        lambda frame: parquet.write_table(pa.concat_tables([pa.Table.from_pandas(frame)] * 2), "t.parquet"),
    ],
)
def test_read_parquet_ignores_range_index_of_other_length(write, monkeypatch):
    monkeypatch.setattr(reading, "MOST_CHUNK_ROWS", 2_000)  # a batch as long as the range must not take it either
    write(pd.DataFrame({"a": range(2_000), "b": [0, 1] * 1_000}).rename_axis("id"))
    assert list(read_table(Source(path="t.parquet"), ["a"])) == ["a", "b"]
    with pytest.raises(AutoMLError, match=r"index 'id' only as a range of 2000 values.*reset_index"):
        read_table(Source(path="t.parquet"), ["a", "id"])


def test_read_parquet_keeps_stored_ids_of_partitions():
    frame = pd.DataFrame({"a": range(100, 140), "b": [0, 1] * 20}, pd.RangeIndex(100, 140, name="id"))
    frame.to_parquet("partitions", partition_cols=["b"], index=True)
    Path("slices").mkdir()
    frame[:15].to_parquet("slices/0")
    frame[15:].to_parquet("slices/1")
    for path in ("partitions", "slices"):
        actual = read_table(Source(path=path), ["a", "id"])
        assert len(actual) == 40 and actual.id.tolist() == actual.a.tolist()


@pytest.mark.parametrize("values", [[1e19, None, 3], [1e19, None, -3], [2.0**90, None, 3], [7, None, 3]])
def test_read_table_reads_large_integers_in_sheet(values):
    pd.DataFrame({"a": values, "b": "x"}).to_excel("t.xlsx", index=False)
    first, missing, last = read_table(Source(path="t.xlsx"), ["a"]).a
    assert (first, last) == (pytest.approx(values[0], rel=1e-15), values[2]) and pd.isna(missing)


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
@pytest.mark.parametrize("values", [[1, 2, 3], [2**60 + 1, None, 3], [10**30 + 1, None, 3]])
def test_as_frame_reads_128_bit_integers(dtype, values):
    column = pl.Series("a", values, dtype)
    frame = as_frame(pl.DataFrame({"a": column, "id": [2**60 + 1, None, 5]}))
    expected = [value for value in values if value]
    assert frame.a.dropna().tolist() == expected and frame.id[0] == 2**60 + 1
    assert target_as_column(frame[["id"]], column)[0].a.dropna().tolist() == expected


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("line", [1, 2, 1500, 9000])
def test_read_table_names_line_of_undecodable_byte(name, newline, line):
    lines = [b"a,b", *["1,é".encode()] * 9000]
    lines[line - 1] += b"\xe9"
    content = newline.join(lines)
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    with pytest.raises(AutoMLError, match=f"Line {line} of {name} has the byte 0xe9"):
        rows_of(name)


def write_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql("rows", connection)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (write_sqlite, "SQLite database"),
        (pd.DataFrame.to_pickle, "pickle"),
        (pd.DataFrame.to_feather, "Feather"),
        (pd.DataFrame.to_parquet, "suffix .parquet"),
        (pd.DataFrame.to_json, "JSON"),
        (pd.DataFrame.to_html, "HTML"),
        (pd.DataFrame.to_stata, "binary file"),
        (lambda frame, path: frame.to_csv(path, compression="gzip"), "suffix .gz"),
        (lambda frame, path: frame.to_csv(path, compression="xz"), "Decompress"),
    ],
)
def test_read_table_names_unsupported_format(write, cause):
    write(table(), "t.data")
    with pytest.raises(AutoMLError, match=cause) as error:
        rows_of("t.data")
    assert "encoding" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_read_table_names_utf_16_encoding(encoding):
    Path("t.csv").write_text("a,b\n1,é\n", encoding)
    with pytest.raises(AutoMLError, match=f"encoding to {encoding}.$"):
        rows_of("t.csv")
    assert rows_of("t.csv", encoding=encoding) == [["1", "é"]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"train": table(), "test": table()}, "a dict with a table under 'train', 'test'"),
        ({"a": [1, 2], "y": [1]}, "a dict whose items differ in shape"),
        ((table(), table().y), "a tuple whose items differ in shape"),
    ],
)
def test_select_model_rejects_non_table(data, cause):
    with pytest.raises(AutoMLError, match=cause):
        select_model(data, "y", tracking=False)


@pytest.mark.parametrize("cells", [[[1, 2], [3]], [(1, 2), (3, 4)], [{1}, {2, 3}], list(np.eye(2))])
def test_select_model_rejects_target_of_collections(cells):
    frame = table().assign(y=cells * 75)
    for target in ("y", cells * 75):
        with pytest.raises(AutoMLError, match=r"in row 0, which is a list.*cannot be a target"):
            select_model(frame, target, tracking=False)


def test_target_as_column_flattens_column_vector():
    frame, name = target_as_column(pd.DataFrame({"a": [1, 2]}), [[3], [4]])
    assert frame[name].tolist() == [3, 4] and frame[name].dtype == int
