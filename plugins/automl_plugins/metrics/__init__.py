"""The built-in metrics.

They equal scikit-learn's, which the tests check. Those are not called here, as they spend up to a millisecond on
checking their input, and a run scores thousands of folds and resamples.
"""

from automl_core.api import Metric, hookimpl
from automl_plugins.metrics import labels, probabilities, values


@hookimpl
def automl_metrics() -> list[Metric]:
    return [*probabilities.metrics(), *labels.metrics(), *values.metrics()]
