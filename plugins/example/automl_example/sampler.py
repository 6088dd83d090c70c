"""A sampler: keep about half of the best trial's parameters, and draw the others at random."""

from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler
from optuna.trial import FrozenTrial, TrialState


class HillClimber(RandomSampler):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.coin = np.random.default_rng(seed)

    def sample_independent(self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        best = study.best_params if study.get_trials(states=[TrialState.COMPLETE]) else {}
        if name in best and self.coin.random() < 0.5:
            return best[name]
        return super().sample_independent(study, trial, name, distribution)
