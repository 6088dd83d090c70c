"""Does a logged model serve where nothing but its own requirements is installed?

    python benchmarks/standalone.py [--families NAME ...]

It logs a model of a table with every kind of column, makes a new environment with uv, and asks `mlflow models serve`
there for predictions.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import pandas as pd

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import mlflow
import support
from every_kind import every_kind_of_column


def answer(url: str, body: str) -> pd.DataFrame:
    request = urllib.request.Request(f"{url}/invocations", body.encode(), {"Content-Type": "application/json"})
    return pd.DataFrame(json.load(urllib.request.urlopen(request))["predictions"])


def check(families: list[str]) -> None:
    result = support.select(every_kind_of_column("binary", rows=400), families=families, tracking=True)
    chosen = result.choose(families[-1])
    chosen.log()
    os.environ.pop("PYTHONPATH", None)
    for name, each in {"chosen": chosen, "blend": result}.items():
        folder = Path(mlflow.artifacts.download_artifacts(f"runs:/{each.run_id}/model", dst_path=f"{name}-model"))
        environment = Path(name).resolve()
        subprocess.run(["uv", "venv", "-q", "--python", sys.executable, environment], check=True)
        requirements = folder / "requirements.txt"
        subprocess.run(["uv", "pip", "install", "-q", "--python", environment, "-r", requirements], check=True)
        assert not list(environment.glob("lib/*/site-packages/automl*"))

        body = (folder / "serving_input_example.json").read_text()
        expected = each.model.predict_frame(pd.DataFrame(**json.loads(body)["dataframe_split"]))
        support.BIN = environment / "bin"
        with support.mlflow_server("models", "serve", "-m", folder, "--env-manager", "local", health="ping") as (
            url,
            _,
        ):
            pd.testing.assert_frame_equal(answer(url, body), expected)
        bundled = " ".join(sorted(path.stem for path in folder.glob("code/*.zip")))
        print(f"{each.model.description_} serves with {bundled} bundled, and", *requirements.read_text().split())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--families", nargs="+", default=["lightgbm", "linear"], help="the last is also served alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        check(arguments.families)
