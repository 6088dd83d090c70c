"""How well a kernel explains some rows.

Each criterion gives twice its slope in the entries of K, the kernel matrix with its noise, from K's inverse.
"""

import numpy as np

TINY = 1e-12


def _likelihood_slopes(inverse: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Of (n log tr(YᵀK⁻¹Y) + log det K) / 2: a Gaussian process's, with its amplitude at the optimum."""
    duals = inverse @ Y
    precision = len(Y) / max(float((duals * Y).sum()), TINY)
    return inverse - np.dot(precision * duals, duals.T)


def _leave_one_out_slopes(inverse: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Of n log(the sum of the squared leave-one-out errors) / 2, where an error is (K⁻¹Y)ᵢ / K⁻¹ᵢᵢ."""
    duals = inverse @ Y
    diagonal = np.diag(inverse)[:, None]
    errors = duals / diagonal
    through_duals = inverse @ (errors / diagonal)
    through_diagonal = inverse * np.sqrt(2 * (errors**2 / diagonal).sum(axis=1))
    slopes = through_diagonal @ through_diagonal.T
    slopes -= np.hstack([through_duals, duals]) @ np.hstack([duals, through_duals]).T
    slopes *= len(Y) / max(float((errors**2).sum()), TINY)
    return slopes


CRITERIA = {"loo": _leave_one_out_slopes, "likelihood": _likelihood_slopes}
