"""Logging a model that loads and serves where nothing of ours is installed."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS
from mlflow.utils.requirements_utils import warn_dependency_requirement_mismatches
from mlflow.utils.uri import is_databricks_unity_catalog_uri, is_databricks_uri

from automl_core.api import Outcome
from automl_core.model.predictor import prediction_frame
from automl_plugins.tracking import automl_loader, bundle
from automl_plugins.tracking.connection import Connection, create_if_absent
from automl_plugins.tracking.entities import text

EXAMPLE_ROWS = 3
MOST_DESCRIBED_COLUMNS = 200
SLOWEST_UPLOAD = 100_000  # bytes a second
OUTPUT_TYPES = {"f": "double", "i": "long", "u": "long", "b": "boolean", "M": "datetime"}  # by NumPy's kind


def warm_up() -> None:
    """Do now what only the first model of a process needs, which would take longer than all the rest."""
    bundle.our_code()
    warn_dependency_requirement_mismatches(["mlflow"])  # this reads, and keeps, the file list of every distribution


def log(
    connection: Connection, run_id: str, outcome: Outcome, saved: Path, tags: dict[str, str], register_as: str | None
) -> LoggedModel:
    """`saved` is the folder that holds the outcome's model."""
    client = connection.client
    about = {"target": outcome.target, "metric": outcome.estimate.metric, "model": outcome.model.description_}
    logged = client.create_logged_model(
        connection.experiment_id,
        "model",
        run_id,
        tags={name: text(value) for name, value in tags.items()},
        params={name: text(value) for name, value in about.items()},
        model_type="regressor" if outcome.classes is None else "classifier",
    )
    needs_inputs = register_as and is_databricks_unity_catalog_uri(connection.registry_uri)
    signature = ModelSignature(_inputs(outcome) if needs_inputs else None, _outputs(outcome))
    with tempfile.TemporaryDirectory() as scratch:
        folder = _write(Path(scratch), outcome, saved, Model(run_id=run_id, model_id=logged.model_id), signature)
        connection.calls.upload_seconds = sum(file.stat().st_size for file in folder.rglob("*")) / SLOWEST_UPLOAD
        client.log_model_artifacts(logged.model_id, str(folder))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    return logged


def _write(scratch: Path, outcome: Outcome, saved: Path, identity: Model, signature: ModelSignature) -> Path:
    """The model's folder, in MLflow's format."""
    model = outcome.model
    code, requirements = bundle.needs(model, saved)
    for package, content in code.items():
        (scratch / f"{package}.zip").write_bytes(content)
    columns = {str(column.name): column.kind for column in model.schema_.inputs[:MOST_DESCRIBED_COLUMNS]}
    example = model.profile_.sample(EXAMPLE_ROWS).rename(columns=str) if model.profile_ else None  # made up
    folder = scratch / "model"
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of how MLflow uses pandas
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=Path(automl_loader.__file__).stem,
            code_paths=[automl_loader.__file__, *map(str, scratch.glob("*.zip"))],
            data_path=str(saved),
            mlflow_model=identity,
            pip_requirements=requirements,
            signature=signature,
            input_example=example,
            metadata={"columns": columns},
            uv_project_path=scratch,  # which has none; otherwise MLflow would ship the working folder's uv project
        )
    return folder


def register(connection: Connection, logged: LoggedModel, name: str, description: str) -> None:
    client = connection.client
    address = connection.address
    # A registry resolves models:/ID in its own process's tracking store, which may not be the one that has the model.
    is_resolvable = connection.registry_uri == address.uri and (
        address.is_http or (address.uri == mlflow.get_tracking_uri() and not is_databricks_uri(address.uri))
    )
    source = logged.model_uri if is_resolvable else logged.artifact_location
    create_if_absent(client.create_registered_model, name)
    version = client.create_model_version(
        name, source, logged.source_run_id, description=text(description), model_id=logged.model_id
    )
    # The model's page lists its versions from this tag.
    versions = json.dumps([{"name": name, "version": version.version}])
    client.set_logged_model_tags(logged.model_id, {MLFLOW_MODEL_VERSIONS: versions})


def _inputs(outcome: Outcome) -> Schema:
    """Only for Unity Catalog, which demands them.

    Even with columns of any type, MLflow then refuses arrays, Polars frames and names in another letter case, and reads
    a mapping of lists of strings as one row.
    """
    return Schema([ColSpec(AnyType(), str(name)) for name in outcome.model.columns_])


def _outputs(outcome: Outcome) -> Schema:
    if outcome.classes is None:
        return Schema([ColSpec("double", "prediction")])
    classes: Any = outcome.classes
    _, *probabilities = prediction_frame(np.empty((0, len(classes))), classes, np.empty(0, int)).columns
    label_type = OUTPUT_TYPES.get(pd.Index(classes.tolist()).dtype.kind, "string")
    return Schema([ColSpec(label_type, "prediction"), *(ColSpec("double", name) for name in probabilities)])
