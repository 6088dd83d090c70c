"""Do saved models predict the same under another Python and other libraries?

    one/bin/python benchmarks/portable.py save FOLDER
    other/bin/python benchmarks/portable.py check FOLDER

It covers each default family alone, the baseline and their blend, for two classes, three classes and a regression.
"""

import argparse
import json
import platform
import runpy
from pathlib import Path

import numpy as np

import automl_core  # `check` must not import the search, which needs more libraries

TASKS = ("binary", "multiclass", "regression")
FAMILIES = ("linear", "tree", "lightgbm", "kernel", "mlp", "baseline")
TOLERANCE = 1e-4  # some families compute in float32, and each build of BLAS orders its sums in its own way
table = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "every_kind.py"))["every_kind_of_column"]


def outputs(model, task: str) -> np.ndarray:
    rows = table(task, seed=1)
    if task == "regression":
        return np.column_stack([model.predict(rows), model.predict_interval(rows)])
    return model.predict_proba(rows)


def save(folder: Path) -> None:
    for task in TASKS:
        result = automl_core.select_model(table(task, rows=400), "y", max_trials=10, tracking=False, progress=False)
        for name, chosen in {"blend": result, **{family: result.choose(family) for family in FAMILIES}}.items():
            saved = chosen.save(folder / f"{task}-{name}")
            np.save(saved / "expected.npy", outputs(chosen.model, task))


def check(folder: Path) -> None:
    differences = []
    for task in TASKS:
        for name in ("blend", *FAMILIES):
            saved = folder / f"{task}-{name}"
            found = outputs(automl_core.load_model(saved, allow_pickle=False), task)
            expected = np.load(saved / "expected.npy")
            np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCE, err_msg=saved.name)
            differences.append(np.abs(found - expected).max())
    origin = json.loads((saved / "model.json").read_bytes())["python"]
    print(
        f"{len(differences)} models saved on Python {origin} predict the same on {platform.python_version()}: "
        f"the largest difference is {max(differences):.1g}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["save", "check"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    {"save": save, "check": check}[arguments.action](arguments.folder)
