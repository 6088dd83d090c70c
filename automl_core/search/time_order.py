"""In which order a label's starting points try the treatments of time."""

from automl_core.api import Candidate
from automl_core.api.family import TIME


def treatment_for_start(start: int, by_naive_score: list[str], told: list[Candidate]) -> str:
    """A large table leaves time for only two or three trials of a family, so the first must be a good guess.

    That is the treatment whose naive forecast scores best. Later starts explore, and every other one takes the
    treatment of the best candidate so far.
    """
    first, *others = by_naive_score
    to_explore = [first, "recent", *others[:1], "place"]
    finished = [candidate for candidate in told if candidate.ok and TIME in candidate.params]
    if start < 2 or start % 2 or not finished:
        return to_explore[(start + 1) // 2 % len(to_explore)]
    return min(finished, key=lambda candidate: candidate.guide).params[TIME]
