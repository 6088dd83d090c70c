"""A pickle for local workers, whose large arrays are in a file that all of them map, in place of a copy each."""

import os
import pickle
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from mmap import ACCESS_COPY, mmap
from pathlib import Path
from typing import Any, Self

import cloudpickle
from loky.backend import resource_tracker

LARGE_BYTES = 2**26  # a smaller array is sent sooner than it is written


@dataclass
class Parcel:
    content: bytes = b""
    files: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, value: Any) -> Self:
        parcel = cls()
        try:
            parcel.content = cloudpickle.dumps(value, buffer_callback=parcel._is_kept_inside)
        except BaseException:
            parcel.discard()
            raise
        return parcel

    def _is_kept_inside(self, buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < LARGE_BYTES:
            return True
        descriptor, name = tempfile.mkstemp(prefix="automl-")
        resource_tracker.register(name, "file")  # it deletes the file even if this process is killed
        self.files.append(name)
        with os.fdopen(descriptor, "wb") as file:
            file.write(buffer.raw())
        return False

    def open(self) -> Any:
        return pickle.loads(self.content, buffers=map(_mapped, self.files))

    def discard(self) -> None:
        while self.files:
            name = self.files.pop()
            with suppress(OSError):  # Windows keeps a file while it is mapped
                Path(name).unlink()
                resource_tracker.unregister(name, "file")


def _mapped(name: str) -> mmap:
    with Path(name).open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_COPY)
