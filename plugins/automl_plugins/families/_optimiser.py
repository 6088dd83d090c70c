"""Gradient steps. They work in place on one flat array: at this size, allocation costs more than arithmetic."""

import numpy as np

# Muon (Jordan et al., 2024): the coefficients of its quintic, and as few iterations as trained equally well.
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 4
MOMENTUM = 0.9
SQUARE_DECAY = 0.98  # the usual 0.999 suits longer runs than ours
AVERAGED_SHARE = 1 / 6  # about this last share of the steps makes the average of the weights
EPSILON = 1e-6


class Adam:
    """Turns gradients into steps of about the rate's size (Kingma and Ba, 2015).

    The moments are kept as decayed sums. The factors that make them means go into the step's size, which saves passes.
    """

    def __init__(self, like: np.ndarray, mean_decay: float, square_decay: float) -> None:
        self.mean_decay = mean_decay
        self.square_decay = square_decay
        self.steps = 0
        self._sum = np.zeros_like(like)
        self._squares = np.zeros_like(like)
        self._step = np.zeros_like(like)

    def step(self, gradient: np.ndarray, rate: float, pooled: bool = False) -> np.ndarray:
        """What to subtract, in an array that the next call reuses. If `pooled`, all entries share one second moment."""
        self.steps += 1
        self._sum *= self.mean_decay
        self._sum += gradient
        self._squares *= self.square_decay
        self._squares += np.square(gradient, out=self._step)
        if pooled:
            self._squares[...] = self._squares.mean()
        step = np.sqrt(self._squares, out=self._step)
        step += EPSILON
        np.divide(self._sum, step, out=step)
        step *= rate * self._total_weight(self.square_decay) ** 0.5 / self._total_weight(self.mean_decay)
        return step

    def _total_weight(self, decay: float) -> float:
        return (1 - decay**self.steps) / (1 - decay)


def orthogonal(matrix: np.ndarray) -> np.ndarray:
    """Nearly the closest matrix whose singular values are all 1."""
    linear, cubic, quintic = NEWTON_SCHULZ
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.T
        wide = linear * wide + (quintic * (gram @ gram) + cubic * gram) @ wide
    return wide.T if tall else wide


class Optimiser:
    """AdamW, with a running average of the weights. With a `muon` rate, the given matrices take orthogonal steps.

    With `bounds`, each weight stays between its lowest and highest value, and so does the average.
    """

    def __init__(
        self, size: int, rate: float, decay: float, muon: float, bounds: tuple[np.ndarray, np.ndarray] | None = None
    ) -> None:
        self.rate = rate
        self.decay = decay
        self.muon = muon
        self.bounds = bounds
        self.weights = np.zeros(size, np.float32)
        self.gradient = np.zeros(size, np.float32)
        self.average = np.zeros(size, np.float32)
        self._adam = Adam(self.weights, MOMENTUM, SQUARE_DECAY)
        self._momenta: dict[int, np.ndarray] = {}

    def step(self, matrices: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """`matrices` are the hidden layers' weights with their gradients, as views of the flat arrays."""
        if self.muon:
            self._step_orthogonally(matrices)
        step = self._adam.step(self.gradient, self.rate)
        self.weights *= 1 - self.rate * self.decay
        self.weights -= step
        if self.bounds:
            np.clip(self.weights, *self.bounds, out=self.weights)
        if self._adam.steps % 2:  # every other step averages as well, at half the cost
            memory = 1 + (self._adam.steps - 1) / 2 * AVERAGED_SHARE
            np.subtract(self.weights, self.average, out=step)
            step *= 1 / memory
            self.average += step

    def _step_orthogonally(self, matrices: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for number, (weights, gradient) in enumerate(matrices):
            momentum = MOMENTUM * self._momenta.get(number, 0.0) + gradient
            self._momenta[number] = momentum
            weights -= self.muon * orthogonal(gradient + MOMENTUM * momentum)
            gradient[:] = 0  # so that Adam leaves them alone
