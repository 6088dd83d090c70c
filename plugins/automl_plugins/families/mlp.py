"""A small neural network in NumPy, on piecewise-linear features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from automl_core.api import PIECEWISE, SCREENED, SMOOTH, Fold, ModelFamily, Range, Task, hookimpl
from automl_plugins.families._learner import Learner, constrain, learner_stages
from automl_plugins.families._losses import Objective, keep
from automl_plugins.families._network import (
    Layer,
    as_layers,
    backward,
    count_weights,
    dropout_masks,
    forward,
    monotone_bounds,
)
from automl_plugins.families._optimiser import Optimiser
from automl_plugins.families._starts import learned_starts, unused_params

# On a small table the batch shrinks, so that an epoch still has some steps.
STEPS_AN_EPOCH = 8
SMALLEST_BATCH = 16
MOST_SHRINKAGE = 0.5  # in one step, so that an input that has faded can come back
# A fit takes about as long as this many more columns would add, at so many cells a second.
FIXED_COLUMNS = 150
CELLS_A_SECOND = 1.6e7


@dataclass(eq=False, repr=False, kw_only=True)
class Network(Learner):
    """`n_estimators` counts epochs. The rate is constant and the weights are averaged, so any epoch is a fit's end."""

    n_estimators: int = 30
    width: int = 128
    depth: int = 2
    learning_rate: float = 0.004
    weight_decay: float = 0.05
    dropout: float = 0.0
    sparsity: float = 0.0
    activation: str = "relu"
    batch: int = 256
    muon: float = 0.0
    monotone: list[int] | None = None

    @property
    def _widths(self) -> list[int]:
        return [self.n_features_in_, *[self.width] * self.depth, self.n_outputs]

    @property
    def _activation(self) -> str:
        return "relu" if self.monotone else self.activation  # the smooth one dips below 0 before it rises

    def _grow(self, fold: Fold, sizes: Sequence[int], objective: Objective | None) -> Iterator[np.ndarray]:
        random = np.random.default_rng(self.seed_)
        X = np.asarray(fold.X, np.float32)
        bounds = monotone_bounds(self.monotone, self._widths) if self.monotone else None
        optimiser = Optimiser(count_weights(self._widths), self.learning_rate, self.weight_decay, self.muon, bounds)
        layers = as_layers(optimiser.weights, self._widths)
        gradients = as_layers(optimiser.gradient, self._widths)
        hidden = [(layers[number].weights, gradients[number].weights) for number in range(self.depth)]
        self._initialise(layers, fold.y, random)

        batch = min(max(len(X) // STEPS_AN_EPOCH, SMALLEST_BATCH), self.batch, len(X))
        masks = dropout_masks(batch, self.width, self.dropout, random)
        draw_mask = masks if self.dropout else None
        loss_slope = self._loss_slope(fold, objective)
        self.snapshots_ = {}
        for epoch in range(1, sizes[-1] + 1):
            whole_batches = random.permutation(len(X))[: len(X) - len(X) % batch]
            for rows in whole_batches.reshape(-1, batch):
                backward(layers, gradients, self._activation, X[rows], partial(loss_slope, rows), draw_mask)
                optimiser.step(hidden)
                if self.sparsity:
                    self._shrink_inputs(layers[0].weights)
            if epoch in sizes:
                self.snapshots_[epoch] = optimiser.average.copy()
                yield self._forward(optimiser.average, fold.X_test)

    def _initialise(self, layers: list[Layer], labels: np.ndarray, random: np.random.Generator) -> None:
        """The output starts as the best constant."""
        for weights, _ in layers[:-1]:
            weights[:] = random.standard_normal(weights.shape, np.float32) / len(weights) ** 0.5
        if self.classify:
            log_shares = np.log(np.bincount(labels) / len(labels))
            layers[-1].bias[:] = log_shares if self.n_outputs > 1 else log_shares[1] - log_shares[0]

    def _loss_slope(self, fold: Fold, objective: Objective | None) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """For some rows and their margins, the derivative of their mean loss in each margin."""
        targets = self._columns(fold.y)
        curvature = objective.first_curvature(fold.y, fold.weights) if objective else 1.0

        def loss_slope(rows: np.ndarray, margins: np.ndarray) -> np.ndarray:
            if objective:
                gradient, _ = objective.derivatives(fold.y[rows], margins[:, 0])
                error = (gradient / curvature).astype(margins.dtype)[:, None]
            elif self.classify:
                error = (softmax(margins, axis=1) if self.n_outputs > 1 else expit(margins)) - targets[rows]
            else:
                error = margins - targets[rows]
            error *= (1 if fold.weights is None else fold.weights[rows, None]) / len(rows)
            return error

        return loss_slope

    def _shrink_inputs(self, weights: np.ndarray) -> None:
        """A group lasso's step on each input's weights, so that useless inputs fade."""
        sizes = np.sqrt(np.einsum("ij,ij->i", weights, weights) / self.width)
        shrinkage = self.learning_rate * self.sparsity / (sizes + 1e-8)
        weights *= 1 - np.minimum(shrinkage, MOST_SHRINKAGE)[:, None]

    def _forward(self, weights: np.ndarray, X: np.ndarray) -> np.ndarray:
        if self.monotone:  # float32's rounding would show as small steps the wrong way
            weights = weights.astype(float)
        return forward(as_layers(weights, self._widths), self._activation, X)

    def _margins(self, X: np.ndarray) -> np.ndarray:
        return self._forward(self.snapshots_[self.n_estimators], X)

    def cut(self, size: int) -> None:
        super().cut(size)
        self.snapshots_ = {size: self.snapshots_[size]}


def build(task: Task, **params: Any) -> Network:
    return Network(classify=task.is_classification, loss=keep(task.loss), **params)


@hookimpl
def automl_model_families() -> list[ModelFamily]:
    space: dict[str, Range | list[Any]] = {
        "width": [64, 128, 256],
        "depth": Range(1, 3),
        "learning_rate": Range(0.001, 0.02, log=True),
        "weight_decay": Range(0.01, 1.0, log=True),
        "dropout": Range(0.0, 0.4),
        "sparsity": Range(0.001, 0.2, log=True),
        "muon": [0.0, 0.03],
        "activation": ["relu", "smooth"],
        "view": ["piecewise", "smooth"],
    }
    family = ModelFamily(
        "mlp",
        build,
        space,
        regression_space={"squash": [None, "sqrt"]},
        starts=learned_starts("mlp", screens=True),
        view=PIECEWISE,
        other_views=[SMOOTH, SCREENED],
        most_rows=200_000,
        complexity=90,
        share=0.25,
        seconds=lambda task: task.n_rows * (task.n_features + FIXED_COLUMNS) / CELLS_A_SECOND,
        stages=learner_stages(1, 400, additive=False),
        unused=unused_params,
        trains_on=lambda loss: True,
        constrain=constrain,
        description="A small neural network, whose epochs `n_estimators` counts.",
    )
    return [family]
