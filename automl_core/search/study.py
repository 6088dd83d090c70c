"""One label's Optuna study: starting points or a whole small grid first, then the sampler."""

import logging
import math
import warnings
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, GridSampler, QMCSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from automl_core.api import PRUNED, Candidate, Range, Task, plain
from automl_core.errors import AutoMLError, describe, unknown
from automl_core.evaluation.identity import identity
from automl_core.evaluation.specs import Dimension, FamilySpec

SMALL_GRID = 200  # settings: up to here a grid is evaluated whole
ATTEMPTS = 12  # to draw a setting that is new
SAMPLER_ATTEMPTS = 3  # a sampler that keeps to one spot gives way to chance after these
RANDOM_TRIALS = 4  # before TPE takes over: few, since the starting points have already explored

Accepts = Callable[[dict[str, Any]], bool]
Sampler = Callable[..., BaseSampler]
SAMPLERS: dict[str, Sampler] = {
    "tpe": partial(TPESampler, n_startup_trials=RANDOM_TRIALS),
    "random": RandomSampler,
    "qmc": partial(QMCSampler, warn_independent_sampling=False),
}


def make_sampler(option: Any) -> Sampler:
    """Reads the `sampler` option."""
    if option is None or isinstance(option, str):
        if (name := (option or "tpe").lower()) not in SAMPLERS:
            raise unknown("sampler", option, SAMPLERS)
        return SAMPLERS[name]
    try:
        if not isinstance(option(seed=0), BaseSampler):
            raise TypeError("it gave no Optuna sampler")
    except TypeError as error:
        raise AutoMLError(
            f"sampler={plain(option)} is not valid ({describe(error)}). Give a name, or a callable that takes `seed`, "
            "such as the class optuna.samplers.RandomSampler or partial(GridSampler, grid). Each trial gets a new one, "
            "so that a run can resume."
        ) from None
    return option


def new_study(direction: Any, name: str | None = None) -> optuna.Study:
    """Without Optuna's announcement. A filter leaves the user's verbosity alone, whatever other threads do."""
    logger = logging.getLogger(optuna.storages.InMemoryStorage.__module__)
    silence = logging.Filter("nothing has this name")
    logger.addFilter(silence)
    try:
        return optuna.create_study(direction=direction, study_name=name)
    finally:
        logger.removeFilter(silence)


def _key(value: Any) -> str:
    return repr(identity(value))


def _items(params: dict[str, Any]) -> frozenset[tuple[str, str]]:
    return frozenset((name, _key(value)) for name, value in params.items())


def _choices(values: list[Any]) -> list[Any]:
    """Optuna takes only plain values, and ones that differ: any others go by their descriptions."""
    if all(isinstance(value, None | int | float | str) for value in values) and len(set(values)) == len(values):
        return values
    names = [str(plain(value)) for value in values]
    return names if len(set(names)) == len(names) else [f"{place}: {name}" for place, name in enumerate(names)]


def distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, list):
        return CategoricalDistribution(_choices(dimension))
    if dimension.whole:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def for_optuna(space: dict[str, Dimension], params: dict[str, Any]) -> dict[str, Any]:
    """Those of the parameters that lie in the space, as Optuna holds them."""
    inside = {}
    for name in (name for name in space if name in params):
        dimension = space[name]
        value = params[name]
        if isinstance(dimension, list):
            keys = [_key(choice) for choice in dimension]
            if _key(value) in keys:
                inside[name] = _choices(dimension)[keys.index(_key(value))]
        elif isinstance(value, int if dimension.whole else int | float) and dimension.low <= value <= dimension.high:
            inside[name] = value
    return inside


def _grid(space: dict[str, Dimension]) -> list[dict[str, Any]] | None:
    """Every setting of a space that is small enough."""
    axes: list[Any] = []
    for dimension in space.values():
        if isinstance(dimension, Range) and not dimension.whole:
            return None
        axes.append(dimension if isinstance(dimension, list) else range(int(dimension.low), int(dimension.high) + 1))
    if math.prod(map(len, axes)) > SMALL_GRID:
        return None
    return [dict(zip(space, point, strict=True)) for point in product(*axes)]


