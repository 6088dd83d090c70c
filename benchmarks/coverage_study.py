"""Does the estimate hold? Select a model on a few rows, and take its score on many others as the truth."""

from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import read_tables
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, roc_auc_score
from study import resumable, run_parts

from automl_core import Selection, select_model

select = partial(select_model, target="y", tracking=False, progress=False)
SOURCES = {
    "binary": ["adult", "bank_marketing", "online_shoppers", "simulated"],
    "multiclass": ["letter", "diamonds:cut", "simulated"],
    "regression": ["diamonds", "california_housing", "bike_sharing", "loan_rate", "simulated"],
}
METRICS = {
    "binary": ["log_loss", "roc_auc", "accuracy"],
    "multiclass": ["log_loss", "accuracy"],
    "regression": ["rmse", "mae"],
}
BUDGETS, DRAWS, TRUTH_ROWS = {100: 0.5, 300: 0.8, 2000: 2.0}, {100: 40, 300: 40, 2000: 30}, 8000
RARE_TABLE_ROWS = 2000
SETTINGS = {"cost": {"false_negative": 5}, "precision": {"min_recall": 0.8}, "quantile": {"level": 0.9}}
FIRST_SEED = 3000  # the widths were set on lower seeds
FIRST_NOISE_SEED = 1000  # and the correction on seeds lower still


@cache
def population(data: Path, task: str, source: str) -> pd.DataFrame:
    if source == "simulated":
        classes = partial(make_classification, n_informative=6, flip_y=0.1, n_classes=2 + 2 * (task == "multiclass"))
        X, y = (partial(make_friedman1, noise=1.0) if task == "regression" else classes)(20_000, 15, random_state=0)
        return pd.DataFrame(X).assign(y=y + 5 if task == "regression" else y)  # above 0, for poisson and mape
    name, _, target = source.partition(":")
    table = read_tables(data / "suite")[name]
    frame = pd.read_csv(table.path).rename(columns={"y": "y_", target or table.target: "y"})
    # Few classes, so that 100 rows hold each.
    return frame[frame.y.isin(sorted(set(frame.y))[:8])] if task == "multiclass" else frame


def draw(data: Path, task: str, rows: int, seed: int, **options: object) -> tuple[Selection, pd.DataFrame]:
    frame = population(data, task, SOURCES[task][seed % len(SOURCES[task])]).sample(frac=1, random_state=seed + rows)
    task_name = "regression" if task == "regression" else "classification"
    return select(frame[:rows], task=task_name, seed=seed, **options), frame[rows : rows + TRUTH_ROWS]


def against_truth(result: Selection, rest: pd.DataFrame) -> dict:
    estimate = result.estimate
    truth = result.evaluate(rest, estimate.metric).value.iloc[0]
    return {
        **vars(estimate),
        "top": result.best.score,
        "truth": truth,
        "held": bool(estimate.low <= truth <= estimate.high),
    }


def intervals(data: Path, out: Path) -> pd.DataFrame:
    def measure(task: str, rows: int, seed: int) -> dict:
        result, rest = draw(
            data, task, rows, seed, metric=METRICS[task][seed % len(METRICS[task])], time_budget=BUDGETS[rows]
        )
        found, fresh = against_truth(result, rest), result.evaluate(rest[:rows], result.estimate.metric).iloc[0]
        found |= {"fresh_width": fresh.high - fresh.low, "sign": result.outcome.sign}
        if task == "regression":
            low, high = result.model.predict_interval(rest[:1000], 0.9).T
            found["rows_held"] = rest.y[:1000].between(low, high).mean()
        return found

    cases = (
        {"task": task, "rows": rows, "seed": seed}
        for rows in BUDGETS
        for seed in range(FIRST_SEED, FIRST_SEED + DRAWS[rows])
        for task in SOURCES
    )
    found = resumable(out, measure, cases)
    for name in ("top", "value"):  # above 0 is too good
        found[f"{name}_flatters_%"] = 100 * found.sign * (found.truth - found[name]) / found.truth
    found["width_ratio"] = (found.high - found.low) / found.fresh_width
    means = dict.fromkeys(["held", "top_flatters_%", "value_flatters_%", "rows_held"], "mean")
    return found.groupby(["task", "rows"]).agg({"seed": "size", "width_ratio": "median", **means})


