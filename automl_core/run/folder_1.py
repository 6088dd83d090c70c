"""Opening a run folder of format 1.

Its fingerprint is of the table as release 0.1 read it, which no later release can work out. So the table is read by
the schema that the stored models hold, and it counts as the same if it gives the stored losses and predictions.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from automl_core.api import Candidate
from automl_core.api.registry import Registry
from automl_core.errors import AutoMLError
from automl_core.evaluation.folds import view_input
from automl_core.evaluation.packing import PackedModel
from automl_core.evaluation.problem import Problem, make_problem
from automl_core.execution.journal import FinishedTrial, Journal
from automl_core.model.member import Member
from automl_core.options import Options
from automl_core.parsing.frames import as_frame
from automl_core.parsing.schema import RawColumns, Schema
from automl_core.table.copies import exact_copies, units_of
from automl_core.table.fingerprint import fingerprint
from automl_core.table.names import exact_name, select_columns, with_exact_names
from automl_core.table.prepare import Table, prepare, prepare_like
from automl_core.table.setup import TableSetup

TOLERANCE = 1e-4  # models compute in float32
Trials = dict[int, FinishedTrial]


def read(
    data: Any, target: Any, options: Options, registry: Registry, journal: Journal
) -> tuple[Table, Problem, Trials]:
    trials = journal.read()
    stored = [
        (row, model)
        for trial in trials.values()
        for row, own in zip(trial.candidates, trial.models, strict=True)
        for model in own
    ]
    if not stored:
        raise AutoMLError(f"run_dir {journal.folder} holds no finished candidate. Delete it, and start again.")
    members = [model.unpack(Schema([]), None) for _, model in stored]
    table = _table(data, target, options, members)
    journal.check_options(table.target, options)
    task = table.task
    # Copies of a row either stayed on one side of each split, or were taken for rows of their own.
    for copies in (None, exact_copies(task.data)):
        with_units = replace(task, units=units_of(task.groups, copies, task.n_rows))
        problem = make_problem(with_units, options, registry, journal.header["resampling"])
        if gives_the_losses(problem, stored[0][0]) and any(_matches(problem, stored)):
            return replace(table, task=with_units, copies=copies), _blending_all(problem), _rescaled(problem, trials)
    raise journal.refusal("on another table")


def _blending_all(problem: Problem) -> Problem:
    """In such a run any family could join the blend, and its model must stay the same."""
    specs = {label: replace(spec, family=replace(spec.family, blends=True)) for label, spec in problem.specs.items()}
    return replace(problem, specs=specs)


def _table(frame: Any, target: Any, options: Options, members: list[Member]) -> Table:
    task = "classification" if members[0].n_classes else "regression"
    schema = next((member.view.schema for member in members if hasattr(member.view, "schema")), None)
    if schema is None:  # only the user's own pipelines are stored, and they read the raw columns
        schema = prepare(frame, target, options, task).task.schema.without_time()
    frame = as_frame(frame)
    target = exact_name(frame, target, "target")
    remembered = with_exact_names(frame, target, options).storable() | {"task": task, "keep": [target]}
    table = prepare_like(frame, TableSetup(target, remembered, schema, None, 1), keep_categories=True)
    table = replace(table, digest=fingerprint(select_columns(frame, target, options)))
    known = [member.estimator for member in members if member.raw and hasattr(member.estimator, "feature_names_in_")]
    if not known:
        return table
    frame = table.task.frame
    names = [exact_name(frame, name, "feature") for name in known[0].feature_names_in_]
    return replace(table, task=replace(table.task, raw_columns=RawColumns({name: frame[name].dtype for name in names})))


def gives_the_losses(problem: Problem, candidate: Candidate) -> bool:
    """Up to a factor, since weights are now scaled."""
    plan = problem.plan
    expected_shape = (len(plan.rows), plan.task.n_classes) if plan.task.is_classification else (len(plan.rows),)
    if candidate.predictions.shape != expected_shape or len(candidate.part_guides) != plan.n_parts:
        return False
    losses = plan.part_guides(problem.scorer, candidate.predictions)
    return np.allclose(losses * candidate.guide, candidate.part_guides * losses.sum(), rtol=1e-6, atol=0)


def _matches(problem: Problem, stored: list[tuple[Candidate, PackedModel]]) -> Iterator[bool]:
    """For each stored model and part, whether it predicts what it did. A part that had another stage cannot."""
    plan = problem.plan
    for candidate, model in stored:
        if model.split is None:  # it never predicted rows that it had not seen
            yield True
            continue
        member = model.unpack(plan.task.schema, problem.specs[candidate.label].family.stages)
        predicted = member.predict(member.viewed(view_input(plan.task, member.raw, plan.splits[model.split].test)))
        span = plan.span(model.split)
        for part in np.unique(plan.part_of[span]):
            rows = plan.part_of[span] == part
            yield np.allclose(predicted[rows], candidate.predictions[span][rows], TOLERANCE, TOLERANCE)


def _rescaled(problem: Problem, trials: Trials) -> Trials:
    def rescaled(row: Candidate) -> Candidate:
        return replace(row, part_guides=problem.plan.part_guides(problem.scorer, row.predictions)) if row.ok else row

    return {
        number: replace(trial, candidates=list(map(rescaled, trial.candidates))) for number, trial in trials.items()
    }


def stored_call(journal: Journal) -> dict[str, Any]:
    """The target and the options of the call, from their descriptions in the header."""
    try:
        return {name: _value(described) for name, described in journal.header["options"].items() if name != "splits"}
    except ValueError, SyntaxError:
        raise AutoMLError(
            f"The run in {journal.folder} had Python objects among its options. Repeat its call once, with run_dir."
        ) from None


def _value(described: Any) -> Any:
    if isinstance(described, str):
        return ast.literal_eval(described)
    is_mapping = described and all(_is_item(item) for item in described)
    return {key: _value(item) for key, item in described} if is_mapping else [_value(item) for item in described]


def _is_item(item: Any) -> bool:
    """A mapping's keys stand as they are, where a list's values are quoted or are numbers."""
    if not isinstance(item, list) or len(item) != 2 or isinstance(item[0], list):
        return False
    try:
        ast.literal_eval(item[0])
    except ValueError, SyntaxError:
        return True
    return False
