"""Losses, costs, intervals, reasons and trends, each against what a careful user would build by hand."""

from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from protocol import Table, read_tables
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance
from sklearn.model_selection import train_test_split
from speed import select, timed
from study import resumable, run_parts

SECONDS = 10
LEVEL = 0.9
MISS_COST = 5  # in false alarms


def table_of(data: Path, name: str) -> Table:
    return (read_tables(data / "suite") | read_tables(data / "field"))[name]


def lightgbm_predictions(train: pd.DataFrame, test: pd.DataFrame, target: str, **objective: object) -> np.ndarray:
    """From LightGBM with its own objective, and all else as it comes."""
    rows = pd.concat([train, test]).drop(columns=target)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    model = LGBMRegressor(verbosity=-1, **objective).fit(rows[: len(train)], train[target])
    return model.predict(rows[len(train) :])


def quantiles(data: Path, out: Path) -> pd.DataFrame:
    def measure(name: str) -> dict:
        table = table_of(data, name)
        train, test = table.split(0)
        truth = test[table.target]
        result = select(train, table.target, metric={"name": "quantile", "level": LEVEL}, time_budget=SECONDS)
        ours = result.model.predict(test)
        theirs = lightgbm_predictions(train, test, table.target, objective="quantile", alpha=LEVEL)
        ratio = mean_pinball_loss(truth, ours, alpha=LEVEL) / mean_pinball_loss(truth, theirs, alpha=LEVEL)
        return {"rows_under": (truth <= ours).mean(), "loss_over_LightGBM's": ratio}

    return resumable(out, measure, ({"name": name} for name in ("concrete", "diamonds", "california_housing")))


def counts(data: Path, out: Path) -> pd.DataFrame:
    table = table_of(data, "doctor_visits")

    def measure(split: int) -> dict:
        train, test = table.split(split)
        truth = test[table.target]
        result = select(train, table.target, metric="poisson", groups=table.groups, time_budget=SECONDS)
        ours = result.model.predict(test)
        without_ids = (rows.drop(columns=table.groups) for rows in (train, test))
        theirs = lightgbm_predictions(*without_ids, table.target, objective="poisson")
        return {
            "deviance_over_LightGBM's": mean_poisson_deviance(truth, ours) / mean_poisson_deviance(truth, theirs),
            "total": ours.sum() / truth.sum(),
            "LightGBM's_total": theirs.sum() / truth.sum(),
        }

    return resumable(out, measure, ({"split": split} for split in range(3)))


def costs(data: Path, out: Path) -> pd.Series:
    """Against the calibrated probabilities of a run under log loss, cut where the two costs are equal."""
    table = table_of(data, "credit_g")

    def measure(split: int) -> dict:
        train, test = table.split(split)
        is_bad = (test[table.target] == "bad").to_numpy()

        def cost(declined: pd.Series | np.ndarray) -> float:
            return float(np.mean(MISS_COST * (is_bad & ~declined) + (~is_bad & declined)))

        metric = {"name": "cost", "false_negative": MISS_COST}
        ours = select(train, table.target, metric=metric, positive="bad", time_budget=2).model
        plain = select(train, table.target, metric="log_loss", time_budget=2).model
        return {
            "ours": cost(ours.predict(test) == "bad"),
            "calibrated": cost(plain.predict_frame(test).probability_bad > 1 / (1 + MISS_COST)),
        }

    found = resumable(out, measure, ({"split": split} for split in range(10)))
    gaps = found.ours - found.calibrated
    return pd.Series({**found[["ours", "calibrated"]].mean(), "standard error of the gap": gaps.sem()})


def intervals(data: Path, out: Path) -> pd.DataFrame:
    """Of 90%, by quarter of the predictions. Their width is over that of one interval for all rows."""

    def measure(name: str) -> dict:
        table = table_of(data, name)
        train, test = train_test_split(pd.read_csv(table.path), test_size=1 / 3, random_state=0)
        result = select(train, table.target, time=False, time_budget=SECONDS)
        low, high = result.model.predict_interval(test, LEVEL).T
        held = test[table.target].between(low, high)
        by_quarter = held.groupby(pd.qcut(result.model.predict(test), 4), observed=True).mean()
        scored = result.predictions()
        one_width = 2 * (scored.truth - scored.prediction).abs().quantile(LEVEL)
        width = (high - low).mean() / one_width
        return {"held": held.mean(), "least": by_quarter.min(), "most": by_quarter.max(), "width": width}

    return resumable(out, measure, ({"name": name} for name in ("bike_sharing", "diamonds", "births")))


def reasons(data: Path, out: Path) -> pd.Series:
    """A monotone blend of 20 columns: its steps the wrong way, far beyond the training range, and its explanations."""
    table = table_of(data, "credit_g")
    rows = pd.read_csv(table.path)
    model = select(rows, table.target, positive="bad", monotone={"duration": 1}, time_budget=SECONDS).model
    curves = [model.predict_frame(rows.assign(duration=months)).probability_bad for months in range(-50, 200, 5)]
    plain = select(rows, table.target, positive="bad", time_budget=SECONDS).model
    gaps = plain.explain(rows[:10]).sum(axis=1) - plain.predict_frame(rows[:10]).probability_bad
    return pd.Series(
        {
            "violations": (np.diff(curves, axis=0) < -1e-12).sum(),
            "seconds to explain 100 rows": timed(lambda: plain.explain(rows[:100])),
            "largest gap of a sum, in billionths": 1e9 * gaps.abs().max(),
        }
    )


def trends(data: Path, out: Path) -> pd.DataFrame:
    """R2 on the last third of 1,500 days."""
    random = np.random.default_rng(1)
    days = pd.date_range("2019-03-01", periods=1500)
    x, noise = random.normal(size=(2, len(days)))
    steps = np.arange(len(days))
    targets = {
        "a steady rise, with a weekly pattern": 50 + 0.1 * steps + 6 * (days.day_of_week > 4) + 2 * noise,
        "a relation that changed sign": np.where(steps < 700, 4, -4) * x + noise,
    }

    def measure(name: str) -> dict:
        frame = pd.DataFrame({"day": days, "x": x, "y": targets[name]})
        result = select(frame[:1000], "y", time="day", time_budget=SECONDS)
        return {"r2": result.evaluate(frame[1000:], "r2").value.iloc[0]}

    return resumable(out, measure, ({"name": name} for name in targets))


if __name__ == "__main__":
    run_parts(__doc__, [quantiles, counts, costs, intervals, reasons, trends])
