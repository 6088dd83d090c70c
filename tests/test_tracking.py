import io
import json
import logging
import os
import pickle
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback
import zipfile
from functools import partial
from pathlib import Path
from unittest import mock

import mlflow
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
import yaml
from faulty_proxy import faulty_proxy
from filelock import FileLock
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations
from mlflow.store.tracking.dbmodels.models import SqlRun
from sklearn.base import clone
from sklearn.metrics import accuracy_score, root_mean_squared_error
from support import ROOT, free_port, mlflow_server, select, table, wait_for

from automl_core import AutoMLError, load_model, load_result
from automl_core.api import Observer, Origin
from automl_core.errors import strip_credentials
from automl_core.options import Options
from automl_core.report.report import Report
from automl_core.run.flow import run_selection
from automl_plugins.tracking import outages
from automl_plugins.tracking.address import Address
from automl_plugins.tracking.connection import Connection

FAMILIES = {"5 <nn>": {"family": "knn", "n_neighbors": 5}, "lightgbm": None, "linear": None, "tree": None}


def raw(kind="binary"):
    cover = np.resize(np.array(["None", "full", None, "part"], dtype=object), 150)
    return table(kind).assign(count=np.arange(150) % 7, cover=cover, **{"<i>名</i>": pd.Categorical(list("xyz") * 50)})


def quick(tracking, kind="binary", **options):
    return select(table(kind), **{"families": ["linear"], "max_trials": 1, "tracking": tracking, **options})


def python(code):
    code = f"import sys\nsys.path.append({str(ROOT / 'tests')!r})\n{code}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real server, on a store that this package made."""
    folder = tmp_path_factory.mktemp("server")
    address = Address.of(f"sqlite:///{folder}/mlflow.db")
    with mock.patch.dict(os.environ, {"MLFLOW_DISABLE_TELEMETRY": "true"}):
        Connection(Address(address.uri, True, address.file, folder / "mlruns")).open(None)
    with mlflow_server("server", "--backend-store-uri", address.uri, "--artifacts-destination", folder) as (url, _):
        yield url


@pytest.fixture(scope="module")
def client(server):
    return mlflow.MlflowClient(server, server)


@pytest.fixture
def on_server(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)


@pytest.fixture(scope="module")
def logged(server, tmp_path_factory):
    """As `automl run` logs it, from a recipe in a Git repository."""
    folder = tmp_path_factory.mktemp("project")
    raw().to_csv(folder / "churn.csv", index=False)
    (folder / "monthly.yaml").write_text("target: y")
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add"]):
        subprocess.run([*git, *command], check=True)
    tracking = {"uri": server, "experiment": "trials", "tags": {"team": "a"}, "register": "chosen"}
    options = Options.parse({"tracking": tracking, "families": FAMILIES, "max_trials": 6, "progress": False})
    origin = Origin({"path": os.path.relpath(folder / "churn.csv")}, str(folder / "monthly.yaml"))
    result = run_selection(raw(), "y", options, origin)
    result.folder = folder
    return result


def children(client, run_id):
    experiment = client.get_run(run_id).info.experiment_id
    found = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{run_id}'")
    assert len({run.info.run_name for run in found}) == len(found)
    return {run.info.run_name: run for run in found}


def logged_model(client, run_id):
    return client.get_logged_model(client.get_run(run_id).outputs.model_outputs[0].model_id)


def artifact(client, run_id, name):
    return Path(client.download_artifacts(run_id, name, ".")).read_text(encoding="utf-8")


# What is logged


def test_the_parent_run_holds_the_result(logged, client):
    run = client.get_run(logged.run_id)
    assert (run.info.status, run.data.tags["team"], run.data.params["max_trials"]) == ("FINISHED", "a", "6")
    assert run.info.end_time > run.info.start_time
    assert run.data.metrics["estimate"] == logged.estimate.value
    assert "version.scikit-learn" in run.data.tags and "<" not in run.data.tags["mlflow.note.content"]
    files = {artifact.path for artifact in client.list_artifacts(logged.run_id)}
    assert files >= {"leaderboard.csv", "recipe.yaml", "findings.txt", "libraries.json"}


