"""What runs inside a local worker. It starts before scikit-learn is imported, so that the imports run side by side."""

import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
import time
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from automl_core.execution.parcel import Parcel

PARENT_CHECK_SECONDS = 0.25
CANCEL = getattr(signal, "SIGUSR1", None)  # Windows has no such signal

_fitter: Any = None
_is_fitting = False
_born = time.time()


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes an estimator's `except Exception`."""


def _cancel(*_: Any) -> None:
    if _is_fitting:
        raise Cancelled


def settle_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    if CANCEL:
        signal.signal(CANCEL, _cancel)
    warnings.simplefilter("ignore")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    with contextlib.suppress(OSError):  # on Linux, be the first to go when memory runs out
        Path("/proc/self/oom_score_adj").write_text("1000")
    atexit.register(os._exit, 0)  # the parent waits for this process to end, and it has nothing to save
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)


def start_up(modules: list[str]) -> None:
    """Modules make no garbage, yet the collector would search them again and again."""
    gc.disable()
    import_modules(modules)
    gc.freeze()
    gc.enable()


def import_modules(modules: list[str]) -> None:
    for module in modules:
        with contextlib.suppress(Exception):  # a broken plugin is reported by the registry
            import_module(module)


def has_stale_code() -> bool:
    """Whether a module that this process holds was edited after it started."""
    for module in list(sys.modules.values()):
        with contextlib.suppress(Exception):  # many have no file
            if _born < os.stat(vars(module)["__file__"]).st_mtime <= time.time():  # noqa: PTH116 - thrice as quick
                return True
    return False


def load(parcel: Parcel, path: list[str], folder: Path) -> None:
    global _fitter
    sys.path[:] = path
    os.chdir(folder)
    _fitter = parcel.open()


def unload() -> None:
    global _fitter
    _fitter = None
    os.chdir(Path(sys.executable).anchor)  # so that the user's folder can be removed


def run(job: Any) -> Any:
    global _is_fitting
    try:
        _is_fitting = True
        return _fitter.run(job)
    finally:
        _is_fitting = False
