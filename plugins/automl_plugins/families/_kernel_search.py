"""Learning a kernel: the space in which each term compares rows, the terms' shares, and the noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from automl_plugins.families._criteria import CRITERIA
from automl_plugins.families._gaussian import FARTHEST, Anchors, Covariance, Term, cholesky, inverse_factor, similarity
from automl_plugins.families._optimiser import Adam
from automl_plugins.families._term_weights import Arrays, TermWeights

# At the start, the rows' spread about their centre. Laplace falls fastest near 0, so its rows start closer.
FIRST_SPREAD = {"laplace": 0.3, "matern": 0.75, "rbf": 0.75}
# With `detail`, the first term starts wider, for the trend, and a rough one of short reach joins it.
TREND_SPREAD = 0.5
DETAIL_KERNEL = "laplace"
DETAIL_SPREAD = 4.0
FIRST_NOISE = 0.05
NOISE_BOUNDS = (2e-5, 20.0)  # from what float32 can factor, to a model that is all but constant
BEND_UNITS = 64  # 32 and 96 did as well; the layer costs little beside the kernel
BIAS_SPREAD = 0.5  # so that the units do not all turn at the centre
# There are only tens of steps, so they are long (in logs), and Adam's memory is short.
SCALE_RATE = 0.2
SHARE_RATE = 0.25
NOISE_RATE = 0.45
MOST_COLUMN_RATE = 0.3
INNER_RATE = 2.0  # times `bend`, over the root of a layer's inputs
OUTER_RATE = 4.0
MEAN_DECAY = 0.6
SQUARE_DECAY = 0.8
POOLED = ("rotation", "inner", "bias", "outer")  # one second moment each, so that they move most where the evidence is
MOST_ROTATED_COLUMNS = 128  # a rotation has the square of this many parameters
LEAST_PRIOR_SHARE = 0.25  # the noise of small batches needs some restraint, however large the table
POOL_BATCHES = 20  # neighbours are sought among this many batches' worth of rows
BATCHES_A_POOL = 4  # placing a pool costs as much as a step, and a few steps move it little
SAME_POINT = 2e-3  # float32 cannot tell shorter distances from 0, where Laplace has no slope


def covariance_of(terms: list[TermWeights]) -> Covariance:
    shares = softmax([term.arrays["log_share"][0] for term in terms]).tolist()
    return Covariance([Term(term.kernel, share, term.projection()) for term, share in zip(terms, shares, strict=True)])


@dataclass(frozen=True)
class KernelSearch:
    """Adam on one batch of rows a step. The fields are those of KernelRidge."""

    kernel: str
    criterion: str
    relevance: float
    rotate: float
    bend: float
    detail: bool
    steps: int
    batch: int
    clusters: int

    def learn(self, X: np.ndarray, Y: np.ndarray, random: np.random.Generator) -> tuple[Covariance, float]:
        """The kernel and the noise."""
        spreads = [(self.kernel, TREND_SPREAD), (DETAIL_KERNEL, DETAIL_SPREAD)] if self.detail else [(self.kernel, 1.0)]
        terms = [self._first_weights(kernel, spread, X, random) for kernel, spread in spreads]
        log_noise = np.log([FIRST_NOISE])
        rates = self._rates(X.shape[1])
        adams = [{name: _adam(array) for name, array in term.arrays.items()} for term in terms]
        noise_adam = _adam(log_noise)
        for step, rows in zip(range(1, self.steps + 1), self._batches(X, terms, random), strict=False):
            centred = Y[rows] - Y[rows].mean(axis=0)
            by_term, by_noise = self.slopes(terms, float(np.exp(log_noise[0])), X[rows], centred)
            # A normal prior on the columns' log scales. It counts once for all rows, so a batch carries its share.
            prior = max(len(rows) / len(X), LEAST_PRIOR_SHARE) / max(self.relevance, 1e-3) ** 2
            fade = min(1.0, 2 * (1 - step / (self.steps + 1)))  # to 0 over the second half
            for term, slopes, adam in zip(terms, by_term, adams, strict=True):
                slopes["log_columns"] += prior * term.arrays["log_columns"]
                for name, array in term.arrays.items():
                    array -= adam[name].step(slopes[name], fade * rates[name], pooled=name in POOLED)
            log_noise -= noise_adam.step(np.array([by_noise]), fade * NOISE_RATE)
            log_noise = log_noise.clip(*np.log(NOISE_BOUNDS))
        return covariance_of(terms), float(np.exp(log_noise[0]))

    def _first_weights(self, kernel: str, spread: float, X: np.ndarray, random: np.random.Generator) -> TermWeights:
        """All columns count alike, and nothing is rotated or bent."""
        width = X.shape[1]
        radius = max(float(X.var(axis=0).sum()), 1e-6) ** 0.5
        arrays = {
            "log_share": np.zeros(1),
            "log_scale": np.log([spread * FIRST_SPREAD[kernel] / radius]),
            "log_columns": np.zeros(width),
        }
        if self.rotate and width <= MOST_ROTATED_COLUMNS:
            arrays["rotation"] = np.zeros((width, width))
        if self.bend:
            arrays["inner"] = random.normal(0, 1 / radius, (width, BEND_UNITS))
            arrays["bias"] = random.normal(0, BIAS_SPREAD, BEND_UNITS)
            arrays["outer"] = np.zeros((BEND_UNITS, width))
        return TermWeights(kernel, {name: array.astype(np.float32) for name, array in arrays.items()})

    def _rates(self, width: int) -> dict[str, float]:
        return {
            "log_share": SHARE_RATE,
            "log_scale": SCALE_RATE,
            "log_columns": min(MOST_COLUMN_RATE, self.relevance / 2),
            "rotation": self.rotate / width**0.5,
            "inner": INNER_RATE * self.bend / width**0.5,
            "bias": self.bend,
            "outer": OUTER_RATE * self.bend / BEND_UNITS**0.5,
        }

    def _batches(self, X: np.ndarray, terms: list[TermWeights], random: np.random.Generator) -> Iterator[np.ndarray]:
        """Rows around a few centres, as `terms` now place them: a thin sample would hide how much neighbours tell."""
        each = self.batch // self.clusters
        while len(X) <= self.batch:
            yield np.arange(len(X))
        while True:
            pool = random.choice(len(X), min(POOL_BATCHES * self.batch, len(X)), replace=False)
            covariance = covariance_of(terms)
            places = covariance.places(covariance.points(X[pool]))
            anchors = Anchors(places)
            for _ in range(BATCHES_A_POOL):
                centres = places[random.integers(len(pool), size=self.clusters)]
                yield np.unique(pool[np.argpartition(anchors.squared_distances(centres), each)[:, :each]])

    def slopes(
        self, terms: list[TermWeights], noise: float, X: np.ndarray, Y: np.ndarray
    ) -> tuple[list[Arrays], float]:
        """The criterion's slopes in each term's arrays, and in the log noise."""
        covariance = covariance_of(terms)
        positions = [term.projection(X) for term in covariance.terms]
        distances = [Anchors(points).distances(points) for points in positions]
        grams = [
            similarity(term.kernel, np.minimum(distance, FARTHEST[term.kernel]))
            for term, distance in zip(terms, distances, strict=True)
        ]
        root = inverse_factor(cholesky(covariance.mix(grams), noise))
        by_entry = CRITERIA[self.criterion](root.T @ root, Y)

        shares = np.array([term.share for term in covariance.terms], X.dtype)
        by_share = np.array([np.vdot(by_entry, gram) / 2 for gram in grams])
        by_log_share = shares * (by_share - shares @ by_share)
        by_term = []
        for place, (term, points) in enumerate(zip(terms, positions, strict=True)):
            pull = _fall_over_distance(term.kernel, grams[place], distances[place])
            pull *= by_entry
            by_position = shares[place] * (pull @ points - pull.sum(axis=1)[:, None] * points)
            by_term.append(term.slopes(X, by_position) | {"log_share": by_log_share[[place]]})
        return by_term, 0.5 * noise * float(np.trace(by_entry))


def _adam(array: np.ndarray) -> Adam:
    return Adam(array, MEAN_DECAY, SQUARE_DECAY)


def _fall_over_distance(kernel: str, gram: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """-k'(d) / d. It overwrites both arrays."""
    if kernel == "laplace":
        gram[distance < SAME_POINT] = 0
        distance += 1e-6
        gram /= distance
    elif kernel == "matern":
        distance += 1
        gram /= distance
    return gram
