"""From the runs that suite.py keeps to ratios, and a plot of loss against budget."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from protocol import loss

RESAMPLES = 300
OUR_RUNS = ("automl", "released")


def read_runs(out: Path) -> pd.DataFrame:
    runs = [
        {**json.loads(path.read_text()), "run": path.parent.name, "path": path} for path in out.glob("runs/*/*.json")
    ]
    return pd.DataFrame(runs).set_index(["dataset", "split"]).sort_index()


def worse_beyond_noise(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether the 95% interval of a paired bootstrap of the test rows lies above no difference."""
    if ours.loss <= theirs.loss:
        return False
    (truth, a), (_, b) = (np.load(run.path.with_suffix(".npz")).values() for run in (ours, theirs))
    draws = np.random.default_rng(0).integers(len(truth), size=(RESAMPLES, len(truth)))
    gaps = [loss(ours.task, truth[rows], a[rows]) - loss(ours.task, truth[rows], b[rows]) for rows in draws]
    return bool(np.quantile(gaps, 0.025) > 0)


def summarise(ratios: pd.Series) -> dict[str, object]:
    ratios = ratios.dropna()
    figures = {"median": ratios.median(), "geometric mean": np.exp(np.log(ratios).mean()), "worst": ratios.max()}
    return {"wins": f"{(ratios < 1).sum()} of {len(ratios)}", **figures}


def plot(runs: pd.DataFrame, path: Path) -> None:
    """On the splits that every run has, or else the points would not compare."""
    runs = runs[runs.groupby(level=[0, 1]).run.transform("size") == runs.run.nunique()]
    if runs.empty:
        return
    reference = runs.loc[runs.run.str.startswith("released")].groupby(level=[0, 1]).loss.min()
    runs = runs.assign(ratio=np.log(runs.loss / reference.reindex(runs.index)), system=runs.run.str.rpartition("_")[0])
    axes = Figure(figsize=(7.6, 3.8), layout="tight").add_subplot()
    for system, own in runs.groupby("system"):
        curve = np.exp(own.groupby("budget").ratio.mean())
        axes.plot(curve.index, curve, "o-", label=system)
    budgets = sorted(runs.budget.unique())
    axes.set(xscale="log", xlabel="budget in seconds", ylabel="loss over the release's at 10 s\n(geometric mean)")
    axes.set_title(f"{runs.index.get_level_values('dataset').nunique()} tables; lower is better")
    axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
    axes.minorticks_off()
    axes.axhline(1, color="grey", lw=0.8, ls=":")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))  # inside, its markers would pass for results
    axes.figure.savefig(path, dpi=110)


def report(out: Path, names: list[str], name: str) -> None:
    """How the run of that `name` compares with each other one, on the named tables."""
    runs = read_runs(out)
    runs = runs[runs.index.get_level_values("dataset").isin(names)]
    ours = runs[runs.run == name]
    others = sorted(set(runs.run) - {name})
    if ours.empty or not others:
        return
    log_ratios = pd.DataFrame({other: np.log(ours.loss / runs[runs.run == other].loss) for other in others})
    ratios = np.exp(log_ratios.groupby(level="dataset").mean())  # over the splits that both have
    by_table = ours.groupby(level="dataset").agg(use=("use", "first"), loss=("loss", "mean"))
    print(f"The loss of {name}, and its ratio to each other run's:\n{by_table.join(ratios).round(4).to_string()}\n")
    uses = {"all": by_table.index} | {use: rows.index for use, rows in by_table.groupby("use")}
    summaries = {
        (other, use): summarise(ratios[other].reindex(tables)) for other in others for use, tables in uses.items()
    }
    print(pd.DataFrame.from_dict(summaries, orient="index").dropna().round(3).to_string(), "\n")
    for other in others:
        theirs = runs[runs.run == other]
        shared = ours.index.intersection(theirs.index)
        worse = [key for key in shared if worse_beyond_noise(ours.loc[key], theirs.loc[key])]
        print(f"Worse than {other} beyond noise on {worse or 'none'}")
    for run, own in runs[runs.run.str.startswith(OUR_RUNS)].groupby("run"):
        held = [low <= row.loss <= high for row in own.itertuples() for low, high in [row.interval]]
        print(
            f"{run}: longest fit {own.fit_s.max():.2f} s; in learners {own.learner_share.median():.0%} "
            f"(least {own.learner_share.min():.0%}); estimate at most {own.estimate_s.max():.2f} s; "
            f"its interval held the test loss on {sum(held)} of {len(held)}"
        )
    if runs.run.str.startswith("released").any():
        plot(runs, out / "loss_against_budget.png")
