"""A search on a fake clock. Fits are real, and each takes as many simulated seconds as the test says."""

from concurrent.futures import Future
from dataclasses import replace

from automl_core.api.registry import Registry
from automl_core.evaluation.fit import Fitter
from automl_core.evaluation.problem import make_problem
from automl_core.execution.clock import Clock
from automl_core.execution.dispatch import Dispatcher
from automl_core.execution.interrupt import Interruption
from automl_core.options import Options
from automl_core.run import preparation
from automl_core.search.baselines import add_baselines
from automl_core.search.ledger import Ledger
from automl_core.search.loop import Search
from automl_core.search.reserve import Reserve
from automl_core.search.scheduler import Scheduler


class SimulatedExecutor:
    lost = False
    shares_cores = False

    def __init__(self, fitter, slots, seconds):
        self.fitter = fitter
        self.slots = slots
        self.seconds = seconds
        self.now = 0.0
        self.busy_seconds = 0.0
        self.running = {}

    def has_room(self):
        return len(self.running) < self.slots

    def cheapest(self, jobs):
        return jobs[0]

    def submit(self, job):
        future = Future()
        self.running[future] = job, self.now + self.seconds[job.label]
        return future

    def wait(self, futures, seconds):
        step = min([seconds, *(end - self.now for _, end in self.running.values())])
        self.now += step
        self.busy_seconds += step * len(self.running)
        for future, (job, end) in list(self.running.items()):
            if end <= self.now + 1e-9:
                del self.running[future]
                future.set_result(replace(self.fitter.run(job), seconds=self.seconds[job.label]))

    def abort(self, future):
        self.running.pop(future, None)


def simulate(frame, seconds, slots=2, for_observers=0.0, **options):
    """`seconds` has the time of one fit, by label. Gives the search after it has run."""
    options = Options.parse(options)
    registry = Registry(options.plugins)
    task = preparation.read(frame, "y", options, registry).task
    problem = make_problem(task, options, registry, {"name": "kfold", "folds": 4})
    executor = SimulatedExecutor(Fitter(problem), slots, seconds)
    clock = Clock(options.budget, lambda: executor.now)
    ledger = Ledger(problem, None, lambda candidate: None)
    treatments = add_baselines(ledger, executor.fitter.run, clock.elapsed)
    scheduler = Scheduler(problem, options, slots, treatments)
    reserve = Reserve(problem, slots, lambda: for_observers)
    search = Search(scheduler, Dispatcher(executor, clock), ledger, reserve, Interruption())
    search.run()
    return search
