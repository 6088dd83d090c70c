"""The user's own test rows, read by the run's setup."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from automl_core.choice.noise import MOST_BLOCKS, TIME_BLOCKS
from automl_core.errors import AutoMLError
from automl_core.evaluation.scoring import Truth
from automl_core.model.predictor import Classifier, Regressor
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column
from automl_core.parsing.frames import find_column
from automl_core.parsing.text import level_name
from automl_core.table.setup import TableSetup
from automl_core.table.target import Target, find_class, gap_labels
from automl_core.table.timing import time_like, time_ranks
from automl_core.table.totals import refuse_totals

NO_TARGET = -1


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows that have a target and a weight."""

    frame: pd.DataFrame
    truth: Truth
    classes: np.ndarray | None  # the model's, and then any that training lacked
    groups: np.ndarray | None
    time: np.ndarray | None  # the rank of each row's timestamp

    @classmethod
    def read(cls, model: Classifier | Regressor, frame: pd.DataFrame, target: Any) -> Self:
        """`target` is a name, or the Column that read a regression's target in training."""
        setup = _get_setup(model, target)
        options = dict(setup.options)
        for role, consequence in (
            ("weights", "each row counts once"),
            ("groups", "the intervals take rows as independent"),
        ):
            if role in options and not _has_columns(frame, [options[role]], role, consequence):
                del options[role]
        read_classes = partial(_read_classes, known=getattr(model, "classes_", None))
        rows, _, parsed_options = replace(setup, options=options).read_rows(frame, read_classes, _read_values)
        if rows.target not in parsed_options.keep:
            refuse_totals(rows.cells[rows.target], rows.truth, {})

        time = None
        schema = model.forecaster_.time_schema if model.forecaster_ else setup.schema
        if names := [column.name for column in schema.get_time_formats()]:
            has_time = _has_columns(frame, names, "time", "the intervals take them to be in order")
            time = np.nan_to_num(time_ranks(time_like(rows, {}, schema))) if has_time else np.arange(len(rows.frame))
        groups = None if rows.groups is None else rows.groups.positions
        return cls(rows.frame, Truth(rows.truth.y, rows.weights), rows.truth.classes, groups, time)

    def blocks(self, rows: np.ndarray) -> np.ndarray:
        """What the bootstrap resamples among these rows: groups, periods of time, or else rows."""
        if self.groups is not None:
            return pd.factorize(self.groups[rows])[0] % MOST_BLOCKS
        if self.time is not None and np.ptp(self.time[rows]):
            earlier_rows = np.searchsorted(np.sort(self.time[rows]), self.time[rows])
            return np.unique(earlier_rows * TIME_BLOCKS // len(rows), return_inverse=True)[1]
        return np.random.default_rng(0).permutation(len(rows)) % MOST_BLOCKS


def _get_setup(model: Classifier | Regressor, target: Any) -> TableSetup:
    setup = model.blueprint
    if not isinstance(setup, TableSetup):  # a model of format 1
        task = "classification" if isinstance(model, Classifier) else "regression"
        setup = TableSetup(None, {"task": task}, model.schema_, None, 1)  # type: ignore[assignment]
    assert isinstance(setup, TableSetup)
    if isinstance(target, Column):
        return replace(setup, target=target.name, target_column=target)
    return replace(setup, target=target)


def _has_columns(frame: pd.DataFrame, names: list[Any], role: str, consequence: str) -> bool:
    missing = [name for name in names if not find_column(name, frame.columns)]
    if missing:
        warnings.warn(f"These rows lack the {role} {missing[0]!r}, so {consequence}.", stacklevel=5)
    return not missing


def _make_target(cells: Cells, y: np.ndarray, present: np.ndarray, classes: np.ndarray | None = None) -> Target:
    """Test rows may all have one target, which training rows may not."""
    if not present.any():
        raise AutoMLError(f"No row has a value in {cells.name!r}, so there is nothing to score. Pass test rows.")
    kind = "regression" if classes is None else "binary" if len(classes) == 2 else "multiclass"
    return Target(kind, y[present], present, classes)


def _read_values(cells: Cells, values: np.ndarray) -> Target:
    return _make_target(cells, values, np.isfinite(values))


def _read_classes(cells: Cells, known: Any) -> Target:
    """By the `known` classes, to which those that training lacked are added."""
    positions, labels = cells.distinct
    gaps = gap_labels([level_name(label) for label in [*known, *labels]]) - set(map(level_name, known))
    classes = known
    codes = []
    for label in labels:
        if level_name(label) in gaps:
            codes.append(NO_TARGET)
            continue
        classes = with_class(classes, label)
        codes.append(find_class(label, classes))
    for label in classes[len(known) :]:
        warnings.warn(f"The model never saw the class {label!r}, so its rows count as mistakes.", stacklevel=7)
    y = np.array([*codes, NO_TARGET])[positions]
    return _make_target(cells, y, y != NO_TARGET, classes)


def with_class(classes: np.ndarray, label: Any) -> np.ndarray:
    """Many classes can be joined by another. Beside two, it is an error."""
    try:
        find_class(label, classes)
    except AutoMLError:
        if len(classes) == 2:
            raise
        return np.fromiter([*classes.tolist(), label], object)
    return classes
