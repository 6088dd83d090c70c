import doctest
import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from automl_core import AutoMLError
from automl_core.model.insight import profile, shapley
from automl_core.model.insight.profile import Profile
from automl_core.model.insight.shapley import choose_background, explain
from automl_core.options import Options
from automl_core.parsing.columns.number import NumberColumn
from automl_core.parsing.columns.tags import TagsColumn
from automl_core.parsing.columns.vector import VectorColumn
from automl_core.parsing.schema import Encoded, Schema
from automl_core.parsing.strings import Strings
from automl_core.table.prepare import prepare

WORDS = np.array(["late", "parcel", "good", "broken", "thanks", "again", "never", "quick"])


def orders(rows, seed=0, start="2021-01-01"):
    random = np.random.default_rng(seed)
    size = random.normal(size=rows)
    return pd.DataFrame(
        {
            "amount": np.exp(4 + 0.8 * size + random.normal(0, 0.3, rows)),
            "size": size,
            "items": random.poisson(2, rows),
            "discount": random.choice([0, 0.1, 0.3, np.nan], rows),
            "gift": random.random(rows) < 0.3,
            "region": random.choice(["north", "south", "east"], rows, p=[0.6, 0.3, 0.1]),
            "customer": [f"c{number}" for number in random.zipf(1.3, rows)],
            "placed": pd.date_range(start, periods=rows, freq="h", tz="Europe/Paris"),
            "wait": pd.to_timedelta(random.integers(60, 9000, rows), unit="s"),
            "note": [f"{' '.join(random.choice(WORDS, 4))} secret{row}" for row in range(rows)],
        }
    )


def profiled(frame, **options):
    target = np.random.default_rng(99).normal(size=len(frame))
    task = prepare(frame.assign(y=target), "y", Options(**options)).task
    made = Profile.of(task.schema, task.data, task.frame, list(task.raw_columns.dtypes), options.get("time", ()))
    return made, task


@pytest.fixture(scope="module")
def trained():
    made, task = profiled(orders(2000))
    return made, task.schema


def changes(trained, rows):
    made, schema = trained
    found = made.drift(schema, rows)
    return found.change[found.drifted].to_dict()


@pytest.mark.parametrize("rows", [0, 1, 3, 30, 300, 10_000])
def test_later_rows_of_the_same_kind_do_not_drift(trained, rows):
    later = orders(10_000, seed=1, start="2023-06-01").drop(columns="note")
    later["note"] = orders(2000, seed=2).note.sample(10_000, replace=True, random_state=0).to_numpy()
    assert changes(trained, later.tail(rows)) == {}


def test_a_small_table_raises_few_false_alarms():
    random = np.random.default_rng(0)
    made, task = profiled(pd.DataFrame(random.lognormal(size=(100, 200))))
    for rows in (1, 10, 100, 5000):
        assert made.drift(task.schema, pd.DataFrame(random.lognormal(size=(rows, 200)))).drifted.mean() < 0.05


@pytest.mark.parametrize(
    ("rows", "name", "changed", "change"),
    [
        (1, "amount", lambda cells: cells * 100, "higher values"),
        (4, "amount", lambda cells: cells / 100, "lower values"),
        (500, "size", lambda cells: cells + 0.5, "higher values"),
        (500, "size", lambda cells: cells.mask(cells.index % 10 == 0), "more gaps"),
        (500, "discount", lambda cells: cells.fillna(0.1), "fewer gaps"),
        (500, "region", lambda cells: cells.mask(cells.index % 10 == 0, "west"), "new levels"),
        (500, "region", lambda cells: cells.replace("south", "east"), "other shares of levels"),
        (500, "customer", lambda cells: cells.where(cells.index % 3 > 0), "more gaps"),
        (20, "placed", lambda cells: cells.mask(cells.index >= 0), "more gaps"),
        (20, "note", lambda cells: cells * 5, "higher values"),
    ],
)
def test_a_change_is_found_in_its_column_alone(trained, rows, name, changed, change):
    new = orders(2000, seed=1).sample(rows, random_state=0)
    assert changes(trained, new.assign(**{name: changed(new[name])})) == {name: change}


def test_a_shift_too_small_to_matter_is_no_drift():
    random = np.random.default_rng(0)
    made, task = profiled(pd.DataFrame({"x": random.normal(size=20_000)}))
    assert changes((made, task.schema), pd.DataFrame({"x": random.normal(0.05, 1, 100_000)})) == {}


