"""What users stored with release abeff21 still opens. tests/stored/make.py made the archive."""

import json
import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from automl_core import load_model, load_result, select_model
from automl_core.cli import main
from automl_core.persistence.store import save_model

ARCHIVE = Path(__file__).with_name("stored") / "format_2.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    MODELS = sorted(Path(name).parent.name for name in archive.getnames() if name.endswith("pickled.pkl"))
RUN_TARGETS = ["binary", "count", "regression", "sales"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(ARCHIVE, directory, filter="data")
    return directory


def assert_predictions_match(model, directory):
    actual = model.predict_frame(pd.read_csv(directory / "new.csv"))
    expected = pd.read_csv(directory / "predictions.csv")
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-4, atol=1e-5)


def assert_result_matches(result, directory):
    expected = pd.read_csv(directory / "leaderboard.csv")
    pd.testing.assert_frame_equal(result.leaderboard[expected.columns], expected, check_dtype=False)
    assert_predictions_match(result.model, directory)
    assert result.estimate.low <= result.estimate.value <= result.estimate.high
    assert "<h1>" in result.html


@pytest.mark.parametrize("name", MODELS)
def test_load_model_predicts_as_released(stored, name):
    if name.endswith("catboost"):
        pytest.importorskip("catboost", reason="the catboost extra is not installed")
    directory = stored / "models" / name
    for model in (load_model(directory), pickle.loads((directory / "pickled.pkl").read_bytes())):
        assert_predictions_match(model, directory)
        save_model(model, Path("saved_again"))
        assert_predictions_match(load_model("saved_again"), directory)
        assert_predictions_match(pickle.loads(pickle.dumps(model)), directory)
        if (directory / "intervals.csv").exists():
            actual = model.predict_interval(pd.read_csv(directory / "new.csv"))
            np.testing.assert_allclose(actual, np.loadtxt(directory / "intervals.csv", delimiter=","), rtol=1e-4)


@pytest.mark.parametrize("name", ["binary-blend", "regression-quantile", "regression-pipeline", "time-trend"])
def test_load_model_explains_and_refits(stored, name):
    model = load_model(stored / "models" / name)
    rows = pd.read_csv(stored / "models" / name / "new.csv")
    assert len(model.explain(rows.head(1))) == 1
    assert len(model.drift(rows))
    refitted = clone(model).fit(rows.drop(columns=model.target_), rows[model.target_])
    assert refitted.predict_frame(rows).notna().all(axis=None)


def test_logged_model_predicts_as_released(stored):
    import mlflow

    served = mlflow.pyfunc.load_model(str(stored / "logged" / "model"))
    actual = served.predict(pd.read_csv(stored / "logged" / "new.csv"))
    pd.testing.assert_frame_equal(actual, pd.read_csv(stored / "logged" / "predictions.csv"), rtol=1e-4)


@pytest.mark.parametrize("target", RUN_TARGETS)
def test_load_result_opens_run_directory(stored, target):
    directory = shutil.copytree(stored / "runs" / target, Path(target))
    assert_result_matches(load_result(directory / "run"), directory)
    result = load_result(directory / "run", pd.read_csv(directory / "table.csv"))
    assert_result_matches(result, directory)
    assert result.choose("linear").winner.label == "linear"


@pytest.mark.parametrize("target", RUN_TARGETS)
def test_pickled_result_opens_with_its_table(stored, target):
    directory = stored / "runs" / target
    result = pickle.loads((directory / "result.pkl").read_bytes())
    assert_predictions_match(result.model, directory)
    assert result.choose("linear").winner.label == "linear"


@pytest.mark.parametrize("target", RUN_TARGETS)
def test_select_model_repeats_and_continues_run_directory(stored, target):
    directory = shutil.copytree(stored / "runs" / target, Path(target))
    options = json.loads((directory / "options.json").read_text()) | {"run_dir": directory / "run"}
    table = pd.read_csv(directory / "table.csv")
    stored_result = select_model(table, target, **options)
    assert_result_matches(stored_result, directory)
    if "max_trials" in options:
        continued = select_model(table, target, **options | {"max_trials": options["max_trials"] + 1})
        assert set(continued.leaderboard.candidate) > set(stored_result.leaderboard.candidate)


@pytest.mark.parametrize("target", ["binary", "count", "sales"])
def test_select_model_resumes_unfinished_run_directory(stored, target):
    directory = shutil.copytree(stored / "runs" / target, Path(target))
    for path in [*directory.glob("run/*.zip"), directory / "run/model.json", directory / "run/done"]:
        path.unlink()
    options = json.loads((directory / "options.json").read_text())
    result = select_model(pd.read_csv(directory / "table.csv"), target, run_dir=directory / "run", **options)
    expected = pd.read_csv(directory / "leaderboard.csv").query("label not in ['baseline', 'naive']")
    actual = result.leaderboard.set_index("candidate").loc[expected.candidate]
    np.testing.assert_allclose(actual.fit_seconds, expected.fit_seconds)  # so no trial was repeated


def test_command_output_reopens_and_its_recipe_runs(stored):
    shutil.copytree(stored / "out", "out")
    shutil.copy(stored / "recipe.csv", "recipe.csv")
    expected = load_result("out").best.score
    assert main(["run", "out/recipe.yaml", "--out", "again"]) == 0
    assert load_result("again").best.score == pytest.approx(expected, rel=0.02)
