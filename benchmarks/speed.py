"""Time through each interface. Run nothing else beside it."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import read_tables
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.preprocessing import StandardScaler
from study import resumable, run_parts

from automl_core import AutoMLError, select_model
from automl_core.api.registry import Registry

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import BIN, free_port, mlflow_server

select = partial(select_model, tracking=False, progress=False)


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """The median of some repeats."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def command(*words: object) -> Callable[[], object]:
    return lambda: subprocess.run([str(word) for word in words], check=True, capture_output=True)


def friedman(rows: int, columns: int = 10) -> pd.DataFrame:
    X, y = make_friedman1(rows, columns, noise=1.0, random_state=0)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def start_up(data: Path, out: Path) -> pd.Series:
    first_call = (
        "import os, tempfile, time; os.chdir(tempfile.mkdtemp()); start = time.perf_counter()\n"
        "from automl_core import select_model; from automl_core.testing import sample_table\n"
        "select_model(sample_table('binary'), 'y', max_trials=1); print(time.perf_counter() - start)"
    )
    with_a_budget = (
        "import os, tempfile; os.chdir(tempfile.mkdtemp()); import pandas; from automl_core import select_model\n"
        f"select_model(pandas.read_csv({str(data / 'suite' / 'adult.csv.gz')!r}), 'income', time_budget=10)"
    )
    return pd.Series(
        {
            "launch to exit, a new store, 10 s": timed(command(sys.executable, "-c", with_a_budget), 3),
            "import automl_core": timed(command(sys.executable, "-c", "import automl_core"), 5),
            "automl --help": timed(command(BIN / "automl", "--help"), 5),
            "first call, with a new store": statistics.median(
                float(command(sys.executable, "-c", first_call)().stdout) for _ in range(3)
            ),
        }
    )


def grids(data: Path, out: Path) -> pd.DataFrame:
    """GridSearchCV has both cores for the forest. Ridge's tiny fits take far longer in workers, so it keeps those."""
    frame, folds = friedman(1000), KFold(5, shuffle=True, random_state=0)
    X = frame.drop(columns="y")
    alphas, sizes = {"alpha": np.logspace(-2, 3, 10).tolist()}, {"n_estimators": list(range(10, 501, 10))}
    cases = {
        "linear": (Ridge(), alphas, {}, LeaveOneOut(), "loo", StandardScaler().fit_transform(X)),
        "random_forest": (
            RandomForestRegressor(max_features="sqrt", random_state=0),
            sizes,
            {"max_features": "sqrt"},
            folds,
            folds,
            X,
        ),
    }
    select(frame, "y", max_trials=1)
    GridSearchCV(Ridge(), alphas, n_jobs=2).fit(X, frame.y)
    jobs = {"linear": 1, "random_forest": 2}

    def measure(family: str) -> dict:
        model, grid, fixed, splitter, resampling, features = cases[family]
        theirs = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=splitter, n_jobs=jobs[family])
        results = []
        options = {"families": {family: grid | fixed}, "resampling": resampling, "metric": "mse", "choose": "best"}
        ours_s = timed(lambda: results.append(select(frame, "y", **options)), 3)
        theirs_s = timed(lambda: theirs.fit(features, frame.y))
        scores = np.sort(results[0].leaderboard.query("label != 'baseline'").score)
        gap = np.abs(scores / np.sort(-theirs.cv_results_["mean_test_score"]) - 1).max()
        return {
            "ours_s": ours_s,
            "GridSearchCV_s": theirs_s,
            "times": theirs_s / ours_s,
            "same scores": bool(gap < 1e-6),
        }

    return resumable(out, measure, ({"family": family} for family in cases))


def predicting(data: Path, out: Path) -> pd.DataFrame:
    """The default blend of a 10 s run, on the `check` tables."""
    tables = {name: table for name, table in read_tables(data / "suite").items() if table.use == "check"}

    def measure(name: str) -> dict:
        train, test = tables[name].split(0)
        task = "regression" if tables[name].task == "regression" else "classification"
        result = select(train, tables[name].target, task=task, time_budget=10)
        many, predict = test.sample(100_000, replace=True, random_state=0), result.model.predict
        found = {
            "first_call_s": timed(lambda: predict(test[:1])),
            "one_row_ms": 1000 * timed(lambda: predict(test[:1]), 20),
        }
        return found | {"100,000_rows_s": timed(lambda: predict(many)), "report_s": timed(lambda: result.html)}

    return resumable(out, measure, ({"name": name} for name in tables))