def test_a_run_is_named_after_its_recipe_and_table(logged, client):
    run = client.get_run(logged.run_id)
    commit = subprocess.check_output(["git", "-C", logged.folder, "rev-parse", "HEAD"], text=True).strip()
    assert run.info.run_name == "monthly.yaml: y" and run.info.user_id != "unknown"
    assert run.data.tags["mlflow.source.name"] == str(logged.folder / "monthly.yaml")
    assert run.data.tags["mlflow.source.git.commit"] == commit
    dataset = run.inputs.dataset_inputs[0].dataset
    assert (dataset.name, mlflow.data.get_source(dataset).uri) == ("churn.csv", str(logged.folder / "churn.csv"))
    recipe = yaml.safe_load(artifact(client, logged.run_id, "recipe.yaml"))
    assert recipe["data"] == {"path": str(logged.folder / "churn.csv")}


def test_each_trial_has_a_child_run(logged, client):
    found = children(client, logged.run_id)
    assert set(found) == set(logged.leaderboard.candidate)
    boosted = logged.candidate("lightgbm")
    child = found[boosted.candidate]
    assert child.data.params["n_estimators"] == str(boosted.params["n_estimators"])
    assert child.data.metrics["log_loss"] == boosted.score
    assert child.data.metrics["model_bytes"] == boosted.model_bytes
    assert child.data.metrics["predict_seconds"] == boosted.predict_seconds
    history = sorted(client.get_metric_history(child.info.run_id, "split_log_loss"), key=lambda metric: metric.step)
    assert [metric.value for metric in history] == boosted.fold_scores


def test_the_best_the_tied_and_the_members_are_marked(logged, client):
    found = children(client, logged.run_id)

    def marked(tag):
        return {name for name, run in found.items() if run.data.tags.get(f"automl.{tag}") == "true"}

    assert marked("best") == {logged.best.candidate}
    assert marked("tied") == set(logged.leaderboard.query("tied").candidate)
    assert marked("member") == {candidate.candidate for _, candidate in logged.members}
    assert sum(float(found[name].data.tags["automl.weight"]) for name in marked("member")) == pytest.approx(1, 0.01)


def test_a_logged_choice_describes_that_choice(logged, client, server, on_server):
    chosen = logged.choose("tree")
    name = chosen.winner.candidate
    run = client.get_run(chosen.log({"uri": server, "experiment": "choices", "run_name": "mine"}))
    assert run.info.run_id == chosen.run_id != logged.run_id and run.info.run_name == "mine"
    assert run.data.params["choose"] == name and json.loads(run.data.params["members"]) == {name: 1}
    assert run.data.metrics["estimate"] == chosen.estimate.value != logged.estimate.value
    assert list(yaml.safe_load(artifact(client, chosen.run_id, "recipe.yaml"))["families"]) == ["tree"]
    assert artifact(client, chosen.run_id, "report.html") == chosen._render_report().redacted_html
    served = mlflow.pyfunc.load_model(f"runs:/{chosen.run_id}/model")
    pd.testing.assert_frame_equal(served.predict(raw()), chosen.model.predict_frame(raw()))


