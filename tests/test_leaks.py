import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from support import select, table

from automl_core import AutoMLError
from automl_core.api import ModelFamily, View
from automl_core.evaluation.growth import choose_stages
from automl_core.options import Options
from automl_core.table.prepare import prepare
from automl_core.views import NATIVE
from automl_core.views.blocks import Supervision


def spy(column, forward=False):
    """Predicts 1 for a row whose `column` was in training (or is not later than training), and 0 otherwise."""

    class Spy(RegressorMixin, BaseEstimator):
        def fit(self, X, y=None):
            self.seen_ = X[column].to_numpy()
            return self

        def predict(self, X):
            return (X[column] <= self.seen_.max() if forward else X[column].isin(self.seen_)).to_numpy(float)

    return make_pipeline(Spy())


def spied(frame, watcher, **options):
    return select(frame, families={"spy": watcher}, **options).predictions("spy").prediction


@pytest.mark.parametrize("resampling", ["kfold", "holdout", "loo", "bootstrap", "time_series", KFold(3)])
def test_a_spy_estimator_never_sees_a_validation_row(resampling):
    assert not spied(table("regression", rows=40), spy("a"), resampling=resampling).any()


def test_a_spy_view_never_sees_a_validation_row():
    class SpyView:
        def fit_transform(self, X, y):
            self.seen = set(X.a)
            return X.to_numpy()

        def transform(self, X):
            assert not self.seen & set(X.a)
            return X.to_numpy()

    family = ModelFamily("viewed", lambda task: Ridge(), view=View("spy", lambda schema: SpyView(), raw=True))
    assert select(table("regression"), families=["viewed"], plugins=[family]).best.label == "viewed"


@pytest.mark.parametrize("resampling", [None, "kfold", "holdout", "bootstrap"])
def test_groups_stay_on_one_side(resampling):
    frame = table("regression").assign(g=np.arange(150) % 12)
    assert not spied(frame.assign(twin=frame.g), spy("twin"), groups="g", resampling=resampling).any()


@pytest.mark.parametrize("groups", [None, "g"])
@pytest.mark.parametrize("resampling", [None, "holdout"])
def test_time_goes_forward_and_divides_no_timestamp(resampling, groups):
    day = np.random.default_rng(0).integers(30, size=150)
    frame = table("regression").assign(
        t=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), day=day, g=np.arange(150) % 9
    )
    assert not spied(frame, spy("day", forward=True), time="t", resampling=resampling, groups=groups).any()
    assert (
        not groups
        or not spied(frame.assign(twin=frame.g), spy("twin"), time="t", resampling=resampling, groups="g").any()
    )


def test_time_leaves_its_calendar_parts_alone():
    frame = table("regression").assign(year=2000 + np.arange(150) // 12, month=np.arange(150) % 12)
    result = select(frame, time=["year", "month"], families={"linear": {"time": "calendar"}})
    assert result.choose("linear").model.columns_ == [*"abcd", "month"]


def test_a_splitter_that_divides_a_group_is_refused():
    with pytest.raises(AutoMLError, match="group on both sides"), pytest.warns(UserWarning):
        select(table().assign(g=np.arange(150) % 7), groups="g", resampling=KFold(3))


@pytest.mark.parametrize("forward", [False, True])
def test_a_rows_target_encoding_ignores_its_own_fold(forward):
    frame = table("regression", rows=400).assign(level=[f"v{i % 50}" for i in range(400)])
    task, folds = prepare(frame, "y", Options.parse({})).task, np.arange(400) // 100

    def encoded(y):
        return NATIVE.build(task.schema).fit_transform(task.data, y, Supervision(y[:, None], ["mean"], folds, forward))

    changed = np.abs(encoded(task.y) - encoded(task.y + 9 * (np.arange(400) == 150))).max(axis=1) > 1e-4
    assert set(folds[changed]) == ({2, 3} if forward else {0, 2, 3})


def test_a_parts_stage_is_chosen_by_the_other_parts():
    first = [np.array([9.0, 0]), np.array([1.0, 0]), np.array([5.0, 0])]
    second = [np.array([0, 1.0]), np.array([0, 2.0])]
    chosen = choose_stages([first, second], lambda losses: np.ones(2))
    assert chosen.overall == 1 and chosen.by_part.tolist() == [0, 1]
