"""Reading the `families` option: what is fixed and what is searched under each label."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from automl_core.api import BASELINE, ModelFamily, Range, Task
from automl_core.api.family import TIME, VIEW
from automl_core.api.registry import Registry
from automl_core.api.signatures import parameters_of
from automl_core.errors import AutoMLError, describe, listed, unknown
from automl_core.evaluation.own_estimators import family_of, is_estimator
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.time_treatments import offered

DEFAULT_SET = ("default", None)
MOST_STEPS = 1000  # in a range with a step
READABLE_COMPLEXITY = 25  # families up to here are quick, so they go first and there is soon a model
RANGE_KEYS = ("low", "high", "log", "step")

Dimension = Range | list[Any]


@dataclass(frozen=True)
class FamilySpec:
    """A family under one label, with what the user fixed or asked to search."""

    label: str
    family: ModelFamily
    fixed: dict[str, Any] = field(default_factory=dict)
    searched: dict[str, Dimension] = field(default_factory=dict)
    tune: bool = True  # whether the family's own space is searched too
    named: bool = True  # False in the default set
    sizes: Range | list[int] | None = None  # of a staged family: one is chosen in a range, or each listed one is a row
    users_own: bool = False  # the user's estimator, which may refer to classes by their labels

    def _is_free(self, name: str, task: Task) -> bool:
        """Whether a parameter of the family's space matters here, and the user left it alone under all its names."""
        aliased = {self.family.aliases.get(given) for given in (*self.fixed, *self.searched)}
        return name not in {*self.fixed, *aliased, *self.family.unused(task)}

    def space(self, task: Task) -> dict[str, Dimension]:
        own = dict(self.family.space_for(task.kind)) if self.tune else {}
        if self.tune and _treats_time(self.family, task):
            own[TIME] = offered(task)
        return {name: values for name, values in own.items() if self._is_free(name, task)} | self.searched

    def starts(self, task: Task) -> list[dict[str, Any]]:
        starts = self.family.starts_for(task) if self.tune else []
        return [{name: value for name, value in start.items() if self._is_free(name, task)} for start in starts]


def _treats_time(family: ModelFamily, task: Task) -> bool:
    return bool(offered(task)) and not any(view.raw for view in (family.view, *family.other_views))


def make_specs(option: Any, plan: Plan, registry: Registry) -> list[FamilySpec]:
    pairs = _labelled(option)
    labels = [label for label, _ in pairs]
    if not pairs or len(set(labels)) < len(labels) or BASELINE in labels:
        raise AutoMLError(f"families needs one label or more, each once, and none of them {BASELINE!r}: got {labels}.")
    specs = [named_spec(label, value, plan, registry) for label, value in pairs if (label, value) != DEFAULT_SET]
    if DEFAULT_SET in pairs:
        default = [family for family in _default_set(plan, registry) if family.name not in labels]
        specs += [FamilySpec(family.name, family, named=False, sizes=_all_sizes(family)) for family in default]
    _check_view_names(specs)
    return specs


def _labelled(option: Any) -> list[tuple[str, Any]]:
    if option is None:
        return [DEFAULT_SET]
    if isinstance(option, Mapping):
        return [(str(label), value) for label, value in option.items()]
    pairs: list[tuple[str, Any]] = []
    for item in option if isinstance(option, list | tuple) else [option]:
        if isinstance(item, str):
            pairs.append((item, None))
        elif isinstance(item, Mapping):
            pairs += _labelled(item)
        else:
            name = item.name if isinstance(item, ModelFamily) else type(item).__name__
            twins = sum(label.split(" ")[0] == name for label, _ in pairs)
            pairs.append((f"{name} {twins + 1}" if twins else name, item))
    return pairs


def _default_set(plan: Plan, registry: Registry) -> list[ModelFamily]:
    usable = [family for family in registry.all("family") if not _conflict(family, plan)]
    default = [family for family in usable if family.share > 0 or plan.shortcut == "out_of_bag"]
    return sorted(default, key=lambda family: (family.complexity > READABLE_COMPLEXITY, -family.share))


def _all_sizes(family: ModelFamily) -> Range | None:
    return Range(family.stages.first, family.stages.last) if family.stages else None


def _conflict(family: ModelFamily, plan: Plan) -> str | None:
    if plan.task.kind not in family.tasks:
        return f"is for {' and '.join(sorted(family.tasks))} tasks, not {plan.task.kind}. Remove it, or set task"
    if plan.shortcut == "out_of_bag" and not family.out_of_bag:
        return f"gives no out-of-bag predictions for {plan.name}. Use kfold, or give a bagged family by its name"
    if plan.task.is_monotone and not family.constrain:
        return "cannot be kept monotone. Remove it, or use one that can, such as lightgbm"
    return None


