"""Process-wide state that fits and predictions change, restored in whatever order their threads finish."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_is_ignoring_warnings = ContextVar("is_ignoring_warnings", default=False)


class _SharedContext:
    """A reference-counted context: the first caller in any thread enters it, and the last one exits it."""

    def __init__(self, make_context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make_context = make_context
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._reference_count = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._reference_count:
                self._stack.enter_context(self._make_context())
            self._reference_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._reference_count -= 1
                if not self._reference_count:
                    self._stack.close()


@cache
def _get_thread_pools() -> tuple[ThreadpoolController, ThreadpoolController]:
    """The pools whose limit is thread-local, and those whose limit is process-wide."""
    pools = ThreadpoolController()
    local = pools.select(internal_api=["openmp", "mkl"]).lib_controllers
    local += pools.select(internal_api="openblas").select(threading_layer="openmp").lib_controllers
    local_paths = [pool.filepath for pool in local]
    shared_paths = [pool.filepath for pool in pools.lib_controllers if pool not in local]
    return pools.select(filepath=local_paths), pools.select(filepath=shared_paths)


@_SharedContext
@contextmanager
def _limit_shared_pools() -> Iterator[None]:
    """threadpoolctl ignores all threads but the one that controls OpenBLAS, so control is released after each call."""
    limiter = _get_thread_pools()[1].limit(limits=1)
    OpenBLASController.clear_controlling_thread()
    try:
        yield
    finally:
        limiter.restore_original_limits()
        OpenBLASController.clear_controlling_thread()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, so that they do not compete with our own workers and threads."""
    with _limit_shared_pools(), _get_thread_pools()[0].limit(limits=1):
        yield


# Overlapping calls of `catch_warnings`, ours or a library's, restore each other's filters. This encloses them all.
preserve_warning_filters = _SharedContext(warnings.catch_warnings)


class _MatchesWhileIgnoring(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _is_ignoring_warnings.get()


class _IgnoredWarning(Warning, metaclass=_MatchesWhileIgnoring):
    """As a filter's category, it matches every warning inside `ignore_warnings`, and none from another thread."""


@contextmanager
def ignore_warnings() -> Iterator[None]:
    """Ignore the warnings of this thread alone."""
    with preserve_warning_filters(), _is_ignoring_warnings.set(True):
        warnings.simplefilter("ignore", _IgnoredWarning)
        yield


@_SharedContext
def pause_autologging() -> AbstractContextManager[Any]:
    """MLflow's autologging would make a run of each internal fit. It cannot be on unless MLflow is imported."""
    autologging = sys.modules.get("mlflow.utils.autologging_utils")
    if getattr(autologging, "_AUTOLOGGING_GLOBALLY_DISABLED", False):  # a nested call would enable it on exit
        return nullcontext()
    return getattr(autologging, "disable_autologging", nullcontext)()


@contextmanager
def isolate_fits() -> Iterator[None]:
    """Encloses any work that fits estimators in the user's process."""
    with one_blas_thread(), preserve_warning_filters(), pause_autologging():
        yield
