"""How the budget is shared and kept, when a trial is pruned, and when growth stops. No test reads a real clock."""

from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from simulation import simulate
from sklearn.linear_model import Ridge
from support import table

from automl_core.api import ModelFamily, Range
from automl_core.api.registry import Registry
from automl_core.choice.sizing import models_wanted
from automl_core.evaluation.growth import EarlyStopping, Growth
from automl_core.evaluation.splits import default_resampling
from automl_core.execution.clock import Clock
from automl_core.options import Options
from automl_core.result import findings
from automl_core.search.budget import Pacing, Sharing, Usage
from automl_core.search.pruning import Pruner
from automl_core.table.prepare import prepare

FAMILIES = ["linear", "tree"]


@pytest.mark.parametrize("slots", [1, 2, 16])
@pytest.mark.parametrize("choose", ["blend", "best"])
def test_the_budget_is_kept_and_used(slots, choose):
    seconds = {"linear": 0.5 * slots, "tree": 0.8 * slots}
    search = simulate(
        table(), seconds, slots, families=FAMILIES, time_budget=100, max_trials=999, choose=choose, for_observers=5
    )
    refit = max(seconds.values()) * 4 / 3 if choose == "best" else 0
    assert search.clock.elapsed() + refit / 2 <= 95
    assert search.executor.busy_seconds > 0.5 * 95 * slots


def test_a_fit_that_hangs_is_killed_and_the_others_get_the_time():
    search = simulate(table(), {"linear": 0.3, "tree": 1e6}, 1, families=["tree", "linear"], time_budget=30)
    statuses = {candidate.label: candidate.status for candidate in search.ledger.candidates[:3]}
    assert "timed out" in statuses["tree"] and statuses["linear"] == "ok"
    assert search.clock.elapsed() <= 30


def test_one_candidate_finishes_even_past_the_budget():
    search = simulate(table(), {"linear": 3.0}, 2, families=["linear"], time_budget=1)
    assert search.ledger.has_model and search.clock.elapsed() == pytest.approx(6, abs=0.2)


def test_time_goes_to_the_label_that_carries_the_blend():
    frame = table("regression", rows=300).assign(y=lambda f: 3 * f.a + f.d + 0.3 * f.y)
    search = simulate(frame, {"linear": 0.5, "tree": 0.5}, families=FAMILIES, time_budget=25)
    usage = search.scheduler.usage
    assert usage["linear"].seconds > 1.5 * usage["tree"].seconds


def test_a_share_follows_the_blend_and_halves_after_the_fading_trials():
    sharing = Sharing(least_share=0.0, claim_later=0.1, fading_trials=8)
    assert sharing.share(Usage(claim=0.5, n_fits=4), 0.25, has_starts=False) == pytest.approx(0.3)
    assert sharing.share(Usage(0.5, 4, trials_since_gain=8), 0.25, has_starts=False) == pytest.approx(0.15)


def test_a_trial_and_its_refit_fit_in_their_seconds():
    pacing = Pacing(budget=100, slots=2, n_labels=5, refit_cost=1.25, refit_margin=1.0)
    assert pacing.seconds_a_fit(n_fits=5, seconds=17) == pytest.approx(17 / (3 + 1.25))
    assert not pacing.can_afford(Usage(0.4, 5, fit_seconds=[4.0]), grows=False, seconds_left=17)
    assert pacing.can_afford(Usage(0.4, 5, fit_seconds=[4.0]), grows=True, seconds_left=17)


@pytest.mark.parametrize(("budget", "counted"), [(None, 0), (2, 0), (10, 3), (60, 6)])
def test_a_first_start_up_counts_as_far_as_the_budget_can_spare_it(budget, counted):
    now = SimpleNamespace(seconds=0.0)
    clock = Clock(budget, lambda: now.seconds)
    clock.spend_on_start_up(1.0)
    for expected in (counted, counted + 5):
        with clock.start_up(f"a store for {budget}"):
            now.seconds += 5
        assert clock.elapsed() == expected


def test_a_setting_that_the_budget_cannot_pay_for_is_skipped():
    family = ModelFamily(
        "dear",
        lambda task, **params: Ridge(**params),
        {"alpha": Range(1.0, 1000.0, log=True)},
        starts=[{"alpha": 1.0}, {"alpha": 1000.0}, {"alpha": 2.0}],
        effort=lambda task, params: params["alpha"],
    )
    search = simulate(table("regression"), {"dear": 0.5}, 1, families=[family], time_budget=30, max_trials=2)
    assert [trial.params["alpha"] for trial in search.scheduler.told] == [1.0, 2.0]


