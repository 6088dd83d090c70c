"""Plots of what the model relies on, and of the candidates that people can read. Each docstring is a caption."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from automl_core.analysis.effects import Effect
from automl_core.analysis.readable import Branch, Coefficients, Tree
from automl_core.api import Outcome, figure
from automl_core.report import words
from automl_core.report.canvas import ROW_HEIGHT, Canvas, legend, percentages, plain_numbers, slant
from automl_core.report.names import BLUE, DARK_GREY, FAINT, GREY, ORANGE, PALETTE, short, short_names

MOST_BARS = 15
COEFFICIENT_LETTERS = 36  # a name may hold a class, a column and a level
TITLE_HEIGHT = 0.6  # inches

PANEL_HEIGHT = 1.7  # inches
# A panel's shares of its place in the grid. The rest is for its ticks.
PANEL_WIDTH_SHARE = 0.9
PANEL_HEIGHT_SHARE = 0.56
PANEL_TITLE_SHARE = 0.1
PANEL_LETTERS = 19
LEVEL_LETTERS = 11
SHORT_TICK_LETTERS = 5
NEAR_MIDDLE = 0.15  # of a panel's width
FEW_CLASSES = 4  # more lines in a small panel cannot be told apart

# Shares of a tree's width.
INDENT = 0.04
LETTER_WIDTH = 0.0165
TREE_LETTERS = 57  # on a line, after the deepest indent
CLASS_LETTERS = 14


def importance(canvas: Canvas, outcome: Outcome, table: pd.DataFrame) -> None:
    """How much the score worsens on held-out rows when one column is shuffled, with 95% intervals.
    Grey is not clearly above 0, and similar columns share the credit."""
    shown = table.head(MOST_BARS)
    axes = canvas.rows("What the model relies on", f"worsening of {outcome.estimate.metric}", shown.column.tolist())
    colours = np.where(shown.low > 0, BLUE, GREY)
    axes.barh(range(len(shown)), shown.importance, xerr=(shown.high - shown.importance).fillna(0), color=colours)
    axes.axvline(0, color="k", lw=0.8)


def effects(canvas: Canvas, outcome: Outcome, found: list[Effect]) -> None:
    """The mean prediction for a sample of rows when one column is set to each of its usual values, and the others stay
    as they are. This shows what the model does, and not what causes what."""
    n_columns = min(len(found), 2)
    n_rows = math.ceil(len(found) / n_columns)
    about = words.output_name(outcome)
    frame = canvas.axes(about[0].upper() + about[1:], height=TITLE_HEIGHT + PANEL_HEIGHT * n_rows)
    frame.set_axis_off()
    classes = _followed(outcome, found)
    panels: list[Axes] = []
    for effect, title in zip(found, short_names([each.column for each in found], PANEL_LETTERS), strict=True):
        row, column = divmod(len(panels), n_columns)
        panel = frame.inset_axes(_place(row, column, n_rows, n_columns), sharey=panels[0] if panels else None)
        panel.set_title(title, size=9.5, pad=3)
        panel.tick_params(labelsize=8.5, length=2, pad=2, labelleft=column == 0)
        _draw_effect(panel, outcome, effect, classes)
        panels.append(panel)
    if outcome.kind == "multiclass":
        names = short_names([words.class_name(outcome, code) for code in classes], PANEL_LETTERS)
        legend(frame, panels[0].lines, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, borderaxespad=0)


def _place(row: int, column: int, n_rows: int, n_columns: int) -> tuple[float, float, float, float]:
    """A panel's left, bottom, width and height, as shares of the frame."""
    left = (column + 1 - PANEL_WIDTH_SHARE) / n_columns
    bottom = (n_rows - row - PANEL_TITLE_SHARE - PANEL_HEIGHT_SHARE) / n_rows
    return left, bottom, PANEL_WIDTH_SHARE / n_columns, PANEL_HEIGHT_SHARE / n_rows


def _followed(outcome: Outcome, found: list[Effect]) -> list[int]:
    """The outputs to draw. Of a few classes, all; of many, the one that each column moves most."""
    if outcome.kind == "multiclass" and found[0].outputs.shape[1] <= FEW_CLASSES:
        return list(range(found[0].outputs.shape[1]))
    return sorted({words.most_moved(outcome, effect) for effect in found})


