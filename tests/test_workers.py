"""Local workers: what they are sent, and how their fits are ended."""

import math
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from support import board, select, table

from automl_core import AutoMLError
from automl_core.execution import parcel


class Stalls(Ridge):
    def fit(self, X, y):
        with Path("workers.txt").open("a") as file:
            print(os.getpid(), file=file)
        time.sleep(600 if self.alpha > 1 else 0)
        return super().fit(X, y)


@pytest.fixture
def scratch(monkeypatch):
    """The folder of temporary files, to which every array now goes."""
    folder = Path("scratch").resolve()
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(parcel, "LARGE_BYTES", 1)
    return folder


def test_a_worker_outlives_a_fit_that_is_cancelled():
    families = {"stalls": Stalls(alpha=2), "quick": Stalls(alpha=1)}
    result = select(table("regression"), families=families, trial_timeout=1, resampling="holdout", n_jobs=1)
    stalled, *later = Path("workers.txt").read_text().split()
    assert result.best.label == "quick"
    assert set(later) == {stalled}


def test_a_mapped_array_is_each_readers_own(scratch):
    sent = parcel.Parcel.of({"numbers": np.arange(5.0)})
    sent.open()["numbers"][:] = 0
    assert sent.open()["numbers"].tolist() == [0, 1, 2, 3, 4]
    assert len(list(scratch.iterdir())) == 1
    sent.discard()


def test_a_mapped_table_gives_the_same_search_and_leaves_no_file(scratch, monkeypatch):
    mapped = select(table())
    assert not list(scratch.iterdir())
    monkeypatch.setattr(parcel, "LARGE_BYTES", math.inf)
    assert board(mapped).equals(board(select(table())))


def test_a_table_that_cannot_be_shared_names_the_remedy(scratch):
    scratch.rmdir()
    with pytest.raises(AutoMLError, match="Set TMPDIR"):
        select(table())
