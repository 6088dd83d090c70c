"""How much a score would move with other rows: a bootstrap by row, group or block of time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from automl_core.api import Estimate
from automl_core.evaluation.scoring import Scorer, Truth

LEVEL = 0.95
MOST_BLOCKS = 400  # rows are dealt into blocks, which resample as rows would, and far sooner
TIME_BLOCKS = 20  # long enough to hold what neighbouring rows share, and many enough for a standard error
RESAMPLES_OF_MEANS = 1000  # these cost one product of matrices
# Any other metric is called once for each resample, on about so many rows: more where a class is rare.
RESAMPLES = 200
RESAMPLES_OF_A_CANDIDATE = 60  # there may be hundreds of candidates, and this gives a standard error to a tenth
ROWS_IN_A_RESAMPLE = 3000
MOST_ROWS_IN_A_RESAMPLE = 30_000
RARE_ROWS_IN_A_RESAMPLE = 30
FEWEST_BLOCKS_IN_A_RESAMPLE = 10


@dataclass(frozen=True, eq=False)
class Noise:
    """Resamples numbered blocks of rows. All answers meet the same resamples, so their differences are paired."""

    scorer: Scorer
    truth: Truth
    blocks: np.ndarray
    repeats: float = 1.0
    """How many times each row is among these, as under repeated folds."""

    @cached_property
    def count(self) -> int:
        return int(self.blocks.max()) + 1

    @cached_property
    def _class_counts(self) -> np.ndarray:
        """A regression counts as one class."""
        counts = np.array([len(self.truth)]) if self.scorer.kind == "regression" else np.bincount(self.truth.y)
        return counts[counts > 0] / self.repeats

    @cached_property
    def _times_drawn(self) -> np.ndarray:
        """By resample and block."""
        even = np.full(self.count, 1 / self.count)
        return np.random.default_rng(0).multinomial(self.count, even, RESAMPLES_OF_MEANS).astype(float)

    @cached_property
    def _draws(self) -> tuple[list[np.ndarray], float]:
        """Rows for each resample. On a large table m blocks of n are drawn, and deviations shrink by sqrt(m / n)."""
        rarest_share = self._class_counts.min() / self._class_counts.sum()
        rows = np.clip(RARE_ROWS_IN_A_RESAMPLE / rarest_share, ROWS_IN_A_RESAMPLE, MOST_ROWS_IN_A_RESAMPLE)
        size = min(self.count, max(int(self.count * rows / len(self.truth)), FEWEST_BLOCKS_IN_A_RESAMPLE))
        members = np.split(np.argsort(self.blocks, kind="stable"), np.cumsum(np.bincount(self.blocks))[:-1])
        drawn = np.random.default_rng(0).integers(self.count, size=(RESAMPLES, size))
        resamples = [np.concatenate([members[block] for block in blocks]) for blocks in drawn.tolist()]
        return resamples, np.sqrt(size / self.count)

    def deviations(self, answers: np.ndarray, most_calls: int = RESAMPLES) -> np.ndarray:
        """Each resample's score, less the score of all rows."""
        scorer = self.scorer
        whole = scorer.score(self.truth, answers)
        if scorer.row_loss:
            totals, weights = scorer.row_sums(self.truth, answers, self.blocks)
            with np.errstate(invalid="ignore"):
                return scorer.row_loss.finish(self._times_drawn @ totals / (self._times_drawn @ weights)) - whole
        draws, scale = self._draws
        scores = [scorer.score(self.truth[rows], answers[rows]) for rows in draws[:most_calls]]
        return scale * (np.array(scores) - whole)

    @cached_property
    def _evidence(self) -> float:
        """How many independent things a score rests on. Of two classes, it rests on the rows of the rarer."""
        rarest = self._class_counts.min() if self.scorer.kind == "binary" and len(self._class_counts) == 2 else np.inf
        return float(min(self.count, max(rarest, 2)))

    @cached_property
    def _t(self) -> float:
        return float(stats.t.ppf((1 + LEVEL) / 2, self._evidence - 1))

    def _standard_error(self, deviations: np.ndarray) -> float:
        if self.count < 2 or len(deviations) < 2:
            return np.inf
        return float(deviations.std() * np.sqrt(self._evidence / (self._evidence - 1)))

    def reach(self, deviations: np.ndarray) -> tuple[float, float]:
        """How far a 95% interval reaches down and up: Student's, leaning the way that the resamples do."""
        deviations = deviations[np.isfinite(deviations)]
        se = self._standard_error(deviations)
        if not 0 < se < np.inf:
            return se, se
        t = self._t
        skew = np.mean((deviations - deviations.mean()) ** 3) / deviations.std() ** 3
        # Johnson's correction: a few large losses hint at larger ones that the rows happened to miss.
        lean = np.clip(skew * (2 * t**2 + 1) / 6, -t / 2, t / 2)
        return se * (t - lean), se * (t + lean)

    def _reach_of_a_share(self, value: float, deviations: np.ndarray, widening: float) -> tuple[float, float]:
        """Wilson's interval on an effective number of rows (Korn and Graubard, 1998).

        Resamples of a few lucky rows hardly vary, so that number is held to what the classes' sizes allow.
        """
        se = self._standard_error(deviations[np.isfinite(deviations)])
        if np.isinf(se) or np.isnan(value):
            return np.inf, np.inf
        counts = self._class_counts
        most_rows = counts.sum() if self.scorer.row_loss else len(counts) ** 2 / (1 / counts).sum()
        variance = value * (1 - value)
        rows = min(variance / se**2, most_rows) if variance * se > 0 else most_rows
        pull = (widening * self._t) ** 2 / rows
        centre = (value + pull / 2) / (1 + pull)
        half_width = np.sqrt(pull * variance + pull**2 / 4) / (1 + pull)
        return value - (centre - half_width), centre + half_width - value

    def estimate(self, value: float, deviations: np.ndarray, widening: float = 1.0) -> Estimate:
        """The interval of a score, widened by a factor."""
        metric = self.scorer.metric
        if metric.bounds == (0, 1):
            down, up = self._reach_of_a_share(value, deviations, widening)
        else:
            down, up = (widening * side for side in self.reach(deviations))
        low, high = np.clip([value - down, value + up], *metric.bounds)
        return Estimate(metric.name, float(value), float(low), float(high))
