import importlib.util
import os
import runpy
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from optuna.samplers import RandomSampler
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import BIN, ROOT, select, table

from automl_core import AutoMLError, load_model
from automl_core.api import (
    CLASSIFICATION,
    DENSE,
    REGRESSION,
    Block,
    Blocks,
    Features,
    Loss,
    Metric,
    ModelFamily,
    Resampling,
    RowLoss,
    Split,
    Stages,
    View,
    hookimpl,
)
from automl_core.api.registry import OWN_PACKAGE, Registry
from automl_core.testing import checks, sample_table

EXAMPLE = ROOT / "plugins" / "example"
# test_embeddings.py checks the one block of features, which needs a model.
BUILT_IN = [known.item for known in Registry().entries if known.package == OWN_PACKAGE and known.kind != "features"]


@pytest.mark.parametrize("check", checks(*BUILT_IN), ids=str)
def test_every_built_in_conforms(check):
    if check.item.name == "catboost" and not importlib.util.find_spec("catboost"):
        pytest.skip("the catboost extra is not installed")
    check()


def test_a_view_that_families_share_is_checked_once():
    names = [str(check) for check in checks(*BUILT_IN)]
    assert "dense-reads_each_row_alone" in names
    assert len(names) == len(set(names))


def backwards(task):
    class Backwards(LogisticRegression):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    return Backwards()


class MeansInSample(Block):
    def learn(self, data, schema, supervision):
        self.names = ["mean"]
        self.means = pd.Series(supervision.targets[:, 0]).groupby(data.codes[:, 0]).mean()

    def transform(self, data):
        return self.means.reindex(data.codes[:, 0], fill_value=0).to_numpy()[:, None]


def absolute(truth, prediction):
    return abs(truth - prediction)


def too_low(truth, prediction):
    return np.where(prediction < truth, 20, 1) * absolute(truth, prediction)


def unseeded(seed):
    return RandomSampler()


def grow_last_step(pipeline, fold, sizes):
    for size in sizes:
        pipeline.set_params(trees__n_estimators=size, trees__warm_start=True)
        yield fold.fit(pipeline).predict(fold.X_test)


def cut_last_step(pipeline, size):
    trees = pipeline["trees"]
    trees.n_estimators = size
    trees.estimators_ = trees.estimators_[:size]


def piped(task, **params):
    trees = GradientBoostingRegressor(learning_rate=0.9, max_depth=2)  # so quick that it soon overfits
    return Pipeline([("scale", StandardScaler()), ("trees", trees)]).set_params(**params)


NESTED = Stages(grow_last_step, cut_last_step, first=2, last=200, param="trees__n_estimators")
PIPED = ModelFamily("piped", piped, tasks=REGRESSION, stages=NESTED)


def predict_in_sample(estimator, fold):
    return fold.fit(estimator).predict(fold.X)


def yield_in_bag_rows(forest, fold, sizes):
    fold.fit(forest)
    for tree in forest.estimators_:
        yield np.arange(len(fold.y)), tree.predict(fold.X)


WRONG = {
    "under loo it beats the baseline": ModelFamily(
        "memorizing",
        lambda task: RandomForestRegressor(10),
        tasks=REGRESSION,
        leave_one_out={"regression": predict_in_sample},
    ),
    "under oob it beats the baseline": ModelFamily(
        "in_bag", lambda task: RandomForestRegressor(10), tasks=REGRESSION, out_of_bag=yield_in_bag_rows
    ),
    "tests on rows that it trains on": Resampling("leaky", lambda task: [Split(np.arange(50), np.arange(40, 160))]),
    "order of classes_": ModelFamily("backwards", backwards, tasks=CLASSIFICATION),
    "a model that was cut differs": replace(PIPED, stages=replace(NESTED, cut=lambda pipeline, size: None)),
    "direction": Metric("upside_down", RowLoss(absolute), "maximize"),
    "not the slope": Metric("steep", RowLoss(absolute), "minimize", loss=Loss(absolute, np.subtract)),
    "asks for other predictions": Metric("at_odds", RowLoss(absolute), "minimize", loss=Loss(too_low)),
    "hold its own target": View("leaky", lambda schema: Blocks(schema, [MeansInSample()], float)),
    "depend on the other rows": View(
        "centred", lambda schema: FunctionTransformer(lambda rows: rows[["a"]] - rows.a.mean()), raw=True
    ),
    "other rows of the call": Features("rank", lambda: FunctionTransformer(lambda rows: rows[["a"]].rank(pct=True))),
    "ignores its seed": unseeded,
}


