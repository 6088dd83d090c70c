"""The columns that options name, found in the table and checked against each other."""

from typing import Any

import numpy as np
import pandas as pd

from automl_core.errors import AutoMLError, listed, unknown
from automl_core.options import Options
from automl_core.parsing.frames import find_column


def exact_name(frame: pd.DataFrame, name: Any, option: str) -> Any:
    if isinstance(name, list | np.ndarray | pd.Series):
        raise AutoMLError(f"{option} takes the name of one column. Put the values in the table, and give their name.")
    found = find_column(name, frame.columns)
    if len(found) != 1:
        raise unknown(f"{option} column", name, frame.columns)
    return found[0]


def with_exact_names(frame: pd.DataFrame, target: Any, options: Options) -> Options:
    """The options, with each column named as the table spells it."""
    given = {
        "groups": [] if options.groups is None else [options.groups],
        "weights": [] if options.weights is None else [options.weights],
        "time": options.time_columns,
        "ignore": options.ignore,
        "keep": options.keep,
        "types": list(options.types),
        "monotone": list(options.monotone),
    }
    names = {option: [exact_name(frame, name, option) for name in named] for option, named in given.items()}
    for option in ("groups", "weights", "time", "ignore", "monotone"):
        if target in names[option]:
            raise AutoMLError(f"The target {target!r} is also named in {option}. Remove it there.")
    for first, second in (("keep", "ignore"), ("monotone", "ignore"), ("monotone", "time")):
        if both := [name for name in names[first] if name in names[second]]:
            raise AutoMLError(f"{listed(both)} is in both {first} and {second}. Remove it from one.")
    directions = zip(names["monotone"], options.monotone.values(), strict=True)
    exact = {
        "groups": next(iter(names["groups"]), None),
        "weights": next(iter(names["weights"]), None),
        "time": options.time and names["time"],
        "ignore": names["ignore"],
        "keep": names["keep"],
        "types": dict(zip(names["types"], options.types.values(), strict=True)),
        "monotone": {name: direction for name, direction in directions if direction},
    }
    return options.model_copy(update=exact)


def select_columns(frame: pd.DataFrame, target: Any, options: Options) -> pd.DataFrame:
    """Without the ignored columns, unless they have another role."""
    options = with_exact_names(frame, target, options)
    ignored = set(options.ignore) - {target, options.groups, options.weights, *options.time_columns}
    return frame.loc[:, [name not in ignored for name in frame.columns]] if ignored else frame
