"""Kernel matrices, and the space in which they compare rows."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

KERNELS = ("laplace", "matern", "rbf")
# A kernel is about 1e-6 at these distances. Longer ones are capped, as float32 is very slow near its smallest numbers.
FARTHEST = {"laplace": 15.0, "matern": 15.0, "rbf": 5.0}
JITTERS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2, 1.0)  # added to the diagonal in turn, until it can be factored


@dataclass
class Bend:
    """One hidden layer, whose output moves each row's position."""

    inner: np.ndarray
    bias: np.ndarray
    outer: np.ndarray

    def units(self, X: np.ndarray) -> np.ndarray:
        return np.tanh(X @ self.inner + self.bias)


@dataclass
class Projection:
    """Rows are compared after `X * scales`, and then after any `rotation` and any `bend`."""

    scales: np.ndarray
    rotation: np.ndarray | None = None
    bend: Bend | None = None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        points = X * self.scales
        if self.rotation is not None:
            points = points @ self.rotation
        if self.bend:
            points += self.bend.units(X) @ self.bend.outer
        return points


Metric = Projection  # its name in models that were saved in format 1


class Anchors:
    """Points to which distances are measured, by one product of matrices that carry their own squared norms."""

    def __init__(self, points: np.ndarray) -> None:
        self.centre = points.mean(axis=0)  # norms about the centre lose less to rounding
        centred = points - self.centre
        norms = _squared_norms(centred)
        self._right = np.hstack([centred, np.ones_like(norms), norms]).T

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        """A row for each of `points`. Rounding can leave an entry just below 0."""
        centred = points - self.centre
        norms = _squared_norms(centred)
        return np.hstack([-2 * centred, norms, np.ones_like(norms)]) @ self._right

    def distances(self, points: np.ndarray, most: float = np.inf) -> np.ndarray:
        squares = self.squared_distances(points)
        np.clip(squares, 0, most**2, out=squares)
        return np.sqrt(squares, out=squares)

    def similarities(self, kernel: str, points: np.ndarray) -> np.ndarray:
        return similarity(kernel, self.distances(points, FARTHEST[kernel]))


@dataclass
class Term:
    kernel: str
    share: float
    projection: Projection


@dataclass
class Covariance:
    """A sum of kernels, each in a space of its own. The shares sum to 1."""

    terms: list[Term]

    def points(self, X: np.ndarray) -> np.ndarray:
        """The rows' positions in every term's space, side by side."""
        return np.hstack([term.projection(X) for term in self.terms])

    def places(self, points: np.ndarray) -> np.ndarray:
        """One space in which to look for neighbours, where each term counts by its share."""
        parts = zip(self.terms, self._by_term(points), strict=True)
        return np.hstack([term.share**0.5 * part for term, part in parts])

    def _by_term(self, points: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(points, len(self.terms))

    def anchors(self, points: np.ndarray) -> list[Anchors]:
        return [Anchors(part) for part in self._by_term(points)]

    def weighted_sum(self, points: np.ndarray, anchors: list[Anchors], duals: np.ndarray) -> np.ndarray:
        """`self.matrix(points, anchors) @ duals`, in fewer passes."""
        parts = zip(self.terms, anchors, self._by_term(points), strict=True)
        return np.sum([term.share * (own.similarities(term.kernel, part) @ duals) for term, own, part in parts], axis=0)

    def matrix(self, points: np.ndarray, anchors: list[Anchors]) -> np.ndarray:
        parts = zip(self.terms, anchors, self._by_term(points), strict=True)
        return self.mix([own.similarities(term.kernel, part) for term, own, part in parts])

    def mix(self, matrices: list[np.ndarray]) -> np.ndarray:
        """From each term's own kernel matrix."""
        total = self.terms[0].share * matrices[0]
        for term, matrix in zip(self.terms[1:], matrices[1:], strict=True):
            total += term.share * matrix
        return total


def _squared_norms(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)[:, None]


def similarity(kernel: str, distance: np.ndarray) -> np.ndarray:
    """exp(-d) for laplace, (1 + d) exp(-d) for matern, exp(-d² / 2) for rbf. It overwrites `distance`."""
    if kernel == "matern":
        values = np.negative(distance)
        np.exp(values, out=values)
        distance += 1
        return np.multiply(values, distance, out=values)
    if kernel == "rbf":
        np.square(distance, out=distance)
    distance *= -0.5 if kernel == "rbf" else -1
    return np.exp(distance, out=distance)


def cholesky(gram: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """The lower factor of the kernel matrix with its noise, which grows if rounding has made it indefinite."""
    factor = lapack.get_lapack_funcs("potrf", (gram,))
    for jitter in JITTERS:
        noisy = gram.copy()
        np.fill_diagonal(noisy, 1 + noise + jitter)
        lower, failed = factor(noisy.T, lower=True, overwrite_a=True)
        if not failed:
            return lower
    raise np.linalg.LinAlgError("the kernel matrix is not positive definite")


def inverse_factor(lower: np.ndarray) -> np.ndarray:
    """R, where R.T @ R is the inverse of the kernel matrix. It overwrites `lower`."""
    return lapack.get_lapack_funcs("trtri", (lower,))(lower, lower=True, overwrite_c=True)[0]


def left_out_errors(root: np.ndarray, duals: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Each row's error had it, or its whole group, been left out. `root` comes from `inverse_factor`."""
    errors = duals / _squared_norms(root.T)
    if groups is not None:
        names, counts = np.unique(groups, return_counts=True)
        for name in names[counts > 1]:
            rows = np.flatnonzero(groups == name)
            block = root[:, rows].astype(float)
            errors[rows] = np.linalg.solve(block.T @ block, duals[rows])
    return errors
