"""The shipped recipes that name no data each keep their lesson, on a made-up table with their columns."""

import numpy as np
import pandas as pd
import pytest

from automl_core import load_result
from automl_core.cli import main


def run(recipe, rows):
    rows.to_csv("rows.csv", index=False)
    quickly = ["--families", "linear", "lightgbm", "--max-trials", "4", "--no-tracking"]
    assert main(["run", recipe, "--data", "rows.csv", "--out", "out", *quickly]) == 0
    return load_result("out")


def loans(n_rows, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "checking_status": random.choice(["<0", "0<=X<200", "no checking"], n_rows),
            "duration": random.integers(4, 73, n_rows),
            "installment_commitment": random.integers(1, 5, n_rows),
            "age": random.integers(19, 76, n_rows),
        }
    )
    dip = rows.duration.between(30, 42)  # a model without the constraint would follow it
    log_odds = -3.5 + 0.05 * rows.duration - 2 * dip + 2 * (rows.checking_status == "<0")
    log_odds += 0.2 * rows.installment_commitment
    return rows.assign(**{"class": np.where(random.logistic(log_odds) > 0, "bad", "good")})


def rentals(n_days):
    random = np.random.default_rng(0)
    hours = pd.date_range("2011-01-01", periods=24 * n_days, freq="h")
    rows = pd.DataFrame({"dteday": hours.normalize(), "hr": hours.hour, "temp": random.uniform(size=len(hours))})
    usual = 40 + 100 * rows.hr.between(7, 19) + 60 * rows.temp
    return rows.assign(cnt=(usual * random.gamma(10, 0.1, len(rows))).round())


def visits(n_people, seed):
    random = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "zper": random.choice(900_000, n_people, replace=False),
            "coins": random.choice([0, 25, 50, 95], n_people),
            "disea": random.gamma(3, 4, n_people),
            "habit": random.gamma(8, 1 / 8, n_people),  # each person's own, which the table does not show
        }
    )
    rows = people.merge(pd.DataFrame({"year": [1, 2, 3]}), how="cross")
    rate = rows.pop("habit") * np.exp(0.7 + 0.04 * rows.disea - 0.006 * rows.coins)
    return rows.assign(mdvis=random.poisson(rate))


def test_lending_declines_early_and_never_favours_a_heavier_loan():
    model = run("lending", loans(600, seed=0)).model
    new = loans(2000, seed=1)
    bad = list(model.classes_).index("bad")

    for column, values in {"duration": range(0, 120, 3), "installment_commitment": range(7)}.items():
        risks = [model.predict_proba(new[:100].assign(**{column: value}))[:, bad] for value in values]
        assert np.diff(risks, axis=0).min() >= -1e-12
        assert np.mean(risks[-1]) > np.mean(risks[0])

    def cost(declined):
        return np.where(new["class"] == "bad", 5 * ~declined, 1 * declined).mean()

    assert model.threshold_ == pytest.approx(1 / 6)
    at_one_half = model.predict_proba(new)[:, bad] > 0.5
    everyone = np.full(len(new), True)
    assert cost(model.predict(new) == "bad") < min(cost(at_one_half), cost(everyone))


def test_stock_is_enough_in_nine_later_hours_of_ten():
    rows = rentals(120)
    later = rows.dteday >= "2011-03-01"
    result = run("stock", rows[~later])
    assert result.beats_baseline
    assert (rows.cnt[later] <= result.model.predict(rows[later])).mean() == pytest.approx(0.9, abs=0.03)


def test_counts_add_up_for_new_people():
    rows = visits(700, seed=0)
    result = run("counts", rows)
    new = visits(3000, seed=1)
    assert result.beats_baseline
    split_of_row = result.predictions().split.sort_index().to_numpy()
    assert rows.assign(split=split_of_row).groupby("zper").split.nunique().max() == 1
    assert result.model.predict(new).sum() == pytest.approx(new.mdvis.sum(), rel=0.04)
