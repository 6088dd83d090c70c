import numpy as np
import pandas as pd
import pytest
from scipy.stats import f_oneway, false_discovery_control
from sklearn.datasets import make_friedman1
from support import select

from automl_core import load_model
from automl_core.views.screening import screen


def friedman(rows, columns):
    X, y = make_friedman1(rows, columns, noise=1.0, random_state=0)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def views_tried(result):
    return [candidate.params["view"] for candidate in result.outcome.candidates if not candidate.is_baseline]


def test_columns_come_in_the_order_of_scipys_analysis_of_variance():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(401, 30))  # so that each quartile is a row's value
    y = numbers[:, 7] + numbers[:, 3] ** 2 + random.normal(size=401)
    quartiles = pd.DataFrame(numbers).apply(lambda column: pd.qcut(column, 4, labels=False))
    by_scipy = [f_oneway(*(y[bins == quarter] for quarter in range(4))).pvalue for bins in quartiles.T.to_numpy()]
    clearest_first, telling = screen(numbers, y[:, None])
    assert clearest_first.tolist() == np.argsort(by_scipy).tolist()
    assert set(clearest_first[:2]) == {3, 7}
    assert telling == np.count_nonzero(false_discovery_control(by_scipy) <= 0.2)


@pytest.mark.parametrize("y", [np.zeros(50), np.arange(50.0)], ids=["a level target", "a rising one"])
def test_a_constant_or_empty_column_never_tells(y):
    numbers = np.column_stack([np.ones(50), np.full(50, np.nan)])
    assert screen(numbers, y[:, None])[1] == 0


def test_idle_columns_cost_a_kernel_little():
    frame = friedman(1400, 200)
    train, test = frame[:400], frame[400:]
    result = select(train, families=["kernel"], max_trials=2)
    told = select(train[["x0", "x1", "x2", "x3", "x4", "y"]], families=["kernel"], max_trials=1)
    result.save("model")
    errors = [np.std(model.predict(test) - test.y) for model in (load_model("model"), told.model)]
    assert views_tried(result) == ["screened", "smooth"]
    assert errors[0] < 1.2 * errors[1]


def test_columns_that_fit_by_chance_do_not_flatter_the_score():
    frame = friedman(150, 1000)
    frame["y"] = np.random.default_rng(1).integers(2, size=150)
    result = select(frame, families=["kernel"], max_trials=1, metric="roc_auc")
    assert views_tried(result) == ["screened"]
    assert result.estimate.low < 0.5 < result.estimate.high


def test_a_table_whose_columns_all_tell_is_not_screened():
    random = np.random.default_rng(0)
    y = random.normal(size=200)
    frame = pd.DataFrame(y[:, None] + random.normal(size=(200, 30))).add_prefix("x").assign(y=y)
    assert "screened" not in views_tried(select(frame, families=["kernel"], max_trials=2))
