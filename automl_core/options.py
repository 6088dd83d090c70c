"""The one schema of options, for Python, recipes and the command line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from automl_core.errors import AutoMLError, redact_credentials, unknown
from automl_core.option_hints import OPTION_HINTS

DEFAULT_BUDGET = 60.0
ADDRESS_OPTIONS = ("tracking", "executor")  # their values may hold credentials
Kind = Literal["number", "boolean", "category", "date", "duration", "text", "tags", "vector"]


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


def _as_time(value: Any) -> Any:
    return False if value is False else _as_list(value)


@dataclass(frozen=True)
class Accepts:
    """What a caller may pass for an option, where that is more than the type that it is turned into."""

    source: str


def _objects(description: str, *in_a_recipe: str, repr: bool = True) -> Any:
    """An option that takes objects in Python, and values of these JSON types in a recipe."""
    return Field(None, description=description, repr=repr, json_schema_extra={"type": [*in_a_recipe, "null"]})


ColumnName = Annotated[Any, Accepts("Hashable | None")]
Names = Annotated[
    list[Any],
    BeforeValidator(_as_list, json_schema_input_type=list[str | int] | str | None),
    Accepts("Hashable | Sequence[Hashable] | None"),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, Mapping) else ():
            if key not in known:
                raise (issubclass(cls, Options) and make_foreign_option_error(key)) or unknown("option", key, known)
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            message = "\n".join(_explain(problem) for problem in error.errors())
        raise AutoMLError(message)  # outside the handler, since the ValidationError holds the raw input


def make_foreign_option_error(name: Any) -> AutoMLError | None:
    """None unless `name` is another library's option."""
    return AutoMLError(f"Unknown option {name!r}. Use {OPTION_HINTS[name]}.") if name in OPTION_HINTS else None


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "value_error":
        return f"{key + ': ' if key else ''}{problem['ctx']['error']}"
    if problem["type"] == "missing":
        return f"{key} is missing. Add it."
    if key.startswith(ADDRESS_OPTIONS):
        return f"{key} is not valid: it is a {type(problem['input']).__name__}. {problem['msg']}."
    return f"{key}={redact_credentials(repr(problem['input'])):.80} is not valid. {problem['msg']}."


class Tracking(Section):
    uri: Annotated[str, BeforeValidator(str)] | None = Field(
        None, description="The MLflow store or server.", repr=False
    )
    experiment: str | None = Field(None, description="The experiment's name; it is made if need be.")
    run_name: str | None = Field(None, description="The parent run's name.")
    tags: dict[str, Any] = Field({}, description="Tags for the parent run.")
    log_model: bool = Field(True, description="Whether the model is logged.")
    register_as: str | None = Field(
        None, alias="register", pattern="^[^/:]+$", description="A name to register the model under."
    )

    @model_validator(mode="after")
    def _registers_a_logged_model(self) -> Self:
        if self.register_as and not self.log_model:
            raise AutoMLError("register needs a logged model. Remove log_model=False.")
        return self


def _as_tracking(value: Any) -> Any:
    if isinstance(value, Mapping | Tracking | None):
        return value
    if isinstance(value, str) and (re.search("[:/]", value) or value.startswith("databricks")):
        return {"uri": value}
    try:
        return {} if TypeAdapter(bool).validate_python(value) else None
    except ValidationError:
        raise AutoMLError(
            f"this {type(value).__name__} is not valid. Give true, false, a store's address, or a mapping of settings."
        ) from None


