"""Flags for words and tags, which people can read."""

from collections import Counter
from typing import Any

import numpy as np

from automl_core.model.statistics import stride_sample
from automl_core.parsing.ngrams import Style, hash_terms, split_words
from automl_core.parsing.schema import Encoded, Schema
from automl_core.views.blocks import Block, Supervision
from automl_core.views.keys import Keys

FEWEST_ROWS = 3  # a rarer word cannot be told from chance


class WordFlags(Block):
    """A flag for each of a column's commonest tags. Without the target there are no effects, so words get them too."""

    MOST_TAGS = 32  # as many as a category may have native levels
    MOST_WORDS = 100  # the first fifty are mostly such as "the"
    COUNTED_ROWS = 2000  # enough to find the commonest

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        self.names = []
        self.flagged: list[tuple[Any, Style, Keys]] = []
        for column in schema.of_kind("tags"):
            self._learn_column(data, column.name, "tags", self.MOST_TAGS if supervision else self.MOST_WORDS)
        for column in [] if supervision else schema.of_kind("text"):
            self._learn_column(data, column.name, "words", self.MOST_WORDS)

    def _learn_column(self, data: Encoded, name: Any, style: Style, most: int) -> None:
        strings = data.strings[name]
        rows = [strings.values[position] for position in stride_sample(strings.positions, self.COUNTED_ROWS)]
        counts = Counter(word for words in split_words(rows, style) for word in sorted(words))
        words = [word for word, count in counts.most_common() if FEWEST_ROWS <= count < len(rows)][:most]
        if words:
            hashes, order = np.unique(hash_terms(words, style).hashes, return_index=True)
            self.flagged.append((name, style, Keys(hashes)))
            self.names += [f"{name} has '{words[index]}'" for index in order]

    def transform(self, data: Encoded) -> np.ndarray:
        columns = []
        for name, style, keys in self.flagged:
            strings = data.strings[name]
            terms = strings.terms(style)[strings.positions]
            flags = np.zeros((len(data), len(keys) + 1), bool)  # the last takes all other words
            flags[np.repeat(np.arange(len(data)), np.diff(terms.starts)), keys.find(terms.hashes)] = True
            columns.append(flags[:, :-1])
        return np.hstack(columns)


class Words(Block):
    """How models of format 1 read text: flags for common words, and the score of a ridge model on all known ones."""

    known: np.ndarray
    common: np.ndarray

    def learn(self, data: Encoded, schema: Schema, supervision: Supervision | None) -> None:
        """Fitted again, it keeps its flags alone."""
        self.names = self.names[: len(self.common)] if self.names else []
        self.slopes = np.empty((0, 0))

    def transform(self, data: Encoded) -> np.ndarray:
        assert data.words is not None
        flags = data.words[:, self.common].toarray()
        return np.hstack([flags, data.words[:, self.known] @ self.slopes]) if self.slopes.size else flags
