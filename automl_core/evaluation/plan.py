"""The splits that all candidates share, and the layout of their out-of-fold predictions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from automl_core.api import Split, Task
from automl_core.evaluation.scoring import Scorer, Truth

PARTS = 5  # where the splits cannot serve as parts
FEWEST_PARTS = 3  # with two, a choice would be replayed on half of the rows
MOST_PARTS = 10  # each costs one more round of choices
MOST_AVERAGED_SPLITS = 20  # beyond this, split models are too many to hold, and the members are refitted


def deal(task: Task, rows: np.ndarray, count: int, stratify: bool = False) -> np.ndarray:
    """Deal rows into numbered sets that divide no unit, or, where there is a time, into consecutive blocks."""
    if task.time is not None:
        time = task.time[rows]
        earlier_rows = np.searchsorted(np.sort(time), time)
        return np.unique(earlier_rows * count // len(rows), return_inverse=True)[1]
    units, found = pd.factorize(task.units[rows])
    order = np.random.default_rng(task.seed).permutation(len(found))
    if stratify and task.is_classification:
        classes = np.empty(len(found), int)
        classes[units] = task.y[rows]
        order = order[np.argsort(classes[order], kind="stable")]
    return np.argsort(order)[units] % count


@dataclass(frozen=True, eq=False)
class Plan:
    """Predictions are kept for the test rows of each split, one split after another: the scored rows.

    A plan never reads the task's features, so a result that is reopened without its table still has one.
    """

    name: str
    description: str
    task: Task
    splits: list[Split]
    shortcut: str | None

    @cached_property
    def rows(self) -> np.ndarray:
        """For each scored row, its position in the table."""
        return np.concatenate([split.test for split in self.splits])

    @cached_property
    def split_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])

    @cached_property
    def truth(self) -> Truth:
        return Truth(self.task.y, self.task.weights)[self.rows]

    @cached_property
    def pooled(self) -> bool:
        """Whether a score is taken over all rows at once, and not as a mean over splits."""
        return self.shortcut is not None or all(len(split.test) == 1 for split in self.splits)

    @property
    def has_spread(self) -> bool:
        """Whether the splits' scores can give a standard error."""
        return not self.pooled and len(self.splits) >= FEWEST_PARTS

    @cached_property
    def _disjoint(self) -> int:
        """How many of the first splits share no test row."""
        repeated = pd.Series(self.rows).duplicated().to_numpy()
        return int(self.split_of[repeated.argmax()]) if repeated.any() else len(self.splits)

    @cached_property
    def is_kfold(self) -> bool:
        """Whether the first splits are k folds, whose models between them saw every row."""
        covers = np.count_nonzero(self.split_of < self._disjoint) == self.task.n_rows
        return covers and not self.pooled and 2 <= self._disjoint <= MOST_AVERAGED_SPLITS

    @property
    def kept(self) -> range:
        """The splits whose models are kept: the k folds, or else the last."""
        return range(self._disjoint) if self.is_kfold else range(len(self.splits) - 1, len(self.splits))

    @cached_property
    def part_of(self) -> np.ndarray:
        """For each scored row, its part. Parts share no row or unit, so one can be scored on choices made on others."""
        if self.is_kfold and self._disjoint <= MOST_PARTS:
            first_repeat = self.split_of < self._disjoint
            folds = np.empty(self.task.n_rows, int)
            folds[self.rows[first_repeat]] = self.split_of[first_repeat]
            return folds[self.rows]
        if self._disjoint == len(self.splits) and FEWEST_PARTS <= len(self.splits) <= MOST_PARTS:
            return self.split_of
        return self.blocks(PARTS, stratify=True)

    @cached_property
    def n_parts(self) -> int:
        return int(self.part_of.max()) + 1

    def each_part(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each part, masks of the scored rows: those that may choose for it, and its own."""
        masks = [self.part_of == part for part in range(self.n_parts)]
        return [(~own if self.n_parts > 1 else own, own) for own in masks]

    @cached_property
    def tests_one_unit(self) -> bool:
        """Whether all scored rows share one timestamp, or one group."""
        keys = self.task.units if self.task.time is None else self.task.time
        return np.ptp(keys[self.rows]) == 0

    def blocks(self, count: int, stratify: bool = False) -> np.ndarray:
        """The scored rows, dealt by unit or by time; or by row, where they are all of one."""
        by_row = replace(self.task, time=None, units=np.arange(self.task.n_rows))
        return deal(by_row if self.tests_one_unit else self.task, self.rows, count, stratify)

    @cached_property
    def training_share(self) -> float:
        """The mean size of a split's training rows, over that of the table."""
        n_rows = self.task.n_rows
        sizes = [n_rows - len(split.test) if split.train is None else len(split.train) for split in self.splits]
        return float(np.mean(sizes)) / n_rows

    @property
    def training_rows(self) -> float:
        return self.task.n_rows * (1.0 if self.shortcut else self.training_share)

    def span(self, split: int | None) -> slice:
        """Where a split lies among the scored rows. None stands for one fit that scores them all."""
        return slice(None) if split is None else slice(*np.searchsorted(self.split_of, [split, split + 1]))

    def part_guides(self, scorer: Scorer, prediction: np.ndarray, span: slice = slice(None)) -> np.ndarray:
        """The guide loss of a prediction for the rows of `span`, summed within each part."""
        return np.bincount(self.part_of[span], scorer.guide_losses(self.truth[span], prediction), self.n_parts)

    def importance_of_parts(self, losses: np.ndarray) -> np.ndarray:
        """How much each part counts in a choice between options, whose losses by part are the rows of `losses`.

        All count alike, except under time. There later periods say more about the future, and a period that no option
        could foresee must not drown out the rest, so each counts relative to its least loss.
        """
        if self.task.time is None:
            return np.ones(self.n_parts)
        least = losses.min(axis=0)
        importance = np.arange(1, self.n_parts + 1) / np.where(least > 0, least, np.inf)
        return importance / importance.mean() if importance.any() else np.ones(self.n_parts)

    def fold_scores(self, scorer: Scorer, answers: np.ndarray) -> np.ndarray:
        """Answers may end early, and then give the scores of the first splits."""
        span = slice(len(answers))
        return scorer.scores(self.truth[span], answers, self.split_of[span])

    def score(self, scorer: Scorer, answers: np.ndarray) -> float:
        if self.pooled:
            return scorer.score(self.truth, answers)
        return finite_mean(self.fold_scores(scorer, answers))


def finite_mean(scores: np.ndarray) -> float:
    """A set of rows may have no score, as one class has no AUC."""
    return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))
