"""The one place where text is normalised, so that a value reads the same however it was typed or saved."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any
from unicodedata import decomposition, is_normalized, normalize

import numpy as np

NULL_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"})  # how programs write a missing value
GAP_WORDS = NULL_WORDS | {"none", "?", "-", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
TRUTH_WORDS = {"true": 1, "false": 0}
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_MEANINGFUL_FORMS = ("<super>", "<sub>", "<fraction>", "<circle>", "<font>")  # NFKC would make 102 of 10²


def normalise(text: str) -> str:
    """Text as typed plainly: single spaces, ordinary widths, and one spelling for each accented letter.

    >>> normalise(" São\\u00a0Paulo \\uff11\\uff12 ")
    'São Paulo 12'
    """
    if not text.isascii():
        if not is_normalized("NFKC", text):
            text = normalize("NFC", "".join(map(_normalise_character, text)))
        text = _INVISIBLE.sub("", text)
    return " ".join(text.split())


@cache
def _normalise_character(character: str) -> str:
    return character if decomposition(character).startswith(_MEANINGFUL_FORMS) else normalize("NFKC", character)


def level_name(value: Any) -> str:
    """Any cell as normalised text, the same whether it comes as 3, 3.0 or "3"."""
    if isinstance(value, str):
        return normalise(value)
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    return normalise(str(value))


def lower_name(value: Any) -> str:
    """A cell as the patterns of numbers and dates want it: in lower case, and empty if it is a word for a gap."""
    name = level_name(value).lower()
    return "" if name in GAP_WORDS else name


def loose_name(level: str) -> str:
    """A level without the differences that saving a file can bring: letter case, and a number's spelling."""
    level = normalise(level).casefold()
    if level in TRUTH_WORDS:
        return str(TRUTH_WORDS[level])
    with suppress(ValueError):
        # A float would merge long ids.
        return str(int(level)) if level.lstrip("+-").isdecimal() else level_name(float(level))
    return level
