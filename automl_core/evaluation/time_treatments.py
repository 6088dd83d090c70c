"""What a candidate does about time. No one way wins on every table, so the parameter "time" is searched."""

from dataclasses import dataclass, replace

import numpy as np

from automl_core.api import Task
from automl_core.evaluation.scoring import Truth
from automl_core.model.entities import Entities
from automl_core.model.level import Level, grows_with_level
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Block
from automl_core.views.time import PastSeasons, PlaceInTime

RELATIVE_LOSSES = ("mape", "gamma", "squared_log")  # they already count an error as a share of the target
# With a shorter half life, a year ago counts under an eighth. The month then only stands in for the place in time, and
# would bring an old relation back when it comes round again.
SHORT_MEMORY_DAYS = 120


@dataclass(frozen=True)
class Treatment:
    place: bool = False
    """Whether the place in time is a column."""
    half_life: float | None = None
    """Of a row's weight, as a share of the training rows' span."""
    trend: float | None = None
    """With a number, each entity's level is taken out of the target, and this share of its trend carries on.
    The entity's past seasons are then a column too."""


UNTREATED = "calendar"
TREATMENTS = {
    UNTREATED: Treatment(),
    "place": Treatment(place=True),
    "recent": Treatment(place=True, half_life=0.08),  # short enough to forget a relation that has changed
    "level": Treatment(trend=0.0, half_life=0.5),
    "damped": Treatment(trend=0.5, half_life=0.5, place=True),
    "trend": Treatment(trend=1.0, half_life=0.5),
}


def offered(task: Task) -> list[str]:
    """The treatments that suit the task; none without a time column."""
    if task.data.time is None or task.time is None:
        return []
    return [name for name, treatment in TREATMENTS.items() if treatment.trend is None or not task.is_classification]


def for_a_naive_forecast(task: Task) -> list[str]:
    """The treatments under which a constant becomes a forecast."""
    if task.is_classification:
        return [name for name in offered(task) if name == "recent"]
    return [name for name in offered(task) if TREATMENTS[name].trend is not None]


@dataclass(frozen=True)
class Treated:
    """A split's training rows under a treatment."""

    data: Encoded
    truth: Truth
    blocks: list[Block]
    level: Level | None


def treat(task: Task, data: Encoded, truth: Truth, treatment: Treatment) -> Treated:
    assert data.time is not None
    y = truth.y
    weights = truth.row_weights
    blocks: list[Block] = [PlaceInTime()] if treatment.place else []
    level = None
    if treatment.half_life:
        age = np.nan_to_num(np.nanmax(data.time) - data.time)
        half_life = treatment.half_life * age.max() or 1.0
        weights = weights * 0.5 ** (age / half_life)
        if treatment.trend is None and half_life < SHORT_MEMORY_DAYS:
            data = _without_time_of_year(data, task.schema)
    if treatment.trend is not None:
        level = _level(task, data, y)
        level = replace(level, slopes=treatment.trend * level.slopes)
        levels = level.at(data)
        y = level.remove(y, levels)
        if level.least is not None and not (task.loss and task.loss.name in RELATIVE_LOSSES):
            weights = weights * levels  # an error in a ratio costs more at a high level
        blocks.append(PastSeasons(level.entities))
    is_even = truth.weights is None and np.ptp(weights) == 0
    return Treated(data, Truth(y, None if is_even else weights / weights.mean()), blocks, level)


def _without_time_of_year(data: Encoded, schema: Schema) -> Encoded:
    """Those parts of the time columns become constant, so that no model learns from them."""
    yearly = {f"{name} ({part})" for name in schema.time_columns for part in ("month", "dayofyear")}
    is_yearly = np.array([name in yearly for name in schema.number_names], bool)
    return replace(data, numbers=np.where(is_yearly, 0.0, data.numbers))


def _level(task: Task, data: Encoded, y: np.ndarray) -> Level:
    assert task.schema.time
    in_days = task.schema.time.in_days
    entities = Entities.find(data, task.schema)
    level = Level.fit(data, y, entities, in_days, as_ratio=False)
    stays_positive = task.loss and (task.loss.positive or task.loss.name in RELATIVE_LOSSES)
    if y.min() >= 0 and y.max() > 0 and (stays_positive or grows_with_level(y, level.at(data))):
        return Level.fit(data, y, entities, in_days, as_ratio=True)
    return level
