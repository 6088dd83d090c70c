"""The `automl` command: from arguments to a command, and from errors to exit codes."""

import argparse
import gc
import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from automl_core.cli.arguments import FILE_OPTIONS, RUN_OPTIONS, flag, given, make_parser
from automl_core.errors import AutoMLError, describe, redact_credentials, unknown
from automl_core.files.plain_yaml import parse_yaml
from automl_core.files.recipe import Recipe, Source, load_recipe
from automl_core.options import Options, make_foreign_option_error

DONE = 0
FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130  # as a shell reports Ctrl-C


def main(argv: list[str] | None = None) -> int:
    args, others = make_parser().parse_known_args(argv)
    try:
        if others:
            name = others[0].partition("=")[0]
            is_search_flag = name.startswith("--") and args.command in ("select", "run")
            foreign = is_search_flag and make_foreign_option_error(name[2:].replace("-", "_"))
            raise foreign or unknown("argument", name, map(flag, vars(args)))
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"automl: warning: {message}", file=sys.stderr)
            COMMANDS[args.command](args)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (AutoMLError, OSError) as error:
        print(f"automl: error: {redact_credentials(str(error))}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, AutoMLError) else FAILED
    except Exception as error:  # from an estimator or a plugin
        print(f"automl: error: {describe(error)}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("automl: interrupted", file=sys.stderr)
        return INTERRUPTED
    gc.freeze()  # or the collector would search all of MLflow's objects at exit, which takes seconds
    return DONE


def _source(args: argparse.Namespace, in_recipe: Source | None = None) -> Source:
    if in_recipe is None and not args.data:
        raise AutoMLError("No table is named. Add `data: FILE` to the recipe, or pass --data FILE.")
    settings = in_recipe.model_dump() if in_recipe else {}
    if args.data:
        settings["path"] = args.data
    return Source.parse(settings | given(args, FILE_OPTIONS))


def _options(args: argparse.Namespace) -> Options:
    return Options.parse(given(args, RUN_OPTIONS))


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Modules make no garbage, yet the collector would search them again and again, and at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


# Each command imports what it needs, so that --help and a small prediction stay quick.


def _select(args: argparse.Namespace) -> None:
    _search(_source(args), args.target, given(args, RUN_OPTIONS), args)


def _run(args: argparse.Namespace) -> None:
    recipe = load_recipe(args.recipe)
    _search(_source(args, recipe.data), recipe.target, recipe.options() | given(args, RUN_OPTIONS), args)


def _search(source: Source, target: Any, options: dict[str, Any], args: argparse.Namespace) -> None:
    from automl_core.execution.local import start_workers

    called = time.perf_counter()
    start_workers(Options.parse(options))
    with _quick_imports():
        from automl_core.cli.select import select

    select(source, target, options, args.out, getattr(args, "recipe", None), time.perf_counter() - called)


def _predict(args: argparse.Namespace) -> None:
    with _quick_imports():
        from automl_core.cli.predict import Extras, predict

    predict(args.model, _source(args), _options(args), Extras(args.id, args.interval, args.explain), args.out)


def _evaluate(args: argparse.Namespace) -> None:
    from automl_core.cli.labelled import Scoring, evaluate

    metrics = args.metrics and [parse_yaml(metric, "--metric") for metric in args.metrics]
    scoring = Scoring(metrics, args.by, args.against, args.target)
    evaluate(args.model, _source(args), _options(args), scoring, args.out)


def _refit(args: argparse.Namespace) -> None:
    from automl_core.cli.labelled import refit

    refit(args.model, _source(args), _options(args), args.target, args.out)


def _plugins(args: argparse.Namespace) -> None:
    from automl_core.cli.plugins import show_family, show_plugins

    if args.family:
        show_family(args.family)
    else:
        show_plugins()


def _schema(args: argparse.Namespace) -> None:
    print(json.dumps(Recipe.model_json_schema(), indent=2))


COMMANDS = {
    "select": _select,
    "run": _run,
    "predict": _predict,
    "evaluate": _evaluate,
    "refit": _refit,
    "plugins": _plugins,
    "schema": _schema,
}
