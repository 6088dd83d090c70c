"""Where the model errs, out of fold: by subgroup, and in its worst rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from automl_core.analysis.bands import ReadColumn
from automl_core.api import Outcome
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.parsing.cells import FILE_LINE
from automl_core.parsing.columns.base import Column

IMPORTANT_COLUMNS = 6
FEW_LEVEL_COLUMNS = 6  # besides those: people ask about a region or a sex, whether or not the model relies on it
FEW_LEVELS = 12
QUARTERS = 4
FEWEST_ROWS = 20  # in a subgroup: the error of fewer is mostly luck
WORST_ROWS = 10
SHOWN_COLUMNS = 4  # of a worst row. They fit a page, and the report should hold little of the user's table
MOST_SHOWN_LEVELS = 100  # more are ids or names, which the report keeps out
NORMAL_95 = 1.96


def drop_repeated_predictions(outcome: Outcome, plan: Plan) -> Outcome:
    """With only the first prediction of each scored row, so that a count of predictions is a count of rows."""
    is_first = ~pd.Index(plan.rows).duplicated()
    weights = None if outcome.weights is None else outcome.weights[is_first]
    return replace(outcome, predictions=outcome.predictions[is_first], weights=weights)


def score_subgroup(scorer: Scorer, truth: Truth, answers: np.ndarray) -> float:
    """NaN for a metric of the positive class where no row is positive: a recall of 0 would read as a failure."""
    if scorer.kind == "binary" and not scorer.row_loss and not scorer.positive_last(truth.y).any():
        return np.nan
    return scorer.score(truth, answers)


@dataclass(frozen=True, eq=False)
class Mistakes:
    """The model's out-of-fold predictions, in the plain terms that the report uses for any metric."""

    outcome: Outcome

    def _codes(self, column: str) -> np.ndarray:
        if self.outcome.classes is None:
            return self.outcome.predictions[column].to_numpy()
        return pd.Index(self.outcome.classes).get_indexer(self.outcome.predictions[column])

    @cached_property
    def truth(self) -> Truth:
        return Truth(self._codes("truth"), self.outcome.weights)

    @cached_property
    def predicted(self) -> np.ndarray:
        """Values, or positions in the classes."""
        return self._codes("prediction")

    @cached_property
    def output(self) -> np.ndarray:
        """Values, or a column of probabilities for each class."""
        if self.outcome.classes is None:
            return self.predicted
        return self.outcome.predictions.iloc[:, -len(self.outcome.classes) :].to_numpy()

    @cached_property
    def errors(self) -> np.ndarray:
        """For each row: whether its class is wrong, whether it exceeds a predicted quantile, or how far off it is."""
        if self.outcome.classes is not None:
            return self.truth.y != self.predicted
        return self.truth.y > self.predicted if self.outcome.quantile else np.abs(self.truth.y - self.predicted)

    def mean(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        """The weighted mean of a value for each row, over these rows. NaN if there are none."""
        weights = self.truth[rows].row_weights
        return float(values[rows] @ weights / weights.sum()) if weights.any() else np.nan


def subgroups(outcome: Outcome, problem: Problem, columns: list[Column]) -> pd.DataFrame:
    """For each band of the first columns: its `rows`, its `error` from `low` to `high`, and its `score`."""
    mistakes = Mistakes(drop_repeated_predictions(outcome, problem.plan))
    scored = pd.unique(problem.plan.rows)
    units = problem.task.units[scored]
    few_levels = [column for column in columns[IMPORTANT_COLUMNS:] if _has_few_levels(column)]
    columns = columns[:IMPORTANT_COLUMNS] + few_levels[:FEW_LEVEL_COLUMNS]
    frame = problem.task.frame[[column.name for column in columns]].take(scored)
    found = []
    for column in columns:
        bands = ReadColumn.of(column, frame).bands(FEW_LEVELS if column.kind == "category" else QUARTERS)
        for band in bands:
            if FEWEST_ROWS <= len(band.rows) < len(scored):
                figures = _figures(mistakes, problem.scorer, band.rows, units)
                found.append({"column": str(column.name), "value": band.name, **figures})
    return pd.DataFrame(found)


def _has_few_levels(column: Column) -> bool:
    return column.kind == "boolean" or (column.kind == "category" and len(column.levels) <= FEW_LEVELS)


def _figures(mistakes: Mistakes, scorer: Scorer, rows: np.ndarray, units: np.ndarray) -> dict[str, float]:
    truth = mistakes.truth[rows]
    error = mistakes.mean(mistakes.errors, rows)
    reach = _reach(mistakes, rows, units)
    score = score_subgroup(scorer, truth, scorer.answers(mistakes.output[rows], mistakes.predicted[rows]))
    figures = {"rows": len(rows), "error": error, "low": max(error - reach, 0), "high": error + reach, "score": score}
    if scorer.kind == "binary":
        positives = rows[truth.y == scorer.decision.positive]
        missed = mistakes.mean(mistakes.errors, positives)
        is_sure = len(positives) >= FEWEST_ROWS
        figures |= {"missed": missed, "missed_low": missed - _reach(mistakes, positives, units) if is_sure else 0.0}
    elif scorer.kind == "regression":
        figures["bias"] = float(np.average(mistakes.predicted[rows] - truth.y, weights=truth.weights))
    return figures


def _reach(mistakes: Mistakes, rows: np.ndarray, units: np.ndarray) -> float:
    """Half the width of a 95% interval for the mean error of these rows. Rows of one unit are dependent."""
    weights = mistakes.truth[rows].row_weights
    deviations = mistakes.errors[rows] - mistakes.mean(mistakes.errors, rows)
    return float(NORMAL_95 * np.linalg.norm(np.bincount(units[rows], weights * deviations)) / weights.sum())


@dataclass(frozen=True)
class WorstRow:
    row: str  # its label in the table's index
    truth: object
    prediction: object
    probability: float | None  # of the true class
    cells: dict[str, str]
    is_file_line: bool = False  # whether `row` is the number of a line in a text file


def worst_rows(outcome: Outcome, problem: Problem, columns: list[Column]) -> list[WorstRow]:
    """The rows with the largest loss, of classes only the wrong ones, with a few of their cells."""
    outcome = drop_repeated_predictions(outcome, problem.plan)
    mistakes = Mistakes(outcome)
    y = mistakes.truth.y
    probabilities = None if outcome.classes is None else mistakes.output[np.arange(len(y)), y]
    badness = problem.scorer.guide_losses(Truth(y), mistakes.output)
    if outcome.classes is not None:
        badness = badness * mistakes.errors
    worst = pd.Series(badness)[badness > 0].nlargest(WORST_ROWS).index
    frame = problem.task.frame.take(pd.unique(problem.plan.rows)[worst])
    shown = [column for column in columns if len(column.levels) <= MOST_SHOWN_LEVELS][:SHOWN_COLUMNS]
    read = [ReadColumn.of(column, frame) for column in shown]
    predictions = outcome.predictions.iloc[worst]
    return [
        WorstRow(
            row=str(label),
            truth=predictions.truth.tolist()[place],
            prediction=predictions.prediction.tolist()[place],
            probability=None if probabilities is None else float(probabilities[worst[place]]),
            cells={str(column.column.name): column.written(place) for column in read},
            is_file_line=frame.index.name == FILE_LINE,
        )
        for place, label in enumerate(frame.index.tolist())
    ]