class Options(Section):
    task: Literal["classification", "regression"] | None = Field(None, description="Inferred if not given.")
    metric: Annotated[Any, Accepts("str | Mapping[str, Any] | tuple[Any, ...] | Metric | None")] = _objects(
        "A name, a mapping with `name` and settings, or (function, direction). By default log_loss or rmse.",
        "string",
        "object",
    )
    positive: Annotated[Any, Accepts("Hashable | None")] = Field(
        None, description="The class that F1 and the threshold are about. By default the rarer."
    )
    threshold: float | None = Field(None, gt=0, lt=1, description="A fixed threshold. Tuned for label metrics.")
    families: Annotated[Any, Accepts("str | Sequence[Any] | Mapping[str, Any] | BaseEstimator | None")] = _objects(
        "A list of names, or a mapping of labels to parameters. By default those that earn their time.",
        "string",
        "array",
        "object",
    )
    resampling: Annotated[Any, Accepts("str | Mapping[str, Any] | Sequence[Any] | Splitter | Resampling | None")] = (
        _objects(
            "A name, a mapping with `name` and settings, a splitter, or (train, test) pairs. By default by the size "
            "of the table and the budget.",
            "string",
            "object",
            "array",
        )
    )
    sampler: Annotated[Any, Accepts("str | Callable[..., BaseSampler] | None")] = _objects(
        "Optuna's sampler: tpe (default), random or qmc; or a callable that takes `seed`.", "string"
    )
    time_budget: float | None = Field(None, gt=0, description="Seconds in all. 60, or none if max_trials is given.")
    max_trials: int | None = Field(None, ge=1, description="The number of candidates, baseline aside.")
    trial_timeout: float | None = Field(None, gt=0, description="Seconds after which one fit is killed.")
    choose: Literal["blend", "best", "simplest"] = Field("blend", description="blend (default), best or simplest.")
    groups: ColumnName = Field(None, description="A column whose groups stay on one side of every split.")
    time: Annotated[
        list[Any] | Literal[False],
        BeforeValidator(_as_time, json_schema_input_type=list[str | int] | str | Literal[False] | None),
        Accepts("Hashable | Sequence[Hashable] | Literal[False] | None"),
    ] = Field([], description="The column, or columns, by which splits go forward in time; or false for none.")
    weights: ColumnName = Field(None, description="A column of row weights, for fitting and scoring.")
    ignore: Names = Field([], description="Columns to leave out.")
    keep: Names = Field([], description="Columns to use although they look like a leak or an id.")
    types: Annotated[dict[Any, Kind], Accepts("Mapping[Any, str]")] = Field(
        {}, description=f"Kinds by column: {', '.join(get_args(Kind))}."
    )
    monotone: Annotated[dict[Any, Literal[-1, 0, 1]], Accepts("Mapping[Any, int]")] = Field(
        {}, description="By column, 1 or -1: how the prediction, or the positive class, must move as it rises."
    )
    features: Annotated[Any, Accepts("str | Mapping[str, Any] | Features | Sequence[Any] | None")] = _objects(
        "Blocks of derived columns to add: names, or mappings with `name` and settings.", "string", "array", "object"
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where text leaves it open.")
    dayfirst: bool | None = Field(None, description="Whether 01/02/2024 is in February, where text leaves it open.")
    tracking: Annotated[
        Tracking | None,
        BeforeValidator(_as_tracking, json_schema_input_type=Tracking | bool | str | None),
        Accepts("bool | str | Mapping[str, Any]"),
    ] = Field(Tracking.parse({}), description="true, false, a store's address, or a mapping of MLflow settings.")
    run_dir: Annotated[Path | None, Accepts("str | Path | None")] = Field(
        None, description="A folder that keeps the run, so that the same call resumes it, or goes on with it."
    )
    allow_pickle: bool = Field(
        True, description="Whether stored pickles may be loaded, which runs their code. A run_dir's trials are pickles."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds the splits, the search and the models. 0 by default.")
    n_jobs: int | None = Field(None, ge=-1, description="Worker processes. By default all usable cores.")
    executor: Annotated[Any, Accepts("str | Client | None")] = _objects(
        "A Dask client, or a scheduler's address.", "string", repr=False
    )
    plugins: Annotated[Names, Accepts("Sequence[Any]")] = Field(
        [], description="Plugin objects that are not installed. Python only."
    )
    progress: bool = Field(True, description="Whether progress is shown on stderr.")

    @model_validator(mode="after")
    def _some_workers(self) -> Self:
        if self.n_jobs == 0:
            raise AutoMLError("n_jobs=0 leaves no worker. Give 1 or more, or -1 for all cores.")
        return self

    @property
    def time_columns(self) -> list[Any]:
        return self.time or []

    @property
    def budget(self) -> float | None:
        return self.time_budget or (None if self.max_trials else DEFAULT_BUDGET)

    def storable(self) -> dict[str, Any]:
        """The options that the user set, less a live client, a store's address, and credentials."""
        chosen = {name: getattr(self, name) for name in Options.model_fields if name in self.model_fields_set}
        if not isinstance(self.executor, str):
            chosen.pop("executor", None)
        if "tracking" in chosen:
            settings = self.tracking and self.tracking.model_dump(exclude_defaults=True, exclude={"uri"}, by_alias=True)
            chosen["tracking"] = settings or self.tracking is not None
        return chosen | {name: _redact_strings(chosen[name]) for name in ADDRESS_OPTIONS if name in chosen}

    def given(self) -> dict[str, Any]:
        """The options that the user set, as a recipe holds them."""
        chosen = self.storable()
        chosen.pop("plugins", None)
        if "families" in chosen:
            chosen["families"] = _marking_tuples(chosen["families"], is_parameter=False)
        return {name: _redact_strings(plain(value)) for name, value in chosen.items()}


def _redact_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redact_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_strings(item) for item in value]
    return redact_credentials(value) if isinstance(value, str) else value


def _marking_tuples(value: Any, is_parameter: bool) -> Any:
    """YAML has only lists, and a list of values is searched. So a parameter's tuple becomes {"fixed": [...]}."""
    if isinstance(value, Mapping):
        return {key: _marking_tuples(item, is_parameter=True) for key, item in value.items()}
    if isinstance(value, tuple) and is_parameter:
        return {"fixed": value}
    return [_marking_tuples(item, is_parameter) for item in value] if isinstance(value, list | tuple) else value


def accepted_type(name: str) -> str:
    """An option's type, as Python source."""
    field = Options.model_fields[name]
    declared = [item.source for item in field.metadata if isinstance(item, Accepts)]
    if declared:
        return declared[-1]
    source = re.sub(r"typing\.|<class '|'>", "", str(field.annotation))
    return re.sub(r"^Optional\[(.*)\]$", r"\1 | None", source)


def usual_value(name: str) -> Any:
    """An option's default, as a caller would write it."""
    return True if name == "tracking" else Options.model_fields[name].default


def plain(value: Any) -> Any:
    """A value as JSON and YAML can hold it. Objects become a description that is the same in every process.

    >>> plain({"sizes": (1, 2), "function": len})
    {'sizes': [1, 2], 'function': '<built-in function len>'}
    """
    if isinstance(value, Mapping):
        return {key if isinstance(key, str | int) else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "tolist") and not isinstance(value, type):
        return plain(value.tolist())
    if value is None or type(value) in (str, int, float, bool):
        return value
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(str(value).split()))
