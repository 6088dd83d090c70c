"""The candidates so far, with the models of those that may still be chosen."""

from collections.abc import Callable

from automl_core.api import Candidate
from automl_core.choice.blend import shortlist
from automl_core.evaluation.packing import PackedModel
from automl_core.evaluation.problem import Problem
from automl_core.execution.journal import FinishedTrial, Journal


class Ledger:
    def __init__(self, problem: Problem, journal: Journal | None, announce: Callable[[Candidate], object]) -> None:
        self.problem = problem
        self.journal = journal
        self.announce = announce
        self.candidates: list[Candidate] = []
        self.models: dict[Candidate, list[PackedModel]] = {}
        self.has_model = False  # other than a baseline

    def add(self, trial: FinishedTrial, is_new: bool) -> None:
        """A trial that `is_new` goes to the journal."""
        if self.journal and is_new:
            self.journal.write(trial)
        self.candidates += trial.candidates
        for candidate, models in zip(trial.candidates, trial.models, strict=True):
            if candidate.ok:
                self.models[candidate] = models
                self.has_model |= not candidate.is_baseline
        self._drop_unwanted_models()
        for candidate in trial.candidates:
            self.announce(candidate)

    def _drop_unwanted_models(self) -> None:
        sign = self.problem.scorer.sign
        best = min(self.models, key=lambda candidate: (sign * candidate.score, candidate.guide, candidate.number))
        wanted = {*shortlist(list(self.models), self.problem.plan), best}
        for candidate in self.models.keys() - wanted:
            del self.models[candidate]
            if self.journal and all(candidate.number != other.number for other in wanted):
                self.journal.forget_models(candidate.number)
