"""Rows that are copies of others, exactly or nearly. A model that has seen one knows the other's target."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from automl_core.errors import listed
from automl_core.model.statistics import SAMPLE_ROWS, count_distinct, stride_sample
from automl_core.parsing.columns.base import Reading
from automl_core.parsing.columns.scalar import MIN_VALID_FRACTION
from automl_core.parsing.schema import DATE_KINDS, Encoded
from automl_core.table.keys import PEEK_ROWS, RowKeys, count_pairs, count_repeats
from automl_core.table.target import Target

FEWEST_DISTINCT_ROWS = 20  # with fewer, splits by distinct row would say little
NEGLIGIBLE_CHANCE = 0.05  # that a new row equals any of the table's
BEYOND_CHANCE = 1.25  # times the pairs of equal rows that independent columns would give
CROWD = 30  # equal rows: nobody copies a table so often, so the features are coarse
BANDS = 3  # of columns: rows that differ in up to two columns agree in a whole band
MOST_SINGLE_SUSPECTS = 12  # each costs a sort of the rows
FEWEST_NEAR_COPIES = 5
LEAST_NEAR_SHARE = 0.03  # of the rows: fewer move a score by less than its noise
STANDS_OUT = 4  # times the rows that differ in as many other columns, as close neighbours do in any table
SAME_TARGET = 0.02  # of its standard deviation
MAX_RELATIVE_LOSS = 0.2  # of predicting a row by its twins, against that with random targets
JITTER = 0.03  # of the distance to the eighth neighbour: in three dimensions, chance comes so near once in 5,000 rows
MOST_JITTER_ROWS = 200_000  # with MOST_JITTER_COLUMNS, the search for neighbours takes under a second
MOST_JITTER_COLUMNS = 6


@dataclass(frozen=True)
class Copies:
    numbers: np.ndarray | None = None  # rows with one number are copies; None if there are none
    differing: list[Any] = field(default_factory=list)  # the columns in which near-copies differ


def exact_copies(data: Encoded) -> np.ndarray:
    """For each row a number, from 0 in the order of first appearance, which equal rows share."""
    keys = RowKeys(dict(enumerate([*data.numbers.T, *data.strings.values(), *data.vectors.values()])), len(data))
    return pd.factorize(keys.of_rows(keys.names))[0]


def find_copies(readings: dict[Any, Reading], truth: Target, findings: list[str]) -> Copies:
    keys = RowKeys({name: reading.parsed for name, reading in readings.items()}, len(truth.y))
    bands = [keys.of_rows(keys.names[band::BANDS]) for band in range(BANDS)]
    whole = np.sum(bands, axis=0)
    n_repeats = count_repeats(whole)
    exact = pd.factorize(whole)[0] if n_repeats else np.arange(keys.n_rows)
    if n_repeats and _are_by_chance(exact, keys, keys.names):
        return Copies()

    enough = n_repeats + _fewest_near_copies(keys.n_rows)
    dates = [name for name, reading in readings.items() if reading.column.kind in DATE_KINDS]
    for differing in _suspects(keys, [band for band in bands if count_repeats(band) >= enough], exact, dates):
        near = _alike_without(differing, keys, whole, n_repeats)
        if near is not None and _are_near_copies(near, exact, truth):
            findings.append(f"Rows that differ only in {listed(differing)} count as copies.")
            return Copies(near, differing)
    near = _jittered([reading.parsed for reading in readings.values() if reading.column.kind == "number"], exact)
    if near is not None and _are_near_copies(near, exact, truth):
        findings.append("Rows whose numbers differ only in their last digits count as copies.")
        return Copies(near)
    return Copies(exact if n_repeats and _share_targets(exact, truth) else None)


def _alike_without(differing: list[Any], keys: RowKeys, whole: np.ndarray, n_repeats: int) -> np.ndarray | None:
    """A number for the rows that are equal but for these columns, if they are more than chance and neighbours give."""
    rest = whole - keys.of_rows(differing)
    n_near = count_repeats(rest) - n_repeats
    if n_near < _fewest_near_copies(keys.n_rows):
        return None
    others = [name for name in keys.finest[:MOST_SINGLE_SUSPECTS] if name not in differing]
    for start in range(0, len(others), len(differing)):
        as_many = others[start : start + len(differing)]
        if STANDS_OUT * (count_repeats(whole - keys.of_rows(as_many)) - n_repeats) > n_near:
            return None
    near = pd.factorize(rest)[0]
    names = [name for name in keys.names if name not in differing]
    # The columns may be coarse in one region of the table alone, such as the rows of zeros.
    repeated = _first_rows(near)[np.bincount(near) > 1][:SAMPLE_ROWS]
    is_coarse = keys.chance_of_equal(keys.drop_implied(names, repeated), repeated) * len(repeated) > NEGLIGIBLE_CHANCE
    return None if is_coarse or _are_by_chance(near, keys, names) else near


def _fewest_near_copies(n_rows: int) -> float:
    return max(FEWEST_NEAR_COPIES, LEAST_NEAR_SHARE * n_rows)


def _first_rows(copies: np.ndarray) -> np.ndarray:
    """For numbers that are in the order of first appearance, as `pd.factorize` gives them."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(copies), prepend=-1))