def test_single_precision_is_no_drift(trained):
    assert changes(trained, orders(2000).astype({"discount": "float32"})) == {}


def test_a_number_that_counts_time_may_move_on():
    frame = pd.DataFrame({"week": np.arange(400) // 4})
    schema = Schema([NumberColumn("week")])
    made = Profile.of(schema, schema.transform(frame), frame, time=["week"])
    assert changes((made, schema), frame + 500) == {}


def test_distances_are_the_standard_ones(trained):
    made, schema = trained
    old = orders(2000)
    new = orders(900, seed=1).assign(size=lambda frame: frame["size"] + 0.4, region=["north", "east", "west"] * 300)
    distance = made.drift(schema, new).distance
    assert distance["size"] == pytest.approx(ks_2samp(old["size"], new["size"]).statistic, abs=0.01)
    shares = old.region.value_counts(normalize=True).sub(new.region.value_counts(normalize=True), fill_value=0)
    assert distance["region"] == pytest.approx(shares.abs().sum() / 2)


def test_made_up_rows_are_like_the_training_rows_and_survive_json(trained):
    made, schema = trained
    rows = made.sample(1000)
    sent = pd.DataFrame(json.loads(rows.to_json(orient="records")))
    np.testing.assert_allclose(schema.transform(sent).numbers, schema.transform(rows).numbers, atol=1e-6)
    assert made.drift(schema, rows).distance.drop(["customer", "note"]).max() < 0.03
    real = orders(2000)[["amount", "size"]].corr("spearman").iloc[0, 1]
    assert rows[["amount", "size"]].corr("spearman").iloc[0, 1] == pytest.approx(real, abs=0.03)
    assert set(rows.discount.dropna()) == {0, 0.1, 0.3}
    assert pd.to_datetime(rows.placed).dt.year.eq(2021).all()
    pd.testing.assert_frame_equal(made.sample(1000), rows)


def test_a_profile_is_small_and_holds_nothing_rare(trained):
    stored = pickle.dumps(trained[0])
    counts = orders(2000).customer.value_counts()
    assert len(stored) < 40_000
    assert b"secret" not in stored
    assert b"pandas" not in stored
    assert not set(trained[0].sample(2000).customer) & set(counts.index[counts < 5])


def test_a_raw_pipeline_reads_made_up_rows():
    frame = orders(200)[["amount", "items", "region"]].assign(country="FR", version=3).astype({"region": "category"})
    made, task = profiled(frame)
    encoder = make_column_transformer((OneHotEncoder(), ["region", "country"]), remainder="passthrough")
    pipeline = make_pipeline(task.raw_columns, encoder, Ridge()).fit(frame, frame.amount)
    rows = made.sample(20)
    np.testing.assert_allclose(pipeline.predict(rows), rows.amount, rtol=0.01)


class ListSchema(Schema):
    def transform(self, X):
        strings = {"labels": Strings(np.arange(len(X)), ["|".join(cell) for cell in X.labels])}
        numbers = np.zeros((len(X), len(self.number_names)))
        return Encoded(numbers, np.zeros((len(X), 0), int), strings=strings, vectors={"place": np.stack(X.place)})


def test_tags_and_vectors():
    places = np.random.default_rng(0).normal(5, 1, (300, 4))
    frame = pd.DataFrame({"labels": [["for sale"], ["for sale", "new"], []] * 100, "place": list(places)})
    schema = ListSchema([TagsColumn("labels"), VectorColumn("place")])
    made = Profile.of(schema, schema.transform(frame), frame)
    rows = made.sample(30)
    assert {tag for cell in rows.labels.dropna() for tag in cell} == {"for sale", "new"}
    np.testing.assert_allclose(rows.place[0], places.mean(axis=0))
    assert changes((made, schema), frame.head(50)) == {}
    assert changes((made, schema), frame.assign(place=list(places + 2))) == {"place": "higher values"}


def test_a_column_of_gaps_alone():
    frame = pd.DataFrame({"x": [np.nan] * 50})
    schema = Schema([NumberColumn("x")])
    made = Profile.of(schema, schema.transform(frame), frame)
    assert made.sample(3).x.tolist() == [None] * 3
    assert changes((made, schema), frame.fillna(1)) == {"x": "fewer gaps"}


def tangled(frame):
    """It ignores every column but a to e."""
    return (frame.a * frame.b + np.maximum(frame.c, frame.d) * frame.a + np.sin(frame.e)).to_numpy()


def normal(rows, columns, seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(1, 1, (rows, columns)), columns=list("abcdefghij"[:columns]))


def brute_force(predict, row, background):
    """The definition: each column's gain, averaged over all orders."""
    names = list(background.columns)
    subsets = [frozenset(some) for size in range(len(names) + 1) for some in itertools.combinations(names, size)]
    worth = {known: predict(background.assign(**row[list(known)])).mean() for known in subsets}
    every_order = list(itertools.permutations(names))
    values = dict.fromkeys(names, 0.0)
    for order in every_order:
        for place, name in enumerate(order):
            values[name] += worth[frozenset(order[: place + 1])] - worth[frozenset(order[:place])]
    return np.array(list(values.values())) / len(every_order)


@pytest.mark.parametrize(("columns", "tolerance"), [(6, 1e-12), (10, 0.03)])
def test_values_are_those_of_brute_force(columns, tolerance):
    rows = normal(3, columns, seed=0).set_axis(["x", "y", "x"])
    background = normal(32, columns, seed=1)
    found = explain(tangled, rows, background)
    truth = [brute_force(tangled, row, background.iloc[:, :5]) for _, row in rows.iterrows()]
    np.testing.assert_allclose(found.iloc[:, :5], truth, atol=tolerance)
    np.testing.assert_allclose(found.sum(axis=1), tangled(rows), rtol=1e-12)
    assert (found.iloc[:, 5:-1] == 0).all(axis=None)
    assert found.index.equals(rows.index)


@pytest.mark.parametrize("columns", [5, 10])
def test_an_explanation_depends_on_no_other_row_and_batches_are_bounded(columns, monkeypatch):
    rows = normal(5, columns, seed=0)
    background = normal(32, columns, seed=1)
    together = explain(tangled, rows, background)
    monkeypatch.setattr(shapley, "BATCH_CELLS", 3000)

    def predict(frame):
        assert frame.size <= 3000
        return tangled(frame)

    np.testing.assert_allclose(explain(predict, rows.iloc[::-1], background).sort_index(), together, atol=1e-12)
    assert explain(predict, rows.head(0), background).shape == (0, columns + 1)


def test_each_row_can_explain_its_own_output():
    rows = normal(4, 1, seed=0)
    found = explain(lambda frame: np.outer(frame.a, [1, 2, 3]), rows, normal(8, 1, seed=1), np.array([2, 0, 1, 2]))
    np.testing.assert_allclose(found.sum(axis=1), rows.a * [3, 1, 2, 3])


def test_a_column_called_base_keeps_its_own_value():
    rows = pd.DataFrame({"base": [5.0], "other": [1.0]})
    found = explain(lambda frame: frame.base, rows, pd.DataFrame({"base": [2.0]}))
    assert found.to_dict("records") == [{"base (column)": 3.0, "base": 2.0}]
    with pytest.raises(AutoMLError, match="lacks the column 'base'"):
        explain(lambda frame: frame.base, rows[["other"]], rows)


def test_made_up_rows_explain_as_correlated_training_rows_do():
    frame = normal(1000, 5, seed=0).assign(b=lambda frame: frame.a + 0.3 * frame.b)
    background = choose_background(profiled(frame)[0].sample, tangled, tangled(frame).mean())
    found = explain(tangled, frame.head(10), background)
    truth = explain(tangled, frame.head(10), frame)
    assert np.linalg.norm(found - truth) < 0.05 * np.linalg.norm(truth)
    assert found.base[0] == pytest.approx(tangled(frame).mean(), rel=0.02)


@pytest.mark.parametrize("as_text", [False, True])
def test_cells_of_every_kind_keep_their_meaning_beside_made_up_ones(as_text):
    frame = orders(200).astype({"region": "category", "items": "Int64"})
    if as_text:
        frame = frame.astype(str).assign(amount=frame.amount.map("${:,.2f}".format))
    made, task = profiled(frame)

    def by_column(rows):
        each = [Schema([column]).transform(rows) for column in task.schema.columns]
        return np.column_stack([np.nansum(data.numbers, axis=1) + data.codes.sum(axis=1) for data in each])

    background = made.sample(8)
    found = explain(lambda rows: by_column(rows).sum(axis=1), frame.head(2), background)
    np.testing.assert_allclose(found.iloc[:, :-1], by_column(frame.head(2)) - by_column(background).mean(0), atol=1e-6)


@pytest.mark.parametrize("module", [profile, shapley])
def test_docstring_examples(module):
    found = doctest.testmod(module)
    assert found.attempted and not found.failed
