"""The distributions that a saved model needs."""

import sys
from functools import cache
from importlib import metadata

OURS = "automl-core"
# What the code of a model imports. benchmarks/installs.sh predicts in an environment that has nothing else.
ALWAYS_NEEDED = (
    OURS,
    *("scikit-learn", "numpy", "scipy", "pandas", "pyarrow"),
    *("loky", "threadpoolctl"),  # for threads
    *("pluggy", "pydantic"),  # for automl_core.api, which the families import
)
# Finding every package's distribution takes long, and these are the ones that built-in models come from.
KNOWN_PACKAGES: dict[str, list[str]] = {
    **{name: [] for name in ("automl_core", "automl_plugins", "sklearn", "numpy", "scipy", "pandas", "__main__")},
    **{name: [name] for name in ("lightgbm", "catboost", "cloudpickle")},
    "xgboost": ["xgboost-cpu", "xgboost"],
}
_distributions = cache(metadata.packages_distributions)


@cache
def installed(distribution: str) -> str | None:
    """Its version, if it is installed."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def needed_for(packages: set[str]) -> dict[str, str]:
    """The installed version of each distribution that a model needs, if it uses these top-level packages."""
    names = list(ALWAYS_NEEDED)
    for package in sorted(packages - sys.stdlib_module_names):
        names += KNOWN_PACKAGES[package] if package in KNOWN_PACKAGES else _distributions().get(package, [])
    return {name: version for name in names if (version := installed(name))}


def how_to_install(libraries: dict[str, str], python: str | None) -> str:
    """The remedy for a model that was saved with these libraries, and does not load."""
    pins = " ".join(f"{name}=={saved}" for name, saved in libraries.items() if installed(name) != saved)
    if pins:
        return f"Install what it was saved with, on Python {python}: pip install {pins}"
    return "Install the module that it names, or, if the file is damaged, save or copy the model again."
