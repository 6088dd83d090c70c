"""Learn the families' starting points on all but the `check` tables, and measure what each piece of the blend is worth.

Every setting in start_pool.yaml is fitted on every table, and kept on disk so that the script resumes. Settings are
then chosen one at a time, by how much they lower the blend's loss for their cost.
"""

import argparse
import json
import pickle
from collections import Counter, defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from loky import cpu_count, get_reusable_executor
from protocol import Table, loss, read_tables

from automl_core.api import BASELINE, Candidate
from automl_core.api.registry import Registry
from automl_core.choice.chooser import Chooser
from automl_core.choice.ranking import Ranking
from automl_core.evaluation.fit import Fitter
from automl_core.evaluation.problem import Problem, make_problem
from automl_core.execution.local import WORKER_ENVIRONMENT
from automl_core.options import Options
from automl_core.parsing.schema import Encoded
from automl_core.search.trial import Proposal, Trial
from automl_core.table.prepare import prepare
from automl_plugins.families._starts import LARGE_ROWS, STARTS, adapted, table_class

LISTED = yaml.safe_load(Path(__file__).with_name("start_pool.yaml").read_text())
POOL = [(family, settings[0] | change) for family, settings in LISTED.items() for change in settings]
STARTS_A_FAMILY = {"lightgbm": 6, "kernel": 11, "mlp": 6}
FIT_SECONDS = 1.0
FOLDS = 5
FOLDS_OF_A_LARGE_TABLE = 2  # the first few hold enough rows
LARGER_ROWS = 6000
MOST_TEST_ROWS = 7000


@dataclass
class Case:
    """One split of one table, with every setting's out-of-fold and test predictions."""

    table: Table
    problem: Problem
    truth: np.ndarray
    candidates: list[Candidate]  # the baseline is last
    tests: list[np.ndarray]

    def losses(self, chosen: list[int], rule: str = "blend", calibrate: bool = True) -> tuple[float, float]:
        """Of the model made from the chosen settings: on the test rows, and out of fold."""
        problem = self.problem
        ranking = Ranking(problem.plan, problem.scorer, [self.candidates[index] for index in [*chosen, -1]])
        choice = Chooser(problem, ranking, rule).choose()
        test = sum(weight * self.tests[member.number] for weight, member in choice.members)
        on_test_rows = loss(self.table.task, self.truth, choice.calibration(test) if calibrate else test)
        return on_test_rows, loss(self.table.task, problem.plan.truth.y, choice.predict().values)


def fit_setting(fitter: Fitter, family: str, params: dict, test_rows: Encoded) -> tuple[Candidate, np.ndarray]:
    """The candidate, and its split models' mean prediction for the test rows."""
    spec = fitter.problem.specs[family]
    trial = Trial(fitter.problem, Proposal(spec, 0, [family], params))
    while trial.queue:
        job = trial.queue.popleft()
        trial.receive(job, fitter.run(replace(job, growth=job.growth and replace(job.growth, seconds=FIT_SECONDS))))
    finished = trial.finish(0)
    (candidate,) = finished.candidates
    assert candidate.ok, candidate
    members = [model.unpack(fitter.problem.task.schema, spec.family.stages) for model in finished.models[0]]
    return candidate, np.mean([member.predict(member.viewed(test_rows)) for member in members], axis=0)


def problem_of(table: Table, train: pd.DataFrame) -> Problem:
    task_name = "regression" if table.task == "regression" else "classification"
    options = Options.parse({"task": task_name, "families": list(LISTED), "groups": table.groups, "time": False})
    task = prepare(train, table.target, options).task
    problem = make_problem(task, options, Registry(), {"name": "kfold", "folds": FOLDS})
    splits = problem.plan.splits[: FOLDS_OF_A_LARGE_TABLE if len(train) >= LARGER_ROWS else FOLDS]
    return replace(problem, plan=replace(problem.plan, splits=splits))


def fit_pool(table: Table, split: int, out: Path) -> Case:
    train, test = table.split(split)
    test = test[:MOST_TEST_ROWS]
    problem = problem_of(table, train)
    task = problem.task
    fitter = Fitter(problem)
    rows = task.schema.transform(test)
    path = out / f"{table.name}_{split}.pkl"
    stored = pickle.loads(path.read_bytes()) if path.exists() else {}
    settings = [(family, adapted(start, task) if family in STARTS_A_FAMILY else start) for family, start in POOL]
    keys = [json.dumps(setting) for setting in [*settings, (BASELINE, {})]]
    for key in (key for key in keys if key not in stored):
        stored[key] = fit_setting(fitter, *json.loads(key), rows)
        path.write_bytes(pickle.dumps(stored))
    candidates = [replace(stored[key][0], number=number, is_start=True) for number, key in enumerate(keys)]
    truth = test[table.target].to_numpy()
    truth = truth if task.classes is None else pd.Index(task.classes).get_indexer(truth)
    return Case(table, problem, truth, candidates, [stored[key][1] for key in keys])


