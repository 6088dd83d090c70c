"""What select_model returns."""

import warnings
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
import optuna
import pandas as pd

from automl_core.analysis.evaluate import evaluate_model
from automl_core.analysis.inspection import SECONDS, Inspection, expected_parts, inspect_model
from automl_core.analysis.mistakes import Mistakes, drop_repeated_predictions
from automl_core.api import Candidate, Outcome
from automl_core.api.registry import Registry
from automl_core.choice.assemble import Assembler
from automl_core.choice.chooser import RULES, Choice, Chooser, Predictions
from automl_core.choice.estimate import assess
from automl_core.choice.ranking import Comparison, Ranking
from automl_core.disk import write_files
from automl_core.errors import AutoMLError, unknown
from automl_core.evaluation.metrics import make_scorer, suited_scorers
from automl_core.evaluation.problem import make_problem
from automl_core.execution.observers import Observers
from automl_core.files.leaderboard import leaderboard_bytes
from automl_core.files.recipe import Source
from automl_core.model.threads import isolate_fits, preserve_warning_filters
from automl_core.options import Options
from automl_core.parsing.frames import as_frame
from automl_core.persistence.legacy.pickled_result import load_pickled_result
from automl_core.persistence.store import model_files, save_model
from automl_core.report import summary
from automl_core.result import late_logging
from automl_core.result.conclusion import RunFacts, conclude, out_of_fold_frame
from automl_core.result.saved import SavedResult
from automl_core.search.history import studies

if TYPE_CHECKING:  # Matplotlib is slow to import, so only what draws does it
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from automl_core.report.report import Report

MODEL_MODIFIED = "result.model was refitted or replaced, so the run's estimate and origin do not describe it."


