"""A finished search as Optuna studies, for `optuna.visualization`."""

from dataclasses import replace
from typing import Any

import optuna
from optuna.trial import TrialState, create_trial

from automl_core.api import OK, PRUNED, Candidate, Outcome, Range
from automl_core.evaluation.specs import Dimension
from automl_core.search.study import distribution, for_optuna, new_study

STATES = {OK: TrialState.COMPLETE, PRUNED: TrialState.PRUNED}


def studies(outcome: Outcome) -> dict[str, optuna.Study]:
    """A trial for each candidate, in the order of the search, with its score in the metric's own units."""
    found = {}
    for name, label in outcome.labels.items():
        candidates = sorted((c for c in outcome.candidates if c.label == name), key=lambda c: c.number)
        space = {param: _widened(values, param, candidates) for param, values in label.space.items()}
        found[name] = new_study(outcome.direction, name)
        found[name].add_trials([_trial(candidate, space) for candidate in candidates])
    return found


def _widened(dimension: Dimension, param: str, candidates: list[Candidate]) -> Dimension:
    """A starting point may lie outside the range that the sampler draws from."""
    values: list[Any] = [candidate.params.get(param) for candidate in candidates]
    if not isinstance(dimension, Range):
        return dimension
    numbers = [value for value in values if isinstance(value, int | float) and (value > 0 or not dimension.log)]
    return replace(dimension, low=min([dimension.low, *numbers]), high=max([dimension.high, *numbers]))


def _trial(candidate: Candidate, space: dict[str, Dimension]) -> optuna.trial.FrozenTrial:
    params = for_optuna(space, candidate.params)
    return create_trial(
        state=STATES.get(candidate.status, TrialState.FAIL),
        value=candidate.score if candidate.ok else None,
        params=params,
        distributions={name: distribution(space[name]) for name in params},
        user_attrs={"candidate": candidate.candidate, "fit_seconds": candidate.fit_seconds},
    )
