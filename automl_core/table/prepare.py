"""From the user's frame and options to a Task, with a note of all that was inferred or dropped."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl_core.api import Task
from automl_core.errors import AutoMLError
from automl_core.options import Options
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.frames import as_frame, refuse_size
from automl_core.parsing.inference import infer_kind
from automl_core.parsing.schema import Schema
from automl_core.parsing.spelling import Spelling
from automl_core.table import leaks, timing
from automl_core.table.copies import find_copies, units_of
from automl_core.table.features import (
    Chosen,
    choose_features,
    features_like,
    with_calendar,
    with_derived,
    with_monotone,
    with_reversed_monotone,
)
from automl_core.table.fingerprint import fingerprint
from automl_core.table.header_row import check_first_row
from automl_core.table.names import exact_name, select_columns, with_exact_names
from automl_core.table.order import find_order
from automl_core.table.rows import LabelledRows, Rows, find_positive, read_target
from automl_core.table.setup import TableSetup
from automl_core.table.target import COUNT_PATTERN, read_classes
from automl_core.table.totals import refuse_totals


@dataclass(frozen=True)
class Table:
    task: Task
    target: Any  # this and the next three are names of columns
    weights: Any
    groups: Any
    time: list[Any]
    target_column: Column | None  # how a regression's target is read
    roles: dict[Any, str]  # for each column, its kind or why it is no feature
    copies: np.ndarray | None  # a number for each distinct row, if some are copies
    findings: list[str]
    digest: str = ""
    suspected_groups: Any = None  # a column by which the rows look grouped, where the user named none
    suspected_codes: np.ndarray | None = None  # its groups, numbered
    forward: Table | None = None  # the same table under `time`, if its rows are sorted by a date that was not named

    def fingerprint(self) -> str:
        """Of the names and the raw cells of the columns that are not ignored."""
        return self.digest


@np.errstate(over="ignore", invalid="ignore")  # the checks may sum numbers near the largest float
def prepare(
    data: Any, target: Any, options: Options, implied_task: str | None = None, features: dict[str, Any] | None = None
) -> Table:
    """For a search. `implied_task` is the task of the user's metric, and `features` has transformers by name."""
    frame = as_frame(data)
    refuse_size(frame.size)
    target = exact_name(frame, target, "target")
    options = with_exact_names(frame, target, options)
    findings: list[str] = []
    unlabelled = Rows.select(frame, target, options, findings)
    unlabelled.check_row_count()
    if target not in options.keep:
        check_first_row(unlabelled.cells, target)
    # The fingerprint covers rows of weight 0 too. Without any, it shares the cells' factorization with the parsers.
    digest = fingerprint(
        unlabelled.cells.values() if unlabelled.present.all() else select_columns(frame, target, options)
    )
    kinds = {name: options.types.get(name) or infer_kind(cells) for name, cells in unlabelled.cells.items()}
    kinds |= timing.infer_time_kinds(unlabelled, options)
    spelling = Spelling.of(unlabelled.cells, kinds, options)
    truth, target_column, reason = read_target(
        unlabelled.cells[target], options.task or implied_task, spelling, options
    )
    rows = unlabelled.add_labels(truth, spelling, options, findings)
    rows.check_row_count()

    chosen = choose_features(rows, kinds, spelling, options, findings)
    if target not in options.keep:
        refuse_totals(rows.cells[target], truth, chosen.readings)
    if reason == COUNT_PATTERN and not options.monotone and not rows.make_probe(chosen.columns).shows_ordered_target():
        rows, target_column = replace(rows, truth=read_classes(rows.cells[target])), None
        reason = "it holds a few whole numbers, and held-out rows show no order among them"
    if reason:
        task_type = "regression" if rows.truth.classes is None else "classification"
        findings.insert(0, f"The task is {task_type}, inferred from {target!r}: {reason}. Set task to change it.")
    positive = find_positive(rows.truth, options, findings)
    chosen = with_monotone(chosen, options, rows.truth.kind, positive)
    copies = find_copies(chosen.readings, rows.truth, findings)

    def build_table(time: list[Reading]) -> Table:
        is_kept = not time or time[0].column.name in options.keep
        derived = with_derived(chosen if is_kept else with_calendar(chosen, time[0].column.name), features or {})
        table = _build_table(rows, derived, time, copies.numbers, positive, options)
        return replace(table, target_column=target_column, findings=findings, digest=digest)

    time = timing.named_time(rows, chosen.readings, spelling, options)
    if time and options.time_columns[0] not in options.keep and (outlier := timing.describe_time_outlier(time)):
        raise AutoMLError(f"{outlier} Correct it or drop the row; or, if it is right, name the column in keep.")
    table = build_table(time)
    groups = {} if table.task.groups is None else {options.groups: table.task.groups}
    if options.time == [] and (date_columns := find_order(chosen.readings, rows.truth.y, copies, groups)):
        dates = [chosen.readings[name] for name in date_columns]
        if outlier := timing.describe_time_outlier(dates):
            findings.append(f"{outlier} Unless it is corrected, no trend is followed to later rows.")
        else:
            table = replace(table, forward=build_table(dates))
    return _checked_for_leaks(table, options)


