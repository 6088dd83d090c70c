"""From a raw frame to plain arrays. Nothing here is a statistic of the rows, so all splits can share it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column, Parsed, Reading
from automl_core.parsing.columns.category import CategoryColumn
from automl_core.parsing.columns.date import DateColumn
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.columns.text import TextColumn
from automl_core.parsing.dates import SECONDS_A_DAY
from automl_core.parsing.frames import as_frame, derive, frame_of, take_columns
from automl_core.parsing.strings import Strings
from automl_core.parsing.text import level_name
from automl_core.parsing.timeline import Timeline

DATE_KINDS = ("date", "calendar")
NUMERIC_KINDS = ("number", "boolean", "duration")
STRING_KINDS = ("category", "text", "tags")


@dataclass
class Encoded:
    """A table as views get it. In `codes`, a column with n levels has n for missing and n + 1 for a new level.

    >>> data = Encoded(numbers=np.array([[0.5], [2.0]]), codes=np.array([[1], [0]]))
    >>> data[1:].numbers.tolist()
    [[2.0]]
    """

    numbers: np.ndarray
    codes: np.ndarray
    words: sparse.csr_matrix | None = None  # for models of format 1
    strings: dict[Any, Strings] = field(default_factory=dict)  # by name, for each category, text and column of tags
    vectors: dict[Any, np.ndarray] = field(default_factory=dict)  # by name: float32, with a row of NaN if missing
    time: np.ndarray | None = None  # each row's place on the schema's timeline

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: np.ndarray | slice) -> Encoded:
        return Encoded(
            self.numbers[rows],
            self.codes[rows],
            None if self.words is None else self.words[rows],
            {name: strings[rows] for name, strings in self.strings.items()},
            {name: vectors[rows] for name, vectors in self.vectors.items()},
            None if self.time is None else self.time[rows],
        )


class _Stateless(BaseEstimator):
    """Not a TransformerMixin, which would convert the output under scikit-learn's `transform_output`."""

    def set_output(self, *, transform: str | None = None) -> Self:
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self


class Schema(_Stateless):
    """The feature columns and their kinds: the user's, and then any that `features` derive from them.

    >>> schema = Schema([NumberColumn("price"), CategoryColumn("shade", ["dark", "light"])])
    >>> encoded = schema.transform(pd.DataFrame({"price": ["$1.50"], "shade": ["light"]}))
    >>> encoded.numbers.tolist(), encoded.codes.tolist()
    ([[1.5]], [[1]])
    """

    time: Timeline | None = None
    time_only: list[Column] | None = None
    date_pairs: list[tuple[Any, Any]] | None = None
    features: dict[str, Any] | None = None

    def __init__(
        self,
        columns: list[Column],
        time: Timeline | None = None,
        time_only: list[Column] | None = None,  # the timeline's columns that are not read as numeric features too
        date_pairs: list[tuple[Any, Any]] | None = None,  # the days between each two are a number
        features: dict[str, Any] | None = None,  # fitted transformers, by name
    ) -> None:
        self.columns = columns
        self.time = time
        self.time_only = time_only
        self.date_pairs = date_pairs
        self.features = features

    def of_kind(self, kind: str) -> list[Column]:
        """The categories are those of `Encoded.codes`, in its order: every column that has levels."""
        return [column for column in self.columns if (column.has_codes if kind == "category" else column.kind == kind)]

    @property
    def inputs(self) -> list[Column]:
        """The features that are the user's own columns."""
        return [column for column in self.columns if column.derived_by is None]

    @property
    def input_names(self) -> list[Any]:
        """The columns that a table needs to have."""
        return list(dict.fromkeys([*(column.name for column in self.inputs), *self.time_columns]))

    @property
    def time_columns(self) -> list[Any]:
        return self.time.names if self.time else []

    def get_time_formats(self) -> list[Column]:
        """The columns that parse the time; or the calendar, in a schema without time."""
        columns = {column.name: column for column in [*self.columns, *(self.time_only or ())]}
        return [columns[name] for name in self.time_columns] or self.of_kind("calendar")

    def select_time(self) -> Schema:
        """One that reads the time columns alone, as its features."""
        return Schema(self.get_time_formats(), self.time)

    def without_time(self) -> Schema:
        """One that gives no `Encoded.time`, and needs no column for that alone."""
        if self.time is None:
            return self
        return Schema(self.columns, date_pairs=self.date_pairs, features=self.features)

    @property
    def number_names(self) -> list[str]:
        own = [name for column in self.columns for name in column.number_names]
        return own + [f"days from {start} to {end}" for start, end in self.date_pairs or ()]

    @property
    def number_directions(self) -> np.ndarray:
        """For each column of `Encoded.numbers`: 1 or -1 if it is monotone, and otherwise 0."""
        own = [column.monotone for column in self.columns for _ in column.number_names]
        return np.pad(np.array(own, dtype=int), (0, len(self.date_pairs or ())))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.fromiter(self.input_names, object)

    def transform(self, X: Any) -> Encoded:
        frame = as_frame(X)
        cells = dict(zip(self.input_names, map(Cells, take_columns(frame, self.input_names)), strict=True))
        readings = _parse_columns(self.inputs, cells)
        for block, transformer in (self.features or {}).items():
            parsed = {name: reading.parsed for name, reading in readings.items()}
            derived = derive(block, transformer.transform, typed_frame(self.inputs, parsed))
            own = [column for column in self.columns if column.derived_by == block]
            readings |= _parse_columns(own, {column.name: Cells(derived[column.name]) for column in own})
        return self.encode(readings, _parse_columns(self.time_only or [], cells), len(frame))

    def encode(self, readings: dict[Any, Reading], time_only: dict[Any, Reading], n_rows: int) -> Encoded:
        """From the parsed `columns` and `time_only`, by name."""
        parsed = {name: reading.parsed for name, reading in readings.items()}
        parts = [part for column in self.columns for part in column.compute_numbers(parsed[column.name])]
        parts += [(parsed[end] - parsed[start]) / SECONDS_A_DAY for start, end in self.date_pairs or ()]
        numbers = _stack(parts, n_rows, float)
        numbers[np.isinf(numbers)] = np.nan
        codes = [
            column.compute_codes(readings[column.name].cells, parsed[column.name])
            for column in self.of_kind("category")
        ]
        words = [column.flag_words(parsed[column.name]) for column in self.columns if hasattr(column, "flag_words")]
        return Encoded(
            numbers,
            _stack(codes, n_rows, np.int32),
            sparse.hstack(words, "csr") if words else None,
            {column.name: parsed[column.name] for column in self.columns if column.kind in STRING_KINDS},
            {column.name: parsed[column.name] for column in self.of_kind("vector")},
            self.time.place([(readings | time_only)[name].parsed for name in self.time.names]) if self.time else None,
        )


