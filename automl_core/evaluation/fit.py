"""The one unit of work: a candidate on a split. Local workers and Dask run the same function."""

import copy
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline

from automl_core.api import BASELINE, Candidate, Fold, Split, Task, predict_with, widen
from automl_core.api.family import TIME, fit_keyword
from automl_core.errors import describe
from automl_core.evaluation.fitted_complexity import measure_complexity
from automl_core.evaluation.folds import FoldCache, ViewedFold, all_rows, learn_view, sampled
from automl_core.evaluation.growth import Growth
from automl_core.evaluation.out_of_bag import out_of_bag_stages
from automl_core.evaluation.packing import pack
from automl_core.evaluation.problem import Problem
from automl_core.model.member import Member
from automl_core.model.threads import ignore_warnings, isolate_fits

TIMED_ROWS = 200  # enough that a call's overhead does not decide the time to predict, and few enough to cost nothing


@dataclass(frozen=True, eq=False)
class Job:
    """A fit on one of the plan's splits; or, with no split, on all rows or on `rows`."""

    label: str
    params: dict[str, Any]
    split: int | None
    scored: bool = True  # with no split: whether the family's shortcut scores all rows
    growth: Growth | None = None
    max_rows: int | None = None
    rows: Split | None = None
    repeat: int = 0  # each repeat of a job has another seed
    threads: int = 1


def job_for(problem: Problem, candidate: Candidate, split: int | None = None, rows: Split | None = None) -> Job:
    """The job that fits a candidate again, at its chosen size."""
    params = problem.complete_params(candidate.label, dict(candidate.params))
    stages = problem.specs[candidate.label].family.stages
    growth = Growth([params.pop(stages.param)]) if stages else None
    scored = split is None and rows is None and problem.uses_shortcut(candidate.label)
    return Job(candidate.label, params, split, scored, growth, candidate.max_rows, rows)


@dataclass
class Fit:
    """What a job gives back. A model that does not grow has one stage."""

    predictions: list[np.ndarray] = field(default_factory=list)  # by stage
    losses: list[np.ndarray] = field(default_factory=list)  # by stage, the guide loss of each part
    member_scores: list[float] = field(default_factory=list)  # by stage, the mean out-of-bag score of a member
    plateaued: bool = False
    out_of_time: bool = False
    grew: bool = False
    model: bytes | None = None
    model_bytes: float = np.nan
    seconds_a_row: float = np.nan  # to predict, at the last stage
    complexity: list[float] | None = None
    weighted: bool = True
    seconds: float = 0.0
    learner_seconds: float = 0.0
    error: str | None = None


