import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import r2_score
from support import select

from automl_core import load_model, views
from automl_core.parsing import ngrams
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.inference import COLUMN_TYPES
from automl_core.parsing.memo import Memo
from automl_core.parsing.ngrams import hash_terms, split_words
from automl_core.parsing.schema import Encoded, Schema
from automl_core.parsing.strings import Strings
from automl_core.views import ridge
from automl_core.views.blocks import Supervision
from automl_core.views.design import Design, Part
from automl_core.views.keys import Keys
from automl_core.views.whole_numbers import is_code

ROWS = 1200
TRAIN, TEST = slice(0, 900), slice(900, None)
LATIN = "abcdefghijklmnopqrstuvwxyz"


def made_up_words(random, count, alphabet=LATIN, length=7):
    return np.array(["".join(letters) for letters in random.choice(list(alphabet), (count, length))])


def encoded(kind, cells):
    """A table of one column of strings."""
    positions, values = pd.factorize(np.array(cells, dtype=object))
    is_category = kind == "category"
    schema = Schema([COLUMN_TYPES[kind]("it", list(values) if is_category else [])])
    numbers = np.zeros((len(cells), len(schema.number_names)))
    codes = positions[:, None][:, :is_category].astype(np.int32)
    return schema, Encoded(numbers, codes, strings={"it": Strings(positions, list(values))})


def linear_r2(schema, data, y):
    view = views.DENSE.build(schema)
    line = RidgeCV().fit(view.fit_transform(data[TRAIN], y[TRAIN]), y[TRAIN])
    return r2_score(y[TEST], line.predict(view.transform(data[TEST])))


def plain_terms(string):
    words = re.findall(r"[a-zé]+|[!中文]", string.lower())
    padded = f" {string.lower()} "
    runs = {("run", padded[i : i + size]) for size in (2, 3, 4) for i in range(len(padded) - size + 1)}
    pairs = {(gap, a, b) for gap in (1, 2) for a, b in zip(words, words[gap:], strict=False)}
    return {*words, *pairs, *runs}


def test_strings_share_as_many_hashes_as_they_share_terms(monkeypatch):
    monkeypatch.setattr(ngrams, "BATCH_CHARACTERS", 50)
    random = np.random.default_rng(0)
    strings = ["".join(random.choice(list("abAé ,!中文"), size)) for size in random.integers(0, 70, 40)]
    terms = hash_terms(strings, "spelling")
    hashed = [set(hashes) for hashes in np.split(terms.hashes, terms.starts[1:-1])]
    plain = [plain_terms(string) for string in strings]
    assert [[len(a & b) for a in hashed] for b in hashed] == [[len(a & b) for a in plain] for b in plain]


def test_hashes_stay_those_that_saved_models_hold():
    assert hash_terms(["Ab c"], "spelling").hashes.sum(dtype=np.uint64) == 43966291349
    assert hash_terms(["Ab c"], "whole").hashes.tolist() == [2231436641]


def test_words_keep_their_vowel_signs_and_split_where_a_script_has_no_spaces():
    assert split_words(["बहुत अच्छा।", "很好ok👍", "Straße, ПЛОХО"], "words") == [
        {"बहुत", "अच्छा"},
        {"很", "好", "ok", "👍"},
        {"strasse", "плохо"},
    ]


@pytest.mark.parametrize(
    ("kind", "alphabet", "length", "separator"),
    [
        ("text", LATIN, 6, " "),
        ("text", "абвгдежзиклмнопрст", 6, " "),
        ("text", [chr(0x4E00 + offset) for offset in range(300)], 2, ""),
        ("text", "กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ", 4, ""),
        ("tags", LATIN + "+# ", 5, "|"),
    ],
    ids=["latin", "cyrillic", "chinese", "thai", "tags"],
)
def test_a_line_learns_what_the_words_say(kind, alphabet, length, separator):
    random = np.random.default_rng(0)
    words, worth = made_up_words(random, 50, alphabet, length), random.normal(size=50)
    chosen = np.array([random.choice(50, 5, replace=False) for _ in range(ROWS)])
    y = worth[chosen].sum(axis=1) + random.normal(0, 0.3, ROWS)
    assert linear_r2(*encoded(kind, [separator.join(row) for row in words[chosen]]), y) > 0.85


