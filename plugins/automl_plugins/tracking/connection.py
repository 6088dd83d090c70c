"""Reaching an MLflow store, without changing the user's own MLflow state, environment or logging."""

import os
import shlex
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlsplit

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.tracking.default_experiment.registry import get_experiment_id as default_experiment_id
from mlflow.utils.databricks_utils import get_databricks_run_url
from mlflow.utils.uri import is_databricks_uri
from mlflow.utils.workspace_context import get_request_workspace

from automl_core.api import AutoMLError
from automl_core.errors import strip_credentials
from automl_plugins.tracking import sqlite
from automl_plugins.tracking.address import Address
from automl_plugins.tracking.outages import FIRST_TIMEOUTS, Calls, Retrying, probe

LOCAL_UI = "http://127.0.0.1:5000"


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.calls = Calls(address)

    def open(self, experiment: str | None) -> None:
        """Connect for a new run. A SQLite store and the experiment are created if they do not exist."""
        if self.address.file and self.address.is_new():
            sqlite.create(self.address)
        self.connect()
        self.experiment_id = self._experiment_id(experiment)

    def connect(self) -> None:
        address = self.address
        if address.file and not address.file.exists():
            raise AutoMLError("the file does not exist")
        probe(address, FIRST_TIMEOUTS)
        self.registry_uri = self._registry_uri()
        client = mlflow.MlflowClient(address.uri, self.registry_uri)
        self.client = Retrying(client, self.calls)
        # The client prints the server's address, password and all, as it ends a run, and it gives metrics to the active
        # model. Only variables of the whole process would stop that, and it has no public name for its store.
        self.store = Retrying(client._tracking_client.store, self.calls)

    def _registry_uri(self) -> str:
        """A store that `tracking` names takes the registered model too. On Databricks, Unity Catalog does."""
        uri = self.address.uri
        chosen = mlflow.get_registry_uri()  # the tracking URI, or its catalog, unless the user has set another
        if is_databricks_uri(uri):
            return chosen if chosen.startswith("databricks") else uri.replace("databricks", "databricks-uc", 1)
        return uri if self.address.is_given or chosen == mlflow.get_tracking_uri() else chosen

    def _experiment_id(self, name: str | None) -> str:
        experiment_id = None if name else self.address.experiment_id_that_is_set()
        name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        if name and not experiment_id:
            experiment = self.client.get_experiment_by_name(name) or self._create_experiment(name)
        else:
            experiment = self.client.get_experiment(experiment_id or self._default_experiment_id())
        if experiment.lifecycle_stage != "active":
            raise AutoMLError(f"the experiment {experiment.name!r} is deleted")
        return experiment.experiment_id

    def _default_experiment_id(self) -> str:
        """MLflow's default is about its own store, unless it is the experiment of a Databricks notebook."""
        if not is_databricks_uri(self.address.uri):
            return "0" if self.address.is_given else default_experiment_id()
        if (experiment_id := default_experiment_id()) in (None, "0"):
            raise AutoMLError("outside a notebook, Databricks needs an experiment, such as /Users/NAME/automl")
        return experiment_id

    def _create_experiment(self, name: str) -> Any:
        creator = sqlite.store(self.address.uri, self.address) if self.address.file else self.client
        create_if_absent(creator.create_experiment, name)
        return self.client.get_experiment_by_name(name)

    def how_to_open(self, run_id: str) -> str:
        """With a link to the run."""
        address = self.address
        page = f"#/experiments/{self.experiment_id}/runs/{run_id}"
        if workspace := get_request_workspace():
            page += f"?workspace={quote(workspace, safe='')}"
        if address.is_http:
            parts = urlsplit(address.uri)
            return f"open {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/{page}"
        if is_databricks_uri(address.uri):
            return f"open {get_databricks_run_url(address.uri, run_id) or f'the run {run_id}'}"
        # A bare `mlflow ui` would show an old mlruns folder instead.
        store = shlex.quote(strip_credentials(address.uri) if not address.file else address.uri.partition("?")[0])
        return f"run `mlflow ui --backend-store-uri {store}` and open {LOCAL_UI}/{page}"


def create_if_absent(create: Callable[[str], Any], name: str) -> None:
    try:
        create(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