def _get_sampler_grid(sampler: BaseSampler, space: dict[str, Dimension]) -> list[dict[str, Any]] | None:
    """A GridSampler's points for the parameters of `space`. A new seed for each draw would reshuffle them."""
    if not isinstance(sampler, GridSampler):
        return None
    axes = {name: values for name, values in sampler._search_space.items() if name in space}
    return [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]


class Study:
    def __init__(self, spec: FamilySpec, task: Task, sign: int, sampler: Sampler) -> None:
        self.spec = spec
        self.space = spec.space(task)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            grid = _get_sampler_grid(sampler(seed=task.seed), self.space) or _grid(self.space)
        starts = spec.starts(task)
        if grid is not None and (self.space or not starts):
            starts = grid
        self.is_grid = grid is not None
        self.has_one_setting = self.is_grid and len(starts) == 1
        self._planned = deque({**start, **spec.fixed} for start in starts)
        self._seed = task.seed
        self._sign = sign
        self._sampler = sampler
        self._study = new_study("minimize")
        # A sampler that has exhausted its space calls `stop`, which raises outside `optimize`.
        vars(self._study)["stop"] = lambda: None
        self._open: dict[int, optuna.Trial] = {}
        self._tried: set[frozenset[tuple[str, str]]] = set()

    @property
    def has_planned(self) -> bool:
        """Whether a starting point, or a point of the grid, is left."""
        return bool(self._planned)

    @property
    def next_planned(self) -> dict[str, Any]:
        return self._planned[0]

    def _is_tried(self, planned: dict[str, Any]) -> bool:
        """A trial may have added parameters to a planned setting."""
        return any(_items(planned) <= tried for tried in self._tried)

    def skip_planned(self, unless: Accepts) -> None:
        while self._planned and not unless(self._planned[0]):
            self._planned.popleft()

    def ask(
        self, number: int, given: dict[str, Any] | None = None, accepts: Accepts = lambda params: True
    ) -> dict[str, Any] | None:
        """The next setting, or `given` again from a journal. None if the sampler finds nothing new to accept."""
        if given is None and self._planned:
            given = self._planned[0]
        for attempt in range(ATTEMPTS):
            # A seed for each draw, so that a resumed run needs no sampler state.
            seed = int(np.random.SeedSequence([self._seed, number, attempt]).generate_state(1)[0])
            at_random = given is not None or attempt >= SAMPLER_ATTEMPTS
            params, trial = self._draw(given or {}, RandomSampler if at_random else self._sampler, seed, given is None)
            if given is not None or (_items(params) not in self._tried and accepts(params)):
                self._tried.add(_items(params))
                while self._planned and self._is_tried(self._planned[0]):
                    self._planned.popleft()
                self._open[number] = trial
                return params
            self._study.tell(trial, state=TrialState.FAIL)
        return None

    def _draw(
        self, given: dict[str, Any], sampler: Sampler, seed: int, whole: bool
    ) -> tuple[dict[str, Any], optuna.Trial]:
        """The `whole` space is drawn; or else only what the user asked to search and `given` does not settle."""
        names = list(self.space)
        if not whole:
            inside = for_optuna(self.space, given)
            names = [name for name in names if name in inside or name in self.spec.searched]
            self._study.enqueue_trial(inside)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self._study.sampler = sampler(seed=seed)
        trial = self._study.ask({name: distribution(self.space[name]) for name in names})
        drawn = dict(trial.params)
        for name, value in drawn.items():
            if isinstance(dimension := self.space[name], list):
                drawn[name] = dimension[_choices(dimension).index(value)]
        return {**given, **drawn, **self.spec.fixed}, trial

    def tell(self, candidates: list[Candidate]) -> None:
        """The outcome of one trial."""
        trial = self._open.pop(candidates[0].number)
        if losses := [self._sign * candidate.score for candidate in candidates if candidate.ok]:
            self._study.tell(trial, min(losses))
        else:
            self._study.tell(trial, state=TrialState.PRUNED if candidates[0].status == PRUNED else TrialState.FAIL)
