"""What the studies share: a command line, and results that are kept as they come."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
pd.options.display.width = 200


def run_parts(description: str | None, parts: list[Callable[[Path, Path], object]]) -> None:
    """Each part gets the folder that holds suite/ and examples/, and a file for its results."""
    names = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="the folder with suite/ and examples/")
    parser.add_argument("--only", nargs="+", choices=names, default=list(names))
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), default="benchmark-results")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    os.chdir(args.out)
    study = Path(sys.argv[0]).stem  # parts of two studies may share a name
    for name in args.only:
        found = names[name](args.data, args.out / f"{study}_{name}.jsonl")
        print(f"## {name}\n{found.round(3).to_string()}\n", flush=True)


def resumable(path: Path, measure: Callable[..., dict], cases: Iterable[dict]) -> pd.DataFrame:
    """`measure(**case)` for each case that the file does not hold yet."""
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    for case in cases:
        if not any(case.items() <= row.items() for row in rows):
            rows.append(case | measure(**case))
            with path.open("a") as file:
                print(json.dumps(rows[-1], default=float), file=file)
    return pd.DataFrame(rows)