def _are_by_chance(copies: np.ndarray, keys: RowKeys, names: list[Any]) -> bool:
    """Whether the named columns are coarse enough to explain the equal rows, so that new rows will be such too."""
    n_distinct = int(copies.max()) + 1
    if n_distinct < min(FEWEST_DISTINCT_ROWS, len(copies) / 4):
        return True
    names = keys.drop_implied(names, _first_rows(copies)[:SAMPLE_ROWS])
    # On distinct rows, as copies would themselves make a fine column look coarse.
    if keys.chance_of_equal(names, _first_rows(copies)[:SAMPLE_ROWS]) * n_distinct <= NEGLIGIBLE_CHANCE:
        return False
    all_pairs = len(copies) * (len(copies) - 1) / 2
    rows = np.random.default_rng(0).permutation(len(copies))[:SAMPLE_ROWS]
    expected = keys.chance_of_equal(names, rows) * all_pairs
    noise = 3 * np.sqrt(expected)
    return len(copies) > CROWD * n_distinct or bool(count_pairs(copies) <= BEYOND_CHANCE * expected + noise)


def _suspects(keys: RowKeys, matching: list[np.ndarray], exact: np.ndarray, dates: list[Any]) -> list[list[Any]]:
    """Sets of columns in which near-copies may differ, given the bands in which rows match."""
    if not matching:
        return []
    suspects = [dates]
    for band in matching:
        rows, partners = (stride_sample(side, PEEK_ROWS) for side in _pairs(pd.factorize(band)[0], exact))
        differ = {name: np.mean(keys.of(name, rows) != keys.of(name, partners)) for name in keys.names}
        suspects.append([name for name in keys.names if differ[name] > MIN_VALID_FRACTION])
    if len(matching) >= BANDS - 1:
        suspects += [[name] for name in keys.finest[:MOST_SINGLE_SUSPECTS]]
    few = dict.fromkeys(tuple(names) for names in suspects if 0 < len(names) <= len(keys.names) / 3)
    return [list(names) for names in sorted(few, key=len)]


def _pairs(near: np.ndarray, exact: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are near an earlier one without being equal to it, and the first such."""
    first = _first_rows(near)[near]
    rows = np.flatnonzero(exact != exact[first])
    return rows, first[rows]


def _share_targets(sets: np.ndarray, truth: Target, tolerance: float = 0.0) -> bool:
    """Whether nearly every repeated row has its target in another row of its set, far beyond what chance gives.

    That twin then predicts it without loss, when it is held out. Otherwise the rows are separate observations.
    """
    rows = np.argsort(sets, kind="stable")
    rows = rows[np.bincount(sets)[sets[rows]] > 1]

    def count_misses(y: np.ndarray) -> int:
        ordered = y[np.lexsort((y, sets[rows]))]
        agrees = (np.diff(ordered) <= tolerance) & (np.diff(sets[rows]) == 0)
        return len(y) - np.count_nonzero(np.append(agrees, False) | np.append(False, agrees))

    random_targets = np.random.default_rng(0).choice(truth.y, len(rows))
    return count_misses(truth.y[rows]) < MAX_RELATIVE_LOSS * count_misses(random_targets)


def _are_near_copies(near: np.ndarray, exact: np.ndarray, truth: Target) -> bool:
    rows = _first_rows(exact)  # exact copies would be each other's twins
    tolerance = SAME_TARGET * truth.y.std() if truth.classes is None else 0
    has_enough = len(rows) - count_distinct(near) >= _fewest_near_copies(len(near))
    return has_enough and _share_targets(near[rows], replace(truth, y=truth.y[rows]), tolerance)


def _jittered(columns: list[np.ndarray], exact: np.ndarray) -> np.ndarray | None:
    """The copies, joined with rows that were rounded another way or had a little noise added; if there are such."""
    if not FEWEST_DISTINCT_ROWS <= exact.max() < MOST_JITTER_ROWS:
        return None
    rows = _first_rows(exact)
    peeked = stride_sample(rows, PEEK_ROWS)
    fine = [column for column in columns if count_repeats(column[peeked]) < len(peeked) / 2]
    fine = [column for column in fine if np.isfinite(column).all()][:MOST_JITTER_COLUMNS]
    if len(fine) < 3:
        return None
    points = np.column_stack([column[rows] / np.ptp(column) for column in fine])
    points /= points.std(axis=0)
    tree = KDTree(points, balanced_tree=False)
    nearest, eighth = tree.query(stride_sample(points, PEEK_ROWS // 4), k=[2, 9])[0].T
    is_close = (nearest > 0) & (nearest < JITTER * eighth)
    if is_close.mean() < 0.1:
        return None
    neighbours = tree.query(points, k=4, distance_upper_bound=3 * np.median(nearest[is_close]))[1]
    found = neighbours < len(points)
    return _components(np.nonzero(found)[0], neighbours[found], len(points))[exact]


def _components(starts: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    links = coo_matrix((np.ones(len(starts)), (starts, ends)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def units_of(groups: np.ndarray | None, copies: np.ndarray | None, n_rows: int) -> np.ndarray:
    """What stays on one side of a split. Groups that share copies are merged, unless that leaves too few."""
    if copies is None:
        return np.arange(n_rows) if groups is None else groups
    if groups is None:
        return copies
    n_groups = groups.max() + 1
    merged = pd.factorize(_components(groups, n_groups + copies, n_groups + copies.max() + 1)[groups])[0]
    return merged if merged.max() >= max(groups.max() / 2, 1) else groups
