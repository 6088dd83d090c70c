"""Scores on the user's own test rows: for all of them or by subgroup, alone or against another model."""

from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from automl_core.analysis.labelled_rows import LabelledRows, with_class
from automl_core.analysis.mistakes import score_subgroup
from automl_core.api import Task, predict_with
from automl_core.api.registry import Registry
from automl_core.choice.noise import Noise
from automl_core.errors import AutoMLError, unknown
from automl_core.evaluation.metrics import declared_metric, make_scorer, suited_scorers
from automl_core.evaluation.scoring import Scorer
from automl_core.model.predictor import Classifier, Model, Regressor
from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.frames import as_frame, find_column
from automl_core.parsing.schema import Encoded
from automl_core.parsing.text import level_name
from automl_core.persistence.store import load_model
from automl_core.table.target import find_class

FEWEST_ROWS = 10  # resamples of fewer rows say too little about other rows to give an interval
MOST_SUBGROUPS = 1000  # each takes a bootstrap of its own


@dataclass(frozen=True)
class _Predicted:
    output: np.ndarray  # values, or a column of probabilities for each of `classes`
    labels: np.ndarray | None = None  # positions in `classes`
    classes: np.ndarray | None = None

    def among(self, classes: np.ndarray | None) -> _Predicted:
        """In the order of these classes, with a probability of 0 for any that the model does not know."""
        if classes is None or self.classes is None:
            return self
        places = np.array([find_class(label, classes) for label in self.classes])
        output = np.zeros((len(self.output), len(classes)))
        output[:, places] = self.output
        return _Predicted(output, places[self.labels], classes)


def evaluate_model(
    model: Classifier | Regressor,
    frame: Any,
    metrics: Any = None,
    by: Any = None,
    against: Any = None,
    *,
    target: Any = None,
    options: Options | None = None,
    allow_pickle: bool = True,
) -> pd.DataFrame:
    """A row for each metric, the run's own first, with its `value` and its 95% interval from `low` to `high`.

    `by` names a column, and gives that frame for each of its values, with their number of `rows`. `against` is a
    model, a result or a folder. It adds that model's score, and the paired `difference` with its interval.

    A model of format 1 needs the `target`'s name. `options` are the run's, for a metric that no model can hold.

    >>> from automl_core.testing import sample_result, sample_table
    >>> model = sample_result("regression").model
    >>> scores = evaluate_model(model, sample_table("regression"), "mae", against=model)
    >>> float(scores.difference["mae"])
    0.0
    """
    target = model.target_ if target is None else target
    if target is None:
        raise AutoMLError("This model was stored without the name of its target. Give that as target.")
    test = LabelledRows.read(model, as_frame(frame), target)
    subgroups = None if by is None else _subgroups(test.frame, by)
    predicted = [_predict(model, test.frame)]
    classes = test.classes
    if against is not None:
        predicted.append(_predict(_other_model(against, model, allow_pickle), test.frame))
        for label in () if predicted[1].classes is None else predicted[1].classes.tolist():
            classes = with_class(classes, label)  # type: ignore[arg-type]
    predicted = [each.among(classes) for each in predicted]
    scorers = _scorers(model, replace(test, classes=classes), metrics, options)
    answers = [[scorer.answers(each.output, each.labels) for each in predicted] for scorer in scorers]

    def scores_of(rows: np.ndarray) -> pd.DataFrame:
        blocks = test.blocks(rows)
        scores = [
            _scores(Noise(scorer, test.truth[rows], blocks), *(each[rows] for each in its_answers))
            for scorer, its_answers in zip(scorers, answers, strict=True)
        ]
        return pd.DataFrame(scores, index=pd.Index([scorer.metric.name for scorer in scorers], name="metric"))

    if subgroups is None:
        return scores_of(np.arange(len(test.frame)))
    frames = [scores_of(rows).assign(rows=len(rows)) for rows in subgroups]
    index = pd.MultiIndex.from_product([subgroups.index, frames[0].index])
    return pd.concat(frames).set_axis(index)


def _scores(noise: Noise, answers: np.ndarray, other_answers: np.ndarray | None = None) -> dict[str, float]:
    value, deviations = _score(noise, answers)
    scores = {"value": value, "low": np.nan, "high": np.nan}
    if deviations is not None:
        estimate = noise.estimate(value, deviations)
        scores |= {"low": estimate.low, "high": estimate.high}
    if other_answers is None:
        return scores
    other, other_deviations = _score(noise, other_answers)
    down = up = np.nan
    if deviations is not None and other_deviations is not None:
        down, up = noise.reach(deviations - other_deviations)
    difference = value - other
    interval = {"difference_low": difference - down, "difference_high": difference + up}
    return scores | {"against": other, "difference": difference} | interval


