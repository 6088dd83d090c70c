"""What a logged model needs: libraries that pip can get, and the code that it cannot, which goes with the model."""

import ast
import io
import json
import sys
import zipfile
from functools import cache
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from automl_core.persistence.archive import pack
from automl_core.persistence.libraries import KNOWN_PACKAGES, OURS, needed_for
from automl_core.persistence.store import MANIFEST

OUR_PACKAGES = ("automl_core", "automl_plugins")
PLUGIN_GROUP = "automl_core"


def needs(model: Any, saved: Path) -> tuple[dict[str, bytes], list[str]]:
    """A zip of each package to bundle, by its name; and the requirements for pip. `saved` is the model's folder."""
    manifest = json.loads((saved / MANIFEST).read_bytes())
    code = dict(our_code())
    libraries = manifest["libraries"]
    if manifest["pickled"]:  # only a pickle can name another's code
        bundled, from_index = _sort_out(pack(model).packages)
        code |= {package: _zipped(files) for package, files in bundled.items()}
        libraries = needed_for(from_index)
    # A local label, as in 2.9.1+cpu, is on no public index.
    return code, [f"{name}=={version.partition('+')[0]}" for name, version in libraries.items() if name != OURS]


@cache
def our_code() -> dict[str, bytes]:
    return {package: _zipped(_files(package, ("*.py", "*.json", "*.toml"))) for package in OUR_PACKAGES}


def _sort_out(packages: set[str]) -> tuple[dict[str, dict[str, Path]], set[str]]:
    """The files of the packages to bundle, and the names of the others. What a bundled one imports is needed too."""
    distributions = metadata.packages_distributions()
    bundled: dict[str, dict[str, Path]] = {}
    from_index: set[str] = set()
    waiting = set(packages)
    while waiting:
        package = waiting.pop()
        owners = [metadata.distribution(name) for name in distributions.get(package, [])]
        if package in KNOWN_PACKAGES or package in sys.stdlib_module_names or any(map(_is_from_index, owners)):
            from_index.add(package)
        elif files := _files(package, ("*.py",)) | _installed_files(package, owners):
            bundled[package] = files
            waiting |= _imported_by(files) - from_index - bundled.keys()
    return bundled, from_index


def _is_from_index(distribution: metadata.Distribution) -> bool:
    """Not if it is a plugin of ours, or came from a folder, a file or Git. Compiled code cannot be bundled, though."""
    if any(file.name.endswith(tuple(EXTENSION_SUFFIXES)) for file in distribution.files or []):
        return True
    if distribution.entry_points.select(group=PLUGIN_GROUP):
        return False
    is_from_conda = (
        distribution.read_text("INSTALLER") or ""
    ).strip() == "conda"  # which leaves its build folder there
    return is_from_conda or distribution.read_text("direct_url.json") is None


def _files(package: str, patterns: tuple[str, ...]) -> dict[str, Path]:
    """By name in the zip. Only by pattern, since a working folder may hold the user's data or keys too."""
    try:
        spec = find_spec(package)
    except ValueError:  # a module that was made in memory
        return {}
    if spec is None:
        return {}
    if spec.submodule_search_locations is None:
        return {f"{package}.py": Path(spec.origin)} if spec.origin and spec.origin.endswith(".py") else {}
    return {
        f"{package}/{path.relative_to(folder).as_posix()}": path
        for folder in spec.submodule_search_locations
        for pattern in patterns
        for path in sorted(Path(folder).rglob(pattern))
    }


def _installed_files(package: str, owners: list[metadata.Distribution]) -> dict[str, Path]:
    """Those that its wheel put in the package, which are its data files too."""
    files = [file for owner in owners for file in owner.files or [] if file.parts[0] == package]
    return {file.as_posix(): Path(file.locate()) for file in files if file.suffix != ".pyc"}


def _imported_by(files: dict[str, Path]) -> set[str]:
    names = set()
    for path in files.values():
        for node in ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else ():
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


def _zipped(files: dict[str, Path]) -> bytes:
    """One file, as a server takes a request for each."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, path in files.items():
            archive.write(path, name)
    return content.getvalue()
