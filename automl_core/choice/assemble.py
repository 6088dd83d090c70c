"""Turning a choice into a fitted model, from split models or from models of all rows."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl_core.api import Candidate, Split
from automl_core.api.family import TIME
from automl_core.choice.chooser import Choice
from automl_core.errors import AutoMLError
from automl_core.evaluation.fit import Fit, Fitter, Job, job_for
from automl_core.evaluation.packing import PackedModel
from automl_core.evaluation.plan import deal
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.time_treatments import UNTREATED
from automl_core.model.insight.horizon import Horizon
from automl_core.model.insight.profile import Profile
from automl_core.model.insight.spread import Spread
from automl_core.model.member import Member
from automl_core.model.predictor import Classifier, Regressor
from automl_core.table.prepare import Table

# Where members were not refitted, about this many split models are shared among them by weight: a light one gains next
# to nothing from more. Each gets two at least, since any two saw every row.
SPLIT_MODELS = 20
FEWEST_SPLIT_MODELS = 2
SPARE_FOLDS = 4  # leave-one-out and out-of-bag have no split to spare, so one of so many folds is held out
MIN_EXPECTED_NEGATIVES = 3.0  # chance gives none where so many are expected once in 20

Models = dict[Candidate, list[PackedModel]]


@dataclass(eq=False)
class Assembler:
    """Holds the fitted models of candidates, and fits those that it lacks in this process."""

    table: Table
    problem: Problem
    models: Models = field(default_factory=dict)
    around_fits: Callable[[], AbstractContextManager[Any]] = nullcontext

    def run(self, job: Job) -> Fit:
        with self.around_fits():
            return Fitter(self.problem).run(job)

    def _fit(self, candidate: Candidate, split: int | None = None, rows: Split | None = None) -> PackedModel:
        fit = self._run_checked(candidate, job_for(self.problem, candidate, split, rows))
        assert fit.model is not None
        return PackedModel(split, fit.model)

    def _run_checked(self, candidate: Candidate, job: Job) -> Fit:
        fit = self.run(job)
        if fit.error:
            raise AutoMLError(f"{candidate.candidate} could not be fitted again ({fit.error}). Choose another.")
        return fit

    def predict_out_of_fold(self, candidate: Candidate) -> np.ndarray:
        """For the plan's scored rows, before any correction."""
        jobs = [job_for(self.problem, candidate, rows=split) for split in self.problem.plan.splits]
        return np.concatenate([self._run_checked(candidate, job).predictions[-1] for job in jobs])

    def held(self, candidate: Candidate, split: int | None) -> list[PackedModel]:
        return [model for model in self.models.get(candidate, []) if model.split == split]

    def of_split(self, candidate: Candidate, split: int | None) -> list[PackedModel]:
        """The candidate's models of that split, or with None of all rows. One is fitted if there is none."""
        if not self.held(candidate, split):
            self.models.setdefault(candidate, []).append(self._fit(candidate, split))
        return self.held(candidate, split)

    def unpack(self, candidate: Candidate, model: PackedModel) -> Member:
        member = model.unpack(self.problem.task.schema, self.problem.specs[candidate.label].family.stages)
        return replace(member, correction=candidate.correction)

    def whole_member(self, candidate: Candidate) -> Member:
        """Fitted on all rows."""
        return self.unpack(candidate, self.of_split(candidate, None)[0])

    def final_model(self, choice: Choice, replayed: np.ndarray, is_blend: bool) -> Classifier | Regressor:
        """From models of all rows. For a member that has none, its split models stand in."""
        chosen: Models = {}
        for weight, candidate in choice.members:
            of_splits = [model for model in self.models.get(candidate, []) if model.split is not None]
            if self.held(candidate, None) or not of_splits:
                refits = self.of_split(candidate, None)
                chosen[candidate] = refits if is_blend else refits[:1]
                continue
            count = min(max(round(weight * SPLIT_MODELS), FEWEST_SPLIT_MODELS), len(of_splits))
            start = sum(map(len, chosen.values()))  # where the last member stopped, so that all splits count
            chosen[candidate] = [of_splits[(start + step) % len(of_splits)] for step in range(count)]
        model = self.model(choice, chosen)
        self.describe_rows(model, replayed)
        return model

    def held_out_models(self, choice: Choice) -> Iterator[tuple[Classifier | Regressor, np.ndarray]]:
        """The chosen members as each kept split trained them, with that split's test rows."""
        plan = self.problem.plan
        candidates = [candidate for _, candidate in choice.members]
        if plan.pooled:
            spare = Split(np.flatnonzero(deal(plan.task, np.arange(plan.task.n_rows), SPARE_FOLDS, stratify=True) == 0))
            yield self.model(choice, {c: [self._fit(c, rows=spare)] for c in candidates}), spare.test
            return
        for split in plan.kept:
            yield self.model(choice, {c: self.of_split(c, split) for c in candidates}), plan.splits[split].test

    def model(self, choice: Choice, models: Models) -> Classifier | Regressor:
        """All that predicting needs."""
        task = self.problem.task
        model: Classifier | Regressor
        if task.classes is None:
            model = Regressor()
            model.correction_ = choice.correction
            model.floor_ = self.problem.scorer.floor
        else:
            model = Classifier()
            model.classes_ = task.classes
            model.calibration_ = choice.calibration
            model.decision_ = choice.decision
        model.members_ = self._members(choice, models)
        reads_time = any(candidate.params.get(TIME, UNTREATED) != UNTREATED for _, candidate in choice.members)
        model.schema_ = task.schema if reads_time else task.schema.without_time()
        model.raw_columns_ = task.raw_columns
        names = [name for name in task.frame.columns if name != self.table.target]
        model.feature_names_in_ = np.fromiter(names, object, len(names))
        model.n_features_in_ = len(names)
        model.target_ = self.table.target
        model.description_ = str(choice)
        return model

    def _members(self, choice: Choice, models: Models) -> list[tuple[float, Member]]:
        members = []
        views: dict[object, object] = {}
        for weight, candidate in choice.members:
            for packed in models[candidate]:
                member = self.unpack(candidate, packed)
                member.view = views.setdefault(member.view_key, member.view)
                members.append((weight / len(models[candidate]), member))
        return members

    def describe_rows(self, model: Classifier | Regressor, predictions: np.ndarray) -> None:
        """Give the model what intervals, drift and explanations need. `predictions` are out of fold."""
        plan = self.problem.plan
        task = plan.task
        raw = list(task.raw_columns.dtypes) if model.reads_raw else ()
        model.profile_ = Profile.of(task.schema, task.data, task.frame, raw=raw, time=self.table.time)
        model.mean_prediction_ = predictions.mean(axis=0)
        if isinstance(model, Regressor):
            rows, once = np.unique(plan.rows, return_index=True)  # repeats add no new rows
            truth = plan.truth[once]
            values = self.problem.scorer.answers(predictions[once])
            if self.problem.scorer.metric.least_target < 0 and not _shows_bound_at_zero(truth.y, values):
                model.floor_ = -np.inf
            model.spread_ = Spread.fit(task.data[rows], values, truth.y, truth.weights, plan.part_of[once])
            if task.time is not None and task.data.time is not None:
                ends = np.array([np.nanmax(task.data.time[split.training_rows(task.n_rows)]) for split in plan.splits])
                horizons = task.data.time[rows] - ends[plan.split_of[once]]
                model.horizon_ = Horizon.fit(task.data.time, horizons, np.abs(truth.y - values))


def _shows_bound_at_zero(y: np.ndarray, predictions: np.ndarray) -> bool:
    """Whether clipping helped an out-of-fold prediction, or the usual errors would have made targets negative."""
    expected_negatives = np.searchsorted(np.sort(y - predictions), -predictions).sum() / len(y)
    return bool(predictions.min() <= 0 or expected_negatives >= MIN_EXPECTED_NEGATIVES)
