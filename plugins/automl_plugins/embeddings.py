"""Sentence embeddings of text columns, as a block of features. It needs the extra `embeddings`."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from automl_core.api import AutoMLError, Features, describe, hookimpl

SUGGESTED_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FEW_VALUES = 32  # up to here, each value has rows enough to be learned as a category
MOST_CACHED = 100_000  # texts; at 384 numbers each, their vectors take 150 MB
MOST_ENCODERS = 2  # loaded at once: enough to compare a model with its successor
PROBE = "The order came late, and one of the 12 jars was broken."
PROBE_TOLERANCE = 0.02  # of the vector's length: above the rounding of half precision, far below any retraining


class Encoder:
    """A loaded model, with the vectors of the texts that it met last. Threads take turns."""

    def __init__(self, model: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer  # takes seconds, so only when it is needed
        except ImportError as error:
            raise AutoMLError(
                f'Embeddings need the extra of that name ({describe(error)}). In a clone: pip install ".[embeddings]"'
            ) from error
        try:
            self._model = SentenceTransformer(model, trust_remote_code=False)
        except Exception as error:
            raise AutoMLError(
                f"The embedding model {model!r} cannot be loaded. Name a folder, or a model on Hugging Face such as "
                f"{SUGGESTED_MODEL!r}, that needs no code of its own. {describe(error)}"
            ) from error
        self._vectors: OrderedDict[str, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def encode(self, texts: list[str]) -> list[np.ndarray]:
        """A vector for each of these distinct texts."""
        with self._lock:
            if new := [text for text in texts if text not in self._vectors]:
                for text, vector in zip(new, self._model.encode(new, show_progress_bar=False), strict=True):
                    self._vectors[text] = vector.astype(np.float32)  # a copy, so that each is freed by itself
            for text in texts:
                self._vectors.move_to_end(text)
            vectors = [self._vectors[text] for text in texts]
            while len(self._vectors) > MOST_CACHED:
                self._vectors.popitem(last=False)
        return vectors


@lru_cache(MOST_ENCODERS)
def _load(model: str, last_change: float) -> Encoder:
    return Encoder(model)


def _encoder(model: str) -> Encoder:
    """One for the process, until the files of the model's folder change."""
    return _load(model, max((file.stat().st_mtime for file in Path(model).rglob("*")), default=0.0))


@dataclass
class Embeddings:
    """A column of vectors for each column of text. It holds only the model's name, so it is saved as data, and a
    worker, which gets the vectors, never loads the model."""

    library: ClassVar[str] = "sentence_transformers"  # a saved model lists it among its requirements

    model: str
    columns: list[Any] = field(default_factory=list)  # if there are none, fitting chooses them
    probe: np.ndarray | None = None  # the vector of PROBE, which tells whether the name still means the same model

    def fit_transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        self.columns = _checked(self.columns, frame) if self.columns else _worded_columns(frame)
        (self.probe,) = _encoder(self.model).encode([PROBE])
        return self.transform(frame)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        encoder = _encoder(self.model)
        if not self._is_as_fitted(encoder):
            raise AutoMLError(f"{self.model!r} gives other vectors than in training. Restore it, or refit the model.")
        return pd.DataFrame({str(name): _embedded(frame[name], encoder) for name in self.columns})

    def _is_as_fitted(self, encoder: Encoder) -> bool:
        (probe,) = encoder.encode([PROBE])
        if self.probe is None or probe.shape != self.probe.shape:
            return False
        return bool(np.linalg.norm(probe - self.probe) <= PROBE_TOLERANCE * np.linalg.norm(probe))


def _embedded(column: pd.Series, encoder: Encoder) -> np.ndarray:
    positions, texts = pd.factorize(column)
    vectors = [*encoder.encode(texts.tolist()), None]  # a gap has the position -1
    return np.fromiter(vectors, object, len(vectors))[positions]


def _text_columns(frame: pd.DataFrame) -> list[Any]:
    return [name for name, column in frame.items() if pd.api.types.infer_dtype(column) == "string"]


def _checked(columns: list[Any], frame: pd.DataFrame) -> list[Any]:
    known = _text_columns(frame)
    for name in columns:
        if name not in known:
            raise AutoMLError(f"{name!r} is not among the features that hold text: {known}. Correct `columns`.")
    return columns


def _worded_columns(frame: pd.DataFrame) -> list[Any]:
    """The columns of many different values, most of which have more letters than digits, as no code has."""
    worded = []
    for name in _text_columns(frame):
        values = frame[name].dropna().unique()
        if len(values) > FEW_VALUES and np.mean([_is_worded(value) for value in values]) > 0.5:
            worded.append(name)
    if not worded:
        raise AutoMLError(f"No column holds over {FEW_VALUES} different texts. Name those to embed in `columns`.")
    return worded


def _is_worded(text: str) -> bool:
    return sum(map(str.isalpha, text)) > sum(map(str.isdigit, text))


def build(model: str | Path | None = None, columns: Any = ()) -> Embeddings:
    """`model` is a name on Hugging Face, or a folder. `columns` is one name or a list."""
    if not model or not isinstance(model, str | Path):
        raise AutoMLError(f'Name the model, as in features={{"name": "embeddings", "model": "{SUGGESTED_MODEL}"}}.')
    folder = Path(model).expanduser()
    # From another working folder, a relative path would be taken for a name on Hugging Face.
    name = str(folder.resolve() if folder.is_dir() or isinstance(model, Path) else model)
    return Embeddings(name, list(columns) if isinstance(columns, list | tuple) else [columns])


@hookimpl
def automl_features() -> list[Features]:
    return [Features("embeddings", build, "what each text means, by a sentence-transformers model that you name")]
