"""What is written to MLflow's runs."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.entities import DatasetInput, InputTag, Metric, RunStatus

from automl_core.api import Candidate, Outcome, RunInfo
from automl_core.files.leaderboard import leaderboard_bytes
from automl_core.files.writing import table_bytes
from automl_core.options import Tracking
from automl_core.persistence.store import MANIFEST, save_model
from automl_plugins.tracking import description, logged_model
from automl_plugins.tracking.connection import Connection
from automl_plugins.tracking.entities import MAX_RUN_NAME_LENGTH, clear_metrics, key, log, metrics, text
from automl_plugins.tracking.source import Source, make_test_dataset

MOST_SPLIT_SCORES = 200  # leave-one-out has one for each row
MOST_TEST_ROWS = 200  # as metrics; the file has them all
TEST_SCORES = "test_scores"
OPTIONAL_SCORE_COLUMNS = ["against", "difference", "difference_low", "difference_high"]
INHERITED_TAGS = ("mlflow.user", "mlflow.source.name", "mlflow.source.type", "mlflow.source.git.commit")


class Record:
    def __init__(self, connection: Connection, settings: Tracking) -> None:
        self.connection = connection
        self.client = connection.client
        self.store = connection.store
        self.settings = settings
        self.run_id = ""
        self.model_id: str | None = None
        self.children: dict[str, str] = {}  # their run ids, by candidate
        self.unfinished: dict[str, str] = {}  # likewise, those that a fault cut short
        self.registration_problem: str | None = None

    def warm_up(self) -> None:
        if self.settings.log_model:
            logged_model.warm_up()

    def start(self, run: RunInfo) -> None:
        self.metric = run.metric
        self.source = Source(run)
        tags = self.source.tags()
        user_tags = dict(self.settings.tags)
        name = user_tags.pop("mlflow.runName", None) or self.settings.run_name or self.source.run_name
        self.run_id = self._create_run(name, tags, run.elapsed())
        self.source_tags = {name: tags[name] for name in INHERITED_TAGS if name in tags}

        options = run.options
        params = {"target": run.target, "time_budget": options.budget, "choose": options.choose, "seed": options.seed}
        params |= options.given() | {"task": run.kind, "metric": run.metric, "resampling": run.resampling}
        tags = {"automl.kind": "selection", "automl.table": run.fingerprint, **user_tags}
        log(self.store, self.run_id, params=params, tags=tags)
        training = DatasetInput(self.source.dataset(), [InputTag("mlflow.data.context", "training")])
        self.client.log_inputs(self.run_id, [training])

    def _create_run(self, name: str, tags: dict[str, str], elapsed_seconds: float) -> str:
        name = text(name)[:MAX_RUN_NAME_LENGTH]
        return self.client.create_run(self.connection.experiment_id, _now(elapsed_seconds), tags, name).info.run_id

    def reopen(self, run_id: str) -> None:
        outputs = self.client.get_run(run_id).outputs
        self.run_id = run_id
        self.model_id = next((output.model_id for output in outputs.model_outputs), None) if outputs else None

    def child(self, candidate: Candidate, marks: dict[str, str] | None = None) -> None:
        name = candidate.candidate
        if name not in self.unfinished:
            tags = self.source_tags | {
                "mlflow.parentRunId": self.run_id,
                "automl.kind": "trial",
                "automl.table": self.source.run.fingerprint,
                "automl.status": text(candidate.status),
            }
            self.unfinished[name] = self._create_run(name, tags, candidate.fit_seconds)
        child = self.unfinished[name]
        scores = metrics(
            {
                self.metric: candidate.score,
                "leaderboard_score": candidate.score,  # MLflow plots the metric whose name sorts first
                f"single_member_{self.metric}": candidate.member_score,
                "seconds": candidate.fit_seconds,
                "model_bytes": candidate.model_bytes,
                "predict_seconds": candidate.predict_seconds,
            }
        )
        for split, score in enumerate(candidate.fold_scores[:MOST_SPLIT_SCORES]):
            scores += metrics({f"split_{self.metric}": score}, step=split)
        params = {"label": candidate.label, "family": candidate.family, **candidate.params}
        log(self.store, child, scores, params, marks)
        self._end(child, _status(candidate))
        self.children[name] = self.unfinished.pop(name)

    def finish(self, outcome: Outcome, spare_seconds: Callable[[], float]) -> None:
        """`spare_seconds` gives the time that is left for child runs, other than those of the best and the members."""
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(scratch, "model")
            save_model(outcome.model, saved)
            libraries = json.loads((saved / MANIFEST).read_bytes())["libraries"] | {"mlflow": mlflow.__version__}
            self._files(outcome, libraries)
            if self.settings.log_model:
                self._model(outcome, saved)
        self._last_children(outcome, time.monotonic() + spare_seconds())
        tags = {
            "mlflow.note.content": description.of_run(outcome, self.children, self.connection.experiment_id),
            "automl.model": outcome.model.description_,
            "automl.interrupted": outcome.interrupted,
            **{f"version.{name}": version for name, version in libraries.items()},
        }
        if self.registration_problem:
            tags["automl.error"] = self.registration_problem
        params = {
            "best": outcome.best.candidate,
            "members": {candidate.candidate: round(weight, 3) for weight, candidate in outcome.members},
            **{f"best.{name}": value for name, value in outcome.best.params.items()},
        }
        log(self.store, self.run_id, self._result_metrics(outcome), params, tags)
        self._end(self.run_id, "KILLED" if outcome.interrupted else "FINISHED")

    def _result_metrics(self, outcome: Outcome) -> list[Metric]:
        estimate = outcome.estimate
        of_model = {"estimate": estimate.value, "estimate_low": estimate.low, "estimate_high": estimate.high}
        of_model["baseline_score"] = outcome.baseline.score
        of_search = {
            "best_score": outcome.best.score,
            "best_member_score": outcome.best.member_score,
            "trials": sum(not candidate.is_baseline for candidate in outcome.candidates),
            "seconds": outcome.timing.seconds,
        }
        for name, value in (outcome.bootstrap_scores or {}).items():
            of_search[f"bootstrap_{name.strip('.').replace('+', '_plus')}"] = value
        dataset = self.source.dataset()
        about_model = metrics(
            of_model, model_id=self.model_id, dataset_name=dataset.name, dataset_digest=dataset.digest
        )
        return about_model + metrics(of_search)

    def _files(self, outcome: Outcome, libraries: dict[str, str]) -> None:
        files = {
            "leaderboard.csv": leaderboard_bytes(outcome.leaderboard),
            "recipe.yaml": self.source.recipe(outcome.recipe).encode(),
            "findings.txt": "\n".join(outcome.findings).encode(),
            "libraries.json": json.dumps(libraries, indent=2).encode(),
        }
        self._upload(files)

    def _upload(self, files: dict[str, bytes], folder: str | None = None) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            self.client.log_artifacts(self.run_id, scratch, folder)

    def _model(self, outcome: Outcome, saved: Path) -> None:
        words = description.of_model(outcome)
        tags = self.source_tags | {"mlflow.note.content": words}
        name = self.settings.register_as
        logged = logged_model.log(self.connection, self.run_id, outcome, saved, tags, name)
        self.model_id = logged.model_id
        if not name:
            return
        try:
            logged_model.register(self.connection, logged, name, words)
        except Exception as error:
            self.registration_problem = (
                f"The run is logged, but its model could not be registered ({self.connection.address.cause(error)}). "
                f"Once that is put right, call mlflow.register_model('models:/{logged.model_id}', {name!r})."
            )

    def _last_children(self, outcome: Outcome, deadline: float) -> None:
        """Mark the child runs that there are, and add those that are missing, the most wanted first."""
        marks = _marks(outcome)
        needed = [outcome.best, *(candidate for _, candidate in outcome.members)]
        needed += [candidate for candidate in outcome.candidates if candidate.candidate in self.unfinished]
        for name, run_id in self.children.items():
            log(self.store, run_id, tags=marks.get(name))
        for candidate in [*needed, *outcome.candidates]:
            if candidate.candidate not in self.children and (candidate in needed or time.monotonic() < deadline):
                self.child(candidate, marks.get(candidate.candidate))

    def report(self, html: str) -> None:
        self._upload({"report.html": html.encode()})

    def test_scores(self, scores: pd.DataFrame) -> None:
        """Each evaluation is one more step of the metrics, on a dataset of its own, and one more file."""
        step = len(self.client.list_artifacts(self.run_id, TEST_SCORES))
        dataset = make_test_dataset(**scores.attrs)
        self.client.log_inputs(self.run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])])
        columns = scores.columns.union(OPTIONAL_SCORE_COLUMNS, sort=False)
        values = _by_metric_name(scores.head(MOST_TEST_ROWS).reindex(columns=columns))
        logged = metrics(values, step, model_id=self.model_id, dataset_name=dataset.name, dataset_digest=dataset.digest)
        # A run shows each key's latest value, so an earlier interval or difference would appear beside the new score.
        missing = set(map(key, values)) - {metric.key for metric in logged}
        stale = missing & self.client.get_run(self.run_id).data.metrics.keys()
        log(self.store, self.run_id, logged + clear_metrics(stale, step))
        self._upload({f"{step}.csv": table_bytes(scores.reset_index(allow_duplicates=True))}, TEST_SCORES)

    def fail(self, error: BaseException) -> None:
        log(self.store, self.run_id, tags={"automl.error": str(error)})
        self._end(self.run_id, "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")

    def abandon(self) -> None:
        self._end(self.run_id, "FAILED")

    def _end(self, run_id: str, status: str) -> None:
        self.store.update_run_info(run_id, RunStatus.from_string(status), _now(), None)

    def how_to_open(self) -> str:
        return self.connection.how_to_open(self.run_id)


def _now(ago: float = 0.0) -> int:
    """In milliseconds, as MLflow counts."""
    return int((time.time() - ago) * 1000)


def _status(candidate: Candidate) -> str:
    if candidate.ok:
        return "FINISHED"
    return "FAILED" if "failed" in candidate.status else "KILLED"


def _by_metric_name(scores: pd.DataFrame) -> dict[str, float]:
    """Such as test_rmse, test_rmse_low, or for a subgroup, test_rmse/region/north."""
    values = {}
    for index, row in scores.select_dtypes("number").iterrows():
        levels = dict(zip(scores.index.names, index if scores.index.nlevels > 1 else [index], strict=True))
        metric = levels.pop("metric")
        subgroup = "".join(f"/{column}/{_format_subgroup(level)}" for column, level in levels.items())
        for column, value in row.items():
            suffix = "" if column == "value" else f"_{column}"
            values[f"test_{metric}{suffix}{subgroup}"] = value
    return values


def _format_subgroup(value: Any) -> str:
    """The string "nan" is quoted, to differ from the subgroup of missing values."""
    if pd.isna(value) is True:
        return "nan"
    return repr(value) if value == "nan" else str(value)


def _marks(outcome: Outcome) -> dict[str, dict[str, str]]:
    """Tags by candidate, for the best, those that are tied with it, and the model's members."""
    board = outcome.leaderboard
    marks = {name: {"automl.tied": "true"} for name in board.candidate[board.tied]}
    marks.setdefault(outcome.best.candidate, {})["automl.best"] = "true"
    for weight, candidate in outcome.members:
        marks.setdefault(candidate.candidate, {}).update({"automl.member": "true", "automl.weight": f"{weight:.3g}"})
    return marks
