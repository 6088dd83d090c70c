"""How a run is watched."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from automl_core.api.outcome import Candidate, Outcome
from automl_core.options import Options


@dataclass(frozen=True)
class Origin:
    """Where a run's table and options came from. From Python, neither is known.

    >>> Origin(data={"path": "loans.csv"}).recipe is None
    True
    """

    data: dict[str, Any] | None = None
    """The table's `path` and how to read it, as a recipe gives them."""
    recipe: str | None = None
    """The recipe's path, or the name of a shipped one."""


@dataclass(frozen=True)
class RunInfo:
    """A run as it begins.

    >>> class Announcer(Observer):
    ...     def started(self, run):
    ...         print(f"{run.kind} on {run.n_rows} rows, by {run.metric}")
    """

    target: Any
    kind: str
    """binary, multiclass or regression."""
    n_rows: int
    n_columns: int
    metric: str
    direction: str
    resampling: str
    fingerprint: str
    options: Options
    origin: Origin
    elapsed: Callable[[], float] = field(default=float)
    """The seconds of the budget that are spent."""


class Observer:
    """Override what you need. An error in `prepare` stops the run; any later one becomes a finding.

    >>> class Printer(Observer):
    ...     name = "printer"
    ...
    ...     def finished(self, outcome):
    ...         print(outcome.estimate)
    """

    name = "observer"
    stores_runs = False
    """Whether `result.log()` should tell this observer of a finished run."""
    run_id: str | None = None
    """Set by an observer that stores runs, once it has stored this one. It becomes `result.run_id`."""

    def prepare(self, options: Options) -> None:
        """Import and connect. This is outside the budget."""

    def started(self, run: RunInfo) -> None:
        """The table is checked and the search begins."""

    def trial_finished(self, candidate: Candidate) -> None:
        """A candidate finished, was pruned, or failed."""

    def seconds_needed(self) -> float:
        """How much of the budget to set aside for `finished`, and for the report if it is wanted."""
        return 0.0

    def wants_report(self) -> bool:
        """Whether the report should be drawn within the run, for `reported`, just before `finished`."""
        return False

    def around_own_fits(self) -> AbstractContextManager[Any]:
        """Entered around the few fits that run in the user's process: the baseline, `choose`, and some plots."""
        return nullcontext()

    def finished(self, outcome: Outcome) -> None:
        """The model is ready."""

    def failed(self, error: BaseException) -> None:
        """The run ends without a model."""

    def reported(self, outcome: Outcome, html: str) -> None:
        """The report was drawn. `html` is the copy that omits what can identify a row."""

    def evaluated(self, outcome: Outcome, scores: pd.DataFrame) -> None:
        """The user called `result.evaluate(test, log=True)`, which gave these scores.

        `scores.attrs` has the `fingerprint` and the `shape` of the test rows.
        """

    def reopened(self, run_id: str) -> None:
        """In place of `started`, after `prepare`: what follows is about a run that is already stored.

        `self.run_id` is set before `prepare` too.
        """
