"""What the logged copy of the report omits: everything that can identify a row of the table."""

from dataclasses import replace

import pandas as pd

from automl_core.analysis.inspection import Inspection
from automl_core.analysis.mistakes import MOST_SHOWN_LEVELS
from automl_core.api import Outcome


def redact_inspection(inspection: Inspection, outcome: Outcome) -> Inspection:
    """Without the worst rows, and without the values of text columns and of categories that may be identifiers."""
    inspection = replace(inspection, worst_rows=None)
    names = {str(name) for name, count in outcome.columns.levels.items() if _is_identifier(count, outcome.n_rows)}
    names |= {str(column.name) for column in outcome.model.schema_.inputs if column.kind in ("text", "tags")}
    if not names:
        return inspection
    effects = [effect for effect in inspection.effects or () if effect.column not in names]
    subgroups = inspection.subgroups
    if subgroups is not None:
        subgroups = subgroups[~subgroups.column.isin(names)].reset_index(drop=True)
    subgroups = None if subgroups is None or subgroups.empty else subgroups
    # A feature of a tree or a linear model can be named after any category or word.
    return replace(inspection, effects=effects or None, subgroups=subgroups, tree=None, coefficients=None)


def redact_test_scores(test_scores: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Without the scores by a column that may be an identifier."""

    def is_by_identifier(scores: pd.DataFrame) -> bool:
        row_counts = scores.rows[~scores.index.get_level_values(0).duplicated()]
        return _is_identifier(len(row_counts), row_counts.sum())

    return [scores for scores in test_scores if scores.index.nlevels == 1 or not is_by_identifier(scores)]


def _is_identifier(category_count: int, row_count: int) -> bool:
    """Whether the categories are many, or more than the mean number of rows in one."""
    return category_count > MOST_SHOWN_LEVELS or category_count**2 > row_count
