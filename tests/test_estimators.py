import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import table

from automl_core import AutoMLClassifier, AutoMLRegressor

QUICK = {"families": ["linear"], "max_trials": 1, "resampling": {"name": "kfold", "folds": 2}}


NOT_REPEATS = "weights are scaled to a mean of 1, and repeated rows would be split in other ways"
EXPECTED = {f"check_sample_weight_equivalence_on_{form}_data": NOT_REPEATS for form in ("dense", "sparse")}


@parametrize_with_checks(
    [AutoMLClassifier(**QUICK), AutoMLRegressor(**QUICK)], expected_failed_checks=lambda estimator: EXPECTED
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("kind", "estimator"), [("binary", AutoMLClassifier), ("regression", AutoMLRegressor)])
def test_in_a_pipeline_under_cross_validation(kind, estimator):
    frame = table(kind)
    scores = cross_val_score(
        make_pipeline(StandardScaler(), estimator(max_trials=3)), frame[list("abcd")], frame.y, cv=3
    )
    assert scores.min() > 0.45


def test_raw_frames_pass_through():
    frame = table().assign(shade=list("xyz") * 50)
    model = AutoMLClassifier(max_trials=2, ignore=["d"]).fit(frame.drop(columns="y"), frame.y)
    assert model.score(frame.drop(columns="d"), frame.y) > 0.75 and model.estimate_.metric == "log_loss"
