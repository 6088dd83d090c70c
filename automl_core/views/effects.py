"""The block for strings, codes and vectors: what each adds to the target, in one out-of-fold ridge model."""

import hashlib
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from automl_core.model.statistics import quantile_bins, stride_sample
from automl_core.parsing.memo import Memo
from automl_core.parsing.ngrams import Style
from automl_core.parsing.schema import Encoded, Schema
from automl_core.parsing.strings import Strings
from automl_core.views.blocks import Block, Supervision
from automl_core.views.categories import NATIVE_LEVELS
from automl_core.views.design import Part
from automl_core.views.ridge import Effect, fit_effects
from automl_core.views.sources import LevelColumn, Levels, Ngrams, Source, Vectors
from automl_core.views.whole_numbers import candidate_codes, is_code

SHORT_CHARACTERS = 50  # on average; in sentences, runs of characters multiply the work and add nothing to words
PEEK_ROWS = 1000  # enough for a mean length
MOST_DISTINCT = 0.9  # of the rows; with more levels than this, too few rows repeat one to learn it
PAIRED_COLUMNS = 3  # the strongest, whose pairs of levels are learned too; pairs of more add noise
LEAST_REFINEMENT = 1.1  # a pair with hardly more levels than one of its columns is that column again
MOST_CONTROLS = 8  # each costs as much as a column of levels
CONTROL_BINS = 12  # enough to follow a curve, and to tell months apart
LEAST_EVIDENCE = 3.0  # in standard errors; about one column of noise in fifty passes
LEAST_DEVIATION = 0.1  # of the target's: a fainter effect is not blown up to look like a strong one
MOST_COMPONENTS = 16  # of one column; twice as many gain nothing
ALL_COMPONENTS = 32  # shared among the columns, since each slows every learner
FEWEST_COMPONENTS = 4  # of one column, however many columns there are
SECONDS_A_CELL = 4e-6  # to learn a column of strings, roughly

_LEARNED = Memo(most_bytes=100_000_000)  # the views of a split all want the same


@dataclass
class _Learned:
    sources: list[Source] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    columns: np.ndarray | None = None

    @property
    def nbytes(self) -> int:
        return 0 if self.columns is None else self.columns.nbytes


class Effects(Block):
    """For each source that helps on other inner folds, its effect and its extras; and then the sum of the effects.

    The sources are text, tags, vectors, categories of many levels, and whole numbers that prove to be codes. Without
    the target there are only the components of vectors.
    """

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> np.ndarray | None:
        self.n_targets = len(supervision.names) if supervision else 0
        if supervision is None:
            learned = _learn_blind(data)
        else:
            codes = candidate_codes(data, schema)
            learned = _Learned()
            if codes or data.vectors or _string_styles(data, schema):
                key = _digest(data, schema, supervision)
                learned = _LEARNED.get(key, lambda: _learn(data, schema, supervision, codes))
        self.sources = learned.sources
        self.names = learned.names
        return learned.columns

    def transform(self, data: Encoded) -> np.ndarray:
        return _with_total([source.transform(data) for source in self.sources], self.n_targets)


def seconds_a_row(schema: Schema) -> float:
    many_levels = sum(len(column.levels) > NATIVE_LEVELS for column in schema.of_kind("category"))
    return SECONDS_A_CELL * (many_levels + len(schema.of_kind("text")) + len(schema.of_kind("tags")))


def _with_total(columns: list[np.ndarray], n_targets: int) -> np.ndarray:
    """Trees cannot add effects up for themselves."""
    if len(columns) > 1:
        columns = [*columns, np.array([own[:, :n_targets] for own in columns], np.float32).sum(axis=0)]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _digest(data: Encoded, schema: Schema, supervision: Supervision) -> bytes:
    """Of all that learning reads."""
    columns = [(column.name, column.kind, column.monotone, len(column.levels)) for column in schema.columns]
    digest = hashlib.sha256(repr([columns, supervision.names, supervision.forward]).encode())
    positions = [strings.positions for strings in data.strings.values()]
    for array in (supervision.targets, supervision.folds, data.numbers, data.codes, *positions, *data.vectors.values()):
        digest.update(np.ascontiguousarray(array).data)
    for strings in data.strings.values():
        digest.update(strings.terms("whole").hashes.data)
    return digest.digest()


def _text_style(strings: Strings) -> Style:
    lengths = [len(strings.values[position]) for position in stride_sample(strings.positions, PEEK_ROWS)]
    return "spelling" if sum(lengths) <= SHORT_CHARACTERS * np.count_nonzero(lengths) else "phrases"


def _string_styles(data: Encoded, schema: Schema) -> dict[object, Style]:
    """The columns whose strings are read, and how."""
    return {
        column.name: "tags" if column.kind == "tags" else _text_style(data.strings[column.name])
        for column in schema.columns
        if column.name in data.strings and (column.kind != "category" or len(column.levels) > NATIVE_LEVELS)
    }


