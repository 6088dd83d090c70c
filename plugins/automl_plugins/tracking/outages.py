"""Riding out a server's faults, and noticing soon that it is down. MLflow alone would go on trying for minutes."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import MSSQL, MYSQL, POSTGRES
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from automl_core.api import AutoMLError
from automl_plugins.tracking.address import Address

# Seconds for each try of a probe. At first a slow reply passes, and silence is an error within 5 s.
FIRST_TIMEOUTS = (3.0, 0.6, 0.6)
LATER_TIMEOUTS = (10.0, 2.0, 2.0)  # by then, there is a result to lose
PROBE_PAUSE = 0.2
SLOW_CALL_SECONDS = 3.0  # once a call has taken this long, the server is probed
STUCK_CALL_SECONDS = 60.0  # and then it is given up, even if the server answers others
RETRY_PAUSES = (0.2, 1.0, 3.0)
SERVER_ERROR = 500  # and above


class Calls:
    """Makes calls to a store, and lets another thread judge whether the one under way is worth waiting for."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.upload_seconds = 0.0  # that a large upload may take on top of the usual
        self._began: float | None = None
        self._caller: threading.Thread | None = None
        self._given_up: threading.Thread | None = None

    def make(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Tried again after a server's error: MLflow does that only for calls that create nothing."""
        if threading.current_thread() is self._given_up:
            raise AutoMLError("the store was given up")
        self._caller = threading.current_thread()
        self._began = time.monotonic()
        try:
            for pause in RETRY_PAUSES:
                try:
                    return method(*arguments, **keywords)
                except MlflowException as error:
                    if error.get_http_status_code() < SERVER_ERROR:
                        raise
                time.sleep(pause)
            return method(*arguments, **keywords)
        finally:
            self._began = None

    def check(self) -> None:
        """Raise if the call under way is stuck, or its server is down."""
        now = time.monotonic()
        seconds = now - (self._began or now)
        if seconds > STUCK_CALL_SECONDS + self.upload_seconds:
            raise AutoMLError(f"a request has not succeeded in {seconds:.0f} s")
        if seconds > SLOW_CALL_SECONDS:
            probe(self.address, LATER_TIMEOUTS)

    def give_up(self) -> None:
        """If the call under way ever returns, its thread makes no other."""
        self._given_up = self._caller


class Retrying:
    """An object's methods, made through `Calls`."""

    def __init__(self, target: Any, calls: Calls) -> None:
        self._target = target
        self._calls = calls

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._calls.make, getattr(self._target, name))


def probe(address: Address, timeouts: tuple[float, ...]) -> None:
    """Raise if the server or the database is down."""
    if address.is_http:
        for timeout in timeouts[:-1]:
            with suppress(MlflowException, AutoMLError):
                _ask_server(address.uri, timeout)
                return
            time.sleep(PROBE_PAUSE)
        _ask_server(address.uri, timeouts[-1])
    elif address.uri.startswith((POSTGRES, MYSQL, MSSQL)):
        from mlflow.store.db.utils import create_sqlalchemy_engine

        engine = create_sqlalchemy_engine(address.uri)
        engine.connect().close()
        engine.dispose()


def _ask_server(uri: str, timeout: float) -> None:
    """For something that needs its database. Any answer but a server's error will do."""
    response = http_request(
        get_default_host_creds(uri),
        "/api/2.0/mlflow/experiments/get",
        "GET",
        params={"experiment_id": "0"},
        max_retries=0,
        raise_on_status=False,
        timeout=timeout,
    )
    if response.status_code >= SERVER_ERROR:
        raise AutoMLError(f"it answers with the error {response.status_code}")
