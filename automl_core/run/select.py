"""select_model. It imports nothing heavy until it is called, so that the workers can start first."""

import time
from typing import TYPE_CHECKING, Any

from automl_core.execution.local import start_workers
from automl_core.options import Options
from automl_core.run.signature import with_options

if TYPE_CHECKING:
    from automl_core.result.selection import Selection


@with_options
def select_model(df: Any, target: Any, **options: Any) -> "Selection":
    """Search for a model that predicts `target` from a raw table, and say how well it will do on new rows.

    `target` is a column's name, or a Series or array with a value for each row.

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> result = select_model(X, y, max_trials=2, tracking=False, progress=False)
    >>> result.estimate.low < result.estimate.value < result.estimate.high
    True
    """
    called = time.perf_counter()
    settings = Options.parse(options)
    start_workers(settings)
    from automl_core.api import Origin
    from automl_core.run.flow import run_selection

    return run_selection(df, target, settings, Origin(), import_seconds=time.perf_counter() - called)
