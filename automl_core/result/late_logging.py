"""Logging after a run has ended. Observers are unguarded here: the user asked for it, and must hear of a failure."""

from typing import Any

import pandas as pd

from automl_core.api import Observer, Outcome, RunInfo
from automl_core.api.registry import Registry
from automl_core.options import Options, Tracking
from automl_core.result.conclusion import RunFacts
from automl_core.table.fingerprint import fingerprint


def drop_registration(options: Options) -> Options:
    if not (options.tracking and options.tracking.register_as):
        return options
    return options.model_copy(update={"tracking": options.tracking.model_copy(update={"register_as": None})})


def _resolve_tracking(tracking: Any, of_run: Tracking | None) -> Tracking | None:
    """Settings that name no store stay in the run's store, and by default in its experiment."""
    if not tracking or tracking is True:
        return of_run or Tracking.parse({})
    settings = Options.parse({"tracking": tracking}).tracking
    if settings and of_run and not settings.uri:
        return settings.model_copy(update={"uri": of_run.uri, "experiment": settings.experiment or of_run.experiment})
    return settings


def _storing_observers(options: Options, run_id: str | None = None) -> list[Observer]:
    observers = [observer for observer in Registry(options.plugins).all("observer") if observer.stores_runs]
    for observer in observers:
        observer.run_id = run_id
        observer.prepare(options)
    return observers


def log_as_new_run(outcome: Outcome, facts: RunFacts, html: str, tracking: Any) -> list[Observer]:
    """Gives the observers that stored it."""
    changes: dict[str, Any] = {"tracking": _resolve_tracking(tracking, facts.options.tracking)}
    if outcome.rule != facts.options.choose:
        changes["choose"] = outcome.rule
    options = facts.options.model_copy(update=changes)
    run = RunInfo(
        target=outcome.target,
        kind=outcome.kind,
        n_rows=outcome.n_rows,
        n_columns=len(outcome.columns),
        metric=outcome.estimate.metric,
        direction=outcome.direction,
        resampling=outcome.resampling,
        fingerprint=facts.fingerprint,
        options=options,
        origin=facts.origin,
    )
    observers = _storing_observers(options)
    for observer in observers:
        observer.started(run)
        observer.reported(outcome, html)
        observer.finished(outcome)
    return observers


def reopen_run(run_id: str, options: Options) -> list[Observer]:
    """New observers for a run that is already stored."""
    observers = _storing_observers(options, run_id)
    for observer in observers:
        observer.reopened(run_id)
    return observers


def log_scores(observers: list[Observer], outcome: Outcome, scores: pd.DataFrame, test: pd.DataFrame) -> None:
    scores = scores.copy()
    scores.attrs = {"fingerprint": fingerprint(test), "shape": test.shape}
    for observer in observers:
        observer.evaluated(outcome, scores)
