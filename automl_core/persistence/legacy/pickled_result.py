"""A pickled result of format 2 holds internal objects too. Those whose classes no longer exist are skipped."""

import io
import pickle
from typing import Any


class _Skipped:
    """Takes the place of a class or function that this release lacks."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except ImportError, AttributeError:
            if module.startswith(("automl_core.", "automl_plugins.")):
                return _Skipped
            raise


def load_pickled_result(payload: bytes) -> Any:
    """The saved result, and the rows of its table if it had them."""
    saved, rows = _Unpickler(io.BytesIO(payload)).load()
    return saved, rows[0].task.frame if isinstance(rows, tuple) else rows
