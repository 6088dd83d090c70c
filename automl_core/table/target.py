"""Reading the target, and inferring the task from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl_core.errors import AutoMLError, listed, unknown
from automl_core.parsing.cells import Cells
from automl_core.parsing.text import GAP_WORDS, TRUTH_WORDS, level_name, loose_name
from automl_core.parsing.values import quantity

MAX_CLASSES = 1000
MAX_PROBABILITIES = 20_000_000  # rows times classes: each candidate's held-out predictions take 160 MB as floats
ALWAYS_ALLOWED_CLASSES = 20  # their probabilities take no more memory than the table does
MOST_INFERRED_CLASSES = 10
LARGEST_TARGET = 1e150  # its square is still a float
FEWEST_COUNT_VALUES = 4
LONGEST_SCALE = 5  # values from 1 to this are more likely ratings than counts
# As shares of the commonest value's rows. A few classes are often just uneven, so a short tail must be fainter.
THIN_TAIL = 0.6
FAINT_TAIL = 0.2
FAINT_SHORT_TAIL = 0.05
COUNT_PATTERN = "it holds counts, and held-out rows confirm their order"  # the caller runs that test


@dataclass(frozen=True)
class Target:
    kind: str
    y: np.ndarray  # of the rows that have one
    present: np.ndarray
    classes: np.ndarray | None = None


def infer_task(numbers: np.ndarray) -> tuple[str, str]:
    """The task for a target of numbers, and the reason for it."""
    numbers = numbers[np.isfinite(numbers)]
    count = len(pd.unique(numbers))
    if count == 2:
        return "classification", "it has two values"
    if 2 < count <= min(MOST_INFERRED_CLASSES, len(numbers) / 3) and (numbers == np.round(numbers)).all():
        if _are_counts(numbers):
            return "regression", COUNT_PATTERN
        return "classification", f"it has {count} whole-number values"
    return "regression", f"it has {count:,} numeric values"


def _are_counts(numbers: np.ndarray) -> bool:
    """Counts start at 0, or at 1 if they run past a scale of five, and each is rarer than the last after one peak."""
    values, rows = np.unique(numbers, return_counts=True)
    first = values[0]
    may_be_counts = first == 0 or (first == 1 and len(values) > LONGEST_SCALE)
    if not may_be_counts or len(values) < FEWEST_COUNT_VALUES or values[2] != first + 2:
        return False
    peak = rows.argmax()
    steps = np.diff(rows)
    noise = 2 * np.sqrt(rows[1:] + rows[:-1])
    rises_to_peak = (steps[:peak] > -noise[:peak]).all()
    falls_after = (steps[peak:-1] < noise[peak:-1]).all()  # the last value may stand for "this many or more"
    tail = rows[peak + 1 :] / rows[peak]
    if not (rises_to_peak and falls_after and len(tail) >= 3):
        return False
    faint = FAINT_SHORT_TAIL if len(values) == FEWEST_COUNT_VALUES else FAINT_TAIL
    falls_gradually = (tail < THIN_TAIL).sum() >= 2  # unlike even classes beside one that is rare
    return bool(falls_gradually and tail[-2:].min() <= faint)


def read_values(cells: Cells, numbers: np.ndarray) -> Target:
    if (extreme := np.abs(numbers) > LARGEST_TARGET).any():
        raise cells.error(int(extreme.argmax()), "cannot be scored. Correct that value, or leave it empty.")
    present = ~np.isnan(numbers)
    return _checked(Target("regression", numbers[present], present), cells)


def read_classes(cells: Cells, class_order: tuple[str, ...] | None = None) -> Target:
    """The classes in `class_order` come first, and the others are sorted. It defaults to an ordered Categorical's."""
    positions, values = cells.distinct
    limit = max(min(MAX_CLASSES, MAX_PROBABILITIES // len(cells), int(0.9 * len(cells))), ALWAYS_ALLOWED_CLASSES)
    if len(values) > limit:
        raise AutoMLError(
            f"The target {cells.name!r} has {len(values):,} classes in {len(cells):,} rows, such as "
            f"{listed(values[:3])}. The limit for so many rows is {limit:,}: there may be {MAX_CLASSES:,} classes, "
            f"each with several rows, and {MAX_PROBABILITIES:,} rows times classes. "
            "Merge rare classes, pass a sample of the rows, or set task='regression' if these are numbers."
        )
    names = _class_names(values)
    gaps = gap_labels(names)
    # A class comes back in its commonest spelling.
    by_rows = np.argsort(np.bincount(positions[positions >= 0], minlength=len(values)), kind="stable")
    labels = {names[index]: values[index] for index in by_rows if names[index] not in gaps}
    _refuse_twins(labels, cells.name)
    # Two classes stay sorted, as scikit-learn's scorers assume: their order says nothing.
    if class_order is None and len(labels) > 2 and getattr(cells.dtype, "ordered", False):
        class_order = tuple(map(level_name, cells.dtype.categories.tolist()))
    order = list(dict.fromkeys([*filter(labels.__contains__, class_order or ()), *_sort_classes(labels)]))
    classes = np.fromiter((labels[name] for name in order), dtype=object, count=len(order))
    if {type(label) for label in classes} in ({int}, {float}, {bool}):
        classes = np.array(classes.tolist())
    codes = {name: code for code, name in enumerate(order)}
    y = np.array([*(codes.get(name, -1) for name in names), -1])[positions]
    return _checked(Target("binary" if len(order) == 2 else "multiclass", y[y >= 0], y >= 0, classes), cells)


def _sort_classes(labels: dict[str, Any]) -> list[str]:
    try:
        return sorted(labels, key=labels.__getitem__)
    except TypeError:
        return sorted(labels, key=lambda name: str(labels[name]))


def _class_names(values: list[Any]) -> list[str]:
    """Text that spells a number or a boolean which the column holds too, as "1.0" does 1, gets the same name."""
    typed = {loose_name(level_name(value)): level_name(value) for value in values if not isinstance(value, str)}
    return [typed.get(loose_name(name), name) for name in map(level_name, values)]


def gap_labels(names: list[str]) -> set[str]:
    """The labels that stand for a missing target. Among words, "None" and "-" are classes, and so is "NA"."""
    tokens = {name for name in names if name.casefold() in GAP_WORDS}
    others = {name.lower() for name in names if name not in tokens}
    if all(name in TRUTH_WORDS or ((parts := quantity(name)) and not parts.suffix) for name in others):
        return tokens
    classes = {"none", "-", "nat"} | (set() if others <= {"yes", "no", "y", "n"} else {"na"})
    return {name for name in tokens if name.casefold() not in classes}


def _refuse_twins(labels: dict[str, Any], target: Any) -> None:
    seen: dict[str, Any] = {}
    for name, label in labels.items():
        key = name.casefold() if len(name) > 2 else name  # short codes, such as mW and MW, differ by case
        if (first := seen.setdefault(key, label)) is not label:
            raise AutoMLError(
                f"The target {target!r} holds both {first!r} and {label!r}, which differ only in letter case. "
                "Spell them alike, or, if they are two classes, rename one."
            )


def _checked(target: Target, cells: Cells) -> Target:
    if not len(target.y):
        raise AutoMLError(f"The target {cells.name!r} is empty in every row. Choose another column, or fill it in.")
    if (target.y == target.y[0]).all():
        only = cells.series[target.present].head(1).tolist()[0]
        raise AutoMLError(
            f"The target {cells.name!r} has one {'value' if target.classes is None else 'class'} only, {only!r}, "
            "so there is nothing to learn. Add rows with other values, or choose another column."
        )
    return target


def find_class(label: Any, classes: np.ndarray) -> int:
    """The position of a label, however it is spelled: 1, "1" and 1.0 are one class."""
    names = [level_name(known) for known in classes]
    loose = [loose_name(name) for name in names]
    name = level_name(label)
    if name in names:
        return names.index(name)
    if loose.count(loose_name(name)) == 1:
        return loose.index(loose_name(name))
    raise unknown("class", label, classes.tolist())
