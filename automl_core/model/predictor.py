"""The model that a run returns: a weighted average of fitted members, on raw frames."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from automl_core.errors import AutoMLError
from automl_core.model.decision import Calibration, Correction, Decision
from automl_core.model.forecaster import Forecaster
from automl_core.model.insight import shapley
from automl_core.model.insight.horizon import Horizon
from automl_core.model.insight.profile import Profile
from automl_core.model.insight.spread import Spread
from automl_core.model.member import Member, WithLevel
from automl_core.model.threads import isolate_fits, one_blas_thread, preserve_warning_filters
from automl_core.parsing.frames import as_frame, take_columns
from automl_core.parsing.schema import RawColumns, Schema

# Rows are predicted in chunks that stay in the processor's cache, and that threads can share out.
CHUNK_CELLS = 1_000_000
CHUNK_ROWS = (64, 4096)
OF_FORMAT_1 = "This model was stored by release 0.1, without what {} needs. Run select_model again."


class Refitter(Protocol):
    @property
    def options(self) -> dict[str, Any]:
        """The run's task, metric, positive class, groups and weights."""

    @property
    def predicts_stationary_mean(self) -> bool: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Model: ...


class Model(BaseEstimator):
    """Fitted by `select_model`. `clone(model).fit(X, y)` fits the same members on fresh rows, with no search."""

    schema_: Schema
    raw_columns_: RawColumns
    members_: list[tuple[float, Member]]
    description_: str
    feature_names_in_: np.ndarray
    n_features_in_: int
    mean_prediction_: Any
    # A model of format 1 lacks these.
    blueprint: Refitter | None = None
    profile_: Profile | None = None
    target_: Any = None
    forecaster_: Forecaster | None = None
    horizon_: Horizon | None = None
    repeats_: Any = None  # only a model of format 2 has this lookup of training targets

    def __init__(self, blueprint: Refitter | None = None) -> None:
        self.blueprint = blueprint

    @isolate_fits()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the chosen members on these rows alone, with no search. Clone first to keep the present model.

        >>> refitted = clone(result.model).fit(X, y)  # doctest: +SKIP
        """
        if self.blueprint is None:
            raise AutoMLError(OF_FORMAT_1.format("a refit"))
        self.__dict__ = dict(vars(self.blueprint.fit(X, y, sample_weight)))
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The lookup gives the mean of past targets, which is wrong under a trend or for any other statistic.
        if state.get("repeats_") and not state["blueprint"].predicts_stationary_mean:
            state = state | {"repeats_": None}
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "members_")

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"{type(self).__name__}({getattr(self, 'description_', '')})"

    @property
    def reads_raw(self) -> bool:
        return any(member.raw for _, member in self.members_)

    @property
    def follows_trend(self) -> bool:
        return any(member.level and member.level.slopes.any() for _, member in self.members_)

    @property
    def columns_(self) -> list[Any]:
        """The columns that the model reads."""
        own = list(self.raw_columns_.dtypes) if self.reads_raw else self.schema_.input_names
        return list(dict.fromkeys([*own, *self.forecaster_.model.columns_])) if self.forecaster_ else own

    @property
    def pipeline_(self) -> Pipeline:
        """A single candidate as a scikit-learn Pipeline on raw frames, before any calibration or threshold."""
        if len(self.members_) > 1:
            raise AttributeError("A blend has no single pipeline. Use result.choose(result.best).model.pipeline_.")
        member = deepcopy(self.members_[0][1])  # so that fitting the pipeline leaves this model as it is
        steps = [("automl_columns", self._reader(member.raw))]
        if member.level:
            return Pipeline([*steps, ("model", WithLevel(member))])
        if member.view is not None:
            steps.append(("automl_view", member.view))
        last = member.estimator.steps if isinstance(member.estimator, Pipeline) else [("model", member.estimator)]
        return Pipeline(steps + last)

    def forget_column(self, name: Any) -> None:
        """Stop expecting a column that the user's `X` does not have, such as one made from `sample_weight`."""
        names = [known for known in self.feature_names_in_ if known != name]
        self.feature_names_in_ = np.fromiter(names, object, len(names))
        self.n_features_in_ = len(names)

    def output(self, X: Any) -> np.ndarray:
        """A regression's values, or a column of probabilities for each class."""
        return self._route(X, Model._compute_output)

    def _route(self, X: Any, compute: Callable[[Any, pd.DataFrame], np.ndarray]) -> np.ndarray:
        """`compute` of this model and its rows, with the forecaster in its place for rows after the training period."""
        frame = self._frame(X)
        if self.forecaster_ is None or not (is_later := self.forecaster_.find_later_rows(frame)).any():
            return compute(self, frame)
        later = compute(self.forecaster_.model, frame[is_later])
        result = np.empty((len(frame), *later.shape[1:]))
        result[is_later] = later
        if not is_later.all():
            result[~is_later] = compute(self, frame[~is_later])
        return result

    def _compute_output(self, frame: pd.DataFrame) -> np.ndarray:
        forms = {member.raw for _, member in self.members_} | ({False} if self.repeats_ else set())
        tables = {raw: self._reader(raw).transform(frame) for raw in forms}
        if self.horizon_ and self.follows_trend:
            self.horizon_.warn_of_far_rows(self.schema_.time_columns[0], tables[False].time)
        output = self._finished(self._average(tables, len(frame)))
        return self.repeats_.apply(tables[False], output) if self.repeats_ else output

    def _finished(self, average: np.ndarray) -> np.ndarray:
        """The output, from the members' weighted average."""
        raise NotImplementedError

    def _explained_output(self, frame: pd.DataFrame) -> Any:
        return 0

    def explain(self, rows: Any) -> pd.DataFrame:
        """Shapley values: a column for each of yours, and `base`. A row sums to its prediction, or to the probability
        of the positive class; with many classes, to that of the predicted one."""
        frame = self._frame(rows)
        profile = self._profile("explain")
        # A profile of format 2 lacks a time column that is no feature.
        missing = [name for name in self.columns_ if name not in profile.summaries and name not in profile.constants]
        first_cells = {name: cells.iloc[0] for name, cells in zip(missing, take_columns(frame, missing), strict=True)}
        profile = replace(profile, constants=profile.constants | first_cells)
        background = shapley.choose_background(profile.sample, self.output, self.mean_prediction_)
        return shapley.explain(self.output, frame, background, self._explained_output(frame))

    def drift(self, rows: Any) -> pd.DataFrame:
        """For each column: how far these rows are from those of training, and whether it has `drifted`."""
        frame = self._frame(rows)
        drift = self._profile("drift").drift(self.schema_, frame)
        latest = self.forecaster_.model if self.forecaster_ else self
        if latest.follows_trend and latest.horizon_:
            schema = latest.schema_.select_time()
            if (is_far := latest.horizon_.find_far_rows(schema.transform(frame).time)).any():
                drift.loc[schema.time_columns[0], :] = is_far.mean(), True, "far beyond the training period"
        return drift.astype({"drifted": bool})

    def _profile(self, purpose: str) -> Profile:
        if self.profile_ is None:
            raise AutoMLError(OF_FORMAT_1.format(purpose))
        return self.profile_

    def _reader(self, raw: bool) -> Schema | RawColumns:
        return self.raw_columns_ if raw else self.schema_

    def _frame(self, X: Any) -> pd.DataFrame:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This clone is not fitted yet. Call fit first.")
        frame = as_frame(X)
        if hasattr(X, "columns") or not frame.columns.equals(pd.RangeIndex(frame.shape[1])):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise AutoMLError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input. Pass the training columns in their order, or a frame with their names."
            )
        return frame.set_axis(list(self.feature_names_in_), axis=1)

    def _average(self, tables: dict[bool, Any], n_rows: int) -> np.ndarray:
        """`tables` has the raw columns under True, and the encoded ones under False."""
        by_view = defaultdict(list)
        for weight, member in self.members_:
            by_view[member.view_key].append((weight, member))

        def predict_chunk(rows: slice) -> np.ndarray:
            total: Any = 0.0
            for sharing in by_view.values():
                first = sharing[0][1]
                table = tables[True].iloc[rows] if first.raw else tables[False][rows]
                viewed = first.viewed(table)
                total = total + sum(weight * member.predict(viewed, table) for weight, member in sharing)
            return total

        size = int(np.clip(CHUNK_CELLS // self.n_features_in_, *CHUNK_ROWS))
        chunks = [slice(start, start + size) for start in range(0, n_rows, size)]
        n_classes = self.members_[0][1].n_classes
        no_rows = np.empty((0, n_classes) if n_classes else 0)
        with one_blas_thread(), preserve_warning_filters():
            if len(chunks) <= 1 or self.reads_raw:  # a user's pipeline may not be safe to share between threads
                return np.concatenate([no_rows, *map(predict_chunk, chunks)])
            with ThreadPoolExecutor(cpu_count()) as threads:
                return np.concatenate(list(threads.map(predict_chunk, chunks)))


class Classifier(ClassifierMixin, Model):
    classes_: np.ndarray
    calibration_: Calibration
    decision_: Decision

    @property
    def threshold_(self) -> float | None:
        """The probability of the positive class from which it is predicted. None with many classes."""
        return self.decision_.threshold or (0.5 if len(self.classes_) == 2 else None)

    def _finished(self, average: np.ndarray) -> np.ndarray:
        return self.calibration_(average)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.output(X)

    def predict_with_codes(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and each predicted class's index in `classes_`."""
        joined = self._route(X, Classifier._compute_output_and_codes)
        return joined[:, :-1], joined[:, -1].astype(int)

    def _compute_output_and_codes(self, frame: pd.DataFrame) -> np.ndarray:
        probabilities = self._compute_output(frame)
        return np.column_stack([probabilities, self.decision_(probabilities)])

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_with_codes(X)[1]
        return self.classes_[codes]

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """A `prediction` column, with each class's probability beside it."""
        frame = self._frame(X)
        probabilities, codes = self.predict_with_codes(frame)
        return prediction_frame(probabilities, self.classes_, codes).set_axis(frame.index)

    def _explained_output(self, frame: pd.DataFrame) -> Any:
        return self.decision_.positive if len(self.classes_) == 2 else self.predict_with_codes(frame)[1]


class Regressor(RegressorMixin, Model):
    spread_: Spread
    floor_: float
    correction_ = Correction()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "residuals_" in state:  # format 1 has one width for all rows
            state["spread_"] = Spread(state.pop("residuals_"))
        super().__setstate__(state)

    def _finished(self, average: np.ndarray) -> np.ndarray:
        return np.maximum(self.correction_(average), self.floor_)

    def predict(self, X: Any) -> np.ndarray:
        return self.output(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Two columns, low and high, that hold the target of about `level` of new rows. Each row has its own width."""
        return self._route(X, partial(Regressor._compute_interval, level=level))

    def _compute_interval(self, frame: pd.DataFrame, level: float) -> np.ndarray:
        prediction = self._compute_output(frame)
        data = self.schema_.transform(frame)
        reach = self.spread_.reach(data, prediction, level)
        if self.horizon_ and data.time is not None:
            reach *= self.horizon_.compute_widening(data.time)
        return np.column_stack([np.maximum(prediction - reach, self.floor_), prediction + reach])

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """A `prediction` column."""
        frame = self._frame(X)
        return prediction_frame(self.output(frame)).set_axis(frame.index)


def prediction_frame(
    output: np.ndarray, classes: np.ndarray | None = None, labels: np.ndarray | None = None
) -> pd.DataFrame:
    """`labels` are the predicted classes' positions."""
    if classes is None:
        return pd.DataFrame({"prediction": output})
    frame = pd.DataFrame(output, columns=[f"probability_{label}" for label in classes])
    frame.insert(0, "prediction", classes[labels])
    return frame
