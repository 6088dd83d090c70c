"""Ways in which a table can flatter a score: a leaked target, hidden groups and a hidden order."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from automl_core.api import Task
from automl_core.errors import AutoMLError
from automl_core.model.statistics import SAMPLE_ROWS, between_bin_squares, count_distinct
from automl_core.parsing.column_names import named_like_id
from automl_core.parsing.schema import NUMERIC_KINDS
from automl_core.table.useless import is_sorted_target

FEWEST_ROWS = 20  # fewer agree with the target too easily by chance
CHECKED_ROWS = 2000  # a share of the variance is then known to about 0.02
MOST_BINS = 50
MOST_CLASSES = 10
NEARLY_ALONE = {"regression": 0.97, "binary": 0.85, "multiclass": 0.85}  # bins cut across the classes' borders
FEWEST_GROUPS = 10
GROUP_EFFECT = 0.2  # of the target's variance, for a column that looks like an id or comes in runs
LEVEL_EFFECT = 0.6  # for any other category of MANY_LEVELS
MANY_LEVELS = 30
GROUP_ROWS = 100_000  # enough to hold several rows of most groups
NEIGHBOUR_CORRELATION = 0.3  # less would flatter a score by under a tenth of the variance


class Feature(NamedTuple):
    name: Any
    kind: str
    values: np.ndarray  # a category's codes, or numbers; NaN for a gap


def features(task: Task) -> Iterator[Feature]:
    """The columns that have one value a row."""
    for column, codes in zip(task.schema.of_kind("category"), task.data.codes.T, strict=True):
        yield Feature(column.name, "category", np.where(codes == len(column.levels), np.nan, codes))
    position = 0
    for column in task.schema.columns:
        if column.kind in (*NUMERIC_KINDS, "date"):
            yield Feature(column.name, column.kind, task.data.numbers[:, position])
        position += len(column.number_names)


def _sample(task: Task) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(task.n_rows, min(task.n_rows, CHECKED_ROWS), replace=False))


def _relabels(values: np.ndarray, y: np.ndarray, ordered: bool) -> bool:
    """Whether the values are the target under other names; or, if `ordered`, rise or fall with it. `y` is sorted."""
    present = ~np.isnan(values)
    if present.sum() < max(FEWEST_ROWS, len(y) / 2):
        return False
    steps = np.diff(values[present])
    changes = np.diff(y[present]) != 0
    if not changes.any() or not np.array_equal(steps != 0, changes):
        return False
    if ordered:
        return bool((steps >= 0).all() or (steps <= 0).all())
    n_levels = len(pd.unique(values[present]))
    return bool(n_levels == changes.sum() + 1 and n_levels <= present.sum() / 2)


def refuse_copies_of_target(task: Task, target: Any, keep: list[Any]) -> None:
    rows = _sample(task)
    rows = rows[np.argsort(task.y[rows])]
    sampled = task.y[rows]
    for name, kind, values in features(task):
        ordered = kind != "category" and not task.is_classification
        if name in keep:
            continue
        if kind == "number" and (counter := _get_counter_order(values)) is not None:
            # A measure, such as the years from 1975, may rise with the target. A count from 0 or 1 may be its rank.
            if values.min() <= 1 and task.n_features > 1 and is_sorted_target(task.y[counter], task.is_classification):
                raise AutoMLError(
                    f"Column {name!r} counts the rows in the order of the target {target!r}. If it is a row number, it "
                    f"leaks the target: pass ignore=[{name!r}]. If it is a measure, pass keep=[{name!r}]."
                )
            continue
        # The sample only spares work, and shows nothing if it has one class.
        if sampled[0] != sampled[-1] and not _relabels(values[rows], sampled, ordered):
            continue
        by_target = np.argsort(task.y)
        if _relabels(values[by_target], task.y[by_target], ordered):
            raise AutoMLError(
                f"Column {name!r} is a copy or a relabelling of the target {target!r}, so any score would be a leak. "
                f"Leave it out with ignore=[{name!r}], or, if new rows will really have it, pass keep=[{name!r}]."
            )


def _get_counter_order(values: np.ndarray) -> np.ndarray | None:
    """The order that sorts consecutive whole numbers; None for any other values."""
    if len(values) < FEWEST_ROWS or values[0] % 1 or np.ptp(values) != len(values) - 1:
        return None
    order = np.argsort(values)
    return order if (np.diff(values[order]) == 1).all() else None


def groups_span_time(groups: np.ndarray, time: np.ndarray) -> bool:
    """Whether most of the later rows continue a group of the earlier ones, as the series of a panel do."""
    is_late = time > np.median(time)
    return bool(is_late.any() and np.isin(groups[is_late], groups[~is_late]).mean() > 0.5)


def _targets(task: Task, rows: np.ndarray) -> np.ndarray:
    """The commonest classes as flags, or the ranks of values."""
    if task.is_classification:
        return (task.y[rows, None] == np.argsort(-np.bincount(task.y))[:MOST_CLASSES]).astype(float)
    return pd.Series(task.y[rows]).rank().to_numpy()[:, None]


def _explained(bins: np.ndarray, targets: np.ndarray) -> float:
    """The share of the targets' variance that lies between the bins, adjusted for their number."""
    total = targets.var(axis=0).sum() * len(bins)
    spare_rows = len(bins) - count_distinct(bins)
    if total == 0 or spare_rows < len(bins) / 2:
        return 0.0
    return float(1 - (1 - between_bin_squares(bins, targets) / total) * (len(bins) - 1) / spare_rows)


