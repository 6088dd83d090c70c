"""What errors about options say: our name for another library's option, and never a credential."""

import re
import traceback
from pathlib import Path

import pytest
from support import free_port, select, table

from automl_core import AutoMLClassifier, AutoMLError
from automl_core.cli import main
from automl_core.errors import redact_credentials
from automl_core.execution import cluster
from automl_core.files.recipe import recipe_text
from automl_core.option_hints import OPTION_HINTS
from automl_core.options import Options

URL = "http://me:S3CR3T@127.0.0.1:1"
SECRET = re.compile("S3C|R3T", re.IGNORECASE)


@pytest.mark.parametrize(
    ("foreign", "expected"),
    [
        ("cv", "resampling"),
        ("scoring", "metric"),
        ("random_state", "seed"),
        ("time_limit", "time_budget"),
        ("sample_weight", "weights"),
        ("eval_metric", "metric"),
        ("estimator_list", "families"),
        ("session_id", "seed"),
    ],
)
def test_select_model_names_equivalent_of_foreign_option(foreign, expected, capsys):
    with pytest.raises(AutoMLError, match=f"Unknown option '{foreign}'. Use {expected}"):
        select(table(), **{foreign: 5})
    with pytest.raises(AutoMLError, match=f"Use {expected}"):
        AutoMLClassifier(**{foreign: 5})
    assert main(["select", "rows.csv", "--target", "y", f"--{foreign.replace('_', '-')}", "5"]) == 2
    assert f"Use {expected}" in capsys.readouterr().err


def test_option_hints_name_existing_options():
    assert not OPTION_HINTS.keys() & Options.model_fields.keys()
    assert {re.match(r"\w+", hint)[0] for hint in OPTION_HINTS.values()} - Options.model_fields.keys() == {"the"}


@pytest.mark.parametrize(
    "options",
    [
        {"tracking": [URL]},
        {"tracking": ["me:S3C R3T@127.0.0.1"]},
        {"tracking": URL.encode()},
        {"tracking": {URL: True}},
        {"tracking": {"experiment": [URL]}},
        {"tracking": {"register": URL}},
        {"tracking_uri": URL},
        {"seed": f"http://me:{'S3CR3T' * 20}@127.0.0.1"},
        {"metric": URL},
        {"executor": [URL]},
        {"executor": "tcp://me:S3CR3T@127.0.0.1:{port}"},
        {"executor": "me:S3C R3T@127.0.0.1:{port}"},
        {"executor": "tcp://127.0.0.1:{port}?token=S3CR3T"},
    ],
)
def test_select_model_error_hides_credentials(options, capfd, caplog, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.1)
    if isinstance(options.get("executor"), str):
        options = {"executor": options["executor"].format(port=free_port())}
    with pytest.raises(AutoMLError) as raised:
        select(table(), n_jobs=1, **options)
    assert not SECRET.search("".join([*traceback.format_exception(raised.value), *capfd.readouterr(), caplog.text]))


@pytest.mark.parametrize("argument", [f"--trackingg={URL}", f"--t={URL}", f"--tracking={{uri: [{URL}}}", URL])
def test_main_error_hides_credentials(argument, capsys):
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(main(["select", "rows.csv", "--target", "y", argument]))
    assert not SECRET.search(capsys.readouterr().err)


def test_options_store_no_credentials():
    options = Options.parse({"executor": "wss://me:S3CR3T@127.0.0.1:1", "tracking": {"uri": URL, "tags": {"db": URL}}})
    assert not SECRET.search(f"{options.storable()} {recipe_text(options, 'y')}")
    assert options.storable()["tracking"] == {"tags": {"db": "http://***@127.0.0.1:1"}}


@pytest.mark.parametrize(
    "text", ["models:/churn@champion", "https://example.com/@ada?page=2", "ada@example.com", str(Path.home())]
)
def test_redact_credentials_keeps_other_text(text):
    assert redact_credentials(text) == text
