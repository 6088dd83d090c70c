"""`automl predict`: a row of output for each row of a file of any length."""

import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from automl_core.disk import drafts
from automl_core.errors import AutoMLError, listed
from automl_core.files.file_types import for_prediction, spelled
from automl_core.files.reading import TEXT, read_chunks
from automl_core.files.recipe import Source
from automl_core.files.writing import check_table_path, write_table
from automl_core.model.predictor import Classifier, Regressor
from automl_core.options import Options
from automl_core.parsing.frames import as_frame, take_columns
from automl_core.persistence.store import load_model

DRIFT_ROWS = 5_000  # they give a column's shares to about 1%
HELD_BYTES = 2**24  # of output for stdout; more waits in a temporary file


@dataclass(frozen=True)
class Extras:
    """What is written beside the predictions."""

    ids: list[str]
    interval: float | None
    reasons: int | None


def predict(folder: str, source: Source, options: Options, extras: Extras, out: Path | None) -> None:
    """Write all the predictions or, if any row is refused, none."""
    if out:
        check_table_path(out, source.path)
    if extras.reasons is not None and extras.reasons < 1:
        raise AutoMLError(f"--explain {extras.reasons} asks for no reasons. Give 1 or more.")
    model = load_model(folder, options.allow_pickle)
    if extras.interval is not None and isinstance(model, Classifier):
        raise AutoMLError("--interval is for a regression. Leave it out: this model gives each class's probability.")
    sample = Sample(DRIFT_ROWS)

    def outputs() -> Iterator[pd.DataFrame]:
        empty = 0
        spelling = None
        for cells in read_chunks(source, [*model.columns_, *extras.ids]):
            empty += pd.concat(take_columns(cells, model.columns_), axis=1).isna().all(axis=1).sum()
            spelling = spelling or spelled(cells, model, options)  # once, so that all chunks are read alike
            rows = for_prediction(cells, model, spelling)
            sample.add(rows)
            yield _output(model, cells, rows, extras)
        if empty:
            warnings.warn(f"{empty} rows are empty in all the model's columns. Each has its prediction.", stacklevel=1)

    if out:
        with drafts([out]) as (draft,), draft.open("wb") as file:
            write_table(outputs(), file, out.suffix)
    else:
        with tempfile.SpooledTemporaryFile(HELD_BYTES) as held:
            write_table(outputs(), held)
            held.seek(0)
            shutil.copyfileobj(held, sys.stdout.buffer)
    _warn_of_drift(model, sample.rows)


def _output(model: Classifier | Regressor, cells: pd.DataFrame, rows: pd.DataFrame, extras: Extras) -> pd.DataFrame:
    # Objects become text, so that every chunk gives a column the same type.
    parts = [ids.astype(TEXT) if ids.dtype.kind == "O" else ids for ids in take_columns(cells, extras.ids)]
    parts.append(model.predict_frame(rows))
    if extras.interval is not None and isinstance(model, Regressor):
        parts.append(pd.DataFrame(model.predict_interval(rows, extras.interval), rows.index, ["low", "high"]))
    if extras.reasons:
        parts.append(strongest_reasons(model.explain(rows), extras.reasons))
    return as_frame(pd.concat(parts, axis=1))


def strongest_reasons(explanation: pd.DataFrame, count: int) -> pd.DataFrame:
    """For each row, the columns that moved its prediction most, either way, and by how much."""
    effects = explanation.drop(columns="base")
    names = effects.columns.astype(str).to_numpy()
    values = effects.to_numpy(float)
    order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
    reasons = {}
    for rank, positions in enumerate(order.T, 1):
        reasons[f"reason_{rank}"] = names[positions]
        reasons[f"effect_{rank}"] = values[np.arange(len(values)), positions]
    return pd.DataFrame(reasons, explanation.index)


class Sample:
    """An even draw from a stream of rows: each gets a random key, and those with the lowest keys are kept."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.rows = pd.DataFrame()
        self._random = np.random.default_rng(0)

    def add(self, rows: pd.DataFrame) -> None:
        drawn = self._lowest(rows.set_axis(self._random.random(len(rows))))
        self.rows = self._lowest(pd.concat([self.rows, drawn])) if len(self.rows) else drawn

    def _lowest(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.iloc[rows.index.argsort()[: self.size]]


def _warn_of_drift(model: Classifier | Regressor, rows: pd.DataFrame) -> None:
    if model.profile_ is None:  # saved in format 1
        return
    drift = model.drift(rows)
    if drift["drifted"].any():
        warnings.warn(
            f"These columns have drifted from the training rows: {listed(drift.index[drift['drifted']], len(drift))}. "
            "Check their units and spelling; if the change is real, refit the model on recent rows.",
            stacklevel=1,
        )
