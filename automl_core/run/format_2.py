"""Opening a run directory of format 2, whose table was prepared by other rules than today's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from automl_core.api.registry import Registry
from automl_core.errors import AutoMLError
from automl_core.evaluation.problem import Problem, make_problem
from automl_core.execution.journal import Journal, splits_checksum
from automl_core.options import Options
from automl_core.parsing.frames import as_frame
from automl_core.persistence.store import MANIFEST
from automl_core.result.saved import read_saved
from automl_core.run import preparation
from automl_core.run.folder_1 import Trials, gives_the_losses
from automl_core.table.copies import exact_copies, units_of
from automl_core.table.fingerprint import select_present_rows
from automl_core.table.names import exact_name
from automl_core.table.prepare import Table


def read(
    data: Any, target: Any, options: Options, registry: Registry, journal: Journal
) -> tuple[Table, Problem, Trials]:
    frame = as_frame(data)
    target = exact_name(frame, target, "target")
    journal.check_options(target, options)
    if not preparation.is_same_table(frame, target, options, journal.header["table"]):
        raise journal.refusal("on another table")
    trials = journal.read()
    if (journal.folder / MANIFEST).exists():
        saved = read_saved(journal.folder, options.allow_pickle)
        table = saved.restore_table(select_present_rows(frame, saved.plan.task.present))
        problem = make_problem(table.task, options, registry, saved.plan if options.resampling is None else None)
    else:
        table, problem = _find_problem(frame, target, options, registry, journal, trials)
        # The models refer to a schema that was not stored. The chosen ones are fitted again.
        for number in trials:
            journal.forget_models(number)
        trials = journal.read()
    journal.begin(target, options, journal.header["table"], problem, journal.header["resampling"])
    return table, problem, trials


def _find_problem(
    frame: Any, target: Any, options: Options, registry: Registry, journal: Journal, trials: Trials
) -> tuple[Table, Problem]:
    """The first variant of the table that gives the stored splits and losses."""
    finished = [candidate for trial in trials.values() for candidate in trial.candidates if candidate.ok]
    for table in _list_variants(frame, target, options, registry):
        with suppress(AutoMLError):
            problem = make_problem(table.task, options, registry, journal.header["resampling"])
            has_splits = splits_checksum(problem.plan) == journal.header["splits"]
            if has_splits and all(gives_the_losses(problem, candidate) for candidate in finished[:1]):
                return table, problem
    raise journal.refusal("whose splits cannot be made again")


def _list_variants(frame: Any, target: Any, options: Options, registry: Registry) -> Iterator[Table]:
    """Format 2 split forward on any date order, took more targets for counts, and grouped more equal rows."""
    if getattr(frame[target].dtype, "ordered", False):  # and it sorted all classes
        frame = frame.copy(deep=False)
        frame[target] = frame[target].cat.as_unordered()
    for task_type in dict.fromkeys([options.task, options.task or "regression"]):
        with suppress(AutoMLError):
            prepared = preparation.read(frame, target, options.model_copy(update={"task": task_type}), registry)
            table = prepared.forward if prepared.forward and options.resampling is None else prepared
            for copies in (table.copies, exact_copies(table.task.data), None):
                units = units_of(table.task.groups, copies, table.task.n_rows)
                yield replace(table, task=replace(table.task, units=units), copies=copies)
