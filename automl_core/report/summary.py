"""A result in a few lines, for a terminal or a notebook."""

import textwrap
from functools import cache
from typing import Any

import pandas as pd

from automl_core.analysis.mistakes import Mistakes
from automl_core.api import Outcome, figure
from automl_core.report import words
from automl_core.report.cautions import on_new_groups
from automl_core.report.leaderboard import short_table

WIDTH = 118  # letters
NAME_WIDTH = 15
LEFT_ALIGNED = ("candidate", "status", "params")


def verdict(outcome: Outcome) -> dict[str, str]:
    """Its lines, by their headings. `outcome` has one prediction for each scored row."""
    best = outcome.best
    lines = {
        "On new rows": f"{outcome.estimate}; {outcome.better} is better",
        "In short": f"{words.describe_comparison(outcome)} {words.describe_errors(Mistakes(outcome))}",
    }
    if outcome.later_estimate:
        lines["On later rows"] = f"{outcome.later_estimate}; the first estimate is for rows from the table's own period"
    if outcome.new_groups:
        lines["New groups"] = on_new_groups(outcome)
    lines |= {
        "Model": outcome.model.description_,
        "Baseline": words.describe_baselines(outcome),
        "Best single": f"{best.candidate} scores {figure(best.score)}, before any correction for being picked",
        "Simplest": _simplest(outcome),
        "Search": _search(outcome),
    }
    if best.member_score is not None:
        member = figure(best.member_score)
        lines["Out of bag"] = f"the ensemble scores {figure(best.score)}; one of its members, {member} on average"
    if scores := outcome.bootstrap_scores:
        plain, plus = (figure(scores[name]) for name in (".632", ".632+"))
        lines["Bootstrap"] = f"{outcome.winner.candidate} scores {plain} by .632, and {plus} by .632+"
    return lines


def _simplest(outcome: Outcome) -> str:
    simplest = outcome.simplest
    if not outcome.is_complexity_known:
        return (
            "complexity unknown: not all candidates within one standard error of the best can be ordered; "
            f"one of them, {simplest.candidate}, scores {figure(simplest.score)}"
        )
    if simplest is outcome.best:
        return "no simpler candidate is within one standard error of the best"
    return f"{simplest.candidate} scores {figure(simplest.score)}, within one standard error of the best"


def _search(outcome: Outcome) -> str:
    count = sum(not candidate.is_baseline for candidate in outcome.candidates)
    tried = "1 candidate" if count == 1 else f"{count} candidates"
    rows = f"{outcome.n_rows:,} rows"
    if len(outcome.predictions) < outcome.n_rows:
        rows += f" ({len(outcome.predictions):,} scored)"
    text = f"{tried} by {outcome.resampling} on {rows}, in {outcome.timing.seconds:.1f} s"
    return f"{text}, interrupted" if outcome.interrupted else text


def _wrapped(start: str, text: str) -> str:
    return textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * len(start))


def _table_lines(table: pd.DataFrame) -> list[str]:
    columns = []
    for name, cells in table.items():
        texts = [str(name), *cells]
        pad = str.ljust if name in LEFT_ALIGNED else str.rjust
        columns.append([pad(text, max(map(len, texts))) for text in texts])
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return [line if len(line) <= WIDTH else f"{line[: WIDTH - 3]}..." for line in lines]


def _left_out(outcome: Outcome, table: pd.DataFrame) -> str:
    count = len(outcome.candidates) - len(table)
    return f"The leaderboard has {count} more." if count else ""


def as_text(outcome: Outcome, run_id: str | None) -> str:
    table = short_table(outcome)
    paragraphs = [
        [_wrapped(f"{name}:".ljust(NAME_WIDTH), text) for name, text in outcome.verdict.items()],
        [*_table_lines(table), _left_out(outcome, table)],
        [*(_wrapped("- ", finding) for finding in outcome.findings), f"MLflow run: {run_id}" if run_id else ""],
    ]
    return "\n\n".join("\n".join(filter(None, lines)) for lines in paragraphs).rstrip()


@cache
def templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("automl_core.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def as_html(outcome: Outcome) -> str:
    table = short_table(outcome)
    return templates().get_template("summary.html").render(outcome=outcome, table=table, more=_left_out(outcome, table))