def log_loss_of(cases: list[Case], chosen: list[int]) -> np.ndarray:
    """Test and out-of-fold rows both count, to halve the noise."""
    return np.log([case.losses(chosen) for case in cases]).mean(axis=1)


def choose_in_order(cases: list[Case]) -> list[int]:
    costs = [np.mean([case.candidates[index].fit_seconds for case in cases]) for index in range(len(POOL))]
    alone = {index: log_loss_of(cases, [index]) for index, (family, _) in enumerate(POOL) if family in STARTS_A_FAMILY}
    # LightGBM's first setting must stand alone on tables too large for more, so it is the best alone.
    chosen = [min((index for index in alone if POOL[index][0] == "lightgbm"), key=lambda index: alone[index].mean())]
    worth = {index: np.inf for index in alone if index not in chosen}
    while worth:
        now = log_loss_of(cases, chosen)
        measured = set()
        # A setting's worth hardly ever rises as the blend grows, so only those that may lead are measured again.
        while (index := max(worth, key=worth.__getitem__)) not in measured:
            # Gains are softened, so that a small one on many tables outweighs a large one on one table.
            gain = np.arcsinh((now - log_loss_of(cases, [*chosen, index])) / 0.01).mean()
            worth[index] = gain / costs[index] ** 0.5
            measured.add(index)
        chosen.append(index)
        print(f"  worth {worth.pop(index):+.3f}, for {costs[index]:.1f} s: {POOL[index]}", flush=True)
        counts = Counter(POOL[index][0] for index in chosen)
        full = [family for family, most in STARTS_A_FAMILY.items() if counts[family] == most]
        worth = {index: value for index, value in worth.items() if POOL[index][0] not in full}
    return chosen


def ablations(cases: list[Case], orders: dict[str, list[int]]) -> pd.DataFrame:
    """The test loss without each piece, or with another family, over that of the blend of all starting points."""
    pieces = {f"no {name}": lambda family, params, name=name: family != name for name in STARTS_A_FAMILY}
    for view in ("crosses", "piecewise", "ranks"):
        pieces[f"no {view} view"] = lambda family, params, view=view: params.get("view") != view
    for name in ("muon", "whiten", "rotate", "bend", "detail"):
        pieces[f"no {name}"] = lambda family, params, name=name: not params.get(name)
    ratios = []
    for case in cases:
        order = orders[table_class(case.problem.task)]
        variants = {name: [index for index in order if keeps(*POOL[index])] for name, keeps in pieces.items()}
        variants |= {
            f"with {family}": [*order, index] for index, (family, _) in enumerate(POOL) if family not in STARTS_A_FAMILY
        }
        found = {name: case.losses(chosen)[0] for name, chosen in variants.items()}
        found["no calibration"] = case.losses(order, calibrate=False)[0]
        found["no blend"] = case.losses(order, "best")[0]
        ratios.append(pd.Series(found) / case.losses(order)[0])
    table = pd.DataFrame(ratios)
    return pd.DataFrame({"geometric mean": np.exp(np.log(table).mean()), "best": table.min(), "worst": table.max()})


def load_cases(folders: list[Path], out: Path) -> list[Case]:
    out.mkdir(parents=True, exist_ok=True)
    tables = [
        table for folder in folders for table in read_tables(folder).values() if table.use not in ("check", "time")
    ]
    # A small table's test rows are few, so it is split twice.
    jobs = [(table, split, out) for table in tables for split in range(1, 2 + (len(table.split(0)[0]) < LARGE_ROWS))]
    return list(workers().map(fit_pool, *zip(*jobs, strict=True)))


def workers() -> Executor:
    return get_reusable_executor(cpu_count(), env=WORKER_ENVIRONMENT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    args = parser.parse_args()
    cases = load_cases(args.tables, args.out / "starts")
    by_class = defaultdict(list)
    for case in cases:
        by_class[table_class(case.problem.task)].append(case)
    orders = dict(zip(by_class, workers().map(choose_in_order, by_class.values()), strict=True))
    starts = {
        family: {
            size: [POOL[index][1] for index in order if POOL[index][0] == family] for size, order in orders.items()
        }
        for family in STARTS_A_FAMILY
    }
    STARTS.write_text(json.dumps(starts, indent=1) + "\n")
    print(ablations(cases, orders).round(3).to_string())


if __name__ == "__main__":
    main()
