"""The report, its plots and the terminal's summary."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import select, table

from automl_core import AutoMLError, load_result
from automl_core.api import GroupCheck, figure
from automl_core.choice.assemble import Assembler
from automl_core.cli import main
from automl_core.persistence.store import write_folder
from automl_core.report.names import short_names
from automl_core.report.summary import verdict

NAME = '<script>document.title="run"</script> $x^$ 名'
LABEL = "<img src=x onerror=alert(1)>"
FOLDS = {"name": "kfold", "folds": 4}
FAMILIES = {
    "linear": {"alpha": 1.0},
    "tree": {"max_depth": [2, 4], "min_samples_leaf": [2, 9]},
    "_boost": {"family": "lightgbm", "learning_rate": [0.05, 0.3], "n_estimators": [5, 20]},
}


def hostile(seed=0):
    return table(rows=300, seed=seed).rename(columns={"a": NAME}).replace({"y": {"yes": LABEL}})


@pytest.fixture(scope="module")
def result():
    return select(hostile(), families=FAMILIES, max_trials=10, resampling=FOLDS)


@pytest.fixture(scope="module")
def houses():
    """The price is linear in the area and the district, and far noisier in one district."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"area": random.integers(40, 200, 600), "district": random.choice(["dock", "hill", "old"], 600)}
    )
    frame["junk"] = random.normal(size=600)
    noise = random.normal(size=600) * np.where(frame.district == "old", 30_000, 5_000)
    frame["y"] = 50_000 + 2_000 * frame.area + 80_000 * (frame.district == "hill") + noise
    frame.loc[77, "y"] += 400_000
    return frame.set_axis([f"house {row}" for row in frame.index])


@pytest.fixture(scope="module")
def priced(houses):
    families = {"linear": {"alpha": 0.001}, "tree": {"max_depth": [2, 3]}}
    return select(houses, families=families, resampling=FOLDS, choose="best")


def text_of(html):
    return " ".join(re.sub(r"<[^>]*>", "", html[html.index("<body>") :]).replace("&#39;", "'").split())


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [1280, 390], ids=["laptop", "phone"])
def test_the_report_opens_offline_and_fits_the_screen(result, browser, width):
    page = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(result.report("report.html").resolve().as_uri())
    text = page.inner_text("body")
    assert NAME in text and LABEL in text and page.title() == "A model for y"
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    # A plot's smallest text has 8 points, which must come to 8 pixels or more.
    scales = page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert len(scales) == len(result.plots) == 14 and min(scales) >= 0.75
    assert page.locator("h2").all_inner_texts()[-1] == "Tuning"


def test_the_leaderboard_sorts_and_filters_in_a_sandboxed_frame(result, browser):
    page = browser.new_page()
    page.set_content('<iframe sandbox="allow-scripts" width="1100" height="700"></iframe>')
    page.evaluate("html => { document.querySelector('iframe').srcdoc = html }", result.html)
    frame = page.frame_locator("iframe")
    board = result.leaderboard

    def names(table):
        return frame.locator(f"#{table} tbody tr:visible td:first-child").all_inner_texts()

    frame.locator("#command").wait_for()
    assert names("leaderboard") == board.candidate.tolist()
    assert names("leaders") == board.drop_duplicates("label").candidate.tolist()
    heading = frame.locator("#leaderboard").get_by_role("button", name="size")
    heading.click()
    assert names("leaderboard") == board.sort_values("model_bytes", kind="stable").candidate.tolist()
    heading.click()
    assert names("leaderboard")[-1] == "baseline"
    frame.locator("#filter").fill("tree# depth=4")
    assert sorted(names("leaderboard")) == sorted(board.candidate[[p.get("max_depth") == 4 for p in board.params]])


def test_the_report_opens_with_plain_figures(result, priced):
    predicted = result.predictions()
    accuracy = metrics.accuracy_score(predicted.truth, predicted.prediction)
    recall = metrics.recall_score(predicted.truth, predicted.prediction, pos_label=LABEL)
    text = text_of(result.html)
    assert f"In testing it was right for {accuracy:.0%} of rows, and found {recall:.0%}" in text
    assert (
        f"which are {(predicted.truth == LABEL).mean():.0%} of all" in text and "Tested on all 300 usable rows" in text
    )
    assert f"It misses {1 - recall:.0%}" in text and "lower is better" in text

    error = priced.scores(metrics="mae").iloc[0]
    assert f"it was off by {round(error, -2):,.0f} on average" in text_of(priced.html)
    assert "area: the mean prediction rises with it" in text_of(priced.html)
    assert not re.search(r"\de\+\d", text_of(priced.html) + repr(priced))


