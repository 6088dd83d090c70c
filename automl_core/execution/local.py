"""Local workers: processes that can be killed one by one, stay warm between calls and die with their parent."""

import math
import os
import sys
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from loky import cpu_count

from automl_core.errors import AutoMLError, describe
from automl_core.execution import worker as inside
from automl_core.execution.parcel import Parcel
from automl_core.execution.process import ChildProcess, ProcessDiedError
from automl_core.options import Options

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
WORKER_ENVIRONMENT = {
    **dict.fromkeys(THREAD_VARIABLES, "1"),
    # glibc would hand each large temporary array back to the kernel, and fault it in again page by page.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
}

# A cancelled fit ends at its next line of Python, which mostly comes at once.
CANCEL_SECONDS = 0.05
LAST_WAIT_SECONDS = 0.2
STUCK_SECONDS = 1.0  # about what a new worker takes to start

_idle: list[_Worker] = []
_idle_lock = threading.Lock()


class _Worker:
    def __init__(self) -> None:
        self.warm = False  # whether it has served an earlier call
        self.splits: set[int | None] = set()  # of the present problem, whose views it may hold
        self.job: Future | None = None
        self.replace_at = math.inf  # if its job has not ended by then
        self.process = ChildProcess(WORKER_ENVIRONMENT)
        self.call = self.process.submit
        self.call(inside.settle_in, os.getpid())
        self.loading = self.call(inside.start_up, ["automl_core.evaluation.fit"])

    @property
    def busy(self) -> bool:
        return self.job is not None and not self.job.done()

    @property
    def dead(self) -> bool:
        ended = [future for future in (self.job, self.loading) if future and future.done()]
        return any(isinstance(future.exception(), ProcessDiedError) for future in ended)

    @property
    def stuck(self) -> bool:
        return self.busy and time.monotonic() >= self.replace_at

    def start(self, job: Any) -> Future:
        self.replace_at = math.inf
        self.splits.add(job.split)
        self.job = self.call(inside.run, job)
        return self.job

    def cancel(self) -> None:
        """End its job, and if possible keep the process, with its imports and its views."""
        assert self.job
        self.replace_at = time.monotonic()
        if inside.CANCEL:
            self.replace_at += STUCK_SECONDS
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, inside.CANCEL)
            wait([self.job], CANCEL_SECONDS)

    def kill(self) -> None:
        self.process.kill()


def _slots(n_jobs: int | None) -> int:
    return n_jobs if n_jobs and n_jobs > 0 else cpu_count()


def start_workers(options: Options) -> None:
    """Ahead of a run, so that their imports and this process's go side by side."""
    if options.executor is None:
        with _idle_lock:
            _idle.extend(_Worker() for _ in range(_slots(options.n_jobs) - len(_idle)))
        _stop_idle_at_exit(os.getpid())


class LocalExecutor:
    """An `Executor`. This module imports nothing heavy, so that workers can start first."""

    lost = False
    shares_cores = True

    def __init__(self, n_jobs: int | None) -> None:
        self.slots = _slots(n_jobs)
        with _idle_lock:
            self._workers = [_idle.pop() for _ in range(min(self.slots, len(_idle)))]
        # They look while this process reads the table.
        self._is_stale = {worker: worker.call(inside.has_stale_code) for worker in self._workers if worker.warm}
        self._workers += [_Worker() for _ in range(self.slots - len(self._workers))]
        self._parcel: Parcel | None = None
        self._modules: list[str] = []

    def _send_problem(self, worker: _Worker) -> None:
        worker.splits = set()
        worker.loading = worker.call(inside.load, self._parcel, sys.path, Path.cwd())

    def _replace(self, worker: _Worker) -> None:
        worker.kill()
        fresh = _Worker()
        self._workers[self._workers.index(worker)] = fresh
        fresh.loading = fresh.call(inside.import_modules, self._modules)
        if self._parcel:
            self._send_problem(fresh)

    def warm_up(self, modules: list[str]) -> None:
        self._modules = modules
        wait([worker.call(inside.import_modules, modules) for worker in self._workers])

    def load(self, fitter: Any) -> None:
        if self._parcel:
            self._parcel.discard()
        try:
            self._parcel = Parcel.of(fitter)
        except OSError as error:
            raise AutoMLError(
                f"The table cannot be shared with the workers ({error}). Set TMPDIR to a folder with room."
            ) from error
        except Exception as error:
            raise _unsendable(error) from error
        for worker in self._workers:
            self._send_problem(worker)
        for worker in list(self._workers):
            # It may have died while it was idle, or hold code that has been edited.
            if worker.loading.exception() or (worker.warm and self._is_stale[worker].result()):
                self._replace(worker)
        for worker in self._workers:
            if failure := worker.loading.exception():
                raise _unsendable(failure) from failure

    def _free(self) -> _Worker | None:
        for worker in list(self._workers):
            if worker.dead or worker.stuck:
                self._replace(worker)
        return next((worker for worker in self._workers if worker.loading.done() and not worker.busy), None)

    def has_room(self) -> bool:
        return self._free() is not None

    def cheapest(self, jobs: Sequence[Any]) -> Any:
        """One of a split whose views the free worker holds; or else of one that no other worker holds."""
        free = self._free()
        assert free is not None
        held = set().union(*(worker.splits for worker in self._workers))
        return min(jobs, key=lambda job: (job.split not in free.splits, job.split in held))

    def submit(self, job: Any) -> Future:
        worker = self._free()
        assert worker is not None
        return worker.start(job)

    def wait(self, futures: Collection[Future], seconds: float) -> None:
        wait(futures or [Future()], seconds, FIRST_COMPLETED)

    def abort(self, future: Future) -> None:
        for worker in self._workers:
            if worker.job is future and worker.busy:
                worker.cancel()

    def close(self, keep_warm: bool) -> None:
        if self._parcel:
            self._parcel.discard()
        self._parcel = None
        if keep_warm:  # a new worker would cost the next call more
            wait([worker.job for worker in self._workers if worker.job], LAST_WAIT_SECONDS)
        for worker in list(self._workers):
            if not keep_warm:
                worker.kill()
            elif worker.busy or worker.dead:
                self._replace(worker)
        if keep_warm:
            _keep_idle(self._workers)
        self._workers = []


def _unsendable(error: BaseException) -> AutoMLError:
    return AutoMLError(
        f"The families or the metric cannot be sent to a worker process ({describe(error)}). "
        "They must be picklable: open files, locks and connections inside `fit`, and not before."
    )


def _keep_idle(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.warm = True
        worker.job = None
        worker.loading = worker.call(inside.unload)
    with _idle_lock:
        _idle.extend(workers)
    _stop_idle_at_exit(os.getpid())


def _stop_idle() -> None:
    while _idle:
        _idle.pop().kill()


@cache
def _stop_idle_at_exit(process: int) -> None:
    """Once a process. Python's exit waits for the workers, so they are killed ahead of that."""
    from multiprocessing.util import Finalize

    Finalize(None, _stop_idle, exitpriority=100)  # a pool's worker waits for its children before any other exit hook


if hasattr(os, "register_at_fork"):  # a forked child has none of the threads that serve these workers
    os.register_at_fork(after_in_child=_idle.clear)
