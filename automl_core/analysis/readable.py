"""The candidates that people can read, a single tree and a linear model, in the user's own terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from automl_core.analysis.conditions import Conditions
from automl_core.api import Candidate, Outcome, widen
from automl_core.choice.assemble import Assembler
from automl_core.evaluation.problem import Problem
from automl_core.model.member import Member

WHOLE_DEPTH = 4  # a tree up to this depth fits a page
CUT_DEPTH = 3  # of a deeper one
MOST_COEFFICIENTS = 15
TRAINING_CELLS_PER_SECOND = 1_500_000  # nominal
MIN_TRAINING_ROWS = 200
KNOWN_LINKS = ("GeneralLinear", "LogisticRegression", "LinearRegression", "Ridge", "Lasso", "ElasticNet")
LEAF = -1  # as a node's child


@dataclass(frozen=True)
class Branch:
    depth: int
    condition: str
    rows: int
    output: list[float]  # the prediction, or each class's probability
    is_cut: bool  # whether the tree goes on below it, unseen


@dataclass(frozen=True)
class Tree:
    candidate: str
    branches: list[Branch]  # each before those below it
    relative: str | None = None  # "less" or "over", if its outputs are the target less or over a moving level


@dataclass(frozen=True)
class Coefficients:
    candidate: str
    names: list[str]
    values: list[float]  # the largest first
    unit: str


def _last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _kind(estimator: Any, class_count: int) -> str | None:
    if hasattr(estimator, "get_n_leaves"):
        return "tree"
    if class_count > 2 and hasattr(estimator, "decision_function_shape"):  # its coefficients are by pair of classes
        return None
    # A class with coefficients of its own declares them; a support vector machine has them only with a linear kernel.
    declares = hasattr(type(estimator), "coef_") and getattr(estimator, "kernel", "linear") == "linear"
    return "coefficients" if declares or type(estimator).__module__.startswith("sklearn.linear_model") else None


def readable_candidates(problem: Problem, outcome: Outcome) -> dict[str, Candidate]:
    """For "tree" and "coefficients": the chosen candidate if it is of that kind, or else the best that is."""
    single = [spec for spec in problem.searched_specs if not spec.family.stages]
    kinds = {spec.label: _kind(_last_step(spec.family.build(problem.task)), problem.task.n_classes) for spec in single}
    found: dict[str, Candidate] = {}
    for candidate in [outcome.winner, *outcome.candidates]:
        if candidate.ok and (kind := kinds.get(candidate.label)):
            found.setdefault(kind, candidate)
    return found


def _member(assembler: Assembler, outcome: Outcome, candidate: Candidate, seconds: float) -> tuple[Member, str]:
    """The fitted candidate, and its name with what it was fitted on."""
    if [member for _, member in outcome.members] == [candidate]:
        return outcome.model.members_[0][1], candidate.candidate
    task = assembler.problem.task
    max_rows = max(TRAINING_CELLS_PER_SECOND * seconds / max(task.n_features, 1), MIN_TRAINING_ROWS)
    if max_rows < (candidate.max_rows or task.n_rows):
        candidate = replace(candidate, max_rows=int(max_rows))
    name = f"{candidate.candidate} on {candidate.max_rows:,} rows" if candidate.max_rows else candidate.candidate
    return replace(assembler, models={candidate: assembler.held(candidate, None)}).whole_member(candidate), name


def _feature_names(member: Member) -> list[str]:
    """Of the columns that the last step reads."""
    names = None if member.view is None else member.view.get_feature_names_out()
    if isinstance(member.estimator, Pipeline) and len(member.estimator) > 1:
        names = member.estimator[:-1].get_feature_names_out(names)
    return list(map(str, _last_step(member.estimator).feature_names_in_ if names is None else names))


def coefficients(assembler: Assembler, outcome: Outcome, candidate: Candidate, seconds: float) -> Coefficients:
    member, title = _member(assembler, outcome, candidate, seconds)
    problem = assembler.problem
    task = problem.task
    names = _feature_names(member)
    values = np.ravel(_last_step(member.estimator).coef_)
    # The link of any other estimator, such as PoissonRegressor or LinearSVC, is unknown.
    has_known_link = type(_last_step(member.estimator)).__name__.removesuffix("CV") in KNOWN_LINKS
    unit = "the model's linear score"
    if task.classes is None and has_known_link:
        has_log_link = task.loss and task.loss.positive and problem.trains_on_loss(candidate.label)
        unit = f"the logarithm of {outcome.target}" if has_log_link else str(outcome.target)
        if member.level:
            unit += ", apart from its moving level"
    elif task.kind == "binary" and task.classes is not None:
        values = values if member.seen is not None and member.seen[-1] == task.positive else -values
        assert task.classes is not None
        scale = "log odds" if has_known_link else "linear score"
        unit = f"the {scale} of {outcome.target} = {task.classes[task.positive]}"
    elif task.classes is not None:
        names = [f"{label}: {name}" for label in task.classes[member.seen] for name in names]
        unit = "a class's linear score"
    largest = np.argsort(-np.abs(values), kind="stable")[:MOST_COEFFICIENTS]
    return Coefficients(title, [names[index] for index in largest], values[largest].tolist(), unit)


def tree(assembler: Assembler, outcome: Outcome, candidate: Candidate, seconds: float) -> Tree:
    member, title = _member(assembler, outcome, candidate, seconds)
    task = assembler.problem.task
    nodes = _last_step(member.estimator).tree_
    last_depth = WHOLE_DEPTH if nodes.max_depth <= WHOLE_DEPTH else CUT_DEPTH
    outputs = widen(nodes.value[:, 0], member.seen, task.n_classes)
    relative = None
    if member.level is None:
        outputs = member.correction(outputs)
    elif member.level.least is None:
        relative = "less"
        outputs = outputs - member.level.centre
    else:
        relative = "over"
        outputs = outputs / member.level.centre
    conditions = Conditions(task, member, _feature_names(member))

    def branches(node: int, depth: int, condition: str) -> Iterator[Branch]:
        splits = bool(nodes.children_left[node] != LEAF)
        is_cut = splits and depth == last_depth
        yield Branch(depth, condition, int(nodes.n_node_samples[node]), outputs[node].tolist(), is_cut)
        if splits and not is_cut:
            below, above = conditions.of(nodes.feature[node], nodes.threshold[node])
            yield from branches(nodes.children_left[node], depth + 1, below)
            yield from branches(nodes.children_right[node], depth + 1, above)

    return Tree(title, list(branches(0, 0, "all rows")), relative)
