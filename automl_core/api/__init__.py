"""All that a plugin needs to import. Classes and functions have their own docstrings, and these are the constants.

CLASSIFICATION and REGRESSION are sets of kinds of task, for `ModelFamily.tasks`:

>>> sorted(CLASSIFICATION | REGRESSION)
['binary', 'multiclass', 'regression']

OK and PRUNED are a candidate's `status`, which otherwise tells why it failed. BASELINE is the baseline's `label`:

>>> Candidate("baseline", -1, BASELINE, BASELINE, {}, status=OK).is_baseline
True

DENSE, NATIVE, TREE_READY, RAW and the others are the built-in views, for `ModelFamily.view`:

>>> ModelFamily("mine", lambda task: None, view=TREE_READY).view.name
'tree_ready'

`hookimpl` marks a function that registers what a plugin adds:

>>> @hookimpl
... def automl_metrics():
...     return [Metric("gap", RowLoss(lambda truth, prediction: abs(truth - prediction)), "minimize")]
"""

from automl_core.api.family import Fold, ModelFamily, Range, Stages
from automl_core.api.features import Features
from automl_core.api.hookspecs import hookimpl
from automl_core.api.kinds import CLASSIFICATION, REGRESSION
from automl_core.api.metric import Loss, Metric, RowLoss
from automl_core.api.observer import Observer, Origin, RunInfo
from automl_core.api.outcome import (
    BASELINE,
    OK,
    PRUNED,
    Candidate,
    Estimate,
    GroupCheck,
    Label,
    Members,
    Outcome,
    Timing,
    figure,
)
from automl_core.api.resampling import Resampling, Split
from automl_core.api.task import Task
from automl_core.errors import AutoMLError, describe
from automl_core.model.member import predict_with, widen
from automl_core.options import plain
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views import (
    ARITHMETIC,
    CROSSES,
    DENSE,
    NATIVE,
    PIECEWISE,
    RANKS,
    RAW,
    READABLE,
    SCREENED,
    SMOOTH,
    TREE_READY,
    View,
    native_columns,
)
from automl_core.views.blocks import Block, Blocks, Supervision

__all__ = [
    "ARITHMETIC",
    "BASELINE",
    "CLASSIFICATION",
    "CROSSES",
    "DENSE",
    "NATIVE",
    "OK",
    "PIECEWISE",
    "PRUNED",
    "RANKS",
    "RAW",
    "READABLE",
    "REGRESSION",
    "SCREENED",
    "SMOOTH",
    "TREE_READY",
    "AutoMLError",
    "Block",
    "Blocks",
    "Candidate",
    "Encoded",
    "Estimate",
    "Features",
    "Fold",
    "GroupCheck",
    "Label",
    "Loss",
    "Members",
    "Metric",
    "ModelFamily",
    "Observer",
    "Origin",
    "Outcome",
    "Range",
    "Resampling",
    "RowLoss",
    "RunInfo",
    "Schema",
    "Split",
    "Stages",
    "Supervision",
    "Task",
    "Timing",
    "View",
    "describe",
    "figure",
    "hookimpl",
    "native_columns",
    "plain",
    "predict_with",
    "widen",
]
