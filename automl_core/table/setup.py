"""What a run settled about its table. A refit and an evaluation read their rows by it, and infer nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from automl_core.errors import AutoMLError
from automl_core.options import Options
from automl_core.parsing.cells import Cells
from automl_core.parsing.columns.base import Column
from automl_core.parsing.frames import find_column, take_columns
from automl_core.parsing.schema import Schema
from automl_core.parsing.spelling import Spelling
from automl_core.table.rows import LabelledRows, Rows, read_strictly
from automl_core.table.target import Target, read_classes, read_values


@dataclass(frozen=True, repr=False)
class TableSetup:
    target: Any
    options: dict[str, Any]
    """The task, and those of the run's options that say what the columns are and how they are scored."""
    schema: Schema
    target_column: Column | None
    """How a regression's target is parsed. Models of formats 1 and 2 lack it."""
    positive_index: int
    class_order: tuple[str, ...] = field(default=(), kw_only=True)
    """Of a target that was an ordered Categorical, which the same labels from a file are not."""

    @property
    def spelling(self) -> Spelling:
        columns = [*filter(None, [self.target_column]), *self.schema.inputs]
        return Spelling(next(filter(None, (getattr(column, "decimal", None) for column in columns)), None))

    def read_rows(
        self,
        frame: pd.DataFrame,
        make_classes: Callable[[Cells], Target] | None = None,
        make_values: Callable[[Cells, Any], Target] = read_values,
    ) -> tuple[LabelledRows, Column | None, Options]:
        """The rows that have a target and a weight; the target's column; and the options, with the frame's names."""
        names = {role: _find_role(frame, self.options.get(role), role) for role in ("groups", "weights")}
        target = take_columns(frame, [self.target])[0].name
        options = Options.parse(self.options | names | {"keep": [target] if "keep" in self.options else []})
        rows = Rows.select(frame, target, options, [])
        cells, column = rows.cells[target], self.target_column
        if options.task == "classification":
            truth = make_classes(cells) if make_classes else read_classes(cells, self.class_order)
        else:
            column = column or read_strictly(cells, "number", self.spelling, options).column
            truth = make_values(cells, column.read(cells))
        return rows.add_labels(truth, self.spelling, options, []), column, options


def _find_role(frame: pd.DataFrame, name: Any, role: str) -> Any:
    if name is None:
        return None
    if not (matches := find_column(name, frame.columns)):
        alternative = ", or pass sample_weight" if role == "weights" else ""
        raise AutoMLError(f"The run had {role}={name!r}, and these rows lack that column. Add it{alternative}.")
    return matches[0]
