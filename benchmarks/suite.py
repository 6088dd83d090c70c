"""Run automl-core and its peers on a folder of tables. Run it again to resume, or to redraw the results."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from compare import report
from protocol import read_tables

RELEASED = "abeff21"
SYSTEMS = [
    "automl:2",
    "automl:10",
    "automl:60",
    "released:10",
    "skrub:10",
    "flaml:20",
    "autogluon-medium:20",
    "autogluon-best:100",
]
# One pip call an entry: torch goes in first, so that AutoGluon does not choose another build.
INSTALLS = {
    "released": [f"git+{Path(__file__).resolve().parents[1].as_uri()}@{RELEASED}"],
    "skrub": ["skrub==0.11.*"],
    "flaml": ["scikit-learn<1.10", "flaml[automl]==2.8.0"],  # it passes an n_jobs that 1.10 removed
    "autogluon": [
        "torch==2.13.0",
        "plum-dispatch<2.11",  # fastai fails on 2.11, and AutoGluon would go on without that network
        "autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3",
    ],
}
OLDER_PYTHONS = {"autogluon": "python3.11"}  # it has no release for 3.14


def python_for(system: str, out: Path) -> Path:
    """The interpreter of a peer's own environment, made on first use."""
    peer = system.partition("-")[0]
    if peer not in INSTALLS:
        return Path(sys.executable)
    home = out / "venvs" / peer
    python = home / "bin" / "python"
    if not (home / "ready").exists():
        subprocess.run([OLDER_PYTHONS.get(peer, sys.executable), "-m", "venv", home], check=True)
        for requirement in INSTALLS[peer]:
            subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
        (home / "ready").touch()
    return python


def run_system(entry: str, names: list[str], args: argparse.Namespace) -> None:
    system, budget = entry.split(":")
    folder = args.out / "runs" / f"{system}{args.suffix}_{budget}"
    folder.mkdir(parents=True, exist_ok=True)
    wanted = [(name, split, folder / f"{name}_{split}.json") for split in args.splits for name in names]
    runs = [(name, split, str(path)) for name, split, path in wanted if not path.exists()]
    if runs:
        job = {"tables": str(args.tables), "system": system, "budget": float(budget), "options": args.options}
        command = [
            python_for(system, args.out),
            Path(__file__).with_name("systems.py"),
            json.dumps({**job, "runs": runs}),
        ]
        subprocess.run(command, check=True, env={**os.environ, "MLFLOW_DISABLE_TELEMETRY": "true"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=lambda text: Path(text).resolve(), help="a folder with an index.csv")
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), default="benchmark-results")
    parser.add_argument("--systems", nargs="*", default=SYSTEMS, metavar="SYSTEM:SECONDS")
    parser.add_argument("--splits", nargs="+", type=int, default=[0])
    parser.add_argument("--only", nargs="+", help="names of tables, or of their uses, such as tune or text")
    parser.add_argument("--options", type=json.loads, default={}, help="JSON: more options, for an ablation")
    parser.add_argument("--suffix", default="", help="added to the system's name, for an ablation")
    parser.add_argument("--ours", default="automl_10", help="the run that the others are compared with")
    args = parser.parse_args()
    tables = read_tables(args.tables).values()
    names = [table.name for table in tables if not args.only or {table.name, table.use} & set(args.only)]
    for entry in args.systems:
        run_system(entry, names, args)
    report(args.out, names, args.ours)


if __name__ == "__main__":
    main()
