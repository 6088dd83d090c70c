"""The score to expect on new rows, from the replay of the choices. docs/estimate.md gives the method."""

import time
from dataclasses import dataclass, replace

import numpy as np

from automl_core.api import Candidate, Estimate
from automl_core.choice.chooser import Choice, Chooser, Predictions
from automl_core.choice.ranking import Ranking
from automl_core.evaluation.plan import finite_mean

# Folds overlap in their training rows, so the bootstrap of out-of-fold losses is too narrow (Bates, Hastie and
# Tibshirani, 2023). benchmarks/coverage_study.py measures what these numbers give.
WIDENING = 1.4  # at 1.25, the interval held in only 93% of the study's draws
# Later rows are one new period, whose own luck adds as much variance as that of the scored periods.
WIDENING_UNDER_TIME = WIDENING * 2**0.5
# The other parts' models trained on the scored part, so its chance patterns still sway a replayed choice. On pure
# noise, the optimism that is left is about this share of what the replay took off the best member's score.
LEFTOVER = 0.6
# The final model has seen more rows than the split models that were scored. Where there is little noise, the loss
# falls by about this share of the added rows' share; where there is much, more rows hardly help.
LEARNING_SLOPE = 0.4
MOST_CONSTANT_CLASSES = 5  # the commonest: a rarer one is no rival as a constant answer


@dataclass(frozen=True)
class Assessment:
    replay: Predictions
    estimate: Estimate
    beats_baseline: bool
    seconds: float


def assess(chooser: Chooser, choice: Choice, is_picked: bool = True) -> Assessment:
    """`is_picked` is false for a given candidate that nobody picked from this leaderboard."""
    start = time.perf_counter()
    ranking = chooser.ranking
    scorer = ranking.scorer
    replay = chooser.replay()
    answers = scorer.answers(replay.values, replay.labels)
    value = _corrected_score(ranking, choice, answers)
    deviations = ranking.noise.deviations(answers)
    estimate = _with_interval(ranking, value, answers, deviations)
    if is_picked and isinstance(chooser.rule, Candidate) and ranking.tied(chooser.rule):
        # It was picked after a look at the leaderboard, so it can claim no more than picking the best can.
        picks_best = Chooser(chooser.problem, ranking, "best")
        estimate = max(estimate, assess(picks_best, picks_best.choose()).estimate, key=lambda e: scorer.sign * e.value)
    return Assessment(replay, estimate, _beats_baseline(ranking, value, deviations), time.perf_counter() - start)


def _is_by_period(ranking: Ranking) -> bool:
    """Pooled over periods, R2 and its like would count the drift between them as explained."""
    return ranking.plan.task.time is not None and ranking.by_folds and not ranking.scorer.row_loss


def _score(ranking: Ranking, answers: np.ndarray) -> float:
    plan = ranking.plan
    scorer = ranking.scorer
    if _is_by_period(ranking):
        return plan.score(scorer, answers)
    # Each part has its own calibration, so rows are compared within a part.
    by_part = finite_mean(scorer.scores(plan.truth, answers, plan.part_of)) if scorer.metric.ranks else np.nan
    return by_part if np.isfinite(by_part) else scorer.score(plan.truth, answers)


def _corrected_score(ranking: Ranking, choice: Choice, answers: np.ndarray) -> float:
    """The replay's score, less the optimism that a replay cannot see."""
    plan = ranking.plan
    scorer = ranking.scorer
    score = _score(ranking, answers)
    if len(plan.splits) == 1 and not plan.shortcut:  # no model trained on a scored row
        return score
    of_members = [_score(ranking, scorer.answers(member.predictions, member.labels)) for _, member in choice.members]
    optimism = max(scorer.sign * (score - own) for own in of_members)
    return float(np.clip(score + scorer.sign * LEFTOVER * max(optimism, 0.0), *scorer.metric.bounds))


def _with_interval(ranking: Ranking, value: float, answers: np.ndarray, deviations: np.ndarray) -> Estimate:
    plan = ranking.plan
    widening = WIDENING if plan.task.time is None else WIDENING_UNDER_TIME
    estimate = ranking.noise.estimate(value, deviations, widening)
    if plan.task.groups is None and plan.task.time is None and not plan.pooled:
        return _with_room_to_learn(ranking, estimate)
    if not _is_by_period(ranking):
        return estimate
    reach = ranking.half_width(plan.fold_scores(ranking.scorer, answers))
    ends = np.clip([min(estimate.low, value - reach), max(estimate.high, value + reach)], *ranking.scorer.metric.bounds)
    return Estimate(estimate.metric, value, *ends.tolist())


def _with_room_to_learn(ranking: Ranking, estimate: Estimate) -> Estimate:
    """The interval, with its better end moved by what the final model may gain from its added rows."""
    sign = ranking.scorer.sign
    bounds = ranking.scorer.metric.bounds
    perfect = bounds[0] if sign > 0 else bounds[1]
    loss = abs(estimate.value - perfect)
    baseline_loss = abs(ranking.baseline.score - perfect)
    if not loss < baseline_loss:  # nothing was learned, or the metric has no perfect score
        return estimate
    gain = LEARNING_SLOPE * (1 - ranking.plan.training_share) * (1 - loss / baseline_loss) * loss
    if sign > 0:
        return replace(estimate, low=max(estimate.low - gain, perfect))
    return replace(estimate, high=min(estimate.high + gain, perfect))


def _beats_baseline(ranking: Ranking, value: float, deviations: np.ndarray) -> bool:
    """Whether the gain over the constant prediction is beyond the noise of the rows."""
    scorer = ranking.scorer
    y = ranking.plan.truth.y
    answers = scorer.answers(ranking.baseline.predictions, ranking.baseline.labels)
    if scorer.metric.needs == "labels":  # it may name whichever class scores best
        commonest = np.argsort(-np.bincount(scorer.positive_last(y)))[:MOST_CONSTANT_CLASSES]
        constants = [np.full(len(y), code) for code in commonest]
        answers = min(constants, key=lambda constant: scorer.sign * _score(ranking, constant))
    baseline_deviations = np.zeros(1) if scorer.metric.ranks else ranking.noise.deviations(answers)
    doubt = WIDENING * ranking.noise.reach(scorer.sign * (baseline_deviations - deviations))[0]
    return bool(scorer.sign * (_score(ranking, answers) - value) > doubt)
