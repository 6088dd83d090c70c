"""Predicting many rows with LightGBM's trees, several times sooner than walking each row down each tree.

A set of rows is a string of bits. Each distinct split is tested once, for all rows, and then one AND sends a node's
rows to its left child. The sets of the leaves give each row's leaf number, one binary digit at a time.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

# These keep a step's arrays in the processor's cache, yet long enough that the time is NumPy's and not Python's.
ROWS_AT_ONCE = 4096
LEAVES_AT_ONCE = 4096
TREES_AT_ONCE = 32
LOOKUPS_AT_ONCE = 8  # trees whose leaf values are fetched together

ZERO = 1e-35  # LightGBM reads anything smaller as 0

# The bits of LightGBM's decision_type.
CATEGORICAL = 1
GAPS_GO_LEFT = 2
SAW_GAPS = 8  # without it, a gap counts as 0


def _field(text: str, name: str, dtype: type) -> np.ndarray:
    """One line of every tree, joined."""
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)


def _row_sets(masks: np.ndarray) -> np.ndarray:
    return np.packbits(masks, axis=-1)


@dataclass
class _Thresholds:
    """The distinct splits of one numeric column."""

    column: int
    thresholds: np.ndarray
    gaps_go_left: np.ndarray

    def going_left(self, values: np.ndarray) -> np.ndarray:
        left = _row_sets(values <= self.thresholds[:, None])
        gaps = np.isnan(values)
        if gaps.any():
            left[self.gaps_go_left] |= _row_sets(gaps)
        return left


@dataclass
class _Subsets:
    """The distinct splits of one categorical column: the codes that go left, and where each split's codes start."""

    column: int
    codes: np.ndarray
    starts: np.ndarray

    def going_left(self, values: np.ndarray) -> np.ndarray:
        by_code = _row_sets(values == np.arange(self.codes.max() + 1, dtype=values.dtype)[:, None])
        return np.bitwise_or.reduceat(by_code.view(np.uint64)[self.codes], self.starts).view(np.uint8)


def _distinct_thresholds(column: int, thresholds: np.ndarray, kinds: np.ndarray) -> tuple[_Thresholds, np.ndarray]:
    gaps_go_left = np.where(kinds & SAW_GAPS, kinds & GAPS_GO_LEFT > 0, thresholds >= 0)
    _, firsts, numbers = np.unique(thresholds + 1j * gaps_go_left, return_index=True, return_inverse=True)
    # Rounded down, a threshold divides float32 values just as it did.
    with np.errstate(over="ignore"):
        rounded = thresholds[firsts].astype(np.float32)
    rounded = np.where(rounded > thresholds[firsts], np.nextafter(rounded, -np.inf), rounded)
    return _Thresholds(column, rounded, gaps_go_left[firsts]), numbers


def _distinct_subsets(column: int, bitsets: np.ndarray) -> tuple[_Subsets, np.ndarray]:
    numbers, distinct = pd.factorize(bitsets)
    codes = [np.flatnonzero(np.unpackbits(np.frombuffer(bitset, np.uint8), bitorder="little")) for bitset in distinct]
    return _Subsets(column, np.concatenate(codes), np.cumsum([0, *map(len, codes[:-1])])), numbers


def _bitsets(text: str) -> list[bytes]:
    """For each categorical node in turn, a bit for each code that goes left."""
    bitsets = []
    for boundaries, line in re.findall("\ncat_boundaries=(.*)\ncat_threshold=(.*)", text):
        words = np.array(line.split(), "<u4")
        bitsets += [words[start:end].tobytes() for start, end in pairwise(map(int, boundaries.split()))]
    return bitsets


def _read_splits(text: str) -> tuple[list[_Thresholds | _Subsets], np.ndarray]:
    """The distinct splits by column; and for each node, the number of its split among all of them."""
    columns = _field(text, "split_feature", int)
    thresholds = _field(text, "threshold", float)
    kinds = _field(text, "decision_type", int)
    bitsets = np.empty(len(columns), object)
    bitsets[kinds & CATEGORICAL > 0] = np.array(_bitsets(text), object)

    by_column: list[_Thresholds | _Subsets] = []
    split_of = np.empty(len(columns), int)
    count = 0
    for column, nodes in pd.Series(columns).groupby(columns).indices.items():
        splits, numbers = (
            _distinct_subsets(column, bitsets[nodes])
            if kinds[nodes[0]] & CATEGORICAL
            else _distinct_thresholds(column, thresholds[nodes], kinds[nodes])
        )
        by_column.append(splits)
        split_of[nodes] = count + numbers
        count += numbers.max() + 1
    return by_column, split_of


@dataclass
class _Nodes:
    """All trees, end to end. A child is a node's number in its tree, or -1 - a leaf's."""

    n_leaves: np.ndarray  # by tree
    split: np.ndarray
    left: np.ndarray
    right: np.ndarray
    leaf_values: np.ndarray

    def __post_init__(self) -> None:
        self.first_leaf = np.cumsum(self.n_leaves) - self.n_leaves
        self.first_node = self.first_leaf - np.arange(len(self.n_leaves))


