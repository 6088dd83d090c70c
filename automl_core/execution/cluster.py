"""Running jobs on a Dask cluster."""

import contextlib
import re
import uuid
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

from distributed import Client, WorkerPlugin, get_worker

from automl_core.errors import AutoMLError, describe, strip_credentials
from automl_core.evaluation.fit import Fit, Fitter, Job
from automl_core.execution.worker import import_modules

CONNECT_SECONDS = 5  # a scheduler that is up answers at once
FIRST_WORKER_SECONDS = 30  # a cluster that was just started needs a while


class _Holder(WorkerPlugin):
    """Dask gives a plugin to each worker once, those that join or restart later too."""

    def __init__(self, fitter: Fitter) -> None:
        self.fitter = fitter


def _run(name: str, job: Job) -> Fit:
    return get_worker().plugins[name].fitter.run(job)


class DaskExecutor:
    shares_cores = False

    def __init__(self, client: Any) -> None:
        self._owned = isinstance(client, str)
        if not (self._owned or isinstance(client, Client)):
            raise AutoMLError(f"executor is a {type(client).__name__}. Give a Dask client, or a scheduler's address.")
        # A client that fails to connect must be closed here: its finalizer can deadlock the next one's constructor.
        self._client: Any = Client.__new__(Client) if self._owned else client
        try:
            if self._owned:
                self._client.__init__(client, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except (OSError, ValueError) as error:
            if self._owned:
                with suppress(Exception):  # it may be half constructed
                    self._client.close()
            # Dask quotes fragments of an address, in which credentials cannot be recognized.
            host, cause = str(client), describe(error)
            if self._owned and re.search("[@?]", client):
                host, cause = strip_credentials(client), type(error).__name__
            raise AutoMLError(f"No Dask worker answers at {host} ({cause}). Start the cluster.") from None
        self.slots = sum(self._client.nthreads().values())
        self._name = f"automl-{uuid.uuid4().hex}"
        self._remote: dict[Future[Fit], Any] = {}

    @property
    def lost(self) -> bool:
        return self._client.status != "running"

    def warm_up(self, modules: list[str]) -> None:
        self._client.run(import_modules, modules)

    def load(self, fitter: Fitter) -> None:
        self._client.register_plugin(_Holder(fitter), name=self._name)

    def has_room(self) -> bool:
        self._remote = {future: remote for future, remote in self._remote.items() if not future.done()}
        return len(self._remote) < self.slots and not self.lost

    def cheapest(self, jobs: Sequence[Job]) -> Job:
        return jobs[0]  # Dask chooses the worker

    def submit(self, job: Job) -> Future[Fit]:
        future: Future[Fit] = Future()
        remote = self._remote[future] = self._client.submit(_run, self._name, job, pure=False)

        async def relay() -> None:
            try:
                future.set_result(await remote)
            except BaseException as error:
                future.set_exception(RuntimeError(describe(error)))

        self._client.loop.add_callback(relay)
        return future

    def wait(self, futures: Collection[Future[Fit]], seconds: float) -> None:
        wait(futures or [Future()], seconds, FIRST_COMPLETED)

    def abort(self, future: Future[Fit]) -> None:
        """Dask cannot stop a running task, so its result is ignored and its slot stays taken until it ends."""

    def close(self, keep_warm: bool) -> None:
        if not self.lost:
            with contextlib.suppress(OSError, ValueError):  # the cluster has just gone, or was never loaded
                self._client.cancel(list(self._remote.values()))
                self._client.unregister_worker_plugin(self._name)
        self._remote = {}
        if self._owned:
            self._client.close()
