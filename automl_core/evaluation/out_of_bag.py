"""Scoring a bagged model on the rows that each of its members left out."""

from collections.abc import Iterator, Sequence

import numpy as np

from automl_core.errors import AutoMLError
from automl_core.evaluation.scoring import Scorer, Truth


def out_of_bag_stages(
    members: Iterator[tuple[np.ndarray, np.ndarray]], sizes: Sequence[int], truth: Truth, scorer: Scorer
) -> Iterator[tuple[np.ndarray, float]]:
    """At each size: each row's mean prediction over the members that left it out, and those members' mean score."""
    n_classes = scorer.n_classes
    constant = np.bincount(truth.y, minlength=n_classes) / len(truth) if n_classes else truth.y.mean()
    total = np.zeros((len(truth), n_classes) if n_classes else len(truth))
    count = np.zeros(len(truth))
    own_scores = []
    for grown, (rows, prediction) in enumerate(members, start=1):
        total[rows] += prediction
        count[rows] += 1
        own_scores.append(scorer.score(truth[rows], scorer.answers(prediction)))
        if grown in sizes:
            if not count.any():
                raise AutoMLError("No member leaves a row out for resampling='oob'. Set bootstrap=True, or use kfold.")
            mean = (total.T / np.maximum(count, 1)).T
            mean[count == 0] = constant  # no member has left these out yet
            yield mean, float(np.nanmean(own_scores))