def test_test_scores_join_the_run_and_its_model(server, client, monkeypatch):
    result = quick(server, run_dir="run")
    test = table(seed=1).assign(shop=np.resize(["north", "=south"], 150))
    scores = result.evaluate(test, log=True)
    found = client.get_run(result.run_id).data.metrics
    assert [found[f"test_log_loss{end}"] for end in ("", "_low", "_high")] == list(scores.loc["log_loss"])[:3]
    assert "test_log_loss" in {metric.key for metric in logged_model(client, result.run_id).metrics}

    reopened = load_result("run")
    with pytest.raises(AutoMLError, match="set MLFLOW_TRACKING_URI"):
        reopened.evaluate(test, log=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    by_shop = reopened.evaluate(test, "accuracy", by="shop", against=result.model, log=True).reset_index()
    found = client.get_run(result.run_id).data.metrics
    assert found["test_accuracy/shop/north"] == by_shop.query("shop == 'north' and metric == 'accuracy'").value.item()
    assert found["test_accuracy_difference/shop/north"] == 0
    logged_scores = pd.read_csv(io.StringIO(artifact(client, result.run_id, "test_scores/1.csv")))
    assert set(logged_scores.shop) == {"north", "'=south"} and len(logged_scores) == len(by_shop)


def test_trials_are_compared_in_a_browser(logged, client, server):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    experiment = client.get_run(logged.run_id).info.experiment_id
    trials = [candidate for candidate in logged.outcome.candidates if candidate.ok and not candidate.is_baseline]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        context = browser.new_context(viewport={"width": 1500, "height": 1000})
        context.route(lambda url: not url.startswith(server), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{server}/#/experiments/{experiment}/runs/{logged.run_id}")
        with context.expect_page(timeout=60_000) as opened:
            page.get_by_role("link", name="leading trials").click(timeout=60_000)
        page = opened.value
        page.get_by_text(f"Comparing {len(trials)} Runs").first.wait_for(timeout=60_000)
        text = page.inner_text("body")
    assert all(trial.candidate in text for trial in trials) and "monthly.yaml: y" not in text
    assert "model_bytes" in text and "predict_seconds" in text


# The logged model


@pytest.fixture
def served(logged, on_server):
    return mlflow.pyfunc.load_model("models:/chosen/1")


def posted(served, body, content_type="application/json"):
    """By the function that `mlflow models serve` answers with."""
    answer = invocations(body, content_type, served, served.metadata.get_input_schema())
    return pd.DataFrame(json.loads(answer.response)["predictions"])


def test_the_logged_model_takes_all_that_the_result_does(logged, served):
    rows = raw().head(4).drop(columns="y").assign(count=[1.7, np.nan, 3, 4])
    expected = logged.model.predict_frame(rows)
    for given in (rows, rows.rename(columns=str.upper), rows.to_numpy(), rows.to_dict("list")):
        pd.testing.assert_frame_equal(served.predict(given), expected)
    records = json.loads(rows.to_json(orient="records", double_precision=15))
    columns = {name: [record[name] for record in records] for name in rows}
    for body in ({"dataframe_records": records}, {"instances": records}, {"inputs": columns}):
        pd.testing.assert_frame_equal(posted(served, json.dumps(body)), expected)
    assert rows.cover[0] == "None" and rows.cover.isna().any()
    # MLflow parses a CSV body with pandas, for which the string "None" is a missing value.
    expected = logged.model.predict_frame(rows.assign(cover=rows.cover.mask(rows.cover == "None")))
    pd.testing.assert_frame_equal(posted(served, rows.to_csv(index=False), "text/csv"), expected)


def test_the_logged_model_is_described(logged, served, client):
    model = logged_model(client, logged.run_id)
    assert {metric.key: metric.value for metric in model.metrics}["estimate"] == logged.estimate.value
    assert "On new rows" in model.tags["mlflow.note.content"]
    assert "On new rows" in client.get_model_version("chosen", "1").description
    answer = served.predict(served.input_example)
    assert len(answer) == 3 and served.metadata.get_output_schema().input_names() == list(answer)
    assert not len(served.input_example.merge(raw(), on=["a", "b"]))


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
@pytest.mark.filterwarnings("ignore")
def test_mlflow_can_evaluate_the_logged_model(kind, on_server, monkeypatch):
    monkeypatch.setattr("matplotlib.pyplot.savefig", lambda path, **_: shutil.copy(blank_image(), path))
    result = quick(True, kind)
    test = table(kind, seed=1)
    predicted = result.model.predict(test)
    model_type = "regressor" if kind == "regression" else "classifier"
    found = mlflow.models.evaluate(f"runs:/{result.run_id}/model", test, targets="y", model_type=model_type).metrics
    if kind == "regression":
        assert found["root_mean_squared_error"] == pytest.approx(root_mean_squared_error(test.y, predicted))
    else:
        assert found["accuracy_score"] == accuracy_score(test.y, predicted)


def blank_image():
    """Drawing MLflow's plots would take most of the test's time."""
    from PIL import Image

    Image.new("RGB", (1, 1)).save("blank.png")
    return "blank.png"


def test_a_logged_model_brings_its_code_and_shadows_none(on_server, monkeypatch):
    Path("site/house").mkdir(parents=True)
    Path("site/house/__init__.py").write_text("import cachetools\nfrom house_helper import Mean\nclass Own(Mean): ...")
    Path("site/house/customers.csv").write_text("private")
    Path("site/house_helper.py").write_text("from sklearn.dummy import DummyRegressor\nclass Mean(DummyRegressor): ...")
    monkeypatch.syspath_prepend(Path("site").resolve())
    import house

    result = quick(True, "regression", families={"own": house.Own()})
    folder = Path(mlflow.artifacts.download_artifacts(f"runs:/{result.run_id}/model"))
    names = {line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()}
    assert names >= {"mlflow", "scikit-learn", "cloudpickle", "cachetools"}
    assert not names & {"automl-core", "house", "optuna", "matplotlib"}
    assert zipfile.ZipFile(folder / "code" / "house.zip").namelist() == ["house/__init__.py"]

    without_ours = f"""
from pathlib import Path
sys.path = [path for path in sys.path if not any(Path(path).glob("automl_*/__init__.py"))]
import mlflow
model = mlflow.pyfunc.load_model({str(folder)!r})
print(model.predict(model.input_example).prediction[0])
print(*(sys.modules[name].__file__ for name in ("automl_core", "automl_plugins", "house")))
"""
    value, *files = python(without_ours).stdout.split()
    assert float(value) == pytest.approx(table("regression").y.mean(), abs=0.2)
    assert all(Path(file).parents[1].name.startswith("automl-") for file in files)

    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.path)
    mlflow.pyfunc.load_model(str(folder))
    (added,) = set(sys.path) - before
    assert {path.name for path in Path(added).iterdir() if path.suffix != ".zip"} <= {"automl_loader.py", "__pycache__"}


def test_for_unity_catalog_the_signature_has_inputs_that_take_gaps(on_server, monkeypatch):
    monkeypatch.setattr("automl_plugins.tracking.logged_model.is_databricks_unity_catalog_uri", lambda uri: True)
    result = select(raw(), families=["linear"], max_trials=1, tracking={"register": "catalogued"})
    served = mlflow.pyfunc.load_model("models:/catalogued/1")
    rows = raw().head(4).drop(columns="y").assign(count=[1.7, np.nan, 3, 4])
    assert served.metadata.get_input_schema().input_names() == list(rows)
    pd.testing.assert_frame_equal(served.predict(rows), result.model.predict_frame(rows))


def test_a_failed_registration_leaves_a_finished_run(server, client):
    with (
        faulty_proxy(server, lambda path: 403 if "registered-models" in path else None) as proxy,
        pytest.warns(UserWarning, match="could not be registered") as warned,
    ):
        result = quick({"uri": proxy.url, "register": "forbidden"})
    assert client.get_run(result.run_id).info.status == "FINISHED"
    model = logged_model(client, result.run_id)
    assert model.status == "READY" and f"models:/{model.model_id}" in str(warned.pop(UserWarning).message)


def test_invocations_returns_message_of_automl_error(served):
    rows = raw().head(2).drop(columns=["y", "a"])
    with pytest.raises(MlflowException, match="lacks the column 'a'") as raised:
        posted(served, rows.to_csv(index=False), "text/csv")
    assert raised.value.get_http_status_code() == 400 and "lacks the column 'a'" in raised.value.serialize_as_json()
    with pytest.raises(AutoMLError, match="lacks the column 'a'"):
        served.predict(rows)


def test_register_links_logged_model_to_version(logged, client):
    model = logged_model(client, logged.run_id)
    assert client.get_model_version("chosen", "1").source == f"models:/{model.model_id}"
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "chosen", "version": "1"}]


