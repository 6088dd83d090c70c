"""Reading the `resampling` option, choosing its default, and refusing splits that would flatter a score."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from automl_core.api import Resampling, Split, Task
from automl_core.api.registry import Registry, check_settings
from automl_core.errors import AutoMLError, describe
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.scoring import Scorer

MOST_SCORED_ROWS = 50_000_000
# A rough time for one fit of a default family. Folds are paid for in trials, and the starting points are about 20.
FIXED_SECONDS = 0.15
SECONDS_A_CELL = 1e-6
COLUMNS_OF_OVERHEAD = 10  # a row costs this many columns' worth, however narrow it is
CORE_SECONDS_WITHOUT_BUDGET = 400
FOLDS_BY_FITS = ((160, 8), (100, 5), (0, 4))  # from so many fits in the budget, so many folds
MANY_ROWS = 5000  # from here, more than the usual folds only cost time
USUAL_FOLDS = 5
FEWEST_FOLDS = 3
# With fewer fits in the budget, one holdout and more trials give a better model than folds do.
FITS_FOR_FOLDS = 32
FEWEST_UNITS_FOR_HOLDOUT = 3000
FITS_FOR_ANY_FOLDS = 5  # with fewer, even a table of few units, or one over time, gets a holdout
ROWS_OF_A_RARE_CASE = 6  # a row of the rarer of two classes tells about as much as so many balanced rows
# A holdout is this share of the table, within bounds: enough to rank candidates, and the rest to train on.
HOLDOUT_SHARE = 0.1
HOLDOUT_SHARES = (0.02, 0.2)
LEAST_HELD_UNITS = 1500
MOST_HELD_ROWS = 30_000
# Forward folds test the later half alone: a model of less history says little about one of all of it.
FORWARD_FOLDS = 4
FORWARD_TEST_SIZE = 0.5


def default_resampling(task: Task, core_seconds: float | None) -> dict[str, Any]:
    """More folds where they are cheap. Without a budget, the choice reads the table alone."""
    cells = task.n_rows * (task.n_features + COLUMNS_OF_OVERHEAD) * np.sqrt(max(task.n_classes, 3))
    fits = (core_seconds or CORE_SECONDS_WITHOUT_BUDGET) / (FIXED_SECONDS + SECONDS_A_CELL * cells)
    units = _telling_units(task)
    may_hold_out = fits < FITS_FOR_FOLDS and units > FEWEST_UNITS_FOR_HOLDOUT
    if may_hold_out or (fits < FITS_FOR_ANY_FOLDS and task.n_rows > MANY_ROWS):
        share = min(max(HOLDOUT_SHARE, LEAST_HELD_UNITS / units), MOST_HELD_ROWS / task.n_rows)
        return {"name": "holdout", "test_size": float(np.clip(share, *HOLDOUT_SHARES))}
    if task.time is not None:
        folds = max(min(FORWARD_FOLDS, int(task.time.max())), 1)
        return {"name": "time_series", "folds": folds, "test_size": FORWARD_TEST_SIZE}
    folds = next(count for fewest, count in FOLDS_BY_FITS if fits >= fewest)
    folds = min(folds, int(task.units.max()) + 1, USUAL_FOLDS if task.n_rows > MANY_ROWS else folds)
    if task.kind == "binary":  # each fold should test both classes
        folds = min(folds, max(int(np.bincount(task.y).min()), FEWEST_FOLDS))
    return {"name": "kfold" if task.groups is None else "group_kfold", "folds": folds}


def _telling_units(task: Task) -> int:
    """About how many independent rows the table is worth. Over time, a holdout is one period, however long."""
    if task.time is not None:
        return 1
    units = int(task.units.max()) + 1
    return min(units, ROWS_OF_A_RARE_CASE * int(np.bincount(task.y).min())) if task.kind == "binary" else units


def make_plan(spec: Any, task: Task, scorer: Scorer, registry: Registry) -> Plan:
    resampling, settings = _resolve(spec, registry)
    description = _describe(resampling.name, settings)
    try:
        splits = _bounded(resampling.split(task, **settings))
    except (ValueError, TypeError, IndexError) as error:
        cause = error if isinstance(error, AutoMLError) else f"{describe(error)} Change its settings."
        raise AutoMLError(f"resampling={description} cannot split these {task.n_rows:,} rows. {cause}") from error
    plan = Plan(resampling.name, description, task, splits, resampling.shortcut)
    check_splits(plan)
    # A user's own regression metric is taken to be a mean over rows; R2 and the rest are known not to be.
    compares_rows = not scorer.row_loss and (task.is_classification or scorer.metric.trusts_guide)
    if plan.pooled and plan.shortcut != "out_of_bag" and compares_rows:
        raise AutoMLError(
            f"Leave-one-out cannot score {scorer.metric.name}: one row has no such score, and pooling the rows is "
            "biased against weak models. Use repeated k-fold, resampling={'name': 'kfold', 'repeats': 3}, or a metric "
            "that is a mean over rows, such as log_loss, accuracy or mse."
        )
    return plan


def _describe(name: str, settings: dict[str, Any]) -> str:
    shown = [f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in settings.items()]
    return f"{name} ({', '.join(shown)})" if shown else name


def _bounded(splits: Iterable[Split]) -> list[Split]:
    kept = []
    scored = 0
    for split in splits:
        kept.append(split)
        scored += len(split.test)
        if scored > MOST_SCORED_ROWS:
            raise AutoMLError(f"It would keep over {MOST_SCORED_ROWS:,} predictions a candidate. Use fewer splits.")
    return kept


def _resolve(spec: Any, registry: Registry) -> tuple[Resampling, dict[str, Any]]:
    if isinstance(spec, Resampling):
        return spec, {}
    if hasattr(spec, "split") and not isinstance(spec, str):
        return Resampling(type(spec).__name__, partial(_splits_of_splitter, spec)), {}
    if isinstance(spec, list | tuple) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in spec):
        return Resampling("your splits", partial(_splits_of_pairs, spec)), {}
    settings = {"name": spec} if isinstance(spec, str) else dict(spec) if isinstance(spec, Mapping) else {}
    if not isinstance(settings.get("name"), str):
        raise AutoMLError(
            f"resampling={spec!r:.80} is not valid. Give a name, a mapping with `name`, a splitter, or a list of "
            "(train, test) pairs of row positions."
        )
    resampling = registry.get("resampling", settings.pop("name"))
    check_settings(f"resampling {resampling.name!r}", settings, partial(resampling.split, None))
    return resampling, settings


def _users_rows(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Over the rows that the user gave: which the task holds, and where. One that was left out is at its neighbour."""
    present = np.ones(task.n_rows, bool) if task.present is None else task.present
    return present, np.maximum(np.cumsum(present) - 1, 0)


