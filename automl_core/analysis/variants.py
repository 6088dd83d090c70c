"""Predictions for rows in which one column was changed, and how many such predictions an inspection makes."""

from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from automl_core.api import Members
from automl_core.evaluation.problem import Problem
from automl_core.model.predictor import Model

MAX_CELLS_PER_CALL = 5_000_000  # 40 MB of floats
# The nominal cost of one member's prediction for one row. Measured times would make the figures depend on the load.
SECONDS_PER_MEMBER = 4e-6
SECONDS_PER_FEATURE = 5e-8
SECONDS_PER_TREE = 4e-8

Change = tuple[Any, np.ndarray]  # a column name, and for each row the position of the row that supplies that cell


def count_predictions(problem: Problem, members: Members, seconds: float) -> float:
    """The number of row predictions that `seconds` stands for. It depends only on the sizes of the table and model."""
    task = problem.task
    output_count = task.n_classes if task.kind == "multiclass" else 1
    seconds_per_row = 0.0
    for _, candidate in members:
        stages = problem.specs[candidate.label].family.stages
        stage_count = candidate.params[stages.param] if stages and stages.additive else 0
        # On a small table a booster runs out of splits, so its later stages cost next to nothing.
        tree_count = min(stage_count, task.n_rows) * output_count
        seconds_per_row += SECONDS_PER_MEMBER + SECONDS_PER_FEATURE * task.n_features + SECONDS_PER_TREE * tree_count
    return seconds / seconds_per_row


def predict_variants(model: Model, frame: pd.DataFrame, rows: np.ndarray, changes: list[Change]) -> list[np.ndarray]:
    """The model's output for `rows` under each change."""
    batches = batched(changes, max(MAX_CELLS_PER_CALL // (len(rows) * frame.shape[1]), 1), strict=False)
    return [output for batch in batches for output in _predict_batch(model, frame, rows, batch)]


def _predict_batch(model: Model, frame: pd.DataFrame, rows: np.ndarray, batch: tuple[Change, ...]) -> list[np.ndarray]:
    unchanged = np.tile(rows, len(batch))
    sources = {name: unchanged.copy() for name, _ in batch}
    for index, (name, source_rows) in enumerate(batch):
        sources[name][index * len(rows) : (index + 1) * len(rows)] = source_rows
    needed = set(model.columns_) - sources.keys()
    kept = frame.take(unchanged).loc[:, [name in needed for name in frame.columns]]
    parts = [kept, *(frame[name].take(positions) for name, positions in sources.items())]
    stacked = pd.concat([part.reset_index(drop=True) for part in parts], axis=1, ignore_index=True)
    stacked.columns = pd.Index([*kept.columns, *sources], dtype=object, tupleize_cols=False)
    return np.split(model.output(stacked), len(batch))