def _codes(values: np.ndarray) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def lone_predictors(task: Task) -> list[Any]:
    """The columns that predict the target nearly alone."""
    if task.n_rows < 2 * FEWEST_ROWS:
        return []
    rows = _sample(task)
    targets = _targets(task, rows)
    n_bins = min(len(rows) // 5, MOST_BINS)
    found = []
    for name, kind, values in features(task):
        sampled = values[rows]
        bins = _codes(sampled)
        if kind != "category" and bins.max() >= n_bins:
            bins = np.searchsorted(np.sort(sampled), sampled) * n_bins // len(rows)
        if _explained(bins, targets) > NEARLY_ALONE[task.kind]:
            found.append(name)
    return found


def suspect_groups(task: Task, besides: list[Any]) -> tuple[Any, np.ndarray | None]:
    """The column that looks most like one of patients or shops, whose rows share much of the target; and its codes."""
    n_rows = min(task.n_rows, GROUP_ROWS)  # the first, as a sample would break up the groups
    targets = _targets(task, np.arange(n_rows))
    suspects = [
        (named_like_id(feature.name), effect, feature)
        for feature in features(task)
        if feature.name not in besides and (effect := _group_effect(feature, targets))
    ]
    if not suspects:
        return None, None
    # What is named like an id comes before what merely goes with one, such as a patient's age.
    name, _, values = max(suspects, key=lambda suspect: suspect[:2])[2]
    return name, _codes(values)


def _group_effect(feature: Feature, targets: np.ndarray) -> float | None:
    """The share of the target that a column's values explain, if they look like groups."""
    values = feature.values[: len(targets)]
    n_runs = np.count_nonzero(values[1:] != values[:-1]) + 1
    has_long_runs = n_runs < len(values) / 3
    is_named = named_like_id(feature.name)
    if feature.kind == "date" or not (feature.kind == "category" or is_named or has_long_runs):
        return None
    codes = _codes(values)
    n_groups = codes.max() + 1
    if n_groups >= FEWEST_GROUPS and (is_named or (has_long_runs and n_runs < 2 * n_groups)):
        least = GROUP_EFFECT
    elif n_groups > MANY_LEVELS and feature.kind == "category":
        least = LEVEL_EFFECT
    else:
        return None
    effect = _explained(codes, targets)
    return effect if effect > least else None


def neighbour_correlation(task: Task) -> float | None:
    """Between the targets of neighbouring rows, if it is large and more than chance gives."""
    rows = np.arange(min(task.n_rows, SAMPLE_ROWS))
    is_sorted_by_class = task.is_classification and np.count_nonzero(np.diff(task.y)) < task.n_classes
    targets = _targets(task, rows)
    centred = targets - targets.mean(axis=0)
    if is_sorted_by_class or len(rows) < 2 * FEWEST_ROWS or not centred.any():
        return None
    correlation = float((centred[1:] * centred[:-1]).sum() / (centred**2).sum())
    return correlation if correlation > max(NEIGHBOUR_CORRELATION, 4 / np.sqrt(len(rows))) else None
