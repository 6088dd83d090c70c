from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import table

from automl_core import AutoMLError, load_result
from automl_core.cli import main
from automl_core.files.file_types import for_training
from automl_core.files.reading import read_table
from automl_core.files.recipe import Source
from automl_core.options import Options
from automl_core.table.fingerprint import fingerprint, matches_fingerprint, select_present_rows

COLUMNS = {
    "missing_tokens": ["NA", "None", "null", "n/a", "north", "", "south", "#N/A"],
    "missing_numbers": ["1", "?", "2.5", "-", "NA", "7", "#DIV/0!", "9"],
    "booleans": ["TRUE", "false", "True", "FALSE"],
    "booleans_with_missing": ["True", "", "False", "True"],
    "whole_floats": ["1.0", "2.0", "-0.0", "1e3"],
    "precise_floats": ["0.30000000000000004", "1.2345678901234567e-300", "0.1", "inf"],
    "iso_dates": ["2024-01-31", "2024-02-01", "", "2023-12-25"],
    "zoned_times": ["2024-01-31 10:00:00+01:00", "2024-02-01 11:30:00.25+01:00"],
    "other_dates": ["31/01/2024", "01/02/2024"],
    "leading_zeros": ["007", "0420", "1", "+5"],
    "codes": ["007", "x7", "1.50", " padded "],
    "long_ids": [str(2**60 + 1), str(2**60 + 2), f"00{2**60 + 3}", "5"],
    "long_ids_with_missing": [str(2**60 + 1), "", str(2**61), "5"],
    "huge_ids": [str(10**30 + 1), str(10**30 + 2)],
    "thousands": ["1,234", "12", "1,234,567.5", "-2,000"],
    "spaced_thousands": ["1 234", "12", "1 234 567", "\u22122 000"],
    "decimal_commas": ["22,5", "1.234,5", "3", "-0,25"],
    "accounting": ["(12.5)", "7", "(3)", "1,200.00"],
    "line_breaks": ["one\r\ntwo", "three\rfour"],
    "units": ["$3", "$4.50", "", "$1,200"],
    "empty": [""],
}


