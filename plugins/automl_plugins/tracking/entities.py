"""Our names and values, as MLflow takes them."""

import hashlib
import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from automl_core.errors import redact_credentials
from automl_core.options import plain

# MLflow's limits.
LONGEST_KEY = 240
LONGEST_VALUE = 5000
MAX_RUN_NAME_LENGTH = 250  # only PostgreSQL and MySQL enforce it
BATCH = 100


def key(name: Any) -> str:
    """A name that MLflow would reject is sanitized, and ends in a digest of the original so that it stays distinct."""
    name = str(name)
    sanitized = re.sub(r"[^\w.\- :/]|\.{2,}|^[./]|/[./]|/$", "_", name)[:LONGEST_KEY]
    return name if sanitized == name else f"{sanitized}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def text(value: Any) -> str:
    value = plain(value)
    content = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return redact_credentials(content).replace("\0", " ")[:LONGEST_VALUE]  # PostgreSQL rejects NUL


def metrics(values: Mapping[str, Any], step: int = 0, **link: str | None) -> list[Metric]:
    """Those that have a value. `link` may give the `model_id` that they are about, and their dataset."""
    now = int(time.time() * 1000)
    known = {key(name): value for name, value in values.items() if value is not None and math.isfinite(value)}
    return [Metric(name, float(value), now, step, **link) for name, value in known.items()]


def clear_metrics(keys: Iterable[str], step: int) -> list[Metric]:
    """MLflow cannot delete a metric, so its latest value becomes NaN."""
    return [Metric(name, math.nan, int(time.time() * 1000), step) for name in keys]


def log(
    store: Any,
    run_id: str,
    scores: list[Metric] | None = None,
    params: Mapping[str, Any] | None = None,
    tags: Mapping[str, Any] | None = None,
) -> None:
    parts = [
        scores or [],
        [Param(name, text(value)) for name, value in _by_key(params).items()],
        [RunTag(name, text(value)) for name, value in _by_key(tags).items()],
    ]
    for start in range(0, max(map(len, parts)), BATCH):
        store.log_batch(run_id, *(part[start : start + BATCH] for part in parts))


def _by_key(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key(name): value for name, value in (values or {}).items()}
