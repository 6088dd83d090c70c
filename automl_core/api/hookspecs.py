"""The hooks. Each only registers objects, and is called once for each run."""

from collections.abc import Iterable

import pluggy

from automl_core.api.family import ModelFamily
from automl_core.api.features import Features
from automl_core.api.metric import Metric
from automl_core.api.observer import Observer
from automl_core.api.resampling import Resampling

PROJECT = "automl_core"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def automl_model_families() -> Iterable[ModelFamily]:
    """Families, which `families` can then name."""
    return ()


@hookspec
def automl_resamplings() -> Iterable[Resampling]:
    """Resamplings, which `resampling` can then name."""
    return ()


@hookspec
def automl_metrics() -> Iterable[Metric]:
    """Metrics, which `metric` can then name."""
    return ()


@hookspec
def automl_features() -> Iterable[Features]:
    """Blocks of derived columns, which `features` can then name."""
    return ()


@hookspec
def automl_observers() -> Iterable[Observer]:
    """Observers, which are told of every run. Return new objects, so that runs share no state."""
    return ()
