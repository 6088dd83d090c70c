"""A run on disk: one file for each finished trial, from which the same call resumes or goes on."""

import json
import math
import pickle
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import cloudpickle
from filelock import FileLock, Timeout

from automl_core.api import Candidate
from automl_core.disk import PARTIAL, remove_dead_drafts, write_files
from automl_core.errors import AutoMLError, describe
from automl_core.evaluation.identity import identity, iter_code_digests
from automl_core.evaluation.packing import PackedModel
from automl_core.evaluation.plan import Plan
from automl_core.evaluation.problem import Problem
from automl_core.options import Options
from automl_core.persistence.store import write_folder

FORMAT = 3
HEADER = "run.json"
LOCK = "run.lock"
DONE = "done"  # holds the limits that the run has reached
LIMITS = ("max_trials", "time_budget")
# These change how a run is carried out or shown, or how far it goes, but not its trials.
FREE_OPTIONS = {"run_dir", "n_jobs", "executor", "progress", "tracking", "plugins", "allow_pickle", *LIMITS}
LEFT_ALONE = "Nothing was changed. Repeat that call, or choose another folder."


@dataclass(frozen=True)
class FinishedTrial:
    params: dict[str, Any]  # the setting that was asked for
    candidates: list[Candidate]
    models: list[list[PackedModel]]  # of each candidate


def _described(target: Any, options: Options) -> dict[str, Any]:
    """Options at their defaults are left out, so that a later release may add more."""
    given = {name: getattr(options, name) for name in sorted(set(Options.model_fields) - FREE_OPTIONS)}
    given = {name: value for name, value in given.items() if value is not None}
    changed = {name: value for name, value in given.items() if value != Options.model_fields[name].default}
    return json.loads(json.dumps({name: identity(value) for name, value in {"target": target, **changed}.items()}))


def splits_checksum(plan: Plan) -> int:
    """A splitter can give other splits each time, and predictions are stored by position."""
    return zlib.crc32(plan.rows.astype("<i8").tobytes())


def _compute_schema_checksum(problem: Problem) -> int:
    """The table's fingerprint ignores dtypes, which decide how its columns are parsed."""
    columns = [(str(column.name), column.kind, len(column.levels)) for column in problem.task.schema.columns]
    return zlib.crc32(json.dumps(columns).encode())


def _plugins_digest(problem: Problem, options: Options, stored: str | None) -> str:
    """Of what the options only name: the code and the settings of the families, and the metric.

    `stored` is the earlier run's digest, which is returned if it describes the same code.
    """
    specs = [spec for spec in problem.specs.values() if spec.named]
    passed = [spec.family for spec in specs if spec.family in options.plugins or spec.users_own]
    spaces = [[spec.space(problem.task), spec.starts(problem.task)] for spec in specs if spec.family in passed]
    estimators = [family.build(problem.task) for family in passed]
    settings = zlib.crc32(json.dumps(identity([spaces, estimators])).encode())
    digests = (f"{code}-{settings}" for code in iter_code_digests([specs, problem.scorer.metric, options.features]))
    return stored if stored and stored in digests else next(digests, "")


