"""What a model remembers of how it was made, so that `clone(model).fit(X, y)` can make it again with no search."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from automl_core.api import Candidate, ModelFamily, Split, Task, View
from automl_core.api.family import TIME
from automl_core.api.registry import Registry
from automl_core.choice.assemble import Assembler
from automl_core.choice.chooser import Choice, fit_postprocessing
from automl_core.errors import AutoMLError
from automl_core.evaluation.baseline import baseline_spec
from automl_core.evaluation.candidates import scored
from automl_core.evaluation.metrics import make_scorer
from automl_core.evaluation.own_estimators import Cloner
from automl_core.evaluation.plan import Plan, deal
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.specs import FamilySpec
from automl_core.model.decision import Correction, Decision
from automl_core.model.forecaster import Forecaster
from automl_core.model.predictor import Classifier, Regressor
from automl_core.options import Options, plain
from automl_core.parsing.frames import as_frame, find_column
from automl_core.parsing.schema import Schema
from automl_core.parsing.targets import with_column
from automl_core.parsing.text import level_name
from automl_core.table.prepare import Table, prepare_like
from automl_core.table.setup import TableSetup
from automl_core.views.blocks import Blocks

# The calibration, the threshold, the correction and the intervals are fitted again on out-of-fold predictions.
FOLD_COUNT = 4
SUFFICIENT_TEST_ROWS = 5000  # further folds are skipped


@dataclass(frozen=True)
class MemberSpec:
    """A family that is installed goes by its name; any other, as its unfitted view and estimator."""

    weight: float
    family: str
    params: dict[str, Any]
    max_rows: int | None
    correction: Correction
    estimator: Any = None
    view: Any = None
    raw: bool = False

    def make_family_spec(self, label: str, registry: Registry) -> FamilySpec:
        if self.estimator is None:
            return FamilySpec(label, registry.get("family", self.family))
        view = View(label, partial(_clone_view, self.view), self.raw)
        return FamilySpec(label, ModelFamily(self.family, Cloner(self.estimator), view=view), users_own=True)


def _clone_view(view: Any, schema: Schema) -> Any:
    view = clone(view, safe=False)
    return view.set_params(schema=schema) if isinstance(view, Blocks) else view


@dataclass(frozen=True, repr=False)
class RefitSpec(TableSetup):
    names: list[Any]
    """Of the training table's columns but the target, for rows that come as an array."""
    members: list[MemberSpec]
    is_blend: bool
    has_metric: bool
    """False if the metric was a Python object, which no model stores. `decision` and the corrections then stay."""
    decision: Decision
    correction: Correction
    description: str
    forecaster: RefitSpec | None = None

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes, and every clone would copy the schema

    @property
    def predicts_stationary_mean(self) -> bool:
        is_mean = self.options["task"] == "classification" or self.options.get("metric") in (None, "rmse", "r2")
        return self.has_metric and is_mean and self.schema.time is None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Classifier | Regressor:
        table = self._prepare_table(X, y, sample_weight)
        assembler = Assembler(table, self._make_problem(table.task))
        choice = self._fit_choice(assembler)
        model = assembler.model(choice, {member: assembler.of_split(member, None) for _, member in choice.members})
        assembler.describe_rows(model, choice.predict().values)
        if sample_weight is not None:
            model.forget_column(table.weights)
        model.description_ = self.description
        # The new schema replaces the old one, whose categories may name people who are no longer in the table.
        schema = table.task.schema
        members = [replace(member, view=_clone_view(member.view, schema)) for member in self.members]
        spec = replace(self, schema=schema, members=members, positive_index=table.task.positive)
        if self.forecaster:
            later = self.forecaster.fit(X, y, sample_weight)
            model.forecaster_ = Forecaster.from_model(later, table.task.frame)
            spec = replace(spec, forecaster=model.forecaster_.model.blueprint)
        model.blueprint = spec
        return model

    def _prepare_table(self, X: Any, y: Any, sample_weight: Any) -> Table:
        if not hasattr(X, "columns") and np.ndim(X) == 2:
            X = as_frame(X)
            without_weights = [name for name in self.names if name != self.options.get("weights")]
            X = X.set_axis(without_weights if X.shape[1] < len(self.names) else self.names, axis=1)
        frame, target = with_column(X, y, self.target)
        options = dict(self.options)
        if sample_weight is not None:
            frame, options["weights"] = with_column(frame, sample_weight, "sample_weight")
        table = prepare_like(frame, replace(self, target=target, options=options))
        is_reversed = table.task.is_monotone and table.task.positive != self.positive_index
        if is_reversed and any(member.estimator is not None for member in self.members):
            raise AutoMLError("The classes of y sort in another order, which would reverse monotone. Keep their names.")
        return table

    def _make_problem(self, task: Task) -> Problem:
        registry = Registry()
        scorer = make_scorer(self.options.get("metric"), task, registry, self.options.get("threshold"))
        task = replace(task, metric=scorer.metric.name, loss=scorer.metric.loss)
        plan = Plan("refit", "refit", task, _make_splits(task), None)
        specs = [member.make_family_spec(str(index), registry) for index, member in enumerate(self.members)]
        return Problem(plan, scorer, {spec.label: spec for spec in [*specs, baseline_spec(plan, scorer)]})

    def _fit_choice(self, assembler: Assembler) -> Choice:
        problem = assembler.problem
        members = []
        for index, spec in enumerate(self.members):
            candidate = Candidate(spec.family, index, str(index), spec.family, spec.params, max_rows=spec.max_rows)
            predictions = assembler.predict_out_of_fold(candidate)
            if not self.has_metric and not problem.task.is_classification:
                candidate = replace(candidate, correction=spec.correction, predictions=spec.correction(predictions))
            elif not (candidate := scored(problem, candidate, predictions)).ok:  # as AUC is, on folds of one class
                candidate = replace(candidate, predictions=predictions)
            members.append((spec.weight, candidate))
        choice = fit_postprocessing(problem, members, np.arange(len(problem.plan.rows)), self.is_blend)
        if self.has_metric:
            return choice
        is_valid = not self.decision.boost or len(self.decision.boost) == problem.task.n_classes
        decision = replace(self.decision if is_valid else Decision(), positive=problem.task.positive)
        return replace(choice, decision=decision, correction=self.correction)


