"""Fit one system on one split of some tables. suite.py runs this in that system's environment."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import METRICS, Table, loss, read_tables

# A fit gives a function from rows to predictions (a column a class), and anything else to record.
Fitted = tuple[Callable[[pd.DataFrame], pd.DataFrame | np.ndarray], dict]
Fit = Callable[[pd.DataFrame, Table, float], Fitted]


def automl(**options: object) -> Fit:
    from automl_core import select_model

    # The process's one start-up, which the protocol leaves outside the clock.
    select_model(
        pd.DataFrame({"x": np.arange(60.0) % 7, "y": np.arange(60.0) % 5 + 0.5}), "y", time_budget=1, progress=False
    )

    def fit(train: pd.DataFrame, table: Table, budget: float) -> Fitted:
        task = "regression" if table.task == "regression" else "classification"
        told = {"task": task, "metric": METRICS[table.task], "time": table.time, "groups": table.groups}
        result = select_model(train, table.target, time_budget=budget, progress=False, **told | options)
        model = result.model
        extra = {"learner_share": result.timing.learner_share, "estimate_s": result.timing.estimate_seconds}
        ends = np.array([result.estimate.low, result.estimate.high])
        extra["interval"] = sorted(1 - ends if table.task == "binary" else ends)
        extra["model"] = repr(model)
        if task == "regression":
            return model.predict, extra
        return lambda rows: pd.DataFrame(model.predict_proba(rows), columns=model.classes_), extra

    return fit


def flaml() -> Fit:
    from flaml import AutoML

    def with_object_text(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.astype(dict.fromkeys(rows.select_dtypes(exclude=["number", "bool"]), object))

    def fit(train: pd.DataFrame, table: Table, budget: float) -> Fitted:
        train, model = with_object_text(train), AutoML()
        task = "regression" if table.task == "regression" else "classification"
        features, truth = train.drop(columns=table.target), train[table.target]
        model.fit(features, truth, task=task, metric=METRICS[table.task], time_budget=budget, verbose=0)
        if task == "regression":
            return lambda rows: model.predict(with_object_text(rows)), {}
        return lambda rows: pd.DataFrame(model.predict_proba(with_object_text(rows)), columns=model.classes_), {}

    return fit


def autogluon(**options: object) -> Fit:
    import catboost  # noqa: F401 - AutoGluon imports these late; the protocol leaves imports outside the clock
    import fastai.tabular.all  # noqa: F401
    import lightgbm  # noqa: F401
    import xgboost  # noqa: F401
    from autogluon.tabular import TabularPredictor

    def fit(train: pd.DataFrame, table: Table, budget: float) -> Fitted:
        model = TabularPredictor(table.target, problem_type=table.task, eval_metric=METRICS[table.task], verbosity=0)
        structure = {key: name for key, name in {"time_on": table.time, "group_on": table.groups}.items() if name}
        model.fit(train, time_limit=budget, validation_structure=structure or None, **options)
        return (model.predict if table.task == "regression" else model.predict_proba), {}

    return fit


def skrub() -> Fit:
    from skrub import tabular_pipeline

    def fit(train: pd.DataFrame, table: Table, budget: float) -> Fitted:
        model = tabular_pipeline("regressor" if table.task == "regression" else "classifier")
        model.fit(train.drop(columns=table.target), train[table.target])
        if table.task == "regression":
            return model.predict, {}
        return lambda rows: pd.DataFrame(model.predict_proba(rows), columns=model.classes_), {}

    return fit


SYSTEMS: dict[str, Callable[..., Fit]] = {
    "automl": automl,
    "released": automl,
    "skrub": skrub,
    "flaml": flaml,
    "autogluon-medium": autogluon,
    "autogluon-best": partial(autogluon, presets="best_quality_v150", dynamic_stacking=False),
}


def measure(fit: Fit, table: Table, budget: float, split: int, out: Path) -> None:
    train, test = table.split(split)
    truth = test.pop(table.target).to_numpy()
    start = time.perf_counter()
    predict, extra = fit(train, table, budget)
    fitted = time.perf_counter()
    prediction = predict(test)
    record = {"fit_s": fitted - start, "predict_s": time.perf_counter() - fitted, **extra}
    if table.task != "regression":
        classes = pd.Index(np.unique(np.concatenate([truth, train[table.target].to_numpy()])))
        truth, prediction = classes.get_indexer(truth), prediction.reindex(columns=classes, fill_value=0.0)
    prediction = np.asarray(prediction, dtype=float)
    np.savez(out.with_suffix(".npz"), truth=truth, prediction=prediction)
    record |= {"dataset": table.name, "task": table.task, "use": table.use, "budget": budget, "split": split}
    out.write_text(json.dumps({"loss": loss(table.task, truth, prediction), **record}))


def main(job: dict) -> None:
    tables = read_tables(Path(job["tables"]))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # every system writes files beside itself
        fit = SYSTEMS[job["system"]](**job["options"])
        for name, split, out in job["runs"]:
            measure(fit, tables[name], job["budget"], split, Path(out))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