def test_log_registers_only_when_asked(server, client, monkeypatch):
    def list_registered_runs():
        return {version.run_id for version in client.search_model_versions("name = 'asked'")}

    result = quick(
        {"uri": server, "experiment": "asked", "register": "asked"}, families=["linear", "tree"], max_trials=2
    )
    monkeypatch.setattr(result, "_report", Report("", ""))
    first_run = result.run_id
    chosen = result.choose("tree")
    assert chosen.log() and result.log() and list_registered_runs() == {first_run}
    assert "register" not in chosen.recipe()
    run = client.get_run(chosen.log({"register": "asked"}))
    assert list_registered_runs() == {first_run, run.info.run_id}
    assert client.get_experiment(run.info.experiment_id).name == "asked"


@pytest.mark.parametrize("is_refitted", [True, False], ids=["refitted", "replaced"])
def test_result_does_not_pair_modified_model_with_estimate(server, client, is_refitted):
    result = quick({"uri": server, "log_model": False}, "regression")
    shifted = table("regression", seed=1).eval("y = y + 100")
    X = shifted.drop(columns="y")
    result.model = (result.model if is_refitted else clone(result.model)).fit(X, shifted.y)
    evaluate_and_log = partial(result.evaluate, shifted, log=True)
    for call in (result.log, result.report, result.files, evaluate_and_log, partial(pickle.dumps, result)):
        with pytest.raises(AutoMLError, match="refitted or replaced"):
            call()
    assert "refitted or replaced" in " ".join(repr(result).split())
    assert "test_rmse" not in client.get_run(result.run_id).data.metrics
    expected = root_mean_squared_error(shifted.y, load_model(result.save("model")).predict(X))
    assert result.evaluate(shifted).value["rmse"] == pytest.approx(expected) and expected < 2


