"""Moving a regression's predictions towards a metric that they were not trained on, such as a quantile."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from automl_core.evaluation.plan import Plan
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.model.decision import Correction
from automl_core.model.statistics import stride_sample

MOST_ROWS = 10_000  # two parameters need no more
MOST_EVALUATIONS = 40  # for each parameter
FIRST_STEP = 0.5  # in standard deviations of the errors
PRECISION = 0.003  # in the same units
# A gain is clear if its t statistic over these sets of rows reaches the bar, which chance does about once in 100.
SETS = 10
CLEAR_GAIN = 2.8
MAX_UNAGREED_STEP = 0.2  # in standard deviations of the calmest period's errors
LEAST_SHARE = 0.02  # of the mean target: under a deviance, a prediction near 0 could cost without bound


def fit_correction(
    scorer: Scorer, plan: Plan, rows: np.ndarray, prediction: np.ndarray, cautious: bool, predicts_mean: bool
) -> Correction:
    """A shift, or for a positive loss a factor; and the other too, if that is clearly better.

    `prediction` is for these `rows` among the scored rows. With `cautious`, the first needs a clear gain as well.
    `predicts_mean` is false where the learner was trained on the metric's own loss.
    """
    rows, prediction = stride_sample(rows, MOST_ROWS), stride_sample(prediction, MOST_ROWS)
    truth = plan.truth[rows]
    line = _lines(scorer, truth, prediction)

    def fit_parameters(truth: Truth, prediction: np.ndarray, start: np.ndarray) -> np.ndarray:
        def compute_loss(point: np.ndarray) -> float:
            score = scorer.score(truth, scorer.answers(line(*point)(prediction)))
            return scorer.sign * score if np.isfinite(score) else np.inf

        return _minimise(compute_loss, start) if np.isfinite(compute_loss(start)) else start

    def is_clearly_better(new: Correction, old: Correction, prediction: np.ndarray) -> bool:
        sets = np.arange(len(truth)) % SETS
        after, before = (scorer.scores(truth, scorer.answers(fix(prediction)), sets) for fix in (new, old))
        gains = scorer.sign * (before - after)
        return bool(len(truth) >= SETS and gains.mean() > CLEAR_GAIN * gains.std(ddof=1) / np.sqrt(SETS))

    if plan.task.time is None:
        simple = fit_parameters(truth, prediction, np.zeros(1))
        chosen = line(*simple) if not cautious or is_clearly_better(line(*simple), line(), prediction) else line()
        full = line(*fit_parameters(truth, prediction, np.append(simple, 0.0)))
        return full if is_clearly_better(full, chosen, prediction) else chosen

    periods = [plan.split_of[rows] == split for split in np.unique(plan.split_of[rows])]
    offset = np.zeros(1)
    if predicts_mean:  # from the mean to the metric's optimum, which does not depend on the drift
        centered = _remove_drift(scorer, truth, prediction, periods)
        fitted = fit_parameters(truth, centered, offset)
        offset = fitted if is_clearly_better(line(*fitted), line(), centered) else offset
    by_period = [fit_parameters(truth[period], prediction[period], np.zeros(1)) for period in periods]
    agreed = clip_to_periods(offset, by_period)
    if cautious:
        return line(*agreed)
    # Periods differ by chance too, so a small step towards the optimum of all of them is safe.
    errors = truth.y - prediction
    unit = truth.y.mean() if scorer.guide.positive else errors.std()
    step = MAX_UNAGREED_STEP * min(errors[period].std() for period in periods) / (unit or 1.0)
    return line(*np.clip(fit_parameters(truth, prediction, np.zeros(1)), agreed - step, agreed + step))


def clip_to_periods(default: np.ndarray, by_period: list[np.ndarray]) -> np.ndarray:
    """The parameters nearest to `default` within the range of those that each forward split would choose.

    An error that only some periods show is drift. The final model trains on those periods, so correcting for it would
    count it twice. With fewer than three periods, the two cannot be told apart.
    """
    return default if len(by_period) < 3 else np.clip(default, np.min(by_period, axis=0), np.max(by_period, axis=0))


def _remove_drift(scorer: Scorer, truth: Truth, prediction: np.ndarray, periods: list[np.ndarray]) -> np.ndarray:
    """The prediction, moved to the mean target of each period."""
    centered = prediction.copy()
    for period in periods:
        actual, predicted = (np.average(v[period], weights=truth.row_weights[period]) for v in (truth.y, prediction))
        if scorer.guide.positive and predicted > 0:
            centered[period] *= actual / predicted
        else:
            centered[period] += actual - predicted
    return centered


def _lines(scorer: Scorer, truth: Truth, prediction: np.ndarray) -> Callable[..., Correction]:
    """Corrections by one or two parameters of about unit scale. At 0 they change nothing."""
    error = float(np.std(truth.y - prediction))
    centre = float(prediction.mean())
    mean = float(truth.y.mean())

    def shifted(shift: float = 0.0, stretch: float = 0.0) -> Correction:
        scale = float(np.exp(stretch * min(error / (prediction.std() or 1.0), 1.0)))
        return Correction(scale, float(shift * error + (1 - scale) * centre))

    def scaled(factor: float = 0.0, shrink: float = 0.0) -> Correction:
        share = min(abs(float(shrink)), 1.0)  # of the way to the mean
        scale = float(np.exp(factor))
        return Correction(scale * (1 - share), scale * share * mean, least=LEAST_SHARE * mean)

    return scaled if scorer.guide.positive else shifted


def _minimise(loss: Callable[[np.ndarray], float], start: np.ndarray) -> np.ndarray:
    """By Nelder and Mead, since the user's function has no gradient."""
    simplex = np.vstack([start, start + FIRST_STEP * np.eye(len(start))])
    limits = {"maxfev": MOST_EVALUATIONS * len(start), "xatol": PRECISION, "fatol": np.inf}
    return minimize(loss, start, method="Nelder-Mead", options={"initial_simplex": simplex, **limits}).x