@pytest.mark.parametrize(("message", "wrong"), WRONG.items(), ids=list(WRONG))
def test_wrong_plugins_fail_the_checks(message, wrong):
    with pytest.raises(AssertionError, match=message):
        for check in checks(wrong):
            check()


def test_features_are_checked_on_the_authors_rows_and_settings():
    def build(power):
        return FunctionTransformer(lambda rows: rows[["width"]] ** power)

    rows = pd.DataFrame({"width": np.random.default_rng(0).random(50)})
    (check,) = checks(Features("raised", build), rows=rows, settings={"raised": {"power": 2}})
    check()
    (check,) = checks(Features("raised", build), rows=rows, settings={"raised": {"power": 0}})
    with pytest.raises(AssertionError, match="no column that varies"):
        check()


def test_stages_on_a_nested_parameter_are_cut():
    for check in checks(PIPED):
        check()
    result = select(table("regression"), families=[PIPED], max_trials=1, choose="best")
    size = result.best.params["trees__n_estimators"]
    assert size < max(result.best.curve)
    assert {len(member.estimator["trees"].estimators_) for _, member in result.model.members_} == {size}


def test_two_views_with_one_name_are_refused():
    twin = ModelFamily("twin", lambda task: Ridge(), view=View(DENSE.name, lambda schema: None, raw=True))
    with pytest.raises(AutoMLError, match="Two different views are both named 'dense'"):
        select(table("regression"), families=[twin, Ridge()])


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return importlib.import_module("automl_example")


def test_the_examples_view_features_and_sampler_make_a_model_that_reloads(example):
    frame = sample_table("regression")
    frame["y"] += 20 * frame.c.isna()
    sampler = importlib.import_module("automl_example.sampler").HillClimber
    options = {"families": ["svm"], "features": "gaps", "sampler": sampler, "resampling": "holdout", "max_trials": 14}
    result = select(frame, plugins=[example], **options)
    view = result.model.members_[0][1].view
    assert {"gaps: count", "shade (frequency)"} <= set(view.get_feature_names_out())
    tried = pd.DataFrame([trial.params for trial in result.studies["svm"].trials])
    assert len(tried) == 14 and (tried.nunique() < 14).any()  # it kept some of the best trial's values
    result.save("model")
    np.testing.assert_allclose(load_model("model").predict(frame), result.model.predict(frame))


def test_the_examples_loss_reaches_the_learners(example):
    frame = table("regression", rows=600)
    metric = {"name": "shortage", "ratio": 9}
    result = select(frame, families=["lightgbm"], metric=metric, plugins=[example], max_trials=1)
    new = table("regression", rows=2000, seed=1)
    errors = result.model.predict(new) - new.y
    # At the best prediction, the excess is `ratio` times the shortage. Under squared error they are equal.
    assert 5 < errors.clip(lower=0).sum() / -errors.clip(upper=0).sum() < 15


def test_a_plugin_that_is_passed_in_and_misspells_a_hook_is_refused():
    with pytest.raises(AutoMLError, match=r"automl_model_familys.*The hooks are"):
        select(table(), plugins=[SimpleNamespace(automl_model_familys=hookimpl(lambda: []))])


def build_wheel(project, folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=project,
        check=True,
        capture_output=True,
    )
    (wheel,) = folder.glob("*.whl")
    return zipfile.ZipFile(wheel)


