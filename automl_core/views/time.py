"""Blocks that read a row's place in time."""

import numpy as np

from automl_core.model.entities import Entities
from automl_core.parsing.dates import DAYS_A_YEAR
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Block, Supervision

SEASONS = 12
SEASON_LEAD = 3  # days by which seasons start early, so that the first of a month is safely inside one
PRIOR_ROWS = 1.0  # a season that was seen once is half believed


class PlaceInTime(Block):
    """From -1 to 1 over the training rows. Any later row gets 1, so a model answers as of the latest time it knows."""

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        assert data.time is not None
        self.first = float(np.nanmin(data.time))
        self.span = float(np.nanmax(data.time)) - self.first
        self.names = [f"{schema.time_columns[0]} (place in time)"] if self.span else []

    def transform(self, data: Encoded) -> np.ndarray:
        assert data.time is not None
        share = np.nan_to_num((data.time - self.first) / self.span, nan=1.0)
        return 2 * np.clip(share, 0, 1)[:, None] - 1


class PastSeasons(Block):
    """The entity's mean target in the same part of earlier years."""

    def __init__(self, entities: Entities) -> None:
        self.entities = entities

    def _cells(self, data: Encoded) -> tuple[np.ndarray, np.ndarray]:
        assert data.time is not None
        years = (np.nan_to_num(data.time) + SEASON_LEAD) / DAYS_A_YEAR
        season = (years % 1 * SEASONS).astype(int)
        return self.entities.numbers(data) * SEASONS + season, np.floor(years)

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> np.ndarray | None:
        assert data.time is not None and schema.time
        self.names = []
        span = np.nanmax(data.time) - np.nanmin(data.time)
        if supervision is None or not schema.time.in_days or span < 2 * DAYS_A_YEAR:
            return None
        self.names = [f"{schema.time_columns[0]} (same season before)"]
        cells, years = self._cells(data)
        size = (self.entities.count + 1) * SEASONS
        sums, counts = np.zeros((2, size))
        encoded = np.empty(len(data))
        for year in np.unique(years):
            rows = years == year
            encoded[rows] = (sums / (counts + PRIOR_ROWS))[cells[rows]]
            sums += np.bincount(cells[rows], supervision.targets[rows, 0], size)
            counts += np.bincount(cells[rows], minlength=size)
        self.means = sums / (counts + PRIOR_ROWS)
        return encoded[:, None]

    def transform(self, data: Encoded) -> np.ndarray:
        return self.means[self._cells(data)[0], None]