@np.errstate(over="ignore", invalid="ignore")
def prepare_like(data: Any, setup: TableSetup, keep_categories: bool = False) -> Table:
    """For a refit: the features are the setup's, parsed in the same way, but with the categories of these rows."""
    frame = as_frame(data)
    refuse_size(frame.size)
    rows, target_column, options = setup.read_rows(frame)
    rows.check_row_count()
    chosen = features_like(rows, setup.schema, options, new_levels=not keep_categories)
    if rows.target not in options.keep:
        check_first_row(rows.cells, rows.target)
        refuse_totals(rows.cells[rows.target], rows.truth, chosen.readings)
    positive = find_positive(rows.truth, options, [])
    if positive != setup.positive_index:  # a direction is stored for the second class
        chosen = with_reversed_monotone(chosen)
    copies = find_copies(chosen.readings, rows.truth, [])
    time = timing.time_like(rows, chosen.readings, setup.schema)
    time = time or timing.named_time(rows, chosen.readings, setup.spelling, options)
    chosen = with_derived(chosen, setup.schema.features or {}, setup.schema)
    table = _build_table(rows, chosen, time, copies.numbers, positive, options, setup.schema)
    return replace(table, target_column=target_column)


def _build_table(
    rows: LabelledRows,
    chosen: Chosen,
    time: list[Reading],
    copies: np.ndarray | None,
    positive: int,
    options: Options,
    like: Schema | None = None,
) -> Table:
    schema, encoded = chosen.encode(time, like)
    groups = rows.check_groups(options.groups)
    task = Task(
        kind=rows.truth.kind,
        y=rows.truth.y,
        classes=rows.truth.classes,
        positive=positive,
        schema=schema,
        data=encoded,
        raw_columns=chosen.raw_columns(rows.frame, options),
        frame=rows.frame.copy(deep=False),
        units=units_of(groups, copies, len(rows.frame)),
        groups=groups,
        time=timing.time_ranks(time) if time else None,
        weights=rows.weights,
        present=rows.present,
        seed=options.seed,
    )
    time_columns = [reading.column.name for reading in time]
    return Table(task, rows.target, options.weights, options.groups, time_columns, None, chosen.roles, copies, [])


def _checked_for_leaks(table: Table, options: Options) -> Table:
    task, findings = table.task, table.findings
    leaks.refuse_copies_of_target(task, table.target, [*options.keep, *table.time])
    for name in leaks.lone_predictors(task):
        if name not in table.time:
            findings.append(
                f"Column {name!r} predicts the target nearly alone. If new rows will not have it, ignore it."
            )
    if task.groups is not None:
        if task.time is not None and leaks.groups_span_time(task.groups, task.time):
            findings.append(
                f"{table.groups!r} identifies the series. As groups it is no feature, so the model is for new values "
                f"of it alone. To forecast the known series, remove groups={table.groups!r} and keep time."
            )
        return table
    name, codes = leaks.suspect_groups(task, besides=(table.forward or table).time)
    if codes is not None:
        findings.append(f"Rows look grouped by {name!r}. If new rows come from new groups, pass groups={name!r}.")
    if options.time == [] and not table.forward and (correlation := leaks.neighbour_correlation(task)):
        findings.append(
            f"Neighbouring rows have similar targets (correlation {correlation:.2f}). If they are ordered in time or "
            "grouped, and not just sorted, name the column in time or groups: shuffled folds would then be optimistic."
        )
    return replace(table, suspected_groups=name, suspected_codes=codes)
