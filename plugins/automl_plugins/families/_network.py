"""The arithmetic of a fully connected network."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

MASK_BATCHES = 8  # dropout's masks are windows of one that is this many batches long


class Layer(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray


def count_weights(widths: list[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))


def as_layers(flat: np.ndarray, widths: list[int]) -> list[Layer]:
    """Views of one array, so that the optimiser takes one step for all. `widths` run from the input to the output."""
    layers = []
    start = 0
    for inputs, outputs in pairwise(widths):
        end = start + inputs * outputs
        layers.append(Layer(flat[start:end].reshape(inputs, outputs), flat[end : end + outputs]))
        start = end + outputs
    return layers


def _gate(total: np.ndarray, activation: str) -> np.ndarray:
    """A unit gives `total * gate`. The smooth gate is sigmoid(2 * total), by the quicker tanh."""
    if activation == "relu":
        return (total > 0).astype(total.dtype)
    gate = np.tanh(total)
    gate += 1
    gate *= 0.5
    return gate


def _total(layer: Layer, inputs: np.ndarray) -> np.ndarray:
    total = inputs @ layer.weights
    total += layer.bias
    return total


def forward(layers: list[Layer], activation: str, X: np.ndarray) -> np.ndarray:
    for layer in layers[:-1]:
        X = _total(layer, X)
        if activation == "relu":
            X.clip(0, np.inf, out=X)  # three times as quick as np.maximum
        else:
            X *= _gate(X, activation)
    return _total(layers[-1], X)


def backward(
    layers: list[Layer],
    gradients: list[Layer],
    activation: str,
    X: np.ndarray,
    loss_slope: Callable[[np.ndarray], np.ndarray],
    draw_mask: Callable[[], np.ndarray] | None = None,
) -> None:
    """Fill `gradients` for one batch. `loss_slope(margins)` is the loss's derivative in each margin."""
    inputs = [X]
    slopes = []
    for layer in layers[:-1]:
        total = _total(layer, inputs[-1])
        gate = _gate(total, activation)
        slope = gate if activation == "relu" else gate * (1 + 2 * total * (1 - gate))
        total *= gate
        if draw_mask:
            mask = draw_mask()
            total *= mask
            slope *= mask
        inputs.append(total)
        slopes.append(slope)

    error = loss_slope(_total(layers[-1], inputs[-1]))
    for number in reversed(range(len(layers))):
        np.matmul(inputs[number].T, error, out=gradients[number].weights)
        error.sum(axis=0, out=gradients[number].bias)
        if number:
            error = np.dot(error, layers[number].weights.T)
            error *= slopes[number - 1]


def dropout_masks(rows: int, width: int, dropout: float, random: np.random.Generator) -> Callable[[], np.ndarray]:
    """Drawing a new mask would cost as much as the layer, so each is a window of one long mask."""
    long_mask = (random.random((MASK_BATCHES * rows, width), np.float32) >= dropout) / np.float32(1 - dropout)
    return lambda: long_mask[random.integers(len(long_mask) - rows) :][:rows]


def monotone_bounds(directions: list[int], widths: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest weights under which a ReLU network follows each input's direction.

    A third of the hidden units rise with the output, a third fall, and a third never see a constrained input. A weight
    between two units that have directions takes the sign of their product, so every path has the right sign.
    """
    low = np.full(count_weights(widths), -np.inf, np.float32)
    high = -low
    hidden = [np.resize([1, -1, 0], width) for width in widths[1:-1]]
    units = [np.array(directions), *hidden, np.ones(widths[-1])]
    for (source, target), lowest, highest in zip(
        pairwise(units), as_layers(low, widths), as_layers(high, widths), strict=True
    ):
        constrained = source[:, None] != 0
        sign = np.outer(source, target)
        lowest.weights[constrained & (sign >= 0)] = 0
        highest.weights[constrained & (sign <= 0)] = 0
    return low, high
