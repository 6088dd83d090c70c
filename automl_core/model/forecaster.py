"""A second model, for rows that are later than a date-sorted training table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from automl_core.parsing.schema import Schema


@dataclass(frozen=True)
class Forecaster:
    """`model` was selected on forward splits. Its owner, from shuffled ones, serves the training period."""

    model: Any
    time_schema: Schema
    last_time: float

    @classmethod
    def from_model(cls, model: Any, training_frame: pd.DataFrame) -> Self:
        time_schema = model.blueprint.schema.select_time()
        return cls(model, time_schema, float(np.nanmax(time_schema.transform(training_frame).time)))

    def find_later_rows(self, frame: pd.DataFrame) -> np.ndarray:
        """A mask. A row with no date is not later."""
        time = self.time_schema.transform(frame).time
        assert time is not None
        return time > self.last_time
