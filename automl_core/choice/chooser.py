"""Making every choice that follows the search, and replaying them all on rows that did not make them."""

from dataclasses import dataclass, field

import numpy as np

from automl_core.api import Candidate, Members
from automl_core.api.family import TIME
from automl_core.choice.blend import Blender, blended
from automl_core.choice.calibration import fit_calibration
from automl_core.choice.complexity import find_simplest
from automl_core.choice.ranking import Ranking
from automl_core.evaluation.correction import fit_correction
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.thresholds import best_decision, is_tuned
from automl_core.model.decision import Calibration, Correction, Decision

RULES = ("blend", "best", "simplest")
Rule = str | Candidate  # one of RULES, or the one candidate to take


@dataclass(frozen=True)
class Predictions:
    """For scored rows: values or probabilities, and with classes the predicted ones."""

    values: np.ndarray
    labels: np.ndarray | None = None


@dataclass(frozen=True)
class Choice:
    members: Members
    calibration: Calibration = field(default_factory=Calibration)
    decision: Decision = field(default_factory=Decision)
    correction: Correction = field(default_factory=Correction)

    def predict(self, rows: np.ndarray | slice = slice(None)) -> Predictions:
        values = blended(self.members, rows)
        if values.ndim == 1:
            return Predictions(self.correction(values))
        probabilities = self.calibration(values)
        return Predictions(probabilities, self.decision(probabilities))

    def __str__(self) -> str:
        if len(self.members) == 1:
            return self.members[0][1].candidate
        return "blend of " + ", ".join(f"{weight:.0%} {candidate.candidate}" for weight, candidate in self.members)


def fit_postprocessing(problem: Problem, members: Members, rows: np.ndarray, is_blend: bool) -> Choice:
    """The correction, or the calibration and the decision rule, that the members need on these scored rows."""
    plan, scorer = problem.plan, problem.scorer
    prediction = blended(members, rows)
    if scorer.kind == "regression":
        if not problem.corrects:
            return Choice(members)
        predicts_mean = scorer.metric.loss is None
        correction = fit_correction(scorer, plan, rows, prediction, predicts_mean or not is_blend, predicts_mean)
        return Choice(members, correction=correction)
    truth = plan.truth[rows]
    periods = None if plan.task.time is None else plan.split_of[rows]
    calibration = fit_calibration(truth, prediction, cautious=len(members) == 1, periods=periods)
    if is_tuned(scorer) and scorer.metric.threshold is not None:  # no search can beat it on calibrated rows
        return Choice(members, calibration, Decision(scorer.decision.positive, scorer.metric.threshold))
    return Choice(members, calibration, best_decision(scorer, truth, calibration(prediction)))


class Chooser:
    def __init__(self, problem: Problem, ranking: Ranking, rule: Rule) -> None:
        self.problem = problem
        self.ranking = ranking
        self.rule = rule
        self.plan = problem.plan
        self.scorer = problem.scorer
        self._blender = Blender(problem)
        self._all_parts = np.ones(self.plan.n_parts, bool)

    def choose(self, parts: np.ndarray | None = None) -> Choice:
        """All the choices, made on the given parts alone; by default on all."""
        parts = self._all_parts if parts is None else parts
        rows = np.flatnonzero(parts[self.plan.part_of])
        return fit_postprocessing(self.problem, self._members(parts, rows), rows, is_blend=self.rule == "blend")

    def replay(self) -> Predictions:
        """Each scored row's prediction, by choices that were made without its part."""
        plan = self.plan
        values = np.empty_like(self.ranking.best.predictions)
        labels = np.zeros(len(plan.rows), int) if plan.task.is_classification else None
        for part in range(plan.n_parts):
            others = np.arange(plan.n_parts) != part
            own = np.flatnonzero(plan.part_of == part)
            predicted = self.choose(others if others.any() else None).predict(own)
            values[own] = predicted.values
            if labels is not None:
                labels[own] = predicted.labels
        return Predictions(values, labels)

    def _members(self, parts: np.ndarray, rows: np.ndarray) -> Members:
        if isinstance(self.rule, Candidate):
            return [(1.0, self.rule)]
        if self.rule != "blend":
            return [(1.0, self.simplest(parts) if self.rule == "simplest" else self._best(parts))]
        blend = self._blender.blend(self._list_blendable(), parts)
        if self.scorer.metric.trusts_guide or self.scorer.metric.loss:
            return blend
        return min(blend, [(1.0, self._best(parts))], key=lambda members: self._loss(members, rows))

    def _list_blendable(self) -> list[Candidate]:
        """A baseline only dilutes what the features say. The naive forecast stays if no other candidate includes it."""
        searched = [candidate for candidate in self.ranking.finished if not candidate.is_baseline]
        strategies = {None, *(candidate.params.get(TIME) for candidate in searched)}
        return [c for c in self.ranking.finished if not c.is_baseline or c.params.get(TIME) not in strategies]

    def _loss(self, members: Members, rows: np.ndarray) -> float:
        """Under the user's metric, at the threshold or the correction that it would get."""
        predicted = fit_postprocessing(self.problem, members, rows, is_blend=False).predict(rows)
        answers = self.scorer.answers(predicted.values, predicted.labels)
        return self.scorer.sign * self.scorer.score(self.plan.truth[rows], answers)

    def _losses(self, parts: np.ndarray) -> dict[Candidate, float]:
        """Of the finished candidates on the given parts, best first."""
        finished = self.ranking.finished
        scores = np.array([candidate.score for candidate in finished])
        if not parts.all():
            scored_parts = max(np.isfinite(self.ranking.best.part_scores[parts]).sum(), 1)
            scores = np.nansum([candidate.part_scores[parts] for candidate in finished], axis=1) / scored_parts
        losses = self.scorer.sign * scores
        guides = [candidate.part_guides[parts].sum() for candidate in finished]
        return {finished[index]: losses[index] for index in np.lexsort((guides, losses))}

    def _best(self, parts: np.ndarray) -> Candidate:
        return next(iter(self._losses(parts)))

    def simplest(self, parts: np.ndarray | None = None) -> Candidate:
        """The simplest candidate within one standard error of the best: Breiman's rule."""
        return find_simplest(self.find_near_best(parts), self.problem.specs)

    def find_near_best(self, parts: np.ndarray | None = None) -> list[Candidate]:
        """The candidates within one standard error of the best, best first."""
        losses = self._losses(self._all_parts if parts is None else parts)
        best = next(iter(losses))
        limit = losses[best] + np.nan_to_num(self.ranking.se(best))
        return [candidate for candidate in losses if losses[candidate] <= limit]
