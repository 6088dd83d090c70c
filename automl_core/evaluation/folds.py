"""One split's rows in one view. Trials share these through a bounded cache."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from automl_core.api import Fold, Split, Task, View
from automl_core.api.family import takes
from automl_core.evaluation.plan import deal
from automl_core.evaluation.scoring import Truth
from automl_core.evaluation.time_treatments import TREATMENTS, treat
from automl_core.model.level import Level
from automl_core.model.statistics import count_distinct
from automl_core.views.blocks import INNER_FOLDS, Blocks, Supervision

CACHE_BYTES = 400_000_000  # in each worker
BYTES_OF_A_TRANSFORMER = 200_000  # a guess, which bounds the number of tiny folds under leave-one-out
TIME_GROUPS = 4 * INNER_FOLDS  # an estimator's own inner splits keep these runs of time together


@dataclass(frozen=True)
class ViewedFold:
    transformer: Any
    fold: Fold
    level: Level | None = None  # taken out of `fold.y`
    test_levels: np.ndarray | None = None

    def restored(self, prediction: np.ndarray) -> np.ndarray:
        """A prediction for the test rows, with the level put back."""
        if self.level is None or self.test_levels is None:
            return prediction
        return self.level.restore(prediction, self.test_levels)

    @property
    def nbytes(self) -> int:
        """With as much again for what learners derive from the training rows."""
        return 2 * _nbytes(self.fold.X) + _nbytes(self.fold.X_test) + BYTES_OF_A_TRANSFORMER


def _nbytes(table: Any) -> int:
    if isinstance(table, pd.DataFrame):
        return int(table.memory_usage().sum())
    if sparse.issparse(table):
        return 2 * table.data.nbytes  # with its indices
    return getattr(table, "nbytes", 0)


class FoldCache:
    """Drops the least recently used folds once they pass `most_bytes`. Dask's threads may share one."""

    def __init__(self, most_bytes: int = CACHE_BYTES) -> None:
        self.most_bytes = most_bytes
        self.nbytes = 0
        self._folds: OrderedDict[Hashable, ViewedFold] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], ViewedFold]) -> ViewedFold:
        with self._lock:
            if key not in self._folds:
                self._folds[key] = make()
                self.nbytes += self._folds[key].nbytes
            self._folds.move_to_end(key)
            while len(self._folds) > 1 and self.nbytes > self.most_bytes:
                self.nbytes -= self._folds.popitem(last=False)[1].nbytes
            return self._folds[key]


def all_rows(task: Task) -> Split:
    """For a model of all rows. Families predict as they grow, so it tests on two of them."""
    return Split(np.arange(2), np.arange(task.n_rows))


def sampled(task: Task, split: Split, number: int, most_rows: int | None) -> Split:
    train = split.training_rows(task.n_rows)
    if most_rows and most_rows < len(train):
        train = np.sort(np.random.default_rng([task.seed, number]).choice(train, most_rows, replace=False))
    return Split(split.test, train)


def view_input(task: Task, raw: bool, rows: np.ndarray) -> Any:
    return task.raw_columns.transform(task.frame.iloc[rows]) if raw else task.data[rows]


def learn_view(task: Task, view: View, split: Split, blind: bool, time: str | None = None) -> ViewedFold:
    """Learn the view on the split's training rows. When `blind`, it does not get the target."""
    train = split.training_rows(task.n_rows)
    truth = Truth(task.y, task.weights)[train]
    transformer = view.build(task.schema)
    if isinstance(transformer, Blocks) and not transformer.blocks and time is None:  # a baseline copies no numbers
        task = replace(task, data=replace(task.data, numbers=task.data.numbers[:, :0]))
    X = view_input(task, view.raw, train)
    X_test = view_input(task, view.raw, split.test)
    level = None
    if time is not None:
        treated = treat(task, task.data[train] if view.raw else X, truth, TREATMENTS[time])
        X = X if view.raw else treated.data
        truth = treated.truth
        level = treated.level
        if isinstance(transformer, Blocks):
            transformer.set_params(blocks=[*transformer.blocks, *treated.blocks])
    reads_target = not (blind or getattr(transformer, "blind", False))
    if isinstance(transformer, Blocks):
        transformer.set_params(classifies=task.is_classification, seed=task.seed, blind=not reads_target)
    if transformer is not None:
        extras = {}
        if reads_target and takes(transformer.fit_transform, "supervision"):
            inner_folds = deal(task, train, INNER_FOLDS)
            extras["supervision"] = Supervision.of(truth.y, task.classes, inner_folds, task.time is not None)
        X = transformer.fit_transform(X, None if blind else truth.y, **extras)
        X_test = transformer.transform(X_test)
    groups = task.units[train] if task.time is None else deal(task, train, TIME_GROUPS)
    are_groups = not blind and 1 < count_distinct(groups) < len(groups)
    fold = Fold(X, truth.y, truth.weights, groups if are_groups else None, X_test)
    return ViewedFold(transformer, fold, level, level.at(task.data[split.test]) if level else None)
