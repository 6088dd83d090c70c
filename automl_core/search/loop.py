"""The search: keeps every slot busy with the scheduler's trials, and keeps the deadline."""

from dataclasses import replace

from automl_core.errors import AutoMLError
from automl_core.evaluation.fit import Fit
from automl_core.execution.dispatch import Dispatcher, Running
from automl_core.execution.interrupt import Interruption
from automl_core.execution.journal import FinishedTrial
from automl_core.search.ledger import Ledger
from automl_core.search.refitting import Refitting
from automl_core.search.reserve import Reserve
from automl_core.search.scheduler import Scheduler
from automl_core.search.trial import Proposal, Trial

OUT_OF_TIME = "stopped: out of time"
INTERRUPTED = "stopped: interrupted"
CLUSTER_LOST = "stopped: the cluster was lost"
DEADLINE_MARGIN = 0.95  # growth aims to end this share of the way to the deadline
HOPELESS_OVERRUN = 1.2  # a trial that needs so many times the seconds that are left is dropped
MOST_CAUSES = 20


class Search:
    def __init__(
        self, scheduler: Scheduler, dispatcher: Dispatcher, ledger: Ledger, reserve: Reserve, stop: Interruption
    ) -> None:
        self.scheduler = scheduler
        self.dispatcher = dispatcher
        self.ledger = ledger
        self.reserve = reserve
        self.stop = stop
        self.clock = dispatcher.clock
        self.executor = dispatcher.executor
        self.refitting = Refitting(scheduler.problem, scheduler.options, self.executor.slots)
        self._reserved = 0.0
        self._open: list[Trial] = []
        self._crowded_out: list[Proposal] = []
        self._recorded: dict[int, FinishedTrial] = {}
        self._adds_trials = True

    def run(self, recorded: dict[int, FinishedTrial] | None = None, adds_trials: bool = True) -> None:
        """Fill the ledger. `recorded` trials, from a run folder, are taken as they are."""
        self._resume(recorded or {})
        self._adds_trials = adds_trials
        if self.scheduler.timed:
            self._update_reserve()
        try:
            while not self._must_end() and self._fill_slots():
                for running, fit in self.dispatcher.collect():
                    self._receive(running, fit)
                self._kill_overdue()
        except KeyboardInterrupt:
            self.stop.requested = True
        reason = INTERRUPTED if self.stop.requested else CLUSTER_LOST if self.executor.lost else OUT_OF_TIME
        for trial in list(self._open):
            self._abandon(trial, reason)
        self.dispatcher.abort_all()  # a failed trial's other fits
        if not self.ledger.has_model:
            raise KeyboardInterrupt if self.stop.requested else self._all_failed()

    def seconds_left(self) -> float:
        """For the search: the budget, less what choosing, refitting and the observers will need."""
        return self.clock.left() - self._reserved

    def _update_reserve(self) -> None:
        members = self.scheduler.likely_members()
        models = [model for _, member in members for model in self.ledger.models.get(member, [])]
        model_bytes = sum(len(model.payload) for model in models)
        self._reserved = self.reserve.seconds(len(self.scheduler.told), model_bytes, members)
        self._reserved += self.refitting.seconds_to_reserve(members)

    def _must_end(self) -> bool:
        grace = 0.0 if self.scheduler.has_strong_candidate else self.scheduler.pacing.grace
        is_late = self.ledger.has_model and self.seconds_left() + grace <= 0
        return self.stop.requested or self.executor.lost or is_late

    def _resume(self, recorded: dict[int, FinishedTrial]) -> None:
        self._recorded = dict(recorded)
        spent = max((trial.candidates[0].finished_at for trial in recorded.values()), default=0.0)
        self.clock.spend(max(spent - self.clock.elapsed(), 0))
        # Without a budget each trial is taken up when its turn comes, so that later ones are asked as they first were.
        while self._recorded and self.scheduler.timed:
            self.scheduler.number = min(self._recorded)
            self._ask()

    def _fill_slots(self) -> bool:
        """False once nothing is left to do."""
        while self.dispatcher.has_room() and not self._must_end():
            if trial := next((trial for trial in self._open if trial.queue), None):
                self._submit(trial)
            elif not self._ask():
                return bool(self._open) or self._second_chance()
        return True

    def _ask(self) -> bool:
        """Whether there was another trial to open, or to take from the record."""
        if self.scheduler.number in self._recorded:
            return self._take_recorded(self.scheduler.number)
        if not self._adds_trials and self.ledger.has_model:
            return False
        proposal = self.scheduler.propose(self.seconds_left() - self._backlog() / self.executor.slots)
        if proposal:
            self._open.append(Trial(self.scheduler.problem, proposal))
        return proposal is not None

    def _take_recorded(self, number: int) -> bool:
        trial = self._recorded[number]
        last = trial.candidates[-1]
        proposal = self.scheduler.repeat(last.label, trial.params, 0.0)
        if proposal is None:
            return False
        del self._recorded[number]
        # Names count a label's trials, of which some may have been lost.
        renamed = [replace(row, candidate=name) for row, name in zip(trial.candidates, proposal.names, strict=False)]
        n_fits = max(len(last.fold_scores), 1)
        for _ in range(n_fits):
            self.scheduler.count_fit(last.label, last.fit_seconds / n_fits, proposal.effort)
        self.scheduler.finished(renamed)
        self.ledger.add(replace(trial, candidates=renamed, models=trial.models[: len(renamed)]), is_new=False)
        return True

    def _second_chance(self) -> bool:
        """If nothing has finished, a trial that was killed to make room for the others runs again, alone."""
        if self.ledger.has_model or not self._crowded_out:
            return False
        killed = self._crowded_out.pop(0)
        if proposal := self.scheduler.repeat(killed.spec.label, killed.params, self.seconds_left()):
            self._open.append(Trial(self.scheduler.problem, proposal))
        return True

    def _expected(self, trial: Trial) -> float:
        """Seconds for one more of the trial's fits."""
        usage = self.scheduler.usage[trial.label]
        seconds = trial.seconds / len(trial.fits) if trial.fits else usage.expected_seconds(trial.proposal.effort)
        return min(seconds, trial.proposal.allowance or seconds) if trial.stops_early else seconds

    def _backlog(self) -> float:
        """The seconds of work that are queued or running."""
        if not self.scheduler.timed:
            return 0.0
        dispatcher = self.dispatcher
        done = sum(min(dispatcher.seconds_run(job), self._expected(job.owner)) for job in dispatcher.running)
        return max(sum(self._expected(trial) * trial.fits_left for trial in self._open) - done, 0.0)

    def _submit(self, trial: Trial) -> None:
        job = self.executor.cheapest(trial.queue)
        trial.queue.remove(job)
        if job.growth and trial.stops_early and trial.proposal.allowance is not None:
            until_deadline = DEADLINE_MARGIN * self.seconds_left() / self.scheduler.pacing.rounds(trial.fits_left)
            job = replace(job, growth=replace(job.growth, seconds=trial.proposal.allowance, deadline=until_deadline))
        # The search's last fits need leave no core for a later trial.
        queued = sum(len(other.queue) for other in self._open)
        self.dispatcher.submit(job, trial, sharing_with=queued if self.scheduler.is_exhausted else None)

    def _receive(self, running: Running, fit: Fit) -> None:
        trial: Trial = running.owner
        self.scheduler.count_fit(trial.label, fit.seconds, trial.proposal.effort)
        if trial.status is not None:
            return
        trial.receive(running.job, fit)
        needed = self._expected(trial) * len(trial.queue) / self.executor.slots
        if trial.status is not None:
            self._finish(trial)
        elif self.ledger.has_model and not trial.stops_early and needed > HOPELESS_OVERRUN * self.seconds_left():
            self._abandon(trial, OUT_OF_TIME)

    def _kill_overdue(self) -> None:
        timeout = self.scheduler.options.trial_timeout
        for running in list(self.dispatcher.running):
            trial: Trial = running.owner
            seconds = self.dispatcher.seconds_run(running)
            if running.future.done() or running not in self.dispatcher.running:
                continue
            if timeout and seconds > timeout:
                self._kill(running, f"failed: a fit ran past the trial_timeout of {timeout:g} s")
            elif self.scheduler.timed and seconds > self._patience(trial):
                if trial.proposal.cost_unknown:
                    self.scheduler.give_up(trial.label)
                if trial.status is None and seconds < self.scheduler.pacing.last_resort:
                    self._crowded_out.append(trial.proposal)
                cause = f"a fit ran for {seconds:.1f} s, more than the time_budget can spare"
                self._kill(running, f"failed: timed out, as {cause}")

    def _patience(self, trial: Trial) -> float:
        """How long a fit may run. It loses its slot early only if that lets another trial on."""
        pacing = self.scheduler.pacing
        others_wait = self.scheduler.waiting_labels or any(other.queue for other in self._open if other is not trial)
        if not self.ledger.has_model and (trial.fits or not others_wait):
            return max(pacing.budget, pacing.last_resort)
        nothing_moves = not any(running.owner.fits for running in self.dispatcher.running)
        return pacing.patience(len(trial.splits), trial.proposal.allowance or 0.0, bool(others_wait and nothing_moves))

    def _kill(self, running: Running, status: str) -> None:
        trial: Trial = running.owner
        seconds = self.dispatcher.seconds_run(running)
        self.dispatcher.abort(running)
        self.scheduler.count_fit(trial.label, seconds)
        if trial.status is None:
            trial.seconds += seconds
            self._abandon(trial, status)

    def _abandon(self, trial: Trial, status: str) -> None:
        for running in list(self.dispatcher.running):
            if running.owner is trial:
                self.dispatcher.abort(running)
        trial.end(status)
        self._finish(trial)

    def _finish(self, trial: Trial) -> None:
        self._open.remove(trial)
        finished = trial.finish(self.clock.elapsed())
        self.scheduler.finished(finished.candidates)
        self.ledger.add(finished, is_new=trial.status not in (OUT_OF_TIME, INTERRUPTED, CLUSTER_LOST))
        if self.scheduler.timed:
            self._update_reserve()

    def _all_failed(self) -> AutoMLError:
        if self.executor.lost:
            return AutoMLError("The cluster was lost before any candidate finished. Start it again, or drop executor.")
        tried = [candidate for candidate in self.ledger.candidates if not candidate.is_baseline]
        causes = list(dict.fromkeys(f"  {candidate.label}: {candidate.status}" for candidate in tried))
        return AutoMLError(
            "\n".join(["Every candidate failed. Fix a cause, or name other families:", *causes[:MOST_CAUSES]])
        )
