"""Where a run came from: its table's file or its recipe, or else the script that called."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from mlflow.entities import Dataset
from mlflow.tracking.context.registry import resolve_tags

from automl_core.api import RunInfo
from automl_core.errors import strip_credentials
from automl_core.files.recipe import BUILT_IN


class Source:
    def __init__(self, run: RunInfo) -> None:
        self.run = run
        self.table = _full_path(run.origin.data["path"]) if run.origin.data else None
        self.path = _full_path(run.origin.recipe) if run.origin.recipe else self.table or _script()

    @property
    def run_name(self) -> str:
        return f"{Path(self.path).name}: {self.run.target}" if self.path else f"select {self.run.target}"

    @property
    def table_name(self) -> str:
        return Path(self.table or self.path or "table").name

    def tags(self) -> dict[str, str]:
        """MLflow's own for the user, the program and its commit. A recipe or a table takes the program's place."""
        tags = resolve_tags()
        if not self.path or tags.get("mlflow.source.type") != "LOCAL":  # as in a Databricks notebook
            return tags
        tags["mlflow.source.name"] = self.path
        if Path(self.path).exists() and shutil.which("git"):
            tags |= _git_tags(Path(self.path).parent)
        return {name: value for name, value in tags.items() if value}

    def dataset(self) -> Dataset:
        run = self.run
        profile = json.dumps({"num_rows": run.n_rows, "num_elements": run.n_rows * run.n_columns})
        if self.table and not self.table.startswith(BUILT_IN):
            return Dataset(self.table_name, run.fingerprint, "local", json.dumps({"uri": self.table}), profile=profile)
        tags = {"mlflow.source.name": self.path or "", "mlflow.source.type": "LOCAL"}
        return Dataset(self.table_name, run.fingerprint, "code", json.dumps({"tags": tags}), profile=profile)

    def recipe(self, text: str) -> str:
        """A recipe's paths count from its own folder, so one that is downloaded needs the table's full path."""
        recipe = yaml.safe_load(text)
        if self.table and "data" in recipe:
            recipe["data"]["path"] = self.table
            return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True)
        frame = f"a frame of {self.run.n_rows:,} rows in {json.dumps(self.table_name)}"
        return f"# The data was {frame}, with the fingerprint {self.run.fingerprint}. Name its file as `data`.\n{text}"


def make_test_dataset(fingerprint: str, shape: tuple[int, int]) -> Dataset:
    profile = json.dumps({"num_rows": shape[0], "num_elements": shape[0] * shape[1]})
    return Dataset(f"test-{fingerprint[:8]}", fingerprint, "code", json.dumps({"tags": {}}), profile=profile)


def _git_tags(folder: Path) -> dict[str, str]:
    """Git is asked directly: MLflow asks through GitPython, which refuses any Git before 2.52."""

    def git(*words: str) -> str:
        return subprocess.run(["git", "-C", folder, *words], capture_output=True, text=True).stdout.strip()

    commit = git("rev-parse", "--verify", "HEAD")
    if not commit or git("check-ignore", "."):
        return {}
    remote = git("remote").partition("\n")[0]
    return {
        "mlflow.source.git.commit": commit,
        "mlflow.source.git.branch": git("branch", "--show-current"),
        "mlflow.source.git.repoURL": strip_credentials(git("remote", "get-url", remote)),
    }


def _full_path(name: str) -> str:
    """A bundled table or a shipped recipe keeps its name."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def _script() -> str | None:
    """Or the notebook, which Jupyter names in a variable."""
    name = getattr(sys.modules["__main__"], "__file__", None) or os.environ.get("JPY_SESSION_NAME")
    return _full_path(name) if name and name != "<stdin>" else None
