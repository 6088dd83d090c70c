"""Plots of the search. Each docstring is the plot's caption."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from automl_core.api import Candidate, Outcome
from automl_core.report.canvas import Canvas, legend, log_x
from automl_core.report.leaderboard import params_text
from automl_core.report.names import label_colours

MOST_LABELS = 16
MOST_CURVES = 8
LEGEND_ROWS = 5  # with more, it takes two columns
LOG_SPAN = 20  # from this ratio of the largest value to the smallest, an axis is logarithmic
LINES = ("o-", "s--", "^:", "D-.", "v-", "x--", "+:", "*-.")  # tell apart the curves of one label
POINTS: dict[str, Any] = {"ms": 4, "alpha": 0.7}


def _by_label(outcome: Outcome) -> dict[str, list[Candidate]]:
    """Finished candidates, best first, under the best labels."""
    labels = defaultdict(list)
    for candidate in outcome.candidates:
        if candidate.ok:
            labels[candidate.label].append(candidate)
    return dict(list(labels.items())[:MOST_LABELS])


def _score_name(outcome: Outcome) -> str:
    return f"{outcome.estimate.metric} ({outcome.better} is better)"


def _legend(axes: Axes, lines: dict[str, Any]) -> None:
    legend(axes, list(lines.values()), list(lines), ncols=1 if len(lines) <= LEGEND_ROWS else 2)


def fold_scores(canvas: Canvas, outcome: Outcome) -> None:
    """The scores of each family's best candidate on the splits. The black line is their median."""
    leaders = [candidates[0] for candidates in _by_label(outcome).values()]
    axes = canvas.rows("Scores by split", _score_name(outcome), [leader.label for leader in leaders])
    colours = label_colours(outcome)
    for row, leader in enumerate(leaders):
        scores = [score for score in leader.fold_scores if np.isfinite(score)]
        axes.boxplot(
            scores,
            positions=[row],
            widths=0.6,
            orientation="horizontal",
            manage_ticks=False,
            patch_artist=True,
            boxprops={"facecolor": colours[leader.label]},
            medianprops={"color": "k"},
            flierprops={"markersize": 3},
        )


def over_time(canvas: Canvas, outcome: Outcome) -> None:
    """The scores of the candidates that ran on every split, at the time when each finished, and the best so far."""
    axes = canvas.axes("The search over time", "seconds", _score_name(outcome))
    colours = label_colours(outcome)
    lines = {}
    for label, candidates in _by_label(outcome).items():
        if label in outcome.labels:
            times = [candidate.finished_at for candidate in candidates]
            scores = [candidate.score for candidate in candidates]
            (lines[label],) = axes.plot(times, scores, "o", color=colours[label], **POINTS)
    tried = [candidate for candidate in outcome.candidates if candidate.ok and not candidate.is_baseline]
    tried.sort(key=lambda candidate: candidate.finished_at)
    best = outcome.sign * np.minimum.accumulate([outcome.sign * candidate.score for candidate in tried])
    (lines["best so far"],) = axes.step([candidate.finished_at for candidate in tried], best, "k", where="post", lw=1)
    _legend(axes, lines)


@dataclass(frozen=True)
class Parameter:
    """A parameter that families know by several names."""

    title: str
    names: tuple[str, ...]

    def points(self, outcome: Outcome) -> dict[str, list[tuple[Any, float]]]:
        """For each label that varied it: its values and their scores, best first."""
        points = {}
        for label, candidates in _by_label(outcome).items():
            pairs = [(candidate.params.get(name), candidate.score) for candidate in candidates for name in self.names]
            pairs = [(value, score) for value, score in pairs if isinstance(value, Real)]
            if len({value for value, _ in pairs}) > 1:
                points[label] = pairs
        return points

    def draw(self, canvas: Canvas, outcome: Outcome) -> None:
        """Each point is a candidate, whose other parameters may differ. A line joins the best of listed values."""
        axes = canvas.axes(f"Score against {self.title}", self.title, _score_name(outcome))
        colours = label_colours(outcome)
        points = self.points(outcome)
        lines = {}
        for label, pairs in points.items():
            (lines[label],) = axes.plot(*zip(*pairs, strict=True), "o", color=colours[label], **POINTS)
            if set(self.names) & set(outcome.labels[label].given):
                best = dict(reversed(pairs))
                axes.plot(*zip(*sorted(best.items()), strict=True), color=colours[label], lw=1)
        values = [value for pairs in points.values() for value, _ in pairs]
        if 0 < LOG_SPAN * min(values) < max(values):
            log_x(axes)
        elif all(isinstance(value, int) for value in values):
            axes.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
        _legend(axes, lines)


def size_curves(outcome: Outcome) -> list[tuple[Candidate, dict[int, float]]]:
    """Scores by size: for each setting that the user listed, and otherwise for each label's best candidate."""
    trials = defaultdict(list)
    for candidate in outcome.candidates:
        if candidate.ok and not candidate.is_baseline:
            trials[candidate.number].append(candidate)
    curves = []
    seen = set()
    for rows in trials.values():
        best = rows[0]
        label = outcome.labels[best.label]
        if label.size_param and (label.given or best.label not in seen):
            seen.add(best.label)
            curve = best.curve or {row.params[label.size_param]: row.score for row in rows}
            if len(curve) > 1:
                curves.append((best, dict(sorted(curve.items()))))
    return curves[:MOST_CURVES]


def against_size(canvas: Canvas, outcome: Outcome) -> None:
    """The score as a model grows: B counts trees, boosting rounds or epochs. Each curve is of one setting."""
    title = "Out-of-bag score against B" if outcome.shortcut == "out_of_bag" else "Score against B"
    axes = canvas.axes(title, "B (n_estimators)", _score_name(outcome))
    colours = label_colours(outcome)
    drawn: Counter[str] = Counter()
    lines = {}
    for candidate, curve in size_curves(outcome):
        label = candidate.label
        given = params_text({name: candidate.params[name] for name in outcome.labels[label].given})
        look: dict[str, Any] = {"color": colours[label], "ms": 3.5, "lw": 1.2}
        (lines[f"{label} {given}".strip()],) = axes.plot(list(curve), list(curve.values()), LINES[drawn[label]], **look)
        drawn[label] += 1
    log_x(axes)
    _legend(axes, lines)
