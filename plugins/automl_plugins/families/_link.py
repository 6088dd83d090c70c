"""From regressed class indicators to log odds."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# A fitted indicator may be below 0, so its logarithm is softened: once for sure rows, and once for noisy ones.
SOFTNESS = (0.03, 0.2)
FIRST_LINK = (1.0, 0.3, 0.5)
# Weights are not negative, so that a higher indicator is never less likely, and stay finite if the classes separate.
LINK_BOUNDS = (0, 50)
PENALTY = 0.05


def class_shares(indicators: np.ndarray) -> np.ndarray:
    """A column for each class: two classes are learned as one indicator."""
    return indicators if indicators.shape[1] > 1 else np.hstack([1 - indicators, indicators])


def link_features(fitted: np.ndarray) -> np.ndarray:
    """By row and class: the fitted indicator, and its softened logarithms."""
    shares = class_shares(fitted)
    logs = [np.log((shares + np.sqrt(shares**2 + softness**2)) / 2) for softness in SOFTNESS]
    return np.stack([shares, *logs], axis=-1)


def link_loss(
    link: np.ndarray, features: np.ndarray, shares: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The penalised log loss, and its gradient."""
    flat = features.reshape(-1, len(link))
    logs = log_softmax((flat @ link).reshape(shares.shape), axis=1)
    loss = -weights @ (shares * logs).sum(axis=1)
    gradient = ((np.exp(logs) - shares) * weights[:, None]).ravel() @ flat
    return loss + PENALTY * link @ link, gradient + 2 * PENALTY * link


def fit_link(fitted: np.ndarray, indicators: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights of `link_features`, from fits that did not see their rows."""
    rows = (link_features(fitted).astype(float), class_shares(indicators), weights)
    bounds = [LINK_BOUNDS] * len(FIRST_LINK)
    return minimize(link_loss, FIRST_LINK, rows, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-4).x
