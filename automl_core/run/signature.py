"""The options as the keywords of a function, so that `help` and editors show them. All comes from the one schema."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from automl_core.options import Options, accepted_type, usual_value

WIDTH = 112


class _Source(str):
    """An annotation that shows as it is written."""

    def __repr__(self) -> str:
        return str(self)


def option_parameters() -> list[inspect.Parameter]:
    keyword = inspect.Parameter.KEYWORD_ONLY
    return [
        inspect.Parameter(name, keyword, default=usual_value(name), annotation=_Source(accepted_type(name)))
        for name in Options.model_fields
    ]


def with_options[Function: Callable[..., Any]](function: Function) -> Function:
    """For a function that ends in `**options`: its signature and its docstring name each of them."""
    signature = inspect.signature(function)
    own = [parameter for parameter in signature.parameters.values() if parameter.kind is not parameter.VAR_KEYWORD]
    lines = ["Parameters", "----------"]
    for name, field in Options.model_fields.items():
        lines.append(f"{name} : {accepted_type(name)}")
        lines += textwrap.wrap(field.description or "", WIDTH, initial_indent="    ", subsequent_indent="    ")
    function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "\n\n" + "\n".join(lines)
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *option_parameters()])
    return function
