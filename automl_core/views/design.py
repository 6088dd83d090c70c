"""A sparse matrix of several parts, and ridge fits on it.

scikit-learn's Ridge takes one penalty and one fold at a time. It also needs a matrix row for each of the table's,
where a part has one for each distinct value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from automl_core.model.statistics import stride_sample

TOLERANCE = 1e-5  # of the squared gradient, against its first value
TINY = np.float32(1e-20)  # keeps a divisor from being 0


@dataclass
class Part:
    """Row i has the features `matrix[positions[i]]`, of squared length about 1.

    If the features are the terms of strings, `common` marks those that many strings hold.
    """

    positions: np.ndarray
    matrix: Any
    common: np.ndarray | None = None

    @classmethod
    def of_levels(cls, positions: np.ndarray, count: int) -> Part:
        """A feature for each of `count` levels. Position -1 has none."""
        return cls(positions % (count + 1), sparse.eye_array(count + 1, count, dtype=np.float32, format="csr"))

    def sample(self, most: int) -> Part:
        """For a stride sample of the rows."""
        rows = stride_sample(self.positions, most)
        if len(rows) == len(self.positions):
            return self
        values, positions = np.unique(rows, return_inverse=True)
        return Part(positions, self.matrix[values], self.common)


class Design:
    """The parts side by side, as a matrix that is never written out."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self.matrices = [part.matrix for part in parts]
        self.transposed = [matrix.T for matrix in self.matrices]
        self.widths = [matrix.shape[1] for matrix in self.matrices]
        self.feature_cuts = np.cumsum(self.widths)[:-1]
        value_starts = np.cumsum([0, *(matrix.shape[0] for matrix in self.matrices)])
        self.value_cuts = value_starts[1:-1]
        held = np.column_stack([part.positions for part in parts]) + value_starts[:-1]
        layout = (np.ones(held.size, np.float32), held.ravel(), np.arange(len(held) + 1) * len(parts))
        self.holds = sparse.csr_array(layout, shape=(len(held), value_starts[-1]))  # which values each row holds
        counts = self.sums_by_value(np.ones(len(held), np.float32))
        self.squares = np.concatenate([(m * m).T @ count for m, count in zip(self.matrices, counts, strict=True)])

    def by_part(self, of_features: np.ndarray) -> list[np.ndarray]:
        return np.split(of_features, self.feature_cuts)

    def sums_by_value(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each part, the sum of the rows that hold each of its values."""
        return np.split(self.holds.T @ rows, self.value_cuts)

    def by_value(self, weights: np.ndarray) -> list[np.ndarray]:
        """For each part, what each of its values adds to the prediction."""
        return [m @ own for m, own in zip(self.matrices, self.by_part(weights), strict=True)]

    def times(self, weights: np.ndarray) -> np.ndarray:
        return self.holds @ np.concatenate(self.by_value(weights))

    def transposed_times(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([m @ sums for m, sums in zip(self.transposed, self.sums_by_value(rows), strict=True)])

    def solve(self, targets: np.ndarray, used: Any, penalties: np.ndarray, steps: int) -> np.ndarray:
        """A ridge fit of each column of `targets`, on the rows that `used` marks for it, by conjugate gradients."""
        # Halfway to Jacobi's preconditioner, which speeds up levels but slows down n-grams.
        preconditioner = 1 / (np.sqrt(self.squares)[:, None] + penalties)
        residual = self.transposed_times(targets * used)
        weights = np.zeros_like(residual)
        direction = residual * preconditioner
        size = first_size = column_dots(residual, direction)
        for _ in range(steps):
            predicted = self.times(direction)
            predicted *= used
            curvature = self.transposed_times(predicted)
            curvature += penalties * direction
            length = size / column_dots(direction, curvature)
            weights += length * direction
            residual -= length * curvature
            steepest = residual * preconditioner
            last_size = size
            size = column_dots(residual, steepest)
            if (size <= TOLERANCE * first_size + 2 * TINY).all():
                break
            direction *= size / last_size
            direction += steepest
        return weights


def column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Column by column; and never 0, since they are divided by."""
    return np.einsum("ij,ij->j", left, right) + TINY
