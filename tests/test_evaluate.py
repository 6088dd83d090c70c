import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support import select, table

from automl_core import AutoMLError, load_result
from automl_core.analysis.evaluate import evaluate_model
from automl_core.api import Observer
from automl_core.persistence.store import write_folder
from automl_plugins.tracking import Tracker

QUICK = {"families": {"linear": {"alpha": 1.0}}, "resampling": {"name": "kfold", "folds": 3}}


@pytest.fixture(scope="module")
def binary():
    return select(table(), metric={"name": "cost", "false_negative": 5}, **QUICK)


@pytest.fixture(scope="module")
def regression():
    return select(table("regression"), **QUICK)


def test_a_bare_model_and_a_reopened_result_score_as_the_result_does(binary, tmp_path):
    test = table(seed=1)
    scores = binary.evaluate(test)
    wrong = binary.model.predict(test) != test.y
    assert scores.index[0] == "cost" and scores.value.iloc[0] == pytest.approx(
        np.mean(wrong * np.where(test.y == "yes", 5, 1))
    )
    write_folder(tmp_path, binary.files())
    pd.testing.assert_frame_equal(evaluate_model(binary.model, test), scores)
    pd.testing.assert_frame_equal(load_result(tmp_path).evaluate(test), scores)


def test_by_gives_the_plain_frame_for_each_value_and_for_gaps(binary):
    test = table(seed=1).assign(region=["south"] * 80 + ["north"] * 47 + [None] * 10 + [""] * 10 + ["isle"] * 3)
    test.loc[test.region == "isle", "y"] = "no"
    scores = binary.evaluate(test, ["accuracy", "recall"], by="region")
    assert scores.index.names == ["region", "metric"] and scores.rows.tolist()[::2] == [3, 47, 80, 20]
    north = binary.evaluate(test[test.region == "north"], ["accuracy", "recall"])
    pd.testing.assert_frame_equal(scores.loc["north"].drop(columns="rows"), north)
    assert scores.index[-1][0] != scores.index[-1][0]
    isle = scores.loc["isle"]
    assert isle.value.isna().tolist() == [False, True] and isle[["low", "high"]].isna().all(axis=None)
    with pytest.raises(AutoMLError, match="Did you mean 'region'"):
        binary.evaluate(test, by="regoin")


def test_the_difference_is_paired(regression):
    test = table("regression", seed=1)
    other = select(table("regression"), **QUICK | {"families": {"linear": {"alpha": 30.0}}})
    row = regression.evaluate(test, "mae", against=other.save("other")).loc["mae"]
    gains = abs(regression.model.predict(test) - test.y) - abs(other.model.predict(test) - test.y)
    assert row.difference == pytest.approx(gains.mean()) == pytest.approx(row.value - row.against)
    assert row.difference_high - row.difference_low == pytest.approx(2 * 1.976 * gains.sem(), rel=0.1)
    assert regression.evaluate(test, "mae", against=other).loc["mae"].equals(row)


def test_against_any_classifier_but_not_another_task(binary, regression):
    test = table(seed=1)
    other = LogisticRegression(alpha=100).fit(test[["b", "a"]], test.y)
    scores = binary.evaluate(test, "log_loss", against=other)
    assert scores.against.iloc[0] == pytest.approx(metrics.log_loss(test.y, other.predict_proba(test[["b", "a"]])))
    with pytest.raises(AutoMLError, match="same task"):
        binary.evaluate(test, against=regression)


def test_classes_that_training_lacked_score_as_in_scikit_learn():
    result = select(table("multiclass"), **QUICK)
    test = table("multiclass", seed=1)
    test.loc[:29, "y"] = np.repeat([7, 8, 9], 10)
    with pytest.warns(UserWarning, match="never saw the class"):
        scores = result.evaluate(test).value
    predicted = result.model.predict(test)
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(test.y, predicted))
    assert scores["f1"] == pytest.approx(metrics.f1_score(test.y, predicted, average="macro"))
    assert scores["mcc"] == pytest.approx(metrics.matthews_corrcoef(test.y, predicted))


@pytest.mark.parametrize("time", [{"time": "day"}, {}], ids=["named", "inferred"])
def test_blocks_follow_the_time_column_and_not_the_order_of_rows(time):
    frame = table("regression", rows=900).assign(day=pd.date_range("2020-01-01", periods=900))
    frame["y"] += np.random.default_rng(0).normal(size=900).cumsum()
    result = select(frame[:500], families=QUICK["families"], **time)
    later = frame[500:]
    shuffled = later.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(evaluate_model(result.model, shuffled, "mae"), result.evaluate(later, "mae"))


def test_targets_and_weights_are_read_as_in_training():
    frame = table("regression").assign(w=np.tile([1.0, 3.0, 0.0], 50))
    written = frame.assign(y=[f"{y:.6f} kg" for y in frame.y.where(frame.w > 0, -9999)])
    result = select(written, weights="w", metric="rmsle", **QUICK)
    expected = metrics.mean_absolute_error(frame.y, result.model.predict(frame), sample_weight=frame.w)
    assert result.evaluate(written).value["mae"] == pytest.approx(expected)
    assert evaluate_model(result.model, written).value["mae"] == pytest.approx(expected)
    assert "rmsle" not in result.evaluate(frame.assign(y=-frame.y)).index


class Store(Observer):
    stores_runs = True

    def __init__(self):
        self.heard = []

    def finished(self, outcome):
        self.run_id = "1"

    def reopened(self, run_id):
        self.heard.append(f"reopened {run_id}")

    def evaluated(self, outcome, scores):
        self.heard.append(scores.index[0])


def test_scores_are_logged_with_the_run_if_there_is_one(regression, monkeypatch):
    monkeypatch.setattr(Tracker, "stores_runs", False)
    frame = table("regression")
    store = Store()
    options = QUICK | {"plugins": [store], "run_dir": "run"}
    result = select(frame, **options)
    result.evaluate(frame, "r2")
    result.evaluate(frame, "mae", log=True)
    select(frame, **options).evaluate(frame, log=True)
    assert store.heard == ["mae", "reopened 1", "rmse"]
    with pytest.raises(AutoMLError, match=r"result.log\(\)"):
        regression.evaluate(frame, log=True)


def test_by_refuses_what_is_not_a_column_of_single_values(regression):
    test = table("regression", seed=1).assign(tags=[["a"], ["a", "b"]] * 75)
    with pytest.raises(AutoMLError, match="'tags' holds lists"):
        regression.evaluate(test, by="tags")
    with pytest.raises(AutoMLError, match="one column's name, not a Series"):
        regression.evaluate(test, by=pd.qcut(test.a, 2))


@pytest.mark.parametrize("by", ["y", "is_first_class"])
def test_evaluate_by_averages_over_present_classes(by):
    result = select(table("multiclass"), **QUICK)
    test = table("multiclass", seed=1).assign(is_first_class=lambda frame: frame.y == 0)
    scores = result.evaluate(test, ["recall", "precision", "f1", "mcc", "roc_auc"], by=by).value
    for value, rows in test.groupby(by):
        present = rows.y.unique()
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            rows.y, result.model.predict(rows), labels=present, average="macro"
        )
        actual = scores.xs(value)
        expected = [recall, precision, f1] if len(present) > 1 else [recall, np.nan, np.nan]
        assert actual[["recall", "precision", "f1"]].tolist() == pytest.approx(expected, nan_ok=True)
        assert actual[["mcc", "roc_auc"]].isna().tolist() == [len(present) == 1] * 2