class Fitter:
    """Runs the jobs of one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._folds = FoldCache()

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, (self.problem.for_workers(),)

    def run(self, job: Job) -> Fit:
        """Never raises: a fault in a family costs only its own trial."""
        start = time.perf_counter()
        try:
            with (
                ignore_warnings(),
                np.errstate(all="ignore"),
                isolate_fits(),
                _with_threads(job.threads),
                config_context(**self.problem.scikit_learn_settings),
            ):
                fit = self._fit(job, start)
        except (Exception, SystemExit) as error:
            fit = Fit(error=describe(error))
        fit.seconds = time.perf_counter() - start
        return fit

    def _fit(self, job: Job, start: float) -> Fit:
        task = self.problem.task
        spec = self.problem.specs[job.label]
        view = spec.family.view_for(job.params)
        key, viewed = self._viewed(job)
        # Someone else's estimator may write to what it is given.
        fold = copy.deepcopy(viewed.fold) if spec.users_own else viewed.fold
        if task.is_classification and not np.ptp(fold.y):  # most classifiers refuse one class, and there is one answer
            spec = self.problem.specs[BASELINE]
            job = replace(job, label=BASELINE, params={}, growth=None)

        # A parameter such as class_weight names classes, and a model of all rows is handed to the user.
        names_classes = any(isinstance(value, dict) for value in job.params.values())
        for labels in _label_forms(task, fold.y, spec.users_own or names_classes or job.split is None):
            estimator = spec.family.estimator(replace(task, seed=(task.seed + job.repeat) % 2**31), job.params)
            # The code of each of the estimator's classes. It sorts the labels, which an ordered target does not.
            seen = fold.y[np.unique(labels, return_index=True)[1]] if task.is_classification else None
            if task.is_monotone and spec.family.constrain:
                sign = -1 if seen is not None and seen[0] > seen[-1] else 1
                spec.family.constrain(estimator, sign * viewed.transformer.monotone_)
            try:
                fit = self._grow(job, estimator, replace(viewed, fold=replace(fold, y=labels)), seen, start)
                break
            except ValueError:
                if labels is fold.y:
                    raise
        fit.weighted = fit_keyword(estimator, "sample_weight") is not None

        member = Member(viewed.transformer, key, view.raw, estimator, seen, task.n_classes, level=viewed.level)
        member.transform_output = get_config()["transform_output"]
        if job.split is None or job.split in self.problem.plan.kept:
            fit.model, fit.model_bytes = pack(member)
        if job.scored and job.split in (None, self.problem.plan.kept[0]):
            self._measure_serving(job, member, fold, fit)
            fit.complexity = None if fit.grew else measure_complexity(estimator)
        return fit

    def _viewed(self, job: Job) -> tuple[tuple[Any, ...], ViewedFold]:
        task = self.problem.task
        view = self.problem.specs[job.label].family.view_for(job.params)
        blind = job.rows is None and self.problem.uses_shortcut(job.label)
        treatment = job.params.get(TIME)
        key = (view.name, job.split, job.max_rows, blind, treatment)

        def learn() -> ViewedFold:
            split = job.rows or (all_rows(task) if job.split is None else self.problem.plan.splits[job.split])
            return learn_view(task, view, sampled(task, split, job.split or 0, job.max_rows), blind, treatment)

        return key, learn() if job.rows else self._folds.get(key, learn)

    def _stages(
        self, job: Job, estimator: Any, fold: Fold, seen: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, float | None]]:
        """Each stage's prediction, and out of bag its members' mean score."""
        plan = self.problem.plan
        family = self.problem.specs[job.label].family
        shortcut = job.scored and job.split is None

        def align(output: Any) -> np.ndarray:
            return widen(np.asarray(output, dtype=float), seen, plan.task.n_classes)

        if shortcut and plan.task.kind in family.leave_one_out:
            yield align(family.leave_one_out[plan.task.kind](estimator, fold)), None
        elif shortcut:
            assert family.out_of_bag
            sizes = job.growth.sizes if job.growth else [estimator.n_estimators]
            members = ((rows, align(output)) for rows, output in family.out_of_bag(estimator, fold, sizes))
            yield from out_of_bag_stages(members, sizes, plan.truth, self.problem.scorer)
        elif job.growth and family.stages:
            for prediction in family.stages.grow(estimator, fold, job.growth.sizes):
                yield align(prediction), None
        else:
            fold.fit(estimator)
            if plan.task.is_classification and not hasattr(estimator, "classes_"):  # it would pass for a regressor
                (estimator[-1] if isinstance(estimator, Pipeline) else estimator).classes_ = np.unique(fold.y)
            yield align(predict_with(estimator, fold.X_test)), None

    def _grow(self, job: Job, estimator: Any, viewed: ViewedFold, seen: np.ndarray | None, start: float) -> Fit:
        plan = self.problem.plan
        growth = job.growth
        fit = Fit(grew=growth is not None)
        learning = time.perf_counter()
        for prediction, member_score in self._stages(job, estimator, viewed.fold, seen):
            prediction = viewed.restored(prediction)
            if not np.isfinite(prediction).all():
                raise FloatingPointError("the predictions are not all finite")
            fit.predictions.append(prediction)
            if member_score is not None:
                fit.member_scores.append(member_score)
            if job.scored:
                fit.losses.append(plan.part_guides(self.problem.scorer, prediction, plan.span(job.split)))
            if growth and growth.stopping:
                fit.plateaued = growth.stopping.should_stop(growth.sizes, np.sum(fit.losses, axis=1), len(prediction))
            if growth and not fit.plateaued:
                fit.out_of_time = growth.out_of_time(
                    len(fit.predictions), learning - start, time.perf_counter() - learning
                )
            if fit.plateaued or fit.out_of_time:
                break
        fit.learner_seconds = time.perf_counter() - learning
        return fit

    def _measure_serving(self, job: Job, member: Member, fold: Fold, fit: Fit) -> None:
        stages = self.problem.specs[job.label].family.stages
        if stages and job.growth and not stages.additive:  # it may hold every stage until it is cut
            stages.cut(member.estimator, job.growth.sizes[len(fit.predictions) - 1])
            _, fit.model_bytes = pack(member)
        rows = fold.X[:TIMED_ROWS]
        start = time.perf_counter()
        count = len(predict_with(member.estimator, rows))
        fit.seconds_a_row = (time.perf_counter() - start) / count


def _with_threads(threads: int) -> AbstractContextManager[Any]:
    """joblib's setting is how an estimator whose `n_jobs` is None learns that cores are free."""
    return parallel_config("threading", n_jobs=threads) if threads > 1 else nullcontext()


def _label_forms(task: Task, y: np.ndarray, users_labels: bool) -> list[np.ndarray]:
    """The user's own labels where they matter and scikit-learn takes them; then codes, which every classifier takes."""
    classes = task.classes
    if not users_labels or classes is None:
        return [y]
    of_one_type = classes.dtype.kind in "ibf" or all(isinstance(label, str) for label in classes)
    return [classes[y], y] if of_one_type else [y]
