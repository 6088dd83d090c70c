"""The logic runs on a tiny encoder that stands in for the library. The last tests need the library itself."""

import json
import os
import pickle
import sys
import zlib
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from support import select

from automl_core import AutoMLError, load_model
from automl_core.persistence.store import save_model
from automl_core.testing import checks
from automl_plugins import embeddings

# Training sees the first four words of each kind, so only their meaning says anything about the others.
WORDS = {
    "animal": ["dog", "cat", "horse", "rabbit", "goat", "tiger", "wolf", "sheep"],
    "vehicle": ["car", "truck", "bus", "tractor", "van", "scooter", "train", "jeep"],
}
SEEN = slice(0, 4)
UNSEEN = slice(4, None)
QUICK = {"families": ["linear"], "max_trials": 1, "resampling": "holdout"}


def sightings(words, rows=120):
    random = np.random.default_rng(words.start)
    kinds = random.choice(list(WORDS), rows)
    notes = [f"I saw a {random.choice(WORDS[kind][words])} near house {random.integers(40)}" for kind in kinds]
    codes = [f"K-{code}" for code in random.integers(1000, 1060, rows)]
    return pd.DataFrame({"note": notes, "code": codes, "light": random.choice(["day", "night"], rows), "y": kinds})


def unseen_auc(model):
    new = sightings(UNSEEN)
    return roc_auc_score(new.y, model.predict_proba(new)[:, 1])


@pytest.fixture(autouse=True)
def no_loaded_encoders():
    yield
    embeddings._load.cache_clear()


@pytest.fixture
def encoded(monkeypatch):
    """Makes the model in the folder `tiny`, and counts how often each text is encoded. Workers lack the library."""
    counts = Counter()

    class TinyEncoder:
        def __init__(self, folder, trust_remote_code):
            assert trust_remote_code is False
            self.meanings = json.loads(Path(folder, "meanings.json").read_text())

        def vector(self, text):
            noise = np.random.default_rng(zlib.crc32(text.encode())).normal(0, 0.1, 4)
            return noise + sum(self.meanings.get(word, 0) for word in text.split())

        def encode(self, texts, show_progress_bar):
            counts.update(texts)
            return np.array([self.vector(text) for text in texts])

    Path("tiny").mkdir()
    meanings = dict.fromkeys(WORDS["animal"], 1) | dict.fromkeys(WORDS["vehicle"], -1)
    Path("tiny/meanings.json").write_text(json.dumps(meanings))
    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=TinyEncoder))
    return counts


def embedding(frame, **settings):
    return select(frame, features={"name": "embeddings", "model": "tiny", **settings}, **QUICK)


def test_it_conforms(encoded):
    (check,) = checks(embeddings, settings={"embeddings": {"model": "tiny"}})
    check()


def test_it_is_off_unless_asked_for_and_then_knows_unseen_words(encoded):
    assert unseen_auc(select(sightings(SEEN), **QUICK).model) < 0.7
    assert not encoded
    assert unseen_auc(embedding(sightings(SEEN)).model) > 0.99


def test_each_text_is_encoded_once_for_the_search_predictions_and_importances(encoded):
    frame = sightings(SEEN)
    result = embedding(frame)
    result.model.predict(frame)
    assert result.importance.column.iloc[0] == "note"
    assert set(frame.note) <= set(encoded)
    assert set(encoded.values()) == {1}


def test_explanations_name_the_users_columns_and_encode_each_text_once(encoded):
    frame = sightings(SEEN)
    model = embedding(frame).model
    assert set(model.explain(frame.head(3))) == {"note", "code", "light", "base"}
    assert set(model.drift(frame).index) == {"note", "code", "light"}
    assert set(encoded.values()) == {1}


