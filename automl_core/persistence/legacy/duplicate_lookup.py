"""The lookup of training rows' targets, which a model of format 2 may hold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl_core.model.row_keys import row_keys
from automl_core.parsing.schema import Encoded


@dataclass(frozen=True)
class DuplicateTargetLookup:
    """The model's own prediction counts as `prior_rows` rows, beside the training rows that equal the new one."""

    keys: np.ndarray  # sorted
    counts: np.ndarray
    sums: np.ndarray  # of the targets, or with a column for each class
    prior_rows: float

    def apply(self, data: Encoded, prediction: np.ndarray) -> np.ndarray:
        keys = row_keys(np.hstack([data.numbers, *data.vectors.values()]))
        for strings in data.strings.values():
            value_keys = pd.util.hash_array(np.array(strings.values, dtype=object), categorize=False)
            keys = pd.util.hash_array(keys + value_keys[strings.positions])
        indices = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        is_known = self.keys[indices] == keys
        matches = indices[is_known]
        totals = self.prior_rows * prediction[is_known] + self.sums[matches]
        prediction = prediction.copy()
        prediction[is_known] = (totals.T / (self.prior_rows + self.counts[matches])).T
        return prediction