def test_under_a_budget_a_quick_model_comes_first_and_then_the_strongest():
    seconds = dict.fromkeys(["linear", "tree", "lightgbm", "kernel", "mlp"], 0.1)
    search = simulate(table(), seconds, 1, time_budget=30, max_trials=5)
    assert [trial.label for trial in search.scheduler.told] == ["tree", "lightgbm", "kernel", "mlp", "linear"]


@pytest.mark.parametrize(
    ("rows", "core_seconds", "expected"),
    [
        (1000, 120, {"name": "kfold", "folds": 8}),
        (1000, 4, {"name": "kfold", "folds": 4}),
        (20_000, 600, {"name": "kfold", "folds": 5}),
        (20_000, 4, {"name": "holdout", "test_size": 0.1}),
    ],
)
def test_the_default_splits_are_those_that_the_budget_can_pay_for(rows, core_seconds, expected):
    task = prepare(table("regression", rows=rows), "y", Options.parse({})).task
    assert default_resampling(task, core_seconds) == expected


@pytest.mark.parametrize(("predict_seconds", "seeds"), [(0.001, [4, 2, 1]), (0.009, [2, 1, 1]), (0.1, [1, 1, 1])])
def test_heavy_members_get_seeds_while_the_model_stays_quick(predict_seconds, seeds):
    search = simulate(table(), {"mlp": 0.1}, families=["mlp"], max_trials=3)
    trials = [replace(trial, predict_seconds=predict_seconds) for trial in search.ledger.candidates[1:]]
    members = list(zip([0.65, 0.25, 0.1], trials, strict=True))
    assert list(models_wanted(search.scheduler.problem, members).values()) == seeds


@pytest.mark.parametrize(("n_splits", "look"), [(1, None), (3, None), (4, 2), (8, 2), (20, 5)])
def test_the_pruner_looks_after_a_quarter_of_the_splits(n_splits, look):
    assert Pruner().splits_before_look(n_splits) == look


@pytest.mark.parametrize(("gap", "is_start", "pruned"), [(0.1, False, False), (0.12, False, True), (0.2, True, False)])
def test_a_trial_is_pruned_from_one_standard_error_plus_the_margin(gap, is_start, pruned):
    rival = np.ones(100)
    noise = np.tile([1.0, -1.0], 50)  # a standard error of 0.1
    assert Pruner().is_behind(rival + gap + noise, rival, is_start) == pruned


def test_growth_stops_past_the_best_size_and_later_on_few_rows():
    sizes = list(range(10, 500, 10))
    losses = [1 + ((size - 100) / 100) ** 2 for size in sizes]

    def stops_at(rows):
        return next(sizes[n - 1] for n in range(1, 49) if EarlyStopping().should_stop(sizes, losses[:n], rows))

    assert stops_at(640_000) == 160  # 100 * (1.3 + 0.01) + 20, up to the grid
    assert stops_at(100) == 230  # 100 * (1.3 + 0.8) + 20


def test_growth_ends_before_a_stage_that_would_pass_its_deadline():
    growth = Growth([10, 20, 40], seconds=3.0, deadline=5.0)
    assert not growth.out_of_time(1, view_seconds=2.5, learner_seconds=1.0)
    assert growth.out_of_time(1, view_seconds=3.5, learner_seconds=1.0)
    assert growth.out_of_time(2, view_seconds=0.0, learner_seconds=2.0)


def test_a_search_that_has_stopped_gaining_ends_early_and_says_so():
    search = simulate(table(), {"linear": 0.1, "tree": 0.1}, families=FAMILIES, time_budget=3600)
    assert search.clock.elapsed() < 60
    assert any("ended early" in finding for finding in findings.of_search(search))


def test_a_budget_that_is_far_too_short_says_how_much_is_needed():
    slow = replace(Registry().get("family", "linear"), name="slow", share=0.9, seconds=lambda task: 20.0)
    seconds = defaultdict(lambda: 0.2)
    search = simulate(table(rows=3000), seconds, families=["default"], plugins=[slow], time_budget=1)
    # Two rounds of fits of 15 s, in the 22% of a budget that one trial may take.
    assert any("time_budget of about 100 s" in finding for finding in findings.of_search(search))
