"""MLflow as the place of review: a parent run for the result, and child runs for its trials.

Here is when things are logged, and `record` has what. All calls to MLflow are made on a background thread, and so is
its import, so the modules that import it are named only inside methods.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from automl_core.api import AutoMLError, Candidate, Observer, Outcome, RunInfo, hookimpl
from automl_core.options import Options
from automl_plugins.tracking.address import Address
from automl_plugins.tracking.background import Background, import_mlflow, import_what_is_looked_for

SHARE_OF_BUDGET = 0.05  # for child runs
BUDGET_FOR_A_REPORT = 50  # from here, drawing it takes about as small a share
REPORT_SECONDS = 3.0
REPORT_SECONDS_A_COLUMN = 1e-3
SHORT_BUDGET = 8.0  # seconds: too few to hide MLflow's start-up, which takes about 3 and shares the cores
CHILD_SECONDS = 0.02  # until one has been timed
ENDING_IN_CHILDREN = 8  # the result, the model and the last child runs take about as long as so many child runs
MOST_RESERVED = 0.1  # of the budget. A store that is slower than this makes the call late, and not the model worse.
SECONDS_AFTER_CTRL_C = 0.2
TRY_AGAIN = "Try again once that is put right."


class Tracker(Observer):
    name = "mlflow"
    description = "records each run in MLflow"
    stores_runs = True

    def __init__(self) -> None:
        self.address: Address | None = None
        self.background = Background()
        self.connection: Any = None
        self.record: Any = None
        self.is_searching = False
        self.child_seconds: list[float] = []
        self.child_cpu_seconds = 0.0
        self.best_losses: dict[str, float] = {}  # by label

    def prepare(self, options: Options) -> None:
        if not options.tracking:
            return
        self.settings = options.tracking
        self.address = Address.of(self.settings.uri)
        if self.run_id:  # `reopened` connects, and creates neither a store nor an experiment
            return
        problem = f"Cannot use MLflow at {self.address}"
        remedy = "Start the server, correct the uri or experiment in tracking, or pass tracking=False."
        is_short = (options.budget or math.inf) < SHORT_BUDGET
        must_wait = self._attempt(self._must_open_first, problem, remedy) or is_short
        if not must_wait:
            import_what_is_looked_for()
        self.background.add(import_mlflow)
        self.background.add(self._connect)
        if must_wait:
            self._wait(problem, remedy)
        self.background.add(lambda: self.record.warm_up())
        if is_short:
            self._wait(problem, remedy)

    def _must_open_first(self) -> bool:
        """Whether the search should wait for the store: where that may bring a mistake to light, or costs little."""
        assert self.address
        if not self.address.file:
            return True
        if self.address.is_new():
            return False
        return "mlflow" in sys.modules or self.address.names_experiment(self.settings.experiment)

    def _connect(self) -> None:
        from automl_plugins.tracking.connection import Connection
        from automl_plugins.tracking.record import Record

        assert self.address
        self.connection = Connection(self.address)
        if self.run_id:
            self.connection.connect()
        else:
            self.connection.open(self.settings.experiment)
        self.record = Record(self.connection, self.settings)

    def started(self, run: RunInfo) -> None:
        self.run = run
        self.is_searching = True
        if self.address:
            self.background.add(lambda: self.record.start(run))

    def reopened(self, run_id: str) -> None:
        if not self.address:
            raise AutoMLError("This run had tracking=False, so its store is not known. Call result.log() first.")
        self.background.add(import_mlflow)
        self.background.add(self._connect)
        self.background.add(lambda: self.record.reopen(run_id))
        remedy = "If it is in another store, set MLFLOW_TRACKING_URI to that one."
        self._wait(f"Cannot open the run {run_id} in MLflow at {self.address}", remedy)

    def trial_finished(self, candidate: Candidate) -> None:
        if not self.address:
            return
        if self.background.error:
            self._finish_logging()  # which raises it
        loss = candidate.score if self.run.direction == "minimize" else -candidate.score
        leads = candidate.ok and loss < self.best_losses.get(candidate.label, math.inf)
        if leads:
            self.best_losses[candidate.label] = loss
        self.background.add(partial(self._log_trial, candidate, leads))

    def _log_trial(self, candidate: Candidate, leads: bool) -> None:
        """Waiting for the store costs the search nothing, but this thread's CPU time is taken from it.

        Trials that lead their label get the whole share, and others half, so that few leaders are left for the end.
        """
        share = SHARE_OF_BUDGET if leads else SHARE_OF_BUDGET / 2
        is_affordable = not self.run.options.budget or self.child_cpu_seconds < share * self.run.elapsed()
        if not (self.is_searching and is_affordable):
            return
        start = time.perf_counter()
        cpu_start = time.thread_time()
        with suppress(Exception):  # it is tried again at the end
            self.record.child(candidate)
            self.child_seconds.append(time.perf_counter() - start)
        self.child_cpu_seconds += time.thread_time() - cpu_start

    def wants_report(self) -> bool:
        return bool(self.address) and (self.run.options.budget or self.run.elapsed()) >= BUDGET_FOR_A_REPORT

    def seconds_needed(self) -> float:
        if not self.address:
            return 0.0
        # The quickest, because at the end no search competes with this thread.
        ending = ENDING_IN_CHILDREN * min(self.child_seconds, default=CHILD_SECONDS)
        report = REPORT_SECONDS + REPORT_SECONDS_A_COLUMN * self.run.n_columns if self.wants_report() else 0.0
        return min(ending, MOST_RESERVED * (self.run.options.budget or math.inf)) + report

    def finished(self, outcome: Outcome) -> None:
        if not self.address:
            return
        self.is_searching = False
        self.background.add(lambda: self.record.finish(outcome, partial(self._spare_seconds, outcome)))
        self._finish_logging()
        self.run_id = self.record.run_id
        if self.run.options.progress:
            print(f"automl: logged to MLflow. To review it, {self.record.how_to_open()}", file=sys.stderr)
        if problem := self.record.registration_problem:
            warnings.warn(problem, stacklevel=2)

    def _spare_seconds(self, outcome: Outcome) -> float:
        """For the child runs that the search left out."""
        budget = self.run.options.budget
        if outcome.interrupted:
            return SECONDS_AFTER_CTRL_C
        return min(budget - self.run.elapsed(), SHARE_OF_BUDGET * budget) if budget else math.inf

    def failed(self, error: BaseException) -> None:
        if self.address:
            self.is_searching = False
            self.background.add(lambda: self.record.fail(error))
            self._wait("MLflow could not mark the run as ended", "It may show as running.")

    def reported(self, outcome: Outcome, html: str) -> None:
        if not self.address:
            return
        self.background.add(lambda: self.record.report(html))
        if not self.is_searching:
            self._wait("MLflow could not log the report", TRY_AGAIN)

    def evaluated(self, outcome: Outcome, scores: pd.DataFrame) -> None:
        if self.address:
            self.background.add(lambda: self.record.test_scores(scores))
            self._wait("MLflow could not log the test scores", TRY_AGAIN)

    def _finish_logging(self) -> None:
        remedy = "The result is whole. Once that is put right, call result.log()."
        try:
            self._wait("MLflow could not log the run", remedy)
        except AutoMLError:
            if self.record:
                self.connection.calls.give_up()
                # If the store still answers, the run should not seem to be running for ever.
                self.background.try_briefly(self.record.abandon)
            raise

    def _wait(self, problem: str, remedy: str) -> None:
        def check() -> None:
            if self.connection:
                self.connection.calls.check()

        self._attempt(partial(self.background.wait, check), problem, remedy)

    def _attempt(self, action: Callable[[], Any], problem: str, remedy: str) -> Any:
        """Our error is raised outside the handler, so that none is chained to it: those may hold a password."""
        assert self.address
        try:
            return action()
        except Exception as error:
            cause = self.address.cause(error)
        raise AutoMLError(f"{problem} ({cause}). {remedy}")


@hookimpl
def automl_observers() -> list[Observer]:
    return [Tracker()]
