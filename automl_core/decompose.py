"""Splitting the mean squared error of candidates into variance, and squared bias plus noise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from automl_core.errors import AutoMLError
from automl_core.parsing.frames import as_frame
from automl_core.report.names import BLUE, GREY, ORANGE
from automl_core.run.select import select_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# The parts of the error, in the order in which the plot stacks them.
PART_NAMES = {
    "noise": "noise",
    "bias2": "bias²",
    "bias2_plus_noise": "bias² + noise",
    "variance": "variance",
}
PART_COLOURS = {"noise": GREY, "bias2": ORANGE, "bias2_plus_noise": ORANGE, "variance": BLUE}
MOST_TRIALS = 200  # a grid ends by itself; this only bounds a range


@dataclass(frozen=True)
class BiasVariance:
    """For each candidate: `mse`, `variance` and `bias2_plus_noise`; and with a truth, `bias2` and `noise`.

    >>> BiasVariance(pd.DataFrame({"mse": [3.0], "variance": [1.0], "bias2_plus_noise": [2.0]}, index=["tree"]))
          mse  variance  bias2_plus_noise
    tree  3.0       1.0               2.0
    """

    table: pd.DataFrame

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """A bar for each candidate, with the parts of its error side by side.

        >>> bias_variance(df, "price", ["tree", "bagging"]).plot().savefig("parts.png")  # doctest: +SKIP
        """
        from automl_core.report.canvas import Canvas, legend, style

        parts = ["noise", "bias2", "variance"] if "noise" in self.table else ["bias2_plus_noise", "variance"]
        starts = self.table[parts].cumsum(axis=1) - self.table[parts]
        rows = range(len(self.table))
        canvas = Canvas(ax)
        with style():
            axes = canvas.rows("Where the error comes from", "mean squared error", list(self.table.index))
            bars = [axes.barh(rows, self.table[part], left=starts[part], color=PART_COLOURS[part]) for part in parts]
            legend(axes, bars, [PART_NAMES[part] for part in parts], loc="upper left", bbox_to_anchor=(1, 1))
        return canvas.finished()

    def __repr__(self) -> str:
        return self.table.to_string()


def bias_variance(
    df: Any,
    target: Any,
    families: Any,
    *,
    truth: Callable[[pd.DataFrame], Any] | None = None,
    n_resamples: int = 50,
    **options: Any,
) -> BiasVariance:
    """Fit each candidate on bootstrap samples, and compare its predictions for the rows that they left out.

    `families` and `options` are as in `select_model`; a family with no parameters is taken at its defaults. `truth`
    gives the noiseless target for a frame of rows.

    >>> from automl_core.testing import sample_table
    >>> parts = bias_variance(sample_table("regression"), "y", ["linear", "tree"], n_resamples=10)
    >>> parts.table.variance.idxmax()
    'tree'
    """
    defaults = {"max_trials": MOST_TRIALS, "tracking": False, "progress": False, "task": "regression"}
    needed = {"metric": "mse", "resampling": {"name": "bootstrap", "repeats": n_resamples}, "choose": "best"}
    frame = as_frame(df)
    result = select_model(
        frame.reset_index(drop=True), target, families=_untuned(families), **defaults | options | needed
    )
    outcome = result.outcome
    table = {
        candidate.candidate: _parts(result.predictions(candidate), outcome.weights, frame, truth)
        for candidate in sorted(outcome.candidates, key=lambda candidate: candidate.number)
        if not candidate.is_baseline
    }
    return BiasVariance(pd.DataFrame.from_dict(table, orient="index").rename_axis("candidate"))


def _parts(
    predictions: pd.DataFrame, weights: np.ndarray | None, frame: pd.DataFrame, truth: Callable[..., Any] | None
) -> dict[str, float]:
    """`predictions` are by position in `frame`, and hold a row once for each sample that left it out."""
    by_row = predictions.assign(weight=1.0 if weights is None else weights).groupby(level=0)
    rows = by_row.agg(
        y=("truth", "first"),
        weight=("weight", "first"),
        centre=("prediction", "mean"),
        variance=("prediction", "var"),
        samples=("prediction", "size"),
    ).query("samples >= 2")
    if rows.empty:
        raise AutoMLError("n_resamples is so low that no row is left out twice, so there is no variance. Raise it.")
    # A mean of few predictions still varies, which would pass for bias.
    of_the_mean = rows.variance / rows.samples
    parts = {"variance": rows.variance, "bias2_plus_noise": (rows.centre - rows.y) ** 2 - of_the_mean}
    if truth is not None:
        noiseless = np.asarray(truth(frame.iloc[rows.index]), dtype=float).reshape(len(rows))
        parts |= {"bias2": (rows.centre - noiseless) ** 2 - of_the_mean, "noise": (rows.y - noiseless) ** 2}
    means = {name: float(np.average(values, weights=rows.weight)) for name, values in parts.items()}
    return {"mse": means["variance"] + means["bias2_plus_noise"], **means}


def _untuned(families: Any) -> dict[str, dict[str, Any]]:
    """The `families` option, with no search beyond what it lists."""
    if isinstance(families, str):
        families = [families]
    if isinstance(families, list | tuple):
        families = {item if isinstance(item, str) else repr(item): item for item in families}
    untuned = {}
    for label, value in families.items():
        given = value if isinstance(value, dict) else {"family": label if value is None else value}
        untuned[label] = {"tune": False, **given}
    return untuned