def _score(noise: Noise, answers: np.ndarray) -> tuple[float, np.ndarray | None]:
    """The score, and its deviations on resamples if the rows are enough for those."""
    truth = noise.truth
    value = score_subgroup(noise.scorer, truth, answers)
    return value, noise.deviations(answers) if len(truth) >= FEWEST_ROWS and np.isfinite(value) else None


def _subgroups(frame: pd.DataFrame, by: Any) -> pd.Series:
    """The positions of the rows, by the column's values. Gaps come last."""
    if not pd.api.types.is_hashable(by):
        raise AutoMLError(f"by takes one column's name, not a {type(by).__name__}. Add the subgroups as a column.")
    found = find_column(by, frame.columns)
    if not found:
        raise unknown("column for by:", by, frame.columns)
    column = frame[found[0]]
    cells = Cells(column)
    if not all(map(pd.api.types.is_hashable, cells.distinct[1])):
        raise AutoMLError(f"by={by!r} holds lists, and a row can be in one subgroup only. Make a column of one value.")
    names = cells.strings(level_name)
    rows = pd.Series(np.arange(len(frame))).groupby(names.positions).indices
    if len(rows) > MOST_SUBGROUPS:
        raise AutoMLError(
            f"by={by!r} would make {len(rows):,} subgroups, and the limit is {MOST_SUBGROUPS:,}. "
            "Put its values in bands first, as with pandas.qcut."
        )
    values = column.iloc[[positions[0] for positions in rows.values()]].where([bool(names.values[n]) for n in rows])
    subgroups = pd.Series(list(rows.values()), pd.Index(values, name=column.name, tupleize_cols=False), dtype=object)
    with suppress(TypeError):  # text and numbers have no common order
        return subgroups.sort_index()
    return subgroups


def _other_model(against: Any, model: Classifier | Regressor, allow_pickle: bool) -> Any:
    other = load_model(Path(against), allow_pickle) if isinstance(against, str | PathLike) else against
    if not hasattr(other, "predict"):
        other = getattr(other, "model", None)
    if not hasattr(other, "predict"):
        raise AutoMLError(f"against takes a model, a result or a model's folder, but got a {type(against).__name__}.")
    if is_classifier(other) != is_classifier(model):
        raise AutoMLError("against needs a model for the same task, but one classifies and the other does not.")
    return other


def _predict(model: Any, frame: pd.DataFrame) -> _Predicted:
    """One of ours, or any scikit-learn estimator that was fitted on a frame."""
    if isinstance(model, Classifier):
        return _Predicted(*model.predict_with_codes(frame), model.classes_)
    if not isinstance(model, Model):
        if not hasattr(model, "feature_names_in_"):
            raise AutoMLError("against does not say which columns it reads. Fit it on a frame.")
        frame = frame[list(model.feature_names_in_)]
    if not is_classifier(model):
        return _Predicted(predict_with(model, frame))
    labels = pd.Index(model.classes_).get_indexer(model.predict(frame))
    return _Predicted(predict_with(model, frame), labels, model.classes_)


def _scorers(model: Classifier | Regressor, test: LabelledRows, metrics: Any, options: Options | None) -> list[Scorer]:
    remembered = model.blueprint.options if model.blueprint else {}
    options = options or Options.parse({"metric": remembered.get("metric")})
    registry = Registry(options.plugins)
    task = _task(model, test)
    declared = declared_metric(options.metric, registry)
    is_undefined = declared is not None and task.y.min() < declared.least_target  # as RMSLE is below 0
    own = make_scorer(None if is_undefined else options.metric, task, registry)
    # A model keeps its own floor, which these rows must not raise.
    return [replace(scorer, floor=-np.inf) for scorer in suited_scorers(metrics, own, task, registry)]


def _task(model: Classifier | Regressor, test: LabelledRows) -> Task:
    """As much of a task as a metric needs."""
    return Task(
        kind="regression" if test.classes is None else "binary" if len(test.classes) == 2 else "multiclass",
        y=test.truth.y,
        classes=test.classes,
        positive=model.decision_.positive if isinstance(model, Classifier) else 1,
        schema=model.schema_,
        data=Encoded(np.empty((0, 0)), np.empty((0, 0), np.int32)),
        raw_columns=model.raw_columns_,
        frame=test.frame,
        units=np.arange(len(test.frame)),
        weights=test.truth.weights,
    )
