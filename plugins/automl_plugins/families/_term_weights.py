"""What is learned of one term of a kernel, and the chain rule from the rows' positions back to it."""

from dataclasses import dataclass

import numpy as np

from automl_plugins.families._gaussian import Bend, Projection

Arrays = dict[str, np.ndarray]


@dataclass
class TermWeights:
    """`arrays` has `log_share`, `log_scale` and `log_columns`; and may have a `rotation`, less the identity, and a
    bend's `inner`, `bias` and `outer`. The scale is that of the whole space, the bend included."""

    kernel: str
    arrays: Arrays

    def projection(self) -> Projection:
        arrays = self.arrays
        scale = np.exp(arrays["log_scale"])
        projection = Projection(scale * np.exp(arrays["log_columns"]))
        if "rotation" in arrays:
            projection.rotation = arrays["rotation"] + np.eye(len(projection.scales), dtype=scale.dtype)
        if "outer" in arrays:
            projection.bend = Bend(arrays["inner"], arrays["bias"], scale * arrays["outer"])
        return projection

    def slopes(self, X: np.ndarray, by_position: np.ndarray) -> Arrays:
        """From a criterion's slope in each row's position, those in all arrays but the share."""
        projection = self.projection()
        scaled = X * projection.scales
        by_scaled = by_position if projection.rotation is None else by_position @ projection.rotation.T
        by_column = np.einsum("ij,ij->j", scaled, by_scaled)
        slopes = {"log_columns": by_column, "log_scale": by_column.sum(keepdims=True)}
        if projection.rotation is not None:
            slopes["rotation"] = scaled.T @ by_position
        if bend := projection.bend:
            units = bend.units(X)
            by_outer = units.T @ by_position
            by_total = (by_position @ bend.outer.T) * (1 - units**2)
            slopes["log_scale"] += np.vdot(by_outer, bend.outer)
            slopes["outer"] = np.exp(self.arrays["log_scale"]) * by_outer
            slopes["inner"] = X.T @ by_total
            slopes["bias"] = by_total.sum(axis=0)
        return slopes
