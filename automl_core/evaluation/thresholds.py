"""Choosing how probabilities become classes, for a metric of predicted classes."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from automl_core.evaluation.metrics import PerRow, UsersFunction
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.model.decision import Decision
from automl_core.model.statistics import stride_sample

THRESHOLDS = expit(np.arange(-35, 21) / 5)  # from 0.001 to 0.98: even steps in log odds reach a rare class's
BOOST_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)  # of one over a class's share: from no boost to even shares
SMOOTHING = {"binary": 1.0, "multiclass": 0.5}  # in steps of those grids, so that a lucky notch does not win
FINE_THRESHOLDS = 200  # a constraint needs steps of about half a percent of the positives
MARGIN = 0.5  # standard errors by which a constraint must be met, so that it holds on new rows more often than not
MOST_ROWS = 30_000  # more do not move the choice
RARE = 0.4  # of an even share: below it, a threshold of 0.5 scores good candidates as 0
LOPSIDED = 2.0  # from this ratio of a miss's cost to a false alarm's, or the reverse, 0.5 misranks candidates

# A confusion matrix as four rows, to be weighted by its counts: true negatives, false alarms, misses and hits.
CELL_TRUTH = np.array([0, 0, 1, 1])
CELL_LABELS = np.array([0, 1, 0, 1])


def is_tuned(scorer: Scorer) -> bool:
    metric = scorer.metric
    return metric.needs == "labels" and metric.tune_threshold and scorer.decision.threshold is None


def ranks_at_own_thresholds(scorer: Scorer, truth: Truth) -> bool:
    """Whether each candidate is scored at its own best threshold, because 0.5 would be far from it."""
    if not is_tuned(scorer):
        return False
    if scorer.metric.shortfall or scorer.metric.threshold is not None:
        return True
    counts = np.bincount(truth.y, minlength=scorer.n_classes)
    if scorer.kind == "binary" and isinstance(scorer.function, UsersFunction | PerRow) and _is_lopsided(scorer):
        return True
    return not scorer.row_loss and bool(counts.min() < RARE * counts.mean())


def _is_lopsided(scorer: Scorer) -> bool:
    """Whether the metric minds one kind of mistake much more, on a table with even classes."""
    usual = np.array([80.0, 20, 20, 80])
    with_false_alarm = usual + np.array([-1, 1, 0, 0])
    with_miss = usual + np.array([0, 0, 1, -1])
    base, *worse = (_score_counts(scorer, counts) for counts in (usual, with_false_alarm, with_miss))
    smaller, larger = np.sort(np.abs(np.subtract(worse, base)))
    return bool(larger >= LOPSIDED * smaller * (1 - 1e-9))


def best_decision(scorer: Scorer, truth: Truth, probabilities: np.ndarray) -> Decision:
    """The threshold, or with many classes the boost for the rare ones, that scores best on these rows."""
    if not is_tuned(scorer):
        return scorer.decision
    rows = stride_sample(np.arange(len(truth)), MOST_ROWS)
    if scorer.kind == "multiclass":
        return _best_boost(scorer, truth[rows], probabilities[rows])
    choose = _threshold_under_constraint if scorer.metric.shortfall else _best_threshold
    positive = scorer.decision.positive
    return Decision(positive, choose(scorer, truth[rows], probabilities[rows, positive]))


def _best_boost(scorer: Scorer, truth: Truth, probabilities: np.ndarray) -> Decision:
    shares = np.bincount(truth.y, truth.weights, scorer.n_classes)
    shares = np.where(shares > 0, shares, shares.max())
    decisions = [Decision(boost=tuple(shares**-power)) for power in BOOST_POWERS]
    scores = [scorer.score(truth, decision(probabilities)) for decision in decisions]
    return decisions[_best_after_smoothing(scorer, scores)[0]]


def _best_threshold(scorer: Scorer, truth: Truth, probability: np.ndarray) -> float:
    scores = [_score_counts(scorer, counts) for counts in _confusions(scorer, truth, probability, THRESHOLDS)]
    equals = THRESHOLDS[_best_after_smoothing(scorer, scores)]
    return float(equals[np.abs(equals - 0.5).argmin()])


def _best_after_smoothing(scorer: Scorer, scores: list[float]) -> np.ndarray:
    """The positions of the best scores. One that is NaN counts as the worst."""
    losses = scorer.sign * np.array(scores)
    losses = np.nan_to_num(losses, nan=max(losses[np.isfinite(losses)], default=0.0))
    smooth = gaussian_filter1d(losses, SMOOTHING[scorer.kind], mode="nearest")
    return np.flatnonzero(np.isclose(smooth, smooth.min(), rtol=1e-12))


def _threshold_under_constraint(scorer: Scorer, truth: Truth, probability: np.ndarray) -> float:
    """The best of the thresholds that meet the constraint; if none does, the one that comes nearest."""
    assert scorer.metric.shortfall
    of_positives = probability[truth.y == scorer.decision.positive]
    if not len(of_positives):
        return 0.5
    levels = np.linspace(0, 1, FINE_THRESHOLDS)
    # A constant differs a little from one split to the next, so the lowest threshold takes every row.
    thresholds = np.unique([np.finfo(float).tiny, *np.quantile(of_positives, levels, method="lower")])
    confusions = _confusions(scorer, truth, probability, thresholds)
    cautious = confusions + MARGIN * np.sqrt(confusions) * (CELL_TRUTH != CELL_LABELS)
    shortfalls = [scorer.metric.shortfall(CELL_TRUTH, CELL_LABELS, counts) for counts in cautious]
    losses = [scorer.sign * _score_counts(scorer, counts) for counts in confusions]
    return float(thresholds[np.lexsort((losses, shortfalls))[0]])


def _confusions(scorer: Scorer, truth: Truth, probability: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """For each threshold, the weight in each cell of the confusion matrix."""
    reached = np.searchsorted(thresholds, probability, side="right")
    is_positive = truth.y == scorer.decision.positive
    cells = []
    for rows in (~is_positive, is_positive):
        below = np.cumsum(np.bincount(reached[rows], truth.row_weights[rows], len(thresholds) + 1))
        cells += [below[:-1], below[-1] - below[:-1]]
    return np.column_stack(cells)


def _score_counts(scorer: Scorer, counts: np.ndarray) -> float:
    return scorer.score(Truth(scorer.positive_last(CELL_TRUTH), counts), CELL_LABELS)