def _draw_effect(axes: Axes, outcome: Outcome, effect: Effect, followed: list[int]) -> None:
    outputs = effect.outputs.reshape(len(effect.names), -1)[:, followed]
    axes.set_prop_cycle(color=PALETTE)
    if effect.positions is None:
        axes.plot(outputs, "o", ms=5)
        names = short_names(effect.names, LEVEL_LETTERS)
        axes.set_xticks(range(len(names)), names)
        axes.set_xlim(-0.5, len(names) - 0.5)
        if len(names) * (1 + max(map(len, names))) > PANEL_LETTERS:
            slant(axes)
    else:
        axes.plot(effect.positions, outputs, ".-", ms=4)
        ticks = _ticks(effect.positions, effect.names)
        names = [effect.names[tick].replace(" ", "\n", 1) for tick in ticks]  # a time goes under its date
        axes.set_xticks(effect.positions[ticks], names)
        axes.get_xticklabels()[0].set_horizontalalignment("left")
        axes.get_xticklabels()[-1].set_horizontalalignment("right")
    plain_numbers(axes.yaxis)
    axes.locator_params(axis="y", nbins=4)
    if outcome.classes is not None:
        percentages(axes.yaxis)
    axes.grid(axis="y", color=FAINT)


def _ticks(positions: np.ndarray, names: list[str]) -> list[int]:
    """Both ends, and a value near the middle if there is one and the names are short."""
    from_middle = np.abs((positions - positions[0]) / np.ptp(positions) - 0.5)
    has_room = from_middle.min() < NEAR_MIDDLE and max(map(len, names)) <= SHORT_TICK_LETTERS
    return [0, int(from_middle.argmin()), len(names) - 1] if has_room else [0, len(names) - 1]


def coefficients(canvas: Canvas, outcome: Outcome, found: Coefficients) -> None:
    """A linear model's largest coefficients. The built-in one scales numbers, so their step is one standard deviation.
    Similar columns share their effect, and can take opposite signs."""
    axes = canvas.rows(
        f"Coefficients of {found.candidate}", f"change in {found.unit}", found.names, COEFFICIENT_LETTERS
    )
    axes.barh(range(len(found.names)), found.values, color=[ORANGE if value < 0 else BLUE for value in found.values])
    axes.axvline(0, color="k", lw=0.8)


def tree(canvas: Canvas, outcome: Outcome, found: Tree) -> None:
    """A single tree: follow the conditions that a row meets. Each line gives its training rows and their prediction;
    a plus marks where the tree goes on."""
    branches = found.branches
    about = "likeliest class" if outcome.kind == "multiclass" else words.output_name(outcome)
    if found.relative:
        about = f"{short(outcome.target, CLASS_LETTERS)} {found.relative} its moving level"
    axes = canvas.axes(f"{found.candidate}: {about}", height=TITLE_HEIGHT + ROW_HEIGHT * (len(branches) + 1))
    axes.set(xlim=(0, 1), ylim=(len(branches) - 0.5, -1.5))
    axes.set_axis_off()
    _draw_stems(axes, branches)
    answers = _answers(outcome, branches)
    answer_letters = max(len("predicts"), *map(len, answers)) + 1
    room = TREE_LETTERS - answer_letters - len(f"{branches[0].rows:,}")
    conditions = short_names([branch.condition for branch in branches], room)

    def write(line: int, left: float, condition: str, rows: str, answer: str, colour: str) -> None:
        axes.text(left, line, condition, va="center", size=9, color=colour)
        axes.text(1 - LETTER_WIDTH * answer_letters, line, rows, ha="right", va="center", size=9, color=colour)
        axes.text(1, line, answer, ha="right", va="center", size=9, color=colour)

    write(-1, 0, "", "rows", "predicts", DARK_GREY)
    for line, branch in enumerate(branches):
        is_end = line + 1 == len(branches) or branches[line + 1].depth <= branch.depth
        condition = f"{conditions[line]} +" if branch.is_cut else conditions[line]
        write(line, INDENT * branch.depth, condition, f"{branch.rows:,}", answers[line], "k" if is_end else DARK_GREY)
        if is_end:
            axes.axhspan(line - 0.45, line + 0.45, xmin=INDENT * branch.depth, color=FAINT, lw=0, zorder=0)


def _draw_stems(axes: Axes, branches: list[Branch]) -> None:
    """From under each branch's parent, down and across to it."""
    last_line_at = {}
    for line, branch in enumerate(branches):
        last_line_at[branch.depth] = line
        if branch.depth:
            across = INDENT * (branch.depth - np.array([0.7, 0.7, 0.2]))
            axes.plot(across, [last_line_at[branch.depth - 1] + 0.45, line, line], color=GREY, lw=0.8)


def _answers(outcome: Outcome, branches: list[Branch]) -> list[str]:
    if outcome.classes is None:
        return [figure(branch.output[0]) for branch in branches]
    if outcome.kind == "binary":  # a threshold other than a half may decide the class
        return [words.percent(branch.output[outcome.positive]) for branch in branches]
    names = short_names(outcome.classes, CLASS_LETTERS)
    return [f"{names[np.argmax(branch.output)]}, {max(branch.output):.0%}" for branch in branches]
