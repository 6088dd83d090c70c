"""The model in plain words: how good it is, what it relies on, and where it errs."""

from typing import Any

import numpy as np
import pandas as pd

from automl_core.analysis.effects import Effect
from automl_core.analysis.inspection import Inspection
from automl_core.analysis.mistakes import Mistakes
from automl_core.api import Outcome, figure

AMOUNT_DIGITS = 3
MOSTLY_ONE_WAY = 0.8  # of an effect's total variation: if its ends are so far apart, it is said to rise or fall
MOST_RELIED_ON = 5
NOTABLE = 0.05  # of the largest importance or effect: a smaller one is not worth a sentence
MOST_WEAK_SPOTS = 3


def percent(share: float) -> str:
    """Whole, unless that would hide how near it is to none or all.

    >>> percent(0.8312), percent(0.9987), percent(0.0004)
    ('83%', '99.87%', '0.04%')
    """
    if pd.isna(share):
        return ""
    distance = min(abs(share), abs(1 - share))
    decimals = 1 - int(np.floor(np.log10(100 * distance))) if 1e-9 < distance < 0.05 else 0
    return f"{np.format_float_positional(100 * share, decimals, trim='-')}%"


def amount(value: float) -> str:
    """To three digits, as one would say it.

    >>> amount(15_634.2), amount(0.012345)
    ('15,600', '0.0123')
    """
    return figure(float(f"{value:.{AMOUNT_DIGITS}g}"))


def class_name(outcome: Outcome, code: int) -> str:
    """A label such as 1 says nothing without its column."""
    assert outcome.classes is not None
    label = outcome.classes.tolist()[code]
    return f"'{label}'" if isinstance(label, str) and not label.isdigit() else f"{outcome.target} = {label}"


def error_is_a_share(outcome: Outcome) -> bool:
    return outcome.classes is not None or outcome.quantile is not None


def error_name(outcome: Outcome) -> str:
    """Of the mean of `Mistakes.errors`."""
    if outcome.classes is not None:
        return "share wrong"
    return "share above the prediction" if outcome.quantile else "mean error"


def error_text(outcome: Outcome, error: float) -> str:
    return percent(error) if error_is_a_share(outcome) else amount(error)


def output_name(outcome: Outcome) -> str:
    if outcome.kind == "binary":
        return f"probability of {class_name(outcome, outcome.positive)}"
    return f"predicted {outcome.target}" if outcome.classes is None else "probability of a class"


def weighted_quantile(mistakes: Mistakes, values: np.ndarray, level: float) -> float:
    return float(np.quantile(values, level, weights=mistakes.truth.weights, method="inverted_cdf"))


def commonest_class(mistakes: Mistakes) -> int:
    return int(np.bincount(mistakes.truth.y, mistakes.truth.weights).argmax())


def describe_comparison(outcome: Outcome) -> str:
    """Whether the model beats the run's baselines, under the run's metric."""
    if not outcome.beats_baseline:
        return "The model is not clearly better than a constant prediction."
    naive_scores = [candidate.score for candidate in outcome.baselines if candidate is not outcome.baseline]
    is_matched = any(outcome.sign * (score - outcome.estimate.value) <= 0 for score in naive_scores)
    ending = ", but no better than the naive forecast" if is_matched else ""
    return f"The model is clearly better than a constant prediction{ending}."


def describe_baselines(outcome: Outcome) -> str:
    names = {outcome.baseline: "a constant prediction"}
    baselines = sorted(outcome.baselines, key=lambda candidate: candidate not in names)
    return "; ".join(f"{names.get(each, 'the naive forecast')} scores {figure(each.score)}" for each in baselines)


def describe_errors(mistakes: Mistakes) -> str:
    """How often the model was right, or how far off. The model was not chosen for this, so no baseline is given."""
    outcome = mistakes.outcome
    y = mistakes.truth.y
    correct = percent(1 - mistakes.mean(mistakes.errors))
    if outcome.classes is None:
        sentence = f"In testing it was off by {amount(mistakes.mean(np.abs(y - mistakes.predicted)))} on average"
        if outcome.quantile:
            sentence += (
                f", and {correct} of rows lay at or under its prediction; the aim is {percent(outcome.quantile)}"
            )
        return f"{sentence}."
    sentence = f"In testing it was right for {correct} of rows"
    if outcome.kind == "binary" and (positive := y == outcome.positive).any():
        recall = percent(1 - mistakes.mean(mistakes.errors, positive))
        name = class_name(outcome, outcome.positive)
        whole = "all" if outcome.weights is None else "the weight"
        sentence += f", and found {recall} of the {name} rows, which are {percent(mistakes.mean(positive))} of {whole}"
    return f"{sentence}."


