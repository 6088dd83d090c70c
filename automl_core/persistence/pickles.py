"""Pickles, for the parts of a model that cannot be stored as data."""

import io
import pickle
import platform
from types import FunctionType
from typing import Any

from automl_core.errors import AutoMLError, describe
from automl_core.persistence.legacy.older_estimators import Unpickler

# cloudpickle rebuilds a function's bytecode by `_builtin_type("CodeType")`. A pickle puts its length before a string.
BYTECODE_MARKS = (b"\x0d_builtin_type", b"\x08CodeType")


def full_name(value: Any) -> str:
    """The module and name of a class or function, or else of the value's class."""
    named = value if isinstance(value, type | FunctionType) else type(value)
    return f"{named.__module__}.{named.__qualname__}"


def to_pickle(value: Any) -> tuple[bytes, set[str]]:
    """The pickle, and the top-level packages of the classes and functions in it."""
    import cloudpickle  # a model that is all data is served without it

    packages = {"cloudpickle"}

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            packages.add(full_name(part).partition(".")[0])
            return super().reducer_override(part)

    file = io.BytesIO()
    try:
        Pickler(file).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise AutoMLError(
            f"{full_name(value)} cannot be saved ({describe(error)}). Leave that part out in its __getstate__."
        ) from error
    return file.getvalue(), packages


def from_pickle(content: bytes, python: str) -> Any:
    """Load a pickle that the given version of Python wrote. Another version's bytecode would crash the process."""
    theirs = ".".join(python.split(".")[:2])
    ours = ".".join(platform.python_version_tuple()[:2])
    if theirs != ours and all(mark in content for mark in BYTECODE_MARKS):
        raise AutoMLError(
            f"It holds a function or class as bytecode of Python {theirs}, which Python {ours} cannot run. "
            f"Load it on Python {theirs}, or move that code to an importable module and fit the model again."
        )
    return Unpickler(io.BytesIO(content)).load_and_upgrade()