def test_effects_and_importances_match_the_known_line(priced, houses):
    area, district, _ = priced.inspect().effects
    assert np.diff(area.outputs) / np.diff(area.positions) == pytest.approx(2_000, rel=0.02)
    by_district = dict(zip(district.names, district.outputs, strict=True))
    assert by_district["hill"] - by_district["dock"] == pytest.approx(80_000, rel=0.05)

    # Shuffling a term of a line adds twice its variance to the squared error.
    importance = priced.importance.set_index("column")
    rmse = priced.best.score
    expected = np.sqrt(rmse**2 + 2 * (2_000 * houses.area).var()) - rmse
    assert importance.importance["area"] == pytest.approx(expected, rel=0.15)
    assert importance.low["district"] > 0 and abs(importance.importance["junk"]) < 0.01 * expected


def test_subgroups_and_worst_rows_are_those_of_the_predictions(priced, houses):
    errors = (priced.predictions().eval("truth - prediction")).abs()
    inspection = priced.inspect()
    found = inspection.subgroups.query("column == 'district'").set_index("value").error
    assert found.to_dict() == pytest.approx(errors.groupby(houses.district).mean().to_dict())
    assert [row.row for row in inspection.worst_rows] == errors.nlargest(10).index.tolist()
    assert "It errs most Where district is old" in text_of(priced.html)


def test_the_chosen_tree_is_drawn_with_conditions_in_words(priced, houses):
    chosen = priced.choose(priced.leaderboard.query("label == 'tree'").iloc[-1])
    tree = chosen.inspect().tree
    assert tree.candidate == chosen.winner.candidate != priced.inspect().tree.candidate
    leaves = [branch.output[0] for branch in tree.branches if branch.depth == 2]
    assert sorted(leaves) == pytest.approx(np.unique(chosen.model.predict(houses)))
    limit = int(tree.branches[1].condition.removeprefix("area is at most "))
    assert tree.branches[1].rows == (houses.area <= limit).sum()
    assert {"district is hill", "district is not hill"} <= {
        branch.condition for branch in priced.inspect().tree.branches
    }


def test_a_tree_speaks_of_dates_and_of_numbers_that_its_view_rescaled():
    days = pd.Series(pd.date_range("2020-06-01", periods=800)).sample(frac=1, random_state=0, ignore_index=True)
    frame = pd.DataFrame({"day": days, "serial": 1e9 + np.arange(800) % 10})
    frame["y"] = 3.0 * (frame.day >= "2021-04-20") + (frame.serial > 1e9 + 3) + np.linspace(0, 0.01, 800)
    found = select(frame, families={"tree": {"max_depth": 2}}, time=False, resampling=FOLDS, choose="best")
    conditions = [branch.condition for branch in found.inspect().tree.branches]
    assert conditions[1:3] == ["day is before 2021-04-20", "serial is at most 1,000,000,003"]


def test_a_rare_class_is_drawn_more_often_and_weighed_down_again():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=60_000), "junk": random.normal(size=60_000)})
    frame["y"] = frame.x + random.normal(size=60_000) > 3.3
    found = select(frame, families={"linear": {"alpha": 1.0}}, resampling="holdout", metric="brier")
    shuffled = frame.assign(x=random.permutation(frame.x))
    before, after = (metrics.brier_score_loss(frame.y, found.model.predict_proba(X)[:, 1]) for X in (frame, shuffled))
    assert found.importance.importance[0] == pytest.approx(after - before, rel=0.35)


def test_under_time_the_report_names_the_naive_forecast_and_the_moving_level():
    frame = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=300), "x": np.arange(300) % 2})
    frame["y"] = 100 + 0.1 * frame.index + 6 * frame.x + 50 * (frame.index >= 100)
    families = {
        "trend": {"family": "tree", "time": "trend"},
        "place": {"family": "tree", "time": "place", "max_depth": 2},
    }
    found = select(frame, time="day", families=families, max_trials=2)
    assert f"the naive forecast scores {figure(found.candidate('naive').score)}" in text_of(found.html)
    assert found.choose("trend").plot("tree").get_suptitle().endswith("its moving level")
    assert found.choose("place").inspect().tree.branches[1].condition == "day is before 2021-04-11"


def test_plots_show_the_runs_own_figures(result):
    assert result.importance.column[0] == NAME
    assert sum(int(text.get_text()) for text in result.plot("confusion").axes[0].texts) == 300
    coefficients = result.choose("linear").model.pipeline_[-1].coef_[0]
    assert abs(result.plot("coefficients").axes[0].patches[0].get_width()) == pytest.approx(np.abs(coefficients).max())
    with pytest.raises(AutoMLError, match="residuals"):
        result.plot("residuals")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_plot_takes_the_users_axes(result):
    own = Figure()
    for name, ax in zip(result.plots, own.subplots(2, 7).flat, strict=True):
        assert result.plot(name, ax=ax) is own and (ax.has_data() or ax.child_axes)
    own.savefig("plots.svg")  # a name between dollars is no formula


