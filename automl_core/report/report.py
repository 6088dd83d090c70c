"""The report: one HTML file that opens offline."""

import base64
import io
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from automl_core.analysis.inspection import Inspection
from automl_core.analysis.mistakes import Mistakes
from automl_core.api import Outcome, figure
from automl_core.errors import describe
from automl_core.report import plots, tables, words
from automl_core.report.canvas import style
from automl_core.report.cautions import cautions
from automl_core.report.leaderboard import family_leaders
from automl_core.report.redaction import redact_inspection, redact_test_scores
from automl_core.report.summary import templates

NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    svg: str | None = None  # in base 64


@dataclass(frozen=True)
class Report:
    html: str
    redacted_html: str  # for observers, which may upload it


def _picture(name: str, outcome: Outcome, inspection: Inspection) -> Picture:
    svg = io.BytesIO()
    try:
        drawn = plots.draw(name, outcome, lambda: inspection)
        with style():
            drawn.savefig(svg, format="svg", metadata=NO_METADATA)
    except Exception as error:  # the rest of the page still has its use
        return Picture(name, f"The plot {name!r} could not be drawn: {describe(error)}")
    return Picture(name, plots.PLOTS[name].draw.__doc__ or "", base64.b64encode(svg.getvalue()).decode())


def render(outcome: Outcome, inspection: Inspection, test_scores: list[pd.DataFrame]) -> Report:
    """`outcome` has one prediction for each scored row, and `test_scores` are frames that `evaluate` gave."""
    names = plots.available(outcome, inspection.parts | inspection.problems.keys())
    pictures = [_picture(name, outcome, inspection) for name in names]
    redacted = redact_inspection(inspection, outcome)
    omitted = inspection.parts - redacted.parts
    redacted_pictures = [
        picture if vars(redacted).get(name) is vars(inspection).get(name) else _picture(name, outcome, redacted)
        for name, picture in zip(names, pictures, strict=True)
        if name not in omitted
    ]
    return Report(
        _render_page(outcome, inspection, pictures, test_scores, is_redacted=False),
        _render_page(outcome, redacted, redacted_pictures, redact_test_scores(test_scores), is_redacted=True),
    )


def _render_page(
    outcome: Outcome,
    inspection: Inspection,
    pictures: list[Picture],
    test_scores: list[pd.DataFrame],
    is_redacted: bool,
) -> str:
    pictures_by_section = defaultdict(list)
    for picture in pictures:
        pictures_by_section[plots.PLOTS[picture.name].section].append(picture)
    mistakes = Mistakes(outcome)
    overall = next((scores for scores in test_scores if scores.index.nlevels == 1), None)
    subgroups = inspection.subgroups
    candidates = tables.of_candidates(outcome)
    page = templates().get_template("report.html")
    return page.render(
        outcome=outcome,
        inspection=inspection,
        figure=figure,
        comparison=words.describe_comparison(outcome),
        baselines=words.describe_baselines(outcome),
        errors=words.describe_errors(mistakes),
        reliance=words.reliance(outcome, inspection),
        weak_spots=[] if subgroups is None else words.weak_spots(mistakes, subgroups),
        cautions=list(cautions(mistakes, overall)),
        pictures=pictures_by_section,
        is_redacted=is_redacted,
        test_scores=list(map(tables.of_test_scores, test_scores)),
        subgroups=None if subgroups is None else tables.of_subgroups(outcome, subgroups),
        worst_rows=tables.of_worst_rows(outcome, inspection.worst_rows) if inspection.worst_rows else None,
        columns=tables.of_columns(outcome),
        candidates=candidates,
        leaders=[candidates[row] for row in family_leaders(outcome)],
    )
