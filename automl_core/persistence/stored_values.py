"""How the values of Python, NumPy and SciPy are taken apart into plainer ones, and built again.

The names of the forms and the order of their parts are the format of saved models.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Form:
    """For a value that `fits`, `build(*split(value))` equals it. The file chooses the parts, so `build` trusts none."""

    name: str
    fits: Callable[[Any], bool]
    split: Callable[[Any], Sequence[Any]]
    build: Callable[..., Any]


def exactly(*classes: type) -> Callable[[Any], bool]:
    """A subclass may hold more than its base's form would keep."""
    return lambda value: type(value) in classes


def attributes(*names: str) -> Callable[[Any], list[Any]]:
    return lambda value: [getattr(value, name) for name in names]


def _collection(kind: type) -> Form:
    return Form(kind.__name__, exactly(kind), list, lambda *items: kind(items))


def _text(name: str, kind: type, parse: Callable[[str], Any]) -> Form:
    return Form(name, exactly(kind), lambda value: [str(value)], parse)


def constant(name: str, only: Any) -> Form:
    return Form(name, lambda value: value is only, lambda value: [], lambda: only)


def _datetime(text: str, zone: dt.tzinfo | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(zone) if zone else moment


PYTHON = [
    *map(_collection, (list, tuple, set, frozenset)),
    Form(
        "dict",
        exactly(dict),
        lambda mapping: list(chain.from_iterable(mapping.items())),
        lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    ),
    Form("range", exactly(range), attributes("start", "stop", "step"), range),
    Form("slice", exactly(slice), attributes("start", "stop", "step"), slice),
    _text("decimal", Decimal, Decimal),
    _text("uuid", UUID, UUID),
    _text("path", type(Path()), Path),
    _text("date", dt.date, dt.date.fromisoformat),
    _text("time", dt.time, dt.time.fromisoformat),
    Form("datetime", exactly(dt.datetime), lambda moment: [moment.isoformat(), moment.tzinfo], _datetime),
    Form("timedelta", exactly(dt.timedelta), attributes("days", "seconds", "microseconds"), dt.timedelta),
    Form("zone", lambda value: type(value) is ZoneInfo and value.key is not None, attributes("key"), ZoneInfo),
    Form(
        "fixed zone",
        lambda value: isinstance(value, dt.tzinfo) and value.utcoffset(None) is not None,
        lambda zone: [zone.utcoffset(None)],
        dt.timezone,
    ),
]

NUMPY_TYPES = ("bool", "int8", "int16", "int32", "int64", "uint8", "float16", "float32", "float64")
# The classes that stand for a dtype, as in `astype(np.float32)`.
SCALAR_TYPES: dict[str, type] = {
    **{kind.__name__: kind for kind in (bool, int, float, str, object)},
    **{f"numpy.{name}": getattr(np, name) for name in NUMPY_TYPES},
}
SPARSE_TYPES = {
    f"{layout}_{kind}": getattr(sparse, f"{layout}_{kind}")
    for layout in ("csr", "csc", "coo")
    for kind in ("matrix", "array")
}


def _is_flat(dtype: np.dtype) -> bool:
    """Whether the bytes of an array say all: they point to no objects, and have no fields."""
    return dtype.kind in "biufcmMSU"


def _split_array(array: np.ndarray) -> list[Any]:
    # The layout is kept, since it decides the order of a product's sums, and so its last digits.
    order: Any = "F" if array.flags.fnc else "C"
    return [array.tobytes(order), array.dtype.str, order, *array.shape]


def _array(content: bytes, dtype: str, order: Any, *shape: int) -> np.ndarray:
    return np.frombuffer(bytearray(content), dtype).reshape(shape, order=order)


def _split_sparse(matrix: Any) -> list[Any]:
    compressed = matrix if matrix.format == "csc" else matrix.tocsr()
    return [type(matrix).__name__, compressed.shape, compressed.data, compressed.indices, compressed.indptr]


def _sparse(name: str, shape: tuple[int, ...], *arrays: np.ndarray) -> Any:
    compressed = SPARSE_TYPES[name.replace("coo", "csr")](arrays, shape)
    compressed.check_format()  # SciPy's compiled code follows the indices unchecked
    return SPARSE_TYPES[name](compressed)


NUMPY = [
    Form("array", lambda value: type(value) is np.ndarray and _is_flat(value.dtype), _split_array, _array),
    Form(
        "object array",
        lambda value: type(value) is np.ndarray and value.dtype.kind in "OT",
        lambda array: [array.dtype.kind, array.shape, *array.ravel().tolist()],
        lambda kind, shape, *items: np.fromiter(items, object, len(items)).astype(kind).reshape(shape),
    ),
    Form(
        "scalar",
        lambda value: isinstance(value, np.generic) and _is_flat(value.dtype),
        lambda scalar: _split_array(np.asarray(scalar)),
        lambda *parts: _array(*parts)[()],
    ),
    Form(
        "dtype",
        lambda value: isinstance(value, np.dtype) and (_is_flat(value) or value.kind == "O"),
        attributes("str"),
        np.dtype,
    ),
    *(constant(f"type {name}", kind) for name, kind in SCALAR_TYPES.items()),
    Form("sparse", exactly(*SPARSE_TYPES.values()), _split_sparse, _sparse),
]