def test_pipeline_fit_leaves_model_unchanged():
    model = quick(False, "regression").model
    rows = table("regression")
    expected = model.predict(rows)
    pipeline = model.pipeline_
    pipeline[-1].fit(pipeline[:-1].transform(rows), rows.y + 100)
    np.testing.assert_array_equal(model.predict(rows), expected)


def test_evaluate_logs_distinct_keys_and_datasets(server, client):
    result = quick(server, "regression")
    january, february = (table("regression", seed=seed) for seed in (1, 2))
    ages = ["<30", ">30", "_30", "x" * 300, "x" * 301]
    by_age = result.evaluate(january.assign(age=np.resize(ages, 150)), "mae", by="age", log=True)
    latest = client.get_run(result.run_id).data.metrics
    assert sorted(value for key, value in latest.items() if key.startswith("test_mae/")) == sorted(by_age.value)

    first = result.evaluate(january, "rmse", against=result.model, log=True).value["rmse"]
    second = result.evaluate(february, "rmse", log=True).value["rmse"]
    run = client.get_run(result.run_id)
    assert run.data.metrics["test_rmse"] == second and np.isnan(run.data.metrics["test_rmse_difference"])
    digests = {(item.key, item.value): item.dataset_digest for item in logged_model(client, result.run_id).metrics}
    assert digests["test_rmse", first] == digests["test_rmse_difference", 0] != digests["test_rmse", second]
    assert digests["test_rmse", second] in {item.dataset.digest for item in run.inputs.dataset_inputs}


def test_report_logs_with_reopened_run(server, client, monkeypatch):
    run_id = quick({"uri": server, "log_model": False}, run_dir="run").run_id
    reopened = load_result("run")
    with pytest.warns(UserWarning, match="not logged.*MLFLOW_TRACKING_URI"):
        reopened.report("first.html")
    assert Path("first.html").exists() and not Path("mlflow.db").exists()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    reopened.report("second.html")
    assert artifact(client, run_id, "report.html") == reopened._render_report().redacted_html


def test_run_names_fit_database_column(server, client):
    result = quick({"uri": server, "run_name": "r" * 260, "log_model": False}, families={"t" * 260: {"family": "tree"}})
    assert client.get_run(result.run_id).info.run_name == "r" * SqlRun.name.type.length
    assert "t" * SqlRun.name.type.length in children(client, result.run_id)


# The user's own state and secrets


def test_the_users_mlflow_state_is_left_as_it_was(on_server):
    code = """
import logging, os, threading, mlflow
from sklearn.base import clone
from support import select, table
from automl_core import load_model
mlflow.set_experiment("mine")
mlflow.sklearn.autolog()
active = mlflow.set_active_model(name="theirs")
os.environ["MLFLOW_ACTIVE_MODEL_ID"] = active.model_id
own = mlflow.start_run()
before = dict(os.environ), logging.root.manager.disable, logging.getLogger("mlflow").level
result = select(table(), families=["linear"], max_trials=1, n_jobs=1, tracking=True)
result.choose(result.best)
clone(load_model(result.save("model"))).fit(table().drop(columns="y"), table().y)
assert before == (dict(os.environ), logging.root.manager.disable, logging.getLogger("mlflow").level)
assert mlflow.active_run().info.run_id == own.info.run_id and mlflow.get_active_model_id() == active.model_id
assert not mlflow.get_run(own.info.run_id).data.params and not mlflow.get_logged_model(active.model_id).metrics
assert mlflow.get_run(result.run_id).info.experiment_id == own.info.experiment_id
result.choose(result.best).model.pipeline_[-1].fit([[0], [1]], [0, 1])
assert mlflow.get_run(own.info.run_id).data.params, "autologging is on again"
"""
    python(code)


