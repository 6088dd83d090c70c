import contextlib
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from automl_core import select_model

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
BIN = Path(sys.executable).parent
KINDS = ["binary", "multiclass", "regression"]


def table(kind="binary", rows=150, seed=0):
    """Numbers alone, so that scikit-learn can fit the same columns."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    signal = 2 * frame.a + frame.b * frame.c + random.normal(0, 1, rows)
    labels = {"binary": np.where(signal > 0.8, "yes", "no"), "multiclass": np.digitize(signal, [-1, 1])}
    return frame.assign(y=labels.get(kind, signal + 20))


def select(frame, target="y", **options):
    limit = {} if "time_budget" in options else {"max_trials": max(len(options.get("families", ())), 4)}
    return select_model(frame, target, **{"tracking": False, "progress": False, **limit, **options})


def board(result):
    return result.leaderboard.drop(columns=["fit_seconds", "predict_seconds", "model_bytes"])


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextlib.contextmanager
def mlflow_server(*arguments, health="health"):
    """An MLflow command that listens on loopback."""
    import os

    port = free_port()
    command = [BIN / "mlflow", *arguments, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    environment = os.environ | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)

    def answers():
        assert process.poll() is None, "the server ended"
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/{health}", timeout=2).status == 200

    try:
        wait_for(answers)
        yield f"http://127.0.0.1:{port}", process
    finally:
        kill_tree(process)
