"""Model selection for tables: `select_model(df, target)`."""

from importlib import import_module
from typing import Any

from automl_core.persistence.legacy.module_paths import install_finder

install_finder()

# Names load on first use, so that `import automl_core` and `automl --help` do not wait for scikit-learn.
# Editors read __init__.pyi, which docs/generate.py writes.
_HOMES = {
    "AutoMLClassifier": "estimators",
    "AutoMLError": "errors",
    "AutoMLRegressor": "estimators",
    "Selection": "result.selection",
    "bias_variance": "decompose",
    "bootstrap": "analysis.bootstrap",
    "load_result": "run.reopen",
    "load_model": "persistence.store",
    "select_model": "run.select",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("automl-core")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
