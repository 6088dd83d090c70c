"""When a trial is given up after a few splits."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Pruner:
    """Prunes a trial that is behind its label's best, on the same rows, by over a standard error plus a margin.

    This is racing (Maron and Moore, 1993) with a single look, on paired losses.
    """

    share_of_splits: float = 0.25
    """When to look. Later, little would be left to save."""
    fewest_splits: int = 2
    """One split's model may be unlucky."""
    margin: float = 0.01
    """As a share of the rival's loss. With many rows the standard error is tiny, and a near miss may serve a blend."""
    margin_of_a_start: float = 0.15
    """Starting points were chosen to blend well, and not to win alone."""

    def splits_before_look(self, n_splits: int) -> int | None:
        """None if there are too few splits for pruning to save half of them."""
        if n_splits < 2 * self.fewest_splits:
            return None
        return max(self.fewest_splits, int(self.share_of_splits * n_splits))

    def is_behind(self, losses: np.ndarray, rival_losses: np.ndarray, is_start: bool) -> bool:
        """Both arrays hold the guide loss of each row that has been scored so far."""
        gaps = losses - rival_losses
        standard_error = gaps.std() / np.sqrt(len(gaps))
        margin = self.margin_of_a_start if is_start else self.margin
        return bool(gaps.mean() > standard_error + margin * rival_losses.mean())
