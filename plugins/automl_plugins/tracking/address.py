"""Where a store is, and how to speak of it without giving a secret away. This needs no import of MLflow."""

import os
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from automl_core.api import AutoMLError, describe
from automl_core.errors import strip_credentials

DEFAULT_FILE = "mlflow.db"
SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")
LONGEST_CAUSE = 240
LOCK_SECONDS = 60


@dataclass(frozen=True)
class Address:
    uri: str = field(repr=False)
    is_given: bool
    """Whether it is from `tracking`, and not from MLflow's own settings."""
    file: Path | None = None
    """That of a SQLite store."""
    artifacts: Path = field(default_factory=lambda: Path("mlruns").resolve())
    """Where a SQLite store keeps its files, as MLflow would have it."""

    @classmethod
    def of(cls, given: str | None) -> Self:
        uri = given or _uri_that_is_set() or f"sqlite:///{DEFAULT_FILE}"
        if not uri.startswith("sqlite:///"):
            return cls(uri, bool(given))
        from sqlalchemy import make_url

        url = make_url(uri)
        if url.database in (None, "", ":memory:") or "uri" in url.query:
            return cls(uri, bool(given))
        # MLflow caches a store by its address, so a relative one would outlive a change of folder.
        file = Path(str(url.database)).resolve()
        return cls(url.set(database=file.as_posix()).render_as_string(), bool(given), file)

    def __str__(self) -> str:
        return str(self.file) if self.file else strip_credentials(self.uri)

    @property
    def is_http(self) -> bool:
        return self.uri.lower().startswith(("http:", "https:"))

    def is_new(self) -> bool:
        """Whether the SQLite store has no tables yet. This fails if the file cannot be made, or is no database."""
        assert self.file
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.file, timeout=LOCK_SECONDS)) as database:
            if not os.access(self.file, os.W_OK):
                raise AutoMLError("the file is read-only")
            return not database.execute("SELECT 1 FROM sqlite_master").fetchone()

    def experiment_id_that_is_set(self) -> str | None:
        """mlflow.set_experiment sets this variable too. Its id would mean nothing in another store."""
        return None if self.is_given else os.environ.get("MLFLOW_EXPERIMENT_ID")

    def names_experiment(self, name: str | None) -> bool:
        return bool(name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or self.experiment_id_that_is_set())

    def cause(self, error: BaseException) -> str:
        """What went wrong, in a line.

        Libraries quote an address cut up and encoded in many ways, so where there is a secret, none of their words
        are passed on.
        """
        if isinstance(error, AutoMLError):
            return str(error)
        if self._has_secret():
            return getattr(error, "error_code", None) or _first_cause(error)
        return describe(error)[:LONGEST_CAUSE]

    def _has_secret(self) -> bool:
        uris = [os.environ.get("MLFLOW_REGISTRY_URI", ""), "" if self.file else self.uri]
        return any(strip_credentials(uri) != uri for uri in uris) or any(map(os.environ.get, SECRET_VARIABLES))


def _uri_that_is_set() -> str | None:
    mlflow = sys.modules.get("mlflow")
    if mlflow and hasattr(mlflow, "is_tracking_uri_set") and mlflow.is_tracking_uri_set():
        return mlflow.get_tracking_uri()
    return os.environ.get("MLFLOW_TRACKING_URI")


def _first_cause(error: BaseException) -> str:
    while error.__context__:
        error = error.__context__
    return type(error).__name__
