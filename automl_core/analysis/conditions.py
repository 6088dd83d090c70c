"""A tree's splits in words, and in the units of the user's columns even where the view has rescaled those."""

import numpy as np
from sklearn.pipeline import Pipeline

from automl_core.analysis.bands import written
from automl_core.api import Task
from automl_core.evaluation.folds import view_input
from automl_core.model.member import Member
from automl_core.parsing.columns.base import Column
from automl_core.parsing.columns.date import DateColumn
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.dates import DAYS_A_YEAR, SECONDS_A_DAY

MATCHED_ROWS = 1000  # on which a view's columns are matched with the user's
# How views name a flag after its column, and the words for its opposite.
NEGATIONS = {" is ": " is not ", " has '": " lacks '"}

Sides = tuple[str, str]  # the conditions of the rows at or below a threshold, and of those above it


class Conditions:
    def __init__(self, task: Task, member: Member, names: list[str]) -> None:
        """`names` are those of the columns that the tree reads."""
        self.schema = task.schema
        self.number_names = task.schema.number_names
        self.names = names
        rows = np.random.default_rng(0).permutation(task.n_rows)[:MATCHED_ROWS]
        self.data = task.data[rows]
        self.all_numbers = task.data.numbers
        # What a pipeline's own steps make of a column is unknown, so its splits keep their units.
        is_plain = not member.raw and not isinstance(member.estimator, Pipeline)
        self.viewed = member.viewed(view_input(task, member.raw, rows)) if is_plain else None

    def of(self, feature: int, threshold: float) -> Sides:
        name = self.names[feature]
        sides = None
        if self.viewed is not None:
            viewed = self.viewed[:, feature]
            sides = self._of_number(name, viewed, threshold) or self._of_time(name, viewed, threshold)
            sides = sides or self._of_flag(name, viewed)
        return sides or _compared(NumberColumn(name), threshold)

    def _of_number(self, name: str, viewed: np.ndarray, threshold: float) -> Sides | None:
        name = name.removesuffix(" (rescaled)")
        if name not in self.number_names:
            return None
        index = self.number_names.index(name)
        threshold = _in_units_of(self.data.numbers[:, index], viewed, threshold)
        numbers = self.all_numbers[:, index]  # a sample can miss the values that are not 0 or 1, or not integers
        numbers = numbers[np.isfinite(numbers)]
        columns = {str(column.name): column for column in self.schema.columns}
        source = columns.get(name.removesuffix(" (year)"))
        if source and source.kind == "date":
            return _dated(source.name, (threshold - 1970) * DAYS_A_YEAR)
        column = columns.get(name, NumberColumn(name))
        if np.isin(numbers, (0, 1)).all():
            return f"{name} is {written(column, 0)}", f"{name} is {written(column, 1)}"
        return _compared(column, threshold if (numbers % 1).any() else np.floor(threshold))

    def _of_time(self, name: str, viewed: np.ndarray, threshold: float) -> Sides | None:
        timeline = self.schema.time
        if timeline is None or self.data.time is None or not name.endswith(" (place in time)"):
            return None
        place = _in_units_of(self.data.time, viewed, threshold)
        first = timeline.names[0]
        return _dated(first, place) if timeline.in_days else _compared(NumberColumn(first), place)

    def _of_flag(self, name: str, viewed: np.ndarray) -> Sides | None:
        for column in self.schema.columns if np.isin(viewed, (0, 1)).all() else ():
            for verb, negated in NEGATIONS.items():
                if name.startswith(start := f"{column.name}{verb}"):
                    return f"{column.name}{negated}{name.removeprefix(start)}", name
        return None


def _in_units_of(values: np.ndarray, viewed: np.ndarray, threshold: float) -> float:
    """A view keeps the order of a column's values, so the two can be matched by it."""
    known = np.isfinite(values)
    if np.allclose(viewed[known], values[known]):
        return threshold
    return float(np.interp(threshold, np.sort(viewed[known]), np.sort(values[known])))


def _dated(name: object, days_since_1970: float) -> Sides:
    date = written(DateColumn(name), np.ceil(days_since_1970) * SECONDS_A_DAY)
    return f"{name} is before {date}", f"{name} is {date} or later"


def _compared(column: Column, threshold: float) -> Sides:
    value = written(column, threshold)
    return f"{column.name} is at most {value}", f"{column.name} is over {value}"
