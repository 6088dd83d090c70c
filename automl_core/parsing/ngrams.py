"""The words and n-grams of strings, as hashes. NumPy does it for many strings at once, with no Python for each word.

Saved models hold these hashes, so how a string is cut and hashed must never change. That is also why letters are
told from separators by fixed ranges, and not by the Unicode tables of whichever Python is running.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

# whole: the string itself. tags: what stands between "|". words: each word. phrases: words, and pairs of near words.
# spelling: phrases, and runs of characters.
Style = Literal["whole", "tags", "words", "phrases", "spelling"]

CHARACTER_RUNS = 4  # the longest; longer runs say little that whole words do not
BATCH_CHARACTERS = 100_000  # a batch's arrays stay in the processor's cache

# Any large odd numbers would do. Each kind of term has its own, so that kinds do not collide.
_BASE = 0x9E3779B97F4A7C15
_NEXT_WORD = np.uint64(0xC2B2AE3D27D4EB4F)
_WORD_AFTER_NEXT = np.uint64(0x165667B19E3779F9)
_NEXT_CHARACTER = np.uint64(0xD6E8FEB86659FD93)
_SCRAMBLE = np.uint64(0xFF51AFD7ED558CCD)

_SEPARATOR, _LETTER, _WORD_ALONE = range(3)
_PUNCTUATION = [(0x00, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF), (0x2000, 0x206F), (0x3000, 0x303F)]
_SCRIPT_PUNCTUATION = [(0x060C, 0x060C), (0x061F, 0x061F), (0x0964, 0x0965), (0xFE00, 0xFE0F), (0xFF00, 0xFF0F)]
_WITHOUT_SPACES = [
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x2600, 0x27BF),  # symbols
    (0x3040, 0x9FFF),  # Japanese and Chinese
    (0xAC00, 0xD7AF),  # Korean syllables: endings are written on to their words
    (0xFFFF, 0xFFFF),  # stands for all higher characters, which are mostly emoji
]


def _character_roles() -> np.ndarray:
    roles = np.full(0x10000, _LETTER, np.uint8)
    for first, last in _PUNCTUATION + _SCRIPT_PUNCTUATION:
        roles[first : last + 1] = _SEPARATOR
    for first, last in _WITHOUT_SPACES:
        roles[first : last + 1] = _WORD_ALONE
    roles[[ord("!"), ord("?")]] = _WORD_ALONE  # they carry a text's tone
    return roles


_ROLES = _character_roles()


@dataclass
class Terms:
    """The distinct terms of string i are `hashes[starts[i]:starts[i + 1]]`."""

    hashes: np.ndarray
    starts: np.ndarray

    def __getitem__(self, strings: np.ndarray) -> Terms:
        counts = self.starts[strings + 1] - self.starts[strings]
        starts = np.concatenate([[0], np.cumsum(counts)])
        taken = np.repeat(self.starts[strings] - starts[:-1], counts)
        taken += np.arange(starts[-1])
        return Terms(self.hashes[taken], starts)


@lru_cache(maxsize=1)
def _powers(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the base, and of its inverse modulo 2**64."""
    inverse = pow(_BASE, -1, 2**64)
    return np.full(count, _BASE, np.uint64).cumprod(), np.full(count, inverse, np.uint64).cumprod()


class _Batch:
    """Strings end to end, in lower case, each with a separator on either side."""

    def __init__(self, strings: list[str], style: Style) -> None:
        edge = "|" if style == "tags" else " "
        padded = [f"{edge}{string.casefold()}{edge}" for string in strings]
        lengths = np.fromiter(map(len, padded), int, len(padded))
        self.text = "".join(padded)
        self.characters = np.frombuffer(self.text.encode("utf-32-le", "surrogatepass"), "<u4")
        self.owners = np.repeat(np.arange(len(strings), dtype=np.uint64), lengths)
        if style == "whole":
            self.ends = np.cumsum(lengths)
            self.starts = self.ends - lengths
            return
        if style == "tags":
            roles = np.where(self.characters == ord(edge), _SEPARATOR, _LETTER)
        else:
            roles = _ROLES.take(self.characters, mode="clip")
        in_word = roles != _SEPARATOR
        breaks = (roles[:-1] != _LETTER) | (roles[1:] != _LETTER)
        self.starts = np.flatnonzero(breaks & in_word[1:]) + 1
        self.ends = np.flatnonzero(breaks & in_word[:-1]) + 1

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        """Each word's string, and its polynomial hash: a difference of two running sums, moved back to power 0."""
        size = len(self.characters)
        powers, inverse_powers = _powers(max(size, 2 * BATCH_CHARACTERS))
        sums = np.zeros(size + 1, np.uint64)
        np.cumsum(self.characters * powers[:size], out=sums[1:])
        return self.owners[self.starts], (sums[self.ends] - sums[self.starts]) * inverse_powers[self.starts]

    def terms(self, style: Style) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each kind of term: the strings that hold them, and their hashes."""
        owners, words = self.words()
        yield owners, words
        if style in ("phrases", "spelling"):
            yield _within_strings(owners, words[:-1] * _NEXT_WORD + words[1:], 1)
            yield _within_strings(owners, words[:-2] * _WORD_AFTER_NEXT + words[2:], 2)
        if style == "spelling":
            runs = self.characters.astype(np.uint64)
            for reach in range(1, CHARACTER_RUNS):
                runs = runs[:-1] * _NEXT_CHARACTER + self.characters[reach:]
                yield _within_strings(self.owners, runs, reach)


def _within_strings(owners: np.ndarray, hashes: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the terms that begin in one string and end, `reach` places on, in another."""
    within = owners[:-reach] == owners[reach:]
    return owners[reach:][within], hashes[within]


def _hash_batch(strings: list[str], style: Style) -> tuple[np.ndarray, np.ndarray]:
    owners, hashes = map(np.concatenate, zip(*_Batch(strings, style).terms(style), strict=True))
    # With the string in the upper half of each number and the term in the lower, one sort groups and compares both.
    pairs = np.sort((owners << 32) | ((hashes * _SCRAMBLE) >> 32))
    first = np.ones(len(pairs), bool)
    first[1:] = pairs[1:] != pairs[:-1]
    pairs = pairs[first]
    return pairs.astype(np.uint32), np.bincount((pairs >> 32).view(np.int64), minlength=len(strings))


def hash_terms(strings: list[str], style: Style) -> Terms:
    """The distinct terms of each string, whatever its letter case.

    >>> terms = hash_terms(["Not good, not GOOD", "", "好吃"], "words")
    >>> np.diff(terms.starts).tolist()
    [2, 0, 2]
    """
    batch_numbers = np.cumsum([len(string) + 2 for string in strings]) // BATCH_CHARACTERS
    cuts = [0, *(np.flatnonzero(np.diff(batch_numbers)) + 1), len(strings)]
    hashes, counts = zip(*(_hash_batch(strings[first:end], style) for first, end in pairwise(cuts)), strict=True)
    return Terms(np.concatenate(hashes), np.concatenate([[0], *counts]).cumsum())


def split_words(strings: list[str], style: Style) -> list[set[str]]:
    """The words or tags of each string, spelt out as `hash_terms` finds them.

    >>> [sorted(tags) for tags in split_words(["C++|Data science"], "tags")]
    [['c++', 'data science']]
    """
    batch = _Batch(strings, style)
    words: list[set[str]] = [set() for _ in strings]
    places = zip(batch.owners[batch.starts].tolist(), batch.starts.tolist(), batch.ends.tolist(), strict=True)
    for owner, start, end in places:
        words[owner].add(batch.text[start:end])
    return words
