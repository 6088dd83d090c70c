"""Doing MLflow's work on a thread beside the search."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from importlib import import_module

CHECK_EVERY_SECONDS = 0.5
BRIEF_SECONDS = 1.0
NO_TELEMETRY = "MLFLOW_DISABLE_TELEMETRY"
LOOKED_FOR = ("polars", "pyspark.sql")

Job = Callable[[], object]


class Background:
    """Runs jobs in order. After one fails, the rest are dropped, and `wait` raises its error.

    The thread is a daemon, as MLflow retries for minutes on a server that has died. It ends when it runs out of jobs.
    """

    def __init__(self) -> None:
        self.error: Exception | None = None
        self._jobs: deque[Job] = deque()
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()

    def add(self, job: Job) -> None:
        with self._lock:
            self._jobs.append(job)
            if self._idle.is_set():
                self._idle.clear()
                _start(self._work)

    def _work(self) -> None:
        while job := self._next():
            try:
                _silence_mlflow()
                job()
            except Exception as error:
                self.error = self.error or error

    def _next(self) -> Job | None:
        with self._lock:
            if self._jobs and not self.error:
                return self._jobs.popleft()
            self._jobs.clear()
            self._idle.set()
            return None

    def wait(self, check: Job) -> None:
        """Wait for all jobs. Meanwhile `check` is called now and then, and raises to give up."""
        while not self._idle.wait(CHECK_EVERY_SECONDS):
            check()
        error = self.error
        self.error = None
        if error:
            raise error

    def try_briefly(self, job: Job) -> None:
        """Drop the waiting jobs, and give this one a moment on a thread of its own, in case the first is stuck."""

        def attempt() -> None:
            _silence_mlflow()
            with suppress(Exception):
                job()

        with self._lock:
            self._jobs.clear()
        _start(attempt).join(BRIEF_SECONDS)


def _start(work: Job) -> threading.Thread:
    """With the caller's context, which holds MLflow's active workspace."""
    thread = threading.Thread(target=copy_context().run, args=(work,), name="automl-mlflow", daemon=True)
    thread.start()
    return thread


def _silence_mlflow() -> None:
    """On this thread alone."""
    if "mlflow" in sys.modules:
        import_module("mlflow.utils.logging_utils").should_suppress_logs_in_thread.set(True)


def import_mlflow() -> None:
    """With its telemetry off, unless the user has said otherwise. MLflow decides that as it is imported."""
    turns_off = "mlflow" not in sys.modules and NO_TELEMETRY not in os.environ
    if turns_off:
        os.environ[NO_TELEMETRY] = "true"
    try:
        import_module("mlflow")
    finally:
        if turns_off:
            os.environ.pop(NO_TELEMETRY, None)


def import_what_is_looked_for() -> None:
    """Call this before MLflow is imported on a thread.

    MLflow imports these if they are installed. scikit-learn looks for them in sys.modules, to tell what a table is,
    and would fail on one that is half imported.
    """
    for name in LOOKED_FOR:
        with suppress(ImportError):
            import_module(name)
