"""Do more cores give a better model? A search on simulated slots, whose fits are real but run one at a time.

The clock moves with this process's own work, and with each fit as if it had a core to itself. Sending jobs is free.
"""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from protocol import METRICS, loss, read_tables
from study import resumable, run_parts

from automl_core import select_model
from automl_core.evaluation.fit import Fit, Fitter, Job
from automl_core.execution.clock import Clock

BUDGET = 2
SLOTS = (2, 16, 64)
TABLES = ("phoneme", "concrete", "adult", "letter")


class SimulatedCores:
    lost = False
    shares_cores = False

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.ahead = 0.0  # of the real clock
        self.running: dict[Future, tuple[Fitter, Fit, float]] = {}

    def now(self) -> float:
        return time.perf_counter() + self.ahead

    def warm_up(self, modules: list[str]) -> None:
        """This process has them."""

    def load(self, fitter: Fitter) -> None:
        self.idle = [Fitter(fitter.problem) for _ in range(self.slots)]  # each learns its own views

    def has_room(self) -> bool:
        return bool(self.idle)

    def cheapest(self, jobs: Sequence[Job]) -> Job:
        return jobs[0]

    def submit(self, job: Job) -> Future:
        fitter = self.idle.pop()
        fit = fitter.run(job)
        self.ahead -= fit.seconds
        future: Future = Future()
        self.running[future] = fitter, fit, self.now() + fit.seconds
        return future

    def wait(self, futures: Collection[Future], seconds: float) -> None:
        self.ahead += max(min([seconds, *(end - self.now() for *_, end in self.running.values())]), 0)
        for future, (_, fit, end) in list(self.running.items()):
            if end <= self.now():
                self.abort(future)
                future.set_result(fit)

    def abort(self, future: Future) -> None:
        if future in self.running:
            self.idle.append(self.running.pop(future)[0])

    def close(self, keep_warm: bool) -> None:
        self.idle = []


def quality(data: Path, out: Path) -> pd.DataFrame:
    tables = read_tables(data / "suite")
    select_model(
        pd.DataFrame({"x": np.arange(60) % 7, "y": np.arange(60) % 2}),
        "y",
        max_trials=5,
        tracking=False,
        progress=False,
    )

    def measure(name: str, slots: int) -> dict:
        table = tables[name]
        train, test = table.split(0)
        cores = SimulatedCores(slots)
        task = "regression" if table.task == "regression" else "classification"
        options = {"task": task, "metric": METRICS[table.task], "tracking": False, "progress": False}
        with mock.patch.multiple(
            "automl_core.run.flow", _executor=lambda _: cores, Clock=partial(Clock, now=cores.now)
        ):
            result = select_model(train, table.target, time_budget=BUDGET, **options)
        truth = test[table.target].to_numpy()
        if task == "classification":
            truth = pd.Index(result.model.classes_).get_indexer(truth)
        return {
            "loss": loss(table.task, truth, result.model.output(test)),
            "trials": len(result.leaderboard) - 1,
            "seconds": result.timing.seconds,
        }

    found = resumable(out, measure, ({"name": name, "slots": slots} for name, slots in product(TABLES, SLOTS)))
    found["loss"] /= found.groupby("name").loss.transform("first")
    return found.pivot_table(index="name", columns="slots", sort=False)


if __name__ == "__main__":
    run_parts(__doc__, [quality])
