"""Checks for plugin authors, generated from what a plugin declares.

@pytest.mark.parametrize("check", checks(my_plugin), ids=str)
def test_conformance(check):
    check()
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from automl_core.api import Features, Metric, ModelFamily, Observer, Resampling, View
from automl_core.api.family import takes
from automl_core.api.registry import Registry
from automl_core.testing import columns, families, others
from automl_core.testing.samples import sample_result, sample_table, sample_task

__all__ = ["Check", "checks", "sample_result", "sample_table", "sample_task"]


@dataclass(frozen=True)
class Check:
    """Call it; it raises AssertionError if the plugin is at fault.

    >>> from automl_core.api import DENSE
    >>> check = checks(DENSE)[0]
    >>> print(check)
    dense-reads_each_row_alone
    >>> check()
    """

    function: Callable[..., None]
    item: Any
    case: tuple[str, ...] = ()

    def __call__(self) -> None:
        self.function(self.item, *self.case)

    def __str__(self) -> str:
        return "-".join([_name(self.item), _name(self.function), *self.case])


def _name(value: Any) -> str:
    value = value.func if isinstance(value, partial) else value
    return getattr(value, "name", None) or value.__name__


def checks(
    *plugins: Any, rows: pd.DataFrame | None = None, settings: Mapping[str, Mapping[str, Any]] | None = None
) -> list[Check]:
    """For plugin modules, and for single families, views, features, resamplings, metrics, samplers or observers.

    Blocks of features are tried on `rows`, if they need columns of their own, and with their `settings`, by name.

    >>> from automl_core.api import DENSE
    >>> [str(check) for check in checks(DENSE)]
    ['dense-reads_each_row_alone', 'dense-keeps_the_target_out']
    """
    items = [item for plugin in plugins for item in _items(plugin)]
    views = [view for item in items if isinstance(item, ModelFamily) for view in (item.view, *item.other_views)]
    items += dict.fromkeys(view for view in views if view not in items)  # each once, though families share them
    return [check for item in items for check in _checks_for(item, rows, settings or {})]


def _items(plugin: Any) -> list[Any]:
    is_sampler = callable(plugin) and takes(plugin, "seed")
    if is_sampler or isinstance(plugin, View):  # neither has a hook
        return [plugin]
    return [registered.item for registered in Registry([plugin], installed=False).entries]


def _checks_for(item: Any, rows: pd.DataFrame | None, settings: Mapping[str, Mapping[str, Any]]) -> Iterator[Check]:
    if isinstance(item, ModelFamily):
        for kind in sorted(item.tasks):
            yield from (Check(function, item, (kind,)) for function in families.checks_for(item, kind))
    elif isinstance(item, View):
        yield Check(columns.reads_each_row_alone, item)
        yield Check(columns.keeps_the_target_out, item)
    elif isinstance(item, Features):
        yield Check(partial(columns.derives_each_row_alone, rows=rows, settings=settings.get(item.name, {})), item)
    elif isinstance(item, Resampling):
        yield Check(others.splits_without_leaks, item)
    elif isinstance(item, Metric):
        yield from (Check(others.prefers_better_predictions, item, (kind,)) for kind in sorted(item.tasks))
        if item.loss:
            yield Check(others.brings_a_loss_that_fits, item)
    elif isinstance(item, Observer):
        yield Check(others.survives_a_run, item)
    else:
        yield Check(others.repeats_its_search, item)
