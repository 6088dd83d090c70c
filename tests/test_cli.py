import io
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import BIN, select, table

from automl_core import Selection, load_model, load_result
from automl_core.api.registry import Registry
from automl_core.cli import arguments, main
from automl_core.cli.predict import Sample
from automl_core.files import reading
from automl_core.files.recipe import load_recipe, recipe_text
from automl_core.options import Options

QUICK = ["--families", "linear", "tree", "--max-trials", "2", "--no-tracking"]


def clean():
    days = pd.Timestamp("2023-01-05") + pd.to_timedelta(np.arange(150) * 7 % 90, "D")
    return table().round(3).assign(when=days, flag=np.arange(150) % 3 == 0, région=["north", "#2, east", "None"] * 50)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_select_then_predict_then_run_its_recipe(capsysbinary):
    frame = clean().assign(code=["007", "x7", "7"] * 50)
    frame.to_csv("train.csv", index=False)
    assert main(["select", "train.csv", "--target", "y", "--out", "out", *QUICK]) == 0
    printed = capsysbinary.readouterr()
    assert b"On new rows" in printed.out and b"automl: done" in printed.err
    assert {"model.json", "leaderboard.csv", "report.html", "recipe.yaml"} <= contents("out").keys()

    new = frame.drop(columns="y").query("code == '007'").iloc[::-1, ::-1]
    new.to_csv("new.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    assert main(["predict", "out", "new.csv"]) == 0
    predictions, expected = pd.read_csv(io.BytesIO(capsysbinary.readouterr().out)), load_model("out").predict_frame(new)
    pd.testing.assert_frame_equal(predictions, expected.reset_index(drop=True))
    assert main(["predict", "out", "new.csv", "--out", "p.parquet"]) == 0
    np.testing.assert_array_equal(pd.read_parquet("p.parquet").probability_yes, expected.probability_yes)

    np.testing.assert_allclose(load_result("out").leaderboard.score, pd.read_csv("out/leaderboard.csv").score)
    assert main(["run", "out/recipe.yaml", "--out", "again"]) == 0
    assert pd.read_csv("again/leaderboard.csv").score.equals(pd.read_csv("out/leaderboard.csv").score)


@pytest.mark.parametrize("name", ["logistic_vs_knn", "tree_depth", "forest_oob", "boosting_rate"])
def test_shipped_recipes_run_whole(name, capsys):
    assert main(["run", name, "--no-tracking"]) == 0
    counts = {"logistic_vs_knn": 3, "tree_depth": 30, "forest_oob": 10, "boosting_rate": 21}
    assert f"{counts[name]} candidates" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("target: y\nmetrik: f1", "Did you mean 'metric'"),
        ("data: t.csv", "target is missing"),
        ("target: y\nseed: 1\nseed: 2", "'seed' is repeated on line 3"),
        ("target: !!python/object/apply:os.getcwd []", "plain YAML"),
        ("target: y\nplugins: [os]", "loads no code"),
        ("target: y\nversion: 2", "Upgrade"),
        ("target: y\n\tseed: 1", "line 2"),
        ("- a", "is no recipe"),
        ("target: y\nfamilies: " + "[" * 500, "nested over"),
        ("a: &a [*a]", "aliases"),
        ("k0: &k0 [1]\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(9)), "aliases"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=range(12),
)
def test_a_bad_recipe_gets_a_plain_error(text, message, capsys):
    Path("recipe.yaml").write_text(text)
    assert main(["run", "recipe.yaml"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_as_windows_saves_it(encoding):
    Path("r.yaml").write_text("target: é\r\npositive: yes\r\nthreshold: 1e-1\r\ntracking: no\r\n", encoding=encoding)
    recipe = load_recipe("r.yaml")
    assert (recipe.target, recipe.positive, recipe.threshold, recipe.tracking) == ("é", "yes", 0.1, None)


def test_errors_have_no_traceback_and_help_imports_nothing_heavy():
    ran = subprocess.run([BIN / "automl", "predict", "nowhere", "x.csv"], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (2, "") and ran.stderr.startswith(
        "automl: error: nowhere holds no saved model"
    )
    code = "import sys, automl_core.cli; print(sorted({'pandas', 'sklearn', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_schema_lists_every_option(capsys):
    assert main(["schema"]) == 0
    assert set(json.loads(capsys.readouterr().out)["properties"]) == {
        *Options.model_fields,
        "version",
        "data",
        "target",
    }


def predicted(capsys, text):
    Path("new.csv").write_text(text)
    capsys.readouterr()
    assert main(["predict", "out", "new.csv"]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"prediction": str}).prediction.tolist()


def test_a_model_remembers_how_its_file_spelled_numbers(capsys):
    rows = [f"{n * 37:,};{n % 7},5;{n * 37 + n % 5}".replace(",", ".", n * 37 > 999) for n in range(100)]
    Path("t.csv").write_text("\n".join(["x;z;y", *rows]))
    assert main(["select", "t.csv", "--target", "y", "--out", "out", "--keep", "x", *QUICK]) == 0
    assert float(predicted(capsys, "x;z\n2.500;1\n")[0]) == pytest.approx(2500, rel=0.1)


@pytest.mark.parametrize("labels", [("True", "False"), ("1", "0"), ("+1", "-1")])
def test_labels_come_back_as_the_file_wrote_them(labels, capsys):
    frame = table().replace({"y": dict(zip(("yes", "no"), labels, strict=True))})
    frame.assign(y=frame.y.mask(frame.index == 4)).to_csv("t.csv", index=False)
    assert main(["select", "t.csv", "--target", "y", "--out", "out", *QUICK]) == 0
    assert predicted(capsys, "a,b,c,d\n4,0,0,0\n-4,0,0,0\n") == list(labels)


def test_a_users_pipeline_gets_a_files_columns_in_their_training_dtypes(capsys):
    frame = table("regression").assign(flag=lambda f: f.a > 0, size=pd.Categorical([1, 2, 3] * 50), day="2024-01-31")
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["flag", "size", "day"]))
    result = select(frame, families=[make_pipeline(encoder, Ridge())])
    result.save("out")
    np.testing.assert_allclose(np.array(predicted(capsys, frame.to_csv()), float), result.model.predict(frame))


def test_the_recipe_that_is_run_is_not_overwritten_and_its_no_means_false(capsys):
    text = "# mine\ndata: sklearn:wine\ntarget: target\ntracking: off\nfamilies: {linear: {tune: no}}\n"
    Path("recipe.yaml").write_text(text)
    assert main(["run", "recipe.yaml", "--out", "."]) == 0
    assert Path("recipe.yaml").read_text() == text and "1 candidate" in capsys.readouterr().out
    assert main(["run", "recipe.yaml", "--time_budget", "1"]) == 2
    assert "Did you mean '--time-budget'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        (["--no-time"], {"time": False}),
        (["--time", "False"], {"time": False}),
        (["--time", "year", "010"], {"time": ["year", "010"]}),
        (["--metric", "{name: quantile, level: 0.9}"], {"metric": {"name": "quantile", "level": 0.9}}),
        (["--monotone", "{a: 1, b c: -1}"], {"monotone": {"a": 1, "b c": -1}}),
        (["--features", "{name: x, size: 2}", "z"], {"features": [{"name": "x", "size": 2}, "z"]}),
        (["--families", "{tree: {max_depth: [2, 3]}}"], {"families": {"tree": {"max_depth": [2, 3]}}}),
    ],
)
def test_flags_give_the_options_of_python(typed, options):
    args = arguments.make_parser().parse_args(["select", "t.csv", "--target", "y", *typed])
    assert arguments.given(args, arguments.RUN_OPTIONS) == options


