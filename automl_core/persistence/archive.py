"""Any value as a zip file of data, which loads without running code of the file's choosing.

`steps.json` lists the steps that build the value, which is the result of the last. A step is the name of a form and
then its parts, each a JSON scalar or `[n]` for the result of step n, so what was shared stays shared. Beside it are
`arrays.bin`, long texts such as LightGBM's models, and a pickle for each part that has no form.
"""

import io
import json
import platform
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from automl_core.errors import AutoMLError, describe
from automl_core.persistence import stored_types
from automl_core.persistence.pickles import from_pickle, full_name, to_pickle
from automl_core.persistence.stored_estimators import ESTIMATOR
from automl_core.persistence.stored_pandas import PANDAS
from automl_core.persistence.stored_values import NUMPY, PYTHON, Form

STEPS, ARRAYS = "steps.json", "arrays.bin"
# By its fields, so that an option which a later release adds gets its default.
OPTIONS = Form(
    "options",
    lambda value: hasattr(value, "model_construct") and stored_types.find_stored_type(type(value)) is not None,
    lambda options: [*stored_types.get_identifier(options), options.model_fields_set, dict(options)],
    lambda module, name, given, fields: stored_types.resolve_stored_type(module, name).cls.model_construct(
        given, **fields
    ),
)
FORMS = [*PYTHON, *NUMPY, *PANDAS, ESTIMATOR, OPTIONS]  # the first that fits a value stores it
JSON_SCALARS = {type(None), bool, int, float}
LONG_TEXT = 2000  # characters from which a text gets its own file, where it is readable and needs no escapes


@dataclass(frozen=True)
class Packed:
    content: bytes
    pickled: list[str]  # the classes and functions that had to be pickled
    packages: set[str]  # the top-level packages that those need, and those that our classes name as their `library`


def dumps(value: Any) -> bytes:
    """The value as data. Only the parts that cannot be stored so are pickled.

    >>> loads(dumps({("depth", 3): [0.5, None]}), "memory")
    {('depth', 3): [0.5, None]}
    """
    return pack(value).content


def pack(value: Any) -> Packed:
    """As `dumps`, with what a manifest says about the content."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        writer = _Writer(archive)
        writer.step("same", writer.part(value))
        program = {"python": platform.python_version(), "steps": writer.steps}
        archive.writestr(STEPS, json.dumps(program, separators=(",", ":")))
        archive.writestr(ARRAYS, writer.arrays.getvalue())
    return Packed(buffer.getvalue(), sorted(writer.pickled), writer.packages)


def loads(content: bytes, path: str | Path, allow_pickle: bool = True) -> Any:
    """The value that `dumps` was given. `path` says in an error where the content came from."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}  # which verifies their checksums
        program = json.loads(files[STEPS])
    except Exception as error:
        raise AutoMLError(f"{path} is damaged ({describe(error)}). Save or copy it again.") from error
    with loading(path):
        return _build(program["steps"], _builders(files, program["python"], allow_pickle))


class UnloadableError(AutoMLError):
    """A file holds something that the installed libraries cannot build."""


@contextmanager
def loading(path: str | Path) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except AutoMLError as error:
        raise AutoMLError(f"{path} cannot be loaded. {error}") from None
    except Exception as error:
        raise UnloadableError(f"{path} cannot be loaded ({describe(error)}).") from error


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.steps: list[list[Any]] = []
        self.arrays = io.BytesIO()
        self.pickled: set[str] = set()
        self.packages: set[str] = set()
        # By id, the reference to a value. The value is held too, or a later one could be given its id.
        self._seen: dict[int, tuple[list[int], Any]] = {}

    def step(self, form: str, *parts: Any) -> list[int]:
        self.steps.append([form, *parts])
        return [len(self.steps) - 1]

    def part(self, value: Any) -> Any:
        """The value itself if JSON can hold it, and otherwise a reference to the step that builds it."""
        if type(value) in JSON_SCALARS or (type(value) is str and len(value) < LONG_TEXT):
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = self._write(value), value
        return self._seen[id(value)][0]

    def _write(self, value: Any) -> list[int]:
        if type(value) is str:
            return self.step("text", self._file("txt", value.encode(errors="surrogatepass")))
        if type(value) is bytes:
            return self.step("bytes", self.arrays.tell(), self.arrays.write(value))
        for form in FORMS:
            if form.fits(value):
                return self.step(form.name, *map(self.part, form.split(value)))
        return self._instance(value) if stored_types.find_stored_type(type(value)) else self._pickle(value)

    def _instance(self, value: Any) -> list[int]:
        # It is made before its state, which may refer back to it.
        reference = self.step("instance", *stored_types.get_identifier(value))
        self._seen[id(value)] = reference, value
        self.step("state", reference, self.part(stored_types.get_state(value)))
        if library := getattr(type(value), "library", None):
            self.packages.add(library)
        return reference

    def _pickle(self, value: Any) -> list[int]:
        content, packages = to_pickle(value)
        self.pickled.add(full_name(value))
        self.packages |= packages
        return self.step("pickle", self._file("pkl", content))

    def _file(self, suffix: str, content: bytes) -> str:
        name = f"{len(self.archive.namelist())}.{suffix}"
        self.archive.writestr(name, content)
        return name


def _builders(files: dict[str, bytes], python: str, allow_pickle: bool) -> dict[str, Callable[..., Any]]:
    """By a step's name, all that a file can have called."""

    def unpickle(name: str) -> Any:
        if not allow_pickle:
            raise AutoMLError("It holds a pickle, which would run code, where only data was expected.")
        return from_pickle(files[name], python)

    return {
        **{form.name: form.build for form in FORMS},
        "same": lambda value: value,
        "text": lambda name: files.pop(name).decode(errors="surrogatepass"),
        "bytes": lambda start, size: files[ARRAYS][start : start + size],
        "instance": stored_types.create_instance,
        "state": stored_types.set_state,
        "pickle": unpickle,
    }


def _build(steps: list[list[Any]], builders: dict[str, Callable[..., Any]]) -> Any:
    results: list[Any] = []
    for name, *parts in steps:
        results.append(builders[name](*[results[part[0]] if type(part) is list else part for part in parts]))
    return results[-1]
