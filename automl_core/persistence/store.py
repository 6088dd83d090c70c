"""A model's folder: a manifest, and the data files that it names.

Each save gives its data files new names and replaces the manifest last, so the folder is whole at every moment.
"""

import json
import platform
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from automl_core.disk import remove, remove_dead_drafts, write_files
from automl_core.errors import AutoMLError, describe
from automl_core.model.predictor import Classifier, Model, Regressor
from automl_core.model.threads import pause_autologging
from automl_core.persistence.archive import UnloadableError, loading, loads, pack
from automl_core.persistence.libraries import OURS, how_to_install, installed, needed_for
from automl_core.persistence.pickles import from_pickle

FORMAT = 3
MANIFEST = "model.json"
DATA_FILE = re.compile(r"automl-(model|result)-[0-9a-f]{16}\.zip")
FORMAT_1_PICKLE = "model.pkl"
FORMAT_1_MODULE = b"automl_core.model.predictor"


def model_files(model: Model, result: Any = None) -> dict[str, bytes]:
    """The files of a model's folder by name, in the order in which they must be put in place."""
    parts = {"model": pack(model)}
    if result is not None:
        parts["result"] = pack(result)
    names = {part: f"automl-{part}-{secrets.token_hex(8)}.zip" for part in parts}
    manifest = {
        "format": FORMAT,
        OURS: installed(OURS),
        "python": platform.python_version(),
        "libraries": needed_for(parts["model"].packages),
        "files": names,
        "pickled": {part: packed.pickled for part, packed in parts.items() if packed.pickled},
    }
    files = {names[part]: packed.content for part, packed in parts.items()}
    return files | {MANIFEST: json.dumps(manifest, indent=2).encode()}


def save_model(model: Model, folder: Path, result: Any = None) -> None:
    """Save a model in place of the folder's earlier one, together with the `result` of its run."""
    write_folder(folder, model_files(model, result))


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the folder's model by `model_files`. Other files among them are put in place before the manifest."""
    check_folder(folder)
    holds_format_1 = _holds_format_1(folder)
    manifest_last = sorted(files, key=lambda name: name == MANIFEST)
    write_files({folder / name: files[name] for name in manifest_last})
    if holds_format_1:
        remove(folder / FORMAT_1_PICKLE)
    tidy(folder)


def check_folder(folder: Path) -> None:
    """Refuse a folder in which saving would replace a file that is not ours."""
    if folder.is_file():
        raise AutoMLError(f"{folder} is a file, and a model is saved as a folder. Choose another name.")
    if (folder / MANIFEST).exists():
        try:
            _manifest(folder)
        except AutoMLError:
            raise AutoMLError(
                f"{folder / MANIFEST} is not a manifest that this release knows, and saving would replace it. "
                "Choose another folder, or move that file."
            ) from None


def tidy(folder: Path) -> None:
    """Remove the data files of earlier and of killed saves."""
    # Listed first: if no save is at work afterwards, none can still come to name one of these files.
    found = [path for path in folder.iterdir() if DATA_FILE.fullmatch(path.name)]
    if remove_dead_drafts(folder):
        return  # the save that ends last tidies
    current = _manifest(folder)["files"].values()
    for path in found:
        if path.name not in current:
            remove(path)


def load_model(path: str | Path, allow_pickle: bool = True) -> Classifier | Regressor:
    """Load the folder that `result.save` wrote.

    A model of the default families is data. Any other part is a pickle, which runs code as it loads: for a folder that
    you do not trust, `allow_pickle=False` refuses those.

    >>> model = load_model("model")  # doctest: +SKIP
    >>> model.predict(new_rows)  # doctest: +SKIP
    """
    model = load_saved(Path(path), "model", allow_pickle)
    if not isinstance(model, Classifier | Regressor):
        raise AutoMLError(f"{Path(path, MANIFEST)} leads to a {type(model).__name__}, not to a model. Save it again.")
    return model


@pause_autologging()  # a stored scikit-learn estimator is rebuilt by a fit
def load_saved(folder: Path, part: str, allow_pickle: bool = True) -> Any:
    """The "model" or the "result" that `save_model` was given."""
    manifest, path, content = _read(folder, part)
    is_pickled = part in manifest["pickled"]
    if is_pickled and not allow_pickle:
        raise AutoMLError(
            f"{path} holds a pickle, which runs code as it loads. If you trust it, pass allow_pickle=True."
        )
    try:
        if manifest["format"] == 1:
            with loading(path):
                return from_pickle(content, manifest["python"])
        # Whoever reads in the manifest that nothing is pickled can rely on it.
        return loads(content, path, allow_pickle=is_pickled)
    except UnloadableError as error:
        raise AutoMLError(f"{error} {how_to_install(manifest['libraries'], manifest['python'])}") from error


def _read(folder: Path, part: str) -> tuple[dict[str, Any], Path, bytes]:
    """The manifest, and the path and content of the part's file."""
    while True:
        manifest = _manifest(folder)
        if part not in manifest["files"]:
            raise AutoMLError(
                f"{folder / MANIFEST} names no saved {part}. load_model opens what result.save or a refit wrote; "
                "load_result opens a run_dir, or the --out folder of a search."
            )
        path = folder / manifest["files"][part]
        try:
            return manifest, path, path.read_bytes()
        except OSError as error:
            if _manifest(folder) == manifest:  # otherwise a save has just replaced it, and the new one is read
                raise AutoMLError(f"{path} cannot be read ({error.strerror}). Copy the whole folder again.") from None


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    remedy = "Give the folder that result.save or --out wrote."
    try:
        manifest = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise AutoMLError(
            f"{folder} holds no saved model: {path} cannot be read ({describe(error)}). {remedy}"
        ) from None
    match manifest:
        case {"format": 1, "python": str(), "libraries": {"automl-core": _} | {"cloudpickle": _}}:
            return manifest | {"files": {"model": FORMAT_1_PICKLE}, "pickled": {"model": []}}
        case {"format": 2 | 3, "python": str(), "libraries": dict(), "files": dict(names), "pickled": dict()}:
            if all(DATA_FILE.fullmatch(str(name)) for name in names.values()):
                return manifest
        case {"format": int(version), "automl-core": release} if version > FORMAT:
            raise AutoMLError(
                f"{path} has format {version}, and this release reads up to {FORMAT}. "
                f"Upgrade: install {OURS} {release} or newer."
            )
    raise AutoMLError(f"{folder} holds no saved model: {path} is damaged, or is another program's. {remedy}")


def _holds_format_1(folder: Path) -> bool:
    """Whether the folder's model.pkl is the one that its manifest stands for: such a pickle opens with our class."""
    with suppress(AutoMLError, OSError), (folder / FORMAT_1_PICKLE).open("rb") as file:
        return _manifest(folder)["format"] == 1 and FORMAT_1_MODULE in file.read(64)
    return False
