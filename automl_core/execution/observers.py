"""Telling observers of a run, so that a fault in one never costs the model."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from automl_core.api import Observer
from automl_core.errors import describe


class Observers:
    """An observer that raises is noted in `problems`, and hears no more of this run."""

    def __init__(self, observers: list[Observer]) -> None:
        self.listening = list(observers)
        self.problems: list[str] = []

    def tell(self, event: str, *arguments: Any) -> list[Any]:
        """Call that method of each observer, and give the answers."""
        answers = []
        for observer in list(self.listening):
            with self._guarding(observer):
                answers.append(getattr(observer, event)(*arguments))
        return answers

    @contextmanager
    def _guarding(self, observer: Observer) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.listening.remove(observer)
            self.problems.append(f"The observer {observer.name!r} stopped. {describe(error)}")
            warnings.warn(self.problems[-1], stacklevel=2)

    def seconds_needed(self) -> float:
        total = 0.0
        for observer in list(self.listening):
            with self._guarding(observer):
                total += observer.seconds_needed()
        return total

    @contextmanager
    def around_own_fits(self) -> Iterator[None]:
        with ExitStack() as entered:
            for observer in list(self.listening):
                with self._guarding(observer):
                    entered.enter_context(observer.around_own_fits())
            yield

    @property
    def run_id(self) -> str | None:
        return next((observer.run_id for observer in self.listening if observer.run_id), None)
