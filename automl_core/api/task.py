"""What is to be learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from automl_core.api.metric import Loss
from automl_core.parsing.schema import Encoded, RawColumns, Schema
from automl_core.views.screening import are_mostly_idle


@dataclass(frozen=True, eq=False)
class Task:
    """A checked table. Arrays have a value for each row that has a target.

    >>> from automl_core.testing import sample_task
    >>> task = sample_task("multiclass")
    >>> task.n_rows, task.n_features, task.n_classes
    (160, 4, 3)
    """

    kind: str  # "binary", "multiclass" or "regression"
    y: np.ndarray  # values, or positions in `classes`
    classes: np.ndarray | None  # the user's labels; None in a regression
    positive: int  # the position of the class that binary metrics are about
    schema: Schema  # the feature columns and their kinds
    data: Encoded  # the features, as views get them
    raw_columns: RawColumns  # takes from `frame` what a raw view gets
    frame: pd.DataFrame  # the user's rows
    units: np.ndarray  # rows with the same number stay on one side of a split: a group, or copies of a row
    groups: np.ndarray | None = None  # the user's groups, numbered
    time: np.ndarray | None = None  # the rank of each row's timestamp
    weights: np.ndarray | None = None
    present: np.ndarray | None = None  # over the rows that the user gave: which have a target
    metric: str = ""  # its name
    loss: Loss | None = None  # what a regression's learners should minimise, if not squared error
    seed: int = 0

    @property
    def is_classification(self) -> bool:
        return self.classes is not None

    @property
    def is_monotone(self) -> bool:
        """Whether the user constrained any column."""
        return any(column.monotone for column in self.schema.columns)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_features(self) -> int:
        return self.data.numbers.shape[1] + self.data.codes.shape[1]

    @cached_property
    def has_mostly_idle_numbers(self) -> bool:
        """Whether the `screened` view is worth a try."""
        return are_mostly_idle(self.data.numbers, self.y, self.classes)
