"""How much of the budget to keep for what follows the search."""

import math
import timeit
from collections.abc import Callable

from automl_core.api import Members
from automl_core.choice.noise import RESAMPLES, RESAMPLES_OF_A_CANDIDATE, ROWS_IN_A_RESAMPLE
from automl_core.evaluation.correction import MOST_EVALUATIONS
from automl_core.evaluation.metrics import made_up_answers
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.thresholds import THRESHOLDS, is_tuned
from automl_core.model.statistics import stride_sample

# Measured on the benchmarks' machine. They only need to be about right, since a budget has some slack.
FIXED_SECONDS = 0.05
SPREAD_SECONDS = 0.06  # for a regression's intervals
SECONDS_A_CELL = 2.5e-7  # of the predictions, to blend and calibrate them once for each part
CELLS_OF_A_BLEND = 8  # what blending costs for each row, beside a cell for each class
SECONDS_A_BYTE = 8e-9  # of a compressed model, to unpack it and to log it
SECONDS_A_CANDIDATE = 2e-4
GROUP_FOLDS = 3  # for the score on new groups: the fewest that still train on most groups
BOOTSTRAPS = 3  # of the model, of the baseline, and one to spare
MOST_SCALE = 10  # thresholds and corrections are learned on a sample, which is at most so many of the timed one


class Reserve:
    def __init__(
        self,
        problem: Problem,
        slots: int,
        for_others: Callable[[], float],
        checks_groups: bool = False,
        inspects: bool = False,
    ) -> None:
        """`for_others` gives the seconds that observers and the run folder need."""
        self._plan = plan = problem.plan
        self._group_rounds = math.ceil(min(GROUP_FOLDS, len(plan.splits)) / slots) if checks_groups else 0
        self._for_others = for_others
        self._problem = problem
        self._fits_for_inspection = inspects and plan.pooled  # such a plan keeps no model of a split
        scorer = problem.scorer
        self._fixed = FIXED_SECONDS + SECONDS_A_CELL * len(plan.rows) * (plan.task.n_classes + CELLS_OF_A_BLEND)
        self._fixed += 0.0 if plan.task.is_classification else SPREAD_SECONDS
        self._each = SECONDS_A_CANDIDATE

        # The metric may be the user's, and slow, so it is timed.
        truth = stride_sample(plan.truth, ROWS_IN_A_RESAMPLE)
        answers = made_up_answers(scorer, truth)
        call = min(timeit.repeat(lambda: scorer.score(truth, answers), repeat=3, number=1))
        tries = len(THRESHOLDS) if is_tuned(scorer) else 3 * MOST_EVALUATIONS if problem.corrects else 0
        self._fixed += call * tries * (plan.n_parts + 1) * min(len(plan.rows) / len(truth), MOST_SCALE)
        if not scorer.row_loss:
            self._fixed += BOOTSTRAPS * RESAMPLES * call
        if not (scorer.row_loss or plan.has_spread):  # each standard error is a bootstrap too
            self._each += RESAMPLES_OF_A_CANDIDATE * call

    def seconds(self, n_candidates: int, model_bytes: int, members: Members) -> float:
        """For all but the refits."""
        on_new_groups = sum(
            self._group_rounds * member.fit_seconds / len(self._plan.splits) for _, member in members[:1]
        )
        choosing = self._fixed + self._each * n_candidates + SECONDS_A_BYTE * model_bytes
        for _, member in members if self._fits_for_inspection else ():
            choosing += member.fit_seconds / len(self._problem.splits_of(member.label))
        return choosing + on_new_groups + self._for_others()
