"""A child process that runs calls in order. It needs only a pipe: process pools need POSIX semaphores too."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

import cloudpickle
from loky.backend.process import LokyProcess
from loky.backend.utils import get_exitcodes_terminated_worker, kill_process_tree

_start_lock = threading.Lock()


class ProcessDiedError(RuntimeError):
    """The process exited before it returned the result of a call."""


class ChildProcess:
    """Unlike multiprocessing's own, loky's processes do not import the user's script."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._connection, child_connection = Pipe()
        self._process = LokyProcess(target=_serve_calls, args=(child_connection,), daemon=False, env=environment)
        # A daemon, such as a Pool's worker, may start no child lest it be orphaned. Ours exit with their parent.
        parent = current_process()
        with _start_lock, child_connection:
            was_daemon, parent.daemon = parent.daemon, False
            try:
                self._process.start()
            finally:
                parent.daemon = was_daemon
        self.pid: int = self._process.pid
        self._calls: SimpleQueue[tuple[Future[Any], Any] | None] = SimpleQueue()
        threading.Thread(target=self._relay_calls, name="automl-worker", daemon=True).start()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._calls.put((future, (function, arguments)))
        return future

    def _relay_calls(self) -> None:
        with self._connection:
            for future, call in iter(self._calls.get, None):
                try:
                    result, error = cloudpickle.loads(self._exchange_bytes(cloudpickle.dumps(call)))
                except Exception as transport_error:
                    result, error = None, transport_error
                if error is None:
                    future.set_result(result)
                else:
                    future.set_exception(error)

    def _exchange_bytes(self, request: bytes) -> bytes:
        try:
            self._connection.send_bytes(request)
            return self._connection.recv_bytes()
        except EOFError, OSError:
            raise ProcessDiedError(f"exit code {get_exitcodes_terminated_worker({self.pid: self._process})}") from None

    def kill(self) -> None:
        """With its descendants."""
        if self._process.is_alive():  # otherwise its pid may have been reused
            kill_process_tree(self._process)
        self._calls.put(None)


def _serve_calls(connection: Connection) -> None:
    while True:
        connection.send_bytes(_run_call(connection.recv_bytes()))


def _run_call(pickled_call: bytes) -> bytes:
    try:
        function, arguments = cloudpickle.loads(pickled_call)
        return cloudpickle.dumps((function(*arguments), None))
    except BaseException as error:
        return cloudpickle.dumps((None, error))
