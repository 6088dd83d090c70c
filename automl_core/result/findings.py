"""What a run says about its own set-up, search and choice."""

import math
from collections.abc import Iterator

import numpy as np

from automl_core.api import Candidate, Estimate, Outcome, figure
from automl_core.choice.assemble import Assembler
from automl_core.choice.chooser import Choice
from automl_core.choice.estimate import Assessment
from automl_core.errors import listed
from automl_core.evaluation.metrics import PerRow, UsersFunction
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.thresholds import ranks_at_own_thresholds
from automl_core.options import Options
from automl_core.search.loop import Search
from automl_core.table.prepare import Table

CHECKED_SPLITS = 20  # for copies on both sides
CUT_SHORT_FACTOR = 3.0  # growth that a deadline stops would usually go on about so many times as long
WORTH_SAYING = 2.0  # times the budget: any less is within the error of the guess


def of_setup(table: Table, problem: Problem, options: Options) -> Iterator[str]:
    plan = problem.plan
    task = plan.task
    scorer = problem.scorer
    if options.resampling is None:
        yield f"The resampling is {plan.description}, chosen for the table's size and the budget."
    if ranks_at_own_thresholds(scorer, plan.truth):
        yield f"Each candidate's {scorer.metric.name} is at its own best threshold, which was chosen on other rows."
    if isinstance(scorer.function, UsersFunction | PerRow) and scorer.metric.needs == "labels":
        yield "The metric's function gets predicted labels. For probabilities, add 'probabilities' after its direction."
    if isinstance(scorer.function, PerRow):
        yield f"The metric {scorer.metric.name!r} is a sum over rows, so every score is given for one row."
    if plan.tests_one_unit:
        yield "The test rows are all of one timestamp or group, so the interval says nothing of how others differ."
    if (copies := table.copies) is not None:
        splits = plan.splits[:CHECKED_SPLITS]
        divided = any(np.isin(copies[split.test], copies[split.training_rows(task.n_rows)]).any() for split in splits)
        where = "they stay on one side of each split"
        if plan.shortcut or divided:
            where = f"{plan.name} puts some on both sides of a split, which flatters the scores"
        yield f"{task.n_rows - copies.max() - 1:,} rows are copies of others; {where}."
    if task.classes is not None and (lone := task.classes[np.bincount(task.y) == 1].tolist()):
        yield f"The class {listed(lone)} has one row, so no split can both learn it and test it."


def of_search(search: Search) -> Iterator[str]:
    candidates = search.ledger.candidates
    scheduler = search.scheduler
    if search.stop.requested:
        yield "The run was interrupted. The model is the best so far."
    if search.executor.lost:
        yield "The cluster was lost during the search. The model is the best so far."
    if failed := [candidate.candidate for candidate in candidates if candidate.status.startswith("failed")]:
        yield f"{listed(failed, 5)} failed. The leaderboard's status gives the reason."
    ended = {candidate.label for candidate in candidates if not candidate.status.startswith("stopped")}
    named = [spec.label for spec in scheduler.problem.searched_specs if spec.named]
    if cut := [label for label in named if label not in ended or scheduler.is_incomplete(label)]:
        yield f"The search ended before {listed(cut)} was evaluated in full. Raise time_budget or max_trials."
    if sampled := {
        candidate.label: candidate.max_rows for candidate in candidates if candidate.ok and candidate.max_rows
    }:
        sizes = ", ".join(f"{label} on {rows:,}" for label, rows in sampled.items())
        yield f"To save time and memory, some families trained on a sample of the rows: {sizes}."
    if scheduler.timed and scheduler.has_levelled_off and not scheduler.options.max_trials:
        yield "The search ended early: its trials had stopped gaining, and more would only fit these rows' noise."
    elif scheduler.timed and not search.stop.requested:
        yield from _of_budget(search)
    unweighted = {candidate.label for candidate in candidates if not candidate.weighted}
    if scheduler.problem.task.weights is not None and unweighted:
        yield f"{listed(sorted(unweighted))} takes no weights: it was fitted without them, and scored with them."


def _of_budget(search: Search) -> Iterator[str]:
    """The family with the largest claim should have had one whole trial."""
    scheduler = search.scheduler
    label = max(scheduler.usage, key=lambda label: scheduler.usage[label].claim)
    finished = [candidate for candidate in search.ledger.candidates if candidate.label == label and candidate.ok]
    if any(not candidate.cut_short and not candidate.max_rows for candidate in finished):
        return
    pacing = scheduler.pacing
    usage = scheduler.usage[label]
    seconds = _seconds_of_a_whole_fit(scheduler.problem, label, finished)
    factor = seconds / pacing.allowance(usage, math.inf)
    if factor >= WORTH_SAYING:
        needed = float(f"{factor * pacing.budget:.1g}")
        yield (
            f"The budget is short for a table of this size, and more time would give a better model: {label} needs "
            f"a time_budget of about {figure(needed)} s to train in full."
        )


def _seconds_of_a_whole_fit(problem: Problem, label: str, finished: list[Candidate]) -> float:
    family = problem.specs[label].family
    guesses = [family.seconds(problem.task) * problem.plan.training_share] if family.seconds else [0.0]
    for candidate in finished:
        seconds = candidate.fit_seconds / len(problem.splits_of(label))
        seconds *= problem.plan.training_rows / (candidate.max_rows or problem.plan.training_rows)
        guesses.append(seconds * CUT_SHORT_FACTOR if candidate.cut_short else seconds)
    return max(guesses)


def of_choice(assembler: Assembler, choice: Choice, assessment: Assessment, refits: bool) -> Iterator[str]:
    scorer = assembler.problem.scorer
    metric = scorer.metric
    if not assessment.beats_baseline:
        yield "The model does not beat the baseline, a constant prediction, by more than chance could give."
    if choice.decision.threshold is not None and scorer.decision.threshold is None:
        yield f"The positive class's threshold is {choice.decision.threshold:.3g}, tuned for {metric.name}."
    elif scorer.kind == "binary" and not metric.tune_threshold and scorer.decision.threshold is None:
        other = "precision" if metric.name == "recall" else "recall"
        yield (
            f"The threshold stays at 0.5: tuned for {metric.name} alone, it would go to 0 or 1. Set threshold, or "
            f"give the metric a min_{other}."
        )
    if metric.shortfall:
        truth = assembler.problem.plan.truth
        own = choice.predict()
        if metric.shortfall(scorer.positive_last(truth.y), scorer.answers(own.values, own.labels), truth.weights):
            yield "No threshold meets the metric's constraint, so the model takes the one that comes nearest."
    if refits and (unrefitted := [c.candidate for _, c in choice.members if not assembler.held(c, None)]):
        yield f"{listed(unrefitted)} was not refitted on all rows, so the model holds its split models."


def describe_date_order(table: Table, forecast: Outcome | None, later_estimate: Estimate | None) -> Iterator[str]:
    if table.forward is None:
        return
    names = listed(table.forward.time)
    if later_estimate is None:
        yield f"Rows are sorted by {names}, and the estimate is for the same period. For later rows, set time."
    elif forecast is None:
        yield f"Rows are sorted by {names}. On later rows a forecasting model did no better, so one model serves both."
    else:
        yield (
            f"Rows are sorted by {names}. Rows after the last date are predicted by a second model, selected on "
            f"forward splits: {forecast.model.description_}. To search for one period alone, set time to the column "
            "or to false."
        )
