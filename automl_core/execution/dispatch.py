"""Keeping track of the jobs that are running, and of how long they have run."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from automl_core.errors import describe
from automl_core.evaluation.fit import Fit, Job
from automl_core.execution.clock import Clock
from automl_core.execution.executor import Executor

TICK = 0.05  # seconds between looks at the clock and at Ctrl-C, while jobs run
IDLE_TICK = 0.01  # while a worker is starting


@dataclass(frozen=True, eq=False)
class Running:
    job: Job
    owner: Any
    future: Future[Fit]
    since: float


class Dispatcher:
    def __init__(self, executor: Executor, clock: Clock) -> None:
        self.executor = executor
        self.clock = clock
        self.running: list[Running] = []
        self.learner_seconds = 0.0

    def has_room(self) -> bool:
        return self.free_slots > 0 and self.executor.has_room()

    @property
    def free_slots(self) -> int:
        return self.executor.slots - sum(running.job.threads for running in self.running)

    def submit(self, job: Job, owner: Any, sharing_with: int | None = None) -> None:
        """If no more than `sharing_with` other jobs will want the free slots, this one takes its part of them."""
        if sharing_with is not None and self.executor.shares_cores:
            job = replace(job, threads=max(self.free_slots // (sharing_with + 1), 1))
        self.running.append(Running(job, owner, self.executor.submit(job), self.clock.elapsed()))

    def seconds_run(self, running: Running) -> float:
        return self.clock.elapsed() - running.since

    def collect(self) -> list[tuple[Running, Fit]]:
        """Wait a moment, and give what has finished."""
        self.executor.wait([running.future for running in self.running], TICK if self.running else IDLE_TICK)
        done = [running for running in self.running if running.future.done()]
        self.running = [running for running in self.running if running not in done]
        return [(running, self._result(running)) for running in done]

    def _result(self, running: Running) -> Fit:
        try:
            fit = running.future.result()
        except Exception as error:
            cause = f"its process died, by a crash or for lack of memory ({describe(error):.160})"
            return Fit(error=cause, seconds=self.seconds_run(running))
        self.learner_seconds += fit.learner_seconds * running.job.threads
        return fit

    def abort(self, running: Running) -> None:
        self.running.remove(running)
        self.executor.abort(running.future)

    def abort_all(self) -> None:
        for running in list(self.running):
            self.abort(running)

    def run_all(self, jobs: list[Job], timeout: float | None, give_up: Callable[[], bool]) -> dict[int, Fit]:
        """Run the jobs in order, until `give_up`. Gives those that succeeded, by position."""
        waiting = list(enumerate(jobs))
        fits: dict[int, Fit] = {}
        while (waiting or self.running) and not (give_up() or self.executor.lost):
            while waiting and self.has_room():
                position, job = waiting.pop(0)
                self.submit(job, position, sharing_with=len(waiting))
            fits |= {running.owner: fit for running, fit in self.collect() if not fit.error}
            for running in list(self.running):
                if self.seconds_run(running) > (timeout or math.inf):
                    self.abort(running)
        self.abort_all()
        return fits