@pytest.mark.parametrize(("text", "time"), [("false", False), ("'false'", ["false"]), ("no", ["no"])])
def test_in_a_recipe_only_false_turns_time_off(text, time):
    Path("r.yaml").write_text(f"target: y\ntime: {text}\nmonotone: {{on: 1}}")
    recipe = load_recipe("r.yaml")
    assert (recipe.time, recipe.monotone) == (time, {"on": 1})


def test_help_lists_what_the_registry_holds():
    own = [plugin for plugin in Registry().entries if plugin.package == "automl-core"]
    for task, kind in {"classification": "binary", "regression": "regression"}.items():
        assert set(arguments.METRICS[task].split(", ")) == {
            p.item.name for p in own if p.kind == "metric" and kind in p.item.tasks
        }
    defaults = {p.item.name for p in own if p.kind == "family" and p.item.share > 0}
    assert set(arguments.DEFAULT_FAMILIES.split(", ")) == defaults


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"automl-core {version('automl-core')}\n"


def select_into(out, *flags):
    table("regression").to_csv("t.csv", index=False)
    return main(["select", "t.csv", "--target", "y", "--out", out, *QUICK, *flags])


@pytest.fixture
def plain_report(monkeypatch):
    """Drawing the real one takes seconds."""
    monkeypatch.setattr(Selection, "html", property(lambda result: f"<p>{result.estimate}</p>"))


