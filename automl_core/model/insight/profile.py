"""A small summary of the training table that holds none of its rows. It finds drift, and makes rows up."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, rel_entr

from automl_core.model.insight.summaries import Amounts, Categories, Numbers, Quantities, Tags, Texts, Vectors
from automl_core.parsing.columns.base import Column
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.columns.tags import TagsColumn
from automl_core.parsing.dates import DAYS_A_YEAR, SECONDS_A_DAY
from automl_core.parsing.schema import DATE_KINDS, Encoded, Schema

MOST_ROWS = 5000  # these fix a share to within 1.5 points
COPULA_CELLS = 20_000  # 1,000 rows of 20 columns fix a correlation to within 0.06
FEWEST_COPULA_ROWS = 50
MOST_FACTORS = 12  # keeps a wide table's profile small
LEAST_EFFECT = 0.2  # Cohen's "small" h: a share that goes from 50% to 60%, from 5% to 10%, or from 0 to 1%
LEAST_EVIDENCE = 13.0  # the G statistic that under 1% of unchanged columns reach at any of their shares
FAR_SHARE = 0.05  # so many rows far outside the training range are drift, however few the rows

Summary = Numbers | Categories


@dataclass
class Profile:
    """A summary of each column that the schema reads, and a Gaussian copula of how they move together.

    >>> schema = Schema([NumberColumn("amount")])
    >>> table = pd.DataFrame({"amount": np.arange(100.0, 200.0)})
    >>> profile = Profile.of(schema, schema.transform(table), table)
    >>> profile.drift(schema, table.head(2) * 100)
            distance  drifted         change
    amount       1.0     True  higher values
    """

    summaries: dict[Any, Summary]  # by name
    shares: dict[Any, np.ndarray]  # each summary's, on the training rows
    n_rows: int  # that were summarised
    moving: list[Any]  # the columns of time, which may move on
    loadings: np.ndarray  # factors by columns
    constants: dict[Any, Any]  # a cell for each column that only a raw pipeline reads

    @classmethod
    def of(
        cls, schema: Schema, data: Encoded, frame: pd.DataFrame, raw: Collection[Any] = (), time: Collection[Any] = ()
    ) -> Self:
        """`data` is `frame` as the schema reads it. `raw` names the columns that a raw pipeline reads, if any does."""
        # At random, since evenly spaced rows can fall in step with a cycle in the table.
        rows = np.random.default_rng(0).choice(len(data), min(len(data), MOST_ROWS), replace=False)
        summaries = {}
        shares = {}
        orders = []
        time_only = Schema([column for column in schema.time_only or () if column.name not in _get_names(schema)])
        described = chain(_by_column(schema, data[rows]), _by_column(time_only, time_only.transform(frame.iloc[rows])))
        for column, values in described:
            if column.kind in DATE_KINDS:
                values = _days(column, frame[[column.name]].iloc[rows], values)
            summaries[column.name] = summary = _summarise(column, values)
            values = _measured(summary, values)
            shares[column.name] = summary.shares(values)
            orders.append(summary.order(values))
            if isinstance(summary, Categories):
                new_levels = summary.changes.index("new levels")
                shares[column.name][new_levels] += _chance_of_new_level(values, summary.n_levels, len(data))
        moving = [column.name for column in schema.inputs if column.kind in DATE_KINDS or column.name in time]
        constants = {name: _constant(frame[name].iloc[rows]) for name in raw if name not in summaries}
        return cls(summaries, shares, len(rows), moving, _loadings(orders), constants)

    def drift(self, schema: Schema, rows: pd.DataFrame) -> pd.DataFrame:
        """By column: the `distance` from training (0 to 1), whether it `drifted`, and if so the main `change`."""
        found = [self._compare(column.name, values) for column, values in _by_column(schema, schema.transform(rows))]
        names = pd.Index(_get_names(schema), tupleize_cols=False)
        return pd.DataFrame(found, index=names, columns=["distance", "drifted", "change"])

    def _compare(self, name: Any, values: Any) -> tuple[float, bool, str]:
        if not len(values):
            return 0.0, False, ""
        summary = self.summaries[name]
        values = _measured(summary, values)
        expected = self.shares[name]
        observed = summary.shares(values)
        if name in self.moving:
            observed = np.where(["gaps" in change for change in summary.changes], observed, expected)
        rises = _clear_rises(expected, self.n_rows, observed, len(values))
        change = summary.changes[rises.argmax()] if rises.max() >= LEAST_EFFECT else ""
        if not change and name not in self.moving and isinstance(summary, Numbers):
            change = _far_change(summary.percentiles, values)
        return summary.distance(observed - expected), bool(change), change

    def sample(self, n: int, seed: int = 0) -> pd.DataFrame:
        """Made-up rows of floats, booleans, strings and lists. Each column is spread evenly over its distribution."""
        random = np.random.default_rng(seed)
        own_share = (1 - (self.loadings**2).sum(axis=0)).clip(0)
        scores = random.normal(size=(n, len(self.loadings))) @ self.loadings
        scores += random.normal(size=scores.shape) * np.sqrt(own_share)
        ranks = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / n
        drawn = zip(self.summaries.items(), ranks.T, strict=True)
        cells = {name: summary.draw(its_ranks, random) for (name, summary), its_ranks in drawn}
        return pd.DataFrame(cells | {name: [cell] * n for name, cell in self.constants.items()})


def _get_names(schema: Schema) -> list[Any]:
    return [column.name for column in schema.inputs]


def _by_column(schema: Schema, data: Encoded) -> Iterator[tuple[Column, Any]]:
    """Each column with its part of the data: codes, strings, vectors, or its first number."""
    codes = dict(zip((column.name for column in schema.of_kind("category")), data.codes.T, strict=True))
    first_number = 0
    for column in schema.inputs:
        if column.kind == "category":
            yield column, codes[column.name]
        elif column.name in data.strings:
            strings = data.strings[column.name]
            yield column, [strings.values[position] for position in strings.positions]
        elif column.name in data.vectors:
            yield column, data.vectors[column.name]
        else:
            yield column, data.numbers[:, first_number]
        first_number += len(column.number_names)


def _days(column: Column, cells: pd.DataFrame, years: np.ndarray) -> np.ndarray:
    if column.kind == "calendar":  # whose numbers lack the year
        years = Schema([replace(column, kind="date")]).transform(cells).numbers[:, 0]
    return np.round((years - 1970) * DAYS_A_YEAR * SECONDS_A_DAY) / SECONDS_A_DAY


def _lengths(texts: list[str]) -> np.ndarray:
    return np.array([len(text) or np.nan for text in texts], dtype=float)


def _summarise(column: Column, values: Any) -> Summary:
    if column.kind == "category":
        return Categories.of(column.levels, values)
    if isinstance(values, list):
        summary = (Amounts if column.has_amounts else Tags) if isinstance(column, TagsColumn) else Texts
        return summary.of(column.kind, _lengths(values), words=summary.common_words(values))
    if values.ndim == 2:
        present = values[~np.isnan(values).any(axis=1)]
        mean = present.sum(axis=0) / max(len(present), 1)
        return Vectors.of(column.kind, np.linalg.norm(values - mean, axis=1), mean=mean)
    if isinstance(column, NumberColumn) and column.levels and len(column.units) > 1:
        return Quantities.of(column.kind, values, column=column)
    return Numbers.of("date" if column.kind == "calendar" else column.kind, values)


def _measured(summary: Summary, values: Any) -> np.ndarray:
    if isinstance(summary, Vectors):
        return np.linalg.norm(values - summary.mean, axis=1)
    return _lengths(values) if isinstance(summary, Texts) else values


def _chance_of_new_level(codes: np.ndarray, n_levels: int, n_rows: int) -> float:
    """Good and Turing's: the share of levels seen once. A sample overstates it, so the whole table bounds it."""
    seen_once = np.count_nonzero(np.bincount(codes)[:n_levels] == 1)
    return min(seen_once / len(codes), n_levels / n_rows)


