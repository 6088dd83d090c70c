"""Writing files so that a crash or a full disk leaves the earlier ones whole.

A file is written as a draft beside its destination, and then moved into place. While it has drafts in a folder, a
writer holds a lock of its own there. The system frees a dead writer's lock, which marks its drafts as litter.
"""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

PARTIAL = ".partial"
_NOT_LOCKED = (OSError, NotImplementedError)  # the lock is held, or is another user's, or there are no locks
# A writer's lock is .WRITER.partial, and its drafts are .WRITER.NUMBER.partial.
_TEMPORARY = re.compile(rf"\.(?P<writer>[0-9a-f]{{32}})(\.\d+)?{re.escape(PARTIAL)}")


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its destination, and only then move them all into place, in the given order."""
    with drafts(contents) as places:
        for (path, content), draft in zip(contents.items(), places, strict=True):
            with _writing(path):
                draft.write_bytes(content)


@contextmanager
def drafts(paths: Iterable[Path]) -> Iterator[list[Path]]:
    """Give a place to write each file. If the block ends well, the files replace `paths`, in that order."""
    writer = uuid.uuid4().hex
    places = {path: path.with_name(f".{writer}.{number}{PARTIAL}") for number, path in enumerate(paths)}
    with ExitStack() as cleanup:
        for folder, path in {path.parent: path for path in places}.items():
            with _writing(path):
                folder.mkdir(parents=True, exist_ok=True)
                remove_dead_drafts(folder)
            cleanup.callback(remove, _lock_path(folder, writer))
            with suppress(*_NOT_LOCKED):  # where the file system has no locks, writing goes on and nothing is tidied
                cleanup.enter_context(_lock(folder, writer, wait=True))
        for draft in places.values():
            cleanup.callback(remove, draft)

        yield list(places.values())

        for path, draft in places.items():
            with _writing(path), draft.open("r+b") as file:
                os.fsync(file.fileno())
        for path, draft in places.items():
            with _writing(path):
                draft.replace(path)


def remove_dead_drafts(folder: Path) -> bool:
    """Remove what killed writers left in the folder. Gives whether another writer may still be at work there."""
    busy = False
    for path in folder.glob(f".*{PARTIAL}"):
        if named := _TEMPORARY.fullmatch(path.name):
            try:
                with _lock(folder, named["writer"], wait=False):
                    remove(path)
                    remove(_lock_path(folder, named["writer"]))  # while held, since a new writer may be waiting for it
            except _NOT_LOCKED:
                busy = True
    return busy


def remove(path: Path) -> None:
    """Remove litter. Failing to is no reason to fail the work."""
    with suppress(OSError):
        path.unlink()


def _lock_path(folder: Path, writer: str) -> Path:
    return folder / f".{writer}{PARTIAL}"


def _lock(folder: Path, writer: str, wait: bool) -> AbstractContextManager[object]:
    from filelock import FileLock  # a model is loaded and served without it

    return FileLock(_lock_path(folder, writer), blocking=wait)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Earlier files are unchanged. Free some space, or choose another place."
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}. {remedy}") from error
