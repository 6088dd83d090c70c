"""A block of features: how much of a row was left empty."""

import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from automl_core.api import Features


def count_gaps(rows: pd.DataFrame, columns: list[str] | None) -> pd.DataFrame:
    counted = rows[columns] if columns else rows
    return pd.DataFrame({"count": counted.isna().sum(axis=1)})


def build(columns: list[str] | None = None) -> FunctionTransformer:
    return FunctionTransformer(count_gaps, kw_args={"columns": columns})


GAPS = Features("gaps", build, description="the number of empty cells in a row")
