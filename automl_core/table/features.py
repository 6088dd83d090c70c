"""Which columns are features, and how each is read."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from automl_core.errors import AutoMLError, listed
from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.column_names import named_like_id
from automl_core.parsing.columns.base import Column, Reading
from automl_core.parsing.frames import derive, take_columns
from automl_core.parsing.inference import holds_long_ids, infer_kind, settle
from automl_core.parsing.schema import DATE_KINDS, NUMERIC_KINDS, Encoded, RawColumns, Schema, typed_frame
from automl_core.parsing.spelling import Spelling
from automl_core.table.rows import LabelledRows
from automl_core.table.timing import timeline_of
from automl_core.table.useless import ROW_ID, USELESS, helps_prediction, why_useless

CALENDAR = "time, as calendar parts"
MOST_PAIRED_DATES = 6  # they make 15 pairs


@dataclass(frozen=True)
class Chosen:
    readings: dict[Any, Reading]  # of the features
    roles: dict[Any, str]  # for each of the table's columns, its kind or why it is no feature
    transformers: dict[str, Any] = field(default_factory=dict)  # fitted, by name

    @property
    def columns(self) -> list[Column]:
        return [reading.column for reading in self.readings.values()]

    def encode(self, time: list[Reading], like: Schema | None) -> tuple[Schema, Encoded]:
        columns = self.columns
        parsed = {name: reading.parsed for name, reading in self.readings.items()}
        time_only = [reading for reading in time if reading.parsed is not parsed.get(reading.column.name)]
        dates = [column.name for column in columns if column.kind in DATE_KINDS]
        schema = Schema(
            columns,
            time=((like and like.time) or timeline_of(time)) if time else None,
            time_only=[reading.column for reading in time_only],
            date_pairs=like.date_pairs if like else list(combinations(dates[:MOST_PAIRED_DATES], 2)),
            features=self.transformers,
        )
        n_rows = len(next(iter(self.readings.values())).cells)
        return schema, schema.encode(self.readings, {reading.column.name: reading for reading in time_only}, n_rows)

    def raw_columns(self, frame: pd.DataFrame, options: Options) -> RawColumns:
        """What a user's pipeline gets. It may name a column that happens to be constant, or in order, in these rows."""
        withheld = ["target", "groups", "weights", "ignored", "unused", ROW_ID]
        if options.time_columns:
            withheld += ["time", CALENDAR]
        return RawColumns.from_frame(frame, {name: role for name, role in self.roles.items() if role not in withheld})


def _reserved(target: Any, options: Options) -> dict[Any, str]:
    """The columns that have another role. The first time column may still give calendar parts."""
    roles = {options.groups: "groups", options.weights: "weights"}
    roles |= dict.fromkeys(options.time_columns[:1], "time")
    roles |= dict.fromkeys(options.ignore, "ignored")
    roles = {name: role for name, role in roles.items() if name is not None and name not in options.keep}
    return roles | {target: "target"}


def choose_features(
    rows: LabelledRows, kinds: dict[Any, str], spelling: Spelling, options: Options, findings: list[str]
) -> Chosen:
    reserved = _reserved(rows.target, options)
    readings = {}
    for name, cells in rows.cells.items():
        if name not in reserved or (reserved[name] == "time" and kinds[name] in ("date", "number")):
            readings[name] = _read(cells, kinds[name], spelling, options)
    dropped = {name: why for name, reading in readings.items() if (why := why_useless(reading))}
    suspects = [name for name, why in dropped.items() if why == ROW_ID]
    requested = {*options.keep, *options.types, *options.monotone, *options.time_columns}
    if len(dropped) == len(readings):  # without these, nothing would be left to compare with
        requested |= {name for name in suspects if kinds[name] == "number" and not named_like_id(name)}
    informative = []
    if tested := [name for name in suspects if name not in requested]:
        probe = rows.make_probe([reading.column for name, reading in readings.items() if name not in dropped])
        has_classes = rows.truth.classes is not None
        informative = [name for name in tested if helps_prediction(readings[name], probe, rows.truth.y, has_classes)]
    dropped = {name: why for name, why in dropped.items() if why != ROW_ID or name not in {*requested, *informative}}

    kept = {name: reading for name, reading in readings.items() if name not in dropped}
    notes = _notes_on_dropped(dropped)
    if not kept:
        raise AutoMLError(" ".join(["No column is left to learn from.", *notes, "Add one, or name one in keep."]))
    if named := [name for name in informative if named_like_id(name)]:
        notes.append(f"Kept {listed(named)}: named like an id, but it lowers held-out loss. If it leaks, ignore it.")
    findings += notes + _notes_on_reading(kept)
    roles = reserved | {name: reading.column.kind for name, reading in kept.items()} | dropped
    return Chosen(kept, {name: roles[name] for name in rows.frame.columns})


