"""The report's tables, as text."""

from typing import Any

import pandas as pd

from automl_core.analysis.mistakes import WorstRow
from automl_core.api import Outcome, figure
from automl_core.report import leaderboard, words
from automl_core.report.names import label_colours


def _figures(values: pd.Series) -> list[str]:
    return ["" if pd.isna(value) else figure(value) for value in values]


def _intervals(low: pd.Series, high: pd.Series) -> list[str]:
    return [f"{start} to {end}" if start else "" for start, end in zip(_figures(low), _figures(high), strict=True)]


def of_test_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """From what `evaluate` gave."""
    table: dict[str, Any] = {}
    if scores.index.nlevels > 1:
        values = scores.index.get_level_values(0)
        table[f"{values.name} is"] = ["missing" if pd.isna(value) is True else str(value) for value in values]
        table["rows"] = _figures(scores.rows)
    table["metric"] = scores.index.get_level_values(-1).tolist()
    table["score"] = _figures(scores.value)
    table["95% interval"] = _intervals(scores.low, scores.high)
    if "against" in scores:
        table["the other model"] = _figures(scores.against)
        table["difference"] = _figures(scores.difference)
        table["its interval"] = _intervals(scores.difference_low, scores.difference_high)
    return pd.DataFrame(table)


def of_subgroups(outcome: Outcome, subgroups: pd.DataFrame) -> pd.DataFrame:
    table = {"column": subgroups.column, "value": subgroups.value, "rows": _figures(subgroups.rows)}
    table[words.error_name(outcome)] = [words.error_text(outcome, error) for error in subgroups.error]
    if "missed" in subgroups:
        table["positives missed"] = subgroups.missed.map(words.percent)
    if "bias" in subgroups:
        table["mean of predicted less true"] = subgroups.bias.map(words.amount)
    table[outcome.estimate.metric] = leaderboard.aligned(subgroups.score, leaderboard.score_scale(outcome))
    return pd.DataFrame(table)


def of_worst_rows(outcome: Outcome, rows: list[WorstRow]) -> pd.DataFrame:
    written: Any = figure if outcome.classes is None else str
    table = {"line" if rows[0].is_file_line else "row": [row.row for row in rows]}
    table["true"] = [written(row.truth) for row in rows]
    table["predicted"] = [written(row.prediction) for row in rows]
    if outcome.classes is not None:
        table["probability of true"] = [words.percent(row.probability or 0) for row in rows]
    return pd.concat([pd.DataFrame(table), pd.DataFrame([row.cells for row in rows])], axis=1)


def of_columns(outcome: Outcome) -> pd.DataFrame:
    columns = outcome.columns
    return pd.DataFrame(
        {
            "column": list(map(str, columns.index)),
            "role": columns.role.tolist(),
            "gaps": [words.percent(share) if share else "" for share in columns.gaps],
            "levels": [f"{count:,}" if count else "" for count in columns.levels],
        }
    )


def of_candidates(outcome: Outcome) -> list[dict[str, Any]]:
    """For each row of the leaderboard: its label's colour, and by heading each cell's text and what it sorts by."""
    board = outcome.leaderboard
    scale = leaderboard.score_scale(outcome)
    shares = board.candidate.map(leaderboard.shares_in_model(outcome))
    columns = {
        "candidate": (board.candidate, board.candidate),
        outcome.estimate.metric: (leaderboard.aligned(board.score, scale), board.score),
        "standard error": (leaderboard.aligned(board.se, scale), board.se),
        "tied with best": (board.tied.map({True: "yes", False: ""}), board.tied.astype(int)),
        "share of model": (shares.map(words.percent), shares),
        "seconds to fit": (board.fit_seconds.map("{:.2f}".format), board.fit_seconds),
        "size": (board.model_bytes.map(leaderboard.size_text), board.model_bytes),
        "to predict 1,000 rows": (board.predict_seconds.map(leaderboard.milliseconds_text), board.predict_seconds),
    }
    if "member_score" in board:
        columns["one member"] = leaderboard.aligned(board.member_score, scale), board.member_score
    columns["status"] = board.status, board.status
    params = board.params.map(leaderboard.params_text)
    columns["parameters"] = params, params
    colours = label_colours(outcome)
    cells = [list(zip(texts, keys, strict=True)) for texts, keys in columns.values()]
    return [
        {"colour": colours[label], "cells": dict(zip(columns, row, strict=True))}
        for label, *row in zip(board.label, *cells, strict=True)
    ]
