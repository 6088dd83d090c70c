"""Rewrite the parts of the manual that come from the code. `make docs` runs this, and a test checks that it has."""

import inspect
import json
import re
import textwrap
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import automl_core
from automl_core import api, testing
from automl_core.api.registry import OWN_PACKAGE, Registry
from automl_core.files.recipe import Recipe, Source
from automl_core.model.predictor import Classifier, Model, Regressor
from automl_core.options import Options, Section, Tracking
from automl_core.run.signature import option_parameters

DOCS = Path(__file__).parent
EXAMPLE = DOCS.parent / "plugins" / "example"
# In the reference, these show no list of parameters: only the package makes the first kind, and the options
# have a page of their own.
NEVER_CALLED = {"AutoMLError", "Candidate", "Encoded", "Outcome", "RunInfo", "Schema", "Selection", "Task"}
WITH_OPTIONS = {
    "select_model": "select_model(df, target, **options)",
    "AutoMLClassifier": "AutoMLClassifier(**options)",
    "AutoMLRegressor": "AutoMLRegressor(**options)",
}
INTERNAL = {"announce", "forget_column", "reads_raw"}  # called by other modules of the package, and not by users
SCIKIT_LEARN = {"fit", "predict", "predict_proba"}
STUB = """\
# docs/generate.py writes this file from the schema of options.
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from distributed import Client
from optuna.samplers import BaseSampler
from sklearn.base import BaseEstimator

from automl_core.api import Features, Metric, Resampling
{imports}
__version__: str

class Splitter(Protocol):
    def split(self, X: Any, y: Any = ..., groups: Any = ...) -> Any: ...

def select_model(
    df: Any,
    target: Any,
    *,
{options}) -> Selection:
{docstring}
"""


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def keys(schema: type[Section]) -> str:
    rows = ([f"`{field.alias or name}`", field.description or ""] for name, field in schema.model_fields.items())
    return table(["key", "meaning"], rows)


def families() -> str:
    sections = []
    for family in (
        entry.item for entry in Registry().entries if (entry.kind, entry.package) == ("family", OWN_PACKAGE)
    ):
        abilities = {"in the default set": family.share, "works with `oob`": family.out_of_bag}
        abilities["closed-form `loo` for regression"] = family.leave_one_out
        notes = "".join(f"; {note}" for note, has in abilities.items() if has)
        space = table(
            ["parameter", "searched over"], ([f"`{name}`", text] for name, text in family.described_space().items())
        )
        sections.append(f"### {family.name}\n\n{family.description} View: `{family.view.name}`{notes}.\n\n{space}")
    return "\n\n".join(sections)


def metrics() -> str:
    rows = []
    for metric in (
        entry.item for entry in Registry().entries if (entry.kind, entry.package) == ("metric", OWN_PACKAGE)
    ):
        settings = inspect.signature(metric.with_settings).parameters if metric.with_settings else {}
        better = "lower" if metric.direction == "minimize" else "higher"
        rows.append(
            [f"`{metric.name}`", metric.needs, better, metric.description, ", ".join(f"`{s}`" for s in settings)]
        )
    return table(["metric", "reads", "better", "what it is, by default", "settings"], rows)


def summary(value: Any) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join((value.__doc__ or "").strip().split("\n\n")[0].split()).replace("|", r"\|")


def call(name: str, function: Any) -> str:
    """How it is called, without types. Defaults that are objects show as dots, since their text varies."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self":
            continue
        is_plain = parameter.default in (parameter.empty, None, ()) or isinstance(parameter.default, str | int | float)
        default = parameter.default if is_plain else ...
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return f"{name}{inspect.Signature(parameters)}".replace("=Ellipsis", "=...")


def link(text: str, value: Any) -> str:
    source = value.__module__.replace(".", "/")
    suffix = "/__init__.py" if (DOCS.parent / source).is_dir() else ".py"
    return f"[`{text}`](../{source}{suffix})"


def public_names(module: ModuleType) -> str:
    """Its classes and functions in a table, and then its constants."""
    rows = []
    constants = []
    for name in module.__all__:
        value = getattr(module, name)
        if not (inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))):
            constants.append(f"`{name}`")
            continue
        shown = name if name in NEVER_CALLED else WITH_OPTIONS.get(name) or call(name, value)
        rows.append([link(shown, value), summary(value)])
    listed = f"\n\nConstants and others: {', '.join(constants)}." if constants else ""
    return table(["name", "what it is"], rows) + listed


def members(owner: type) -> str:
    """Its own public methods and properties."""
    rows = []
    for name, member in vars(owner).items():
        is_property = isinstance(member, property | cached_property)
        if name.startswith("_") or name in INTERNAL or not (is_property or inspect.isfunction(member)):
            continue
        shown = name if is_property else call(name, member)
        rows.append([f"`{shown}`", summary(member) or ("As in scikit-learn." if name in SCIKIT_LEARN else "")])
    return table(["name", "what it gives"], rows)


def reference() -> dict[str, str]:
    parts = {module.__name__: public_names(module) for module in (automl_core, api, testing)}
    parts["Selection"] = members(automl_core.Selection)
    parts["Model"] = members(Model)
    parts["Classifier"] = members(Classifier)
    parts["Regressor"] = members(Regressor)
    return parts


def stub() -> str:
    """What editors read for the package: its public names, and each option of select_model with its type."""
    homes = automl_core._HOMES.items()
    imports = [f"from automl_core.{home} import {name} as {name}\n" for name, home in homes if name != "select_model"]
    options = [f"    {option.name}: {option.annotation} = ...,\n" for option in option_parameters()]
    docstring = textwrap.indent(f'"""{automl_core.select_model.__doc__}\n"""', "    ")
    return STUB.format(imports="".join(imports), options="".join(options), docstring=docstring)


def pages() -> dict[Path, str]:
    parts = {"options": keys(Options), "source": keys(Source), "tracking": keys(Tracking), "families": families()}
    parts["metrics"] = metrics()
    parts |= reference()
    for file in EXAMPLE.glob("*/*.py"):
        parts[file.relative_to(EXAMPLE).as_posix()] = f"```py\n{file.read_text()}```"
    marked = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    found = {path: marked.sub(lambda m: f"{m[1]}{parts[m[2]]}\n{m[3]}", path.read_text()) for path in DOCS.glob("*.md")}
    found[DOCS.parent / "automl_core" / "__init__.pyi"] = stub()
    return found | {DOCS / "recipe.schema.json": json.dumps(Recipe.model_json_schema(), indent=1) + "\n"}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