def most_moved(outcome: Outcome, effect: Effect) -> int:
    """The column of the model's output that an effect is about: with many classes, the one that it moves most."""
    if outcome.kind == "multiclass":
        return int(np.ptp(effect.outputs, axis=0).argmax())
    return outcome.positive if outcome.kind == "binary" else 0


def reliance(outcome: Outcome, inspection: Inspection) -> dict[str, str]:
    """The columns that matter most, each with a sentence on its effect, or "" if it has none to describe."""
    if inspection.importance is None or not outcome.beats_baseline:  # it would rely on noise
        return {}
    table = inspection.importance.head(MOST_RELIED_ON)
    notable = table[(table.importance > NOTABLE * table.importance.max()) & ~(table.low <= 0)]
    effects = {effect.column: effect for effect in inspection.effects or ()}
    widest = max((np.ptp(effect.outputs, axis=0).max() for effect in effects.values()), default=0.0)
    return {str(name): _direction(outcome, effects.get(str(name)), widest) for name in notable.column}


def _direction(outcome: Outcome, effect: Effect | None, widest: float) -> str:
    """`widest` is the largest range of any effect."""
    if effect is None:
        return ""
    output = most_moved(outcome, effect)
    curve = effect.outputs.reshape(len(effect.names), -1)[:, output]
    if np.ptp(curve) <= NOTABLE * widest:
        return ""
    about = (
        "the mean prediction" if outcome.classes is None else f"the mean probability of {class_name(outcome, output)}"
    )
    values = [amount(value) if outcome.classes is None else percent(value) for value in curve]
    places = [f"for '{name}'" if effect.positions is None else f"at {name}" for name in effect.names]
    rise = curve[-1] - curve[0]
    if effect.positions is not None and abs(rise) >= MOSTLY_ONE_WAY * np.abs(np.diff(curve)).sum():
        way = "rises with it" if rise > 0 else "falls as it rises"
        return f"{about} {way}, from {values[0]} {places[0]} to {values[-1]} {places[-1]}."
    low = curve.argmin()
    high = curve.argmax()
    return f"{about} is lowest {places[low]} ({values[low]}) and highest {places[high]} ({values[high]})."


def worst_subgroups(subgroups: pd.DataFrame) -> pd.DataFrame:
    """By the low end of their error's interval, so that a small subgroup does not lead by bad luck."""
    return subgroups.sort_values("low", ascending=False, kind="stable")


def weak_spots(mistakes: Mistakes, subgroups: pd.DataFrame) -> list[str]:
    """The subgroups that do clearly worse than all rows together, at most one for each column."""
    outcome = mistakes.outcome
    overall = mistakes.mean(mistakes.errors)
    worst = worst_subgroups(subgroups).drop_duplicates("column")
    errs = "wrong for" if outcome.classes is not None else "too low for" if outcome.quantile else "off by"
    spots = [
        f"{_where(row)}, it is {errs} {error_text(outcome, row.error)}, against {error_text(outcome, overall)} overall."
        for row in worst[worst.low > overall].head(MOST_WEAK_SPOTS).itertuples()
    ]
    if outcome.kind == "binary":
        missed = mistakes.mean(mistakes.errors, mistakes.truth.y == outcome.positive)
        rows = f"the {class_name(outcome, outcome.positive)} rows"
        spots += [
            f"{_where(row)}, it misses {percent(row.missed)} of {rows}, against {percent(missed)} overall."
            for row in subgroups[subgroups.missed_low > missed].nlargest(1, "missed_low").itertuples()
        ]
    return spots


def _where(subgroup: Any) -> str:
    return f"Where {subgroup.column} is {subgroup.value} ({subgroup.rows:,} rows)"