class _Block:
    """Some trees that are summed together. Each has `width` slots for its leaves, and as many after them for nodes."""

    def __init__(self, nodes: _Nodes, trees: np.ndarray, width: int) -> None:
        self.width = width
        self.n_trees = len(trees)
        leaves = np.minimum(np.arange(width), nodes.n_leaves[trees, None] - 1)
        self.values = nodes.leaf_values[nodes.first_leaf[trees, None] + leaves].ravel()

        tree = np.arange(len(trees))
        child = np.where(nodes.n_leaves[trees] > 1, 0, -1)  # the roots
        self.roots = self._slots(tree, child)
        self.depths = []
        while (is_node := child >= 0).any():
            tree = tree[is_node]
            child = child[is_node]
            node = nodes.first_node[trees[tree]] + child
            slots = [self._slots(tree, numbers) for numbers in (child, nodes.left[node], nodes.right[node])]
            self.depths.append((nodes.split[node], *slots))
            tree = np.concatenate([tree, tree])
            child = np.concatenate([nodes.left[node], nodes.right[node]])

    def _slots(self, tree: np.ndarray, child: np.ndarray) -> np.ndarray:
        return np.where(child < 0, -1 - child, self.width + child) * self.n_trees + tree

    def total(self, going_left: np.ndarray) -> np.ndarray:
        """The sum of the trees for each row, from the set of rows that go left at each split."""
        n_slots = self.width * self.n_trees
        rows = np.empty((2 * n_slots, going_left.shape[1]), np.uint8)
        rows[:n_slots] = 0
        rows[self.roots] = 0xFF
        for splits, parents, lefts, rights in self.depths:
            arriving = rows[parents]
            left = going_left[splits]
            left &= arriving
            rows[lefts] = left
            arriving ^= left
            rows[rights] = arriving

        # The next digit is 1 for rows in the upper half of the leaves. Then that half is folded onto the lower.
        leaves = rows[:n_slots].reshape(self.width, self.n_trees, -1)
        position = np.empty((self.n_trees, 8 * going_left.shape[1]), np.min_scalar_type(n_slots - 1))
        position[:] = np.arange(self.n_trees, dtype=position.dtype)[:, None]
        while half := len(leaves) // 2:
            position += position
            position |= np.unpackbits(np.bitwise_or.reduce(leaves[half:]), axis=1)
            leaves[:half] |= leaves[half:]
            leaves = leaves[:half]
        firsts = range(0, self.n_trees, LOOKUPS_AT_ONCE)
        totals = [self.values.take(position[first : first + LOOKUPS_AT_ONCE]).sum(axis=0) for first in firsts]
        return np.sum(totals, axis=0)


class Trees:
    """The raw scores of a model in LightGBM's text format, whose leaves are constants and whose zeros are not gaps."""

    def __init__(self, text: str, n_outputs: int) -> None:
        self.splits, split_of = _read_splits(text)
        nodes = _Nodes(
            n_leaves=_field(text, "num_leaves", int),
            split=split_of,
            left=_field(text, "left_child", int),
            right=_field(text, "right_child", int),
            leaf_values=_field(text, "leaf_value", float),
        )
        self.blocks = [
            _in_blocks(nodes, np.arange(output, len(nodes.n_leaves), n_outputs)) for output in range(n_outputs)
        ]

    def margins(self, X: np.ndarray) -> np.ndarray:
        return np.vstack([self._margins(piece) for piece in np.split(X, range(ROWS_AT_ONCE, len(X), ROWS_AT_ONCE))])

    def _margins(self, X: np.ndarray) -> np.ndarray:
        columns = np.zeros((X.shape[1], len(X) + -len(X) % 64), np.float32)  # whole words of bits
        columns[:, : len(X)] = X.T
        columns[np.abs(columns) <= ZERO] = 0
        no_splits = np.empty((0, columns.shape[1] // 8), np.uint8)
        going_left = np.vstack([no_splits, *(splits.going_left(columns[splits.column]) for splits in self.splits)])
        totals = [sum(block.total(going_left) for block in blocks) for blocks in self.blocks]
        return np.column_stack(totals)[: len(X)]


def _in_blocks(nodes: _Nodes, trees: np.ndarray) -> list[_Block]:
    """Trees of like size go together, so that few slots are empty."""
    widths = 2 ** np.ceil(np.log2(nodes.n_leaves[trees])).astype(int)
    blocks = []
    for width in np.unique(widths):
        alike = trees[widths == width]
        step = np.clip(LEAVES_AT_ONCE // width, 1, TREES_AT_ONCE)
        blocks += [_Block(nodes, alike[start : start + step], int(width)) for start in range(0, len(alike), step)]
    return blocks
