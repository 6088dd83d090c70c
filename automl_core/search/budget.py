"""How the budget is shared: between labels, and between the fits of a trial. Nothing here reads a clock."""

import math
import statistics
from dataclasses import dataclass, field

from automl_core.api import PRUNED, Candidate

RECENT_FITS = 30  # a label's cost is the mean of these, since it changes as the sampler moves


@dataclass
class Usage:
    """What one label has had of the search, and what it has given."""

    claim: float  # its first claim on the time, from 0 to 1
    n_fits: int  # in each of its trials
    asked: int = 0
    told: int = 0
    candidates: int = 0
    failures: int = 0
    trials_since_gain: int = 0
    seconds: float = 0.0
    fit_seconds: list[float] = field(default_factory=list)
    seconds_an_effort: list[float] = field(default_factory=list)
    best: Candidate | None = None  # by the guide loss

    def count_fit(self, seconds: float, effort: float | None = None) -> None:
        self.seconds += seconds
        self.fit_seconds.append(seconds)
        if effort:
            self.seconds_an_effort.append(seconds / effort)

    def count_trial(self, candidates: list[Candidate], sign: int, least_gain: float) -> None:
        self.told += 1
        self.trials_since_gain += 1
        finished = [candidate for candidate in candidates if candidate.ok]
        if not finished:
            self.failures += candidates[0].status != PRUNED
            return
        leader = min(finished, key=lambda candidate: (sign * candidate.score, candidate.guide))
        if self.best is None or leader.guide < self.best.guide * (1 - least_gain):
            self.trials_since_gain = 0
        if self.best is None or leader.guide < self.best.guide:
            self.best = leader

    @property
    def seconds_a_fit(self) -> float:
        recent = self.fit_seconds[-RECENT_FITS:]
        return sum(recent) / len(recent) if recent else 0.0

    def expected_seconds(self, effort: float | None) -> float:
        """For one fit of a setting. The median leaves out the few fits that had to build their view."""
        if effort and self.seconds_an_effort:
            return effort * statistics.median(self.seconds_an_effort[-RECENT_FITS:])
        return self.seconds_a_fit


@dataclass(frozen=True)
class Sharing:
    """The next trial goes to the label that is furthest behind its share, as in weighted fair queueing.

    A share is mostly the label's weight in the present blend, and it fades while the label gains nothing.
    """

    least_share: float = 0.005
    """So that no label starves."""
    claim_with_starts: float = 0.5
    """How much of its first claim a label keeps while it has starting points left: those are the best bets."""
    claim_later: float = 0.15
    fading_trials: float = 8.0
    """So many trials without a gain halve a share."""
    least_gain: float = 1e-3
    """The share of the guide loss that counts as a gain."""
    noise: float = 0.3
    """Over sqrt(rows): the share that trying more settings finds by chance alone, and that is no gain either."""
    stale_trials: int = 16
    """After so many without a gain, a label is left alone."""
    promising_share: float = 0.1
    """Of the first claims, or of the blend. The search does not go on for labels with less alone."""
    most_failures: int = 3
    """A label that has only ever failed is given up after these."""
    asking_seconds: float = 0.02
    """What the main process spends on each trial, which very quick labels must pay for too."""

    def gain_that_counts(self, scored_rows: int) -> float:
        return max(self.least_gain, self.noise / math.sqrt(scored_rows))

    def share(self, usage: Usage, blend_weight: float, has_starts: bool) -> float:
        claim = usage.claim * (self.claim_with_starts if has_starts else self.claim_later)
        return (self.least_share + claim + blend_weight) / (1 + usage.trials_since_gain / self.fading_trials)

    def spent(self, usage: Usage, timed: bool) -> float:
        """With its open trials and half of the next. Without a budget, trials are counted in place of seconds."""
        if not timed:
            return usage.asked + 1
        coming = usage.seconds_a_fit * usage.n_fits * (usage.asked - usage.told + 0.5)
        return usage.seconds + self.asking_seconds * usage.asked + coming

    def is_hopeless(self, usage: Usage) -> bool:
        return usage.best is None and usage.failures >= self.most_failures

    def is_stale(self, usage: Usage, slots: int) -> bool:
        """Trials that ran side by side could not learn from each other, so more slots earn more of them."""
        return usage.trials_since_gain >= self.stale_trials + 2 * slots


