"""k-fold cross-validation, over rows or groups."""

from dataclasses import replace

import numpy as np
from sklearn.model_selection import KFold, RepeatedKFold, RepeatedStratifiedKFold, StratifiedKFold

from automl_core.api import AutoMLError, Resampling, Split, Task, hookimpl
from automl_plugins.resampling._units import check_count, split_units, unit_classes

FOLDS = 5
MOST_REPEATS = 1000  # each gives as many splits as there are folds


def kfold(task: Task, folds: int = FOLDS, repeats: int = 1, shuffle: bool = True, stratify: bool = True) -> list[Split]:
    if not shuffle and task.groups is None:  # the textbook's consecutive folds, wherever copies fall
        task = replace(task, units=np.arange(task.n_rows))
    strata = unit_classes(task)
    check_count("folds", folds, 2, len(strata))
    check_count("repeats", repeats, 1, MOST_REPEATS if shuffle else 1)
    stratified = stratify and task.is_classification and np.bincount(strata).max() >= folds
    if shuffle:
        repeated = RepeatedStratifiedKFold if stratified else RepeatedKFold
        return split_units(task, repeated(n_splits=folds, n_repeats=repeats, random_state=task.seed), strata)
    return split_units(task, (StratifiedKFold if stratified else KFold)(folds), strata)


def group_kfold(task: Task, folds: int | None = None, repeats: int = 1, shuffle: bool = True) -> list[Split]:
    if task.groups is None:
        raise AutoMLError("Name the column of groups in the option groups.")
    if folds is None:
        n_groups = int(task.units.max()) + 1
        folds = min(FOLDS, n_groups)
    return kfold(task, folds, repeats, shuffle)


@hookimpl
def automl_resamplings() -> list[Resampling]:
    return [
        Resampling("kfold", kfold, description="k folds, stratified for classes, once or repeated"),
        Resampling("group_kfold", group_kfold, description="k folds of whole groups"),
    ]