def _make_splits(task: Task) -> list[Split]:
    """Folds; or under time, forward splits that test the later half, as those of a search do."""
    rows = np.arange(task.n_rows)
    if task.time is not None and (blocks := deal(task, rows, 2 * FOLD_COUNT)).max() > 0:
        tested = np.unique(blocks)[1:][-FOLD_COUNT:]
        return [Split(rows[blocks == block], rows[blocks < block]) for block in tested]
    folds = deal(replace(task, time=None), rows, FOLD_COUNT, stratify=True)
    fold_count = min(folds.max() + 1, FOLD_COUNT * SUFFICIENT_TEST_ROWS // task.n_rows + 1)
    return [Split(rows[folds == fold]) for fold in range(fold_count)]


def make_refit_spec(assembler: Assembler, choice: Choice, model: Classifier | Regressor, options: Options) -> RefitSpec:
    table = assembler.table
    task = assembler.problem.task
    installed = Registry()
    has_metric = plain(options.metric) == options.metric and installed.has("metric", task.metric)
    is_binary = task.classes is not None and task.kind == "binary"
    is_ordered = getattr(task.frame[table.target].dtype, "ordered", False) and task.kind == "multiclass"
    remembered = {
        "task": "classification" if task.is_classification else "regression",
        "metric": options.metric if has_metric else None,
        "positive": task.classes.tolist()[task.positive] if is_binary and task.classes is not None else None,
        "threshold": options.threshold,
        "groups": table.groups,
        "weights": table.weights,
        "keep": [table.target] if find_column(table.target, options.keep) else None,
        "seed": options.seed,
    }
    members = []
    for weight, candidate in choice.members:
        spec = MemberSpec(weight, candidate.family, candidate.params, candidate.max_rows, candidate.correction)
        family = assembler.problem.specs[candidate.label].family
        is_installed = (
            installed.has("family", family.name) and installed.get("family", family.name).build is family.build
        )
        if not is_installed or (task.loss and not has_metric):
            member = assembler.unpack(candidate, assembler.models[candidate][0])
            view = family.view_for(candidate.params).build(task.schema)
            params = {name: value for name, value in candidate.params.items() if name == TIME}
            spec = replace(spec, params=params, estimator=clone(member.estimator), view=view, raw=member.raw)
        members.append(spec)
    return RefitSpec(
        target=table.target,
        options={name: value for name, value in remembered.items() if value is not None},
        schema=task.schema,
        target_column=table.target_column,
        positive_index=task.positive,
        class_order=tuple(map(level_name, task.classes)) if is_ordered and task.classes is not None else (),
        names=list(model.feature_names_in_),
        members=members,
        is_blend=options.choose == "blend",
        has_metric=has_metric,
        decision=choice.decision,
        correction=choice.correction,
        description=model.description_,
        forecaster=model.forecaster_.model.blueprint if model.forecaster_ else None,
    )