def test_the_cache_is_bounded_and_keeps_the_latest(encoded, monkeypatch):
    monkeypatch.setattr(embeddings, "MOST_CACHED", 2)
    encoder = embeddings.Encoder("tiny")
    assert len(encoder.encode(["a", "b", "c"])) == 3
    for text in "bdbca":
        encoder.encode([text])
    assert encoded == {"a": 2, "b": 1, "c": 2, "d": 1}


def test_codes_and_few_levels_are_embedded_only_if_named(encoded):
    frame = sightings(SEEN).drop(columns="y")
    assert list(embeddings.build("tiny").fit_transform(frame)) == ["note"]
    assert list(embeddings.build("tiny", "light").fit_transform(frame)) == ["light"]


def test_a_saved_model_is_data_and_predicts_from_another_folder(encoded, monkeypatch, tmp_path):
    frame = sightings(SEEN)
    frame.loc[::10, "note"] = None
    model = embedding(frame).model
    expected = model.predict_proba(frame)
    save_model(model, Path("saved"))
    embeddings._load.cache_clear()
    monkeypatch.chdir("saved")
    loaded = load_model(tmp_path / "saved", allow_pickle=False)
    np.testing.assert_allclose(loaded.predict_proba(frame), expected)
    np.testing.assert_allclose(loaded.predict_proba(frame.head(1)), expected[:1], atol=1e-6)  # a gap alone
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(frame), expected)


def test_a_model_whose_encoder_has_changed_refuses_to_predict_until_it_is_refitted(encoded):
    frame = sightings(SEEN)
    model = embedding(frame).model
    weights = Path("tiny/meanings.json")
    weights.write_text(json.dumps(json.loads(weights.read_text()) | {"order": 3}))
    os.utime(weights, (0, weights.stat().st_mtime + 1))
    with pytest.raises(AutoMLError, match="other vectors than in training"):
        model.predict(frame)
    few = frame.head(30)  # too few texts to be chosen anew
    assert unseen_auc(clone(model).fit(few.drop(columns="y"), few.y)) > 0.99


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": None}, "Name the model"),
        ({"model": "absent"}, "'absent' cannot be loaded"),
        ({"columns": ["notes"]}, "'notes' is not among the features that hold text"),
        ({"colums": ["note"]}, "Did you mean 'columns'"),
    ],
)
def test_bad_settings_are_refused(encoded, settings, message):
    with pytest.raises(AutoMLError, match=message):
        embedding(sightings(SEEN), **settings)


def test_a_table_with_no_text_is_refused(encoded):
    with pytest.raises(AutoMLError, match="No column holds"):
        embedding(sightings(SEEN).drop(columns="note"))


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(AutoMLError, match=r"pip install \"\.\[embeddings\]\""):
        embedding(sightings(SEEN))


@pytest.fixture
def library():
    return pytest.importorskip("sentence_transformers", reason="the embeddings extra is not installed")


def test_minilm_knows_unseen_words_after_a_reload(library):
    embedding(sightings(SEEN), model=embeddings.SUGGESTED_MODEL).save("saved")
    embeddings._load.cache_clear()
    assert unseen_auc(load_model("saved", allow_pickle=False)) > 0.95
    assert "sentence-transformers" in json.loads(Path("saved/model.json").read_text())["libraries"]


def test_minilm_from_a_folder_gives_the_librarys_vectors(library):
    minilm = library.SentenceTransformer(embeddings.SUGGESTED_MODEL)
    minilm.save("minilm")
    frame = sightings(SEEN)
    vectors = embeddings.build("minilm", "note").fit_transform(frame).note
    np.testing.assert_allclose(np.stack(vectors), minilm.encode(frame.note.tolist()), atol=1e-5)


def test_a_models_own_code_is_not_run(library):
    Path("custom").mkdir()
    Path("custom/modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    Path("custom/own.py").write_text("open('ran', 'w').close()\nclass Module: pass\n")
    with pytest.raises(AutoMLError, match="needs no code of its own"):
        embedding(sightings(SEEN), model="custom")
    assert not Path("ran").exists()
