"""Every entry point that opens stored data can refuse a pickle before it runs."""

from pathlib import Path

import pytest
from sklearn.linear_model import Ridge
from support import select, table

from automl_core import AutoMLError, load_result
from automl_core.cli import main

ROWS = table("regression")
OPTIONS = {"max_trials": 1, "n_jobs": 1, "resampling": "holdout"}


class RecordingRidge(Ridge):
    """Leaves a file in the working directory when it is unpickled."""

    def __setstate__(self, state):
        Path("unpickled").touch()
        super().__setstate__(state)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    ROWS.to_csv(directory / "rows.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        select(ROWS, families={"own": RecordingRidge()}, run_dir="pickled", **OPTIONS)
        select(ROWS, families=["linear"], run_dir="data", **OPTIONS)
    return directory


@pytest.mark.parametrize("df", [None, ROWS], ids=["without_df", "with_df"])
def test_load_result_refuses_pickle(stored, df):
    assert load_result(stored / "data", df, allow_pickle=False).best.label == "linear"
    with pytest.raises(AutoMLError, match="allow_pickle"):
        load_result(stored / "pickled", df, allow_pickle=False)
    assert not Path("unpickled").exists()
    assert load_result(stored / "pickled", df).best.label == "own"
    assert Path("unpickled").exists()


def test_evaluate_refuses_pickle_in_against(stored):
    with pytest.raises(AutoMLError, match="allow_pickle"):
        load_result(stored / "data").evaluate(ROWS, against=stored / "pickled", allow_pickle=False)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    "command",
    [
        "predict {0}/pickled {0}/rows.csv --no-allow-pickle",
        "refit {0}/pickled {0}/rows.csv --out refitted --allow-pickle false",
        "evaluate {0}/pickled {0}/rows.csv --no-allow-pickle",
        "evaluate {0}/data {0}/rows.csv --against {0}/pickled --no-allow-pickle",
    ],
)
def test_main_refuses_pickle(stored, command, capsys):
    assert main([word.format(stored) for word in command.split()]) == 2
    assert "allow_pickle" in capsys.readouterr().err
    assert not Path("unpickled").exists()


def test_select_model_refuses_pickled_trials(stored):
    with pytest.raises(AutoMLError, match=r"\.trial holds a pickle"):
        select(ROWS, families=["linear"], run_dir=stored / "data", allow_pickle=False, **OPTIONS)