@dataclass(frozen=True)
class Pacing:
    """How long each fit may take, so that several trials fit in the budget and the last ends on time."""

    budget: float
    slots: int
    n_labels: int
    refit_cost: float
    """Of a final fit on all rows, in fits on one split; 0 if there will be none."""
    trial_share: float = 0.22
    """Of the budget, for one trial among many: the three strong default families each get one, and time is left."""
    largest_share: float = 0.9
    share_with_refit: float = 1.8
    """A trial's share is so much larger where it must pay for its refit too."""
    refit_margin: float = 1.3
    growing_minimum: float = 0.4
    """A model that grows is worth starting with this share of its usual time."""
    fixed_minimum: float = 1.1
    """Any other needs all of it, and a margin."""
    least_sample_share: float = 0.15
    """Of a trial's time, for a default family with no claim. A claim of 0.21 or more gets it all."""
    sample_share_of_claim: float = 4.0
    fewest_sampled_rows: int = 500
    least_patience: float = 1.0
    """A new worker takes about this long, so killing a fit sooner gains nothing."""
    grace: float = 1.0
    """How long the search may overrun while only slight families, such as one tree, have finished."""
    last_resort: float = 30.0
    """How long one fit may overrun the budget while no candidate has finished."""

    def rounds(self, n_fits: int) -> int:
        return math.ceil(n_fits / self.slots)

    def seconds_a_fit(self, n_fits: int, seconds: float) -> float:
        """If a trial, and its refit, are to end in so many seconds."""
        return seconds / (self.rounds(n_fits) + self.refit_margin * self.refit_cost)

    def trial_seconds(self, n_fits: int) -> float:
        share = max(self.trial_share, self.largest_share / self.n_labels)
        side_by_side = max(self.slots / n_fits, 1)
        with_refit = self.share_with_refit if self.refit_cost else 1.0
        return self.budget * min(share * side_by_side * with_refit, self.largest_share)

    def allowance(self, usage: Usage, seconds_left: float) -> float:
        """Seconds for each fit of the label's next trial."""
        return self.seconds_a_fit(usage.n_fits, min(self.trial_seconds(usage.n_fits), seconds_left))

    def can_afford(self, usage: Usage, grows: bool, seconds_left: float) -> bool:
        """Whether there is time for any trial of the label."""
        seconds = min(usage.fit_seconds) if usage.seconds_an_effort else usage.seconds_a_fit
        needed = seconds * (self.growing_minimum if grows else self.fixed_minimum)
        return needed < self.seconds_a_fit(usage.n_fits, seconds_left)

    def can_afford_effort(self, usage: Usage, effort: float, seconds_left: float) -> bool:
        """Whether such a trial would end in time, and keep to its allowance or to what the label's usual ones take."""
        seconds = usage.expected_seconds(effort)
        usual = self.fixed_minimum * usage.seconds_a_fit
        ends_in_time = self.fixed_minimum * seconds <= self.seconds_a_fit(usage.n_fits, seconds_left)
        return ends_in_time and seconds <= max(self.allowance(usage, seconds_left), usual)

    def affordable_rows(self, usage: Usage, seconds_a_row: float) -> int:
        """How many rows a default family can train on."""
        share = min(self.least_sample_share + self.sample_share_of_claim * usage.claim, 1.0)
        return max(int(share * self.allowance(usage, math.inf) / seconds_a_row), self.fewest_sampled_rows)

    def patience(self, n_fits: int, allowance: float, blocks_others: bool) -> float:
        """When a fit is killed: after all that its trial could take, or twice its allowance if others wait for it."""
        whole_budget = self.budget / self.rounds(n_fits)
        return max(min(whole_budget, 2 * allowance) if blocks_others else whole_budget, self.least_patience)