@pytest.mark.parametrize("name", ["report.html", "leaderboard.csv", "recipe.yaml", "model.json"])
def test_a_users_file_in_out_is_refused_before_the_search(name, capsys):
    Path("out").mkdir()
    Path("out", name).write_text('{"mine": 1}')
    assert select_into("out") == 2
    printed = capsys.readouterr()
    assert name in printed.err and not printed.out
    assert contents("out") == {name: b'{"mine": 1}'}


def test_a_rerun_replaces_our_output_until_the_user_edits_it(plain_report):
    Path("model.pkl").write_text("mine")
    assert select_into(".") == 0
    first = contents(".")
    assert select_into(".", "--metric", "mae") == 0
    assert contents(".")["report.html"] != first["report.html"] and len(contents(".")) == len(first)
    assert Path("model.pkl").read_text() == "mine"
    Path("recipe.yaml").write_text(Path("recipe.yaml").read_text() + "seed: 3\n")
    assert select_into(".") == 2


def test_ctrl_c_saves_a_first_model_and_never_replaces_one(monkeypatch):
    def press_ctrl_c(result):
        raise KeyboardInterrupt

    monkeypatch.setattr(Selection, "html", property(press_ctrl_c))
    assert select_into("out") == 130
    first = contents("out")
    assert load_model("out").columns_ == list("abcd")
    assert select_into("out", "--ignore", "a") == 130
    assert contents("out") == first


def test_a_report_that_fails_leaves_the_new_model_and_no_old_report(plain_report, monkeypatch):
    assert select_into("out") == 0
    monkeypatch.setattr(Selection, "html", property(lambda result: 1 / 0))
    assert select_into("out", "--ignore", "a") == 1
    assert load_model("out").columns_ == list("bcd") and "report.html" not in contents("out")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return str(select(table("regression"), families=["linear"], max_trials=1).save(tmp_path_factory.mktemp("model")))


@pytest.fixture
def new(monkeypatch):
    """Rows that take three chunks."""
    monkeypatch.setattr(reading, "CHUNK_CELLS", 1)
    monkeypatch.setattr(reading, "FEWEST_CHUNK_ROWS", 40)
    frame = table("regression", 100, seed=1).assign(code=[None] * 50 + ["007", "1e3", "NA", " 1.50", "=A1"] * 10)
    frame.to_csv("new.csv", index=False)
    return frame


