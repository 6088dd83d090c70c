"""All that a fit needs: the task with its splits, the metric, and the families. It goes to each worker once."""

from dataclasses import dataclass, field, replace
from typing import Any

from sklearn import get_config

from automl_core.api import BASELINE, Task
from automl_core.api.registry import Registry
from automl_core.errors import AutoMLError
from automl_core.evaluation.baseline import NAIVE, NO_COLUMNS, baseline_spec, naive_spec
from automl_core.evaluation.metrics import make_scorer
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.scoring import Scorer
from automl_core.evaluation.specs import FamilySpec, make_specs
from automl_core.evaluation.splits import make_plan
from automl_core.evaluation.time_treatments import offered
from automl_core.options import Options


def _scikit_learn_settings() -> dict[str, Any]:
    # Weights go to an estimator by keyword, which routing would refuse.
    return get_config() | {"enable_metadata_routing": False}


@dataclass(frozen=True, eq=False)
class Problem:
    plan: Plan
    scorer: Scorer
    specs: dict[str, FamilySpec]
    scikit_learn_settings: dict[str, Any] = field(default_factory=_scikit_learn_settings)

    @property
    def task(self) -> Task:
        return self.plan.task

    @property
    def searched_specs(self) -> list[FamilySpec]:
        return [spec for spec in self.specs.values() if spec.family.view.name != NO_COLUMNS.name]

    @property
    def corrects(self) -> bool:
        """Whether a regression's metric may want another prediction than the mean."""
        metric = self.scorer.metric
        return not self.task.is_classification and (metric.loss is not None or not metric.trusts_guide)

    def uses_shortcut(self, label: str) -> bool:
        """Whether one fit on all rows scores the family. Its view then never reads the target."""
        if self.plan.shortcut == "leave_one_out":
            # A closed form is that of plain squared error, with no constraint.
            is_plain = label == BASELINE or not (self.task.is_monotone or self.trains_on_loss(label))
            return is_plain and self.task.kind in self.specs[label].family.leave_one_out
        return self.plan.shortcut == "out_of_bag"

    def complete_params(self, label: str, params: dict[str, Any]) -> dict[str, Any]:
        """With the defaults that the resampling needs, so that a candidate records them and a refit repeats them."""
        defaults = self.specs[label].family.out_of_bag_params if self.plan.shortcut == "out_of_bag" else None
        return {**(defaults or {}), **params}

    def trains_on_loss(self, label: str) -> bool:
        return self.task.loss is not None and self.specs[label].family.trains_on(self.task.loss)

    def splits_of(self, label: str) -> list[int | None]:
        """The fits that score one candidate. None is a single fit on all rows."""
        return [None] if self.uses_shortcut(label) else list(range(len(self.plan.splits)))

    def for_workers(self) -> Problem:
        """Without the user's frame, unless a view reads it."""
        families = [spec.family for spec in self.specs.values()]
        if any(view.raw for family in families for view in (family.view, *family.other_views)):
            return self
        task = replace(self.task, frame=self.task.frame.iloc[:0, :0])
        return replace(self, plan=replace(self.plan, task=task))


def make_problem(task: Task, options: Options, registry: Registry, resampling: Any) -> Problem:
    """Resolve the metric, the splits and the families. Whatever cannot work is refused here, before any fit.

    `resampling` serves where the options name none. It may be the `Plan` of an earlier run, whose splits then stay.
    """
    scorer = make_scorer(options.metric, task, registry, options.threshold)
    task = replace(task, metric=scorer.metric.name, loss=scorer.metric.loss)
    if isinstance(resampling, Plan):
        plan = replace(resampling, task=task)
    else:
        plan = make_plan(resampling if options.resampling is None else options.resampling, task, scorer, registry)
    specs = make_specs(options.families, plan, registry)
    named = sum(spec.named for spec in specs)
    if options.max_trials and options.max_trials < named:
        raise AutoMLError(f"max_trials={options.max_trials} cannot try all {named} families. Raise it, or name fewer.")
    specs.append(baseline_spec(plan, scorer))
    if offered(task) and all(spec.label != NAIVE for spec in specs):
        specs.append(naive_spec())
    return Problem(plan, scorer, {spec.label: spec for spec in specs})
