"""A result as it is stored: all but the table. The names and fields here are a stored format."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from automl_core.analysis.inspection import Inspection
from automl_core.api import Candidate, Observer, Outcome
from automl_core.choice.chooser import Choice
from automl_core.evaluation.plan import Plan
from automl_core.options import Options
from automl_core.parsing.schema import Encoded
from automl_core.persistence.store import load_model, load_saved
from automl_core.result.conclusion import RunFacts
from automl_core.table.prepare import Table

# A long search on a large table leaves gigabytes of predictions. Those of the best candidates are kept up to this size,
# and always those of the baseline, the members and each label's best.
PREDICTION_BYTES = 50_000_000


@dataclass(frozen=True, eq=False)
class SavedResult:
    outcome: Outcome
    facts: RunFacts
    options: dict[str, Any]
    plan: Plan
    choice: Choice
    inspection: Inspection | None
    run_id: str | None

    @classmethod
    def of(
        cls, outcome: Outcome, facts: RunFacts, plan: Plan, choice: Choice, inspection: Inspection | None, run_id: Any
    ) -> Self:
        options = facts.options.storable()
        options.pop("run_dir", None)
        if "plugins" in options:
            options["plugins"] = [plugin for plugin in options["plugins"] if not isinstance(plugin, Observer)]
        bare_facts = replace(facts, options=Options.parse({}))
        return cls(outcome, bare_facts, options, _without_features(plan), choice, inspection, run_id)

    def restore_table(self, rows: pd.DataFrame) -> Table:
        """The run's table, from those of the user's rows that had a target. Nothing is inferred again."""
        outcome, task = self.outcome, self.plan.task
        options = outcome.model.blueprint.options if outcome.model.blueprint else {}
        return Table(
            task=replace(task, data=task.schema.transform(rows), frame=rows),
            target=outcome.target,
            weights=options.get("weights"),
            groups=options.get("groups"),
            time=task.schema.time_columns,
            target_column=outcome.target_column,
            roles=dict.fromkeys(rows.columns, "ignored") | outcome.columns.role.to_dict(),
            copies=None,
            findings=[],
            digest=self.facts.fingerprint,
        )

    def with_index(self, index: pd.Index) -> Self:
        """For the same rows under another index. The fingerprint does not cover it."""
        if index.equals(self.plan.task.frame.index):
            return self
        plan = replace(self.plan, task=replace(self.plan.task, frame=pd.DataFrame(index=index)))
        outcome = replace(self.outcome, predictions=self.outcome.predictions.set_axis(index[plan.rows]))
        return replace(self, plan=plan, outcome=outcome, inspection=None)  # whose worst rows have the old index

    def for_a_folder(self) -> Self:
        """Without the model, which has a file of its own, and without the predictions of the poorest candidates."""
        outcome = self.outcome
        candidates = outcome.candidates
        leaders = {candidate.label: candidate for candidate in reversed(candidates) if candidate.ok}.values()
        needed = {outcome.best, outcome.baseline, outcome.simplest, *leaders, *(c for _, c in outcome.members)}
        needed |= set(candidates[: PREDICTION_BYTES // outcome.best.predictions.nbytes])
        kept = [candidate if candidate in needed else _without_predictions(candidate) for candidate in candidates]
        return replace(self, outcome=replace(outcome, model=None, candidates=kept))  # type: ignore[arg-type]


def _without_predictions(candidate: Candidate) -> Candidate:
    return replace(candidate, predictions=None, labels=None)


def _without_features(plan: Plan) -> Plan:
    task = plan.task
    nothing = Encoded(np.empty((0, 0)), np.empty((0, 0), np.int32))
    bare = replace(task, data=nothing, frame=task.frame.iloc[:, :0], loss=None)
    return replace(plan, task=bare)


def read_saved(folder: Path, allow_pickle: bool) -> SavedResult:
    saved = load_saved(folder, "result", allow_pickle)
    return replace(saved, outcome=replace(saved.outcome, model=load_model(folder, allow_pickle)))
