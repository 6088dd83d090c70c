"""What a run came to, as plain frozen data. Observers and reports get nothing else."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from automl_core.api.family import Range
from automl_core.model.decision import Correction
from automl_core.model.predictor import Classifier, Regressor
from automl_core.parsing.columns.base import Column

OK = "ok"
PRUNED = "pruned"
BASELINE = "baseline"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A row of the leaderboard: one family with one setting, scored on the splits.

    >>> Candidate("tree#1", 0, "tree", "tree", {"max_depth": 3}, status="pruned").ok
    False
    """

    candidate: str
    number: int
    """Its trial's place in the search. Baselines are below 0."""
    label: str
    family: str
    params: dict[str, Any]
    status: str = OK
    score: float = np.nan
    fold_scores: list[float] = field(default_factory=list, repr=False)
    fit_seconds: float = 0.0
    model_bytes: float = field(default=np.nan, repr=False)
    """About the size of one fitted model."""
    predict_seconds: float = field(default=np.nan, repr=False)
    """About the time that one fitted model takes for 1,000 rows."""
    finished_at: float = field(default=0.0, repr=False)
    weighted: bool = field(default=True, repr=False)
    max_rows: int | None = field(default=None, repr=False)
    """The size of its sample, if it did not train on all of a split's rows."""
    cut_short: bool = field(default=False, repr=False)
    """Whether the deadline stopped its growth."""
    is_start: bool = field(default=False, repr=False)
    """Whether it is one of its family's starting points."""
    member_score: float | None = field(default=None, repr=False)
    """Out of bag: the mean of each member's score on its own left-out rows."""
    curve: dict[int, float] = field(default_factory=dict, repr=False)
    """The score at each size of a model that grows."""
    correction: Correction = field(default=Correction(), repr=False)
    """What takes its output towards a loss that it did not train on."""
    predictions: Any = field(default=None, repr=False)
    """Out of fold, for the test rows of one split after another."""
    labels: Any = field(default=None, repr=False)
    """Its predicted classes, where they come from a tuned threshold."""
    part_scores: Any = field(default=None, repr=False)
    part_guides: Any = field(default=None, repr=False)
    complexity: list[float] | None = field(default=None, repr=False)
    """The rank of its model class, then a fitted model's size, such as its number of coefficients or leaves."""

    @property
    def ok(self) -> bool:
        return self.status == OK

    @property
    def is_baseline(self) -> bool:
        return self.number < 0

    @property
    def guide(self) -> float:
        """The guide loss, summed over all scored rows."""
        return float(self.part_guides.sum())


Members = list[tuple[float, Candidate]]  # with their weights, heaviest first


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval.

    >>> print(Estimate("rmse", 11_000.4, 9_500.0, 12_800.0))
    rmse 11,000 (95% interval 9,500 to 12,800)
    """

    metric: str
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.metric} {figure(self.value)} (95% interval {figure(self.low)} to {figure(self.high)})"


def figure(value: float, digits: int = 4) -> str:
    """A number to so many significant digits, as people write it.

    >>> figure(11_000.4), figure(0.123456), figure(0.00002)
    ('11,000', '0.1235', '0.00002')
    """
    if not 1e-9 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


@dataclass(frozen=True)
class Timing:
    """Where a run's time went.

    >>> f"{Timing(9.8, 0.85, 0.1).learner_share:.0%} of the cores' time went into fits"
    "85% of the cores' time went into fits"
    """

    seconds: float  # until the model was chosen and fitted
    learner_share: float  # of the workers' time
    estimate_seconds: float


@dataclass(frozen=True)
class Label:
    """What was searched under one label of `families`.

    >>> Label({"max_depth": [2, 4]}, given=("max_depth",), size_param=None).space["max_depth"]
    [2, 4]
    """

    space: dict[str, Range | list[Any]]
    given: tuple[str, ...]
    """The parameters that the user listed values or a range for."""
    size_param: str | None
    """The parameter that counts the stages of a family that grows."""


@dataclass(frozen=True)
class GroupCheck:
    """How a candidate scores on groups that it has not seen, where rows only look grouped.

    >>> GroupCheck("patient", "lightgbm#2", 0.61).column
    'patient'
    """

    column: Any
    candidate: str
    score: float


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """A finished run with one choice of model. Fields that a `Selection` has too mean the same.

    >>> from automl_core.testing import sample_result
    >>> sample_result("binary").outcome.baseline.label
    'baseline'
    """

    target: Any
    kind: str
    """binary, multiclass or regression."""
    classes: np.ndarray | None
    positive: int
    """The position in `classes` of the class that binary metrics are about."""
    n_rows: int
    columns: pd.DataFrame
    """For each of the user's columns: its `role`, its share of `gaps`, and its number of `levels`."""
    direction: str
    metric_description: str
    resampling: str
    shortcut: str | None
    pooled: bool
    """Whether a score is taken over all rows at once, and not as a mean over splits."""
    rule: str
    """What chose the model: blend, best, simplest, or a candidate's name."""
    model: Classifier | Regressor
    members: Members
    estimate: Estimate
    beats_baseline: bool
    predictions: pd.DataFrame
    """The model's, out of fold, by the table's index: `split`, `truth`, `prediction`, and any probabilities."""
    weights: np.ndarray | None
    """Of the rows of `predictions`."""
    candidates: list[Candidate]
    """In the leaderboard's order."""
    simplest: Candidate
    labels: dict[str, Label]
    leaderboard: pd.DataFrame
    findings: list[str]
    recipe: str
    timing: Timing
    interrupted: bool
    bootstrap_scores: dict[str, float] | None = None
    new_groups: GroupCheck | None = None
    target_column: Column | None = None
    """How a regression's target was read."""
    quantile: float | None = None
    """The level of the quantile that the model predicts, if it does."""
    python_options: tuple[str, ...] = ()
    """The options that hold Python objects, which `recipe` cannot repeat."""
    later_estimate: Estimate | None = None
    """For rows after the training period, where the table is sorted by a date and `time` was not named."""
    verdict: dict[str, str] = field(default_factory=dict)
    is_complexity_known: bool = True
    """Whether `simplest` could be compared with every candidate within one standard error of the best."""

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    @property
    def baseline(self) -> Candidate:
        return next(candidate for candidate in self.candidates if candidate.label == BASELINE)

    @property
    def baselines(self) -> list[Candidate]:
        """The constant prediction, and under `time` the naive forecast."""
        return [candidate for candidate in self.candidates if candidate.is_baseline and candidate.ok]

    @property
    def winner(self) -> Candidate:
        """The chosen candidate; or, for a blend, the best."""
        return self.members[0][1] if len(self.members) == 1 else self.best

    @property
    def sign(self) -> int:
        """Times a score, this gives a loss."""
        return 1 if self.direction == "minimize" else -1

    @property
    def better(self) -> str:
        """Which scores are better: "lower" or "higher"."""
        return "lower" if self.direction == "minimize" else "higher"
