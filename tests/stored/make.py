"""Make the stored artefacts of one release: `python make.py ARCHIVE`, with that release installed.

An archive is made once and never again, since it stands for what users hold. Every table in it is generated.
Each model's directory also holds the rows that it predicted, and its predictions.
"""

import json
import pickle
import platform
import shutil
import sys
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from automl_core import select_model
from automl_core.cli import main

ROW_COUNT = 160
NEW_ROW_COUNT = 30
TARGETS = {"binary", "multiclass", "regression", "count"}
SMALL = {"n_estimators": 5}
FAMILIES = {
    "linear": {"alpha": 1.0},
    "tree": {"max_depth": 3},
    "knn": {"n_neighbors": 5},
    **{name: SMALL | {"max_depth": 3} for name in ("random_forest", "extra_trees", "adaboost", "gradient_boosting")},
    **dict.fromkeys(("bagging", "xgboost", "catboost"), SMALL),
    **{
        f"lightgbm-{view}": SMALL | {"family": "lightgbm", "view": view} for view in ("native", "crosses", "arithmetic")
    },
    **{f"kernel-{view}": {"family": "kernel", "view": view, "steps": 5} for view in ("smooth", "ranks", "screened")},
    **{f"mlp-{view}": SMALL | {"family": "mlp", "view": view, "width": 8} for view in ("piecewise", "smooth")},
}
BLENDED = {name: FAMILIES[name] for name in ("linear", "lightgbm-crosses", "kernel-smooth", "mlp-piecewise")}
QUIET = {"tracking": False, "progress": False, "n_jobs": 1}
THREE_FOLDS = QUIET | {"resampling": {"name": "kfold", "folds": 3}}


def make_table(seed, target, row_count=ROW_COUNT):
    """A column of each type, as pandas reads it from a CSV file."""
    random = np.random.default_rng(seed)
    size, weight = random.normal(size=row_count), random.uniform(1, 9, row_count)
    words = random.choice(["good", "bad", "fine", "late", "quick", "box", "café", "the"], (row_count, 5))
    shop, branch = random.integers([40, 12], size=(row_count, 2)).T
    vectors = random.normal(size=(row_count, 3)).round(2)
    signal = 2 * size + weight / 3 + 2 * (words == "good").sum(axis=1) + 3 * (branch % 3 == 0) + shop % 2
    signal += vectors[:, 0] + random.normal(size=row_count)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=row_count), "D")
    table = pd.DataFrame(
        {
            "id": np.arange(row_count),
            "size": np.where(np.arange(row_count) % 11, size.round(3), np.nan),
            "price": [f"${value * 1000:,.2f}" for value in weight],
            "mass": [f"{value:.0f} kg" for value in weight],
            "rate": [f"{value:.1f}%" for value in weight * 3],
            "age": np.where(np.arange(row_count) % 7, random.integers(20, 60, row_count).astype(str), "unknown"),
            "branch": 100 + branch,
            "colour": random.choice(["red", "green", "São Paulo", None], row_count),
            "shop": [f"shop {number}" for number in shop],
            "day": days.strftime("%d/%m/%Y"),
            "stamp": [f"2024-01-05T{hour:02}:00:00-05:00" for hour in random.integers(24, size=row_count)],
            "wait": [f"00:{minutes:02}:00" for minutes in random.integers(60, size=row_count)],
            "member": random.random(row_count) < 0.5,
            "note": [" ".join(row) for row in words],
            "tags": [";".join(row[:2]) for row in words],
            "vector": [str(row) for row in vectors.tolist()],
            "binary": np.where(signal > 4.5, "yes", "no"),
            "multiclass": np.array(["low", "middle", "high"])[np.digitize(signal, [3, 6])],
            "regression": np.round(signal + 20, 3),
            "count": np.minimum(random.poisson(np.exp(0.5 * size)), 6),
        }
    )
    return round_trip_csv(table.drop(columns=list(TARGETS - {target})))


def make_panel(first_month, month_count):
    """Monthly sales of six stores, with a trend and a season."""
    random = np.random.default_rng(first_month)
    month, store = np.divmod(np.arange(6 * first_month, 6 * (first_month + month_count)), 6)
    promotion = random.random(len(month)).round(2)
    sales = (50 + 20 * store) * (1 + 0.02 * month + 0.1 * np.sin(month * np.pi / 6)) + 10 * promotion
    columns = {"store": [f"store {number}" for number in store], "promotion": promotion}
    dates = {"date": [f"{2018 + number // 12}-{number % 12 + 1:02}-01" for number in month]}
    return pd.DataFrame(dates | columns | {"sales": (sales + random.normal(size=len(month))).round(2)})


def round_trip_csv(table):
    with tempfile.TemporaryFile() as file:
        table.to_csv(file, index=False)
        file.seek(0)
        return pd.read_csv(file)


def write_predictions(model, directory, new_rows):
    new_rows.to_csv(directory / "new.csv", index=False)
    model.predict_frame(new_rows).to_csv(directory / "predictions.csv", index=False)
    if hasattr(model, "predict_interval"):
        np.savetxt(directory / "intervals.csv", model.predict_interval(new_rows), delimiter=",")


