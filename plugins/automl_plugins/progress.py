"""Progress on stderr: a live line in a terminal or a notebook, and plain lines in a log."""

import sys
from collections.abc import Callable
from typing import Any

from automl_core.api import Candidate, Observer, Outcome, RunInfo, figure, hookimpl

BAR_WIDTH = 24  # letters


def _say(text: str) -> None:
    print(f"automl: {text}", file=sys.stderr, flush=True)


class _Log:
    """Where progress shows. This one adds a line now and then."""

    seconds_apart = 5.0

    def show(self, status: str) -> None:
        _say(status)

    def close(self) -> None:
        pass


class _Notebook(_Log):
    seconds_apart = 0.3  # each update is a message to the browser

    def __init__(self, status: str) -> None:
        from IPython.display import display

        self.handle = display({"text/plain": status}, raw=True, display_id=True)

    def show(self, status: str) -> None:
        self.handle.update({"text/plain": status}, raw=True)

    def close(self) -> None:
        self.show("")


class _Terminal(_Log):
    """A bar that redraws itself, so that the clock runs on through a long trial."""

    def __init__(self, console: Any, share_done: Callable[[], float], status: Callable[[], str]) -> None:
        from rich.columns import Columns
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        def bar() -> Columns:
            return Columns([ProgressBar(1, share_done(), width=BAR_WIDTH), Text(status())])

        self.live = Live(get_renderable=bar, console=console, transient=True)
        self.live.start()

    def show(self, status: str) -> None:
        pass

    def close(self) -> None:
        self.live.stop()


class Progress(Observer):
    """Shows a run's progress, unless `progress` is false.

    >>> Progress().name
    'progress'
    """

    name = "progress"
    description = "time left, trials and the best so far, on stderr"

    def __init__(self) -> None:
        self.display: _Log | None = None
        self.best: Candidate | None = None
        self.trials = 0
        self.shown_at = 0.0

    def started(self, run: RunInfo) -> None:
        if not run.options.progress:
            return
        from rich.console import Console

        self.run = run
        _say(f"{run.kind} on {run.n_rows:,} rows, by {run.metric} under {run.resampling}")
        console = Console(stderr=True)
        if console.is_jupyter:
            self.display = _Notebook(self._status())
        elif console.is_interactive:
            self.display = _Terminal(console, self._share_done, self._status)
        else:
            self.display = _Log()

    def _share_done(self) -> float:
        options = self.run.options
        of_time = self.run.elapsed() / options.budget if options.budget else 0.0
        of_trials = self.trials / options.max_trials if options.max_trials else 0.0
        return max(of_time, of_trials)

    def _status(self) -> str:
        budget = self.run.options.budget
        elapsed = self.run.elapsed()
        clock = f"{max(budget - elapsed, 0):.0f} s left" if budget else f"{elapsed:.0f} s"
        return f"{clock}, {self._trials_and_best()}"

    def _trials_and_best(self) -> str:
        most = self.run.options.max_trials
        noun = "trial" if (most or self.trials) == 1 else "trials"
        trials = f"{self.trials} of {most} {noun}" if most else f"{self.trials} {noun}"
        if self.best is None:
            return trials
        return f"{trials}, best {self.run.metric} {figure(self.best.score)} ({self.best.candidate})"

    def trial_finished(self, candidate: Candidate) -> None:
        if self.display is None or candidate.is_baseline:
            return
        self.trials += 1
        sign = 1 if self.run.direction == "minimize" else -1
        if candidate.ok and (self.best is None or sign * candidate.score < sign * self.best.score):
            self.best = candidate
        if self.run.elapsed() - self.shown_at >= self.display.seconds_apart:
            self.shown_at = self.run.elapsed()
            self.display.show(self._status())

    def failed(self, error: BaseException) -> None:
        if self.display:
            self.display.close()

    def finished(self, outcome: Outcome) -> None:
        if self.display:
            self.display.close()
            _say(f"done in {self.run.elapsed():.0f} s, {self._trials_and_best()}; on new rows, {outcome.estimate}")


@hookimpl
def automl_observers() -> list[Observer]:
    return [Progress()]
