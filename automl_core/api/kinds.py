"""The kinds of task, in the sets that a family or a metric declares."""

CLASSIFICATION = frozenset({"binary", "multiclass"})
REGRESSION = frozenset({"regression"})