def store_model(result, name, new_rows):
    directory = result.save(Path("models", name))
    (directory / "pickled.pkl").write_bytes(pickle.dumps(result.model))
    write_predictions(result.model, directory, new_rows)


def store_families():
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["member"])), Ridge())
    for target in ("binary", "regression"):
        families = FAMILIES | ({"pipeline": pipeline} if target == "regression" else {})
        result = select_model(make_table(0, target), target, families=families, max_trials=20, **THREE_FOLDS)
        for label in [*families, "baseline"]:
            store_model(result.choose(label), f"{target}-{label}", make_table(1, target, NEW_ROW_COUNT))


def store_blends():
    monotone = {name: BLENDED[name] for name in ("linear", "lightgbm-crosses")}
    calls = {
        "binary-blend": {"metric": "f1"},
        "multiclass-blend": {"metric": "balanced_accuracy"},
        "regression-blend": {},
        "regression-quantile": {"metric": {"name": "quantile", "level": 0.9}},
        "regression-monotone": {"monotone": {"size": 1}, "families": monotone},
        "regression-patches": {"families": {"kernel": {"steps": 5, "patch": 40, "squash": "log"}}},
        "count-poisson": {"metric": "poisson"},
    }
    for name, options in calls.items():
        target = name.partition("-")[0]
        result = select_model(
            make_table(0, target), target, max_trials=4, **{"families": BLENDED} | THREE_FOLDS | options
        )
        store_model(result, name, make_table(1, target, NEW_ROW_COUNT))


def store_time_models():
    strategies = ("calendar", "place", "recent", "level", "damped", "trend")
    families = {name: SMALL | {"family": "lightgbm", "time": name} for name in strategies}
    result = select_model(make_panel(0, 40), "sales", time="date", families=families, max_trials=6, **QUIET)
    for label in [*families, "naive"]:
        store_model(result.choose(label), f"time-{label}", make_panel(40, 4))


def store_duplicate_models():
    for target in ("binary", "regression"):
        table = make_table(0, target).drop(columns="id")
        duplicated = pd.concat([table, table[:100]], ignore_index=True)
        result = select_model(duplicated, target, families=BLENDED, max_trials=4, **THREE_FOLDS)
        store_model(result, f"{target}-duplicates", table[85:115])


def store_runs():
    regression = make_table(0, "regression")
    cheap = {"max_trials": 4, "families": ["linear", "tree"]}
    calls = {
        "binary": (make_table(0, "binary"), {"max_trials": 2, "resampling": THREE_FOLDS["resampling"]}),
        "count": (make_table(0, "count"), cheap),
        "regression": (pd.concat([regression, regression[:30]]), {"time_budget": 1, "families": BLENDED}),
        "sales": (make_panel(0, 40), cheap),  # in date order, and without the option `time`
    }
    for target, (table, options) in calls.items():
        directory = Path("runs", target)
        table = round_trip_csv(table)
        result = select_model(table, target, run_dir=directory / "run", **options | QUIET)
        table.to_csv(directory / "table.csv", index=False)
        (directory / "options.json").write_text(json.dumps(options | QUIET))
        (directory / "result.pkl").write_bytes(pickle.dumps(result))
        result.leaderboard.drop(columns="params").to_csv(directory / "leaderboard.csv", index=False)
        new_rows = make_panel(40, 4) if target == "sales" else make_table(1, target, NEW_ROW_COUNT)
        write_predictions(result.model, directory, new_rows)


def store_logged_model():
    with tempfile.TemporaryDirectory() as store, chdir(store):
        options = THREE_FOLDS | {"tracking": True, "families": BLENDED, "max_trials": 4}
        result = select_model(make_table(0, "binary"), "binary", **options)
        mlflow.set_tracking_uri(f"sqlite:///{store}/mlflow.db")
        downloaded = mlflow.artifacts.download_artifacts(f"runs:/{result.run_id}/model", dst_path=tempfile.mkdtemp())
    shutil.copytree(downloaded, "logged/model")
    write_predictions(result.model, Path("logged"), make_table(1, "binary", NEW_ROW_COUNT))


def store_command_output():
    make_table(0, "regression")[["size", "price", "colour", "regression"]].to_csv("recipe.csv", index=False, sep=";")
    options = "--families linear --max-trials 3 --no-tracking --metric mae --choose best --separator ;"
    main(f"select recipe.csv --target regression --out out {options}".split())
    Path("out/report.html").write_text("A report stood here.")


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        store_blends()
        store_families()
        store_time_models()
        store_duplicate_models()
        store_runs()
        store_logged_model()
        store_command_output()
        libraries = {name: version(name) for name in ("scikit-learn", "pandas", "numpy", "lightgbm", "catboost")}
        Path("made_with.json").write_text(json.dumps({"python": platform.python_version(), **libraries}))
        shutil.make_archive(str(archive), "xztar")
