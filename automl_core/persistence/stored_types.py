"""The table of stored types, which is the allowlist of classes that a file may name. No constructor is called."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from automl_core.errors import AutoMLError, listed

# scikit-learn's `set_output` and `set_fit_request` add these to any estimator.
SKLEARN_FIELDS = frozenset({"_sklearn_output_config", "_metadata_request"})


@dataclass(frozen=True, eq=False)
class StoredType:
    """One entry of stored_types.toml, which describes the attributes."""

    identifier: str
    path: str
    fields: frozenset[str]
    former_paths: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    removed: frozenset[str] = frozenset()
    migrate: str | None = None

    @cached_property
    def cls(self) -> Any:
        module, _, name = self.path.rpartition(".")
        return resolve_name(f"{module}:{name}")

    @cached_property
    def loader(self) -> type:
        """The class to instantiate on load: the present one, or one that migrates the state first."""
        if not (self.renamed or self.removed or self.migrate):
            return self.cls
        return type(self.identifier.rpartition(".")[2], (_PendingMigration,), {"stored_type": self})

    def upgrade_state(self, state: dict[str, Any]) -> dict[str, Any]:
        return {self.renamed.get(name, name): value for name, value in state.items() if name not in self.removed}

    def check_fields(self, state: dict[str, Any]) -> None:
        if undeclared := state.keys() - self.fields - SKLEARN_FIELDS:
            raise AutoMLError(
                f"{self.path} has the attribute {listed(sorted(undeclared))}, which is not a stored field. "
                "Delete the attribute, or declare it in automl_core/persistence/stored_types.toml."
            )


class _PendingMigration:
    """Becomes an instance of the present class once its state arrives, so references to it stay valid."""

    stored_type: ClassVar[StoredType]

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored_type = self.stored_type
        state = stored_type.upgrade_state(state)
        cls, state = resolve_name(stored_type.migrate)(state) if stored_type.migrate else (stored_type.cls, state)
        self.__class__ = cls
        _restore_state(self, state)


@cache
def read_stored_types() -> list[StoredType]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [
        StoredType(
            identifier,
            path=entry.get("class", identifier),
            fields=frozenset(entry.get("fields", "").split()),
            former_paths=tuple(entry.get("formerly", "").split()),
            renamed=entry.get("renamed", {}),
            removed=frozenset(entry.get("removed", "").split()),
            migrate=entry.get("migrate"),
        )
        for identifier, entry in entries.items()
    ]


@cache
def index_by_stored_name() -> dict[str, StoredType]:
    """By each import path under which a release stored the class."""
    return {name: entry for entry in read_stored_types() for name in (entry.identifier, *entry.former_paths)}


@cache
def _index_by_path() -> dict[str, StoredType]:
    return {entry.path: entry for entry in read_stored_types() if not entry.migrate}


def find_stored_type(cls: type) -> StoredType | None:
    if issubclass(cls, _PendingMigration):
        return cls.stored_type
    return _index_by_path().get(f"{cls.__module__}.{cls.__qualname__}")


def resolve_stored_type(module: str, name: str) -> StoredType:
    if (entry := index_by_stored_name().get(f"{module}.{name}")) is None:
        raise ValueError(f"{module}.{name} is not a class that automl-core stores")
    return entry


def get_identifier(instance: Any) -> list[str]:
    """The module and the name under which an archive stores the instance's class."""
    return _get_stored_type(instance).identifier.rsplit(".", 1)


def create_instance(module: str, name: str) -> Any:
    return object.__new__(resolve_stored_type(module, name).loader)


def get_state(instance: Any) -> dict[str, Any]:
    """What pickle would store, less the values of cached properties."""
    cls = type(instance)
    stored_type = _get_stored_type(instance)
    state = stored_type.upgrade_state(instance.__getstate__() or {})
    state = {name: value for name, value in state.items() if not isinstance(getattr(cls, name, None), cached_property)}
    stored_type.check_fields(state)
    return state


def set_state(instance: Any, state: dict[str, Any] | None) -> None:
    stored_type = _get_stored_type(instance)
    stored_type.check_fields(stored_type.upgrade_state(state or {}))
    _restore_state(instance, state or {})


def _get_stored_type(instance: Any) -> StoredType:
    if (stored_type := find_stored_type(type(instance))) is None:
        raise ValueError(f"{type(instance).__name__} is not a class that automl-core stores")
    return stored_type


def _restore_state(instance: Any, state: dict[str, Any]) -> None:
    if hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
    else:
        vars(instance).update(state)
