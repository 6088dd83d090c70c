"""The report's figures about the model. They need the table and some fits, so a result stores them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from automl_core.analysis import readable
from automl_core.analysis.bands import BANDED_KINDS
from automl_core.analysis.effects import Effect, has_effects, partial_dependence
from automl_core.analysis.importance import permutation_importance
from automl_core.analysis.mistakes import WorstRow, subgroups, worst_rows
from automl_core.analysis.variants import count_predictions
from automl_core.api import Outcome
from automl_core.choice.assemble import Assembler
from automl_core.choice.chooser import Choice
from automl_core.errors import AutoMLError, describe
from automl_core.evaluation.problem import Problem
from automl_core.model.threads import ignore_warnings, isolate_fits
from automl_core.parsing.columns.base import Column

SECONDS = 1.5  # nominal: it sets the numbers of rows and columns, and no clock is read
# Shares of that work. The subgroups and the worst rows need no model.
SHARE_FOR_READABLE = 0.06  # for each of the two
SHARE_FOR_IMPORTANCE = 0.75
SHARE_FOR_EFFECTS = 0.12


@dataclass(frozen=True, eq=False)
class Inspection:
    """A part that does not apply is None. So is one that failed, and `problems` then has its reason.

    >>> from automl_core.testing import sample_result
    >>> list(sample_result("binary").inspect().importance)
    ['column', 'importance', 'low', 'high']
    """

    seconds: float  # the nominal amount of work
    importance: pd.DataFrame | None = None
    effects: list[Effect] | None = None
    subgroups: pd.DataFrame | None = None
    worst_rows: list[WorstRow] | None = None
    tree: readable.Tree | None = None
    coefficients: readable.Coefficients | None = None
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def parts(self) -> set[str]:
        """The names of the parts that it has.

        >>> Inspection(1.5, worst_rows=[]).parts
        {'worst_rows'}
        """
        return {name for name, part in vars(self).items() if part is not None} - {"seconds", "problems"}

    def part(self, name: str) -> Any:
        """That part; or an error that says why there is none.

        >>> Inspection(1.5, worst_rows=[]).part("worst_rows")
        []
        """
        if name in self.problems:
            raise AutoMLError(f"The figures for {name!r} could not be worked out: {self.problems[name]}")
        if name not in self.parts:
            raise AutoMLError(f"This run has no {name!r}. See result.plots for what it has.")
        return getattr(self, name)


def expected_parts(problem: Problem, outcome: Outcome) -> set[str]:
    """The parts that an inspection will have, as far as that can be told with no fit."""
    parts = {"importance", "worst_rows", *readable.readable_candidates(problem, outcome)}
    columns = _banded_columns(problem, None)
    if has_effects(problem.task, columns):
        parts.add("effects")
    if len(subgroups(outcome, problem, columns)):
        parts.add("subgroups")
    return parts


def inspect_model(assembler: Assembler, choice: Choice, outcome: Outcome, seconds: float) -> Inspection:
    """Fewer `seconds` give rougher figures, from fewer rows and columns. Equal arguments give equal figures."""
    problem = assembler.problem
    parts: dict[str, Any] = {}
    problems = {}

    def attempt(name: str, make: Callable[..., Any], *arguments: Any) -> None:
        try:
            with ignore_warnings(), isolate_fits():  # the search has shown what reading the table had to say
                part = make(*arguments)
        except Exception as error:  # a user's estimator may do anything, and the other parts still have their use
            problems[name] = describe(error)
        else:
            parts[name] = None if isinstance(part, list | pd.DataFrame) and not len(part) else part

    attempt("importance", permutation_importance, assembler, choice, SHARE_FOR_IMPORTANCE * seconds)
    columns = _banded_columns(problem, parts.get("importance"))
    attempt("subgroups", subgroups, outcome, problem, columns)
    attempt("worst_rows", worst_rows, outcome, problem, columns)
    for name, candidate in readable.readable_candidates(problem, outcome).items():
        make = readable.tree if name == "tree" else readable.coefficients
        attempt(name, make, assembler, outcome, candidate, SHARE_FOR_READABLE * seconds)
    models_per_member = len(outcome.model.members_) / len(choice.members)
    prediction_count = count_predictions(problem, choice.members, SHARE_FOR_EFFECTS * seconds) / models_per_member
    attempt("effects", partial_dependence, outcome.model, problem.task, columns, prediction_count)
    return Inspection(seconds, **parts, problems=problems)


def _banded_columns(problem: Problem, importance: pd.DataFrame | None) -> list[Column]:
    """The user's columns that can be put in bands, the most important first."""
    ranks = {} if importance is None else {name: rank for rank, name in enumerate(importance.column)}
    columns = [column for column in problem.task.schema.inputs if column.kind in BANDED_KINDS]
    return sorted(columns, key=lambda column: ranks.get(column.name, len(ranks)))
