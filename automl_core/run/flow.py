"""A run from end to end: table, task, splits, trials, choice, result."""

import math
import warnings
from contextlib import ExitStack, nullcontext
from typing import Any

from automl_core.analysis.inspection import SECONDS
from automl_core.api import Estimate, Members, Origin, Outcome, RunInfo, Timing
from automl_core.api.registry import Registry
from automl_core.choice.assemble import Assembler
from automl_core.choice.chooser import Chooser
from automl_core.choice.estimate import assess
from automl_core.choice.ranking import Ranking
from automl_core.errors import AutoMLError
from automl_core.evaluation.fit import Fitter
from automl_core.evaluation.problem import make_problem
from automl_core.evaluation.splits import default_resampling
from automl_core.execution.clock import Clock
from automl_core.execution.dispatch import Dispatcher
from automl_core.execution.executor import Executor
from automl_core.execution.interrupt import Interruption
from automl_core.execution.journal import Journal
from automl_core.execution.local import LocalExecutor
from automl_core.execution.observers import Observers
from automl_core.model.threads import isolate_fits
from automl_core.options import Options
from automl_core.parsing.targets import target_as_column
from automl_core.persistence.store import MANIFEST
from automl_core.result import findings
from automl_core.result.conclusion import RunFacts, conclude
from automl_core.result.saved import read_saved
from automl_core.result.selection import Selection, restored
from automl_core.run import folder_1, format_2, preparation
from automl_core.search.baselines import add_baselines
from automl_core.search.finishing import refit, score_on_new_groups
from automl_core.search.later_rows import estimate_unless_beaten, predict_forward
from automl_core.search.ledger import Ledger
from automl_core.search.loop import Search
from automl_core.search.reserve import Reserve
from automl_core.search.scheduler import Scheduler
from automl_core.table.prepare import Table

# A run folder holds the figures behind the report's plots, so that it reopens without the table.
INSPECTION_SHARE = 0.05
MIN_INSPECTION_SECONDS = 0.3
# Of the budget, where the rows are sorted by a date that the user did not name.
FORECASTER_SHARE = 0.25
FORWARD_CHECK_SHARE = 0.1
FORECASTER_DIRECTORY = "forecaster"


def run_selection(data: Any, target: Any, options: Options, origin: Origin, import_seconds: float = 0.0) -> Selection:
    with ExitStack() as held:
        run = _Run(options, origin, held)
        run.clock.spend_on_start_up(import_seconds)
        run.read(*target_as_column(data, target))
        if earlier := run.earlier_result():
            return earlier
        run.start()
        try:
            result = run.conclude(run.search())
        except BaseException as error:
            run.observers.tell("failed", error)
            raise
        run.publish(result)
        return result


