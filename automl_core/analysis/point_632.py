"""Efron and Tibshirani's .632 and .632+ scores, for a run under the bootstrap."""

import numpy as np

from automl_core.api import Candidate
from automl_core.choice.assemble import Assembler
from automl_core.evaluation.folds import view_input
from automl_core.evaluation.scoring import Scorer, Truth

DRAWN = 0.632  # the share of the rows that a bootstrap sample holds
MOST_PAIRS = 500_000  # enough for three digits


def point_632(assembler: Assembler, candidate: Candidate) -> dict[str, float]:
    """Both mix the scores on training rows and on left-out ones. In .632+, overfitting shifts weight to the latter."""
    task = assembler.problem.task
    scorer = assembler.problem.scorer
    truth = Truth(task.y, task.weights)
    member = assembler.whole_member(candidate)
    answers = scorer.answers(member.predict(member.viewed(view_input(task, member.raw, np.arange(task.n_rows)))))
    apparent = scorer.score(truth, answers)
    chance = _no_information_score(scorer, truth, answers, task.seed)

    left_out = candidate.score
    capped = scorer.sign * min(scorer.sign * left_out, scorer.sign * chance)
    overfit = (capped - apparent) / (chance - apparent) if scorer.sign * (chance - apparent) > 0 else 0.0
    weight = DRAWN / (1 - (1 - DRAWN) * float(np.clip(overfit, 0, 1)))
    plain = (1 - DRAWN) * apparent + DRAWN * left_out
    plus = plain + (capped - apparent) * (weight - DRAWN)
    return {"left_out": left_out, "apparent": apparent, "no_information": chance, ".632": plain, ".632+": plus}


def _no_information_score(scorer: Scorer, truth: Truth, answers: np.ndarray, seed: int) -> float:
    """Each truth against every prediction, or on a large table against a sample of them."""
    random = np.random.default_rng(seed)
    n_rows = len(truth)
    shifts = random.permutation(n_rows)[: max(MOST_PAIRS // n_rows, 1)]
    order = random.permutation(n_rows)
    partners = order[(np.arange(n_rows) + shifts[:, None]).ravel() % n_rows]
    return scorer.score(truth[np.tile(order, len(shifts))], answers[partners])
