"""A run directory identifies the user's code, wherever libraries are installed."""

import json
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import Ridge
from support import select, table

from automl_core.evaluation import identity

SOURCE = "def compute_loss(y_true, y_pred):\n    return abs(y_true - y_pred).mean()\n"


def import_function(directory, monkeypatch, has_record=False):
    directory.mkdir(parents=True)
    (directory / "house_losses.py").write_text(SOURCE)
    if has_record:
        (directory / "house_losses-1.0.dist-info").mkdir()
        (directory / "house_losses-1.0.dist-info" / "RECORD").write_text("house_losses.py,,\n")
    monkeypatch.syspath_prepend(directory)
    monkeypatch.delitem(sys.modules, "house_losses", raising=False)
    return __import__("house_losses").compute_loss


def test_iter_code_digests_excludes_libraries_in_any_directory(tmp_path, monkeypatch):
    def compute_digest(value):
        return next(identity.iter_code_digests(value))

    expected = compute_digest([])
    assert compute_digest(import_function(tmp_path / "other" / "site-packages", monkeypatch)) == expected
    assert compute_digest(import_function(tmp_path / "target", monkeypatch, has_record=True)) == expected
    assert compute_digest(import_function(tmp_path / "project", monkeypatch)) != expected


def test_select_model_resumes_directory_whose_digest_includes_libraries():
    options = {"families": {"own": Ridge(), "tree": None}, "n_jobs": 1, "resampling": "holdout", "run_dir": "run"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(identity, "_is_installed", lambda file: False)
        first = select(table("regression"), max_trials=2, **options)
    assert not json.loads(Path("run/run.json").read_text())["plugins"].startswith(next(identity.iter_code_digests([])))
    resumed = select(table("regression"), max_trials=3, **options)
    assert resumed.candidate("own").fit_seconds == first.candidate("own").fit_seconds
