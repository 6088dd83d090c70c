"""Finding plugins, and what they register."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import chain
from typing import Any

import pluggy

from automl_core.api import Features, Metric, ModelFamily, Observer, Resampling, hookspecs
from automl_core.api.signatures import parameters_of
from automl_core.errors import AutoMLError, describe, unknown

HOOKS: dict[str, tuple[str, type]] = {
    "family": ("automl_model_families", ModelFamily),
    "resampling": ("automl_resamplings", Resampling),
    "metric": ("automl_metrics", Metric),
    "features": ("automl_features", Features),
    "observer": ("automl_observers", Observer),
}
OWN_PACKAGE = "automl-core"


@dataclass(frozen=True)
class Registered:
    """One thing that a plugin adds."""

    kind: str  # a key of HOOKS
    item: Any
    package: str
    module: str | None = None  # of an installed plugin


@cache
def _installed() -> list[tuple[str, EntryPoint]]:
    """Each entry point with its package. Ours come first, so that no other plugin can take a built-in's name."""
    points = entry_points(group=hookspecs.PROJECT)
    found = [(point.dist.name if point.dist else point.module, point) for point in points]
    return sorted(found, key=lambda pair: (pair[0] != OWN_PACKAGE, pair[0], pair[1].name))


class Registry:
    """One for each call. A broken installed plugin is noted in `problems`; a broken one that was passed in raises."""

    def __init__(self, plugins: Iterable[Any] = (), installed: bool = True) -> None:
        self.entries: list[Registered] = []
        self.problems: list[str] = []
        self._manager = pluggy.PluginManager(hookspecs.PROJECT)
        self._manager.add_hookspecs(hookspecs)
        for package, point in _installed() if installed else ():
            try:
                self._add(point.load(), package, point.module)
            except Exception as error:
                self.problems.append(f"The plugin {point.name!r} of package {package!r} is broken: {describe(error)}")
        for plugin in plugins:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            try:
                if not self._manager.is_registered(plugin):
                    self._add(plugin, name)
            except Exception as error:
                raise AutoMLError(f"The plugin {name!r} is broken: {describe(error)}") from error

    def _add(self, plugin: Any, package: str, module: str | None = None) -> None:
        """All that the plugin adds, or nothing. A family, a metric or the like may stand for a plugin by itself."""
        by_itself: list[tuple[str, Any]] = [
            (kind, plugin) for kind, (_, cls) in HOOKS.items() if isinstance(plugin, cls)
        ]
        items = by_itself or self._call_hooks(plugin, package)
        owners = {(known.kind, known.item.name): known.package for known in self.entries}
        for kind, item in items:
            is_unnamed = kind == "observer" and item.name == Observer.name
            if (owner := owners.get((kind, item.name))) and not is_unnamed:
                raise AutoMLError(f"the {kind} name {item.name!r} is taken by {owner!r}. Choose another name.")
            owners[kind, item.name] = package
        self.entries += [Registered(kind, item, package, module) for kind, item in items]

    def _call_hooks(self, plugin: Any, package: str) -> list[tuple[str, Any]]:
        """Each item that this plugin's hooks give, after its kind."""
        others = self._manager.get_plugins()
        try:
            self._manager.register(plugin, f"{package}-{id(plugin)}")
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            self._manager.unregister(plugin)
            raise AutoMLError(f"{error}. The hooks are: {', '.join(hook for hook, _ in HOOKS.values())}.") from None
        if not self._manager.get_hookcallers(plugin):
            raise AutoMLError("it has no hook. Mark its functions with automl_core.api.hookimpl.")
        items = []
        for kind, (hook, cls) in HOOKS.items():
            for item in chain.from_iterable(self._manager.subset_hook_caller(hook, others)()):
                if not isinstance(item, cls):
                    raise AutoMLError(f"{hook} gave {item!r}, where a {cls.__name__} is expected.")
                items.append((kind, item))
        return items

    def all(self, kind: str) -> list[Any]:
        return [known.item for known in self.entries if known.kind == kind]

    def modules(self, kind: str) -> list[str]:
        """Those of the installed plugins that add something of this kind."""
        return sorted({known.module for known in self.entries if known.kind == kind and known.module})

    def has(self, kind: str, name: str) -> bool:
        return any(item.name == name for item in self.all(kind))

    def get(self, kind: str, name: str) -> Any:
        items = {item.name: item for item in self.all(kind)}
        if name not in items:
            raise AutoMLError(" ".join([str(unknown(kind, name, items)), *self.problems]))
        return items[name]


def check_settings(what: str, settings: Iterable[str], function: Callable[..., Any] | None) -> None:
    """The settings that a user may give are the function's keyword parameters."""
    known = list(parameters_of(function)) if function else []
    for key in settings:
        if key not in known:
            raise unknown(f"setting of {what}:", key, ["name", *known])
