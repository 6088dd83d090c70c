"""The weights of a blend. The scheduler reads them too, to see which families earn their time."""

from collections import Counter

import numpy as np
from scipy.optimize import minimize

from automl_core.api import Candidate, Members
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.scoring import Truth
from automl_core.model.statistics import count_distinct, stride_sample

POOL = 24  # of the best candidates may join, and their models must be held
POOL_OF_A_LABEL = 6  # so that the pool stays varied
# A light member costs as much to predict with as a heavy one.
MOST_MEMBERS = 10
LEAST_WEIGHT = 0.03
MOST_ROWS = 30_000  # more do not move the weights
# Weights are drawn towards even ones, as by a prior worth so many rows: few where the model explains the target, and
# many more where it leaves most of the loss.
SHRINKAGE = 2.0
SHRINKAGE_OF_NOISE = 60.0


def shortlist(candidates: list[Candidate], plan: Plan, parts: np.ndarray | slice = slice(None)) -> list[Candidate]:
    """The best few of every label, judged on the given parts: each label's best, then each one's second, and so on.

    The starting points follow. They were chosen to differ, whereas a sampler's best are much alike.
    """
    finished = [candidate for candidate in candidates if candidate.ok]
    importance = _importance(finished, plan)
    finished.sort(key=lambda candidate: ((importance * candidate.part_guides)[parts].sum(), candidate.number))
    seen: Counter[str] = Counter()
    place = {}
    for candidate in finished:
        seen[candidate.label] += 1
        place[candidate] = seen[candidate.label]
    in_turn = sorted(finished, key=place.__getitem__)
    best = [candidate for candidate in in_turn if place[candidate] <= POOL_OF_A_LABEL][:POOL]
    return best + [candidate for candidate in in_turn if candidate.is_start and candidate not in best]


def _importance(candidates: list[Candidate], plan: Plan) -> np.ndarray:
    return plan.importance_of_parts(np.array([candidate.part_guides for candidate in candidates]))


def blended(members: Members, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The members' weighted out-of-fold prediction."""
    return np.sum([weight * candidate.predictions[rows] for weight, candidate in members], axis=0)


class Blender:
    def __init__(self, problem: Problem) -> None:
        self.plan = problem.plan
        self.scorer = problem.scorer
        self._set_aside = {label for label, spec in problem.specs.items() if not (spec.named or spec.family.blends)}
        self._inputs: dict[Candidate, np.ndarray] = {}  # of the guide loss, for the last pool

    def blend(self, candidates: list[Candidate], parts: np.ndarray | None = None) -> Members:
        """The convex weights with the least guide loss on the given parts, heaviest first."""
        plan = self.plan
        parts = np.ones(plan.n_parts, bool) if parts is None else parts
        best, *others = shortlist(candidates, plan, parts)
        pool = [best, *(candidate for candidate in others if candidate.label not in self._set_aside)]
        self._inputs = {candidate: self._input(candidate) for candidate in pool}
        rows = np.flatnonzero(parts[plan.part_of])
        rows = stride_sample(rows, MOST_ROWS)
        inputs = np.array([self._inputs[candidate][rows] for candidate in pool])
        units = count_distinct(plan.task.units[plan.rows[rows]])
        truth = plan.truth[rows]
        truth = Truth(truth.y, truth.row_weights * _importance(pool, plan)[plan.part_of[rows]])
        weights = self._best_weights(truth, inputs, units)
        count = min(MOST_MEMBERS, np.count_nonzero(weights >= LEAST_WEIGHT))
        kept = np.argsort(-weights, kind="stable")[:count]
        return [(float(weights[index] / weights[kept].sum()), pool[index]) for index in kept]

    def _input(self, candidate: Candidate) -> np.ndarray:
        if candidate in self._inputs:
            return self._inputs[candidate]
        return self.scorer.guide_input(self.plan.truth.y, candidate.predictions)

    def _best_weights(self, truth: Truth, inputs: np.ndarray, units: int) -> np.ndarray:
        """`inputs` has a row for each candidate, the best first."""
        guide = self.scorer.guide
        y = truth.y
        best_alone = np.eye(len(inputs))[0]
        best_loss = truth.row_weights @ guide.each(y, inputs[0])
        if len(inputs) == 1 or not best_loss > 0:
            return best_alone
        constant = np.full(len(y), y.mean()) if self.scorer.kind == "regression" else np.bincount(y)[y] / len(y)
        unexplained = best_loss / max(truth.row_weights @ guide.each(y, constant), best_loss)
        penalty = (SHRINKAGE + SHRINKAGE_OF_NOISE * unexplained**2) / units
        row_weights = truth.row_weights / best_loss
        # With weights that sum to 1 only differences count, and they keep their precision beside a large offset.
        offsets = inputs - inputs[0]

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            blend = inputs[0] + weights @ offsets
            loss = row_weights @ guide.each(y, blend) + penalty * weights @ weights
            return loss, offsets @ (row_weights * guide.slope(y, blend)) + 2 * penalty * weights

        sums_to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
        bounds = [(0, 1)] * len(inputs)
        found = minimize(objective, best_alone, jac=True, method="SLSQP", bounds=bounds, constraints=sums_to_one)
        return found.x if found.fun <= 1 + penalty else best_alone
