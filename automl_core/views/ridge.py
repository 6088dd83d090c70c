"""One additive ridge model over several parts, fitted for all inner folds at once.

Each part has its own penalty, since an id, a title and a review need very different ones.
"""

from dataclasses import dataclass

import numpy as np

from automl_core.model.statistics import stride_sample
from automl_core.views.blocks import Supervision
from automl_core.views.design import TINY, Design, Part, column_dots

STEPS = 25  # of conjugate gradients; more help only where there is hardly any noise
TUNING_STEPS = 6  # penalties need only be about right
TUNING_ROUNDS = 4  # the penalties have then settled to within a factor of 2
SIMULATED_TARGETS = 2  # their mean stands for an expectation over hundreds of weights
FIRST_PENALTY = 2.0  # suits a lone column of text
MOST_CHANGE = 1000.0  # of a variance in one round, so that it stays positive and finite
CAUTION = 1.5  # multiplies the tuned penalties: too much shrinkage costs less than too little
COMMON_CAUTION = 7.5  # the same for common terms, which otherwise take credit from rarer and more telling ones
PRIOR_ROWS = 3.0  # a term's lean is shrunk as if it were in this many more rows, of average target
LEAST_LEAN = 0.2  # of the mean lean: a term that says nothing alone may still matter beside others
# With more rows, or rows times targets, half the steps and half the inner folds serve as well.
MANY_ROWS = 12_000
MANY_CELLS = 100_000
TUNING_ROWS = 8000


@dataclass
class Effect:
    """What one part adds to each target: out of fold for the training rows; `features @ weights - mean` for others."""

    out_of_fold: np.ndarray
    weights: np.ndarray
    mean: np.ndarray


def tuned_penalties(design: Design, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A penalty for each feature: the variance of the noise over that of the weights in the feature's group.

    The variances are found by Monte Carlo REML. Targets are simulated from the present variances and fitted beside
    the real ones. Each variance then grows by as much as the real fit's squares exceed the simulated fits'.
    """
    random = np.random.default_rng(0)
    unit_weights = random.standard_normal((len(groups), SIMULATED_TARGETS), np.float32)
    unit_noise = random.standard_normal((len(targets), SIMULATED_TARGETS), np.float32)

    def excess(values: np.ndarray, by: np.ndarray) -> np.ndarray:
        real, simulated = (np.bincount(by, (side**2).mean(axis=1)) for side in np.hsplit(values, [targets.shape[1]]))
        return np.clip(real / (simulated + TINY), 1 / MOST_CHANGE, MOST_CHANGE).astype(np.float32)

    noise = np.float32(0.5)  # half of the targets' variance
    variances = np.full((len(groups), 1), noise / FIRST_PENALTY / np.sqrt(len(design.parts)), np.float32)
    for _ in range(TUNING_ROUNDS):
        simulated = design.times(unit_weights * np.sqrt(variances)) + unit_noise * np.sqrt(noise)
        both = np.hstack([targets, simulated])
        both -= both.mean(axis=0)
        weights = design.solve(both, True, noise / variances, TUNING_STEPS)
        variances *= excess(weights, groups)[groups, None]
        noise *= excess(both - design.times(weights), np.zeros(len(both), int))[0]
    return noise / variances


def _penalties(design: Design, n_controls: int, targets: np.ndarray) -> np.ndarray:
    """One is tuned for each part, and another for its common terms. The last `n_controls` parts share one."""
    numbers = np.minimum(np.arange(len(design.parts)), len(design.parts) - n_controls)
    common = np.zeros(sum(design.widths), bool)
    for part, own in zip(design.parts, design.by_part(common), strict=True):
        own[:] = False if part.common is None else part.common
    groups = 2 * np.repeat(numbers, design.widths) + common
    sample = stride_sample(targets, TUNING_ROWS)
    if len(sample) < len(targets):
        design = Design([part.sample(TUNING_ROWS) for part in design.parts])
    caution = np.where(common, COMMON_CAUTION, CAUTION).astype(np.float32)
    return tuned_penalties(design, sample, groups) * caution[:, None]


def _leans(design: Design, targets: np.ndarray, used: np.ndarray) -> np.ndarray:
    """How far each term's rows are from the mean target, against the part's other terms; 1 for other features.

    Few terms matter, so one that leans is penalised less. It is the idea of Wang and Manning's NBSVM.
    """
    leans = np.ones((sum(design.widths), targets.shape[1]), np.float32)
    by_feature = design.by_part(leans), design.by_part(design.squares)
    by_value = design.sums_by_value(targets * used), design.sums_by_value(used)
    for part, own, squares, sums, counts in zip(design.parts, *by_feature, *by_value, strict=True):
        if part.common is not None:
            present = part.matrix.sign().T
            lean = np.abs(present @ sums) / (present @ counts + PRIOR_ROWS)
            mean_lean = np.average(lean, axis=0, weights=squares) + TINY
            own[:] = (lean / mean_lean + LEAST_LEAN) / (1 + LEAST_LEAN)
    return leans


def fit_effects(parts: list[Part], controls: list[Part], supervision: Supervision) -> tuple[list[Effect], np.ndarray]:
    """The effect of each part, and the out-of-fold residuals, both in deviations of the target.

    `controls` give no effect. They only keep what they explain from being laid to the parts.
    """
    targets = supervision.targets - supervision.targets.mean(axis=0)
    targets = (targets / (targets.std() or 1.0)).astype(np.float32)
    n_rows, n_targets = targets.shape
    intercept = Part.of_levels(np.zeros(n_rows, int), 1)
    design = Design([*parts, *controls, intercept])
    penalties = _penalties(design, len(controls) + 1, targets)

    # A column for each target of each fit: a fit for each inner fold, and then one on all rows.
    large = n_rows > MANY_ROWS or targets.size > MANY_CELLS
    if large and not supervision.forward:
        supervision = supervision.with_half_the_folds()
    others, own = zip(*supervision.inner_splits(), strict=True)
    used = np.repeat(np.column_stack([*others, np.ones(n_rows, bool)]), n_targets, axis=1).astype(np.float32)
    used_rows = np.maximum(used.sum(axis=0), 1)
    repeated = np.tile(targets, len(own) + 1)
    repeated -= column_dots(repeated, used) / used_rows
    penalties = penalties / _leans(design, repeated, used)
    weights = design.solve(repeated, used, penalties, STEPS // 2 if large else STEPS)

    fold_of_row = np.argmax(own, axis=0)
    effects = []
    pieces = design.by_part(weights), design.by_value(weights), design.sums_by_value(used)
    for part, part_weights, by_value, counts in zip(design.parts, *pieces, strict=True):
        means = column_dots(by_value, counts) / used_rows
        by_fit = (by_value - means).reshape(len(by_value), -1, n_targets)
        effects.append(Effect(by_fit[part.positions, fold_of_row], part_weights[:, -n_targets:], means[-n_targets:]))
    return effects[: len(parts)], targets - sum(effect.out_of_fold for effect in effects)
