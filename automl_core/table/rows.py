"""The rows that count, with their target, weights and groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl_core.errors import AutoMLError
from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.inference import infer_kind, settle
from automl_core.parsing.spelling import Spelling
from automl_core.parsing.strings import Strings
from automl_core.parsing.targets import check_scalar_cells
from automl_core.parsing.text import level_name, lower_name
from automl_core.parsing.values import quantity
from automl_core.table.names import select_columns
from automl_core.table.probe import Probe
from automl_core.table.target import Target, find_class, infer_task, read_classes, read_values

FEWEST_ROWS = 4


@dataclass(frozen=True)
class Rows:
    """The table, less the rows that have been left out."""

    frame: pd.DataFrame
    target: Any
    cells: dict[Any, Cells]  # of the columns that are not ignored
    present: np.ndarray  # over the rows that the user gave

    @classmethod
    def select(cls, frame: pd.DataFrame, target: Any, options: Options, findings: list[str]) -> Rows:
        """The rows whose weight is not 0. `target` and `options` must name columns exactly."""
        cells = {name: Cells(series) for name, series in select_columns(frame, target, options).items()}
        rows = Rows(frame, target, cells, np.ones(len(frame), bool))
        if options.weights is None:
            return rows
        return rows._filter(has_weight(cells[options.weights]), "a weight of 0", findings)

    def _filter(self, mask: np.ndarray, reason: str, findings: list[str]) -> Rows:
        if mask.all():
            return self
        findings.append(f"Left out {np.count_nonzero(~mask):,} rows with {reason}.")
        present = self.present.copy()
        present[present] = mask
        frame = self.frame[mask]
        return Rows(frame, self.target, {name: Cells(frame[name]) for name in self.cells}, present)

    def check_row_count(self) -> None:
        if (row_count := len(self.frame)) < FEWEST_ROWS:
            raise AutoMLError(f"The table has {row_count or 'no'} rows with a target. Give it {FEWEST_ROWS} or more.")

    def add_labels(self, truth: Target, spelling: Spelling, options: Options, findings: list[str]) -> LabelledRows:
        """The rows that have a target, with their weights and groups."""
        rows = self._filter(truth.present, "a missing target", findings)
        weights = groups = None
        if options.weights is not None:
            reading = read_strictly(rows.cells[options.weights], "number", spelling, options)
            weights = check_weights(reading.cells, reading.parsed)
        if options.groups is not None:
            groups = rows.cells[options.groups].strings(level_name)
        return LabelledRows(rows.frame, rows.target, rows.cells, rows.present, truth, weights, groups)


@dataclass(frozen=True)
class LabelledRows(Rows):
    truth: Target
    weights: np.ndarray | None
    groups: Strings | None

    def make_probe(self, columns: list[Column]) -> Probe:
        return Probe.from_table(self.frame, columns, self.truth.y, self.truth.classes is not None, self.weights)

    def check_groups(self, name: Any) -> np.ndarray | None:
        """The groups, numbered, if they can be split by."""
        if self.groups is None:
            return None
        refuse_gaps(self.cells[name], self.groups.positions == self.groups.values.index(""), "groups")
        if not self.groups.positions.any():
            raise AutoMLError(f"The groups column {name!r} has one group only. Splitting needs two or more.")
        return self.groups.positions


def has_weight(cells: Cells) -> np.ndarray:
    """Whether each row's weight is other than 0, which it is under any decimal mark."""
    weighted = (NumberColumn(cells.name).read(cells) if cells.is_typed else cells.convert(_is_not_zero).values) != 0
    if not weighted.any():
        raise AutoMLError(f"The weights column {cells.name!r} is zero in every row. Give some rows a weight.")
    return weighted


def _is_not_zero(cell: Any) -> float:
    parts = quantity(lower_name(cell))
    return 0.0 if parts and 0 in parts.readings().values() else 1.0


def check_weights(cells: Cells, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled to a mean of 1: learners' penalties would otherwise depend on their unit."""
    refuse_gaps(cells, np.isnan(weights), "weights")
    if (bad := (weights < 0) | np.isinf(weights)).any() or not weights.any():
        raise cells.error(int(bad.argmax()), "is no weight. Weights must be finite, 0 or more, and not all 0.")
    return weights / weights.mean()


def refuse_gaps(cells: Cells, gaps: np.ndarray, option: str) -> None:
    if gaps.any():
        raise AutoMLError(
            f"The {option} column {cells.name!r} is empty in {cells.describe_row(int(gaps.argmax()))}. "
            "Fill it in, or drop such rows."
        )


def read_strictly(cells: Cells, kind: str, spelling: Spelling, options: Options) -> Reading:
    """A column in which a stray word is an error."""
    return settle(cells, kind, spelling, options, strict=True)


def read_target(
    cells: Cells, task: str | None, spelling: Spelling, options: Options
) -> tuple[Target, Column | None, str | None]:
    """The target; how a regression's is read; and the reason for the task, if that was inferred."""
    check_scalar_cells(cells)
    task = task or {"number": "regression", "category": "classification"}.get(options.types.get(cells.name, ""))
    reading = reason = None
    if task is None:
        kind = infer_kind(cells)
        if kind in ("date", "duration"):
            raise AutoMLError(f"The target {cells.name!r} holds {kind}s. Turn it into a number, such as days, first.")
        task, reason = "classification", "it holds labels"
        if kind == "number" and not isinstance(cells.dtype, pd.CategoricalDtype):
            reading = read_strictly(cells, "number", spelling, options)
            task, reason = infer_task(reading.parsed)
    if task == "classification":
        return read_classes(cells), None, reason
    reading = reading or read_strictly(cells, "number", spelling, options)
    return read_values(cells, reading.parsed), reading.column, reason


def find_positive(truth: Target, options: Options, findings: list[str]) -> int:
    if truth.classes is None or truth.kind != "binary":
        for name in ("positive", "threshold"):
            if getattr(options, name) is not None:
                raise AutoMLError(
                    f"{name} needs a target with two classes, and this task is {truth.kind}. Remove it; or, if this "
                    "is a refit of a model for two classes, select a model anew."
                )
        return 1
    if options.positive is not None:
        return find_class(options.positive, truth.classes)
    rarer = int(truth.y.mean() <= 0.5)
    findings.append(f"The positive class is {truth.classes.tolist()[rarer]!r}, the rarer. Set positive to change it.")
    return rarer