def _level_sources(data: Encoded, columns: list[LevelColumn], supervision: Supervision) -> list[Levels]:
    """The columns whose levels repeat, and pairs of the strongest of them."""
    most_levels = MOST_DISTINCT * len(data)
    repeating = []
    for column in columns:
        positions, levels = pd.factorize(column.keys(data))
        if len(levels) <= most_levels:
            repeating.append((supervision.strength(positions), len(levels), column))
    sources = [Levels([column]) for *_, column in repeating]
    strongest = sorted(repeating, key=lambda found: -found[0])[:PAIRED_COLUMNS]
    for (_, left_levels, left), (_, right_levels, right) in combinations(strongest, 2):
        pair = Levels([left, right])
        if LEAST_REFINEMENT * max(left_levels, right_levels) < len(pd.unique(pair.row_keys(data))) <= most_levels:
            sources.append(pair)
    return sources


def _controls(data: Encoded, schema: Schema, supervision: Supervision, codes: list[int]) -> list[Part]:
    """The strongest of the other columns, in bins."""
    measures = np.delete(data.numbers, codes, axis=1)
    few_levels = [len(column.levels) <= NATIVE_LEVELS for column in schema.of_kind("category")]
    columns = [*quantile_bins(measures, CONTROL_BINS).T, *data.codes.T[few_levels]]
    strengths = np.array([supervision.strength(bins) for bins in columns])
    strongest = [columns[index] for index in np.argsort(-strengths)[:MOST_CONTROLS] if strengths[index] > 0]
    return [Part.of_levels(bins, bins.max() + 1) for bins in strongest]


def _helps(effect: Effect, residuals: np.ndarray) -> bool:
    """Whether the effect agrees, out of fold, with what all the others leave unexplained."""
    agreement = (effect.out_of_fold * (residuals + effect.out_of_fold)).sum(axis=1, dtype=float)
    return bool(agreement.sum() > LEAST_EVIDENCE * np.linalg.norm(agreement))


def _learn(data: Encoded, schema: Schema, supervision: Supervision, candidates: list[int]) -> _Learned:
    codes = [index for index in candidates if is_code(data.numbers[:, index], supervision)]
    styles = _string_styles(data, schema)
    categories = [column.name for column in schema.of_kind("category")]
    leveled = [LevelColumn(schema.number_names[index], "numbers", index) for index in codes]
    for name in styles:
        place = ("codes", categories.index(name)) if name in categories else ("strings", name)
        leveled.append(LevelColumn(str(name), *place))
    sources: list[Source] = [*_level_sources(data, leveled, supervision)]
    sources += [Ngrams(name, style) for name, style in styles.items()]
    sources += [Vectors(name) for name in data.vectors]

    parts = {source: part for source in sources if (part := source.part(data)).matrix.shape[1]}
    if not parts:
        return _Learned()
    effects, residuals = fit_effects(list(parts.values()), _controls(data, schema, supervision, codes), supervision)
    kept = {
        source: effect
        for source, effect in zip(parts, effects, strict=True)
        if isinstance(source, Vectors) or _helps(effect, residuals)  # components may help where a line does not
    }
    return _keep(kept, parts, supervision) if kept else _Learned()


def _keep(effects: dict[Source, Effect], parts: dict[Source, Part], supervision: Supervision) -> _Learned:
    # One scale for all effects, so that a weak one stays small for the learners that measure distances.
    deviation = np.sum([effect.out_of_fold for effect in effects.values()], axis=0).std()
    scale = 1 / max(deviation, LEAST_DEVIATION)
    with_components = sum(not isinstance(source, Levels) for source in effects)
    components = int(np.clip(ALL_COMPONENTS // max(with_components, 1), FEWEST_COMPONENTS, MOST_COMPONENTS))
    columns, names = [], []
    for source, effect in effects.items():
        scaled = Effect(effect.out_of_fold * scale, effect.weights * scale, effect.mean * scale)
        extras = source.keep(parts[source], scaled, supervision, components)
        columns.append(np.hstack([scaled.out_of_fold, extras]))
        label = " and ".join(source.names)
        names += [f"{label} ({target} by {source.aspect})" for target in supervision.names]
        names += [f"{label} ({extra})" for extra in source.extras]
    if len(effects) > 1:
        first, *rest = dict.fromkeys(name for source in effects for name in source.names)
        label = f"{first} and others" if len(rest) > 1 else " and ".join([first, *rest])
        names += [f"{label} ({target}, in all)" for target in supervision.names]
    return _Learned(list(effects), names, _with_total(columns, len(supervision.names)))


def _learn_blind(data: Encoded) -> _Learned:
    learned = _Learned()
    for name, vectors in data.vectors.items():
        source = Vectors(name)
        nothing = np.zeros((vectors.shape[1], 0), np.float32)
        source.keep(source.part(data), Effect(nothing, nothing, nothing[0]), None, MOST_COMPONENTS)
        learned.sources.append(source)
        learned.names += [f"{name} ({extra})" for extra in source.extras]
    return learned