class _Run:
    """One call, as the steps of `run_selection`. All that it opens is closed by `held`."""

    def __init__(self, options: Options, origin: Origin, held: ExitStack, parent: _Run | None = None) -> None:
        """With a `parent`, this is its search for a forecaster, on its workers."""
        self.options = options
        self.origin = origin
        self.held = held
        self.parent = parent
        self.clock = Clock(options.budget)
        self.stop: Interruption = parent.stop if parent else Interruption()
        with self.clock.start_up("imports"):
            self.executor: Executor = parent.executor if parent else _executor(options)
            if not parent:
                held.push(self._close_executor)
            self.registry: Registry = parent.registry if parent else Registry(options.plugins)
        held.enter_context(isolate_fits())
        self.journal = Journal(options.run_dir, options.allow_pickle) if options.run_dir else None
        if self.journal:
            held.callback(self.journal.close)
        self.has_ended = bool(self.journal and self.journal.has_reached(options))

    def _close_executor(self, error_type: type[BaseException] | None, *_: Any) -> None:
        self.executor.close(keep_warm=not self.stop.requested and error_type is not KeyboardInterrupt)

    def read(self, data: Any, target: Any) -> None:
        """Check the table, and settle the metric, the splits and the families."""
        options = self.options
        journal = self.journal
        legacy_reader = {1: folder_1.read, 2: format_2.read}.get(journal.header.get("format", 0)) if journal else None
        if journal and legacy_reader:
            self.table, self.problem, self.recorded = legacy_reader(data, target, options, self.registry, journal)
            return
        # The user's own features, such as embeddings, may take far longer than the search.
        with self.clock.stopped() if options.features else nullcontext():
            table = preparation.read(data, target, options, self.registry)
        self.plan(table)

    def plan(self, table: Table) -> None:
        options, journal = self.options, self.journal
        self.table = table
        resampling = default_resampling(self.table.task, options.budget and options.budget * self.executor.slots)
        if journal:
            journal.check_options(self.table.target, options)
            resampling = journal.header.get("resampling", resampling)  # the budget or the cores may have changed
        self.problem = make_problem(self.table.task, options, self.registry, resampling)
        if journal:
            journal.begin(self.table.target, options, self.table.fingerprint(), self.problem, resampling)
        self.recorded = journal.read() if journal else {}

    def earlier_result(self) -> Selection | None:
        """That of the same call, if its run folder holds it."""
        if not (self.journal and self.has_ended and (self.journal.folder / MANIFEST).exists()):
            return None
        saved = read_saved(self.journal.folder, self.options.allow_pickle)
        return restored(saved, self.table.task.frame, self.options)

    def start(self) -> None:
        """Ready the observers and the workers."""
        # It times the metric, which must be done before any observer's thread competes.
        checks_groups = self.table.suspected_codes is not None
        self.reserve = Reserve(
            self.problem, self.executor.slots, self._seconds_after_the_model, checks_groups, inspects=bool(self.journal)
        )
        # A run that has ended was stored then.
        observers = [] if self.parent else self.registry.all("observer")
        observers = [item for item in observers if not (self.has_ended and item.stores_runs)]
        self.observers = Observers(observers)
        with self.clock.stopped():  # a slow server must not cost the search its time
            for observer in observers:
                observer.prepare(self.options)
        with self.clock.start_up("workers"):
            self.executor.warm_up(self.registry.modules("family"))
        self.executor.load(Fitter(self.problem))
        if not self.parent:
            self.held.enter_context(self.stop)
        task = self.problem.task
        metric = self.problem.scorer.metric
        self.info = RunInfo(
            target=self.table.target,
            kind=task.kind,
            n_rows=task.n_rows,
            n_columns=task.frame.shape[1],
            metric=metric.name,
            direction=metric.direction,
            resampling=self.problem.plan.description,
            fingerprint=self.table.fingerprint(),
            options=self.options,
            origin=self.origin,
            elapsed=self.clock.elapsed,
        )
        self.observers.tell("started", self.info)

    def _inspection_seconds(self) -> float:
        if not self.journal:
            return 0.0
        return min(max(INSPECTION_SHARE * (self.options.budget or math.inf), MIN_INSPECTION_SECONDS), SECONDS)

    def _seconds_after_the_model(self) -> float:
        share = FORECASTER_SHARE + FORWARD_CHECK_SHARE if self._needs_forecaster else 0.0
        return self.observers.seconds_needed() + self._inspection_seconds() + share * (self.options.budget or 0.0)

    @property
    def _needs_forecaster(self) -> bool:
        return self.table.forward is not None and self.options.resampling is None

    def _select_forecaster(
        self, search: Search, members: Members, notes: list[str]
    ) -> tuple[Outcome | None, Estimate | None]:
        """A second search, on forward splits, if it beats the `members` there; and the estimate for later rows."""
        if not (self.table.forward and self._needs_forecaster) or self.stop.requested or self.executor.lost:
            return None, None
        run_dir = self.journal and self.journal.folder / FORECASTER_DIRECTORY
        budget = self.options.budget and FORECASTER_SHARE * self.options.budget
        options = self.options.model_copy(update={"time_budget": budget, "run_dir": run_dir})
        try:
            with ExitStack() as held, self.observers.around_own_fits():
                run = _Run(options, self.origin, held, parent=self)
                with run.clock.stopped():  # the parent's budget pays for these
                    run.plan(self.table.forward)
                    rival = predict_forward(search, members, run.problem, 2 * (budget or 0.0))
                if not (result := run.earlier_result()):
                    run.start()
                    result = run.conclude(run.search())
                    run.publish(result)
        except KeyboardInterrupt:
            self.stop.requested = True
            return None, None
        except AutoMLError as error:
            notes.append(f"No model for later rows could be selected: {error}")
            return None, None
        if rival and (estimate := estimate_unless_beaten(run.problem, rival, result.outcome)):
            return None, estimate
        return result.outcome, result.estimate

    def search(self) -> Search:
        problem = self.problem
        slots = self.executor.slots
        ledger = Ledger(problem, self.journal, lambda candidate: self.observers.tell("trial_finished", candidate))
        self.assembler = Assembler(self.table, problem, ledger.models, self.observers.around_own_fits)
        treatments = add_baselines(ledger, self.assembler.run, self.clock.elapsed)
        scheduler = Scheduler(problem, self.options, slots, treatments, spent=self.clock.elapsed())
        search = Search(scheduler, Dispatcher(self.executor, self.clock), ledger, self.reserve, self.stop)
        search.run(self.recorded, adds_trials=not (self.has_ended and scheduler.timed))
        return search

    def conclude(self, search: Search) -> Selection:
        """Choose, estimate, and fit the model."""
        problem = self.problem
        ranking = Ranking(problem.plan, problem.scorer, search.ledger.candidates)
        chooser = Chooser(problem, ranking, self.options.choose)
        choice = chooser.choose()
        assessment = assess(chooser, choice)
        members = [candidate for _, candidate in choice.members]
        new_groups = None
        if (groups := self.table.suspected_codes) is not None:
            new_groups = score_on_new_groups(search, members[0], self.table.suspected_groups, groups)
        if search.scheduler.refits or not self.has_ended:  # a run that has ended keeps the model that it had
            refit(search, choice.members, self._seconds_after_the_model())
        self.assembler.models = {member: search.ledger.models.get(member, []) for member in members}

        notes = list(self.table.findings)
        forecast, later_estimate = self._select_forecaster(search, choice.members, notes)
        workers_seconds = self.executor.slots * (self.options.budget or self.clock.elapsed())
        timing = Timing(self.clock.elapsed(), search.dispatcher.learner_seconds / workers_seconds, assessment.seconds)
        notes += [*findings.of_setup(self.table, problem, self.options), *self.registry.problems]
        notes += [*findings.of_search(search), *self._journal_problems(), *self.observers.problems]
        facts = RunFacts(
            self.options, self.origin, self.table.fingerprint(), notes, timing, self.stop.requested, new_groups
        )
        outcome = conclude(
            facts, self.assembler, chooser, choice, assessment, search.scheduler.refits, forecast, later_estimate
        )
        return Selection(outcome, facts, ranking, choice, self.assembler, self.observers)

    def _journal_problems(self) -> list[str]:
        if not (self.journal and self.journal.problem):
            return []
        warnings.warn(self.journal.problem, stacklevel=5)
        return [self.journal.problem]

    def publish(self, result: Selection) -> None:
        """Hand the result to the observers, and keep it in the run folder."""
        journal = self.journal
        is_whole = not (self.stop.requested or self.executor.lost)
        if journal and is_whole:
            result.inspect(self._inspection_seconds())
        result.announce()
        if journal and is_whole and not journal.problem:
            journal.finish(self.options, result.files())
            result.findings += self._journal_problems()


def _executor(options: Options) -> Executor:
    if options.executor is None:
        return LocalExecutor(options.n_jobs)
    try:
        from automl_core.execution.cluster import DaskExecutor
    except ImportError as error:
        raise AutoMLError("executor needs Dask. Install it: pip install distributed") from error
    return DaskExecutor(options.executor)
