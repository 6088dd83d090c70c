"""The leaderboard: order, standard errors, ties and paired comparisons."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from automl_core.api import BASELINE, PRUNED, Candidate
from automl_core.choice.noise import LEVEL, MOST_BLOCKS, RESAMPLES_OF_A_CANDIDATE, TIME_BLOCKS, Noise
from automl_core.evaluation.plan import FEWEST_PARTS, Plan
from automl_core.evaluation.scoring import Scorer
from automl_core.model.statistics import count_distinct


@dataclass(frozen=True)
class Comparison:
    """The score of `a` less that of `b`, on the same rows, with a 95% interval."""

    a: str
    b: str
    metric: str
    difference: float
    se: float
    low: float
    high: float

    @property
    def tied(self) -> bool:
        return self.low <= 0 <= self.high


class Ranking:
    def __init__(self, plan: Plan, scorer: Scorer, candidates: list[Candidate]) -> None:
        self.plan = plan
        self.scorer = scorer
        candidates = sorted(candidates, key=lambda candidate: candidate.number)
        # Equal scores are common under accuracy or AUC, and the guide loss breaks the tie.
        self.finished = sorted((c for c in candidates if c.ok), key=lambda c: (scorer.sign * c.score, c.guide))
        unfinished = sorted((c for c in candidates if not c.ok), key=lambda c: c.status != PRUNED)
        self.candidates = self.finished + unfinished
        self.best = self.finished[0]
        self.baseline = next(candidate for candidate in self.finished if candidate.label == BASELINE)
        self._scored_folds = int(np.isfinite(self.best.fold_scores).sum())
        self.by_folds = plan.has_spread and self._scored_folds >= FEWEST_PARTS
        self._spreads: dict[Candidate, np.ndarray] = {}

    @cached_property
    def noise(self) -> Noise:
        plan = self.plan
        by_time = plan.task.time is not None and not plan.tests_one_unit
        repeats = len(plan.rows) / count_distinct(plan.rows)
        return Noise(self.scorer, plan.truth, plan.blocks(TIME_BLOCKS if by_time else MOST_BLOCKS), repeats)

    @cached_property
    def _t(self) -> float:
        count = self._scored_folds if self.by_folds else self.noise.count
        return float(stats.t.ppf((1 + LEVEL) / 2, max(count - 1, 1)))

    def _spread(self, candidate: Candidate) -> np.ndarray:
        """Its scores on the splits; or, where there are too few, on resamples of the rows."""
        if self.by_folds:
            return np.array(candidate.fold_scores)
        if candidate not in self._spreads:
            answers = self.scorer.answers(candidate.predictions, candidate.labels)
            self._spreads[candidate] = self.noise.deviations(answers, RESAMPLES_OF_A_CANDIDATE)
        return self._spreads[candidate]

    def _standard_error(self, spread: np.ndarray) -> float:
        spread = spread[np.isfinite(spread)]
        if len(spread) < 2:
            return np.nan
        if not self.by_folds:
            return float(spread.std(ddof=1))
        # Nadeau and Bengio: folds share training rows, so their scores vary less than independent ones would.
        test_rows = len(self.plan.rows) / len(self.plan.splits)
        return float(spread.std(ddof=1) * np.sqrt(1 / len(spread) + test_rows / self.plan.training_rows))

    def half_width(self, spread: np.ndarray) -> float:
        """Of a 95% interval."""
        return self._t * self._standard_error(spread)

    def se(self, candidate: Candidate) -> float:
        return self._standard_error(self._spread(candidate)) if candidate.ok else np.nan

    def compare(self, a: Candidate, b: Candidate) -> Comparison:
        difference = a.score - b.score
        se = self._standard_error(self._spread(a) - self._spread(b))
        interval = difference - self._t * se, difference + self._t * se
        return Comparison(a.candidate, b.candidate, self.scorer.metric.name, difference, se, *interval)

    def tied(self, candidate: Candidate) -> bool:
        if not candidate.ok or candidate is self.best:
            return candidate is self.best
        # Wild scores make a wide interval, which must not excuse a candidate that is worse than a beaten baseline.
        below_baseline = self.scorer.sign * (candidate.score - self.baseline.score) > 0
        if below_baseline and not self.tied(self.baseline):
            return False
        return self.compare(candidate, self.best).tied

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame([self._row(candidate) for candidate in self.candidates])
        if self.plan.truth.weights is not None:
            table["weighted"] = [candidate.weighted for candidate in self.candidates]
        if self.plan.shortcut == "out_of_bag":
            table["member_score"] = np.array([candidate.member_score for candidate in self.candidates], dtype=float)
        return table

    def _row(self, candidate: Candidate) -> dict[str, object]:
        return {
            "candidate": candidate.candidate,
            "label": candidate.label,
            "family": candidate.family,
            "params": dict(candidate.params),
            "score": candidate.score if candidate.ok else np.nan,
            "se": self.se(candidate),
            "tied": self.tied(candidate),
            "fit_seconds": candidate.fit_seconds,
            "status": candidate.status,
            "model_bytes": float(candidate.model_bytes),
            "predict_seconds": candidate.predict_seconds,
        }