def _read(cells: Cells, kind: str, spelling: Spelling, options: Options) -> Reading:
    reading = settle(cells, kind, spelling, options)
    is_measure = cells.name in options.types or cells.name in options.monotone or cells.name in options.time_columns
    return settle(cells, "category", spelling, options) if not is_measure and holds_long_ids(reading) else reading


def features_like(rows: LabelledRows, schema: Schema, options: Options, new_levels: bool) -> Chosen:
    """The user's columns that a schema has, read as it says."""
    given = take_columns(rows.frame, [column.name for column in schema.inputs])
    roles = _reserved(rows.target, options)
    readings = {}
    for column, cells in zip(schema.inputs, map(Cells, given), strict=True):
        if new_levels:
            readings[column.name] = column.refit(cells)
        else:
            readings[column.name] = Reading(cells, column, column.read(cells))
        roles[cells.name] = CALENDAR if column.kind == "calendar" else column.kind
    return Chosen(readings, {name: roles.get(name, "unused") for name in rows.frame.columns})


def with_monotone(chosen: Chosen, options: Options, task_kind: str, positive: int) -> Chosen:
    if options.monotone and task_kind == "multiclass":
        raise AutoMLError("monotone needs a regression or two classes, and this task is multiclass. Remove it.")
    readings = dict(chosen.readings)
    for name, direction in options.monotone.items():
        role = chosen.roles[name]
        if role in NUMERIC_KINDS:
            # Learners count from the first class to the second.
            column = replace(readings[name].column, monotone=direction if positive == 1 else -direction)
            readings[name] = replace(readings[name], column=column)
        elif role not in USELESS:
            raise AutoMLError(
                f"monotone needs a feature of numbers, and {name!r} is read as {role}. "
                "Remove it from monotone, or give it the kind 'number' in types."
            )
    return replace(chosen, readings=readings)


def with_reversed_monotone(chosen: Chosen) -> Chosen:
    readings = {
        name: replace(reading, column=replace(reading.column, monotone=-reading.column.monotone))
        for name, reading in chosen.readings.items()
        if reading.column.monotone
    }
    return replace(chosen, readings=chosen.readings | readings)


def with_calendar(chosen: Chosen, name: Any) -> Chosen:
    """The first time column's place in time is for trends. As a feature, trees would hold it flat on later rows."""
    readings = dict(chosen.readings)
    if name not in readings:
        return chosen
    reading = readings[name]
    if reading.column.kind in DATE_KINDS:
        readings[name] = replace(reading, column=replace(reading.column, kind="calendar"))
        return replace(chosen, readings=readings, roles=chosen.roles | {name: CALENDAR})
    if len(readings) == 1:
        return chosen
    del readings[name]
    return replace(chosen, readings=readings, roles=chosen.roles | {name: "time"})


def with_derived(chosen: Chosen, transformers: dict[str, Any], like: Schema | None = None) -> Chosen:
    """Fit each block of features, and read its columns like the user's own: anew, or as a schema says."""
    if not transformers:
        return chosen
    columns = chosen.columns
    parsed = {name: reading.parsed for name, reading in chosen.readings.items()}
    fitted = {block: clone(transformer, safe=False) for block, transformer in transformers.items()}
    readings = dict(chosen.readings)
    for block, transformer in fitted.items():
        derived = derive(block, transformer.fit_transform, typed_frame(columns, parsed))
        if like:
            own = [column for column in like.columns if column.derived_by == block]
            readings |= {column.name: column.refit(Cells(derived[column.name])) for column in own}
            continue
        for name, series in derived.items():
            cells = Cells(series)
            reading = settle(cells, infer_kind(cells), Spelling(), Options.parse({}))
            if why_useless(reading) in (None, ROW_ID):
                readings[name] = replace(reading, column=replace(reading.column, derived_by=block))
    return Chosen(readings, chosen.roles, fitted)


def _notes_on_dropped(dropped: dict[Any, str]) -> list[str]:
    notes = []
    for why in USELESS:
        if names := [name for name in dropped if dropped[name] == why]:
            evidence = ", which says nothing about new rows. To use it, name it in keep" if why == ROW_ID else ""
            notes.append(f"Dropped {listed(names)}: {why}{evidence}.")
    return notes


def _notes_on_reading(readings: dict[Any, Reading]) -> list[str]:
    notes = defaultdict(list)
    for name, reading in readings.items():
        kind, cells = reading.column.kind, reading.cells
        if kind in ("text", "tags"):
            notes[f"as {kind}"].append(name)
        elif kind == "vector":
            notes[f"as vectors of {reading.parsed.shape[1]} numbers"].append(name)
        elif reading.n_strays:
            others = "are categories" if reading.column.levels else "count as gaps"
            notes[f"as {kind}s; its {reading.n_strays:,} other cells {others}"].append(name)
        elif kind in ("number", "date", "duration") and not cells.is_typed:
            notes[f"as {kind}s, from text"].append(name)
        elif kind == "number" and np.isinf(reading.parsed).any():
            notes["with its infinite values as gaps"].append(name)
    return [f"Read {listed(names)} {how}." for how, names in notes.items()]
