import doctest

import numpy as np
import pytest

from automl_core import AutoMLError
from automl_core.model.insight import spread
from automl_core.model.insight.spread import Spread
from automl_core.parsing.schema import Encoded

NORMAL_90 = 1.645
NOISES = {
    "the prediction": lambda data, prediction: prediction / 10,
    "a number": lambda data, prediction: np.exp(np.nan_to_num(data.numbers[:, 1]).clip(-2, 2) * 0.7),
    "a gap": lambda data, prediction: np.where(np.isnan(data.numbers[:, 1]), 5.0, 1.0),
    "a level": lambda data, prediction: 1.0 + 3 * (data.codes[:, 0] % 3),
}


def even(data, prediction):
    return np.ones(len(data))


def draw(rows, noise, seed=0):
    """Rows, their true means, the truth, and its standard deviation."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows, 12))
    numbers[random.random(rows) < 0.2, 1] = np.nan
    data = Encoded(numbers, random.integers(12, size=(rows, 2)))
    prediction = 20 * np.exp(0.7 * numbers[:, 0])
    deviation = noise(data, prediction)
    return data, prediction, prediction + random.normal(0, deviation), deviation


def fitted(rows, noise, seed=0, parts=5):
    data, prediction, truth, _ = draw(rows, noise, seed)
    return Spread.fit(data, prediction, truth, None, np.arange(rows) % parts)


@pytest.mark.parametrize("parts", [1, 5, 10_000])
@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_widths_follow_the_noise(noise, parts):
    data, prediction, truth, deviation = draw(10_000, noise, seed=1)
    reach = fitted(10_000, noise, parts=parts).reach(data, prediction, 0.9)
    assert np.mean(np.abs(np.log(reach / (NORMAL_90 * deviation)))) < 0.08
    held = (np.abs(truth - prediction) <= reach)[np.argsort(deviation)]
    assert held.reshape(4, -1).mean(axis=1) == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize("noise", [even, NOISES["a number"]], ids=["even", "uneven"])
@pytest.mark.parametrize("rows", [30, 100, 500])
def test_few_rows_keep_the_level(rows, noise):
    data, prediction, truth, _ = draw(2000, noise, seed=100)
    reaches = [fitted(rows, noise, seed).reach(data, prediction, 0.9) for seed in range(50)]
    assert 0.885 < np.mean(np.abs(truth - prediction) <= reaches) < 0.92


def test_even_noise_gets_one_width():
    assert sum(bool(fitted(400, even, seed).terms) for seed in range(40)) <= 4


def test_rows_far_outside_training_get_a_width_that_training_had():
    model = fitted(2000, NOISES["a number"])
    data, prediction, _, _ = draw(2000, NOISES["a number"])
    usual = model.reach(data, prediction, 0.9)
    far = Encoded(np.repeat([[1e300], [-1e300], [np.nan]], 12, axis=1), np.full((3, 2), 13))
    reach = model.reach(far, np.array([1e300, -1e300, 0]), 0.9)
    assert 0.99 * usual.min() <= reach.min() <= reach.max() <= 1.01 * usual.max()
    assert model.reach(data[:0], prediction[:0], 0.9).shape == (0,)


def test_weightless_rows_and_the_scale_of_weights_change_nothing():
    data, prediction, truth, _ = draw(1000, NOISES["a level"])
    parts = np.arange(1000) % 5
    kept = np.arange(1000) >= 200
    plain = Spread.fit(data[kept], prediction[kept], truth[kept], None, parts[kept])
    weighted = Spread.fit(data, prediction, np.where(kept, truth, -9999), kept * 1e-6, parts)
    np.testing.assert_allclose(weighted.reach(data, prediction, 0.9), plain.reach(data, prediction, 0.9))


def test_the_level_is_a_share_of_the_weight():
    data, prediction, truth, _ = draw(4000, even)
    heavy = np.arange(4000) % 2 == 0
    truth = np.where(heavy, truth, prediction)
    model = Spread.fit(data, prediction, truth, np.where(heavy, 1000.0, 1.0), np.arange(4000) % 5)
    assert model.reach(data, prediction, 0.9).mean() == pytest.approx(NORMAL_90, rel=0.06)


def test_exact_and_constant_predictions():
    data, prediction, truth, _ = draw(300, even)
    parts = np.arange(300) % 5
    assert not Spread.fit(data, prediction, prediction, None, parts).reach(data, prediction, 0.9).any()
    zeros = np.zeros(300)
    reach = Spread.fit(data, zeros, truth - prediction, None, parts).reach(data, zeros, 0.9)
    assert reach.mean() == pytest.approx(NORMAL_90, rel=0.15)


@pytest.mark.parametrize("level", [0, 0.99, 90])
def test_a_level_that_the_rows_cannot_show_is_refused(level):
    data, prediction, _, _ = draw(3, even)
    with pytest.raises(AutoMLError, match="at most 30/31"):
        fitted(30, even).reach(data, prediction, level)


def test_docstring_example():
    assert doctest.testmod(spread) == (0, 2)
