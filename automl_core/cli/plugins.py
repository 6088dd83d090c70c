"""`automl plugins`: what is installed."""

import warnings

from automl_core.api.registry import Registry


def show_plugins() -> None:
    registry = Registry()
    for plugin in sorted(registry.entries, key=lambda plugin: (plugin.kind, plugin.item.name)):
        note = getattr(plugin.item, "description", None) or getattr(plugin.item, "direction", "")
        print(f"{plugin.kind:<11} {plugin.item.name:<19} {plugin.package:<16} {note}".rstrip())
    for problem in registry.problems:
        warnings.warn(problem, stacklevel=1)


def show_family(name: str) -> None:
    family = Registry().get("family", name)
    print(f"{name}: {family.description}")
    for parameter, values in family.described_space().items():
        print(f"  {parameter:<20}{values}")
