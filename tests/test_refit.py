"""A refit and a later evaluation use the run's own setup."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score
from support import KINDS, select, table

from automl_core import AutoMLError, load_model, load_result
from automl_core.cli import main
from automl_core.persistence.archive import dumps

LINEAR = {"families": {"linear": {"alpha": 1.0}}, "n_jobs": 1}


def refit(model, frame, **keywords):
    return clone(model).fit(frame.drop(columns="y"), frame.y, **keywords)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in KINDS),
        ("binary", {"metric": "f1", "weights": "w"}),
        ("regression", {"metric": {"name": "quantile", "level": 0.8}, "groups": "g"}),
        ("regression", {"metric": "mae", "time": "g"}),
    ],
)
def test_refit_on_same_rows_predicts_like_original(kind, options, seed):
    frame, test = (
        table(kind, 500, number).assign(w=np.arange(500) % 3 + 1, g=np.arange(500) // 10) for number in (seed, 9)
    )
    model = select(frame, families=["linear", "lightgbm"], max_trials=2, n_jobs=1, **options).model
    expected, actual = model.output(test), refit(model, frame).output(test)
    assert np.abs(actual - expected).mean() < 0.12 * expected.std()


def test_refit_reads_target_with_decimal_mark_of_run():
    frame = table("regression").assign(y=lambda f: [f"{value:.3f}" for value in f.y])
    model = select(frame, decimal=",", **LINEAR).model
    np.testing.assert_allclose(refit(model, frame).predict(frame), model.predict(frame))
    assert model.predict(frame).mean() == pytest.approx(20_000, rel=0.05)


def test_refit_command_reads_target_with_decimal_mark_of_run():
    frame = table("regression").mul(10).round().astype(int).assign(y=lambda f: [f"{value / 10:.3f}" for value in f.y])
    frame.to_csv("table.csv", index=False, sep=";")
    assert (
        main(
            [
                "select",
                "table.csv",
                "--target",
                "y",
                "--decimal",
                ",",
                "--families",
                "linear",
                "--max-trials",
                "1",
                "--no-tracking",
                "--out",
                "a",
            ]
        )
        == 0
    )
    assert main(["refit", "a", "table.csv", "--out", "b"]) == 0
    np.testing.assert_allclose(load_model("b").predict(frame), load_model("a").predict(frame))
    assert load_model("b").predict(frame).mean() == pytest.approx(20_000, rel=0.05)


def test_refit_and_evaluate_reject_totals_row():
    frame = table("regression")
    result = select(frame, **LINEAR)
    with_total = pd.concat([frame, frame.sum().to_frame("sum").T])
    with pytest.raises(AutoMLError, match="total"):
        refit(result.model, with_total)
    with pytest.raises(AutoMLError, match="total"):
        result.evaluate(with_total)


@pytest.mark.parametrize("role", ["weights", "groups"])
def test_refit_requires_weights_and_groups_columns(role):
    frame = table("regression").assign(extra=np.arange(150) % 10 + 1)
    model = select(frame, **{role: "extra"}, **LINEAR).model
    with pytest.raises(AutoMLError, match=f"{role}='extra'"):
        refit(model, frame.drop(columns="extra"))


def make_rare_table(offset, seed, row_count=3000):
    random = np.random.default_rng(seed)
    x = random.normal(size=row_count)
    return pd.DataFrame({"x": x, "y": random.random(row_count) < 1 / (1 + np.exp(offset - 1.5 * x))})


def test_refit_tunes_threshold_for_new_prevalence():
    model = select(make_rare_table(0.5, 0), metric="f1", **LINEAR).model
    fresh, test = make_rare_table(4.1, 1), make_rare_table(4.1, 2, 30_000)
    expected = f1_score(test.y, select(fresh, metric="f1", **LINEAR).model.predict(test))
    assert f1_score(test.y, refit(model, fresh).predict(test)) == pytest.approx(expected, abs=0.02)


def test_refit_keeps_threshold_that_user_fixed():
    model = select(make_rare_table(0.5, 0), metric="f1", threshold=0.3, **LINEAR).model
    assert refit(model, make_rare_table(4.1, 1)).threshold_ == 0.3


def test_refit_keeps_monotone_direction_when_classes_sort_differently():
    frame = table().assign(y=lambda f: f.y.map({"yes": "late", "no": "paid"}))
    model = select(frame, monotone={"a": 1}, positive="late", families=["lightgbm"], max_trials=1, n_jobs=1).model
    renamed = refit(model, frame.replace("paid", "cleared"))
    for fitted in (renamed, refit(renamed, frame)):
        probability = fitted.predict_frame(frame[:1].iloc[[0, 0]].assign(a=[-2, 2])).probability_late
        assert probability.iloc[1] > probability.iloc[0] + 0.5


def test_refit_forgets_deleted_category():
    frame = table(rows=300).assign(email=[f"user{number % 10}@example.com" for number in range(300)])
    model = select(frame, families=["linear", "lightgbm"], max_trials=2, n_jobs=1).model
    assert b"user7@" in dumps(model)
    assert b"user7@" not in dumps(refit(model, frame[frame.email != "user7@example.com"]))


def test_load_result_accepts_path_and_pandas_reading_of_it():
    table().assign(shade=["red", "blue", None] * 50, size=[1.0, 2.0, 3.0] * 50).to_csv("table.csv", index=False)
    assert (
        main(
            [
                "select",
                "table.csv",
                "--target",
                "y",
                "--families",
                "linear",
                "tree",
                "--max-trials",
                "2",
                "--no-tracking",
                "--out",
                "out",
            ]
        )
        == 0
    )
    for data in ("table.csv", pd.read_csv("table.csv")):
        assert load_result("out", data).choose("tree").winner.label == "tree"


def test_run_directory_gives_predictions_under_current_index():
    select(table(), run_dir="run", **LINEAR)
    reindexed = table().set_axis(range(1000, 1150))
    for result in (select(reindexed, run_dir="run", **LINEAR), load_result("run", reindexed)):
        assert all(int(row.row) >= 1000 for row in result.inspect().worst_rows)
        for predictions in (result.predictions(), result.predictions("linear"), result.outcome.predictions):
            assert predictions.truth.sort_index().equals(reindexed.y.rename("truth").astype(predictions.truth.dtype))


def test_run_directory_rejects_same_cells_of_another_column_type():
    frame = table().assign(shop=np.arange(150) % 5)
    select(frame, run_dir="run", **LINEAR)
    with pytest.raises(AutoMLError, match="other column types"):
        select(frame.astype({"shop": "category"}), run_dir="run", **LINEAR)
