"""The import paths by which pickles of earlier releases name classes that have since moved.

A user's own `pickle.load` imports those modules, so they resolve through the table of stored types.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType


class FormerModuleFinder:
    """Last on `sys.meta_path`, so it is asked only for modules that do not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(("automl_core.", "automl_plugins.")):
            return None
        from automl_core.persistence.stored_types import index_by_stored_name

        is_former = any(stored_name.startswith(f"{name}.") for stored_name in index_by_stored_name())
        return ModuleSpec(name, self, is_package=True) if is_former else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(resolve_former_name, module.__name__)


def resolve_former_name(module: str, name: str) -> type:
    """Serves as the `__getattr__` of a module that a stored class has left."""
    from automl_core.persistence.stored_types import index_by_stored_name

    if (entry := index_by_stored_name().get(f"{module}.{name}")) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return entry.loader


def install_finder() -> None:
    sys.meta_path.append(FormerModuleFinder())
