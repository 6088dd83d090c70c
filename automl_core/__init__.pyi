# docs/generate.py writes this file from the schema of options.
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from distributed import Client
from optuna.samplers import BaseSampler
from sklearn.base import BaseEstimator

from automl_core.api import Features, Metric, Resampling
from automl_core.estimators import AutoMLClassifier as AutoMLClassifier
from automl_core.errors import AutoMLError as AutoMLError
from automl_core.estimators import AutoMLRegressor as AutoMLRegressor
from automl_core.result.selection import Selection as Selection
from automl_core.decompose import bias_variance as bias_variance
from automl_core.analysis.bootstrap import bootstrap as bootstrap
from automl_core.run.reopen import load_result as load_result
from automl_core.persistence.store import load_model as load_model

__version__: str

class Splitter(Protocol):
    def split(self, X: Any, y: Any = ..., groups: Any = ...) -> Any: ...

def select_model(
    df: Any,
    target: Any,
    *,
    task: Literal['classification', 'regression'] | None = ...,
    metric: str | Mapping[str, Any] | tuple[Any, ...] | Metric | None = ...,
    positive: Hashable | None = ...,
    threshold: float | None = ...,
    families: str | Sequence[Any] | Mapping[str, Any] | BaseEstimator | None = ...,
    resampling: str | Mapping[str, Any] | Sequence[Any] | Splitter | Resampling | None = ...,
    sampler: str | Callable[..., BaseSampler] | None = ...,
    time_budget: float | None = ...,
    max_trials: int | None = ...,
    trial_timeout: float | None = ...,
    choose: Literal['blend', 'best', 'simplest'] = ...,
    groups: Hashable | None = ...,
    time: Hashable | Sequence[Hashable] | Literal[False] | None = ...,
    weights: Hashable | None = ...,
    ignore: Hashable | Sequence[Hashable] | None = ...,
    keep: Hashable | Sequence[Hashable] | None = ...,
    types: Mapping[Any, str] = ...,
    monotone: Mapping[Any, int] = ...,
    features: str | Mapping[str, Any] | Features | Sequence[Any] | None = ...,
    decimal: Literal['.', ','] | None = ...,
    dayfirst: bool | None = ...,
    tracking: bool | str | Mapping[str, Any] = ...,
    run_dir: str | Path | None = ...,
    allow_pickle: bool = ...,
    seed: int = ...,
    n_jobs: int | None = ...,
    executor: str | Client | None = ...,
    plugins: Sequence[Any] = ...,
    progress: bool = ...,
) -> Selection:
    """Search for a model that predicts `target` from a raw table, and say how well it will do on new rows.

    `target` is a column's name, or a Series or array with a value for each row.

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> result = select_model(X, y, max_trials=2, tracking=False, progress=False)
    >>> result.estimate.low < result.estimate.value < result.estimate.high
    True

    Parameters
    ----------
    task : Literal['classification', 'regression'] | None
        Inferred if not given.
    metric : str | Mapping[str, Any] | tuple[Any, ...] | Metric | None
        A name, a mapping with `name` and settings, or (function, direction). By default log_loss or rmse.
    positive : Hashable | None
        The class that F1 and the threshold are about. By default the rarer.
    threshold : float | None
        A fixed threshold. Tuned for label metrics.
    families : str | Sequence[Any] | Mapping[str, Any] | BaseEstimator | None
        A list of names, or a mapping of labels to parameters. By default those that earn their time.
    resampling : str | Mapping[str, Any] | Sequence[Any] | Splitter | Resampling | None
        A name, a mapping with `name` and settings, a splitter, or (train, test) pairs. By default by the size of
        the table and the budget.
    sampler : str | Callable[..., BaseSampler] | None
        Optuna's sampler: tpe (default), random or qmc; or a callable that takes `seed`.
    time_budget : float | None
        Seconds in all. 60, or none if max_trials is given.
    max_trials : int | None
        The number of candidates, baseline aside.
    trial_timeout : float | None
        Seconds after which one fit is killed.
    choose : Literal['blend', 'best', 'simplest']
        blend (default), best or simplest.
    groups : Hashable | None
        A column whose groups stay on one side of every split.
    time : Hashable | Sequence[Hashable] | Literal[False] | None
        The column, or columns, by which splits go forward in time; or false for none.
    weights : Hashable | None
        A column of row weights, for fitting and scoring.
    ignore : Hashable | Sequence[Hashable] | None
        Columns to leave out.
    keep : Hashable | Sequence[Hashable] | None
        Columns to use although they look like a leak or an id.
    types : Mapping[Any, str]
        Kinds by column: number, boolean, category, date, duration, text, tags, vector.
    monotone : Mapping[Any, int]
        By column, 1 or -1: how the prediction, or the positive class, must move as it rises.
    features : str | Mapping[str, Any] | Features | Sequence[Any] | None
        Blocks of derived columns to add: names, or mappings with `name` and settings.
    decimal : Literal['.', ','] | None
        The decimal mark, where text leaves it open.
    dayfirst : bool | None
        Whether 01/02/2024 is in February, where text leaves it open.
    tracking : bool | str | Mapping[str, Any]
        true, false, a store's address, or a mapping of MLflow settings.
    run_dir : str | Path | None
        A folder that keeps the run, so that the same call resumes it, or goes on with it.
    allow_pickle : bool
        Whether stored pickles may be loaded, which runs their code. A run_dir's trials are pickles.
    seed : int
        Seeds the splits, the search and the models. 0 by default.
    n_jobs : int | None
        Worker processes. By default all usable cores.
    executor : str | Client | None
        A Dask client, or a scheduler's address.
    plugins : Sequence[Any]
        Plugin objects that are not installed. Python only.
    progress : bool
        Whether progress is shown on stderr.
    """