def few_positives(data: Path, out: Path) -> pd.DataFrame:
    """2,000 rows with so many positives. The truth is taken on many more, weighted to the same share."""

    def measure(positives: int, seed: int) -> dict:
        frame = population(data, "binary", SOURCES["binary"][seed % len(SOURCES["binary"])]).sample(
            frac=1, random_state=seed
        )
        is_rare = frame.y == frame.y.value_counts().idxmin()
        rare, common = frame[is_rare], frame[~is_rare]
        n_common = RARE_TABLE_ROWS - positives
        train = pd.concat([rare[:positives], common[:n_common]]).sample(frac=1, random_state=seed)
        metric = ["roc_auc", "log_loss", "roc_auc"][seed % 3]
        result = select(train, metric=metric, time_budget=1, seed=seed)
        rest = pd.concat([rare[positives:][:1000], common[n_common:][:5000]])
        is_positive = rest.y == rare.y.iloc[0]
        weights = np.where(is_positive, positives / is_positive.sum(), n_common / (~is_positive).sum())
        probability = result.model.predict_frame(rest)[f"probability_{rare.y.iloc[0]}"]
        truth = {"roc_auc": roc_auc_score, "log_loss": log_loss}[metric](
            is_positive, probability, sample_weight=weights
        )
        fresh = pd.concat([rest[is_positive][:positives], rest[~is_positive][:n_common]])
        interval = result.evaluate(fresh, metric).iloc[0]
        estimate = result.estimate
        width_ratio = (estimate.high - estimate.low) / (interval.high - interval.low)
        return vars(estimate) | {
            "truth": truth,
            "held": bool(estimate.low <= truth <= estimate.high),
            "width_ratio": width_ratio,
        }

    cases = ({"positives": count, "seed": seed} for count in (5, 20) for seed in range(FIRST_SEED, FIRST_SEED + 36))
    return (
        resumable(out, measure, cases)
        .groupby("positives")
        .agg({"seed": "size", "held": "mean", "width_ratio": "median"})
    )


def noise(data: Path, out: Path) -> pd.DataFrame:
    def measure(trials: int, copies: int, seed: int) -> dict:
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(150, 10))).assign(y=random.integers(2, size=150))
        result = select(pd.concat([frame] * copies), metric="roc_auc", max_trials=trials, seed=seed)
        return {"top": result.best.score, "estimate": result.estimate.value, "beats_baseline": result.beats_baseline}

    seeds = range(FIRST_NOISE_SEED, FIRST_NOISE_SEED + 30)
    searches = [(5, 1), (25, 1), (100, 1), (5, 3)]
    cases = ({"trials": t, "copies": c, "seed": s} for s in seeds for t, c in searches)
    return resumable(out, measure, cases).drop(columns="seed").groupby(["trials", "copies"]).mean()


def other_metrics(data: Path, out: Path) -> pd.DataFrame:
    """On 300 rows. A threshold or a correction is one more choice that the estimate must allow for."""

    def measure(name: str, seed: int) -> dict:
        task = "binary" if name in ("cost", "precision", "mcc") else "regression"
        metric = {"name": name, **SETTINGS.get(name, {})}
        return against_truth(*draw(data, task, 300, seed, metric=metric, time_budget=BUDGETS[300]))

    names = ("cost", "precision", "mcc", "quantile", "poisson", "mape")
    cases = ({"name": name, "seed": seed} for seed in range(FIRST_SEED, FIRST_SEED + 20) for name in names)
    return resumable(out, measure, cases).groupby("name").agg({"seed": "size", "held": "mean"})


def ties(data: Path, out: Path) -> pd.DataFrame:
    """A candidate's truth is that of its refit. It is clearly worse if its loss is 10% above the best's."""
    families = {"linear": {"alpha": [0.3, 3.0, 100.0]}, "knn": {"n_neighbors": [10, 30]}}
    families |= {
        "tree": {"max_depth": [2, 4], "min_samples_leaf": 10},
        "lightgbm": {"n_estimators": [30, 100], "num_leaves": 6},
    }

    def measure(task: str, rows: int, seed: int) -> dict:
        metric = "rmse" if task == "regression" else "brier"
        result, rest = draw(data, task, rows, seed, families=families, max_trials=9, choose="best", metric=metric)
        board = result.leaderboard
        truth = np.array([result.choose(name).evaluate(rest[:3000], metric).value.iloc[0] for name in board.candidate])
        worse = truth > 1.1 * truth.min()
        return {
            "best_is_tied": bool(board.tied[truth.argmin()]),
            "worse": worse.sum(),
            "worse_tied": board.tied[worse].sum(),
        }

    cases = ({"task": task, "rows": rows, "seed": seed} for task, rows, seed in product(SOURCES, BUDGETS, range(10)))
    return (
        resumable(out, measure, cases)
        .groupby("rows")
        .agg({"seed": "size", "best_is_tied": "mean", "worse": "sum", "worse_tied": "sum"})
    )


def groups(data: Path, out: Path) -> pd.DataFrame:
    frame = pd.read_csv(data / "examples" / "parkinsons.csv.gz").rename(columns={"total_UPDRS": "y"})

    def measure(seed: int) -> dict:
        drawn = frame["subject#"].isin(
            np.random.default_rng(seed).choice(frame["subject#"].unique(), 14, replace=False)
        )
        return against_truth(
            select(frame[drawn], time=False, groups="subject#", ignore=["motor_UPDRS"], time_budget=1), frame[~drawn]
        )

    return resumable(out, measure, ({"seed": seed} for seed in range(30))).drop(columns=["seed", "metric"]).mean()


def time(data: Path, out: Path) -> pd.DataFrame:
    frame = pd.read_csv(data / "examples" / "beijing_pm25.csv.gz").rename(columns={"pm2.5": "y"})

    def measure(forward: bool) -> dict:
        options = {"time": ["year", "month", "day", "hour"] if forward else False}
        return against_truth(select(frame[frame.year < 2014], time_budget=10, **options), frame[frame.year == 2014])

    return resumable(out, measure, [{"forward": True}, {"forward": False}])


if __name__ == "__main__":
    run_parts(__doc__, [intervals, few_positives, other_metrics, noise, ties, groups, time])
