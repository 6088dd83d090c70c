"""The leaderboard as a file."""

import json

import pandas as pd

from automl_core.files.writing import table_bytes
from automl_core.options import plain


def leaderboard_bytes(leaderboard: pd.DataFrame) -> bytes:
    """A CSV, with each candidate's parameters as JSON."""
    params = [json.dumps(plain(given), ensure_ascii=False) for given in leaderboard.params]
    return table_bytes(leaderboard.assign(params=params))
