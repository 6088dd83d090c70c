"""How many seeds each member of a blend is fitted with."""

from automl_core.api import Candidate, Members
from automl_core.evaluation.problem import Problem

# Shared by weight. What another seed gains falls with the square of a member's weight, so a light one gets one model.
MODELS_OF_A_BLEND = 8
MOST_MODELS = 4
# Seeds gain under 1% of the loss, so they may not make a model slow. For 1,000 rows on one core:
MOST_PREDICT_SECONDS = 0.04


def models_wanted(problem: Problem, members: Members) -> dict[Candidate, int]:
    """One for a member that another seed changes too little."""
    counts = {candidate: 1 for _, candidate in members}
    spare_seconds = MOST_PREDICT_SECONDS - sum(candidate.predict_seconds for candidate in counts)
    for count in range(2, MOST_MODELS + 1):
        for weight, candidate in members:
            family = problem.specs[candidate.label].family
            is_random = family.stages is not None or family.is_random(candidate.params)
            deserved = round(weight * MODELS_OF_A_BLEND)
            if is_random and count <= deserved and candidate.predict_seconds <= spare_seconds:
                counts[candidate] += 1
                spare_seconds -= candidate.predict_seconds
    return counts
