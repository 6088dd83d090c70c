"""`automl evaluate` and `automl refit`: a saved model, and a file of rows that have their target."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone

from automl_core.analysis.evaluate import evaluate_model
from automl_core.api.outcome import figure
from automl_core.cli.output import OutputFolder
from automl_core.disk import write_files
from automl_core.errors import AutoMLError
from automl_core.files.file_types import for_prediction, for_training, spelled
from automl_core.files.reading import read_table
from automl_core.files.recipe import Source
from automl_core.files.writing import check_table_path, table_bytes
from automl_core.model.predictor import OF_FORMAT_1, Classifier, Model
from automl_core.options import Options
from automl_core.parsing.frames import find_column, take_columns
from automl_core.persistence.store import load_model, model_files
from automl_core.table.setup import TableSetup


@dataclass(frozen=True)
class Scoring:
    """Which scores are asked for."""

    metrics: list[Any] | None
    by: str | None
    against: str | None
    target: str | None


def evaluate(folder: str, source: Source, options: Options, scoring: Scoring, out: Path | None) -> None:
    if out:
        check_table_path(out, source.path)
    model = load_model(folder, options.allow_pickle)
    other = load_model(scoring.against, options.allow_pickle) if scoring.against else None
    target = scoring.target or model.target_
    if target is None:
        raise AutoMLError(f"The model in {folder} was saved without the name of its target. Give it with --target.")
    rows = _read_labelled(source, model, target, options)
    if other is not None:
        rows = for_prediction(rows, other, spelled(rows, other, options))
    scores = evaluate_model(model, rows, scoring.metrics, scoring.by, other, target=target).reset_index()
    if out:
        write_files({out: table_bytes(scores, out.suffix)})
    else:
        print(scores.to_string(index=False, float_format=figure))


def refit(folder: str, source: Source, options: Options, target_name: str | None, out: Path) -> None:
    model = load_model(folder, options.allow_pickle)
    if model.blueprint is None:
        raise AutoMLError(OF_FORMAT_1.format("a refit"))
    name = target_name or model.target_
    rows = _read_labelled(source, model, name, options)
    output = OutputFolder(out, inputs=[source.path], documents=[])
    if output.holds_run:
        raise AutoMLError(f"{out} holds a run's result, which a refit would erase. Choose another folder for --out.")
    (target,) = take_columns(rows, [name])
    refitted = clone(model).fit(rows.drop(columns=target.name), target)
    output.write(model_files(refitted), {})
    print(f"Refitted on {target.count():,} rows: {refitted.description_}")
    print(f"Saved in {out}. To use the model: automl predict {out} FILE")


def _read_labelled(source: Source, model: Model, target: Any, options: Options) -> pd.DataFrame:
    """The features as for a prediction, and the target and the weights as for training."""
    cells = read_table(source, [target, *model.columns_])
    spelling = spelled(cells, model, options)
    to_type = []
    if not (isinstance(model, Classifier) and isinstance(model.classes_[0], str)):  # such labels stay text
        to_type += find_column(target, cells.columns)
    if model.blueprint and "weights" in model.blueprint.options:
        to_type += find_column(model.blueprint.options["weights"], cells.columns)
    task = "classification" if isinstance(model, Classifier) else "regression"
    decimal = spelling.decimal or (
        model.blueprint.spelling.decimal if isinstance(model.blueprint, TableSetup) else None
    )
    typed, _ = for_training(cells[to_type], target, Options.parse({"task": task, "decimal": decimal}))
    rows = for_prediction(cells, model, spelling)
    rows[to_type] = typed
    return rows
