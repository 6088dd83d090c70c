"""From a trial's fits to its rows of the leaderboard."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl_core.api import Candidate
from automl_core.errors import describe
from automl_core.evaluation.correction import fit_correction
from automl_core.evaluation.fit import Fit
from automl_core.evaluation.growth import StageChoice, choose_stages
from automl_core.evaluation.packing import PackedModel
from automl_core.evaluation.plan import Plan, finite_mean
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.thresholds import best_decision, ranks_at_own_thresholds
from automl_core.model.decision import Correction

SERVED_ROWS = 1000  # the leaderboard's time to predict is for so many


@dataclass(frozen=True)
class SplitFits:
    """One trial's fits by split, which may be the first splits alone. `sizes` are those of their stages."""

    plan: Plan
    fits: dict[int | None, Fit]
    sizes: list[int]

    def _in_order(self) -> list[tuple[int | None, Fit]]:
        return sorted(self.fits.items(), key=lambda pair: pair[0] or 0)

    def choose_stages(self) -> StageChoice:
        return choose_stages([fit.losses for _, fit in self._in_order()], self.plan.importance_of_parts)

    def at_stage(self, stage: int) -> np.ndarray:
        """The predictions. A split that stopped earlier gives its last."""
        return np.concatenate([fit.predictions[_reached(fit, stage)] for _, fit in self._in_order()])

    def at_stages(self, by_part: np.ndarray) -> np.ndarray:
        predictions = self.at_stage(0)
        stage_of_row = by_part[self.plan.part_of]
        for stage in np.unique(by_part):
            predictions[stage_of_row == stage] = self.at_stage(stage)[stage_of_row == stage]
        return predictions

    def models(self, stage: int) -> list[PackedModel]:
        return [
            PackedModel(split, fit.model, self.sizes[_reached(fit, stage)] if fit.grew else None)
            for split, fit in self._in_order()
            if fit.model is not None
        ]

    def facts(self, stage: int, additive: bool) -> dict[str, Any]:
        """A candidate's fields that are no scores. In an `additive` model, the cost of serving follows the size."""
        fits = self.fits.values()
        measured = next(fit for fit in fits if np.isfinite(fit.seconds_a_row))
        share = self.sizes[stage] / self.sizes[len(measured.predictions) - 1] if additive else 1.0
        return {
            "model_bytes": round(share * measured.model_bytes),
            "predict_seconds": share * measured.seconds_a_row * SERVED_ROWS,
            "member_score": measured.member_scores[_reached(measured, stage)] if measured.member_scores else None,
            "complexity": measured.complexity,
            "weighted": all(fit.weighted for fit in fits),
            "cut_short": any(fit.out_of_time for fit in fits),
        }

    def curve(self, problem: Problem, chosen: int) -> dict[int, float]:
        """The score at every other stage, the last and the chosen one: a metric can be slow."""
        grown = max(len(fit.predictions) for fit in self.fits.values())
        stages = sorted({*range(0, grown, 2), min(chosen, grown - 1), grown - 1})
        scorer = problem.scorer
        return {self.sizes[stage]: self.plan.score(scorer, scorer.answers(self.at_stage(stage))) for stage in stages}


def _reached(fit: Fit, stage: int) -> int:
    return min(stage, len(fit.predictions) - 1)


def scored(problem: Problem, candidate: Candidate, predictions: np.ndarray) -> Candidate:
    """The candidate with these out-of-fold predictions and their scores; or failed, if the metric has no value."""
    plan = problem.plan
    scorer = problem.scorer
    if problem.task.loss and not problem.trains_on_loss(candidate.label):
        candidate = replace(candidate, correction=_fit_correction(problem, np.arange(len(plan.rows)), predictions))
        predictions = _corrected(problem, predictions)
    labels = _decided(problem, predictions) if ranks_at_own_thresholds(scorer, plan.truth) else None
    answers = scorer.answers(predictions, labels)
    try:
        pooled_score = scorer.strict_score(plan.truth, answers)
    except Exception as error:
        return replace(candidate, status=f"failed: its {scorer.metric.name} raised {describe(error)}")
    fold_scores = plan.fold_scores(scorer, answers)
    score = pooled_score if plan.pooled else finite_mean(fold_scores)
    if not np.isfinite(score):
        return replace(candidate, status=f"failed: its {scorer.metric.name} is {score}")
    parts_are_splits = np.array_equal(plan.part_of, plan.split_of)
    return replace(
        candidate,
        predictions=predictions,
        labels=labels,
        score=score,
        fold_scores=fold_scores.tolist(),
        part_scores=fold_scores if parts_are_splits else scorer.scores(plan.truth, answers, plan.part_of),
        part_guides=plan.part_guides(scorer, predictions),
    )


def _corrected(problem: Problem, predictions: np.ndarray) -> np.ndarray:
    """Each part's values, by the correction that the other parts ask for."""
    corrected = np.empty_like(predictions)
    for others, own in problem.plan.each_part():
        corrected[own] = _fit_correction(problem, np.flatnonzero(others), predictions)(predictions[own])
    return corrected


def _fit_correction(problem: Problem, rows: np.ndarray, predictions: np.ndarray) -> Correction:
    return fit_correction(problem.scorer, problem.plan, rows, predictions[rows], cautious=True, predicts_mean=True)


def _decided(problem: Problem, predictions: np.ndarray) -> np.ndarray:
    """Each part's classes, by the threshold that scores best on the other parts."""
    labels = np.empty(len(predictions), np.int16)
    for others, own in problem.plan.each_part():
        decision = best_decision(problem.scorer, problem.plan.truth[others], predictions[others])
        labels[own] = decision(predictions[own])
    return labels
