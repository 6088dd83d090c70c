"""`automl select` and `automl run`: a search on a file, and what it leaves in --out."""

import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

from automl_core.api import Origin
from automl_core.cli.output import LEADERBOARD, RECIPE, REPORT, OutputFolder
from automl_core.files.file_types import for_training
from automl_core.files.reading import read_table
from automl_core.files.recipe import BUILT_IN, Source
from automl_core.options import Options
from automl_core.persistence.store import model_files
from automl_core.result.selection import Selection
from automl_core.run.flow import run_selection


def select(
    source: Source, target: Any, given: dict[str, Any], out: Path | None, recipe: str | None, import_seconds: float
) -> None:
    options = Options.parse(given)
    frame, decimal = for_training(read_table(source, [target]), target, options)
    if decimal:
        options = options.model_copy(update={"decimal": decimal})
    folder = OutputFolder(out, inputs=[source.path, recipe]) if out else None
    origin = Origin(source.model_dump(exclude_defaults=True), recipe)
    result = run_selection(frame, target, options, origin, import_seconds)
    print(result, flush=True)
    finished = not result.interrupted
    report = None
    try:
        if finished and (folder or result.run_id):
            report = result.html
    except KeyboardInterrupt:
        finished = False
    finally:  # a report that fails must not cost the model
        if folder and folder.holds_model and not finished:
            warnings.warn(f"This run did not finish, so {out} keeps its earlier model.", stacklevel=1)
        elif folder:
            _save(result, source, folder, report)
    if not finished:
        raise KeyboardInterrupt
    if result.run_id:
        with tempfile.TemporaryDirectory() as scratch:
            result.report(Path(scratch, REPORT))  # this logs it with the run


def _save(result: Selection, source: Source, folder: OutputFolder, report: str | None) -> None:
    if not source.path.startswith(BUILT_IN):  # a recipe's paths count from its own folder
        source = source.at(os.path.relpath(Path(source.path).resolve(), folder.path.resolve()))
    documents = {LEADERBOARD: result.leaderboard_csv(), RECIPE: result.recipe(source).encode()}
    if report is None:  # the stored result holds the report's figures, so it would be as slow, or fail alike
        folder.write(model_files(result.model), documents)
    else:
        folder.write(result.files(), documents | {REPORT: report.encode()})
    print(f"\nSaved in {folder.path}. To use the model: automl predict {folder.path} FILE")
