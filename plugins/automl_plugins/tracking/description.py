"""The descriptions of a run and of its model, which MLflow shows as Markdown."""

import json
import re
from urllib.parse import quote

from automl_core.api import Outcome

# A description holds 5,000 characters, and a link takes 45 for each run.
MOST_COMPARED = 20
MOST_COMPARED_OF_A_LABEL = 10
MOST_COMPARED_LABELS = 4


def of_model(outcome: Outcome) -> str:
    return "  \n".join(f"**{name}:** {_inert(words)}" for name, words in outcome.verdict.items())


def of_run(outcome: Outcome, children: dict[str, str], experiment_id: str) -> str:
    """`children` are run ids by candidate. The links come first, since MLflow folds away all but a few lines."""
    links = [_link(name, runs, experiment_id) for name, runs in _comparisons(outcome, children).items()]
    lines = [f"**Compare:** {', '.join(links)}"] if links else []
    findings = "\n".join(f"- {_inert(finding)}" for finding in outcome.findings)
    return "  \n".join([*lines, of_model(outcome)]) + f"\n\n{findings}"


def _comparisons(outcome: Outcome, children: dict[str, str]) -> dict[str, list[str]]:
    """Run ids by a link's text. No filter does this: MLflow's list folds the trials that match into their parent."""
    trials = [each for each in outcome.candidates if each.ok and not each.is_baseline and each.candidate in children]
    found = {"the leading trials": [children[trial.candidate] for trial in trials[:MOST_COMPARED]]}
    for label in list(dict.fromkeys(trial.label for trial in trials))[:MOST_COMPARED_LABELS]:
        its_runs = [children[trial.candidate] for trial in trials if trial.label == label]
        found[f"those of {label}"] = its_runs[:MOST_COMPARED_OF_A_LABEL]
    return {name: runs for name, runs in found.items() if len(runs) > 1}


def _link(name: str, runs: list[str], experiment_id: str) -> str:
    def listed(ids: list[str]) -> str:
        return quote(json.dumps(ids, separators=(",", ":")))

    return f"[{_inert(name)}](#/compare-runs?runs={listed(runs)}&experiments={listed([experiment_id])})"


def _inert(words: str) -> str:
    """The user's text stays text."""
    return re.sub(r"[\\`*_\[\]<>&!#|~$\n]", lambda found: f"&#{ord(found[0])};", words)
