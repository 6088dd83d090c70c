"""Large tables, growth, memory and many slots. Run nothing else beside it."""

import contextlib
import gc
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from lightgbm import LGBMClassifier
from lightgbm.callback import CallbackEnv, EarlyStopException
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from speed import friedman, select, timed
from study import resumable, run_parts

from automl_core.api import ModelFamily, Observer, Range
from automl_core.files.file_types import for_training
from automl_core.files.reading import read_table
from automl_core.files.recipe import Source
from automl_core.options import Options
from automl_core.table.prepare import prepare

BUDGET = 60
TEST_ROWS = 50_000


def megabytes() -> float:
    """Resident memory of this process and all its workers."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


@contextlib.contextmanager
def peak_memory() -> Iterator[list[float]]:
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            peak[0] = max(peak[0], megabytes())

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def lightgbm_given(seconds: float, frame: pd.DataFrame) -> LGBMClassifier:
    """With its defaults and every core, but with as many trees as the time allows."""
    deadline = time.perf_counter() + seconds

    def stop_at_deadline(progress: CallbackEnv) -> None:
        if time.perf_counter() > deadline:
            raise EarlyStopException(progress.iteration, [])

    model = LGBMClassifier(n_estimators=100_000, verbosity=-1)
    return model.fit(frame.drop(columns="y"), frame.y, callbacks=[stop_at_deadline])


def large(data: Path, out: Path) -> pd.DataFrame:
    def measure(rows: int, columns: int) -> dict:
        frame = friedman(rows + min(10 * rows, TEST_ROWS), columns)
        frame["y"] = frame.y > frame.y.median()
        train, test, results = frame[:rows], frame[rows:], []
        select(friedman(100), "y", max_trials=1, tracking=True)
        with peak_memory() as peak:
            seconds = timed(lambda: results.append(select(train, "y", time_budget=BUDGET, tracking=True)))
        print(results[0])
        models = {
            "log_loss": results[0].model,
            "default_LightGBM": LGBMClassifier(verbosity=-1).fit(train.drop(columns="y"), train.y),
            "given_the_time": lightgbm_given(BUDGET, train),
        }
        losses = {name: log_loss(test.y, model.predict_proba(test.drop(columns="y"))) for name, model in models.items()}
        return {"seconds": seconds, "peak_GB": peak[0] / 1000, **losses}

    return resumable(
        out, measure, [{"rows": 500, "columns": 5000}, *({"rows": rows, "columns": 30} for rows in (10**6, 5 * 10**6))]
    )


def _time_and_memory(step: str, work: Callable[[], object]) -> dict:
    seconds = timed(work, 2)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {f"{step}_s": seconds, f"{step}_MB": peak / 1e6}


def growth(data: Path, out: Path) -> pd.DataFrame:
    """A fifth of the columns are categories. Memory is what Python and NumPy allocate, without Arrow's."""

    def measure(rows: int, columns: int, levels: int) -> dict:
        frame, options = friedman(rows, columns).round(4), Options.parse({})
        for name in frame.columns[: columns // 5]:
            frame[name] = "v" + (frame[name] * levels).astype(int).astype(str)
        frame.to_csv("table.csv", index=False)
        model = select(frame, "y", families={"lightgbm": {"n_estimators": 20}}, resampling="holdout").model
        return (
            _time_and_memory("read", lambda: for_training(read_table(Source(path="table.csv"), ["y"]), "y", options))
            | _time_and_memory("prepare", lambda: prepare(frame, "y", options))
            | _time_and_memory("predict", lambda: model.predict(frame))
        )

    base = {"rows": 30_000, "columns": 20, "levels": 300}
    return resumable(out, measure, [base, *(base | {name: 10 * size} for name, size in base.items())])


def memory(data: Path, out: Path) -> pd.Series:
    frame, found = friedman(500), {}

    class Gauge(Observer):
        def trial_finished(self, candidate: object) -> None:
            if candidate.number + 1 in (100, 500, 1000):
                found[f"MB at trial {candidate.number + 1}"] = megabytes()

    select(frame, "y", families=["linear", "tree", "knn"], max_trials=1000, resampling="kfold", plugins=[Gauge()])
    for call in range(1, 51):
        select(friedman(500 + call), "y", max_trials=4, tracking=True)
        gc.collect()
        if call in (5, 25, 50):
            found[f"MB after call {call}"] = megabytes()
    return pd.Series(found)


def slots(data: Path, out: Path) -> pd.DataFrame:
    """Fits that sleep for 1 s, on 64 Dask threads. Busy is their total over 64 times the whole call."""
    from distributed import Client, LocalCluster

    class Sleeper(Ridge):
        def fit(self, X: np.ndarray, y: np.ndarray) -> Ridge:
            time.sleep(1)
            return super().fit(X, y)

    family = ModelFamily("sleeper", lambda task, **params: Sleeper(**params), {"alpha": Range(1e-3, 1e3, log=True)})
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=32, **settings) as cluster, Client(cluster) as client:
        select(friedman(100), "y", max_trials=1, executor=client)

        def measure(limit: str, value: int) -> dict:
            start = time.perf_counter()
            result = select(friedman(200), "y", families=[family], executor=client, **{limit: value})
            seconds = time.perf_counter() - start
            return {
                "seconds": seconds,
                "trials": len(result.leaderboard) - 1,
                "busy": result.leaderboard.fit_seconds.sum() / 64 / seconds,
            }

        return resumable(out, measure, [{"limit": "time_budget", "value": 30}, {"limit": "max_trials", "value": 300}])


if __name__ == "__main__":
    run_parts(__doc__, [large, growth, memory, slots])