def _splits_of_splitter(splitter: Any, task: Task) -> Iterator[Split]:
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        splitter.random_state = task.seed
    present, positions = _users_rows(task)
    frame = task.frame if present.all() else task.frame.iloc[positions]
    groups = {} if task.groups is None else {"groups": task.groups[positions]}
    return _splits_of_pairs(splitter.split(frame, task.y[positions], **groups), task)


def _splits_of_pairs(pairs: Iterable[Any], task: Task) -> Iterator[Split]:
    """The pairs count the user's rows, those without a target too."""
    present, positions = _users_rows(task)
    for pair in pairs:
        train, test = (positions[rows][present[rows]] for rows in map(np.asarray, pair))
        # The complement is not kept: leave-one-out would hold n squared positions.
        is_complement = np.array_equal(Split(test).training_rows(task.n_rows), train)
        if len(test):
            yield Split(test, None if is_complement else train)


def check_splits(plan: Plan) -> None:
    task = plan.task
    where = f"resampling={plan.description}"
    if not plan.splits:
        raise AutoMLError(f"{where} gave no split. Change its settings.")
    if plan.shortcut:
        if task.groups is not None or task.time is not None:
            raise AutoMLError(f"{where} cannot respect groups or time. Use group_kfold or time_series.")
        return
    for number, split in enumerate(plan.splits):
        train = split.training_rows(task.n_rows)
        test = split.test
        if not len(train) or not len(test):
            raise AutoMLError(f"{where} leaves split {number} without training or test rows. Use fewer splits.")
        if not all(rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < task.n_rows for rows in (train, test)):
            raise AutoMLError(f"{where} gives rows that are no positions in the table. Yield whole numbers from 0.")
        if np.isin(test, train).any():
            raise AutoMLError(f"{where} tests split {number} on rows that it trains on. Keep the two apart.")
        if task.groups is not None and np.isin(task.groups[test], task.groups[train]).any():
            raise AutoMLError(f"{where} puts a group on both sides of split {number}. Use group_kfold.")
        if task.time is not None and task.time[train].max() >= task.time[test].min():
            raise AutoMLError(f"{where} trains on rows no earlier than its test rows. Use time_series or holdout.")
