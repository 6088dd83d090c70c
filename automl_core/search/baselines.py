"""Scoring the baselines. They are quick, so they are fitted in this process, before the search."""

from collections.abc import Callable
from typing import Any

import numpy as np

from automl_core.api import BASELINE
from automl_core.api.family import TIME
from automl_core.errors import AutoMLError
from automl_core.evaluation.baseline import NAIVE
from automl_core.evaluation.fit import Fit, Job
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.time_treatments import UNTREATED, for_a_naive_forecast
from automl_core.execution.journal import FinishedTrial
from automl_core.search.ledger import Ledger
from automl_core.search.trial import Proposal, Trial

TRACE_OF_NOISE = 1e-6  # of the target's standard deviation
Run = Callable[[Job], Fit]


def add_baselines(ledger: Ledger, run: Run, now: Callable[[], float]) -> list[str]:
    """Gives the treatments of time, with the one first whose naive forecast is best."""
    problem = ledger.problem
    constant = _constant(problem, run, now)
    ledger.add(constant, is_new=False)
    by_treatment = {UNTREATED: constant}
    has_naive = all(spec.label != NAIVE for spec in problem.searched_specs)  # the user may have taken the label
    for treatment in for_a_naive_forecast(problem.task) if has_naive else ():
        naive = _run_through(problem, NAIVE, -2, {TIME: treatment}, run).finish(now())
        if naive.candidates[0].ok:
            by_treatment[treatment] = naive
    order = sorted(by_treatment, key=lambda treatment: by_treatment[treatment].candidates[0].guide)
    if forecasts := [treatment for treatment in order if treatment != UNTREATED]:
        ledger.add(by_treatment[forecasts[0]], is_new=False)
    return order


def _run_through(problem: Problem, label: str, number: int, params: dict[str, Any], run: Run) -> Trial:
    trial = Trial(problem, Proposal(problem.specs[label], number, [label], params))
    while trial.queue:
        job = trial.queue.popleft()
        trial.receive(job, run(job))
    return trial


def _constant(problem: Problem, run: Run, now: Callable[[], float]) -> FinishedTrial:
    """It also shows whether the metric can be scored at all."""
    trial = _run_through(problem, BASELINE, -1, {}, run)
    finished = trial.finish(now())
    if not finished.candidates[0].ok and not problem.task.is_classification:
        random = np.random.default_rng(0)  # a correlation has no value for a constant
        for fit in trial.fits.values():
            fit.predictions[0] += random.normal(0, TRACE_OF_NOISE * problem.task.y.std(), len(fit.predictions[0]))
        finished = trial.finish(now())
    if not finished.candidates[0].ok:
        raise AutoMLError(
            f"Even a constant prediction cannot be scored: it {finished.candidates[0].status}. Check the metric. One "
            "that compares rows, such as AUC, needs splits whose test rows hold more than one class or value: use "
            "fewer folds."
        )
    return finished
