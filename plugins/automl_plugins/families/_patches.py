"""Cutting a large table into overlapping neighbourhoods, since one kernel model costs the cube of its rows."""

from typing import NamedTuple

import numpy as np

from automl_plugins.families._gaussian import Anchors

ONE_MODEL_ROWS = 1800  # up to here, one model costs no more than the patches would
OVERLAP = 2.2  # a row is in this many patches on average, so that a patch reaches well past its border
# The centres need only be roughly even, so k-means gets a sample and few steps.
SAMPLED_ROWS = 1000
SAMPLED_ROWS_A_PATCH = 60
KMEANS_STEPS = 5
CENTRES_AT_ONCE = 32  # all distances at once would grow with the square of the rows
TIE_BREAK = 1.001  # a patch's own rows all have an excess of 0, and the nearest of them should come first


class Patch(NamedTuple):
    rows: np.ndarray  # those that it trains on
    own: np.ndarray  # a mask of those that are nearer to its centre than to any other


def cut_into_patches(points: np.ndarray, size: int, random: np.random.Generator) -> tuple[np.ndarray, list[Patch]]:
    """Centres, and a patch of `size` rows around each."""
    if len(points) <= max(ONE_MODEL_ROWS, size):
        return points[:1], [Patch(np.arange(len(points)), np.ones(len(points), bool))]
    centres = _centres(points, size, random)
    anchors = Anchors(points)
    batches = np.array_split(centres, len(centres) // CENTRES_AT_ONCE + 1)
    to_nearest = np.min([anchors.squared_distances(batch).min(axis=0) for batch in batches], axis=0)
    patches = []
    for batch in batches:
        for to_centre in anchors.squared_distances(batch):
            # Its own rows first, then those nearest to its border.
            excess = TIE_BREAK * to_centre - to_nearest
            rows = np.argpartition(excess, size)[:size]
            patches.append(Patch(rows, to_centre[rows] <= to_nearest[rows]))
    return centres, patches


def _centres(points: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    from sklearn.cluster import KMeans  # slow to import, and predicting does not need it

    sample = random.permutation(len(points))[: SAMPLED_ROWS + SAMPLED_ROWS_A_PATCH * len(points) // size]
    kmeans = KMeans(int(OVERLAP * len(points) / size), max_iter=KMEANS_STEPS, tol=0, random_state=0)
    return kmeans.fit(points[sample]).cluster_centers_
