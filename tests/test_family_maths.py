"""The families' own arithmetic, against central differences, brute force and the libraries."""

import pickle

import lightgbm
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from automl_core.api import Fold, Loss
from automl_plugins.families._gaussian import KERNELS, Anchors, Projection, cholesky, inverse_factor, left_out_errors
from automl_plugins.families._kernel_search import KernelSearch
from automl_plugins.families._link import link_features, link_loss
from automl_plugins.families._losses import SMOOTHING, Objective
from automl_plugins.families._network import as_layers, backward, count_weights
from automl_plugins.families._optimiser import Adam
from automl_plugins.families._term_weights import TermWeights
from automl_plugins.families._trees import Trees
from automl_plugins.families.lightgbm import LightGBM
from automl_plugins.families.mlp import Network

FORMULAS = {
    "laplace": lambda distance: np.exp(-distance),
    "matern": lambda distance: (1 + distance) * np.exp(-distance),
    "rbf": lambda distance: np.exp(-(distance**2) / 2),
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def central_differences(function, point, step=1e-5):
    return (approx_fprime(point, function, step) + approx_fprime(point, function, -step)) / 2


def errors_by_refitting(gram, Y, groups):
    errors = np.empty_like(Y)
    for group in np.unique(groups):
        out = groups == group
        errors[out] = Y[out] - gram[np.ix_(out, ~out)] @ np.linalg.solve(gram[np.ix_(~out, ~out)], Y[~out])
    return errors


@pytest.mark.parametrize("criterion", ["loo", "likelihood"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gradient_of_a_kernel_with_two_bent_terms(kernel, criterion, random):
    rows = 14
    X = random.normal(size=(rows, 3))
    Y = random.normal(size=(rows, 2))
    shapes = {"log_share": 1, "log_scale": 1, "log_columns": 3, "rotation": (3, 3)}
    shapes |= {"inner": (3, 4), "bias": 4, "outer": (4, 3)}
    ends = np.cumsum([np.prod(shape) for shape in shapes.values()])
    point = np.append(random.normal(0, 0.3, 2 * ends[-1]), -2.0)

    def terms(point):
        for name, own in zip([kernel, "laplace"], np.split(point[:-1], 2), strict=True):
            pieces = zip(shapes, np.split(own, ends[:-1]), strict=True)
            yield TermWeights(name, {key: piece.reshape(shapes[key]) for key, piece in pieces})

    def value(point):
        total = sum(np.exp(term.arrays["log_share"]) for term in terms(point))
        gram = np.exp(point[-1]) * np.eye(rows)
        for term in terms(point):
            w = term.arrays
            straight = (X * np.exp(w["log_columns"])) @ (np.eye(3) + w["rotation"])
            points = np.exp(w["log_scale"]) * (straight + np.tanh(X @ w["inner"] + w["bias"]) @ w["outer"])
            gram += np.exp(w["log_share"]) / total * FORMULAS[term.kernel](cdist(points, points))
        if criterion == "loo":
            return rows / 2 * np.log((errors_by_refitting(gram, Y, np.arange(rows)) ** 2).sum())
        return (rows * np.log(np.trace(Y.T @ np.linalg.solve(gram, Y))) + np.linalg.slogdet(gram)[1]) / 2

    search = KernelSearch(kernel, criterion, 1, rotate=0.1, bend=0.1, detail=True, steps=1, batch=rows, clusters=1)
    by_term, by_noise = search.slopes(list(terms(point)), np.exp(point[-1]), X, Y)
    found = np.concatenate([*(slopes[name].ravel() for slopes in by_term for name in shapes), [by_noise]])
    np.testing.assert_allclose(found, central_differences(value, point), atol=1e-4)


@pytest.mark.parametrize("groups", [None, np.arange(20) % 7])
def test_left_out_errors_are_those_of_refits(groups, random):
    X = random.normal(size=(20, 3))
    Y = random.normal(size=(20, 2))
    gram = FORMULAS["matern"](cdist(X, X)) + 0.1 * np.eye(20)
    root = inverse_factor(cholesky(Anchors(X).similarities("matern", X), 0.1))
    expected = errors_by_refitting(gram, Y, np.arange(20) if groups is None else groups)
    np.testing.assert_allclose(left_out_errors(root, np.linalg.solve(gram, Y), groups), expected, atol=1e-8)


def test_a_projection_unpickles_by_its_earlier_name():
    assert pickle.loads(b"cautoml_plugins.families._gaussian\nMetric\n.") is Projection


def test_the_gradient_of_the_link(random):
    rows = (link_features(random.normal(0.3, 0.4, (30, 3))), random.dirichlet(np.ones(3), 30), random.random(30))
    link = np.array([0.8, 0.4, 1.1])
    expected = central_differences(lambda link: link_loss(link, *rows)[0], link)
    np.testing.assert_allclose(link_loss(link, *rows)[1], expected, rtol=1e-6)


@pytest.mark.parametrize("activation", ["relu", "smooth"])
@pytest.mark.parametrize("kind", ["regression", "poisson", "binary", "multiclass"])
def test_the_gradient_of_the_network(kind, activation, random):
    X = random.normal(size=(12, 3))
    weights = random.uniform(0.5, 2, 12)
    y = np.arange(12) % (2 if kind == "binary" else 3)
    mask = (random.random((12, 5)) > 0.3) / 0.7
    widths = [3, 5, 5, 3 if kind == "multiclass" else 1]
    point = random.normal(0, 0.5, count_weights(widths))
    objective = Objective(("poisson", 1), centre=1.0, unit=1.0) if kind == "poisson" else None

    def value(point):
        *hidden, last = as_layers(point, widths)
        signal = X
        for layer in hidden:
            total = signal @ layer.weights + layer.bias
            signal = mask * (np.maximum(total, 0) if activation == "relu" else total / (1 + np.exp(-2 * total)))
        margins = signal @ last.weights + last.bias
        margin = margins[:, 0]
        if kind == "multiclass":
            each = np.log(np.exp(margins).sum(axis=1)) - margins[np.arange(12), y]
        elif kind == "poisson":
            each = 2 * (np.exp(margin) - y * margin) / objective.first_curvature(y, weights)
        else:
            each = np.logaddexp(0, margin) - y * margin if kind == "binary" else (margin - y) ** 2 / 2
        return np.mean(weights * each)

    network = Network(classify=kind in ("binary", "multiclass"))
    network.classes_ = np.unique(y)
    slope = network._loss_slope(Fold(X, y, weights, None, None), objective)
    found = np.zeros_like(point)
    layers = as_layers(point, widths)
    backward(layers, as_layers(found, widths), activation, X, lambda m: slope(np.arange(12), m), lambda: mask)
    np.testing.assert_allclose(found, central_differences(value, point), atol=1e-7)


def test_adam_takes_the_papers_steps(random):
    adam = Adam(np.zeros(4), 0.9, 0.99)
    mean = square = 0
    for step, gradient in enumerate(random.normal(size=(6, 4)), start=1):
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.99 * square + 0.01 * gradient**2
        expected = 0.3 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))
        np.testing.assert_allclose(adam.step(gradient, 0.3), expected, rtol=1e-4)


def test_smoothing_leaves_squared_error_alone_and_rounds_a_kink(random):
    labels, margins = random.normal(size=(2, 50))
    residuals = margins - labels
    squared = Objective(Loss(lambda truth, prediction: (truth - prediction) ** 2), centre=100.0, unit=7.0)
    np.testing.assert_allclose(squared.newton_terms(labels, margins, None), [residuals, np.ones(50)], atol=1e-6)
    width = SMOOTHING * np.abs(residuals).mean()
    expected = central_differences(lambda r: np.sum(np.hypot(r, width) / 2 + (0.5 - 0.9) * r), residuals)
    found, _ = Objective(("quantile", 0.9), centre=0.0, unit=1.0).derivatives(labels, margins)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def awkward_rows(rows, random):
    """Codes that need two words of bits, numbers with gaps, and numbers that sit on thresholds."""
    X = np.column_stack([random.integers(40, size=rows), random.normal(size=(rows, 3)), random.integers(-2, 3, rows)])
    X[random.random(rows) < 0.1, 0] = np.nan
    X[random.random(rows) < 0.2, 1] = np.nan
    return X.astype(np.float32)


@pytest.mark.parametrize(("outputs", "leaves"), [(1, 2), (1, 300), (3, 13)])
def test_trees_predict_what_lightgbm_does(outputs, leaves, random):
    X = awkward_rows(2000, random)
    y = np.nan_to_num(X, nan=2) @ [0, 1, 1, 0.5, 1] + np.nan_to_num(X[:, 0]) % 3 + random.normal(size=2000)
    params = {"num_leaves": leaves, "min_data_in_leaf": 2, "min_data_per_group": 5, "num_threads": 1, "verbosity": -1}
    if outputs > 1:  # the rare class soon has trees of one leaf
        params |= {"objective": "multiclass", "num_class": 3, "min_gain_to_split": 5}
        y = np.digitize(y, [1, 7])
    booster = lightgbm.train(params, lightgbm.Dataset(X, y, categorical_feature=[0]), 40)

    new = awkward_rows(5001, random)
    new[::7, 2] = np.nan  # it had no gaps in training
    new[::11, 0] = random.choice([-1, 40, 1000], len(new[::11]))
    new[::13, 3] = random.choice([-np.inf, np.inf, 0], len(new[::13]))
    nodes = booster.trees_to_dataframe().query("split_feature == 'Column_1'")
    thresholds = np.minimum(nodes.threshold.to_numpy(float), 1e30)
    new[: len(thresholds), 1] = thresholds
    expected = booster.predict(new, raw_score=True, num_threads=1).reshape(len(new), -1)
    np.testing.assert_allclose(Trees(booster.model_to_string(), outputs).margins(new), expected, atol=1e-12)


@pytest.mark.parametrize("loss", [None, ("quantile", 0.5), ("poisson", 1)])
def test_lightgbm_with_nothing_to_split_on_gives_the_best_constant(loss):
    model = LightGBM(loss=loss).fit(np.ones((99, 2)), np.tile([1.0, 2, 6], 33))
    expected = 2 if loss == ("quantile", 0.5) else 3
    for rows in (1, 2000):
        np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(np.ones((rows, 2))), expected, rtol=1e-4)
