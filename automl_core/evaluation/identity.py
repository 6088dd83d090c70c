"""Descriptions of options that are equal in every process, and that change when the option does."""

import hashlib
import io
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from automl_core.options import plain

LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
OWN_PACKAGES = ("automl_core", "automl_plugins")


def identity(value: Any) -> Any:
    """Plain data. A repr would hide the parameters of a long pipeline, and make all lambdas alike.

    Run folders store these, so the description of a value must not change.
    """
    if isinstance(value, dict):
        return [[plain(key), identity(item)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [identity(item) for item in value]
    if hasattr(value, "get_params") and not isinstance(value, type):
        return [type(value).__name__, identity(value.get_params(deep=False))]
    if code := getattr(value, "__code__", None):
        constants = [item for item in code.co_consts if isinstance(item, int | float | str)]
        bound = [cell.cell_contents for cell in value.__closure__ or ()] + list(value.__defaults__ or ())
        return [value.__qualname__, code.co_code.hex(), list(code.co_names), constants, plain(bound)]
    return re.sub(r"<function (\S+)>", r"\1", repr(plain(value)))


def iter_code_digests(value: Any) -> Iterator[str]:
    """A digest of the user's own functions and classes that a value holds, and of those that they name.

    The first is the one to store. Older run directories may hold the others, which include the code of libraries
    outside this environment's own directories, or of all libraries.
    """
    for is_library in (_is_installed, lambda file: file.startswith(LIBRARY_FOLDERS), lambda file: False):
        collector = _CodeCollector(io.BytesIO())
        collector.found = {}
        collector.is_library = is_library
        collector.dump(value)
        yield hashlib.sha256(repr(sorted(set(collector.found.values()))).encode()).hexdigest()[:16]


class _CodeCollector(cloudpickle.Pickler):
    """Pickling visits everything that a value holds."""

    found: dict[Any, str]
    is_library: Callable[[str], bool]

    def _is_users(self, value: type | FunctionType) -> bool:
        name = value.__module__ or ""
        if name.partition(".")[0] in (*OWN_PACKAGES, *sys.stdlib_module_names):
            return False
        return not self.is_library(getattr(sys.modules.get(name), "__file__", None) or "")

    def reducer_override(self, value: Any) -> Any:
        self._visit(value)
        return super().reducer_override(value)

    def _visit(self, value: Any) -> None:
        if not isinstance(value, type | FunctionType) or value in self.found or not self._is_users(value):
            return
        if isinstance(value, type):
            self.found[value] = value.__qualname__
            named = [*value.__bases__, *vars(value).values()]
        else:
            named = [value.__globals__.get(name) for name in value.__code__.co_names]
            constants = [item for item in named if isinstance(item, int | float | str)]
            self.found[value] = repr([_instructions(value.__code__), constants, plain(value.__defaults__)])
        for item in named:
            self._visit(item)


def _instructions(code: CodeType) -> list[Any]:
    constants = [item for item in code.co_consts if not isinstance(item, frozenset)]  # a set's order varies
    return [code.co_code, code.co_names, [_instructions(c) if isinstance(c, CodeType) else c for c in constants]]


@cache
def _is_installed(file: str) -> bool:
    """Whether a package manager put the file there, in whatever directory. An editable install's files are not."""
    path = Path(file)
    if {"site-packages", "dist-packages"}.intersection(path.parts):
        return True
    return any(path.relative_to(root).as_posix() in _read_records(root) for root in path.parents)


@cache
def _read_records(root: Path) -> set[str]:
    """The relative paths of the files of all distributions that are installed in `root`."""
    records = [distribution.read_text("RECORD") or "" for distribution in metadata.distributions(path=[str(root)])]
    return {line.partition(",")[0] for record in records for line in record.splitlines()}
