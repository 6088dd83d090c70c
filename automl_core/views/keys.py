"""Hashes of levels, and finding them again."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

FEW_KEYS = 1000  # for fewer, a binary search is done before pandas has checked its arguments
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_BUILDING = threading.Lock()


def scrambled(keys: np.ndarray) -> np.ndarray:
    """Spread 64-bit keys evenly, so that sums of them rarely collide. Saved models depend on the exact values."""
    keys = (keys ^ (keys >> np.uint64(31))) * _SCRAMBLE
    return keys ^ (keys >> np.uint64(29))


def as_keys(values: np.ndarray) -> np.ndarray:
    """Numbers as 64-bit keys. All gaps share one key, and so do 0.0 and -0.0."""
    return np.where(np.isnan(values), np.inf, np.add(values, 0.0, dtype=float)).view(np.uint64)


class Keys:
    """Distinct keys in rising order.

    >>> Keys(np.array([3, 8])).find(np.array([8, 5, 3])).tolist()
    [1, -1, 0]
    """

    def __init__(self, ordered: np.ndarray) -> None:
        self.ordered = ordered

    def __len__(self) -> int:
        return len(self.ordered)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The position of each key. An unknown one gets -1, so a table's last row can stand for all such."""
        if len(keys) < FEW_KEYS and len(self.ordered):
            positions = self.ordered.searchsorted(keys)
            return np.where(self.ordered.take(positions, mode="clip") == keys, positions, -1)
        with _BUILDING:
            index = self._index
        return index.get_indexer(keys)

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.ordered)
        index.get_indexer(
            self.ordered[:1]
        )  # pandas builds its hash table on first use, which threads must not race for
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {"ordered": self.ordered}
