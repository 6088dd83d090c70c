"""The manual's examples run, and its generated parts are current."""

import doctest
import importlib
import json
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from support import ROOT, table

import automl_core
import automl_plugins
from automl_core.cli import main
from automl_core.testing import sample_result

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
TUTORIAL = DOCS / "tutorial.md"
PACKAGES = (automl_core, automl_plugins)
MODULES = [found.name for top in PACKAGES for found in pkgutil.walk_packages(top.__path__, f"{top.__name__}.")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run_examples(page):
    """The names that a page's examples leave."""
    names = {"__name__": "__main__"}
    exec("\n".join(blocks(page, "python")), names)
    return names


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != TUTORIAL], ids=lambda page: page.name
)
def test_the_examples_run(page):
    assert len(run_examples(page)) > 2


def test_the_tutorial_runs_and_says_what_is_so(examples, monkeypatch):
    shutil.copy(examples / "titanic.csv", ".")
    names = run_examples(TUTORIAL)
    result = names["result"]
    test = names["test"]

    assert all(finding in TUTORIAL.read_text() for finding in result.findings)
    assert result.estimate.low < result.evaluate(test).value["log_loss"] < result.estimate.high
    recall = result.evaluate(test, ["recall"], by="Sex").value
    assert recall["female", "recall"] > 0.9 and recall["male", "recall"] < 0.5
    assert set(result.importance.column[:2]) == {"Name", "Sex"}

    console = "".join(blocks(TUTORIAL, "console"))
    assert main(shlex.split(re.search(r"\$ automl (.*)", console)[1])) == 0
    request = json.loads(re.search(r"-d '(.*?)'", console, re.DOTALL)[1])
    shown = json.loads(console.splitlines()[-1])["predictions"][0]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('mlflow.db').resolve()}")
    answer = mlflow.pyfunc.load_model("models:/titanic/1").predict(pd.DataFrame(request["dataframe_records"]))
    assert answer.iloc[0].to_dict() == pytest.approx(shown, abs=0.1)


def test_the_commands_and_the_recipe_run():
    table().to_csv("table.csv", index=False)
    Path("recipe.yaml").write_text(blocks(DOCS / "options.md", "yaml")[0])
    for line in [*blocks(DOCS / "commands.md", "sh")[0].splitlines(), "automl run recipe.yaml"]:
        assert main(shlex.split(line, comments=True)[1:]) == 0, line


def test_docstring_examples():
    found = {name: doctest.testmod(importlib.import_module(name)) for name in MODULES}
    assert not [name for name, outcome in found.items() if outcome.failed]
    assert sum(outcome.attempted for outcome in found.values()) > 50


def test_generated_parts_are_current():
    for path, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert path.read_text() == text, f"{path.name} is out of date: run `make docs`"


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_reference_has_every_attribute_of_a_result():
    reference = (DOCS / "reference.md").read_text()
    attributes = [name for name in vars(sample_result("binary")) if not name.startswith("_")]
    assert "estimate" in attributes
    assert not [name for name in attributes if f"`{name}`" not in reference]
