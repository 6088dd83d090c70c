"""The budget."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Start-up is paid from the budget while so many seconds of it remain, which is enough for the best starting points.
SAFE_FROM_START_UP = 7.0

_started_up: set[str] = set()


class Clock:
    """Counts the seconds spent. Every part of the search reads the time here, so a test can give its own `now`."""

    def __init__(self, budget: float | None, now: Callable[[], float] = time.perf_counter) -> None:
        self.budget = budget
        self._now = now
        self._start = now()
        self._for_start_up = max((budget or 0.0) - SAFE_FROM_START_UP, 0.0)

    def elapsed(self) -> float:
        return self._now() - self._start

    def left(self) -> float:
        return math.inf if self.budget is None else self.budget - self.elapsed()

    def spend(self, seconds: float) -> None:
        self._start -= seconds

    @contextmanager
    def stopped(self) -> Iterator[None]:
        before = self._now()
        yield
        self.spend(before - self._now())

    def spend_on_start_up(self, seconds: float) -> None:
        """As many of them as the budget can spare."""
        spared = min(seconds, self._for_start_up)
        self._for_start_up -= spared
        self.spend(spared)

    @contextmanager
    def start_up(self, what: str) -> Iterator[None]:
        """The time counts as start-up, if this is the first time that the process does `what`."""
        if what in _started_up:
            yield
            return
        _started_up.add(what)
        before = self._now()
        with self.stopped():
            yield
        self.spend_on_start_up(self._now() - before)
