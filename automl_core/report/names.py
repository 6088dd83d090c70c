"""Short names and steady colours for the things that plots and tables show."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from os.path import commonprefix
from typing import Any

from automl_core.api import Outcome

BLUE = "#2a6fbb"
ORANGE = "#d97a1e"
GREY = "#8794a1"
DARK_GREY = "#55626f"
FAINT = "#e9eff6"
PALETTE = (BLUE, ORANGE, "#2e9459", "#c8393f", "#8659b8", "#8c5a47", "#d666ad", "#8f9418", "#18a5b8", "#34415c")
# These families have their place in the palette in every run. Any other label takes a colour that the run leaves free.
USUAL_FAMILIES = ("lightgbm", "linear", "tree", "kernel", "mlp", "random_forest", "xgboost", "knn", "catboost")
CONTEXT = 4  # letters kept before the place where two names part


def label_colours(outcome: Outcome) -> dict[str, str]:
    """For each label on the leaderboard. Baselines are grey."""
    colours = {label: PALETTE[place] for place, label in enumerate(USUAL_FAMILIES) if label in outcome.labels}
    free = [colour for colour in PALETTE if colour not in colours.values()] or list(PALETTE)
    others = [label for label in outcome.labels if label not in colours]
    colours |= {label: free[place % len(free)] for place, label in enumerate(others)}
    return {candidate.label: colours.get(candidate.label, GREY) for candidate in outcome.candidates}


def short(name: Any, most: int = 28) -> str:
    """On one line, and without its middle if it is long.

    >>> short("the number of rooms above ground", 21)
    'the number…ove ground'
    """
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def short_names(names: Iterable[Any], most: int = 28) -> list[str]:
    """Short, and as distinct as they were.

    >>> short_names(["customer rating of the food in the last year", "customer rating of the staff in the last year"])
    ['cust…the food in the last y…', 'cust…the staff in the last …']
    """
    texts = list(map(str, names))
    sharing = defaultdict(list)
    for text in dict.fromkeys(texts):
        sharing[short(text, most)].append(text)
    shown: dict[str, str] = {}
    for name, alike in sharing.items():
        for text in alike:
            wanted = name if len(alike) == 1 else _where_it_differs(text, alike, most)
            numbered = (wanted if number == 1 else f"{wanted} ({number})" for number in count(1))
            shown[text] = next(option for option in numbered if option not in shown.values())
    return [shown[text] for text in texts]


def _where_it_differs(text: str, alike: list[str], most: int) -> str:
    start = len(commonprefix(alike)) - CONTEXT  # noqa: RUF071 - these are names, not paths
    text = short(f"{text[:CONTEXT]}…{text[start:]}" if start > CONTEXT else text, len(text))
    return text if len(text) <= most else f"{text[: most - 1]}…"
