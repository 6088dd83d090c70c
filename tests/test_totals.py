"""Rows of a spreadsheet that are not observations: subtotals, and a second header."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from automl_core import AutoMLError
from automl_core.cli import main
from automl_core.options import Options
from automl_core.table.prepare import prepare
from automl_core.table.sums import are_totals, find_adjacent_subtotal

AMOUNTS = {
    "cents": lambda random, count: random.lognormal(5, 1, count).round(2),
    "integers": lambda random, count: random.integers(10, 200, count),
    "signed": lambda random, count: random.normal(40, 50, count).round(2),
    "unrounded": lambda random, count: random.uniform(100, 900, count),
}


def prepare_task(frame, **options):
    return prepare(frame, "y", Options.parse(options)).task


def make_details(amounts):
    index = pd.MultiIndex.from_product([list("NESW"), list("abc"), list("uvwx")], names=["region", "city", "product"])
    return index.to_frame(index=False).assign(y=AMOUNTS[amounts](np.random.default_rng(0), len(index)))


def add_subtotals(details, levels, label):
    """Each subtotal is above its rows. The level 0 is the grand total."""
    keys = ["region", "city", "product"]
    totals = [details.groupby(keys[:level] or (lambda _: 0)).y.sum().reset_index() for level in levels]
    frame = pd.concat([details, *totals])[details.columns].sort_values(keys, na_position="first", ignore_index=True)
    return frame.fillna(label).round(2)


@pytest.mark.parametrize("amounts", AMOUNTS)
@pytest.mark.parametrize("levels", [[1], [2], [0, 1], [0, 1, 2]])
@pytest.mark.parametrize("step", [1, -1])
def test_refuse_totals_finds_subtotals_above_or_below_rows(amounts, levels, step):
    frame = add_subtotals(make_details(amounts), levels, "Gesamt")[::step]
    outline = pd.DataFrame({"label": ["p", "q"] * (len(frame) // 2) + ["p"] * (len(frame) % 2), "y": frame.y})
    with pytest.raises(AutoMLError, match="looks like a total") as error:
        prepare_task(outline)
    assert any(f"in row {row}," in str(error.value) for row in frame.index[frame["product"] == "Gesamt"])
    assert prepare_task(outline, keep="y").n_rows == len(frame)


@pytest.mark.parametrize(("amounts", "label"), [("cents", "Gesamt"), ("cents", np.nan), ("integers", "Total")])
@pytest.mark.parametrize("levels", [[1], [0, 1, 2]])
def test_refuse_totals_finds_subtotals_in_sorted_table(amounts, label, levels):
    with pytest.raises(AutoMLError, match="looks like a total"):
        prepare_task(add_subtotals(make_details(amounts), levels, label).sort_values("y"))


def test_refuse_totals_finds_total_of_skewed_amounts():
    frame = make_details("cents")
    frame.loc[0, "y"] = 30_000.55
    with pytest.raises(AutoMLError, match="in row 0, which looks like a total"):
        prepare_task(add_subtotals(frame, [0], "Gesamt"))


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, count: random.pareto(1, count).round(),
        lambda random, count: random.pareto(0.5, count),
        lambda random, count: (random.pareto(1.2, count) + 1).round() * 500,
        lambda random, count: random.standard_cauchy(count).round(1),
        lambda random, count: random.poisson(np.where(np.arange(count) % 7, 20, 120)) * 1.0,
    ],
)
def test_sums_ignore_heavy_tails_and_spikes(draw):
    random = np.random.default_rng(0)
    for count in [15, 60, 400] * 15:
        values = draw(random, count)
        assert not are_totals(values, values == values[np.abs(values).argmax()], min_ratio=10)
        assert find_adjacent_subtotal(values) is None


@pytest.mark.parametrize("values", [[3, 1, 2] * 50, [0, 1, 2, 3] * 50, [100, 60, 40] * 50, 2 ** np.arange(30)])
def test_find_adjacent_subtotal_ignores_patterns(values):
    assert find_adjacent_subtotal(np.array(values, float)) is None


def make_survey():
    random = np.random.default_rng(0)
    answers = {"age": random.integers(18, 80, 60), "plan": random.choice(["free", "paid"], 60)}
    return pd.DataFrame({"id": range(60), **answers, "y": random.choice(["Yes", "No", "Maybe"], 60)})


@pytest.mark.parametrize(
    "second_header",
    [",Response,Response,Response", ",,,Response", "Response ID,1. How old are you?,Your plan,Would you buy?"],
)
def test_check_first_row_rejects_second_header(second_header, capsys):
    header, *lines = make_survey().to_csv(index=False).splitlines()
    Path("t.csv").write_text("\n".join([header, second_header, *lines]))
    assert main(["select", "t.csv", "--target", "y", "--no-tracking"]) == 2
    assert "second header in line 2" in capsys.readouterr().err
    with pytest.raises(AutoMLError, match="second header in row 0"):
        prepare_task(pd.read_csv("t.csv"))


def test_check_first_row_accepts_rare_class():
    frame = make_survey()
    frame.loc[0, "y"] = "Never"
    assert prepare_task(frame).n_rows == prepare_task(frame[["plan", "y"]]).n_rows == 60
    frame.loc[0, "plan"] = "trial"
    assert prepare_task(frame).n_rows == prepare_task(frame[["plan", "y"]], keep="y").n_rows == 60
