"""Which trial comes next, and on what terms.

Without a time budget nothing here reads a clock or the number of workers: trial n is asked knowing exactly the
trials before `_known_before(n)`, told in order.
"""

import math
from typing import Any

from automl_core.api import Candidate, Members
from automl_core.api.family import TIME
from automl_core.choice.blend import Blender
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.specs import FamilySpec
from automl_core.options import Options
from automl_core.search import refitting
from automl_core.search.budget import Pacing, Sharing, Usage
from automl_core.search.study import Study, make_sampler
from automl_core.search.time_order import treatment_for_start
from automl_core.search.trial import Proposal

MOST_OPEN_TRIALS = 32  # without a budget: more would leave the sampler too far behind
FIRST_OPEN_TRIALS = 6  # every default family at once
KNOWN_SHARE = 2 / 3  # of the later trials, until the limit above is reached
LEAST_PACED_SHARE = 0.5  # of the budget, however long reading the table took
BLEND_GROWTH = 1.25  # a new blend costs as much as a quick trial, so it waits for a gain or for the list to grow so


def _known_before(number: int) -> int:
    return max(number - MOST_OPEN_TRIALS, int((number - FIRST_OPEN_TRIALS) * KNOWN_SHARE + 1e-9), 0)


class Scheduler:
    """Owns each label's study and usage. `sharing` and `pacing` are its policies."""

    def __init__(
        self, problem: Problem, options: Options, slots: int, treatments: list[str], spent: float = 0.0
    ) -> None:
        """`treatments` of time are in the order of their naive forecasts' scores. `spent` seconds are already gone."""
        self.treatments = treatments
        self.problem = problem
        self.options = options
        self.timed = options.budget is not None
        self.refits = refitting.is_required(problem.plan, options)
        specs = problem.searched_specs
        sampler = make_sampler(options.sampler)
        self.studies = {spec.label: Study(spec, problem.task, problem.scorer.sign, sampler) for spec in specs}
        self.usage = {
            spec.label: Usage(1 / len(specs) if spec.named else spec.family.share, len(problem.splits_of(spec.label)))
            for spec in specs
        }
        self.sharing = Sharing()
        refit_cost = 1 / problem.plan.training_share if self.refits else 0.0
        budget = options.budget or 0.0
        self.pacing = Pacing(max(budget - spent, LEAST_PACED_SHARE * budget), slots, len(specs), refit_cost)
        self.number = 0  # of the next trial
        self.told: list[Candidate] = []
        self.blend: Members = []
        self._given_up: set[str] = set()
        self._lacking_sizes: set[str] = set()
        self._untold: dict[int, list[Candidate]] = {}
        self._next_to_tell = 0
        self._blender = Blender(problem)
        self._blended_at = 0

    def count_fit(self, label: str, seconds: float, effort: float | None = None) -> None:
        self.usage[label].count_fit(seconds, effort)

    def give_up(self, label: str) -> None:
        self._given_up.add(label)

    def finished(self, candidates: list[Candidate]) -> None:
        if self.timed:
            self._tell(candidates)
        else:
            self._untold[candidates[0].number] = candidates

    def _tell(self, candidates: list[Candidate]) -> None:
        label = candidates[0].label
        usage = self.usage[label]
        self.studies[label].tell(candidates)
        usage.count_trial(
            candidates, self.problem.scorer.sign, self.sharing.gain_that_counts(len(self.problem.plan.rows))
        )
        self.told += candidates
        if usage.best and (usage.trials_since_gain == 0 or len(self.told) > BLEND_GROWTH * self._blended_at):
            self.blend = self._blender.blend(self.told)
            self._blended_at = len(self.told)

    def _caught_up(self) -> bool:
        while not self.timed and self._next_to_tell < _known_before(self.number):
            if self._next_to_tell not in self._untold:
                return False
            self._tell(self._untold.pop(self._next_to_tell))
            self._next_to_tell += 1
        return True

    def likely_members(self) -> Members:
        """The model's members, were the search to end now."""
        if self.options.choose == "blend":
            return self.blend
        finished = [candidate for candidate in self.told if candidate.ok]
        finished.sort(key=lambda candidate: self.problem.scorer.sign * candidate.score)
        return [(1.0, candidate) for candidate in finished[:1]]

    @property
    def waiting_labels(self) -> int:
        return sum(not usage.asked for usage in self.usage.values())

    @property
    def is_exhausted(self) -> bool:
        """Whether it will never propose another trial."""
        return self._room() <= 0 or all(study.is_grid and not study.has_planned for study in self.studies.values())

    @property
    def has_strong_candidate(self) -> bool:
        """Whether one has finished of a label that the user named, or that has a large claim."""
        return any(usage.best and self._is_strong(label) for label, usage in self.usage.items())

    @property
    def has_levelled_off(self) -> bool:
        """Whether every promising label that is tuned has long gained nothing."""
        tuned = [label for label, study in self.studies.items() if not study.is_grid and self._is_promising(label)]
        return bool(tuned) and all(self.sharing.is_stale(self.usage[label], self.pacing.slots) for label in tuned)

    def is_incomplete(self, label: str) -> bool:
        """Whether some of what the user listed for it was never tried."""
        study = self.studies[label]
        return label in self._lacking_sizes or (study.is_grid and study.has_planned)

    def _room(self) -> float:
        """For more candidates."""
        return (self.options.max_trials or math.inf) - sum(usage.candidates for usage in self.usage.values())

    def propose(self, seconds_left: float) -> Proposal | None:
        """None if nothing can be asked now. `seconds_left` is what remains after the work that is under way."""
        while self._room() > 0:
            label = self._owed()
            if label is None and self._caught_up():
                label = self._furthest_behind(seconds_left)
            if label is None:
                return None
            if proposal := self._proposal(label, None, seconds_left):
                return proposal
            self.give_up(label)
        return None

    def repeat(self, label: str, params: dict[str, Any], seconds_left: float) -> Proposal | None:
        """A known setting as the next trial. None while earlier trials must be told first."""
        if self._owed() is None and not self._caught_up():
            return None
        return self._proposal(label, params, seconds_left)

    def _owed(self) -> str | None:
        """Every label's first trial comes before any tuning, and so does the rest of a small grid."""
        owed = [
            label
            for label, study in self.studies.items()
            if label not in self._given_up and (not self.usage[label].asked or (study.is_grid and study.has_planned))
        ]
        if self.timed:
            # The slightest goes first, so that there soon is a model; and then the strongest, in case time runs out.
            owed.sort(key=lambda label: self.usage[label].claim, reverse=self.number > 0)
        return min(owed, key=lambda label: self.usage[label].asked, default=None)

    def _blend_weight(self, label: str) -> float:
        return sum(weight for weight, candidate in self.blend if candidate.label == label)

    def _furthest_behind(self, seconds_left: float) -> str | None:
        def share(label: str) -> float:
            return self.sharing.share(self.usage[label], self._blend_weight(label), self.studies[label].has_planned)

        def lag(label: str) -> float:
            return self.sharing.spent(self.usage[label], self.timed) / share(label)

        labels = [label for label in self.studies if self._is_worth_asking(label, seconds_left)]
        may_end = self.timed and not self.options.max_trials
        if may_end and not any(self._is_promising(label) for label in labels):
            return None
        return min(labels, key=lag, default=None)

    def _is_strong(self, label: str) -> bool:
        return self.studies[label].spec.named or self.usage[label].claim >= self.sharing.promising_share

    def _is_promising(self, label: str) -> bool:
        """If not, its trials only take time from the refits."""
        return self._is_strong(label) or self._blend_weight(label) >= self.sharing.promising_share

    def _is_worth_asking(self, label: str, seconds_left: float) -> bool:
        usage = self.usage[label]
        spec = self.problem.specs[label]
        if self.studies[label].is_grid or label in self._given_up or self.sharing.is_hopeless(usage):
            return False
        if not self.timed:
            return True
        if not usage.fit_seconds:  # its cost is unknown, so only slots that would stand idle are risked on it
            return self.studies[label].has_planned and self.pacing.slots > len(self.studies)
        if self.sharing.is_stale(usage, self.pacing.slots) and not self.options.max_trials:
            return False
        return self.pacing.can_afford(usage, bool(spec.family.stages and spec.tune), seconds_left)

    def _proposal(self, label: str, params: dict[str, Any] | None, seconds_left: float) -> Proposal | None:
        study = self.studies[label]
        usage = self.usage[label]
        family = study.spec.family

        def is_affordable(setting: dict[str, Any]) -> bool:
            effort = family.effort_for(self.problem.task, setting)
            if study.is_grid or not (self.timed and effort and usage.seconds_an_effort):
                return True
            return self.pacing.can_afford_effort(usage, effort, seconds_left)

        if params is None:
            study.skip_planned(unless=is_affordable)
        is_start = study.has_planned
        if params is None and is_start and self._chooses_treatment(study):
            params = {TIME: treatment_for_start(usage.asked, self.treatments, self.told)} | study.next_planned
        params = study.ask(self.number, params, is_affordable)
        if params is None:
            return None
        usage.asked += 1
        names = self._names(study, usage)
        usage.candidates += len(names)
        self.number += 1
        return Proposal(
            study.spec,
            self.number - 1,
            names,
            params,
            rival=None if study.is_grid else usage.best,
            is_start=is_start and not study.is_grid,
            cost_unknown=self.timed and not usage.fit_seconds and self.pacing.slots <= len(self.studies),
            allowance=self.pacing.allowance(usage, seconds_left) if self.timed else None,
            max_rows=self._sample_size(study.spec),
            effort=family.effort_for(self.problem.task, params),
        )

    def _chooses_treatment(self, study: Study) -> bool:
        """Whether the treatment of time for the label's starting points is left to the scheduler."""
        return TIME in study.space and not study.is_grid and TIME not in study.spec.searched

    def _names(self, study: Study, usage: Usage) -> list[str]:
        """A name for each listed size that max_trials leaves room for, beside the labels that still wait."""
        spec = study.spec
        wanted = len(spec.sizes) if isinstance(spec.sizes, list) else 1
        count = int(min(wanted, max(self._room() - self.waiting_labels, 1)))
        if count < wanted:
            self._lacking_sizes.add(spec.label)
        if study.has_one_setting and count == 1:
            return [spec.label]
        return [f"{spec.label}#{usage.candidates + place}" for place in range(1, count + 1)]

    def _sample_size(self, spec: FamilySpec) -> int | None:
        """For a default family that would take too long, or too much memory, on all of a split's rows."""
        if spec.named:
            return None
        task = self.problem.task
        rows = spec.family.most_rows or task.n_rows
        if self.timed and spec.family.seconds and not self.problem.uses_shortcut(spec.label):
            seconds_a_row = spec.family.seconds(task) / task.n_rows + spec.family.view.seconds_a_row(task.schema)
            rows = min(rows, self.pacing.affordable_rows(self.usage[spec.label], seconds_a_row))
        return rows if rows < self.problem.plan.training_rows else None