def test_a_family_keeps_its_colour(result, priced):
    def colour(found, plot):
        legend = found.plot(plot).axes[0].get_legend()
        return legend.legend_handles[[text.get_text() for text in legend.texts].index("tree")].get_color()

    assert colour(result, "search") == colour(result, "depth") == colour(priced, "search")


@pytest.mark.parametrize(
    "names",
    [
        [
            f"how satisfied were you with the {part} during your last stay with us"
            for part in ("food", "staff", "stairs")
        ],
        ["x" * 40 + str(number) + "x" * 40 for number in range(12)],
        [f"{'x' * 20}{a}{'x' * 40}{b}{'x' * 20}" for a in "ab" for b in "ab"],
        ["a\tb", "a\nb"],
    ],
)
def test_long_names_stay_distinct(names):
    shown = short_names(names)
    assert len(set(shown)) == len(names) and max(map(len, shown)) <= 32


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("multiclass", {"resampling": "holdout", "families": ["linear", "tree"], "metric": "roc_auc"}),
        ("regression", {"resampling": "loo", "families": ["linear"], "metric": {"name": "quantile", "level": 0.9}}),
        ("regression", {"resampling": "oob", "families": {"bagging": {"n_estimators": [5, 15]}}}),
    ],
)
def test_plots_are_listed_with_no_fit_and_all_drawn(kind, options, monkeypatch):
    found = select(table(kind, rows=40), max_trials=2, **options)
    with monkeypatch.context() as patch:
        patch.setattr(Assembler, "run", None)
        listed = found.plots
    assert "could not be drawn" not in found.html and found.html.count("<img") == len(listed) >= 4
    assert found.plots == listed and found.importance.column[0] == "a"


def test_a_table_of_rare_levels_lists_no_plot_that_it_cannot_draw():
    shops = np.arange(1200) % 300
    frame = pd.DataFrame({"shop": [f"shop {shop}" for shop in shops], "y": shops % 7 + np.linspace(0, 1, 1200)})
    found = select(frame, families={"linear": {"alpha": 1.0}}, resampling=FOLDS, types={"shop": "category"})
    listed = found.plots
    assert found.inspect().worst_rows[0].cells == {} and listed == found.plots and "effects" not in listed


def test_one_failing_part_costs_no_other():
    nameless = make_pipeline(FunctionTransformer(np.asarray), LinearRegression())
    found = select(table("regression"), families={"own": nameless}, max_trials=1, run_dir="run")
    assert list(found.inspect().problems) == ["coefficients"] and found.importance.column[0] == "a"
    assert found.html.count("could not be drawn") == 1 and "Python objects in families" in found.html
    with pytest.raises(AutoMLError, match="could not be worked out"):
        found.plot("coefficients")


def test_a_reopened_result_gives_the_same_report_and_then_test_scores(priced, houses, tmp_path):
    write_folder(tmp_path, priced.files())
    reopened = load_result(tmp_path)
    assert text_of(reopened.html) == text_of(priced.html) and "Scores on test rows" not in reopened.html
    dearer = houses.assign(y=2 * houses.y)
    score = reopened.evaluate(dearer).value.iloc[0]
    reopened.evaluate(dearer, "mae", by="district")
    text = text_of(reopened.html)
    assert f"On the test rows, rmse is {score:,.0f}: clearly worse" in text and "district isrows" in text


def test_the_recipe_runs_as_copied(priced, houses):
    recipe, command = (
        re.search(rf'<pre id="{name}">(.*?)</pre>', priced.html, re.S)[1] for name in ("recipe", "command")
    )
    Path("recipe.yaml").write_text(recipe)
    houses.to_csv("table.csv", index=False)
    assert main([*shlex.split(command)[1:], "--out", "out"]) == 0
    assert load_result("out").estimate.value == pytest.approx(priced.estimate.value)


@pytest.mark.parametrize("family", ["knn", "kernel"])
def test_cautions_name_held_rows_and_new_groups(priced, family):
    neighbours = select(table("regression", rows=40), families=[family], resampling=FOLDS, max_trials=1)
    assert "holds training rows" in neighbours.html and "holds training rows" not in priced.html
    grouped = replace(priced.outcome, new_groups=GroupCheck("street", "linear", 41_000.3))
    assert verdict(grouped)["New groups"] == "rows look grouped by 'street'; on new groups, linear scores 41,000"


def test_the_terminal_shows_a_whole_grid_with_the_parameters_that_varied(priced):
    lines = [line.split() for line in repr(priced).split("\n\n")[1].splitlines()]
    assert lines[0][-1] == "max_depth" and "alpha" not in lines[0]
    assert [line[0] for line in lines[1:]] == priced.leaderboard.candidate.tolist()
    assert [line[-1] for line in lines if line[0].startswith("tree")] == ["3", "2"]


def test_reprs_lead_with_the_estimate_and_escape_names(result):
    assert repr(result).startswith(f"On new rows:   {result.estimate}")
    assert "&lt;img" in result._repr_html_() and "<img" not in result._repr_html_()
