"""The command's arguments. The flags for options come from the one schema."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from automl_core.errors import redact_credentials
from automl_core.files.plain_yaml import parse_yaml
from automl_core.files.recipe import Source, shipped_recipes
from automl_core.options import Options, Section

RUN_OPTIONS = [name for name in Options.model_fields if name != "plugins"]
FILE_OPTIONS = [name for name in Source.model_fields if name != "path"]
COLUMN_LISTS = ("time", "ignore", "keep")
PLUGIN_LISTS = ("families", "features")
SWITCHES = ("time", "tracking", "progress", "allow_pickle")
AS_TYPED = (*COLUMN_LISTS, "groups", "weights", "positive", "decimal", "run_dir", "separator", "encoding", "sheet")
OUT_TABLE = "a .csv, .tsv or .parquet file, in place of stdout"
OTHER_TARGET = "by default the column that the model was trained on"

# Written out, since asking the registry takes seconds. A test holds them to it.
METRICS = {
    "classification": (
        "log_loss, accuracy, balanced_accuracy, roc_auc, average_precision, f1, precision, recall, brier, mcc, cost"
    ),
    "regression": "rmse, mse, mae, rmsle, r2, mape, poisson, gamma, tweedie, quantile",
}
DEFAULT_FAMILIES = "kernel, lightgbm, linear, mlp, tree"
METRICS_BY_TASK = " ".join(f"Metrics for {task}: {names}." for task, names in METRICS.items())
HELP = {
    "metric": "A name, or a mapping such as '{name: quantile, level: 0.9}'. The first for each task is its default. "
    + METRICS_BY_TASK,
    "families": f"Names, or a mapping of labels to parameters. By default {DEFAULT_FAMILIES}. See: automl plugins.",
}


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="automl",
        description="Select a model for a table, and put it to work.",
        epilog=f"{METRICS_BY_TASK} Default families: {DEFAULT_FAMILIES}. "
        "Results go to stdout and progress to stderr. Exit codes: 0 done, 1 failed, 2 bad input, 130 interrupted.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, example: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}. Example: {example}")

    select = command("select", "select a model for a file", "automl select houses.csv --target price --out model")
    select.add_argument("data", metavar="FILE", help="a CSV, TSV, Parquet or Excel file")
    select.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    _add_search(select)

    run = command("run", "run a recipe", "automl run demo")
    run.add_argument("recipe", metavar="RECIPE", help=f"a YAML file, or one of: {', '.join(shipped_recipes())}")
    run.add_argument("--data", metavar="FILE", help="a table to use in place of the recipe's")
    _add_search(run)

    predict = command("predict", "predict with a saved model", "automl predict model new.csv > predictions.csv")
    _add_model_and_rows(predict, "the rows; predictions keep their order")
    predict.add_argument("--out", type=Path, metavar="FILE", help=OUT_TABLE)
    predict.add_argument("--id", action="append", default=[], metavar="COLUMN", help="copy this column; repeatable")
    predict.add_argument("--interval", type=float, metavar="LEVEL", help="add low and high, at a level such as 0.9")
    predict.add_argument("--explain", type=int, metavar="COUNT", help="add each row's strongest reasons")

    evaluate = command("evaluate", "score a saved model on new rows", "automl evaluate model test.csv --by region")
    _add_model_and_rows(evaluate, "rows with their target, which the model has not seen")
    evaluate.add_argument(
        "--metric", dest="metrics", action="extend", nargs="+", metavar="NAME", help="by default all that suit the task"
    )
    evaluate.add_argument("--by", metavar="COLUMN", help="score the rows of each of its values apart")
    evaluate.add_argument("--against", metavar="MODEL", help="add the difference from another model's scores")
    evaluate.add_argument("--target", metavar="COLUMN", help=OTHER_TARGET)
    evaluate.add_argument("--out", type=Path, metavar="FILE", help=OUT_TABLE)

    refit = command("refit", "fit a saved model on fresh rows, with no search", "automl refit model new.csv --out new")
    _add_model_and_rows(refit, "all the rows to learn from, with their target")
    refit.add_argument("--target", metavar="COLUMN", help=OTHER_TARGET)
    refit.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the refitted model")

    plugins = command("plugins", "list what is installed, or show a family's space", "automl plugins lightgbm")
    plugins.add_argument("family", nargs="?", metavar="FAMILY")
    command("schema", "print the JSON Schema of recipes", "automl schema > recipe.schema.json")
    return parser


def given(args: argparse.Namespace, names: list[str]) -> dict[str, Any]:
    """The values of those of the named options that were typed."""
    return {name: _value(name, typed) for name in names if (typed := getattr(args, name, None)) is not None}


def _value(name: str, typed: Any) -> Any:
    if name == "time" and [word.lower() for word in typed] == ["false"]:
        return False
    if name in AS_TYPED:
        return typed
    if name in PLUGIN_LISTS:
        is_whole = len(typed) == 1 and typed[0].startswith(("{", "["))
        typed = typed[0] if is_whole else f"[{', '.join(typed)}]"
    return parse_yaml(typed, flag(name))


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _add_search(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the model, leaderboard, report and recipe")
    _add_options(parser, "options (a list or mapping is written as in YAML)", Options, RUN_OPTIONS)
    _add_options(parser, "reading the file", Source, FILE_OPTIONS)


def _add_model_and_rows(parser: argparse.ArgumentParser, rows: str) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder from --out or result.save")
    parser.add_argument("data", metavar="FILE", help=rows)
    _add_options(parser, "reading the file", Source, FILE_OPTIONS)
    _add_options(parser, "reading its cells", Options, ["decimal", "dayfirst"])
    _add_options(parser, "loading models", Options, ["allow_pickle"])


def _add_options(parser: argparse.ArgumentParser, title: str, schema: type[Section], names: Iterable[str]) -> None:
    group = parser.add_argument_group(title)
    for name in names:
        text = HELP.get(name, schema.model_fields[name].description)
        if name in COLUMN_LISTS + PLUGIN_LISTS:
            group.add_argument(flag(name), help=text, metavar="NAME", action="extend", nargs="+")
        else:
            group.add_argument(flag(name), help=text, metavar="VALUE")
        if name in SWITCHES:
            off = ["false"] if name in COLUMN_LISTS else "false"
            group.add_argument(
                flag(f"no_{name}"), dest=name, action="store_const", const=off, help=f"{flag(name)} false"
            )


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redact_credentials(message))


class _Version(argparse.Action):
    """Argparse's own action wants the version at once, and looking it up would slow every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from automl_core import __version__

        print(f"automl-core {__version__}")
        parser.exit()
