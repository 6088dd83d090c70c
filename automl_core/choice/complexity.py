"""Ordering candidates by complexity, for `choose="simplest"`."""

from collections.abc import Mapping
from typing import Any

from automl_core.api import Candidate
from automl_core.evaluation.identity import identity
from automl_core.evaluation.specs import FamilySpec


def find_simplest(candidates: list[Candidate], specs: Mapping[str, FamilySpec]) -> Candidate:
    """By model class, then by a measure that the class's candidates share. With none, the first of them."""
    tied, scale = _find_simplest_class(candidates, specs)
    return min(tied, key=lambda candidate: _get_sizes(candidate, specs)[scale]) if scale else tied[0]


def is_complexity_known(candidates: list[Candidate], specs: Mapping[str, FamilySpec]) -> bool:
    """Whether no candidate can be simpler than the one that `find_simplest` returns."""
    tied, scale = _find_simplest_class(candidates, specs)
    if len(candidates) == 1 or tied[0].is_baseline:
        return True
    has_unranked = any(specs[candidate.label].users_own and not candidate.complexity for candidate in candidates)
    return not has_unranked and (len(tied) == 1 or scale is not None)


def _find_simplest_class(
    candidates: list[Candidate], specs: Mapping[str, FamilySpec]
) -> tuple[list[Candidate], str | None]:
    """The candidates of the lowest rank, and a scale on which all of them have a size."""

    def get_rank(candidate: Candidate) -> float:
        spec = specs[candidate.label]
        return candidate.complexity[0] if spec.users_own and candidate.complexity else spec.family.complexity

    lowest_rank = min(map(get_rank, candidates))
    tied = [candidate for candidate in candidates if get_rank(candidate) == lowest_rank]
    sizes = [_get_sizes(candidate, specs) for candidate in tied]
    return tied, next((scale for scale in sizes[0] if all(scale in other for other in sizes)), None)


def _get_sizes(candidate: Candidate, specs: Mapping[str, FamilySpec]) -> dict[str, Any]:
    """The candidate's size on each scale that it has, in order of preference."""
    family = specs[candidate.label].family
    sizes: dict[str, Any] = {}
    if family.stages:  # stages are comparable only between otherwise equal hyperparameters
        others = dict(sorted(candidate.params.items()))
        stage = others.pop(family.stages.param)
        sizes[f"stages of {family.name} with {identity(others)}"] = stage
    if family.size:
        sizes[f"size of {family.name}"] = family.size(candidate.params)
    if candidate.complexity:
        sizes["fitted"] = candidate.complexity
    return sizes