@pytest.mark.parametrize("out", ["p.csv", "p.tsv", "p.parquet"])
def test_chunks_give_the_whole_frames_predictions_with_ids_as_typed(saved, new, out):
    assert main(["predict", saved, "new.csv", "--id", "code", "--id", "a", "--interval", "0.8", "--out", out]) == 0
    if out == "p.parquet":
        found, formula = pd.read_parquet(out), "=A1"
    else:
        found, formula = pd.read_csv(out, sep="," if out == "p.csv" else "\t", dtype=str, na_filter=False), "'=A1"
    assert list(found) == ["code", "a", "prediction", "low", "high"]
    assert found.code.fillna("").tolist() == new.code.fillna("").replace("=A1", formula).tolist()
    model = load_model(saved)
    np.testing.assert_allclose(found.prediction.astype(float), model.predict(new))
    np.testing.assert_allclose(found[["low", "high"]].astype(float), model.predict_interval(new, 0.8))


def test_an_id_in_a_workbook_stays_whole_beside_a_gap(saved, capsys):
    table(rows=3).assign(id=[7, None, 9]).to_excel("new.xlsx", index=False)
    assert main(["predict", saved, "new.xlsx", "--id", "id"]) == 0
    assert [line.split(",")[0] for line in capsys.readouterr().out.splitlines()] == ["id", "7", "", "9"]


def test_a_bad_last_row_leaves_no_output(saved, new, capsys):
    Path("new.csv").write_text(Path("new.csv").read_text() + "1,2\n")
    Path("p.csv").write_text("earlier")
    before = contents(".")
    assert main(["predict", saved, "new.csv", "--out", "p.csv"]) == 2
    assert main(["predict", saved, "new.csv"]) == 2
    printed = capsys.readouterr()
    assert "Line 102" in printed.err and not printed.out and contents(".") == before


def test_a_row_of_gaps_is_predicted_in_its_place(saved, capsys):
    Path("new.csv").write_text("a,b,c,d\n,,,\n2,0,0,0\n-2,0,0,0\n")
    assert main(["predict", saved, "new.csv"]) == 0
    printed = capsys.readouterr()
    np.testing.assert_allclose(pd.read_csv(io.StringIO(printed.out)).prediction, [20, 24, 16], atol=1)
    assert "1 rows are empty" in printed.err


def test_a_sample_of_a_stream_is_bounded_and_even():
    sample = Sample(1000)
    for start in range(0, 50_000, 700):
        sample.add(pd.DataFrame({"row": range(start, min(start + 700, 50_000))}))
    assert sample.rows.row.nunique() == 1000
    np.testing.assert_allclose(np.histogram(sample.rows.row, 5, (0, 50_000))[0], 200, atol=45)


def test_reasons_are_each_rows_largest_effects(saved, new):
    assert main(["predict", saved, "new.csv", "--explain", "2", "--out", "p.csv"]) == 0
    found, effects = pd.read_csv("p.csv"), load_model(saved).explain(new).drop(columns="base")
    for row in (0, 50, 99):
        first, second = effects.iloc[row].abs().nlargest(2).index
        assert found.iloc[row, 1:].tolist() == [
            first,
            pytest.approx(effects[first][row]),
            second,
            pytest.approx(effects[second][row]),
        ]


def test_predict_names_the_columns_that_drifted(saved, new, capsys):
    assert main(["predict", saved, "new.csv"]) == 0
    assert not capsys.readouterr().err
    new.assign(b=new.b * 100).to_csv("new.csv", index=False)
    assert main(["predict", saved, "new.csv"]) == 0
    assert "drifted from the training rows: 'b'." in capsys.readouterr().err


def test_a_tuple_in_a_recipe_comes_back_fixed():
    options = Options.parse({"families": {"net": {"sizes": (8, 4), "alpha": [0.1, 1]}}})
    Path("r.yaml").write_text(recipe_text(options, "y"))
    assert Options.parse(load_recipe("r.yaml").options()).given() == options.given()
    assert load_recipe("r.yaml").families == {"net": {"sizes": {"fixed": [8, 4]}, "alpha": [0.1, 1]}}


