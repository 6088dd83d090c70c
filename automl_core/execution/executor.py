"""Where jobs run."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from typing import Protocol

from automl_core.evaluation.fit import Fit, Fitter, Job


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs can run at once."""

    @property
    def lost(self) -> bool:
        """Whether no job will ever finish again."""

    @property
    def shares_cores(self) -> bool:
        """Whether one job can use the cores of slots that are free."""

    def warm_up(self, modules: list[str]) -> None:
        """Wait until the workers have imported these."""

    def load(self, fitter: Fitter) -> None:
        """Send the table and the families to each worker."""

    def has_room(self) -> bool:
        """Whether a job would start at once."""

    def cheapest(self, jobs: Sequence[Job]) -> Job:
        """The one to submit next, where the free workers differ in what they hold."""

    def submit(self, job: Job) -> Future[Fit]: ...

    def wait(self, futures: Collection[Future[Fit]], seconds: float) -> None:
        """Return when one of these is done, or after so many seconds."""

    def abort(self, future: Future[Fit]) -> None: ...

    def close(self, keep_warm: bool) -> None: ...
