"""From the user's table and options to a checked `Table`, with what the plugins add to it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from automl_core.api import Features
from automl_core.api.registry import Registry, check_settings
from automl_core.errors import AutoMLError, describe
from automl_core.evaluation.metrics import implied_task
from automl_core.options import Options
from automl_core.table.fingerprint import matches_fingerprint
from automl_core.table.names import select_columns
from automl_core.table.prepare import Table, prepare


def read(data: Any, target: Any, options: Options, registry: Registry) -> Table:
    features = _transformers(options.features, registry)
    return prepare(data, target, options, implied_task(options.metric, registry), features=features)


def is_same_table(frame: pd.DataFrame, target: Any, options: Options, stored_fingerprint: str) -> bool:
    return matches_fingerprint(select_columns(frame, target, options), stored_fingerprint)


def _transformers(option: Any, registry: Registry) -> dict[str, Any]:
    """Reads the `features` option. A block that is asked for twice, with other settings, is numbered."""
    transformers: dict[str, Any] = {}
    for spec in [] if option is None else option if isinstance(option, list | tuple) else [option]:
        block, settings = _block(spec, registry)
        check_settings(f"features {block.name!r}", settings, block.build)
        name = f"{block.name} {len(transformers) + 1}" if block.name in transformers else block.name
        try:
            transformers[name] = block.build(**settings)
        except Exception as error:
            raise AutoMLError(f"The features {block.name!r} cannot be built: {describe(error)}") from error
    return transformers


def _block(spec: Any, registry: Registry) -> tuple[Features, dict[str, Any]]:
    if isinstance(spec, Features):
        return spec, {}
    settings = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    if not isinstance(settings.get("name"), str):
        raise AutoMLError(f"features holds {spec!r}. Give a name, a mapping with `name` and settings, or a Features.")
    return registry.get("features", settings.pop("name")), settings
