"""The leaderboard as people read it: with the parameters that varied, and numbers as they are written."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from automl_core.api import Candidate, Outcome, figure
from automl_core.options import plain

TOP_ROWS = 8  # in a terminal, besides each family's best and the model's members
MOST_GRID_ROWS = 40  # a grid that the user listed is a lesson, so up to this size all of it is shown
MOST_PARAMETER_COLUMNS = 3
PARAMETER_DIGITS = 3
SCORE_DIGITS = 4


def _value_text(value: Any) -> str:
    return figure(value, PARAMETER_DIGITS) if isinstance(value, float) else str(plain(value))


def params_text(params: dict[str, Any]) -> str:
    """On one line.

    >>> params_text({"max_depth": 3, "learning_rate": 0.012345})
    'max_depth=3, learning_rate=0.0123'
    """
    return ", ".join(f"{name}={_value_text(value)}" for name, value in params.items())


def varied_params(outcome: Outcome) -> dict[Candidate, dict[str, Any]]:
    """For each candidate, the parameters in which its label's candidates differ. Those that the user listed lead."""
    values = defaultdict(set)
    for candidate in outcome.candidates:
        for name, value in candidate.params.items():
            values[candidate.label, name].add(str(plain(value)))
    varied = {}
    for candidate in outcome.candidates:
        given = outcome.labels[candidate.label].given if candidate.label in outcome.labels else ()
        names = [name for name in candidate.params if len(values[candidate.label, name]) > 1]
        varied[candidate] = {name: candidate.params[name] for name in sorted(names, key=lambda name: name not in given)}
    return varied


def aligned(numbers: pd.Series, like: float) -> list[str]:
    """All with as many decimals as show `like` to four digits, so that they line up. A gap is blank."""
    decimals = max(SCORE_DIGITS - 1 - int(np.floor(np.log10(abs(like) or 1))), 0)
    return ["" if pd.isna(number) else f"{number:,.{decimals}f}" for number in numbers]


def shares_in_model(outcome: Outcome) -> dict[str, float]:
    return {candidate.candidate: weight for weight, candidate in outcome.members}


def family_leaders(outcome: Outcome) -> list[int]:
    """The position of each label's best candidate."""
    return np.flatnonzero(~outcome.leaderboard.label.duplicated()).tolist()


def score_scale(outcome: Outcome) -> float:
    """A score whose digits matter: the best, unless it is all but perfect."""
    return max(abs(outcome.best.score), abs(outcome.baseline.score) / 100)


def _shown_rows(outcome: Outcome) -> list[int]:
    candidates = outcome.candidates
    lists_sizes = (isinstance(label.space.get(label.size_param or ""), list) for label in outcome.labels.values())
    is_grid = any(lists_sizes) or any(label.given for label in outcome.labels.values())
    if len(candidates) <= (MOST_GRID_ROWS if is_grid else 2 * TOP_ROWS):
        return list(range(len(candidates)))
    named = {*shares_in_model(outcome), outcome.simplest.candidate}
    leaders = family_leaders(outcome)
    return [row for row, each in enumerate(candidates) if row < TOP_ROWS or row in leaders or each.candidate in named]


def short_table(outcome: Outcome) -> pd.DataFrame:
    """For a terminal or a notebook: the rows that matter most, as text."""
    rows = _shown_rows(outcome)
    board = outcome.leaderboard.iloc[rows]
    shares = shares_in_model(outcome)
    scale = score_scale(outcome)
    table = {"candidate": board.candidate.tolist()}
    table |= {name: aligned(board[name], scale) for name in ("score", "se", "member_score") if name in board}
    table["tied"] = ["yes" if tied else "" for tied in board.tied]
    table["in model"] = [f"{shares[name]:.0%}" if name in shares else "" for name in board.candidate]
    table["fit s"] = [f"{seconds:.2f}" for seconds in board.fit_seconds]
    if (board.status != "ok").any():
        table["status"] = [status.partition(":")[0] for status in board.status]
    varied = varied_params(outcome)
    params = [varied[outcome.candidates[row]] for row in rows]
    names = list(dict.fromkeys(name for each in params for name in each))
    if len(names) > MOST_PARAMETER_COLUMNS or table.keys() & names:
        return pd.DataFrame(table | {"params": list(map(params_text, params))})
    return pd.DataFrame(table | {name: [_value_text(each.get(name, "")) for each in params] for name in names})


def size_text(n_bytes: float) -> str:
    """To two digits.

    >>> size_text(1_234_567)
    '1.2 MB'
    """
    if pd.isna(n_bytes):
        return ""
    return f"{figure(n_bytes / 1e6, 2)} MB" if n_bytes >= 1e6 else f"{figure(n_bytes / 1e3, 2)} kB"


def milliseconds_text(seconds: float) -> str:
    return "" if pd.isna(seconds) else f"{figure(1000 * seconds, 2)} ms"
