"""Recipes: the options, the table and the target, as YAML."""

from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field, field_validator

from automl_core.errors import AutoMLError, unknown
from automl_core.files.plain_yaml import parse_yaml
from automl_core.options import Options, Section

FORMAT = 1
BUILT_IN = "sklearn:"
MAX_BYTES = 1_000_000  # a larger file is surely a table, given by mistake


class Source(Section):
    """Where a table is, and how to read it."""

    path: str = Field(description=f"A CSV, TSV, Parquet or Excel file, or {BUILT_IN}NAME for a bundled table.")
    separator: str | None = Field(None, description="The character between the fields of a text file.")
    encoding: str = Field("utf-8", description="The encoding of a text file, such as cp1252 or utf-16.")
    skip: int | None = Field(None, ge=0, description="The number of lines above the header.")
    sheet: str | None = Field(None, description="The sheet of an Excel file.")

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator == "\\t" else separator  # a tab is hard to type
        if separator is not None and len(separator) != 1:
            raise AutoMLError(f"{separator!r} is not one character. Give one, such as ';', or \\t for a tab.")
        return separator

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError, ValueError:
            raise AutoMLError(f"{encoding!r} is not a text encoding. Give one such as cp1252 or utf-16.") from None
        return encoding

    def at(self, path: str | Path) -> Source:
        """The same way of reading, for another path."""
        return self.model_copy(update={"path": str(path)})


def _as_source(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Recipe(Options):
    """A run as plain data: the options, the table and the target."""

    version: int = Field(FORMAT, ge=1, description="The recipe's format.")
    data: Annotated[Source | None, BeforeValidator(_as_source, json_schema_input_type=Source | str | None)] = Field(
        None, description="The table: a path from the recipe's folder, or a mapping with `path` and how to read it."
    )
    target: str | int = Field(description="The column to predict.")

    @field_validator("plugins")
    @classmethod
    def _no_code(cls, plugins: list[Any]) -> list[Any]:
        if plugins:
            raise AutoMLError("a recipe loads no code. Install the plugin's package, and use what it adds by name.")
        return plugins

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set if name in Options.model_fields}


def shipped_recipes() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folders = (package.parent / "recipes", package / "recipes")  # a checkout, a wheel
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def load_recipe(name: str) -> Recipe:
    """Read a recipe file, or a shipped recipe by name. Its paths count from its own folder."""
    path = Path(name) if Path(name).is_file() else shipped_recipes().get(name)
    if path is None:
        raise unknown("recipe file or shipped recipe", name, shipped_recipes())
    if path.stat().st_size > MAX_BYTES:
        raise AutoMLError(f"{path} is over {MAX_BYTES:,} bytes, too large for a recipe. Is it the table instead?")
    given = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(given, dict):
        raise AutoMLError(f"{path} is no recipe. A recipe is a mapping, with lines such as `target: price`.")
    if isinstance(given.get("version"), int) and given["version"] > FORMAT:
        raise AutoMLError(f"{path} has version {given['version']}; this release reads {FORMAT}. Upgrade automl-core.")
    return _anchored(Recipe.parse(given), path.parent)


def _anchored(recipe: Recipe, folder: Path) -> Recipe:
    paths: dict[str, Any] = {}
    if recipe.run_dir:
        paths["run_dir"] = folder / recipe.run_dir.expanduser()
    if recipe.data and not recipe.data.path.startswith(BUILT_IN):
        paths["data"] = recipe.data.at(folder / Path(recipe.data.path).expanduser())
    return recipe.model_copy(update=paths)


def recipe_text(options: Options, target: Any, data: Source | None = None) -> str:
    """A recipe that repeats a run. Python objects among the options are described, and cannot be run."""
    recipe: dict[str, Any] = {"version": FORMAT}
    if data:
        recipe["data"] = data.model_dump(exclude_defaults=True)
    recipe["target"] = target if type(target) is int else str(target)
    recipe |= options.given()
    recipe.pop("run_dir", None)  # to run the recipe is to search afresh
    return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True)