class Journal:
    """Holds the folder's lock from construction to `close`. `header` is that of an earlier run, or empty."""

    def __init__(self, folder: Path, allow_pickle: bool = True) -> None:
        self.folder = folder
        self.allow_pickle = allow_pickle
        self.problem = ""  # set once a write has failed
        foreign = folder.is_dir() and any(path.name != LOCK and path.suffix != PARTIAL for path in folder.iterdir())
        if folder.is_file() or (foreign and not (folder / HEADER).exists()):
            raise AutoMLError(f"run_dir {folder} holds other files, and no run. Choose a new or empty folder.")
        self.header = _read_header(folder / HEADER)
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / LOCK)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise AutoMLError(f"run_dir {folder} is in use by another run. Wait for it, or choose another.") from None
        remove_dead_drafts(folder)
        remove_dead_drafts(folder / "trials")

    def check_options(self, target: Any, options: Options) -> None:
        ours = _described(target, options)
        theirs = self.header.get("options", ours)
        names = (ours.keys() | theirs.keys()) - {"splits", *LIMITS}
        if differing := sorted(name for name in names if ours.get(name) != theirs.get(name)):
            raise self.refusal(f"with other options: {', '.join(differing)}")

    def refusal(self, difference: str) -> AutoMLError:
        return AutoMLError(f"run_dir {self.folder} holds a run {difference}. {LEFT_ALONE}")

    def begin(self, target: Any, options: Options, fingerprint: str, problem: Problem, resampling: Any) -> None:
        """Write the header, or check that the earlier run had the same table, splits and code."""
        ours = {
            "format": FORMAT,
            "options": _described(target, options),
            "table": fingerprint,
            "columns": _compute_schema_checksum(problem),
            "splits": splits_checksum(problem.plan),
            "plugins": _plugins_digest(problem, options, self.header.get("plugins")),
            "resampling": resampling,
        }
        if not self.header:
            write_files({self.folder / HEADER: json.dumps(ours, indent=1).encode()})
            self.header = ours
        differences = {
            "table": "on another table",
            "columns": "on a table with other column types or categories",
            "splits": "with other options: splits",
            "plugins": "with other code or settings in its families or its metric",
        }
        for key, difference in differences.items():
            if self.header.get(key, ours[key]) != ours[key]:
                raise self.refusal(difference)

    @property
    def has_ended(self) -> bool:
        return (self.folder / DONE).exists()

    def has_reached(self, options: Options) -> bool:
        """Whether the run has ended before, at these limits or beyond them."""
        path = self.folder / DONE
        if not self.has_ended:
            return False
        try:
            reached = json.loads(path.read_bytes()) if path.stat().st_size else self._limits_of_format_1()
            return all((limit or math.inf) <= (reached[name] or math.inf) for name, limit in _limits(options).items())
        except (ValueError, KeyError, TypeError) as error:
            raise AutoMLError(f"{path} cannot be read ({describe(error)}). Delete it to finish again.") from None

    def _limits_of_format_1(self) -> dict[str, Any]:
        given = {name: json.loads(text) for name, text in self.header["options"].items() if name in LIMITS}
        return _limits(Options.parse(given))

    def _path(self, number: int, suffix: str) -> Path:
        return self.folder / "trials" / f"{number:06d}.{suffix}"

    def read(self) -> dict[int, FinishedTrial]:
        paths = sorted(self.folder.glob("trials/*.trial"))
        if paths and not self.allow_pickle:
            raise AutoMLError(
                f"{paths[0]} holds a pickle, which runs code as it loads. If you trust it, pass allow_pickle=True."
            )
        return dict(map(_read_trial, paths))

    def write(self, trial: FinishedTrial) -> None:
        rows = [{field.name: getattr(row, field.name) for field in fields(row)} for row in trial.candidates]
        held = [{model.split: (model.payload, model.size) for model in models} for models in trial.models]
        number = trial.candidates[0].number
        files = {self._path(number, "models"): pickle.dumps(held)} if any(held) else {}
        self._write(files | {self._path(number, "trial"): cloudpickle.dumps((trial.params, rows))})

    def forget_models(self, number: int) -> None:
        if not self.problem:  # otherwise the trial that displaced this one may not be on disk
            self._path(number, "models").unlink(missing_ok=True)

    def finish(self, options: Options, result_files: dict[str, bytes]) -> None:
        try:
            write_folder(self.folder, result_files)
            write_files({self.folder / DONE: json.dumps(_limits(options)).encode()})
        except OSError as error:
            self.problem = f"run_dir lacks the result. The same call will make it again. {error.strerror}"

    def _write(self, contents: dict[Path, bytes]) -> None:
        try:
            write_files(contents)
        except OSError as error:
            self.problem = f"run_dir lacks some trials, which a resumed run would repeat. {error.strerror}"

    def close(self) -> None:
        self._lock.release()


def _limits(options: Options) -> dict[str, Any]:
    return {"max_trials": options.max_trials, "time_budget": options.budget}


def _read_header(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        header = json.loads(path.read_bytes())
        if header["format"] > FORMAT:
            raise AutoMLError(f"it has the newer format {header['format']}, so upgrade automl-core")
        return header | {"options": dict(header["options"]), "resampling": dict(header["resampling"])}
    except (ValueError, KeyError, TypeError) as error:
        remedy = "Restore the file, or choose another folder."
        raise AutoMLError(f"{path} is no run's header that can be read ({describe(error)}). {remedy}") from None


def _read_trial(path: Path) -> tuple[int, FinishedTrial]:
    reading = path
    try:
        params, rows = pickle.loads(path.read_bytes())
        number = int(path.stem)
        candidates = [Candidate(**row) for row in rows]
        models: list[list[PackedModel]] = [[] for _ in rows]
        reading = path.with_suffix(".models")
        if reading.exists():
            for own, held in zip(models, pickle.loads(reading.read_bytes()), strict=True):
                own += [PackedModel(split, *model) for split, model in held.items()]
    except Exception as error:
        raise AutoMLError(f"{reading} cannot be read ({describe(error)}). Delete it to repeat its work.") from error
    return number, FinishedTrial(params, candidates, models)