def _constant(cells: pd.Series) -> Any:
    """The one value that all rows share, if they do; otherwise a gap, or a blank of the column's type."""
    first = cells.iloc[:1].tolist()[0]
    if cells.isna().any():
        return None
    if isinstance(first, bool | int | float):
        return first if (cells == first).all() else 0
    return str(first) if cells.astype(str).nunique() == 1 else ""


def _loadings(orders: list[np.ndarray]) -> np.ndarray:
    """The leading principal components of the columns' normal scores."""
    rows = max(COPULA_CELLS // len(orders), FEWEST_COPULA_ROWS)
    table = pd.DataFrame(np.column_stack([order[:rows] for order in orders]))
    scores = ndtri((table.rank().to_numpy() - 0.5) / len(table))
    scores -= scores.mean(axis=0)
    norms = np.linalg.norm(scores, axis=0)
    _, strengths, directions = np.linalg.svd(scores / np.where(norms > 0, norms, 1), full_matrices=False)
    return (strengths[:, None] * directions)[:MOST_FACTORS]


def _clear_rises(expected: np.ndarray, n_expected: int, observed: np.ndarray, n_observed: int) -> np.ndarray:
    """By how much each share rose (Cohen's h), or 0 where chance could explain it (the two-sample G test)."""
    pooled = (n_expected * expected + n_observed * observed) / (n_expected + n_observed)

    def divergence(share: np.ndarray) -> np.ndarray:
        return rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled)

    evidence = 2 * (n_expected * divergence(expected) + n_observed * divergence(observed))
    effects = 2 * (np.arcsin(np.sqrt(observed)) - np.arcsin(np.sqrt(expected)))
    return np.where(evidence >= LEAST_EVIDENCE, effects, 0)


def _far_change(percentiles: np.ndarray, values: np.ndarray) -> str:
    """Ranks cannot show much in a few rows, but values beyond the training range by its whole width can."""
    if not len(percentiles) or percentiles[0] == percentiles[-1]:
        return ""
    width = percentiles[-1] - percentiles[0]
    if np.mean(values > percentiles[-1] + width) >= FAR_SHARE:
        return "higher values"
    return "lower values" if np.mean(values < percentiles[0] - width) >= FAR_SHARE else ""
