"""A trial: one setting on its way through the splits."""

from collections import deque
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any

from automl_core.api import OK, PRUNED, Candidate, Range
from automl_core.evaluation.candidates import SplitFits, scored
from automl_core.evaluation.fit import Fit, Job
from automl_core.evaluation.growth import EarlyStopping, Growth, StageChoice, size_grid
from automl_core.evaluation.problem import Problem
from automl_core.evaluation.specs import FamilySpec
from automl_core.execution.journal import FinishedTrial
from automl_core.search.pruning import Pruner


@dataclass(frozen=True)
class Proposal:
    """What the scheduler wants tried, and on what terms."""

    spec: FamilySpec
    number: int
    names: list[str]  # of its candidates: one, or one for each listed size
    params: dict[str, Any]
    rival: Candidate | None = None  # it is pruned if it falls behind this one
    is_start: bool = False
    cost_unknown: bool = False
    allowance: float | None = None  # seconds for each fit
    max_rows: int | None = None
    effort: float | None = None


@dataclass(eq=False)
class Trial:
    """Jobs wait in `queue`. Once all of a round are back, `_rounds` gives the next or ends the trial."""

    problem: Problem
    proposal: Proposal
    pruner: Pruner = field(default_factory=Pruner)
    stopping: EarlyStopping = field(default_factory=EarlyStopping)

    def __post_init__(self) -> None:
        sizes = self.proposal.spec.sizes
        self.label = self.proposal.spec.label
        self.params = self.problem.complete_params(self.label, self.proposal.params)
        self.stops_early = isinstance(sizes, Range)
        self.splits = self.problem.splits_of(self.label)
        self.status: str | None = None  # set when it has ended
        self.seconds = 0.0
        self.fits: dict[int | None, Fit] = {}
        self.queue: deque[Job] = deque()
        self._sizes = size_grid(sizes) if isinstance(sizes, Range) else (sizes or [])[: len(self.proposal.names)]
        self._results = SplitFits(self.problem.plan, self.fits, self._sizes)
        self._stages: StageChoice | None = None
        self._awaited = 0
        self._plan = self._rounds()
        self._advance()

    def _rounds(self) -> Generator[list[Job], None, str]:
        """Yields the jobs of each round, and returns the status."""
        if self.proposal.cost_unknown:
            yield self._jobs_up_to(1)
        look = self.pruner.splits_before_look(len(self.splits))
        if look and self.proposal.rival:
            yield self._jobs_up_to(look)
            if self._is_behind(self.proposal.rival):
                return PRUNED
        yield self._jobs_up_to(len(self.splits))
        if self.stops_early:
            self._stages = self._results.choose_stages()
            yield self._regrowth(self._stages)
        return OK

    def _advance(self) -> None:
        try:
            while not self.queue:
                self.queue.extend(next(self._plan))
            self._awaited = len(self.queue)
        except StopIteration as ended:
            self.end(ended.value)

    def _job(self, split: int | None) -> Job:
        growth = Growth(self._sizes, self.stopping if self.stops_early else None) if self._sizes else None
        return Job(self.label, self.params, split, growth=growth, max_rows=self.proposal.max_rows)

    def _jobs_up_to(self, count: int) -> list[Job]:
        return [self._job(split) for split in self.splits[:count] if split not in self.fits]

    def _regrowth(self, stages: StageChoice) -> list[Job]:
        """Stopping a split on its own rows would flatter it, so one that fell short of the others' choice goes on."""
        plan = self.problem.plan
        jobs = []
        for split, fit in self.fits.items():
            needed = int(stages.by_part[plan.part_of[plan.span(split)]].max()) + 1
            if fit.plateaued and needed > len(fit.predictions):
                jobs.append(replace(self._job(split), growth=Growth(self._sizes[:needed])))
        return jobs

    def _is_behind(self, rival: Candidate) -> bool:
        """In the guide loss, and not ahead in the user's metric either."""
        scorer = self.problem.scorer
        ours = rival.correction(self._results.at_stage(self._results.choose_stages().overall))
        theirs = rival.predictions[: len(ours)]
        truth = self.problem.plan.truth[: len(ours)]
        lead = scorer.sign * (scorer.score(truth, scorer.answers(theirs)) - scorer.score(truth, scorer.answers(ours)))
        losses = scorer.guide_losses(truth, ours)
        return (
            self.pruner.is_behind(losses, scorer.guide_losses(truth, theirs), self.proposal.is_start) and not lead > 0
        )

    @property
    def fits_left(self) -> int:
        return max(len(self.splits) - len(self.fits), self._awaited)

    def receive(self, job: Job, fit: Fit) -> None:
        self.seconds += fit.seconds
        self._awaited -= 1
        if fit.error:
            self.end(f"failed: {fit.error}")
            return
        if job.split not in self.fits or len(fit.predictions) > len(self.fits[job.split].predictions):
            self.fits[job.split] = fit
        if not self._awaited:
            self._advance()

    def end(self, status: str) -> None:
        self.status = status
        self.queue.clear()

    def finish(self, now: float) -> FinishedTrial:
        """Its candidates, once it has ended."""
        stages = list(range(len(self.proposal.names)))
        if self.stops_early and self.status in (OK, PRUNED):
            stages = [(self._stages or self._results.choose_stages()).overall]
        candidates = [
            self._candidate(name, stage, now) for name, stage in zip(self.proposal.names, stages, strict=True)
        ]
        models = [self._results.models(stage) if row.ok else [] for row, stage in zip(candidates, stages, strict=True)]
        return FinishedTrial(self.proposal.params, candidates, models)

    def _candidate(self, name: str, stage: int, now: float) -> Candidate:
        assert self.status is not None
        proposal = self.proposal
        family = proposal.spec.family
        params = dict(self.params)
        seconds = self.seconds
        if family.stages and (not self.stops_early or self.status in (OK, PRUNED)):
            params[family.stages.param] = self._sizes[stage]
        if family.stages and not self.stops_early:  # listed sizes share one fit
            seconds *= self._sizes[stage] / self._sizes[-1]
        candidate = Candidate(name, proposal.number, self.label, family.name, params, self.status)
        candidate = replace(candidate, fit_seconds=seconds, finished_at=now)
        candidate = replace(candidate, max_rows=proposal.max_rows, is_start=proposal.is_start)
        if self.status == PRUNED:
            answers = self.problem.scorer.answers(self._results.at_stage(stage))
            return replace(candidate, fold_scores=self.problem.plan.fold_scores(self.problem.scorer, answers).tolist())
        if self.status != OK:
            return candidate
        candidate = replace(candidate, **self._results.facts(stage, bool(family.stages and family.stages.additive)))
        if self._stages is None:
            return scored(self.problem, candidate, self._results.at_stage(stage))
        candidate = replace(candidate, curve=self._results.curve(self.problem, stage))
        return scored(self.problem, candidate, self._results.at_stages(self._stages.by_part))
