"""Views: the forms in which families want the table. Their classes are saved with a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_core.parsing.schema import Schema
from automl_core.views import effects
from automl_core.views.blocks import Block, Blocks
from automl_core.views.categories import NATIVE_LEVELS, Codes, OneHot
from automl_core.views.effects import Effects
from automl_core.views.numbers import Arithmetic, GapFlags, Numbers, Piecewise, Ranks, Scaled
from automl_core.views.screening import Screened
from automl_core.views.target_means import Crosses, TargetMeans
from automl_core.views.words import WordFlags


@dataclass(frozen=True)
class View:
    """`build(schema)` gives a scikit-learn transformer, which is learned on each split's training rows alone.

    With `raw` it gets the feature columns as a frame; without, as an `Encoded`. Views are shared by name.

    >>> View("numbers", lambda schema: Blocks(schema, [Scaled()], np.float32)).name
    'numbers'
    """

    name: str
    build: Callable[[Schema], Any]
    raw: bool = False
    seconds_a_row: Callable[[Schema], float] = lambda schema: 0.0
    """A rough time to learn it, where that is worth counting beside a fit."""


def native_columns(schema: Schema) -> list[int]:
    """Where the views that keep native categories put them: first.

    >>> from automl_core.parsing.columns.category import CategoryColumn
    >>> native_columns(Schema([CategoryColumn("shade", ["dark", "light"])]))
    [0]
    """
    return list(range(sum(len(column.levels) <= NATIVE_LEVELS for column in schema.of_kind("category"))))


def _view(name: str, blocks: Callable[[], list[Block]], dtype: type = np.float32, blind: bool = False) -> View:
    def build(schema: Schema) -> Blocks:
        return Blocks(schema, [*blocks(), WordFlags(), Effects()], dtype, blind)

    return View(name, build) if blind else View(name, build, seconds_a_row=effects.seconds_a_row)


def _native() -> list[Block]:
    return [Codes(), Numbers(), TargetMeans(NATIVE_LEVELS)]


def _flags_and_means(most_levels: int, scaled: bool = True) -> list[Block]:
    return [GapFlags(), OneHot(most_levels), TargetMeans(most_levels, scaled)]


# How many levels get a flag each. The more a learner loses by a rare flag, the fewer.
FOREST_LEVELS = 16  # a tree that draws its columns at random would draw mostly flags
DISTANCE_LEVELS = 24  # each flag adds to a distance
READABLE_LEVELS = 32  # there are no target means to fall back on
NETWORK_LEVELS = 48  # each flag widens the first layer
LINEAR_LEVELS = 64  # a penalty shrinks a rare flag at little cost

RAW = View("raw", lambda schema: None, raw=True)
NATIVE = _view("native", _native)
CROSSES = _view("crosses", lambda: [*_native(), Crosses()])
ARITHMETIC = _view("arithmetic", lambda: [*_native(), Arithmetic()])
TREE_READY = _view("tree_ready", lambda: [Numbers(fill=True), *_flags_and_means(FOREST_LEVELS, scaled=False)])
READABLE = _view("readable", lambda: [Numbers(fill=True), GapFlags(), OneHot(READABLE_LEVELS)], blind=True)
DENSE = _view("dense", lambda: [Scaled(), *_flags_and_means(LINEAR_LEVELS)], np.float64)
SMOOTH = _view("smooth", lambda: [Scaled(tame=True), *_flags_and_means(DISTANCE_LEVELS)])
RANKS = _view("ranks", lambda: [Ranks(), *_flags_and_means(DISTANCE_LEVELS)])
SCREENED = _view("screened", lambda: [Screened(), OneHot(DISTANCE_LEVELS), TargetMeans(DISTANCE_LEVELS, scaled=True)])
PIECEWISE = _view("piecewise", lambda: [Scaled(tame=True), Piecewise(), *_flags_and_means(NETWORK_LEVELS)])
