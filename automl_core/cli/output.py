"""The folder that --out names. Only our own earlier output in it is ever replaced."""

import hashlib
import json
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from automl_core.errors import AutoMLError
from automl_core.persistence.store import MANIFEST, check_folder, write_folder

LEADERBOARD = "leaderboard.csv"
RECIPE = "recipe.yaml"
REPORT = "report.html"
DOCUMENTS = (LEADERBOARD, RECIPE, REPORT)
RECORD = "automl-output.json"  # checksums of the documents that we wrote; the model has its own manifest


class OutputFolder:
    """Made before the work starts, so that a folder which cannot take the output is refused at once."""

    def __init__(self, path: Path, inputs: Iterable[str | None], documents: Collection[str] = DOCUMENTS) -> None:
        self.path = path
        read = {Path(name).resolve() for name in inputs if name}
        self.inputs = {name for name in DOCUMENTS if (path / name).resolve() in read}
        check_folder(path)
        if theirs := [name for name in self._theirs() if name in documents]:
            raise AutoMLError(
                f"{path / theirs[0]} was not written by automl, or was changed since, and --out would replace it. "
                "Move it, or choose another folder."
            )
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()

    @property
    def holds_model(self) -> bool:
        return (self.path / MANIFEST).exists()

    @property
    def holds_run(self) -> bool:
        """Whether there is more of ours than a model: a stored result, or its documents."""
        return bool(self._ours()) or any(self.path.glob("automl-result-*.zip"))

    def write(self, model: dict[str, bytes], documents: dict[str, bytes]) -> None:
        """Write all in one step, and remove the documents that described an earlier model."""
        ours = self._ours()
        untouched = self.inputs.union(self._theirs())  # a file may have come during the search
        documents = {name: content for name, content in documents.items() if name not in untouched}
        # The record goes first and knows old and new alike, so that it holds wherever a kill strikes.
        record = json.dumps(sorted({*ours.values(), *map(_checksum, documents.values())}), indent=2)
        files = {RECORD: record.encode(), **documents, **model}
        write_folder(self.path, files)
        for name in ours.keys() - files.keys() - untouched:
            (self.path / name).unlink()

    def _theirs(self) -> list[str]:
        spared = self.inputs.union(self._ours())
        return [name for name in DOCUMENTS if (self.path / name).exists() and name not in spared]

    def _ours(self) -> dict[str, str]:
        """By name, the checksum of each document that is as we wrote it."""
        found = {name: (self.path / name).read_bytes() for name in DOCUMENTS if (self.path / name).is_file()}
        recorded = _read_json(self.path / RECORD)
        if recorded is None:
            recorded = [_checksum(found[name]) for name in self._of_format_1(found)]
        return {name: checksum for name, content in found.items() if (checksum := _checksum(content)) in recorded}

    def _of_format_1(self, found: dict[str, bytes]) -> list[str]:
        """Such a folder has no record. It is known by its manifest, and by how its documents begin."""
        beginnings = {LEADERBOARD: b"candidate,label,family,", RECIPE: b"version: 1\ndata:\n  path: ", REPORT: b""}
        names = [name for name, content in found.items() if content.startswith(beginnings[name])]
        manifest = _read_json(self.path / MANIFEST) or {}
        return names if manifest.get("format") == 1 and LEADERBOARD in names else []


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return None
