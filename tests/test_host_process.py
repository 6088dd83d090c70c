"""A run leaves its host process as it was, and needs little from its platform."""

import errno
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import pytest
from distributed import Client
from support import ROOT, board, select, table
from threadpoolctl import threadpool_info

from automl_core.model.threads import ignore_warnings, isolate_fits

OPTIONS = {"families": ["linear", "tree"], "n_jobs": 1, "resampling": "holdout"}


def get_process_state():
    return threadpool_info(), list(warnings.filters), dict(matplotlib.rcParams)


@pytest.fixture(scope="module")
def local_result():
    """Also does the imports, which add filters and thread pools of their own."""
    result = select(table(), **OPTIONS)
    result.plot("roc")
    return result


def test_isolate_fits_restores_state_when_first_thread_exits_first():
    expected = get_process_state()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        contexts = [(first, isolate_fits()), (second, isolate_fits())]
        for thread, context in contexts:
            thread.submit(context.__enter__).result()
        for thread, context in contexts:
            assert {pool["num_threads"] for pool in second.submit(threadpool_info).result()} == {1}
            thread.submit(context.__exit__, None, None, None).result()
        assert get_process_state() == expected


def test_ignore_warnings_does_not_affect_other_threads():
    with pytest.warns(UserWarning) as caught, ThreadPoolExecutor(1) as other:
        other.submit(int).result()  # started outside, since a new thread may inherit the context
        with ignore_warnings():
            warnings.warn("ours", stacklevel=1)
            other.submit(warnings.warn, "theirs").result()
    assert [str(warning.message) for warning in caught] == ["theirs"]


def test_select_model_restores_state_after_concurrent_runs(local_result):
    expected = get_process_state()
    barrier = threading.Barrier(3)

    def run_selection(seed):
        barrier.wait()
        result = select(table(seed=seed), max_trials=2 + seed, **OPTIONS)
        result.plot("roc")
        return result.choose("tree").winner.label

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(run_selection, range(3))) == ["tree"] * 3
        assert get_process_state() == expected


def test_select_model_restores_state_after_dask_threads(local_result):
    addresses = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=3, set_as_default=False, **addresses) as client:
        pools, filters, _ = get_process_state()
        select(table(), families=["linear", "tree"], max_trials=6, executor=client)
        assert threadpool_info()[: len(pools)] == pools and warnings.filters == filters


def test_select_model_runs_without_posix_semaphores(local_result):
    script = f"""
import _multiprocessing, sys

class SemLock(_multiprocessing.SemLock):
    def __new__(cls, *arguments, **keywords):
        raise OSError({errno.ENOSYS}, "Function not implemented")

_multiprocessing.SemLock = SemLock
sys.path.append({str(ROOT / "tests")!r})
from support import board, select, table
board(select(table(), progress=True, **{OPTIONS!r})).to_csv("board.csv")
"""
    completed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr
    assert Path("board.csv").read_text() == board(local_result).to_csv()
