"""How a model family is declared."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from automl_core.api.kinds import CLASSIFICATION, REGRESSION
from automl_core.api.metric import Loss
from automl_core.api.signatures import parameters_of
from automl_core.api.task import Task
from automl_core.views import DENSE, View

Params = Mapping[str, Any]
# The core acts on these two parameters, so they do not reach `build`.
VIEW = "view"
TIME = "time"


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included; whole numbers if both ends are.

    >>> print(Range(0.01, 10.0, log=True))
    0.01 to 10 (log)
    """

    low: float
    high: float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}{' (log)' if self.log else ''}"


Space = Mapping[str, Range | list[Any]]


def takes(function: Callable[..., Any], name: str) -> bool:
    return name in parameters_of(function)


def fit_keyword(estimator: Any, name: str) -> str | None:
    """The keyword under which an estimator's `fit` takes `name`, if it does."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{keyword}" if (keyword := fit_keyword(last, name)) else None
    parameters = parameters_of(estimator.fit)
    if name in parameters:
        return name
    # A vote, a stack or a search hands its other keywords on to its estimators.
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    inner = [value for value in estimator.get_params().values() if is_learner(value)]
    return name if inner and all(fit_keyword(value, name) == name for value in inner) else None


def is_learner(value: Any) -> bool:
    """Some, such as a stack, have `predict` only once they are fitted, so the class is asked too."""
    predicts = hasattr(value, "predict") or hasattr(type(value), "predict")
    return predicts and hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)


@dataclass(frozen=True)
class Fold:
    """One split's rows, in the family's view. Rows with equal `groups` stay together in any inner split.

    >>> from sklearn.linear_model import LinearRegression
    >>> fold = Fold(X=[[0], [1]], y=np.array([1.0, 3.0]), weights=None, groups=None, X_test=[[2]])
    >>> fold.fit(LinearRegression()).predict(fold.X_test)
    array([5.])
    """

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    X_test: Any

    def fit(self, estimator: Any) -> Any:
        """Fit the estimator, with the weights and the groups if it takes them."""
        extras = {"sample_weight": self.weights, "groups": self.groups}
        keywords = {fit_keyword(estimator, name): value for name, value in extras.items() if value is not None}
        estimator.fit(self.X, self.y, **{key: value for key, value in keywords.items() if key})
        return estimator


@dataclass(frozen=True)
class Stages:
    """A model that grows step by step, so that every size up to the largest costs one fit.

    `grow(estimator, fold, sizes)` grows to each size in turn and yields its prediction for `fold.X_test`; it may be
    left at any yield. `cut(estimator, size)` takes a grown estimator back to one of those sizes.

    >>> def grow(forest, fold, sizes):
    ...     for size in sizes:
    ...         yield fold.fit(forest.set_params(n_estimators=size, warm_start=True)).predict(fold.X_test)
    >>> def cut(forest, size):
    ...     forest.n_estimators = size
    ...     del forest.estimators_[size:]
    >>> stages = Stages(grow, cut, first=10, last=500)
    """

    grow: Callable[[Any, Fold, Sequence[int]], Iterator[np.ndarray]]
    cut: Callable[[Any, int], None]
    first: int
    last: int
    param: str = "n_estimators"
    additive: bool = True
    """Whether each step adds to the model's size and to its time to predict, as a tree does and an epoch does not."""


