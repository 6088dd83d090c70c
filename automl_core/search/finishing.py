"""The fits that follow the search: the chosen members on all rows, and on new groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from automl_core.api import Candidate, GroupCheck, Members, Split
from automl_core.evaluation.fit import Fit, Job, job_for
from automl_core.evaluation.packing import PackedModel
from automl_core.evaluation.plan import deal
from automl_core.evaluation.scoring import Truth
from automl_core.evaluation.thresholds import best_decision
from automl_core.search.loop import Search
from automl_core.search.reserve import GROUP_FOLDS

# These fits are worth running past the budget by so many seconds, plus this share of it.
SLACK_SECONDS = 0.25
SLACK_SHARE = 0.03


def refit(search: Search, members: Members, seconds_after: float) -> None:
    """Give the members models of all rows, as far as the time lasts. `seconds_after` are for the observers."""
    models = search.ledger.models
    policy = search.refitting
    fits = policy.fits(members, search.clock.left() - seconds_after)
    jobs = [replace(job_for(search.scheduler.problem, member), repeat=repeat) for member, repeat in fits]
    for position, fit in sorted(run_jobs(search, jobs, seconds_after).items()):
        assert fit.model is not None
        models.setdefault(fits[position][0], []).append(PackedModel(None, fit.model))


def score_on_new_groups(search: Search, member: Candidate, column: Any, groups: np.ndarray) -> GroupCheck | None:
    """Where rows only look grouped: the member's score on folds of whole groups. None if there is no time for it."""
    problem = search.scheduler.problem
    task = problem.task
    folds = deal(replace(task, units=groups, time=None), np.arange(task.n_rows), GROUP_FOLDS)
    tests = [np.flatnonzero(folds == fold) for fold in range(min(GROUP_FOLDS, len(problem.plan.splits)))]
    fits = run_jobs(search, [job_for(problem, member, rows=Split(test)) for test in tests], 0.0)
    if not fits:
        return None
    rows = np.concatenate([tests[position] for position in fits])
    prediction = member.correction(np.concatenate([fit.predictions[-1] for fit in fits.values()]))
    truth = Truth(task.y, task.weights)[rows]
    decision = best_decision(problem.scorer, problem.plan.truth, member.predictions)
    answers = problem.scorer.answers(prediction, decision(prediction) if task.is_classification else None)
    return GroupCheck(column, member.candidate, problem.scorer.score(truth, answers))


def run_jobs(search: Search, jobs: list[Job], seconds_after: float) -> dict[int, Fit]:
    clock = search.clock
    # Where the search itself ran late, no time could be set aside, so the deadline moves by as much.
    deadline = min(clock.left(), 0) + seconds_after / 2 - SLACK_SECONDS - SLACK_SHARE * (clock.budget or 0)
    timeout = search.scheduler.options.trial_timeout
    return search.dispatcher.run_all(jobs, timeout, lambda: search.stop.requested or clock.left() < deadline)