def _check_view_names(specs: list[FamilySpec]) -> None:
    """Trials share a view by its name, so two of one name would get each other's columns."""
    views = {view for spec in specs for view in (spec.family.view, *spec.family.other_views)}
    names = [view.name for view in views]
    if twins := sorted({name for name in names if names.count(name) > 1}):
        raise AutoMLError(f"Two different views are both named {listed(twins)}. Give each View its own name.")


def named_spec(label: str, value: Any, plan: Plan, registry: Registry) -> FamilySpec:
    params = dict(value) if isinstance(value, Mapping) else {} if value is None else {"family": value}
    source = params.pop("family", label)
    tune = params.pop("tune", None)
    tune = not params if tune is None else bool(tune)
    family = _family(label, source, registry)
    if conflict := _conflict(family, plan):
        raise AutoMLError(f"The family {label!r} {conflict}.")
    _check_names(label, params, family, plan.task)
    given = {name: _dimension(f"families[{label!r}][{name!r}]", value) for name, value in params.items()}
    asked = given.get(TIME, [])
    for treatment in asked if isinstance(asked, list) else [asked]:
        if treatment not in offered(plan.task):
            raise unknown("treatment of time", treatment, offered(plan.task))
    sizes = None
    if family.stages:
        usual = _all_sizes(family) if tune else family.build(plan.task).get_params()[family.stages.param]
        name = next((name for name in given if family.aliases.get(name) == family.stages.param), family.stages.param)
        sizes = _sizes(f"families[{label!r}][{name!r}]", given.pop(name, usual))
    searched = {name: value for name, value in given.items() if isinstance(value, Range | list)}
    fixed = {name: value for name, value in given.items() if name not in searched}
    return FamilySpec(label, family, fixed, searched, tune, sizes=sizes, users_own=is_estimator(source))


def _family(label: str, source: Any, registry: Registry) -> ModelFamily:
    if isinstance(source, str):
        return registry.get("family", source)
    if isinstance(source, ModelFamily):
        return source
    if is_estimator(source):
        return family_of(source)
    raise AutoMLError(f"families[{label!r}] is {source!r}. Give parameters, a family's name, or an estimator.")


def _check_names(label: str, params: dict[str, Any], family: ModelFamily, task: Task) -> None:
    try:
        known = {*family.build(task).get_params(), *family.space_for(task.kind)}
    except Exception as error:
        raise AutoMLError(f"The family {label!r} cannot be built: {describe(error)}") from error
    known |= set(list(parameters_of(family.build))[1:]) - {"params"}
    if family.other_views:
        known.add(VIEW)
    if _treats_time(family, task):
        known.add(TIME)
    for name in params:
        if name not in known and str(name).partition("__")[0] not in known:
            raise unknown(f"parameter of {label!r}:", name, sorted(known))


def _dimension(where: str, value: Any) -> Any:
    """A Range or a list if the value is to be searched; anything else as it is."""
    if isinstance(value, Mapping) and value.keys() == {"fixed"}:  # how a recipe writes a tuple
        return _as_tuple(value["fixed"])
    if isinstance(value, Mapping) and {"low", "high"} & value.keys():
        return _range(where, value)
    if isinstance(value, list | range | np.ndarray):
        if not len(value):
            raise AutoMLError(f"{where} is an empty list. List the values to try.")
        return [_listed_value(item) for item in value]
    return value


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value


def _listed_value(item: Any) -> Any:
    if isinstance(item, Mapping) and item.keys() == {"fixed"}:
        return _as_tuple(item["fixed"])
    return item.item() if isinstance(item, np.generic) else item


def _range(where: str, given: Mapping[str, Any]) -> Dimension:
    for key in given.keys() - set(RANGE_KEYS):
        raise unknown(f"key in {where}:", key, RANGE_KEYS)
    low, high, log, step = (given.get(key) for key in RANGE_KEYS)
    if not (isinstance(low, Real) and isinstance(high, Real) and low <= high and (not log or float(low) > 0)):
        raise AutoMLError(f"{where} is {dict(given)}. A range needs numbers with low <= high, above 0 for log.")
    start, end = np.array([low, high]).tolist()  # whole only if both are
    if step is None:
        return Range(start, end, bool(log))
    if log or not isinstance(step, Real) or float(step) <= 0 or (end - start) / step >= MOST_STEPS:
        raise AutoMLError(f"{where} needs a positive step that gives under {MOST_STEPS} values, and no log.")
    steps = int((end - start) / step + 1e-9)  # rounding must not lose the last value
    return np.round(start + step * np.arange(steps + 1), 12).tolist()


def _sizes(where: str, sizes: Any) -> Range | list[int]:
    values = [sizes.low, sizes.high] if isinstance(sizes, Range) else sizes if isinstance(sizes, list) else [sizes]
    if not all(isinstance(value, int | np.integer) and value > 0 for value in values):
        raise AutoMLError(f"{where} holds {values}. It takes whole numbers from 1 up.")
    return sizes if isinstance(sizes, Range) else sorted({int(value) for value in values})
