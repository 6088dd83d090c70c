"""Whether a forecaster predicts later rows better than the model of the training period does."""

from dataclasses import replace

import numpy as np

from automl_core.api import BASELINE, Candidate, Estimate, Members, Outcome
from automl_core.choice.chooser import Chooser
from automl_core.choice.estimate import assess
from automl_core.choice.ranking import Ranking
from automl_core.evaluation.candidates import scored
from automl_core.evaluation.fit import job_for
from automl_core.evaluation.problem import Problem
from automl_core.search.finishing import run_jobs
from automl_core.search.loop import Search

MAX_MEMBERS = 3  # the heaviest stand for the blend, as each costs a fit on every forward split
MIN_GAIN = 0.05  # of the loss: a smaller gain on four periods is no evidence


def predict_forward(search: Search, members: Members, forward: Problem, seconds_after: float) -> Candidate | None:
    """The members as one candidate on the forward splits. None if a fit failed, or the time ran out."""
    members, splits = members[:MAX_MEMBERS], forward.plan.splits
    jobs = [job_for(search.scheduler.problem, member, rows=split) for _, member in members for split in splits]
    fits = run_jobs(search, jobs, seconds_after)
    if len(fits) < len(jobs):
        return None
    outputs = iter(fits[index].predictions[-1] for index in range(len(jobs)))
    predictions = [member.correction(np.concatenate([next(outputs) for _ in splits])) for _, member in members]
    blend = np.average(predictions, axis=0, weights=[weight for weight, _ in members])
    # The baseline's label keeps `scored` from correcting the predictions again.
    candidate = scored(forward, replace(members[0][1], label=BASELINE), blend)
    return replace(candidate, label=members[0][1].label) if candidate.ok else None


def estimate_unless_beaten(forward: Problem, candidate: Candidate, forecast: Outcome) -> Estimate | None:
    """The candidate's estimate for later rows; or None if the forecaster's is clearly better."""
    chooser = Chooser(forward, Ranking(forward.plan, forward.scorer, [forecast.baseline, candidate]), candidate)
    estimate = assess(chooser, chooser.choose(), is_picked=False).estimate
    perfect = forward.scorer.metric.bounds[0 if forecast.sign > 0 else 1]
    loss = abs(estimate.value - perfect) if np.isfinite(perfect) else abs(estimate.value)
    return None if forecast.sign * (estimate.value - forecast.estimate.value) > MIN_GAIN * loss else estimate