class Selection:
    """A finished run. Wherever a candidate is wanted, give its name, its label (for that label's best) or its row.

    >>> from automl_core.testing import sample_result
    >>> result = sample_result("regression")
    >>> result.best.label, result.beats_baseline
    ('linear', True)
    """

    def __init__(
        self,
        outcome: Outcome,
        facts: RunFacts,
        ranking: Ranking,
        choice: Choice,
        assembler: Assembler | None,
        observers: Observers,
    ) -> None:
        self.outcome = outcome
        self.model = outcome.model
        self.members = outcome.members
        self.estimate = outcome.estimate
        self.later_estimate = outcome.later_estimate
        self.beats_baseline = outcome.beats_baseline
        self.best = outcome.best
        self.winner = outcome.winner
        self.leaderboard = outcome.leaderboard.copy()
        self.findings = list(outcome.findings)
        self.verdict = outcome.verdict
        self.bootstrap_scores = outcome.bootstrap_scores
        self.timing = outcome.timing
        self.interrupted = outcome.interrupted
        self.run_id: str | None = None
        self._model_state = dict(vars(outcome.model))  # `fit` replaces these values in place
        self._facts = facts
        self._ranking = ranking
        self._choice = choice
        self._assembler = assembler
        self._observers = observers
        self._inspection: Inspection | None = None
        self._test_scores: dict[Any, pd.DataFrame] = {}  # the latest, by what they were divided by
        self._report: Report | None = None

    # Candidates

    def candidate(self, which: Any) -> Candidate:
        """One that finished, with its `params`, `score` and `fold_scores`.

        >>> from automl_core.testing import sample_result
        >>> sample_result("binary").candidate("tree").params["max_depth"]
        5
        """
        if isinstance(which, pd.DataFrame) and len(which) == 1:
            which = which.iloc[0]
        name = getattr(which, "candidate", which)
        rows = self.outcome.candidates
        if isinstance(name, int | np.integer) and 0 <= name < len(rows):
            name = rows[name].candidate
        found = [row for row in rows if row.candidate == name] or [row for row in rows if row.label == name]
        if not found:
            raise unknown("candidate", name, [row.candidate for row in rows])
        if not found[0].ok:
            raise AutoMLError(f"{found[0].candidate} has no predictions ({found[0].status}). Take one that is 'ok'.")
        return found[0]

    def _with_predictions(self, which: Any) -> Candidate:
        candidate = self.candidate(which)
        if candidate.predictions is None:
            raise AutoMLError(f"The predictions of {candidate.candidate} were too many to store. Take a better one.")
        return candidate

    def _predicted(self, which: Any) -> Predictions:
        if which is None:
            own = Mistakes(self.outcome)
            return Predictions(own.output, None if self.outcome.classes is None else own.predicted)
        candidate = self._with_predictions(which)
        return Predictions(candidate.predictions, candidate.labels)

    def predictions(self, which: Any = None) -> pd.DataFrame:
        """Out-of-fold predictions by the table's index. By default the model's, as the estimate scores them.

        >>> from automl_core.testing import sample_result
        >>> list(sample_result("regression").predictions())
        ['split', 'truth', 'prediction']
        """
        return out_of_fold_frame(self._ranking.plan, self._ranking.scorer, self._predicted(which), self._facts.origin)

    def scores(self, which: Any = None, metrics: Any = None) -> pd.Series:
        """Out-of-fold scores under other metrics, for a candidate or by default the model. Nothing is refitted.

        >>> from automl_core.testing import sample_result
        >>> sample_result("regression").scores("tree", ["mae", "r2"]).index.tolist()
        ['mae', 'r2']
        """
        plan = self._ranking.plan
        predicted = self._predicted(which)
        found = {}
        for scorer in suited_scorers(metrics, self._ranking.scorer, plan.task, Registry(self._facts.options.plugins)):
            if scorer.row_loss or plan.shortcut == "out_of_bag" or not plan.pooled:
                found[scorer.metric.name] = plan.score(scorer, scorer.answers(predicted.values, predicted.labels))
            elif metrics is not None:
                raise AutoMLError(f"Leave-one-out cannot score {scorer.metric.name}. Use repeated k-fold.")
        return pd.Series(found, name="score", dtype=float)

    def compare(self, a: Any, b: Any) -> Comparison:
        """The score of `a` less that of `b`, paired on the same rows, with its interval.

        >>> from automl_core.testing import sample_result
        >>> sample_result("regression").compare("linear", "tree").tied
        False
        """
        find = self.candidate if self._ranking.by_folds else self._with_predictions
        return self._ranking.compare(find(a), find(b))

    @property
    def studies(self) -> dict[str, optuna.Study]:
        """By label, an Optuna study with real parameter values, for `optuna.visualization`.

        >>> from automl_core.testing import sample_result
        >>> sample_result("regression").studies["linear"].best_params
        {'alpha': 3.0}
        """
        return studies(self.outcome)

    @isolate_fits()
    def choose(self, which: Any) -> "Selection":
        """The same run with another model, refitted on all rows: a candidate, or "blend", "best" or "simplest".

        >>> from automl_core.testing import sample_result
        >>> sample_result("regression").choose("tree").winner.label
        'tree'
        """
        assembler = self._with_table("choose")
        is_rule = isinstance(which, str) and which in RULES and which not in self.outcome.labels
        chooser = Chooser(assembler.problem, self._ranking, which if is_rule else self._with_predictions(which))
        choice = chooser.choose()
        for _, candidate in choice.members:
            assembler.of_split(candidate, None)
        facts = replace(self._facts, options=late_logging.drop_registration(self._facts.options))
        outcome = conclude(facts, assembler, chooser, choice, assess(chooser, choice), refits=True)
        return Selection(outcome, facts, self._ranking, choice, assembler, Observers([]))

    def _with_table(self, purpose: str) -> Assembler:
        if self._assembler is None:
            raise AutoMLError(f"{purpose} fits models, so it needs the table. Use load_result(folder, df).")
        return self._assembler

    # The model

    @property
    def _is_model_modified(self) -> bool:
        state = vars(self.outcome.model)
        is_refitted = any(state.get(name) is not value for name, value in self._model_state.items())
        return is_refitted or self.model is not self.outcome.model

    def _check_model_unmodified(self) -> None:
        """Precedes everything that puts the model beside the run's estimate or origin."""
        if self._is_model_modified:
            raise AutoMLError(f"{MODEL_MODIFIED} Refit a copy instead: clone(result.model).fit(X, y).")

    @preserve_warning_filters()
    def evaluate(
        self,
        df: Any,
        metrics: Any = None,
        *,
        by: Any = None,
        against: Any = None,
        log: bool = False,
        allow_pickle: bool = True,
    ) -> pd.DataFrame:
        """The model's scores on your own test rows, with 95% intervals: a row for each metric, the run's first.

        `by` names a column, and gives that for each of its values. `against` is a model, a result or a folder, and
        adds the paired `difference`; `allow_pickle` applies to its folder, as in `load_model`. With `log`, the scores
        are logged with the run. The report shows the latest.

        >>> from automl_core.testing import sample_result, sample_table
        >>> sample_result("regression").evaluate(sample_table("regression"), "mae", by="shade").index.tolist()
        [('x', 'mae'), ('y', 'mae'), ('z', 'mae')]
        """
        if self._is_model_modified and not log:  # these scores are not the run's, so the report must not show them
            return evaluate_model(self.model, df, metrics, by, against, allow_pickle=allow_pickle)
        self._check_model_unmodified()
        if log:
            self._reopen_run()
        target = self.outcome.target_column or self.outcome.target
        scores = evaluate_model(
            self.model, df, metrics, by, against, target=target, options=self._facts.options, allow_pickle=allow_pickle
        )
        self._test_scores[by] = scores.copy()
        self._report = None
        if log:
            late_logging.log_scores(self._observers.listening, self.outcome, scores, as_frame(df))
        return scores

    def inspect(self, seconds: float | None = None) -> Inspection:
        """The figures behind the report, which are kept. More `seconds` than the nominal 1.5 use more rows and columns.

        >>> from automl_core.testing import sample_result
        >>> sample_result("regression").inspect(seconds=3).effects[0].column
        'a'
        """
        self._check_model_unmodified()
        if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
            raise AutoMLError(f"seconds={seconds!r} is not a non-negative number. Pass one such as 10, or None.")
        if self._inspection is None or (seconds or 0) > self._inspection.seconds:
            assembler = self._with_table("inspect")
            self._inspection = inspect_model(assembler, self._choice, self.outcome, seconds or SECONDS)
            self._report = None
        return self._inspection

    @property
    def importance(self) -> pd.DataFrame:
        """How much the score worsens on held-out rows when each of your columns is shuffled, with 95% intervals.

        >>> from automl_core.testing import sample_result
        >>> sample_result("regression").importance.column[0]
        'a'
        """
        return self.inspect().part("importance")

    # The report

    @property
    def plots(self) -> list[str]:
        """The names of the plots that this run can draw.

        >>> from automl_core.testing import sample_result
        >>> "roc" in sample_result("binary").plots
        True
        """
        from automl_core.report.plots import available

        if self._inspection is None and self._assembler:
            return available(self.outcome, expected_parts(self._assembler.problem, self.outcome))
        return available(self.outcome, self.inspect().parts)

    def plot(self, name: str, ax: "Axes | None" = None) -> "Figure":
        """One of the report's plots, as a Matplotlib figure: a new one, or that of `ax`.

        >>> from automl_core.testing import sample_result
        >>> sample_result("binary").plot("roc").get_suptitle()
        'ROC curve'
        """
        from automl_core.report.plots import draw

        if name not in self.plots and not (self._inspection and name in self._inspection.problems):
            raise unknown("plot for this run:", name, self.plots)
        return draw(name, drop_repeated_predictions(self.outcome, self._ranking.plan), self.inspect, ax)

    @property
    def html(self) -> str:
        """The report's text.

        >>> from automl_core.testing import sample_result
        >>> "<h1>A model for y</h1>" in sample_result("binary").html
        True
        """
        return self._render_report().html

    def _render_report(self) -> Report:
        from automl_core.report.report import render

        self._check_model_unmodified()
        if self._report is None:
            outcome = drop_repeated_predictions(self._up_to_date(), self._ranking.plan)
            self._report = render(outcome, self.inspect(), list(self._test_scores.values()))
        return self._report

    def report(self, path: str | Path = "report.html") -> Path:
        """Write one HTML file that opens offline, and log a copy without identifying rows with the run.

        >>> result.report("churn.html")  # doctest: +SKIP
        """
        write_files({Path(path): self.html.encode()})
        if self.run_id and self._facts.options.tracking:
            try:
                self._reopen_run()
            except AutoMLError as error:
                warnings.warn(f"{path} is written, but not logged. {error}", stacklevel=2)
        self._tell("reported", self.outcome, self._render_report().redacted_html)
        return Path(path)

    def __repr__(self) -> str:
        return summary.as_text(self._up_to_date(), self.run_id)

    def _repr_html_(self) -> str:
        return summary.as_html(self._up_to_date())

    def _up_to_date(self) -> Outcome:
        """Logging and storing can add findings."""
        return replace(self.outcome, findings=[MODEL_MODIFIED] * self._is_model_modified + self.findings)

    # Storing

    def leaderboard_csv(self) -> bytes:
        """The leaderboard as a file, with each candidate's parameters as JSON.

        >>> from automl_core.testing import sample_result
        >>> b"candidate,label,family,params" in sample_result("binary").leaderboard_csv()
        True
        """
        return leaderboard_bytes(self.outcome.leaderboard)

    def recipe(self, data: Source | None = None) -> str:
        """The run's options, as YAML for `automl run`.

        >>> from automl_core.testing import sample_result
        >>> sample_result("binary").recipe().splitlines()[:2]
        ['version: 1', 'target: y']
        """
        members = [candidate for _, candidate in self.members]
        return self._facts.recipe(self.outcome.target, self.outcome.rule, members, data)

    def save(self, folder: str | Path) -> Path:
        """Write the model for `load_model` and `automl predict`.

        >>> load_model(result.save("model")).predict(new_rows)  # doctest: +SKIP
        """
        save_model(self.model, Path(folder))
        return Path(folder)

    def files(self) -> dict[str, bytes]:
        """By name, the files of a folder that `load_result` opens: the model, and the rest of this result.

        >>> from automl_core.testing import sample_result
        >>> "model.json" in sample_result("binary").files()
        True
        """
        self.inspect()
        return model_files(self.model, self._saved().for_a_folder())

    def _saved(self) -> SavedResult:
        self._check_model_unmodified()
        plan = self._ranking.plan
        return SavedResult.of(self._up_to_date(), self._facts, plan, self._choice, self._inspection, self.run_id)

    def __reduce__(self) -> tuple[Any, ...]:
        """With the table, so that a copy can still fit. Families hold lambdas, which only cloudpickle takes."""
        rows = self._assembler.table.task.frame if self._assembler else None
        return _unpickle, (cloudpickle.dumps((self._saved(), rows)),)

    # Observers

    def log(self, tracking: Any = None) -> str | None:
        """Log the result as a new run, as after `choose`, or after a tracking server was down. Gives the run's id.

        The run's own `register` applies to its own model, once. To register any other, give it in `tracking`.

        >>> result.choose("tree").log({"experiment": "churn"})  # doctest: +SKIP
        """
        facts = self._facts
        if self.run_id:
            facts = replace(facts, options=late_logging.drop_registration(facts.options))
        html = self._render_report().redacted_html
        self._observers = Observers(late_logging.log_as_new_run(self.outcome, facts, html, tracking))
        self.run_id = self._observers.run_id
        return self.run_id

    def announce(self) -> None:
        """Tell the observers that the run has finished, with the report if one wants it. `select_model` calls this.

        >>> from automl_core.testing import sample_result
        >>> sample_result("binary").announce()
        """
        if any(self._tell("wants_report")) and not self.interrupted:
            self._tell("reported", self.outcome, self._render_report().redacted_html)
        self._tell("finished", self.outcome)
        self.run_id = self._observers.run_id

    def _tell(self, event: str, *arguments: Any) -> list[Any]:
        known = len(self._observers.problems)
        answers = self._observers.tell(event, *arguments)
        self.findings += self._observers.problems[known:]
        return answers

    def _reopen_run(self) -> None:
        """A result that was loaded or unpickled has a `run_id`, but no observer for it."""
        if self.run_id is None:
            raise AutoMLError("log=True needs a logged run, and this result has none. Call result.log() first.")
        if not any(observer.stores_runs for observer in self._observers.listening):
            self._observers.listening += late_logging.reopen_run(self.run_id, self._facts.options)


def restored(saved: SavedResult, rows: pd.DataFrame | None, options: Options | None = None) -> Selection:
    """`rows` are those of the run's table that had a target. With them, the result can fit."""
    options = options or Options.parse(saved.options)
    assembler = None
    if rows is not None:
        saved = saved if saved.facts.origin.data else saved.with_index(rows.index)
        table = saved.restore_table(rows)
        assembler = Assembler(table, make_problem(table.task, options, Registry(options.plugins), saved.plan))
    scorer = make_scorer(options.metric, saved.plan.task, Registry(options.plugins), options.threshold)
    ranking = Ranking(saved.plan, scorer, saved.outcome.candidates)
    result = Selection(
        saved.outcome, replace(saved.facts, options=options), ranking, saved.choice, assembler, Observers([])
    )
    result.run_id = saved.run_id
    result._inspection = saved.inspection
    return result


def _unpickle(payload: bytes) -> Selection:
    saved, rows = load_pickled_result(payload)
    return restored(saved, rows)
