"""Permutation importance on held-out rows, by the user's own columns."""

import math
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from automl_core.analysis.variants import count_predictions, predict_variants
from automl_core.api import Task
from automl_core.choice.assemble import Assembler
from automl_core.choice.chooser import Choice
from automl_core.choice.noise import LEVEL
from automl_core.evaluation.plan import PARTS, deal
from automl_core.evaluation.scoring import Scorer, Truth
from automl_core.model.statistics import quantile_bins
from automl_core.views.blocks import Supervision

MIN_COLUMNS = 15  # as many as the plot shows
MAX_COLUMNS = 100  # in a wider table, nearly all would lie within noise of 0
MIN_ROWS = 100
ROWS_BEFORE_MORE_COLUMNS = 500  # until each column gets so many, more columns would only add noise
MAX_REPEATS = 5  # the rows of a small table are each used several times, with other permutations
RARE_CLASS_RATIO = 0.25  # a class that is smaller, relative to the largest, is oversampled and weighted down
MAX_OVERSAMPLING = 20
SCREENED_CELLS = 1_000_000  # a fifth of a second's work
SCREENED_ROWS = (300, 5000)  # the fewer still show a correlation of 0.2
SCREENING_BINS = 8


def permutation_importance(assembler: Assembler, choice: Choice, seconds: float) -> pd.DataFrame:
    """A row for each permuted `column`: its mean `importance` on held-out rows, with an interval from `low` to `high`.

    `seconds` sets the number of rows and columns through `count_predictions`.
    """
    problem = assembler.problem
    task = problem.task
    prediction_count = count_predictions(problem, choice.members, seconds)
    # A copy takes any new fits, which must not become part of a later model.
    scratch = replace(assembler, models={candidate: list(models) for candidate, models in assembler.models.items()})
    splits = scratch.held_out_models(choice)
    held_out = [next(splits)]
    first_model, first_test = held_out[0]
    column_count = np.clip(prediction_count / min(ROWS_BEFORE_MORE_COLUMNS, task.n_rows), MIN_COLUMNS, MAX_COLUMNS)
    columns = _screened(task, first_model.columns_)[: int(column_count)]
    row_count = int(max(min(prediction_count / (len(columns) + 1), MAX_REPEATS * task.n_rows), MIN_ROWS))
    # Each further split may cost a fit of every member, so only those are used whose rows are needed.
    held_out += islice(splits, (row_count - 1) // len(first_test))

    random = np.random.default_rng(task.seed)
    differences = []
    for model, test in held_out:
        rows, truth = _sample(task, test, row_count // len(held_out), random)
        changes = [(name, random.permutation(np.resize(random.permutation(test), len(rows)))) for name in columns]
        outputs = predict_variants(model, task.frame, rows, [(columns[0], rows), *changes])
        # The interval needs several scores, so the rows of few splits are scored in parts.
        parts = deal(task, rows, math.ceil(PARTS / len(held_out)), stratify=True)
        losses = np.array([_losses(problem.scorer, choice, truth, output, parts) for output in outputs])
        differences += list((losses[1:] - losses[0]).T)
    return _averaged(pd.DataFrame(differences), columns)


def _sample(task: Task, rows: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, Truth]:
    """About `count` of the rows, with their targets."""
    truth = Truth(task.y, task.weights)
    if count >= len(rows):
        rows = np.tile(rows, min(count // len(rows), MAX_REPEATS))
        return rows, truth[rows]
    if not task.is_classification:
        rows = random.choice(rows, count, replace=False)
        return rows, truth[rows]
    sizes = np.bincount(task.y[rows])
    boosts = np.clip(RARE_CLASS_RATIO * sizes.max() / sizes[task.y[rows]], 1, MAX_OVERSAMPLING)
    chances = np.minimum(count * boosts / boosts.sum(), 1)
    drawn = random.random(len(rows)) < chances
    rows = rows[drawn]
    return rows, Truth(task.y[rows], truth[rows].row_weights * chances.max() / chances[drawn])


def _losses(scorer: Scorer, choice: Choice, truth: Truth, output: np.ndarray, parts: np.ndarray) -> np.ndarray:
    labels = None if scorer.kind == "regression" else choice.decision(output)
    return scorer.sign * scorer.scores(truth, scorer.answers(output, labels), parts)


def _averaged(by_set: pd.DataFrame, columns: list[Any]) -> pd.DataFrame:
    """A set with no score, as one with a single class has no AUC, is skipped."""
    mean = by_set.mean()
    reach = by_set.sem() * stats.t.ppf((1 + LEVEL) / 2, by_set.count() - 1)
    names = pd.Series(columns, dtype=object)
    table = pd.DataFrame({"column": names, "importance": mean, "low": mean - reach, "high": mean + reach})
    return table.sort_values("importance", ascending=False, ignore_index=True, kind="stable")


def _screened(task: Task, columns: list[Any]) -> list[Any]:
    """The columns by how much each alone says about the target. Those that this cannot judge, as texts, come first."""
    count = min(int(np.clip(SCREENED_CELLS / max(task.n_features, 1), *SCREENED_ROWS)), task.n_rows)
    rows = np.random.default_rng(task.seed).choice(task.n_rows, count, replace=False)
    supervision = Supervision.of(task.y[rows], task.classes, np.zeros(count), forward=False)
    schema = task.schema
    owners = [column.name for column in schema.columns for _ in column.number_names]
    owners += [column.name for column in schema.of_kind("category")]
    numbers = task.data.numbers[rows, : len(owners) - task.data.codes.shape[1]]
    bins = np.hstack([quantile_bins(numbers, SCREENING_BINS), task.data.codes[rows]])
    strengths: dict[Any, float] = {}
    for name, its_bins in zip(owners, bins.T, strict=True):
        strengths[name] = max(strengths.get(name, -np.inf), supervision.strength(its_bins))
    strengths |= {column.name: np.inf for column in schema.columns if column.kind in ("text", "tags")}
    return sorted(columns, key=lambda name: -strengths.get(name, np.inf))
