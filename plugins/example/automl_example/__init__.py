"""The hooks, which register what this plugin adds."""

from automl_core.api import Features, Metric, ModelFamily, Observer, Resampling, hookimpl
from automl_example.family import SVM
from automl_example.features import GAPS
from automl_example.metric import SMAPE, shortage
from automl_example.observer import TrialLog
from automl_example.resampling import HALVES


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    return [SVM]


@hookimpl
def automl_features() -> list[Features]:
    return [GAPS]


@hookimpl
def automl_metrics() -> list[Metric]:
    return [SMAPE, shortage()]


@hookimpl
def automl_resamplings() -> list[Resampling]:
    return [HALVES]


@hookimpl
def automl_observers() -> list[Observer]:
    return [TrialLog()]
