"""What users stored with a released version still opens. tests/stored/make.py made the archive."""

import json
import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from automl_core import AutoMLError, load_model, load_result, select_model
from automl_core.cli import main
from automl_core.persistence.store import save_model

ARCHIVE = Path(__file__).with_name("stored") / "format_1.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    MODELS = sorted(
        Path(name).parent.name for name in archive.getnames() if name.startswith("./models") and "json" in name
    )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(ARCHIVE, folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def new(stored):
    return pd.read_csv(stored / "new.csv")


def assert_predicts(found, folder):
    expected = pd.read_csv(folder / "predictions.csv")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_predicts_as_it_did(stored, new, name):
    if name.endswith("catboost"):
        pytest.importorskip("catboost", reason="the catboost extra is not installed")
    folder = stored / "models" / name
    model = load_model(folder)
    assert_predicts(model.predict_frame(new), folder)
    save_model(model, Path("again"))
    assert_predicts(load_model("again").predict_frame(new), folder)
    if name.startswith("regression"):
        expected = np.loadtxt(folder / "intervals.csv", delimiter=",")
        np.testing.assert_allclose(model.predict_interval(new), expected, rtol=1e-4)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_pickled_blend_predicts_as_it_did(stored, new, task):
    folder = stored / "models" / f"{task}-blend"
    model = pickle.loads((folder / "pickled.pkl").read_bytes())
    assert_predicts(model.predict_frame(new), folder)
    assert_predicts(pickle.loads(pickle.dumps(model)).predict_frame(new), folder)


def test_a_saved_model_predicts_a_file(stored, new):
    folder = stored / "models" / "multiclass-blend"
    assert main(["predict", str(folder), str(stored / "new.csv"), "--out", "found.csv"]) == 0
    assert_predicts(pd.read_csv("found.csv"), folder)


def test_a_logged_model_predicts_as_it_did(stored, new):
    import mlflow

    assert_predicts(mlflow.pyfunc.load_model(str(stored / "logged" / "model")).predict(new), stored / "logged")


@pytest.mark.parametrize("target", ["binary", "count", "regression"])
def test_a_run_folder_gives_its_leaderboard_and_its_model(stored, new, target):
    folder = shutil.copytree(stored / "runs" / target, Path(target))
    options = json.loads((folder / "options.json").read_text())
    result = select_model(pd.read_csv(folder / "table.csv"), target, run_dir=folder / "run", **options)
    expected = pd.read_csv(folder / "leaderboard.csv")
    # The baseline is no trial, so it is fitted again.
    columns = expected.columns.drop("fit_seconds")
    pd.testing.assert_frame_equal(result.leaderboard[columns], expected[columns], check_dtype=False)
    assert_predicts(result.model.predict_frame(new), folder)
    assert_predicts(load_result(folder / "run").model.predict_frame(new), folder)


def test_a_run_folder_reopens_with_its_table_alone_and_goes_on(stored, new):
    folder = shutil.copytree(stored / "runs" / "count", Path("count"))
    frame = pd.read_csv(folder / "table.csv")
    with pytest.raises(AutoMLError, match="another table"):
        load_result(folder / "run", frame.assign(count=frame["count"].to_numpy()[::-1]))
    assert_predicts(load_result(folder / "run", frame).model.predict_frame(new), folder)
    options = json.loads((folder / "options.json").read_text()) | {"max_trials": 6}
    assert len(select_model(frame, "count", run_dir=folder / "run", **options).leaderboard) == 7


def test_a_recipe_runs_and_replaces_the_output_that_it_came_with(stored):
    shutil.copytree(stored / "out", "out")
    shutil.copy(stored / "recipe.csv", "recipe.csv")
    expected = pd.read_csv("out/leaderboard.csv")
    assert main(["run", "out/recipe.yaml", "--out", "out"]) == 0
    found = pd.read_csv("out/leaderboard.csv").query("label == 'linear'")
    assert found.score.min() == pytest.approx(expected.score.min(), rel=0.02)
    assert "A report stood here" not in Path("out/report.html").read_text()
