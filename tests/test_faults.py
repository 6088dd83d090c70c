import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from filelock import FileLock
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from support import ROOT, board, kill_tree, select, table, wait_for

from automl_core import AutoMLError, load_model
from automl_core.api import Observer


def faulty(fault):
    class Faulty(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            actions = {"raises": lambda: 1 / 0, "hangs": lambda: time.sleep(600), "exits": sys.exit}
            actions |= {"dies": lambda: os.kill(os.getpid(), signal.SIGKILL), "overflows": lambda: bytearray(2**60)}
            actions[fault]()

        def predict(self, X):
            raise NotImplementedError

    return Faulty()


def script(body):
    Path("job.py").write_text(f"import sys\nsys.path.insert(0, {str(ROOT / 'tests')!r})\nfrom support import *\n{body}")
    return subprocess.Popen([sys.executable, "job.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_faulty_candidates_fail_with_their_reasons_and_the_rest_go_on():
    reasons = {
        "raises": "ZeroDivisionError",
        "hangs": "trial_timeout",
        "dies": "process died",
        "overflows": "MemoryError",
        "exits": "SystemExit",
    }
    result = select(
        table(),
        families={**{name: faulty(name) for name in reasons}, "linear": None},
        trial_timeout=2,
        resampling="holdout",
    )
    statuses = result.leaderboard.set_index("label").status
    assert all(statuses[name].startswith("failed") and reason in statuses[name] for name, reason in reasons.items())
    assert result.best.label == "linear"


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_hanging_candidate_does_not_starve_the_others_under_a_budget(n_jobs):
    result = select(
        table(), families={"hangs": faulty("hangs"), "linear": {"alpha": 1.0}}, time_budget=3, n_jobs=n_jobs
    )
    assert result.best.label == "linear" and "time" in result.leaderboard.set_index("label").status["hangs"]


def test_one_real_candidate_finishes_however_small_the_budget():
    result = select(table(), time_budget=0.001)
    # Which family finishes first is a race, and a lone tree may rank below the baseline.
    assert set(result.leaderboard.query("status == 'ok'").label) > {"baseline"}
    assert result.members[0][1].label != "baseline"


def test_when_every_candidate_fails_one_error_gives_the_causes():
    with pytest.raises(AutoMLError, match=r"(?s)Every candidate failed.*ZeroDivisionError.*n_neighbors"):
        select(table(), families={"raises": faulty("raises"), "knn": {"n_neighbors": 999}}, n_jobs=1)


def test_a_faulty_observer_costs_nothing():
    class Faulty(Observer):
        def trial_finished(self, candidate):
            raise RuntimeError("oops")

    with pytest.warns(UserWarning, match="oops"):
        assert select(table(), plugins=[Faulty()]).beats_baseline


def test_ctrl_c_returns_the_best_so_far_and_leaves_no_process():
    process = script(
        "import mlflow\nresult = select(table(), time_budget=600, run_dir='run', tracking=True)\n"
        "print(result.interrupted, len(result.model.predict(table())), mlflow.get_run(result.run_id).info.status)"
    )
    try:
        wait_for(lambda: len(list(Path("run").glob("trials/*.trial"))) >= 3)
        children = psutil.Process(process.pid).children(recursive=True)
        for member in [process, *children]:
            member.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0].split() == ["True", "150", "KILLED"]
        wait_for(lambda: not any(alive(child) for child in children), 20)
    finally:
        kill_tree(process)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_run_killed_at_ten_moments_resumes_to_the_unbroken_result():
    import random

    options, moments = {"families": ["linear", "tree", "knn"], "max_trials": 120, "n_jobs": 1}, random.Random(0)
    written, children = {}, []
    for _ in range(10):
        process = script(f"select(table(), run_dir='run', **{options!r})")
        try:
            wait_for(lambda: len(list(Path("run").glob("trials/*.trial"))) > len(written) or process.poll() is not None)  # noqa: B023
            assert process.poll() is None, process.stderr.read()
            children += psutil.Process(process.pid).children(recursive=True)
            time.sleep(moments.uniform(0, 0.05))
        finally:
            process.kill()
            process.wait()
        now = {path: path.stat().st_mtime_ns for path in Path("run").glob("trials/*.trial")}
        assert written.items() <= now.items(), "a finished trial was lost or repeated"
        written = now
    resumed, unbroken = select(table(), run_dir="run", **options), select(table(), **options)
    pd.testing.assert_frame_equal(board(resumed), board(unbroken))
    assert resumed.estimate == unbroken.estimate
    assert (resumed.model.predict_proba(table()) == unbroken.model.predict_proba(table())).all()
    wait_for(lambda: not any(alive(child) for child in children), 20)


def test_a_timed_run_resumes_with_its_trials_and_adds_none_once_done():
    first = select(table(), time_budget=1.5, run_dir="run")
    again = select(table(), time_budget=1.5, run_dir="run", n_jobs=1)
    assert sorted(again.leaderboard.score.dropna()) == sorted(first.leaderboard.score.dropna())
    assert again.estimate == first.estimate


def test_a_run_dir_that_is_not_this_runs_is_refused_and_left_alone():
    select(table(), run_dir="run")
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"}
    for frame, options, message in [
        (table(seed=1), {"run_dir": "run"}, "another table"),
        (table(), {"run_dir": "run", "seed": 1}, "other options: seed"),
        (table(), {"run_dir": "notes"}, "other files"),
    ]:
        with pytest.raises(AutoMLError, match=message):
            select(frame, **options)
    with FileLock("run/run.lock"), pytest.raises(AutoMLError, match="in use"):
        select(table(), run_dir="run")
    assert before == {
        path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def test_a_full_disk_loses_neither_the_model_nor_earlier_files(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    class FillsTheDisk(Observer):
        def started(self, run):
            monkeypatch.setattr(os, "fsync", full)

    earlier = select(table("regression"))
    files = sorted(earlier.save("model").iterdir())
    with pytest.warns(UserWarning, match="No space left"):
        result = select(table(), run_dir="run", plugins=[FillsTheDisk()])
    assert result.beats_baseline
    with pytest.raises(OSError, match=r"No space left.*Free some space"):
        result.save("model")
    assert (load_model("model").predict(table()) == earlier.model.predict(table())).all()
    assert sorted(Path("model").iterdir()) == files


def test_a_script_with_no_main_guard_may_define_its_own_estimator():
    process = script(
        "import pickle\nfrom sklearn.linear_model import Ridge\nprint('ran')\nclass Mine(Ridge): pass\n"
        "result = select(table('regression'), families=[Mine()])\nresult.save('model')\n"
        "print(type(pickle.loads(pickle.dumps(result.model)).members_[0][1].estimator) is Mine)"
    )
    assert process.communicate(timeout=90) == ("ran\nTrue\n", "")
    assert load_model("model").score(table("regression"), table("regression").y) > 0.5


@pytest.mark.parametrize("backend", ["'loky'", "get_context('fork')", "get_context('forkserver')"])
def test_a_run_inside_another_pool_ends_with_its_program(backend):
    guard = "if __name__ == '__main__': " if "forkserver" in backend else ""  # it imports the script again
    process = script(
        "import joblib\nfrom multiprocessing import get_context\n"
        "def search(seed): return select(table(seed=seed), families=['linear'], n_jobs=1).best.label\n"
        f"{guard}print(joblib.Parallel(2, backend={backend})(map(joblib.delayed(search), range(2))))"
    )
    try:
        assert process.communicate(timeout=60)[0] == "['linear', 'linear']\n"
    finally:
        kill_tree(process)


def test_a_notebook_may_define_its_own_estimator():
    from jupyter_client.manager import run_kernel

    cell = (
        "from automl_core import select_model\nfrom automl_core.testing import sample_table\n"
        "from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass\n"
        "select_model(sample_table('regression'), 'y', families=[Mine()], tracking=False)"
    )
    messages = []
    with run_kernel(kernel_name="python3") as kernel:
        reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=90)
    assert reply["content"]["status"] == "ok", reply["content"]
    shown = {message["msg_type"]: message["content"].get("data") for message in messages}
    assert "trials" in shown["display_data"]["text/plain"] and "<td>Mine</td>" in shown["execute_result"]["text/html"]


@pytest.mark.parametrize("lost", range(6))
def test_a_run_that_lacks_any_one_trial_resumes_to_the_same_result(lost):
    options = {"families": {"knn": {"n_neighbors": [1, 5, 9]}, "linear": None}, "max_trials": 7, "run_dir": "run"}
    first = select(table(), resampling=KFold(3, shuffle=True), **options)
    Path(f"run/trials/{lost:06}.trial").unlink()
    again = select(table(), resampling=KFold(3, shuffle=True), **options)
    pd.testing.assert_frame_equal(board(again), board(first))
    assert again.estimate == first.estimate


def slow(seconds, from_rows=0):
    class Slow(LogisticRegression):
        def fit(self, X, y):
            time.sleep(seconds * (len(y) >= from_rows))
            return super().fit(X, y)

    return Slow()


def test_a_slow_candidate_gets_a_second_chance_if_the_others_fail():
    families = {"slow": slow(1.3), "raises": faulty("raises")}
    assert select(table(), families=families, time_budget=1, n_jobs=1, resampling="holdout").best.label == "slow"


def test_a_refit_that_hangs_leaves_the_split_models():
    result = select(table(), families=[slow(600, from_rows=150)], trial_timeout=1, choose="best")
    assert result.beats_baseline and any("not refitted" in finding for finding in result.findings)
