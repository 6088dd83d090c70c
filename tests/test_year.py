"""One model's year: select, reopen, go on, refit, compare, register, serve, and notice drift."""

import json
import subprocess
import sys
import sysconfig
import urllib.request
import venv
from importlib import metadata
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import support
from packaging.requirements import Requirement
from sklearn.base import clone

from automl_core import load_model, load_result
from automl_core.cli import main

OPTIONS = {"families": ["linear", "lightgbm"], "resampling": {"name": "kfold", "folds": 3}, "run_dir": "run"}
REOPEN = """
from automl_core import load_result
result = load_result("run")
result.save("old")
print(result.estimate)
"""


def orders(n_rows, seed, express_fee):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "order": [f"{seed:02}{number:04}" for number in range(n_rows)],
            "amount": random.uniform(10, 200, n_rows).round(2),
            "parcels": random.integers(1, 5, n_rows),
            "service": random.choice(["standard", "express"], n_rows),
        }
    )
    cost = 0.05 * rows.amount + 2 * rows.parcels + express_fee * (rows.service == "express")
    rows["parcels"] = rows.parcels.mask(random.random(n_rows) < 0.05)
    return rows.assign(cost=cost + random.normal(size=n_rows))


def distributions_for(requirements):
    """The installed distributions that meet the requirements, and those that they need in turn."""
    found = {}
    waiting = [Requirement(line) for line in requirements]
    seen = set()
    while waiting:
        requirement = waiting.pop()
        if requirement in seen:
            continue
        seen.add(requirement)
        distribution = metadata.distribution(requirement.name)
        assert requirement.specifier.contains(distribution.version, prereleases=True)
        found[distribution.name] = distribution
        for needed in map(Requirement, distribution.requires or []):
            extras = ["", *requirement.extras]
            if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                waiting.append(needed)
    return found.values()


def environment_with(requirements, folder):
    """The `bin` of a new venv that holds the requirements alone. They are linked, as an install would take minutes."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for distribution in distributions_for(requirements):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site / name).is_symlink():  # several share a namespace such as `google`
                (site / name).symlink_to(distribution.locate_file(name))
        for command in distribution.entry_points.select(group="console_scripts"):
            script = folder / "bin" / command.name
            script.write_text(f"#!{folder}/bin/python\nimport {command.module} as it\nit.{command.attr}()\n")
            script.chmod(0o755)
    return folder / "bin"


def ask(url, rows):
    body = json.dumps({"dataframe_records": json.loads(rows.to_json(orient="records"))}).encode()
    request = urllib.request.Request(f"{url}/invocations", body, {"Content-Type": "application/json"})
    return pd.DataFrame(json.load(urllib.request.urlopen(request))["predictions"])


def test_a_model_lives_a_year(tmp_path, monkeypatch, capsys):
    january = orders(300, seed=1, express_fee=5)
    june = orders(300, seed=6, express_fee=9)
    july = orders(200, seed=7, express_fee=9)

    # Select, and reopen in a new process.
    first = support.select(january, "cost", max_trials=2, **OPTIONS)
    assert first.beats_baseline
    reopened = subprocess.run([sys.executable, "-c", REOPEN], capture_output=True, text=True, check=True)
    assert reopened.stdout.strip() == str(first.estimate)
    old = load_model("old")
    np.testing.assert_allclose(old.predict(july), first.model.predict(july))

    # Go on. The earlier trials are kept as they were, down to the time that they took.
    longer = support.select(january, "cost", max_trials=4, **OPTIONS)
    assert len(longer.leaderboard) == len(first.leaderboard) + 2
    for name in ("linear#1", "lightgbm#1"):
        assert longer.candidate(name).fit_seconds == first.candidate(name).fit_seconds
    longer.save("longer")

    # The fee has risen. Refit on new rows, and compare with the old model on later ones.
    june.to_csv("june.csv", index=False)
    july.to_csv("july.csv", index=False)
    assert main(["refit", "longer", "june.csv", "--out", "new"]) == 0
    new = load_model("new")
    in_python = clone(longer.model).fit(june.drop(columns="cost"), june.cost)
    np.testing.assert_allclose(new.predict(july), in_python.predict(july))
    assert main(["evaluate", "new", "july.csv", "--against", "old", "--metric", "rmse", "--out", "scores.csv"]) == 0
    scores = pd.read_csv("scores.csv").iloc[0]
    rmse = {model: np.sqrt(np.mean((model.predict(july) - july.cost) ** 2)) for model in (old, new)}
    assert scores.difference == pytest.approx(rmse[new] - rmse[old], rel=1e-3)
    assert scores.difference_high < 0

    # Register the run's model, and serve it from an environment that has never heard of this package.
    store = f"sqlite:///{tmp_path}/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    load_result("run").log({"register": "shipping"})
    folder = Path(mlflow.artifacts.download_artifacts("models:/shipping/1", dst_path="registered"))
    bare = environment_with((folder / "requirements.txt").read_text().split(), tmp_path / "bare")
    with monkeypatch.context() as elsewhere:
        elsewhere.delenv("PYTHONPATH", raising=False)
        elsewhere.setattr(support, "BIN", bare)
        lacking = subprocess.run([bare / "python", "-c", "import automl_core"], capture_output=True, text=True)
        assert "No module named 'automl_core'" in lacking.stderr
        with support.mlflow_server("models", "serve", "-m", folder, "--env-manager", "local", health="ping") as (
            url,
            _,
        ):
            served = ask(url, july.drop(columns="cost"))
    np.testing.assert_allclose(served.prediction, longer.model.predict(july))

    # In December, the amounts come in cents.
    december = orders(200, seed=12, express_fee=9).drop(columns="cost")
    december.assign(amount=december.amount * 100).to_csv("december.csv", index=False)
    capsys.readouterr()
    assert main(["predict", "new", "december.csv", "--id", "order", "--out", "predictions.csv"]) == 0
    warning = capsys.readouterr().err
    assert "amount" in warning and "parcels" not in warning and "service" not in warning
    assert list(pd.read_csv("predictions.csv", dtype=str).order) == list(december.order)