BROKEN = {
    "no-import": "import absent_library",
    "typo": "from automl_core.api import *\n@hookimpl\ndef automl_metric(): return []",
    "thief": "from automl_core.api import *\n@hookimpl\n"
    "def automl_model_families(): return [ModelFamily('tree', print)]",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a command with the example's wheel, and three broken packages, installed."""
    site = tmp_path_factory.mktemp("site")
    build_wheel(EXAMPLE, site).extractall(site)
    for package, code in BROKEN.items():
        module = package.replace("-", "_")
        (site / f"{module}.py").write_text(code)
        (info := site / f"{module}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[automl_core]\nit = {module}\n")
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "AUTOML_TRIAL_LOG": "trials.log"}
    return lambda *command: subprocess.run(command, env=environment, capture_output=True, text=True)


def test_plugins_are_listed_with_their_packages_and_broken_ones_are_named(run):
    listed = run(BIN / "automl", "plugins")
    added = [line.split()[1] for line in listed.stdout.splitlines() if "automl-example" in line]
    assert added == ["svm", "gaps", "shortage", "smape", "trial_log", "halves"]
    assert "tree                automl-core" in listed.stdout
    assert all(f"package {package!r}" in listed.stderr for package in BROKEN)
    assert "0.01 to 1000 (log)" in run(BIN / "automl", "plugins", "svm").stdout


def test_the_example_works_by_name_from_a_recipe_and_the_command_line(run):
    sample_table("regression").to_csv("t.csv", index=False)
    Path("r.yaml").write_text("data: t.csv\ntarget: y\nfamilies: [svm]\nresampling: halves\ntracking: false")
    ran = run(BIN / "automl", "run", "r.yaml", "--metric", "smape", "--features", "gaps", "--max-trials", "3")
    assert ran.returncode == 0 and "smape" in ran.stdout and "by halves" in ran.stdout
    logged = [line.split()[0] for line in Path("trials.log").read_text().splitlines()]
    assert sorted(logged) == ["baseline", "svm#1", "svm#2", "svm#3"]


def test_the_examples_own_tests_pass(run):
    ran = run(BIN / "pytest", "-q", "-p", "no:cacheprovider", EXAMPLE / "tests")
    assert ran.returncode == 0, ran.stdout


def test_the_wheel_holds_what_a_run_needs(tmp_path):
    names = set(build_wheel(ROOT, tmp_path).namelist())
    needed = {"automl_core/py.typed", "automl_core/recipes/demo.yaml", "automl_core/report/templates/report.html"}
    assert needed | {"automl_plugins/families/starts.json"} <= names
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"automl_core", "automl_plugins"}


@pytest.mark.parametrize(
    ("present", "added"),
    [
        ("python_dateutil-2.9", ["xgboost"]),
        ("python_dateutil-4.0", ["xgboost", "python-dateutil"]),
        ("xgboost-3.2", ["xgboost"]),
        ("xgboost_cpu-3.2", ["xgboost-cpu"]),
    ],
)
def test_an_install_asks_for_what_is_there(present, added, tmp_path, monkeypatch):
    pytest.importorskip("hatchling")
    (info := tmp_path / f"{present}.dist-info").mkdir()
    (info / "METADATA").write_text("Name: {}\nVersion: {}\n".format(*present.split("-")))
    monkeypatch.setattr("site.getsitepackages", lambda: [str(tmp_path)])
    monkeypatch.setattr("site.ENABLE_USER_SITE", False)
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["metadata"]["hooks"]["custom"]
    metadata = {}
    runpy.run_path(str(ROOT / "hatch_build.py"))["Dependencies"](str(ROOT), config).update(metadata)
    listed = config["dependencies"]
    assert metadata["dependencies"][: len(listed)] == listed
    assert [requirement.partition(">=")[0] for requirement in metadata["dependencies"][len(listed) :]] == added


def build_typed(task: Unimported, alpha: Unimported = 1.0):  # noqa: F821
    return Ridge(alpha)


def test_a_family_may_annotate_with_names_that_only_a_type_checker_imports():
    result = select(table("regression"), families=[ModelFamily("typed", build_typed, {"alpha": [2.0]})])
    assert result.best.params == {"alpha": 2.0}
