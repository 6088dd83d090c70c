"""How MLflow begins to load a logged model. Each model has a copy of this file, beside a zip of each bundled package.

MLflow puts their folder first on sys.path, where plain packages would shadow installed ones.
"""

import atexit
import shutil
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _load_pyfunc(path: str) -> Any:
    for archive in Path(path).parents[1].glob("code/*.zip"):
        installed = find_spec(archive.stem)
        if not (installed and installed.origin):  # a mere folder of that name has no origin
            folder = tempfile.mkdtemp(prefix="automl-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            shutil.unpack_archive(archive, folder)
            sys.path.append(folder)
    return import_module("automl_plugins.tracking.pyfunc")._load_pyfunc(path)
