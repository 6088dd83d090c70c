"""load_result: a finished run, from its folder."""

from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from automl_core.errors import AutoMLError
from automl_core.execution.journal import HEADER, Journal
from automl_core.files.file_types import for_training
from automl_core.files.reading import read_table
from automl_core.files.recipe import Source
from automl_core.options import Options
from automl_core.parsing.frames import as_frame
from automl_core.persistence.store import MANIFEST
from automl_core.result.saved import SavedResult, read_saved
from automl_core.result.selection import Selection, restored
from automl_core.run import folder_1, preparation
from automl_core.run.select import select_model
from automl_core.table.fingerprint import select_present_rows


def load_result(folder: str | Path, df: Any = None, allow_pickle: bool = True) -> Selection:
    """Open a `run_dir`, or a folder that `--out` wrote. It fits nothing and logs nothing.

    With `df`, the run's table or its path, the result can fit too, as `choose` does.
    `allow_pickle` is as in `load_model`.

    >>> result = load_result("run")  # doctest: +SKIP
    >>> result.leaderboard  # doctest: +SKIP
    """
    folder = Path(folder)
    may_need_its_trials = (folder / HEADER).exists() and (df is not None or not (folder / MANIFEST).exists())
    if may_need_its_trials and (resumed := _of_run_folder(folder, df, allow_pickle)):
        return resumed
    saved = read_saved(folder, allow_pickle)
    if df is None:
        return restored(saved, None)
    options = Options.parse(saved.options)
    frame = _read_table(df, saved, options)
    if not preparation.is_same_table(frame, saved.outcome.target, options, saved.facts.fingerprint):
        raise AutoMLError(f"The run in {folder} was on another table than df. Pass that table, or leave df out.")
    return restored(saved, select_present_rows(frame, saved.plan.task.present))


def _read_table(df: Any, saved: SavedResult, options: Options) -> pd.DataFrame:
    """A path is read as the command line read the run's own file."""
    if not isinstance(df, str | PathLike):
        return as_frame(df)
    source = Source.parse({**(saved.facts.origin.data or {}), "path": str(df)})
    return for_training(read_table(source, [saved.outcome.target]), saved.outcome.target, options)[0]


def _of_run_folder(folder: Path, df: Any, allow_pickle: bool) -> Selection | None:
    """A folder of format 1 holds only trials, so its call is repeated. None for a later one that holds its result."""
    with closing(Journal(folder)) as journal:
        call = folder_1.stored_call(journal) if journal.header["format"] == 1 else None
        if call is None and (folder / MANIFEST).exists():
            return None
        if call is None or not journal.has_ended:
            raise AutoMLError(f"The run in {folder} has not finished. Repeat its call, which resumes it.")
    if df is None:
        raise AutoMLError(
            f"{folder} was written by release 0.1, which stored no targets. Call load_result(folder, df) once with "
            "the run's table; after that the folder opens by itself."
        )
    return select_model(df, call.pop("target"), run_dir=folder, progress=False, allow_pickle=allow_pickle, **call)
