"""A file's text, made ready for training and for prediction."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from automl_core.errors import AutoMLError
from automl_core.model.predictor import Model
from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.columns.date import DateColumn
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.frames import EXACT_UP_TO, find_column
from automl_core.parsing.inference import infer_kind, settle
from automl_core.parsing.spelling import Evidence, Spelling, decimal_evidence, evident_decimal, order_evidence


def _text_cells(frame: pd.DataFrame) -> dict[Any, Cells]:
    return {name: Cells(series) for name, series in frame.items() if series.dtype.kind in "OU"}


def for_training(frame: pd.DataFrame, target: Any, options: Options) -> tuple[pd.DataFrame, str | None]:
    """Plain numbers and booleans get that type, as pandas would give them. Also gives their mark, if it mattered."""
    given = {name: kind for key, kind in options.types.items() for name in find_column(key, frame.columns)}
    ignored = {name for key in options.ignore for name in find_column(key, frame.columns)}
    cells = _text_cells(frame)
    kinds = {name: given.get(name) or infer_kind(cells[name]) for name in cells if name not in ignored}
    spelling = Spelling.of(cells, kinds, options)
    targets = find_column(target, frame.columns)
    typed = dict(frame.items())
    marks = set()
    for name in (name for name, kind in kinds.items() if kind in ("number", "boolean")):
        reading = settle(cells[name], kinds[name], spelling, options)
        assert isinstance(reading.column, NumberColumn)
        marks.add(reading.column.decimal)
        if _is_plain(reading.column):
            typed[name] = _typed_target(reading, options) if name in targets else _typed(reading)
    return pd.DataFrame(typed, index=frame.index), spelling.decimal if spelling.decimal in marks else options.decimal


def _is_plain(column: NumberColumn) -> bool:
    """Floats would lose words, units and the last digits of long ids, and the model would not learn to parse 1.1M."""
    has_text = column.lenient or column.levels or column.scaled or column.units != ("",)
    return not has_text and column.largest < EXACT_UP_TO


def _typed(reading: Reading) -> np.ndarray:
    numbers = reading.parsed
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return numbers
    return numbers.astype(bool if reading.column.kind == "boolean" else np.int64)


def _typed_target(reading: Reading, options: Options) -> pd.Series:
    """Labels keep their type beside gaps, and those such as +1 stay as they are written."""
    text = reading.cells.series.mask(np.isnan(reading.parsed))
    typed = pd.Series(reading.parsed, text.index).convert_dtypes()
    if reading.column.kind == "boolean":
        return typed.astype("boolean")
    are_labels = options.task == "classification" or typed.nunique() == 2
    is_respelled = are_labels and (typed.dropna().astype(str) != text.dropna().astype(str).str.strip()).any()
    return text if is_respelled else typed


def _spelled_columns(frame: pd.DataFrame, model: Model) -> list[tuple[Column, Cells]]:
    """The model's numbers and dates that the file has as text. A user's pipeline that trained on text must get text."""
    as_text = {name for name, dtype in model.raw_columns_.dtypes.items() if model.reads_raw and dtype.kind in "OU"}
    cells = _text_cells(frame)
    return [
        (column, cells[name])
        for column in [*model.schema_.inputs, *(model.schema_.time_only or ())]
        if column.kind in ("number", "date", "calendar") and column.name not in as_text
        for name in ([column.name] if column.name in cells else find_column(column.name, cells))
    ]


def spelled(frame: pd.DataFrame, model: Model, options: Options) -> Options:
    """The options, with `decimal` and `dayfirst` as a file's first rows show them. They then hold for all its rows."""
    columns = _spelled_columns(frame, model)
    numbers = [(column, cells) for column, cells in columns if isinstance(column, NumberColumn)]
    dates = [(column, cells) for column, cells in columns if isinstance(column, DateColumn)]
    marks = [(column.decimal, _get_decimal_evidence(column, cells)) for column, cells in numbers]
    orders = [(column.dayfirst, order_evidence(cells)) for column, cells in dates]
    decimal = options.decimal or _find_spelling(marks, evident_decimal)
    dayfirst = _find_spelling(orders, Evidence.leader) if options.dayfirst is None else options.dayfirst
    if decimal is None and not any(evidence.votes for _, evidence in marks):
        _refuse_new_thousands(numbers)
    return options.model_copy(update={"decimal": decimal, "dayfirst": dayfirst})


def _get_decimal_evidence(column: NumberColumn, cells: Cells) -> Evidence:
    """Where training's numbers were all small, 1,234 is no sign of thousands, so it casts no doubt on 22,5."""
    evidence = decimal_evidence(cells)
    return replace(evidence, unclear=0) if 0 < column.largest < 1000 else evidence


def _find_spelling(columns: list[tuple[Any, Evidence]], find_evident: Callable[[Evidence], Any]) -> Any:
    """The one spelling that a file shows, given each column's spelling in training and its evidence in the file.

    Against training's, a column's unambiguous cells must outnumber those whose value they would change.
    """
    in_training = {spelling for spelling, _ in columns} - {None}
    in_file = {spelling for _, evidence in columns for spelling in evidence.votes}
    if len(in_file) != 1 or len(in_training) > 1:
        return None
    is_shown = any(
        evidence.votes.total() > evidence.unclear or (in_training <= in_file and find_evident(evidence) is not None)
        for _, evidence in columns
    )
    return in_file.pop() if is_shown else None


def _refuse_new_thousands(numbers: list[tuple[NumberColumn, Cells]]) -> None:
    """Where training's numbers were all small, and the file shows no mark, 1.234 is no sign of thousands."""
    for column, cells in numbers:
        if column.decimal and 0 < column.largest < 1000 and cells.holds("," if column.decimal == "." else "."):
            raise AutoMLError(
                f"Column {column.name!r} is spelled in another way than in training. Set decimal to ',' or '.'."
            )


def for_prediction(frame: pd.DataFrame, model: Model, options: Options) -> pd.DataFrame:
    """Numbers and dates as `options` spell them, or else as training did. No row depends on another."""
    typed = dict(frame.items())
    for column, cells in _spelled_columns(frame, model):
        if isinstance(column, NumberColumn):
            typed[cells.name] = _numbers(column, cells, options.decimal)
        elif isinstance(column, DateColumn) and options.dayfirst not in (None, column.dayfirst):
            seconds = replace(column, dayfirst=options.dayfirst).read(cells)
            stamps = pd.Series(column.to_timestamps(seconds), frame.index)
            typed[cells.name] = _restore_words(stamps, cells) if column.levels else stamps
    return pd.DataFrame(typed, index=frame.index)


def _numbers(column: NumberColumn, cells: Cells, decimal: str | None) -> Any:
    in_file = replace(column, decimal=decimal or column.decimal)
    numbers = in_file.read(cells)
    if in_file.decimal is None and cells.holds(","):
        replace(column, decimal=".").read(cells)  # a decimal comma this late would put the earlier rows in doubt
    if not column.levels and column.units != ("%",):
        return numbers
    # The model needs the units and the words too.
    units = cells.shapes.map_values(lambda shape: in_file.parse_unit(shape) or ("" if column.levels else "%")).tolist()
    texts = [
        column.format_cell(number, unit) if np.isfinite(number) else None
        for number, unit in zip(numbers, units, strict=True)
    ]
    return _restore_words(pd.Series(texts, cells.series.index, object), cells)


def _restore_words(parsed: pd.Series, cells: Cells) -> pd.Series:
    return parsed.astype(object).where(parsed.notna(), cells.series)
