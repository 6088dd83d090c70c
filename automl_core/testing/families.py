"""Checks of a family. They run it as a search would."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np

from automl_core.api import ModelFamily, Range, Split, Task
from automl_core.api.registry import Registry
from automl_core.evaluation.fit import Fit, Fitter, Job
from automl_core.evaluation.folds import view_input
from automl_core.evaluation.growth import Growth
from automl_core.evaluation.metrics import make_scorer
from automl_core.evaluation.packing import PackedModel
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.specs import FamilySpec
from automl_core.model.member import Member
from automl_core.testing.samples import ROWS, TEST_ROWS, assert_same, sample_task

GROWN = 8  # times a family's first size: enough to learn the easy table
MOST_ERROR = 0.8  # of a constant's
LEAST_LEAD = 0.15  # in accuracy, over chance
MAX_CHANCE_GAIN = 0.1  # as a fraction of a constant's loss
# The first is so much smaller that an ensemble grows in several fits; at the second, every row has been left out.
OUT_OF_BAG_SIZES = [2, 25, 30]


def checks_for(family: ModelFamily, kind: str) -> list[Callable[[ModelFamily, str], None]]:
    applies = {
        learns_and_predicts: True,
        runs_across_its_space: True,
        gains_nothing_on_noise: True,
        stages_equal_fresh_fits: family.stages,
        out_of_bag_equals_fresh_fits: family.out_of_bag,
        closed_form_equals_brute_force: kind in family.leave_one_out,
        keeps_a_column_monotone: family.constrain and kind != "multiclass",
    }
    return [check for check, is_declared in applies.items() if is_declared]


class _Trials:
    """Fits of one family on one split of a sample task."""

    def __init__(
        self, family: ModelFamily, task: Task, shortcut: str | None = None, split: Split | None = None
    ) -> None:
        self.family = family
        self.task = task
        self.plan = Plan("check", "check", task, [split or Split(np.arange(ROWS if shortcut else TEST_ROWS))], shortcut)
        self.problem = Problem(
            self.plan, make_scorer(None, task, Registry()), {family.name: FamilySpec(family.name, family)}
        )
        self.first_params = self.problem.complete_params(family.name, dict(family.starts_for(task)[0]))
        self.fitter = Fitter(self.problem)

    def fit(self, params: dict[str, Any] | None = None, sizes: list[int] | None = None) -> Fit:
        family = self.family
        params = self.first_params if params is None else params
        growth = Growth(sizes or [GROWN * family.stages.first]) if family.stages else None
        fit = self.fitter.run(Job(family.name, params, None if self.plan.shortcut else 0, growth=growth))
        assert fit.error is None, f"{family.name} fails with {params}: {fit.error}"
        return fit

    def member(self, fit: Fit, size: int | None = None) -> Member:
        return PackedModel(0, fit.model or b"", size).unpack(self.task.schema, self.family.stages)

    def predict(self, member: Member) -> np.ndarray:
        return member.predict(member.viewed(view_input(self.task, member.raw, np.arange(TEST_ROWS))))


def learns_and_predicts(family: ModelFamily, kind: str) -> None:
    trials = _Trials(pickle.loads(cloudpickle.dumps(family)), sample_task(kind))
    fit = trials.fit()
    y = trials.plan.truth.y
    prediction = fit.predictions[-1]
    if kind == "regression":
        assert prediction.shape == y.shape, "predict must give one value a row"
        assert np.mean((prediction - y) ** 2) < MOST_ERROR * y.var(), "it does not beat a constant on an easy table"
    else:
        n_classes = trials.task.n_classes
        assert prediction.shape == (len(y), n_classes), "predict_proba must give one column a class"
        assert prediction.min() >= 0, "these are no probabilities"
        assert_same(prediction.sum(axis=1), 1, "these are no probabilities")
        right = np.mean(prediction.argmax(axis=1) == y)
        assert right > 1 / n_classes + LEAST_LEAD, f"only {right:.0%} right: are the columns in the order of classes_?"
    assert_same(trials.fit().predictions[-1], prediction, "two fits with one seed differ")
    assert_same(trials.predict(trials.member(fit)), prediction, "the pickled model predicts something else")


def runs_across_its_space(family: ModelFamily, kind: str) -> None:
    trials = _Trials(family, sample_task(kind))
    space = family.space_for(kind)
    ends = {name: [values.low, values.high] if isinstance(values, Range) else values for name, values in space.items()}
    for step in range(max(map(len, ends.values()), default=0)):
        params = {name: values[step % len(values)] for name, values in ends.items()}
        trials.fit(params, [family.stages.first] if family.stages else None)


def stages_equal_fresh_fits(family: ModelFamily, kind: str) -> None:
    assert family.stages
    trials = _Trials(family, sample_task(kind))
    sizes = [family.stages.first * times for times in (1, 2, 5)]
    grown = trials.fit(sizes=sizes)
    unstaged = _Trials(replace(family, stages=None), sample_task(kind))
    fresh = unstaged.fit(trials.first_params | {family.stages.param: sizes[1]}).predictions[0]
    assert_same(grown.predictions[1], fresh, "a stage differs from a model fitted to that size")
    cut = trials.member(grown, sizes[1])
    assert_same(trials.predict(cut), fresh, "a model that was cut differs from one of that size")


def closed_form_equals_brute_force(family: ModelFamily, kind: str) -> None:
    task = sample_task(kind)
    trials = _Trials(family, task, "leave_one_out")
    fit = trials.fit()
    member = trials.member(fit)
    X = member.viewed(task.data)
    for row in range(0, ROWS, ROWS // 8):
        others = np.arange(ROWS) != row
        member.estimator = family.estimator(task, trials.first_params).fit(X[others], task.y[others])
        assert_same(fit.predictions[0][row], member.predict(X[[row]])[0], "the closed form differs from brute force")


def out_of_bag_equals_fresh_fits(family: ModelFamily, kind: str) -> None:
    task = sample_task(kind)
    trials = _Trials(family, task, "out_of_bag")
    grown = trials.fit(sizes=OUT_OF_BAG_SIZES)
    y = task.y.copy()
    y[0] = (y[0] + 1) % task.n_classes if task.is_classification else y[0] + 100 * y.std()
    changed = _Trials(family, replace(task, y=y), "out_of_bag").fit(trials.first_params, OUT_OF_BAG_SIZES)
    assert_same(
        changed.predictions[-1][0], grown.predictions[-1][0], "a row's out-of-bag prediction depends on its target"
    )
    if family.stages:
        size = OUT_OF_BAG_SIZES[1]
        assert_same(
            grown.predictions[1],
            trials.fit(sizes=[size]).predictions[0],
            "an out-of-bag stage differs from a fit of that size",
        )
        member = trials.member(grown, size)
        actual = trials.predict(member)
        fresh = family.estimator(task, trials.first_params | {family.stages.param: size})
        member.estimator = fresh.fit(member.viewed(view_input(task, member.raw, np.arange(ROWS))), task.y)
        assert_same(actual, trials.predict(member), "a model that was cut differs from one of that size")


def gains_nothing_on_noise(family: ModelFamily, kind: str) -> None:
    """On a shuffled target, under each way in which a resampling can fit a family."""
    random = np.random.default_rng(0)
    task = replace(sample_task(kind), y=random.permutation(sample_task(kind).y))
    drawn = random.integers(ROWS, size=ROWS)
    resamplings = {
        "holdout": _Trials(family, task, split=Split(np.arange(ROWS // 2))),
        "bootstrap": _Trials(family, task, split=Split(np.setdiff1d(np.arange(ROWS), drawn), drawn)),
    }
    if kind in family.leave_one_out:
        resamplings["loo"] = _Trials(family, task, "leave_one_out")
    if family.out_of_bag:
        resamplings["oob"] = _Trials(family, task, "out_of_bag")
    constant = np.bincount(task.y) / ROWS if task.is_classification else task.y.mean()
    for name, trials in resamplings.items():
        sizes = OUT_OF_BAG_SIZES if name == "oob" else [family.stages.first] if family.stages else None
        prediction = trials.fit(sizes=sizes).predictions[-1]
        loss, baseline_loss = (
            trials.problem.scorer.guide_losses(trials.plan.truth, values).mean()
            for values in (prediction, np.broadcast_to(constant, prediction.shape))
        )
        assert loss > (1 - MAX_CHANCE_GAIN) * baseline_loss, f"under {name} it beats the baseline on a shuffled target"


def keeps_a_column_monotone(family: ModelFamily, kind: str) -> None:
    task = sample_task(kind, monotone=True)
    trials = _Trials(family, task)
    member = trials.member(trials.fit())
    predictions = []
    for value in np.linspace(-6, 6, 13):  # twice the range of the training rows
        prediction = member.predict(member.viewed(task.schema.transform(task.frame.assign(b=value))))
        predictions.append(prediction if kind == "regression" else prediction[:, 1])
    assert np.diff(predictions, axis=0).max() <= 1e-6, "the prediction rises with a column that it must fall with"