@dataclass(frozen=True)
class ModelFamily:
    """A kind of model. Only `name` and `build` are required.

    >>> from sklearn.linear_model import Lasso
    >>> lasso = ModelFamily("lasso", lambda task, **params: Lasso(**params), {"alpha": Range(0.01, 10.0, log=True)})
    >>> lasso.described_space()
    {'alpha': '0.01 to 10 (log)'}
    """

    name: str
    build: Callable[..., Any]
    """`build(task, **params)` gives an unfitted scikit-learn estimator."""
    space: Space = field(default_factory=dict)
    """What is searched: a Range or a list for each parameter."""
    classification_space: Space = field(default_factory=dict)
    regression_space: Space = field(default_factory=dict)
    starts: Sequence[Params] | Callable[[Task], Sequence[Params]] = ({},)
    """Tried in order before the sampler takes over."""
    tasks: frozenset[str] = CLASSIFICATION | REGRESSION
    view: View = DENSE
    other_views: Sequence[View] = ()
    """Views that the parameter "view" can name. That parameter does not reach `build`."""
    complexity: float = 50
    """Orders families for choose="simplest": linear is 10, a tree 20, boosting 70."""
    size: Callable[[Params], float] | None = None
    """Orders the family's own candidates, simplest first."""
    share: float = 0.0
    """Above 0, the family is in the default set, and this is its first claim on the time."""
    seconds: Callable[[Task], float] | None = None
    """A rough time for one fit on all rows. Where that is too long, the default set trains it on a sample."""
    most_rows: int | None = None
    """The default set never trains it on more rows than this."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names that `build` takes for parameters of the space. Giving one takes that parameter out of the search."""
    stages: Stages | None = None
    leave_one_out: Mapping[str, Callable[[Any, Fold], np.ndarray]] = field(default_factory=dict)
    """By task: fits the estimator on the fold, and gives each row's exact prediction from the other rows."""
    out_of_bag: Callable[[Any, Fold, Sequence[int]], Iterator[tuple[np.ndarray, np.ndarray]]] | None = None
    """Grows through the sizes, and yields for each new member the rows it left out and its prediction for them."""
    unused: Callable[[Task], Collection[str]] = lambda task: ()
    """The parameters of the space that have no effect on this task, and so are not searched."""
    trains_on: Callable[[Loss], bool] = lambda loss: False
    """Whether `build` makes the estimator minimise this `task.loss`. If not, the core corrects it out of fold."""
    constrain: Callable[[Any, np.ndarray], None] | None = None
    """Makes an unfitted estimator monotone: 1, -1 or 0 for each column of its view, about the last of two classes."""
    description: str = ""
    effort: Callable[[Task, Params], float] | None = None
    """Proportional to the time that a setting takes. Under a budget, settings that would take too long are skipped."""
    is_random: Callable[[Params], bool] = lambda params: False
    """Whether an average over seeds clearly beats one fit. A family with `stages` is taken to be so."""
    blends: bool = True
    """If not, it joins a blend only where it has the best candidate of all, or where the user names it."""
    out_of_bag_params: Params | None = None
    """The parameters without which its members leave no row out. They are defaults under `oob`."""

    def space_for(self, kind: str) -> Space:
        return {**self.space, **(self.regression_space if kind in REGRESSION else self.classification_space)}

    def described_space(self) -> dict[str, str]:
        spaces = {"": self.space, " (classes)": self.classification_space, " (regression)": self.regression_space}
        described = {
            name: f"{', '.join(map(str, values)) if isinstance(values, list) else values}{only}"
            for only, space in spaces.items()
            for name, values in space.items()
        }
        if self.stages:
            described[self.stages.param] = f"{self.stages.first} to {self.stages.last}, all from one fit"
        return described

    def starts_for(self, task: Task) -> Sequence[Params]:
        return self.starts(task) if callable(self.starts) else self.starts

    def effort_for(self, task: Task, params: Params) -> float | None:
        return self.effort(task, params) if self.effort else None

    def view_for(self, params: Params) -> View:
        return {view.name: view for view in (self.view, *self.other_views)}[params.get(VIEW, self.view.name)]

    def estimator(self, task: Task, params: Params) -> Any:
        """What `build` gives, with the run's seed wherever it has none of its own."""
        estimator = self.build(task, **{name: value for name, value in params.items() if name not in (VIEW, TIME)})
        settings = {} if isinstance(estimator, FrozenEstimator) else estimator.get_params()
        unseeded = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
        return estimator.set_params(**dict.fromkeys(unseeded, task.seed)) if unseeded else estimator