def serving(data: Path, out: Path) -> pd.Series:
    frame = pd.read_csv(data / "examples" / "titanic.csv")
    result = select_model(frame, "Survived", time_budget=10, progress=False)
    many, found = frame.drop(columns="Survived").sample(10_000, replace=True, random_state=0), {}
    result.save("model")
    with mlflow_server(
        "models", "serve", "-m", f"runs:/{result.run_id}/model", "--env-manager", "local", health="ping"
    ) as (url, _):
        for rows in (many[:1], many):
            body = f'{{"dataframe_split": {rows.to_json(orient="split", index=False)}}}'.encode()
            request = urllib.request.Request(f"{url}/invocations", body, {"Content-Type": "application/json"})
            answer = pd.DataFrame(json.load(urllib.request.urlopen(request))["predictions"])
            np.testing.assert_allclose(answer.probability_1, result.model.predict_proba(rows)[:, 1], atol=1e-6)
            rows.to_csv("rows.csv", index=False)
            found[f"Python, {len(rows)} rows"] = timed(partial(result.model.predict, rows), 5)
            found[f"REST, {len(rows)} rows"] = timed(lambda request=request: urllib.request.urlopen(request).read(), 5)
            found[f"automl predict, {len(rows)} rows"] = timed(
                command(BIN / "automl", "predict", "model", "rows.csv"), 3
            )
    return pd.Series(found)


def faults(data: Path, out: Path) -> pd.Series:
    class Hangs(Ridge):
        def fit(self, X: np.ndarray, y: np.ndarray) -> None:
            time.sleep(600)

    def refused() -> None:
        with contextlib.suppress(AutoMLError):
            select(frame, "y", tracking={"uri": f"http://127.0.0.1:{free_port()}"})

    frame = friedman(20_000)
    select(friedman(100), "y", max_trials=1, tracking=True)
    found = {
        "a 5 s budget with a hanging candidate": timed(
            lambda: select(frame, "y", families=[Hangs(), "default"], time_budget=5)
        )
    }
    found["the error when MLflow is down"] = timed(refused)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    threading.Timer(8, os.kill, [os.getpid(), signal.SIGINT]).start()
    found["from Ctrl-C to the result"] = timed(lambda: select(frame, "y", tracking=True)) - 8
    return pd.Series(found)


def pieces(data: Path, out: Path) -> pd.DataFrame:
    """One candidate of each family on a holdout, and a linear one (a forest for oob) under each resampling."""
    registry = Registry()
    choices = {
        family.name: {"families": [family.name], "resampling": "holdout", "max_trials": 1}
        for family in registry.all("family")
        if family.name != "catboost" or find_spec("catboost")
    }
    for name in (resampling.name for resampling in registry.all("resampling")):
        family = (
            {"random_forest": {"n_estimators": 50, "max_features": "sqrt"}}
            if name == "oob"
            else {"linear": {"alpha": 1.0}}
        )
        choices[name] = {"families": family, "resampling": name, **({"groups": "g"} if name == "group_kfold" else {})}
    select(friedman(100), "y", max_trials=1)

    def measure(piece: str, rows: int) -> dict:
        frame = friedman(rows).assign(g=np.arange(rows) % 50)
        frame.to_csv("table.csv", index=False)
        flags = [word for key, value in choices[piece].items() for word in (f"--{key.replace('_', '-')}", value)]
        through_cli = command(BIN / "automl", "select", "table.csv", "--target", "y", "--no-tracking", *flags)
        return {"python_s": timed(lambda: select(frame, "y", **choices[piece])), "command_s": timed(through_cli)}

    found = resumable(out, measure, ({"piece": piece, "rows": rows} for piece, rows in product(choices, (500, 10_000))))
    return found.pivot_table(index="piece", columns="rows", sort=False)


if __name__ == "__main__":
    run_parts(__doc__, [start_up, grids, predicting, serving, faults, pieces])