def _parse_columns(columns: list[Column], cells: dict[Any, Cells]) -> dict[Any, Reading]:
    return {column.name: Reading(cells[column.name], column, column.read(cells[column.name])) for column in columns}


def _stack(columns: list[np.ndarray], n_rows: int, dtype: type) -> np.ndarray:
    return np.stack(columns, axis=1, dtype=dtype) if columns else np.empty((n_rows, 0), dtype)


def typed_frame(columns: list[Column], parsed: dict[Any, Parsed]) -> pd.DataFrame:
    """What blocks of features get. A monotone column is withheld, as nothing derived from it could be held to that."""
    return frame_of({column.name: column.to_array(parsed[column.name]) for column in columns if not column.monotone})


class RawColumns(_Stateless):
    """The feature columns in their training order, each brought back to the sort of dtype that it had then."""

    def __init__(self, dtypes: dict[Any, Any]) -> None:
        self.dtypes = dtypes

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, kinds: dict[Any, str]) -> Self:
        """For the columns in `kinds`. A dtype is saved, so it keeps no free text, and no category that no row has."""
        dtypes = {name: dtype for name, dtype in frame.dtypes.items() if name in kinds}
        for name, dtype in dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype):
                is_text = kinds[name] in ("text", "tags") or (
                    kinds[name] != "category" and TextColumn.matches(Cells(frame[name]))
                )
                dtypes[name] = dtype.categories.dtype if is_text else frame[name].cat.remove_unused_categories().dtype
        return cls(dtypes)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.fromiter(self.dtypes, object)

    def transform(self, X: Any) -> pd.DataFrame:
        frame = as_frame(X)
        given = zip(self.dtypes.items(), take_columns(frame, list(self.dtypes)), strict=True)
        return frame_of({name: _restored(series, dtype) for (name, dtype), series in given}, frame.index)


def _restored(series: pd.Series, dtype: Any) -> Any:
    if series.dtype == dtype:
        return series.array
    if isinstance(dtype, pd.CategoricalDtype):
        cells = Cells(series)
        category = CategoryColumn(series.name, [level_name(level) for level in dtype.categories])
        codes = category.compute_codes(cells, category.read(cells))
        return pd.Categorical.from_codes(np.where(codes < len(dtype.categories), codes, -1), dtype=dtype)
    if dtype.kind in "iufb":
        numbers = NumberColumn(series.name).read(Cells(series))
        return numbers.astype(bool) if dtype.kind == "b" and not np.isnan(numbers).any() else numbers
    if dtype.kind == "M":
        column = DateColumn(series.name, zone=getattr(dtype, "tz", None))
        return column.to_timestamps(column.read(Cells(series)))
    was_text = isinstance(series.dtype, pd.CategoricalDtype) and dtype.kind == "O"
    return series.astype(dtype).array if was_text else series.array
