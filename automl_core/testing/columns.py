"""Checks of what makes columns: views, and blocks of features."""

import pickle
from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse

from automl_core.api import Features, Split, View
from automl_core.evaluation.folds import learn_view, view_input
from automl_core.options import Options
from automl_core.table.prepare import prepare
from automl_core.testing.samples import MOST_CHANCE_CORRELATION, ROWS, TEST_ROWS, assert_same, sample_table, sample_task

FEW = np.array([9, 2, 5])  # rows out of order; in the sample table, the first has a gap
SPLIT = Split(np.arange(TEST_ROWS))
NOT_ALONE = "a row's columns depend on the other rows of the call"


def _as_array(viewed: Any) -> np.ndarray:
    if isinstance(viewed, pd.DataFrame):
        return viewed.select_dtypes("number").to_numpy(float)
    return viewed.toarray() if sparse.issparse(viewed) else np.asarray(viewed, dtype=float)


def _noise(n_rows: int) -> np.ndarray:
    return np.random.default_rng(1).normal(size=n_rows)


def reads_each_row_alone(view: View) -> None:
    """What a view gives for a new row depends on the training rows alone, and survives a pickle."""
    task = sample_task("regression")
    learned = learn_view(task, view, SPLIT, blind=False)
    together = _as_array(learned.fold.X_test)
    assert _as_array(learned.fold.X).shape == (ROWS - TEST_ROWS, together.shape[1]), "fit and transform differ in shape"
    if learned.transformer is not None:
        copy = pickle.loads(cloudpickle.dumps(learned.transformer))
        alone = _as_array(copy.transform(view_input(task, view.raw, FEW)))
        assert_same(alone, together[FEW], NOT_ALONE)


def keeps_the_target_out(view: View) -> None:
    """With two rows to a level and a target of noise, a level's mean gives a row away unless it is out of fold."""
    frame = sample_table("regression").assign(shade=[f"shade {row // 2}" for row in range(ROWS)], y=_noise(ROWS))
    task = prepare(frame, "y", Options.parse({"types": {"shade": "category"}})).task
    fold = learn_view(task, view, SPLIT, blind=False).fold
    columns = pd.DataFrame(_as_array(fold.X))
    correlations = columns.loc[:, columns.std() > 0].corrwith(pd.Series(fold.y))
    leaks = correlations.abs() > MOST_CHANCE_CORRELATION
    assert not leaks.any(), "a training row's columns hold its own target: encode it from the other inner folds"


def derives_each_row_alone(features: Features, rows: pd.DataFrame | None, settings: Mapping[str, Any]) -> None:
    """A block adds columns, which for a new row depend on the training rows alone, and it survives a pickle."""
    if rows is None:
        notes = [f"order {row % 50} came late" for row in range(ROWS)]
        rows = sample_table("regression").drop(columns="y").assign(note=notes)
    transformers = {features.name: features.build(**settings)}
    frame = rows.assign(made_up_target=_noise(len(rows)))
    task = prepare(frame, "made_up_target", Options.parse({}), features=transformers).task
    assert any(column.derived_by for column in task.schema.columns), "it adds no column that varies"
    alone = pickle.loads(cloudpickle.dumps(task.schema)).transform(rows.iloc[FEW])
    together = task.data[FEW]
    assert_same(alone.numbers, together.numbers, NOT_ALONE)
    assert_same(alone.codes, together.codes, NOT_ALONE)
    for name, vectors in alone.vectors.items():
        assert_same(vectors, together.vectors[name], NOT_ALONE)