def test_a_good_run_shows_no_password(server, client, capfd, caplog, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.replace("://", "://me:S3C@R3T@"))
    caplog.set_level(logging.INFO)
    result = quick({"register": "secretive"}, progress=True)
    out, err = capfd.readouterr()
    assert out == "" and f"open {server}/#/experiments/0/runs/{result.run_id}" in err
    assert all(line.startswith("automl: ") for line in err.splitlines())
    folder = Path(client.download_artifacts(result.run_id, "", "."))
    client_side = [err, caplog.text, repr(result), *result.findings, str(client.get_run(result.run_id))]
    files = [path.read_text(encoding="utf-8") for path in folder.glob("*.*")]
    assert files and not re.search("S3C|R3T", "".join([*client_side, *files]))


@pytest.mark.parametrize(
    "uri",
    [
        "http://me:S3CR3T@{host}",
        "http://me:S3C@R3T@{host}",
        "http://me:S3C/R3T@{host}",
        "http://me:S3C?R3T@{host}",
        "http://me:S3C#R3T@{host}",
        "http://me:S3C R3T@{host}",
        "http://S3CR3T@{host}",
        "http://{host}/?token=S3CR3T",
        "http://{host}/?token=S3C@R3T",
        "htp://me:S3CR3T@{host}",
        "me:S3CR3T@{host}",
        "postgresql://me:S3C%40R3T@{host}/runs?password=S3CR3T",
    ],
)
def test_a_failure_shows_no_part_of_a_secret(uri, capfd, monkeypatch):
    monkeypatch.setattr(outages, "PROBE_PAUSE", 0)
    before = dict(os.environ)
    with pytest.raises(AutoMLError, match="tracking=False") as raised:
        quick(uri.format(host=f"127.0.0.1:{free_port()}"))
    assert raised.value.__context__ is None and dict(os.environ) == before
    shown = "".join([*traceback.format_exception_only(raised.value), *capfd.readouterr()])
    assert not re.search("S3C|R3T", shown.upper())


def test_an_address_keeps_what_is_no_secret():
    assert strip_credentials("https://me:p@ss@example.com:8443/mlflow") == "https://example.com:8443/mlflow"
    assert strip_credentials("databricks://profile") == "databricks://profile"
    assert "refused" in Address.of("http://127.0.0.1:1").cause(ConnectionError("refused"))


# Faults


def test_each_kind_of_request_survives_one_503(server, client, monkeypatch):
    monkeypatch.setattr(outages, "RETRY_PAUSES", (0,))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    with faulty_proxy(server, lambda path: 503 if proxy.paths.count(path) == 1 else None) as proxy:
        result = quick({"uri": proxy.url, "experiment": "shaky", "register": "shaky"})
    assert client.get_run(result.run_id).info.status == "FINISHED" and client.get_model_version("shaky", "1")
    assert set(children(client, result.run_id)) == set(result.leaderboard.candidate)


def test_the_search_does_not_wait_for_a_slow_server(server, client):
    searched = threading.Event()
    waits = []

    class Watcher(Observer):
        def trial_finished(self, candidate):
            if candidate.number == 1:
                searched.set()

    def slow(path):
        if len(proxy.paths) == 1:
            time.sleep(2.5)
        if path.endswith("runs/create"):
            waits.append(searched.wait(60))

    with faulty_proxy(server, slow) as proxy:
        result = quick(proxy.url, families=["linear", "tree"], max_trials=2, plugins=[Watcher()])
    assert waits == [True] * 4 and len(children(client, result.run_id)) == 3