def test_distinct_product_codes_are_predicted_by_their_prefix():
    random = np.random.default_rng(0)
    line = random.integers(0, 8, ROWS)
    codes = [f"{prefix}{serial:05}" for serial, prefix in enumerate(made_up_words(random, 8, length=3)[line])]
    assert linear_r2(*encoded("text", codes), line + random.normal(0, 0.3, ROWS)) > 0.9


def test_a_new_level_is_predicted_like_those_that_it_resembles():
    random = np.random.default_rng(0)
    grades, trades = made_up_words(random, 6), made_up_words(random, 20)
    pairs = random.permutation(120)
    pair = np.r_[random.choice(pairs[:90], 900), random.choice(pairs[90:], 300)]
    y = pair % 6 + random.normal(size=20)[pair // 6] + random.normal(0, 0.3, ROWS)
    assert linear_r2(*encoded("category", [f"{grades[p % 6]} {trades[p // 6]}" for p in pair]), y) > 0.75


def test_strings_of_noise_give_no_columns():
    random = np.random.default_rng(0)
    words = made_up_words(random, 200)
    schema, data = encoded("text", [" ".join(row) for row in random.choice(words, (ROWS, 6))])
    view = views.DENSE.build(schema).fit(data, random.normal(size=ROWS))
    assert view.get_feature_names_out().tolist() == (schema.number_names or ["constant"])


def test_the_readable_view_flags_words_and_ignores_the_target():
    cells = ["Great tea!", "not great", "greatest tea", "GREAT", "tea", ""]
    schema, data = encoded("text", cells)
    view = views.READABLE.build(schema)
    columns = pd.DataFrame(view.fit_transform(data, np.arange(6.0)), columns=view.get_feature_names_out())
    assert columns.drop(columns=schema.number_names).to_dict("list") == {
        "it has 'great'": [1, 1, 0, 1, 0, 0],
        "it has 'tea'": [1, 0, 1, 0, 1, 0],
    }


def test_vectors_give_a_line_all_that_they_hold_in_a_few_columns():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(ROWS, 100)).astype(np.float32)
    y = vectors @ random.normal(size=100) + random.normal(size=ROWS)
    vectors[5] = np.nan
    data = Encoded(np.zeros((ROWS, 0)), np.zeros((ROWS, 0), np.int32), vectors={"it": vectors})
    assert linear_r2(Schema([]), data, y) > 0.97
    assert views.NATIVE.build(Schema([])).fit_transform(data, y).shape == (ROWS, 17)
    assert views.READABLE.build(Schema([])).fit_transform(data, y).shape == (ROWS, 16)


@pytest.mark.parametrize("levels", [12, 60, 400])
def test_codes_are_told_from_measures(levels):
    random = np.random.default_rng(0)
    column = random.integers(0, levels, 3000)
    x, noise = column / levels, random.normal(0, 0.3, 3000)

    def found(y, folds=None):
        plain = Supervision.of_plain_rows(y, False, 0)
        return is_code(column + 1000.0, plain if folds is None else Supervision.of(y, None, folds, False))

    own = random.normal(size=levels)[column]
    assert found(own + noise)
    assert not any(found(y) for y in (noise, 100 * x + noise, np.sin(6 * x) + noise, (x > 0.4) + noise))
    assert not found(own + noise, folds=column % 8)  # each value is in one group, and so says nothing of new groups


