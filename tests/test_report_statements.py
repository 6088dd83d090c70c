"""What the report and the summary state: counts, baselines, row numbers, and what the logged copy omits."""

import base64
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import PoissonRegressor
from support import select, table

from automl_core import load_result
from automl_core.api import figure
from automl_core.cli import main

LINEAR = {"linear": {"alpha": 1.0}}
FOLDS = {"name": "kfold", "folds": 3}


def extract_text(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html[html.index("<body>") :])).split())


def decode_images(html):
    return re.sub(r"base64,([^\"]*)", lambda match: base64.b64decode(match[1]).decode(), html)


def test_report_compares_with_baselines_of_forward_splits():
    frame = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=300), "x": np.arange(300) % 2})
    frame["y"] = frame.index + 30.0 * frame.x
    result = select(frame, time="day", metric="mse", families={"linear": {"time": "trend"}}, max_trials=1)
    predictions = result.predictions()
    starts = predictions.index.to_series().groupby(predictions.split.to_numpy()).min()
    training_means = predictions.split.map({split: frame.y[:start].mean() for split, start in starts.items()})
    errors = (predictions.truth - training_means).pow(2).groupby(predictions.split).mean()
    naive_score = figure(result.candidate("naive").score)
    expected = f"a constant prediction scores {figure(errors.mean())}; the naive forecast scores {naive_score}"
    text = extract_text(result.html)
    assert expected in text and result.verdict["Baseline"] == expected
    assert "Always predicting" not in text + repr(result)
    assert f"Tested on {len(predictions)} of the 300 usable rows" in text


def test_report_gives_estimate_for_later_rows():
    frame = table("regression", rows=300).assign(day=pd.date_range("2021-01-01", periods=300))
    frame["y"] += np.random.default_rng(0).normal(size=300).cumsum()
    result = select(frame, families=LINEAR, max_trials=1)
    assert f"after the table's last, expect {figure(result.later_estimate.value)}" in extract_text(result.html)


def test_report_headline_uses_run_metric():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=3000)})
    frame["y"] = random.poisson(np.exp(frame.x - 2.5))
    result = select(frame, metric="poisson", families=LINEAR, resampling=FOLDS)
    assert result.scores(metrics="mae").iloc[0] > frame.y.mean()  # under MAE, predicting 0 is better
    headline = "The model is clearly better than a constant prediction."
    assert extract_text(result.html).startswith(f"A model for y {headline} It was chosen for its poisson")
    assert result.verdict["In short"].startswith(headline)


@pytest.mark.parametrize("resampling", ["holdout", FOLDS | {"repeats": 3}, "bootstrap"], ids=str)
def test_report_counts_each_scored_row_once(resampling):
    frame = table(rows=400).assign(side=["left", "right"] * 200)
    result = select(frame, families=LINEAR, resampling=resampling)
    scored = result.predictions().groupby(level=0).first()
    counts = [int(text.get_text()) for text in result.plot("confusion").axes[0].texts]
    assert counts == metrics.confusion_matrix(scored.truth, scored.prediction).ravel().tolist()
    subgroups = result.inspect().subgroups.query("column == 'side'").set_index("value")
    assert subgroups.rows.to_dict() == frame.side[scored.index].value_counts().to_dict()
    assert len({row.row for row in result.inspect().worst_rows}) == 10
    is_partial = len(scored) < len(frame)
    assert (f"on 400 rows ({len(scored)} scored)" in result.verdict["Search"]) == is_partial


def test_calibration_plot_uses_weights():
    frame = table(rows=3000)
    frame["weight"] = np.where(frame.y == "yes", 10.0, 1.0)
    result = select(frame, weights="weight", families=LINEAR, resampling=FOLDS)
    stated, observed = result.plot("calibration").axes[0].lines[1].get_data()
    assert np.abs(stated - observed).max() < 0.1


def test_coefficients_name_no_unit_for_unknown_link():
    result = select(table("regression"), families={"own": PoissonRegressor()}, resampling=FOLDS, max_trials=1)
    assert result.inspect().coefficients.unit == "the model's linear score"


def test_worst_rows_give_file_lines():
    frame = table("regression", rows=80).round(3)
    frame.loc[50, "y"] = 999
    frame.loc[[3, 20], "y"] = np.nan
    lines = frame.to_csv(index=False).splitlines()
    lines = ["Quarterly export", "", *lines[:30], "", *lines[30:]]
    Path("table.csv").write_text("\n".join(lines))
    Path("recipe.yaml").write_text("version: 1\ntarget: y\nfamilies: [linear]\nmax_trials: 1\ntracking: false\n")
    assert main(["run", "recipe.yaml", "--data", "table.csv", "--out", "out"]) == 0
    worst_rows = load_result("out").inspect().worst_rows
    assert worst_rows[0].truth == 999
    assert all(float(lines[int(row.row) - 1].split(",")[-1]) == row.truth for row in worst_rows)
    assert "By their line in the file" in Path("out/report.html").read_text()


def test_report_logs_no_index_label_or_identifier(tmp_path):
    frame = table("regression", rows=240).assign(side=["left", "right"] * 120)
    frame["customer"] = [f"customer{row % 40}@example.com" for row in frame.index]
    frame["y"] += 5 * (frame.index % 40 == 7)
    frame.index = [f"person{row}@example.com" for row in frame.index]
    tracking = {"uri": f"sqlite:///{tmp_path}/store.db", "log_model": False}
    families = LINEAR | {"tree": {"max_depth": 3}}
    result = select(frame, families=families, resampling=FOLDS, types={"customer": "category"}, tracking=tracking)
    result.evaluate(frame, "mae", by="customer")
    local_path = result.report("local.html")
    local = decode_images(local_path.read_text())
    assert local.count("person") == 10 and "customer7" in local
    local_path.unlink()
    result.log()

    contents = {path: path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()}
    reports = [decode_images(text) for path, text in contents.items() if path.name == "report.html"]
    assert len(reports) == 2 and all("<td>left</td>" in report for report in reports)
    assert not [text for text in [*reports, *contents.values()] if re.search(r"(person|customer)\d", text)]
