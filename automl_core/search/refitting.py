"""Which members are fitted again on all rows after the search, and how often."""

import math
from dataclasses import dataclass

from automl_core.api import Candidate, Members
from automl_core.choice.sizing import models_wanted
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.problem import Problem
from automl_core.options import Options


def is_required(plan: Plan, options: Options) -> bool:
    """Whether the members must be refitted. If not, split models can serve for any that there is no time for."""
    # The default is a holdout only where time is short, and it leaves most rows to train on.
    is_own_holdout = options.resampling is None and plan.task.time is None and len(plan.splits) == 1
    return options.choose != "blend" or not (plan.is_kfold or is_own_holdout)


@dataclass(frozen=True)
class Refitting:
    """A model of all rows beats the average of the split models, most of all where the noise is low."""

    problem: Problem
    options: Options
    slots: int
    optional_share: float = 0.15
    """Of the budget, the most that the search gives up for refits that are not required."""
    margin: float = 1.25
    """A fit's cost grows a little faster than its rows."""
    share_without_waiting: float = 0.7
    """Of a split's time, for a model that grows: a refit knows its size, and does not go on past it."""

    def fits(self, members: Members, seconds: float) -> list[tuple[Candidate, int]]:
        """Members, each with the number of a seed: those that are required, and others that there is time for."""
        problem = self.problem
        members = [(weight, member) for weight, member in members if not problem.uses_shortcut(member.label)]
        firsts = sorted(((member, 0) for _, member in members), key=lambda fit: -self._seconds(fit[0]))
        fits = firsts if is_required(problem.plan, self.options) else []
        for fit in self._in_order_of_worth(members):
            if fit not in fits and self.seconds([*fits, fit]) <= seconds:
                fits.append(fit)
        return fits

    def _in_order_of_worth(self, members: Members) -> list[tuple[Candidate, int]]:
        """Without a budget, nothing says that more seeds are worth their time."""
        has_seeds = self.options.choose == "blend" and self.options.budget
        counts = models_wanted(self.problem, members) if has_seeds else {member: 1 for _, member in members}
        most = max(counts.values(), default=0)
        return [(member, repeat) for repeat in range(most) for member in counts if repeat < counts[member]]

    def _seconds(self, member: Candidate) -> float:
        plan = self.problem.plan
        seconds = self.margin * member.fit_seconds / len(plan.splits) / plan.training_share
        return seconds * self.share_without_waiting if member.curve and not member.cut_short else seconds

    def seconds(self, fits: list[tuple[Candidate, int]]) -> float:
        each = [self._seconds(member) for member, _ in fits]
        return max([*each, sum(each) / self.slots])

    def seconds_to_reserve(self, members: Members) -> float:
        return self.seconds(self.fits(members, self.optional_share * (self.options.budget or math.inf)))
