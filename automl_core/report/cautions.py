"""What the person who signs off should be wary of."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from automl_core.analysis.mistakes import Mistakes
from automl_core.api import Outcome, figure
from automl_core.errors import listed
from automl_core.report.words import amount, class_name, commonest_class, percent, weighted_quantile

FEW_ROWS = 30  # of a class: its recall is then uncertain by some 15 points
LARGE_ERROR_LEVEL = 0.9
NOTABLE_BIAS = 0.03  # of the total
# Where the kernel family and scikit-learn's neighbours, support vector machines and kernel methods keep or count rows.
ATTRIBUTES_OF_ROWS = ("rows_", "n_samples_fit_", "support_vectors_", "X_train_", "X_fit_")


def cautions(mistakes: Mistakes, test_scores: pd.DataFrame | None) -> Iterator[str]:
    outcome = mistakes.outcome
    if outcome.new_groups:
        yield f"The scores may flatter it: {on_new_groups(outcome)}."
    if test_scores is not None:
        yield from _of_test_scores(outcome, test_scores)
    yield from _of_values(mistakes) if outcome.classes is None else _of_classes(mistakes)
    if _holds_rows(outcome):
        yield "The model holds training rows. Guard its files as you would the table."
    if outcome.model.repeats_:
        yield "The model remembers the targets of training rows. Whoever has such a row can learn its target from it."
    if outcome.interrupted:
        yield "The search was interrupted, so a better model may exist."


def on_new_groups(outcome: Outcome) -> str:
    check = outcome.new_groups
    assert check
    return f"rows look grouped by {check.column!r}; on new groups, {check.candidate} scores {figure(check.score)}"


def _of_test_scores(outcome: Outcome, scores: pd.DataFrame) -> Iterator[str]:
    # The test rows may be of either period, so the worse estimate applies.
    estimate = max(outcome.estimate, outcome.later_estimate or outcome.estimate, key=lambda e: outcome.sign * e.value)
    if estimate.metric in scores.index:
        test = scores.loc[[estimate.metric]].iloc[0]
        is_clearly_worse = test.low > estimate.high if outcome.better == "lower" else test.high < estimate.low
        if is_clearly_worse:
            yield (
                f"On the test rows, {estimate.metric} is {figure(test.value)}: clearly worse than the "
                f"{figure(estimate.value)} that was expected. They may differ from the training rows."
            )


def _of_classes(mistakes: Mistakes) -> Iterator[str]:
    outcome = mistakes.outcome
    y = mistakes.truth.y
    missed = {code: mistakes.mean(mistakes.errors, y == code) for code in np.unique(y).tolist()}
    code = outcome.positive if outcome.kind == "binary" else max(missed, key=missed.__getitem__)
    name = class_name(outcome, code)
    if outcome.kind == "binary" and code in missed:
        false_alarms = mistakes.mean(mistakes.errors, mistakes.predicted == code)
        yield f"It misses {percent(missed[code])} of the {name} rows."
        if np.isfinite(false_alarms):
            yield f"When it answers {name}, it is wrong {percent(false_alarms)} of the time."
    elif missed.get(code):
        instead = class_name(outcome, int(np.bincount(mistakes.predicted[(y == code) & mistakes.errors]).argmax()))
        yield f"It misses {percent(missed[code])} of the {name} rows, and most often takes them for {instead}."

    commonest = commonest_class(mistakes)
    share = mistakes.mean(y == commonest)
    if outcome.beats_baseline and 1 - mistakes.mean(mistakes.errors) <= share:
        yield (
            f"Always answering {class_name(outcome, commonest)} is right at least as often, for {percent(share)}. "
            f"The model gains in {outcome.estimate.metric}, and not in how often it is right."
        )
    yield from _of_rare_classes(mistakes)


def _of_rare_classes(mistakes: Mistakes) -> Iterator[str]:
    outcome = mistakes.outcome
    assert outcome.classes is not None
    rows = np.bincount(mistakes.truth.y, minlength=len(outcome.classes))
    if rare := outcome.classes[rows < FEW_ROWS].tolist():
        yield f"Figures about {listed(rare, 5)} are rough, since fewer than {FEW_ROWS} rows of each were scored."


def _of_values(mistakes: Mistakes) -> Iterator[str]:
    y = mistakes.truth.y
    distances = np.abs(y - mistakes.predicted)
    large = amount(weighted_quantile(mistakes, distances, LARGE_ERROR_LEVEL))
    yield f"Nine rows in ten were off by at most {large}, and the worst by {amount(distances.max())}."
    if mistakes.outcome.quantile:
        yield "It predicts a quantile and not a mean, so its predictions do not add up to a total."
    elif y.min() >= 0 and y.any():
        bias = mistakes.mean(mistakes.predicted) / mistakes.mean(y) - 1
        if abs(bias) >= NOTABLE_BIAS:
            yield f"Added up, its predictions were {percent(abs(bias))} too {'high' if bias > 0 else 'low'}."


def _holds_rows(outcome: Outcome) -> bool:
    model = outcome.model
    members = [*model.members_, *(model.forecaster_.model.members_ if model.forecaster_ else ())]
    estimators = [member.estimator for _, member in members]
    last_steps = [estimator[-1] if isinstance(estimator, Pipeline) else estimator for estimator in estimators]
    return any(hasattr(step, name) for step in last_steps for name in ATTRIBUTES_OF_ROWS)
