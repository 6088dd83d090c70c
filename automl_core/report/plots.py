"""The plots by name, and which of them a run can draw."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from automl_core.analysis.inspection import Inspection
from automl_core.api import Outcome
from automl_core.report import error_plots, reliance_plots, search_plots
from automl_core.report.canvas import Canvas, style
from automl_core.report.search_plots import Parameter

RELIANCE = "reliance"
ERRORS = "errors"
READABLE = "readable"
SEARCH = "search"


@dataclass(frozen=True)
class Plot:
    """`draw(canvas, outcome)` makes it, and its docstring is the caption.

    A plot that is named after a part of the `Inspection` sets `is_inspected`, and gets that part as well.
    """

    section: str
    draw: Callable[..., None]
    applies: Callable[[Outcome], Any] = lambda outcome: True
    is_inspected: bool = False


def _classifies(outcome: Outcome) -> bool:
    return outcome.classes is not None


def _against(title: str, *names: str) -> Plot:
    parameter = Parameter(title, names)
    return Plot(SEARCH, parameter.draw, parameter.points)


PLOTS = {
    "importance": Plot(RELIANCE, reliance_plots.importance, is_inspected=True),
    "effects": Plot(RELIANCE, reliance_plots.effects, is_inspected=True),
    "subgroups": Plot(ERRORS, error_plots.subgroups, is_inspected=True),
    "confusion": Plot(ERRORS, error_plots.confusion, _classifies),
    "roc": Plot(ERRORS, error_plots.roc, _classifies),
    "calibration": Plot(ERRORS, error_plots.calibration, _classifies),
    "residuals": Plot(ERRORS, error_plots.residuals, lambda outcome: not _classifies(outcome)),
    "tree": Plot(READABLE, reliance_plots.tree, is_inspected=True),
    "coefficients": Plot(READABLE, reliance_plots.coefficients, is_inspected=True),
    "fold_scores": Plot(SEARCH, search_plots.fold_scores, lambda outcome: not outcome.pooled),
    "search": Plot(SEARCH, search_plots.over_time),
    "depth": _against("depth", "max_depth"),
    "min_leaf": _against("min leaf", "min_samples_leaf", "min_child_samples"),
    "learning_rate": _against("learning rate", "learning_rate"),
    "n_estimators": Plot(SEARCH, search_plots.against_size, search_plots.size_curves),
}


def available(outcome: Outcome, parts: Collection[str]) -> list[str]:
    """`parts` are those of the inspection."""
    return [name for name, plot in PLOTS.items() if (name in parts if plot.is_inspected else plot.applies(outcome))]


def draw(name: str, outcome: Outcome, inspect: Callable[[], Inspection], ax: Axes | None = None) -> Figure:
    """`inspect` is called only for a plot that needs it."""
    plot = PLOTS[name]
    parts = [inspect().part(name)] if plot.is_inspected else []
    canvas = Canvas(ax)
    with style():
        plot.draw(canvas, outcome, *parts)
    return canvas.finished()