def test_evaluate_gives_scikit_learns_scores_by_group_and_against_a_refit(saved, capsys):
    fresh = table("regression", seed=2).assign(y=lambda frame: frame.y + 5, shop=["north", "south"] * 75)
    fresh[:100].to_csv("fresh.csv", index=False, sep=";", decimal=",")
    fresh[100:].to_csv("test.csv", index=False, sep=";", decimal=",")
    assert main(["refit", saved, "fresh.csv", "--out", "refitted"]) == 0
    old, refitted = load_model(saved), load_model("refitted")
    expected = clone(old).fit(fresh[:100].drop(columns="y"), fresh.y[:100])
    np.testing.assert_allclose(refitted.predict(fresh), expected.predict(fresh))

    flags = ["--by", "shop", "--against", saved, "--metric", "mae", "--out", "scores.csv"]
    assert main(["evaluate", "refitted", "test.csv", *flags]) == 0
    scores = pd.read_csv("scores.csv").set_index("shop")
    for shop, rows in fresh[100:].groupby("shop"):
        now, before = (mean_absolute_error(rows.y, model.predict(rows)) for model in (refitted, old))
        assert scores.loc[shop, ["value", "difference"]].tolist() == pytest.approx([now, now - before])


@pytest.mark.parametrize("labels", [(True, False), (1, 0), ("+1", "-1"), ("1", "0")])
def test_a_files_labels_are_the_models_classes(labels, capsys):
    frame = table().assign(y=lambda frame: np.where(frame.y == "yes", *labels))
    model = load_model(select(frame, families=["linear"], max_trials=1).save("model"))
    frame.to_csv("t.csv", index=False)
    assert main(["refit", "model", "t.csv", "--out", "refitted"]) == 0
    assert list(map(repr, load_model("refitted").classes_.tolist())) == list(map(repr, model.classes_.tolist()))
    assert main(["evaluate", "model", "t.csv", "--metric", "accuracy"]) == 0
    name, value, *_ = capsys.readouterr().out.splitlines()[-1].split()
    assert (name, float(value)) == ("accuracy", pytest.approx((model.predict(frame) == frame.y).mean(), abs=1e-3))


def test_refit_takes_a_target_of_another_name(saved):
    fresh = table("regression", seed=2)
    fresh.rename(columns={"y": "price"}).to_csv("fresh.csv", index=False)
    assert main(["refit", saved, "fresh.csv", "--target", "price", "--out", "refitted"]) == 0
    expected = clone(load_model(saved)).fit(fresh.drop(columns="y"), fresh.y)
    np.testing.assert_allclose(load_model("refitted").predict(fresh), expected.predict(fresh))


def test_a_refit_leaves_a_runs_folder_whole_and_refuses_a_third_class(capsys):
    frame = table()
    frame.to_csv("t.csv", index=False)
    flags = ["--target", "y", "--families", "linear", "--max-trials", "1", "--no-tracking"]
    assert main(["select", "t.csv", *flags, "--out", "run"]) == 0
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    assert main(["refit", "run", "t.csv", "--out", "run"]) == 2
    assert "holds a run's result" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in Path("run").iterdir()}

    frame.assign(y=frame.y.where(frame.index > 30, "maybe")).to_csv("three.csv", index=False)
    assert main(["refit", "run", "three.csv", "--out", "other"]) == 2
    assert "two classes" in capsys.readouterr().err


def test_select_reports_lines_and_keeps_pandas_index(capsys):
    frame = table("regression").assign(note=["two\nlines"] + ["one"] * 149)
    frame.loc[3] = None
    frame.loc[5, "y"] = None
    Path("t.csv").write_text("Title\n\n" + frame.to_csv(index=False))
    assert main(["select", "t.csv", "--target", "y", "--out", "out", *QUICK]) == 0
    truth = load_result("out").predictions().truth.sort_index()
    pd.testing.assert_series_equal(truth, pd.read_csv("t.csv", skiprows=2).y.dropna(), check_names=False)

    frame.loc[10, "y"] = np.inf
    Path("t.csv").write_text("Title\n\n" + frame.to_csv(index=False))
    assert main(["select", "t.csv", "--target", "y", *QUICK]) == 2
    assert "in line 15," in capsys.readouterr().err