@pytest.mark.parametrize("forward", [False, True])
def test_effects_are_those_of_a_ridge_model_on_the_other_folds(monkeypatch, forward):
    monkeypatch.setattr(ridge, "_penalties", lambda design, *_: np.full((sum(design.widths), 1), 3, np.float32))
    monkeypatch.setattr("automl_core.views.design.TOLERANCE", 1e-12)
    random = np.random.default_rng(0)
    shop, value, folds = random.integers(0, 9, 200), random.integers(0, 30, 200), np.arange(200) // 50
    features = random.normal(0, 0.4, (30, 6)).astype(np.float32)
    supervision = Supervision.of(shop + features[value, 0] + random.normal(size=200), None, folds, forward)
    parts = [Part.of_levels(shop, 9), Part(value, sparse.csr_array(features))]
    effects, _ = ridge.fit_effects(parts, [], supervision)

    X, y = np.column_stack([np.eye(9)[shop], features[value], np.ones(200)]), supervision.targets[:, 0]
    for others, own in supervision.inner_splits():
        expected = np.zeros(50)
        if others.any():
            weights = Ridge(3, fit_intercept=False).fit(X[others], y[others] - y[others].mean()).coef_[:9]
            expected = weights[shop[own]] - weights[shop[others]].mean()
        np.testing.assert_allclose(effects[0].out_of_fold[own, 0], expected, atol=1e-3)


def test_a_tuned_penalty_is_about_the_ratio_of_the_variances():
    random = np.random.default_rng(0)
    strong, weak = random.integers(0, 1000, (2, 6000))
    y = random.normal(0, 1, 1000)[strong] + random.normal(0, 0.4, 1000)[weak] + random.normal(size=6000)
    design = Design([Part.of_levels(strong, 1000), Part.of_levels(weak, 1000)])
    targets = (y[:, None] / y.std()).astype(np.float32)
    penalties = ridge.tuned_penalties(design, targets, np.repeat([0, 1], 1000))
    np.testing.assert_allclose(penalties[[0, -1], 0], [1, 1 / 0.4**2], rtol=0.25)


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(0)
    words, shop = made_up_words(random, 30), random.integers(0, 50, 600)
    chosen = random.integers(0, 30, (600, 4))
    y = random.normal(size=30)[chosen].sum(axis=1) + 2 * random.normal(size=50)[shop] + random.normal(0, 0.3, 600)
    return pd.DataFrame({"note": [" ".join(row) for row in words[chosen]], "shop": shop + 100, "y": y})


def test_a_saved_model_reads_text_and_codes_alike_for_one_row_or_many(orders):
    result = select(orders[:450], families=["linear"], max_trials=1, resampling="holdout")
    together = result.model.predict(orders[450:])
    assert r2_score(orders.y[450:], together) > 0.85
    saved = load_model(result.save("model"))
    np.testing.assert_allclose([saved.predict(orders[i : i + 1])[0] for i in range(450, 460)], together[:10], rtol=1e-5)


def test_the_views_of_a_split_learn_once_and_those_of_another_anew(orders):
    schema = Schema([NumberColumn("shop")])
    data = schema.transform(orders)

    def sources(view, y):
        return view.build(schema).fit(data, y).blocks[-1].sources

    assert sources(views.DENSE, orders.y) is sources(views.NATIVE, orders.y)
    assert sources(views.DENSE, orders.y) is not sources(views.DENSE, -orders.y)


def test_a_memo_forgets_what_was_used_longest_ago():
    memo = Memo(most_bytes=20)
    for key in "abac":
        memo.get(key, lambda: np.zeros(1))
    assert [memo.get(key, lambda: np.ones(1))[0] for key in "cab"] == [0, 0, 1]


@pytest.mark.parametrize("count", [5, 5000])
def test_keys_are_found_alike_by_search_and_by_hashing(count):
    wanted = np.random.default_rng(0).integers(0, 40, count).astype(np.uint64)
    found = Keys(np.arange(10, 30, 2, dtype=np.uint64)).find(wanted)
    assert found.tolist() == [(key - 10) // 2 if key in range(10, 30, 2) else -1 for key in wanted.tolist()]