def test_a_server_that_is_silent_or_broken_is_an_error_before_the_search(server, monkeypatch):
    monkeypatch.setattr("automl_plugins.tracking.connection.FIRST_TIMEOUTS", (0.2, 0.1))
    with faulty_proxy(server, lambda path: 503) as proxy, pytest.raises(AutoMLError, match="the error 503"):
        quick(proxy.url)
    with faulty_proxy(server, lambda path: 401) as proxy, pytest.raises(AutoMLError, match="401"):
        quick(proxy.url)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(AutoMLError, match="tracking=False"):
        quick(f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_a_server_that_dies_costs_no_result(server, client, monkeypatch):
    monkeypatch.setattr(outages, "SLOW_CALL_SECONDS", 0.2)
    monkeypatch.setattr(outages, "RETRY_PAUSES", (2,))

    class Outage(Observer):
        def trial_finished(self, candidate):
            proxy.fault = lambda path: 502

    with faulty_proxy(server) as proxy, pytest.warns(UserWarning, match=r"result\.log\(\)") as warned:
        result = quick(f"http://me:S3CR3T@{proxy.host}", plugins=[Outage()])
    assert result.run_id is None and result.beats_baseline
    assert "S3CR3T" not in str([warning.message for warning in warned]) + str(result.findings)
    monkeypatch.setattr(result, "_report", Report("", ""))
    assert client.get_run(result.log(server)).data.metrics["estimate"] == result.estimate.value


def test_a_search_that_fails_ends_its_run(server, client):
    with pytest.raises(AutoMLError):
        quick({"uri": server, "experiment": "failing"}, families={"tree": {"max_depth": -5}})
    experiment = client.get_experiment_by_name("failing").experiment_id
    (run,) = client.search_runs([experiment], "tags.automl.kind = 'selection'")
    assert run.info.status == "FAILED" and "max_depth" in run.data.tags["automl.error"]


# Stores


def test_the_store_is_inside_its_folder_and_the_printed_command_opens_it(tmp_path, monkeypatch, capfd):
    folder = tmp_path / "a%20b what?"
    (folder / "mlruns" / "0").mkdir(parents=True)
    (folder / "mlruns" / "0" / "meta.yaml").write_text("name: Default")  # which a bare `mlflow ui` would open
    monkeypatch.chdir(folder)
    results = [quick(True, progress=True), quick({"experiment": "named"})]
    command = shlex.split(re.search("`(.*)`", capfd.readouterr().err)[1])
    assert command[:3] == ["mlflow", "ui", "--backend-store-uri"]
    assert sqlalchemy.make_url(command[3]).database == str(folder / "mlflow.db")
    assert list(tmp_path.iterdir()) == [folder] and len(list(folder.rglob("MLmodel"))) == 2
    monkeypatch.setenv("MLFLOW_TRACKING_URI", command[3])
    for result in results:
        assert len(mlflow.pyfunc.load_model(f"runs:/{result.run_id}/model").predict(table())) == 150


def test_a_file_that_is_no_store_is_an_error_before_the_search():
    Path("mlflow.db").write_text("my notes " * 100)
    with pytest.raises(AutoMLError, match="not a database"):
        quick(True)
    assert Path("mlflow.db").read_text() == "my notes " * 100


def test_two_scripts_make_one_store_at_once_while_they_search():
    Path("train.py").write_text(f"""
import os, sys
sys.path.append({str(ROOT / "tests")!r})
from support import select, table
from automl_core.api import Observer

class Watcher(Observer):
    def trial_finished(self, candidate):
        open(f"{{os.getpid()}}.searching", "w").close()

del os.environ["MLFLOW_DISABLE_TELEMETRY"]
os.environ["DO_NOT_TRACK"] = "true"
result = select(table(), families=["linear"], max_trials=1, n_jobs=1, tracking=True, plugins=[Watcher()])
assert "MLFLOW_DISABLE_TELEMETRY" not in os.environ
""")
    command = [sys.executable, "train.py"]
    with FileLock("mlflow.db.lock"):  # until both have a trial, there can be no store
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(2)]
        wait_for(lambda: len(list(Path().glob("*.searching"))) == 2)
    assert [process.communicate(timeout=200)[0].decode() for process in processes] == ["", ""]
    runs = mlflow.MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").search_runs(["0"], "tags.automl.kind = 'selection'")
    assert [(run.info.status, run.info.run_name) for run in runs] == [("FINISHED", "train.py: y")] * 2
    assert runs[0].inputs.dataset_inputs[0].dataset.name == "train.py"


def test_databricks_takes_the_notebooks_experiment_and_its_catalog(monkeypatch):
    fake = mock.Mock()
    fake.return_value.get_experiment.side_effect = lambda id: mock.Mock(experiment_id=id, lifecycle_stage="active")
    monkeypatch.setattr(mlflow, "MlflowClient", fake)
    monkeypatch.setattr(socket.socket, "connect", mock.Mock(side_effect=AssertionError("no socket may be opened")))
    connection = Connection(Address.of(Options.parse({"tracking": "databricks"}).tracking.uri))
    with pytest.raises(AutoMLError, match="needs an experiment"):
        connection.open(None)
    monkeypatch.setattr("automl_plugins.tracking.connection.default_experiment_id", lambda: "4711")
    connection.open(None)
    assert connection.experiment_id == "4711" and fake.call_args.args == ("databricks", "databricks-uc")
