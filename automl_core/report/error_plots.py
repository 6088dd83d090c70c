"""Plots of the model's out-of-fold errors. Each docstring is the plot's caption."""

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, roc_curve

from automl_core.analysis.mistakes import Mistakes
from automl_core.api import Outcome
from automl_core.report import words
from automl_core.report.canvas import HEIGHT, WIDTH, Canvas, legend, percentages, slant
from automl_core.report.names import BLUE, GREY, ORANGE, PALETTE, short, short_names

MOST_CLASSES = 10  # their counts still fit the cells
FEW_CLASSES = 4  # their names fit side by side
CLASS_LETTERS = 16
DARK_CELL = 0.55  # from this share, white text reads better
MOST_CURVES = 6
ROWS_A_BIN = 30  # a share of fewer says little
BINS = (3, 10)
MOST_POINTS = 1500  # more only make the page heavy
MOST_SUBGROUPS = 10
COLUMN_LETTERS = 15
VALUE_LETTERS = 24  # a range of dates fits


def _commonest(mistakes: Mistakes, count: int) -> np.ndarray:
    sizes = np.bincount(mistakes.truth.y)
    return np.sort(np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))])


def subgroups(canvas: Canvas, outcome: Outcome, table: pd.DataFrame) -> None:
    """The subgroups where the model does worst, with 95% intervals. The dashed line is for all rows."""
    shown = words.worst_subgroups(table).head(MOST_SUBGROUPS).sort_values("error", ascending=False)
    columns = short_names(table.column, COLUMN_LETTERS)
    values = short_names(table.value, VALUE_LETTERS)
    names = [f"{columns[row]}: {values[row]}" for row in shown.index]
    mistakes = Mistakes(outcome)
    overall = mistakes.mean(mistakes.errors)
    axes = canvas.rows("Where it errs most", words.error_name(outcome), names, max(map(len, names)))
    reach = [shown.error - shown.low, shown.high - shown.error]
    axes.barh(range(len(shown)), shown.error, xerr=reach, color=np.where(shown.low > overall, ORANGE, GREY))
    axes.axvline(overall, color="k", ls="--", lw=1)
    if words.error_is_a_share(outcome):
        percentages(axes.xaxis)
        axes.set_xlim(0, min(axes.get_xlim()[1], 1))


def confusion(canvas: Canvas, outcome: Outcome) -> None:
    """How the rows of each class, or of the ten commonest, were predicted. Each row counts once, whatever its weight.
    Right answers lie on the diagonal."""
    assert outcome.classes is not None
    mistakes = Mistakes(outcome)
    counts = confusion_matrix(mistakes.truth.y, mistakes.predicted, labels=range(len(outcome.classes)))
    shown = np.arange(2) if outcome.kind == "binary" else _commonest(mistakes, MOST_CLASSES)
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[np.ix_(shown, shown)]
    counts = counts[np.ix_(shown, shown)]
    names = short_names(outcome.classes[shown], CLASS_LETTERS)
    few = len(shown) <= FEW_CLASSES
    axes = canvas.axes("Confusion matrix", "predicted", "true", HEIGHT if few else WIDTH)
    edges = np.arange(len(shown) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    axes.invert_yaxis()
    axes.set_xticks(range(len(shown)), names)
    if len(names) * max(map(len, names)) > 2 * CLASS_LETTERS:
        slant(axes)
    axes.set_yticks(range(len(shown)), names)
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "w" if shares[row, column] > DARK_CELL else "k"
        axes.text(
            column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, size=11 if few else 8
        )


def roc(canvas: Canvas, outcome: Outcome) -> None:
    """What other thresholds would find, and at what cost in false alarms. Nearer the top left corner is better."""
    assert outcome.classes is not None
    mistakes = Mistakes(outcome)
    truth = mistakes.truth
    axes = canvas.axes("ROC curve", "false alarms, among the other rows", "found, among the class's rows")
    shown = [outcome.positive] if outcome.kind == "binary" else _commonest(mistakes, MOST_CURVES).tolist()
    names = [words.class_name(outcome, code) for code in shown]
    lines = []
    for code, colour in zip(shown, PALETTE, strict=False):
        false_alarms, found, _ = roc_curve(truth.y == code, mistakes.output[:, code], sample_weight=truth.weights)
        lines += axes.plot(false_alarms, found, color=colour, lw=1.4)
    if outcome.kind == "binary":
        flagged = mistakes.predicted == outcome.positive
        positive = truth.y == outcome.positive
        lines += axes.plot(mistakes.mean(flagged, ~positive), mistakes.mean(flagged, positive), "o", color=ORANGE)
        names.append("at the model's threshold")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    percentages(axes.xaxis)
    percentages(axes.yaxis)
    legend(axes, lines, names, loc="lower right")


def calibration(canvas: Canvas, outcome: Outcome) -> None:
    """Whether probabilities can be believed. On the dotted line, what is given 70% happens 70% of the time."""
    assert outcome.classes is not None
    mistakes = Mistakes(outcome)
    y = mistakes.truth.y
    codes = np.full(len(y), outcome.positive) if outcome.kind == "binary" else mistakes.output.argmax(axis=1)
    given = mistakes.output[np.arange(len(y)), codes].clip(0, 1)
    n_bins = int(np.clip(len(y) // ROWS_A_BIN, *BINS))
    # scikit-learn's calibration_curve takes no weights, and the model is calibrated under them.
    bins = np.searchsorted(np.quantile(given, np.arange(1, n_bins) / n_bins), given)
    stated, observed = (
        [mistakes.mean(values, bins == bin) for bin in np.unique(bins)] for values in (given, y == codes)
    )
    about = words.output_name(outcome) if outcome.kind == "binary" else "probability of the likeliest class"
    axes = canvas.axes("Calibration", about, "how often it happened")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(stated, observed, "o-", color=BLUE)
    percentages(axes.xaxis)
    percentages(axes.yaxis)


def residuals(canvas: Canvas, outcome: Outcome) -> None:
    """A point for each row of a sample. A fan or a bend shows where the errors are larger, or one-sided."""
    shown = outcome.predictions.sample(min(len(outcome.predictions), MOST_POINTS), random_state=0)
    axes = canvas.axes("Residuals", f"predicted {short(outcome.target)}", "true less predicted")
    axes.plot(shown.prediction, shown.truth - shown.prediction, "o", ms=3, alpha=0.4, mew=0, color=BLUE)
    axes.axhline(0, color="k", lw=0.8)
