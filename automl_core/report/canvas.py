"""The look that all plots share. Nothing here touches pyplot or the user's Matplotlib settings."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator

from automl_core.api import figure
from automl_core.model.threads import preserve_warning_filters
from automl_core.report.names import short, short_names

# In inches. At this width, the text is still 10 pixels high on a phone.
WIDTH = 4.6
HEIGHT = 3.2
ROW_HEIGHT = 0.22
MARGIN_HEIGHT = 1.0  # for the title and the axis
TITLE_LETTERS = 46
NAME_LETTERS = 28
TICKS = 5  # with more, amounts such as 100,000 run into each other
TICK_DIGITS = 8  # ticks are round already, and may differ only in a late digit
FINE_LOG_SPAN = 100  # up to this ratio of its ends, a log axis has room for ticks at 2 and 5
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10.5,
    "font.size": 9.5,
    "legend.facecolor": "#f1f4f7",
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "svg.fonttype": "none",  # the browser's fonts cover more scripts than Matplotlib's
    "svg.hashsalt": "automl",  # element ids are otherwise random
    "text.parse_math": False,
}
_style_lock = threading.RLock()  # Matplotlib's settings are process-wide


@contextmanager
def style() -> Iterator[None]:
    with _style_lock, matplotlib.rc_context(STYLE), preserve_warning_filters(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@dataclass
class Canvas:
    """Where a plot goes: on the user's axes, or on a figure of its own."""

    given: Axes | None = None

    def axes(self, title: str, x: str = "", y: str = "", height: float = HEIGHT) -> Axes:
        title = short(title, TITLE_LETTERS)
        if self.given is None:
            self.given = FigureCanvasAgg(Figure(figsize=(WIDTH, height), layout="tight")).figure.add_subplot()
            # From the figure's edge, since long names can leave the axes narrow.
            self.given.figure.suptitle(title, x=0.02, ha="left", weight="bold", size=STYLE["axes.titlesize"])
        else:
            self.given.set_title(title)
        self.given.set(xlabel=short(x, TITLE_LETTERS), ylabel=short(y, TITLE_LETTERS))
        plain_numbers(self.given.xaxis)
        plain_numbers(self.given.yaxis)
        return self.given

    def rows(self, title: str, x: str, names: Sequence[Any], letters: int = NAME_LETTERS) -> Axes:
        """With a named row at each of 0, 1, 2 and so on, from the top down."""
        axes = self.axes(title, x, height=MARGIN_HEIGHT + ROW_HEIGHT * max(len(names), 2))
        axes.set_yticks(range(len(names)), short_names(names, letters))
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=TICKS - 1)
        return axes

    def finished(self) -> Figure:
        assert self.given
        for text in self.given.findobj(Text):  # the user's axes made some before the style held
            text.set_parse_math(False)
        return cast(Figure, self.given.get_figure(root=True))


def _tick(value: float) -> str:
    return figure(round(value, 12) or 0.0, TICK_DIGITS)  # a tick at 0 may be a rounding error away from it


def slant(axes: Axes) -> None:
    """For names along the bottom that would run into each other."""
    for label in axes.get_xticklabels():
        label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")


def plain_numbers(axis: Axis) -> None:
    """11,000, and not 1.1e+04."""
    axis.set_major_locator(MaxNLocator(TICKS, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda value, _: _tick(value))


def percentages(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{_tick(100 * share)}%")


def log_x(axes: Axes) -> None:
    """With plain numbers for ticks: the usual powers of ten would need math text, which is off for users' names."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    plain_numbers(axes.xaxis)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < FINE_LOG_SPAN * low else (1,)))
    axes.minorticks_off()


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[Any], **placing: Any) -> None:
    """Names are passed by hand, since Matplotlib would skip a label that starts with an underscore."""
    axes.legend(handles, short_names(names, TITLE_LETTERS), labelspacing=0.3, **placing)
