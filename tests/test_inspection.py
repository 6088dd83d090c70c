"""The figures behind the report: repeatable, and equal to independent answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from support import SHARED, select, table

from automl_core import AutoMLError, load_result
from automl_core.analysis import variants
from automl_core.choice.assemble import Assembler
from automl_core.persistence.store import write_folder

LINEAR = {"linear": {"alpha": 1.0}}
FOLDS = {"name": "kfold", "folds": 3}


def assert_inspections_equal(actual, expected):
    pd.testing.assert_frame_equal(actual.importance, expected.importance)
    pd.testing.assert_frame_equal(actual.subgroups, expected.subgroups)
    assert [effect.outputs.tolist() for effect in actual.effects] == [
        effect.outputs.tolist() for effect in expected.effects
    ]
    assert (actual.tree, actual.coefficients) == (expected.tree, expected.coefficients)


def test_inspect_ignores_measured_times_and_cached_models(tmp_path):
    frame = table("regression", rows=3000)
    options = {"families": LINEAR | {"tree": {"max_depth": 6}}, "resampling": FOLDS}
    result = select(frame, **options)
    expected = result.inspect(seconds=0.05)

    # The reopened result holds no split model, and its timings are those of a very slow machine.
    write_folder(tmp_path / "out", result.files())
    reopened = load_result(tmp_path / "out", frame)
    reopened._inspection = None
    for candidate in [*reopened.outcome.candidates, *(member for _, member in reopened.members)]:
        vars(candidate).update(fit_seconds=1e4, predict_seconds=1e4)
    assert_inspections_equal(reopened.inspect(seconds=0.05), expected)
    assert_inspections_equal(select(frame, run_dir="run", **options).inspect(), result.inspect(seconds=1.5))


def test_inspect_uses_more_rows_for_more_seconds():
    result = select(table("regression", rows=20_000), families=LINEAR, resampling="holdout")
    rough, fine = (result.inspect(seconds).importance.eval("high - low")[0] for seconds in (0.001, np.inf))
    assert fine < rough / 3


@pytest.mark.parametrize("seconds", [-1, np.nan, "10"])
def test_inspect_rejects_invalid_seconds(seconds):
    with pytest.raises(AutoMLError, match=f"seconds={seconds!r}"):
        select(table(rows=40), families=LINEAR, resampling=FOLDS).inspect(seconds)


def test_importance_fits_members_on_all_training_rows(monkeypatch):
    families = {"bagging": {"n_estimators": 20, "estimator__max_depth": 3}}
    result = select(table("regression", rows=3000), families=families, resampling="oob")
    jobs = []
    run = Assembler.run
    monkeypatch.setattr(Assembler, "run", lambda assembler, job: jobs.append(job) or run(assembler, job))
    assert result.inspect(seconds=0.001).importance.column[0] == "a"
    assert [job.max_rows for job in jobs] == [None]


def test_predict_variants_is_independent_of_batch_size(monkeypatch):
    frame = table("regression")
    model = select(frame, families=LINEAR, resampling=FOLDS).model
    rows = np.arange(20)
    monkeypatch.setattr(variants, "MAX_CELLS_PER_CALL", 200)
    actual = variants.predict_variants(model, frame, rows, [(name, rows + 50) for name in "abc"])
    expected = [model.predict(frame[:20].assign(**{name: frame[name][50:70].to_numpy()})) for name in "abc"]
    np.testing.assert_allclose(actual, expected)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared tables")
def test_importance_matches_scikit_learn_on_adult():
    adult = pd.read_csv(SHARED / "suite" / "adult.csv.gz")
    train, test = adult[:24_000], adult[24_000:30_000]
    families = {"lightgbm": {"n_estimators": 100, "learning_rate": 0.1}}
    result = select(train, "income", families=families, resampling=FOLDS, max_trials=1)
    split_model, _ = next(result._assembler.held_out_models(result._choice))
    X = test.drop(columns="income")
    reference = permutation_importance(split_model, X, test.income, scoring="neg_log_loss", n_repeats=1, random_state=0)
    expected = pd.Series(reference.importances_mean, X.columns)
    actual = result.importance.set_index("column").importance
    assert actual["capital-gain"] == pytest.approx(expected["capital-gain"], rel=0.2)
    assert (actual - expected).abs().max() < 0.04
