"""From a finished search to an `Outcome`: the choice, its estimate, the model, and all that is said about them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from automl_core.analysis.mistakes import drop_repeated_predictions
from automl_core.analysis.point_632 import point_632
from automl_core.api import Candidate, Estimate, GroupCheck, Label, Origin, Outcome, Range, Timing
from automl_core.choice.assemble import Assembler
from automl_core.choice.chooser import Choice, Chooser, Predictions
from automl_core.choice.complexity import is_complexity_known
from automl_core.choice.estimate import Assessment
from automl_core.choice.refit import make_refit_spec
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.scoring import Scorer
from automl_core.files.recipe import Source, recipe_text
from automl_core.model.forecaster import Forecaster
from automl_core.model.predictor import prediction_frame
from automl_core.options import Options
from automl_core.report.summary import verdict
from automl_core.result import findings
from automl_core.table.prepare import Table


@dataclass(frozen=True)
class RunFacts:
    """What all choices from one search share."""

    options: Options
    origin: Origin
    fingerprint: str
    findings: list[str]
    timing: Timing
    interrupted: bool
    new_groups: GroupCheck | None = None

    def recipe(self, target: Any, rule: str, members: list[Candidate], data: Source | None = None) -> str:
        """After `choose`, the recipe of that choice: its rule, or its one candidate as a fixed family."""
        options = self.options
        if rule != options.choose:
            options = options.model_copy(update=_choosing(options, rule, members[0]))
        data = data or (Source.parse(self.origin.data) if self.origin.data else None)
        return recipe_text(options, target, data)


def _choosing(options: Options, rule: str, candidate: Candidate) -> dict[str, Any]:
    if rule != candidate.candidate:
        return {"choose": rule}
    if candidate.is_baseline:  # no recipe can ask for it, and the simplest choice comes nearest
        return {"choose": "simplest"}
    families = {candidate.label: {"family": candidate.family, **candidate.params, "tune": False}}
    return {"choose": "best", "families": families}


def conclude(
    facts: RunFacts,
    assembler: Assembler,
    chooser: Chooser,
    choice: Choice,
    assessment: Assessment,
    refits: bool,
    forecast: Outcome | None = None,
    later_estimate: Estimate | None = None,
) -> Outcome:
    """`refits` says whether the members should have models of all rows. `forecast` is the search for later rows."""
    table = assembler.table
    problem = assembler.problem
    plan = problem.plan
    loss = plan.task.loss
    ranking = chooser.ranking
    rule = chooser.rule.candidate if isinstance(chooser.rule, Candidate) else chooser.rule
    members = [candidate for _, candidate in choice.members]
    model = assembler.final_model(choice, assessment.replay.values, is_blend=rule == "blend")
    if forecast:
        model.forecaster_ = Forecaster.from_model(forecast.model, plan.task.frame)
    model.blueprint = make_refit_spec(assembler, choice, model, facts.options.model_copy(update={"choose": rule}))
    outcome = Outcome(
        target=table.target,
        kind=plan.task.kind,
        classes=plan.task.classes,
        positive=plan.task.positive,
        n_rows=plan.task.n_rows,
        columns=_columns(table),
        direction=problem.scorer.metric.direction,
        metric_description=problem.scorer.metric.description,
        resampling=plan.description,
        shortcut=plan.shortcut,
        pooled=plan.pooled,
        rule=rule,
        model=model,
        members=choice.members,
        estimate=assessment.estimate,
        beats_baseline=assessment.beats_baseline,
        predictions=out_of_fold_frame(plan, problem.scorer, assessment.replay, facts.origin),
        weights=plan.truth.weights,
        candidates=ranking.candidates,
        simplest=chooser.simplest(),
        is_complexity_known=is_complexity_known(chooser.find_near_best(), problem.specs),
        labels=_labels(problem),
        leaderboard=ranking.table(),
        findings=[
            *facts.findings,
            *findings.of_choice(assembler, choice, assessment, refits),
            *findings.describe_date_order(table, forecast, later_estimate),
        ],
        recipe=facts.recipe(table.target, rule, members),
        timing=facts.timing,
        interrupted=facts.interrupted,
        new_groups=facts.new_groups,
        target_column=table.target_column,
        later_estimate=later_estimate,
        quantile=loss.setting if loss and loss.name == "quantile" else None,
        python_options=_python_options(facts.options),
    )
    if plan.name == "bootstrap":
        outcome = replace(outcome, bootstrap_scores=point_632(assembler, outcome.winner))
    return replace(outcome, verdict=verdict(drop_repeated_predictions(outcome, plan)))


def _python_options(options: Options) -> tuple[str, ...]:
    return tuple(name for name, value in options.storable().items() if not _is_plain(value))


def _is_plain(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple | range | np.ndarray):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | PathLike | int | float | np.generic)


def out_of_fold_frame(plan: Plan, scorer: Scorer, predicted: Predictions, origin: Origin) -> pd.DataFrame:
    """By the table's index. The rows of a file, which are indexed by line, get the index of `pandas.read_csv`."""
    classes = plan.task.classes
    if classes is None:
        frame = prediction_frame(scorer.answers(predicted.values))
    else:
        labels = scorer.decision(predicted.values) if predicted.labels is None else predicted.labels
        frame = prediction_frame(predicted.values, classes, labels)
    frame.insert(0, "truth", plan.truth.y if classes is None else classes[plan.truth.y])
    frame.insert(0, "split", plan.split_of)
    present = plan.task.present
    index = np.flatnonzero(present) if origin.data and present is not None else plan.task.frame.index
    return frame.set_axis(index[plan.rows])


def _columns(table: Table) -> pd.DataFrame:
    levels = {column.name: len(column.levels) for column in table.task.schema.of_kind("category")}
    frame = table.task.frame
    names = np.fromiter(frame.columns, object, frame.shape[1])
    facts = {
        "role": [table.roles[name] for name in names],
        "gaps": frame.isna().mean().to_numpy(),
        "levels": [levels.get(name, 0) for name in names],
    }
    return pd.DataFrame(facts, index=pd.Index(names, name="column", dtype=object, tupleize_cols=False))


def _labels(problem: Problem) -> dict[str, Label]:
    labels = {}
    for spec in problem.searched_specs:
        space = spec.space(problem.task)
        size_param = spec.family.stages.param if spec.family.stages else None
        if size_param and spec.sizes and (isinstance(spec.sizes, Range) or len(spec.sizes) > 1):
            space[size_param] = replace(spec.sizes, log=True) if isinstance(spec.sizes, Range) else spec.sizes
        labels[spec.label] = Label(space, tuple(spec.searched), size_param)
    return labels