def write_column(cells):
    frame = pd.DataFrame({"x": cells * (40 // len(cells)), "y": np.arange(40) % 7 / 4})
    lines = frame.to_csv(index=False).splitlines()
    Path("t.csv").write_text("\n".join([*lines[:9], "", ",", *lines[9:], ",", ""]), encoding="utf-8")


def read_as_command_line(path):
    return for_training(read_table(Source(path=path), ["y"]), "y", Options.parse({}))[0]


@pytest.mark.parametrize("name", COLUMNS)
def test_fingerprint_is_equal_for_file_and_read_csv(name):
    write_column(COLUMNS[name])
    expected = fingerprint(read_as_command_line("t.csv"))
    readings = [{}, {"dtype": str}, {"dtype": "category"}, {"keep_default_na": False}]
    if name != "huge_ids":  # on which pandas raises
        readings.append({"dtype_backend": "pyarrow"})
    if name in ("iso_dates", "zoned_times"):
        readings.append({"parse_dates": ["x"], "date_format": "ISO8601"})
    for options in readings:
        assert fingerprint(pd.read_csv("t.csv", **options)) == expected, options


@pytest.mark.parametrize("name", [name for name in COLUMNS if name != "empty"])
def test_fingerprint_differs_after_changing_one_cell(name):
    frame = pd.DataFrame({"x": COLUMNS[name] * 2, "y": 1})
    changed = frame.copy()
    changed.loc[0, "x"] = COLUMNS[name][4 if name == "missing_tokens" else 1]
    assert fingerprint(frame) != fingerprint(changed)


def test_fingerprint_differs_after_smallest_change():
    frame = table().assign(id=2**60, when=pd.Timestamp("2024-01-01"), vector=list(np.eye(150)))
    variants = [
        frame,
        frame[::-1],
        frame[1:],
        frame.rename(columns={"a": "e"}),
        frame.assign(a=frame.a.mask(frame.index == 5, np.nextafter(frame.a[5], 9))),
        frame.assign(id=frame.id + (frame.index == 5)),
        frame.assign(when=frame.when.mask(frame.index == 5, pd.Timestamp("2024-01-01 00:00:00.000001"))),
        frame.assign(vector=list(np.eye(150)[::-1])),
    ]
    assert len(set(map(fingerprint, variants))) == len(variants)


def test_fingerprint_is_equal_for_column_typed_in_blocks():
    assert fingerprint(pd.DataFrame({"x": [7, 1.5, "007", "x"]})) == fingerprint(
        pd.DataFrame({"x": ["007", "1.50", "007", "x"]})
    )


@pytest.mark.parametrize(
    ("name", "read"), [("t.xlsx", partial(pd.read_excel, engine="calamine")), ("t.parquet", pd.read_parquet)]
)
def test_fingerprint_is_equal_for_typed_file(name, read):
    frame = table().round(6).assign(count=[1, None, 3] * 50, when=pd.Timestamp("2024-01-31"), area=["NA", "EU"] * 75)
    (frame.to_excel if name == "t.xlsx" else frame.to_parquet)(name, index=False)
    assert fingerprint(read_as_command_line(name)) == fingerprint(read(name)) == fingerprint(frame)


def make_mixed_frame():
    return pd.DataFrame(
        {
            "count": [1, 2, 3],
            "size": [0.5, np.nan, 2.0],
            "name": ["a", None, "b"],
            "nullable": pd.array([1, None, 3]),
            "category": pd.Categorical(["u", "v", "u"]),
            "when": pd.date_range("2024-01-01", periods=3, tz="Europe/Paris"),
            "lists": [[1.0], ["x"], None],
        }
    )


def test_matches_fingerprint_accepts_legacy_and_current_values():
    frame = make_mixed_frame()
    for stored in (
        "c829acbc1876c014b782d7433058585b",
        "253a6e21b4c68670c534f3b1adbcce20",
    ):
        assert matches_fingerprint(frame, stored)
        assert matches_fingerprint(frame.reindex([0, 9, 1, 2]), stored)
        assert not matches_fingerprint(frame[::-1], stored)


def test_load_result_accepts_read_csv_of_the_file():
    frame = table().assign(area=["NA", "EU", ""] * 50, flag=["true", "", "false"] * 50, code=["007", "8", "9.0"] * 50)
    frame.reindex([*range(70), -1, *range(70, 150), -1]).to_csv("t.csv", index=False)
    quick = ["--families", "linear", "--max-trials", "1", "--no-tracking"]
    assert main(["select", "t.csv", "--target", "y", "--out", "out", *quick]) == 0
    assert len(load_result("out", pd.read_csv("t.csv")).choose("best").predictions()) >= 150
    with pytest.raises(AutoMLError, match="another table"):
        load_result("out", pd.read_csv("t.csv")[::-1])


@pytest.mark.parametrize(
    ("values", "present"),
    [
        ([1, None, 2, 9, 3], [1, 1, 0, 1]),
        ([1, 2, 3], [1, 0, 1, 1]),
        ([1, None, 2, 9, 3, None], [1, 0, 1, 0, 1]),
        ([1, None, 2, 9, 3], [1, 0, 1, 0, 1, 0]),
    ],
)
def test_select_present_rows_allows_other_empty_rows(values, present):
    assert select_present_rows(pd.DataFrame({"x": values}), np.array(present, bool)).x.tolist() == [1, 2, 3]


def test_select_present_rows_rejects_moved_empty_row():
    with pytest.raises(AutoMLError, match="other empty rows"):
        select_present_rows(pd.DataFrame({"x": [1, 2, None, 9, 3]}), np.array([1, 0, 1, 0, 1], bool))
