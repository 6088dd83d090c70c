"""Making a SQLite store."""

import sqlite3
from contextlib import closing
from typing import Any

from filelock import FileLock

from automl_plugins.tracking.address import LOCK_SECONDS, Address

# MLflow keeps one engine for each address, and the query makes this one ours alone. Each thread gets its own database.
MEMORY = "sqlite:///:memory:?timeout=1"


def store(uri: str, address: Address) -> Any:
    """MLflow reads the path of the artifacts as a URI, so it is given one: a folder may be named a%20b."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore  # slow, and a server needs none of it

    return SqlAlchemyStore(uri, address.artifacts.as_uri())


def create(address: Address) -> None:
    """In memory, and then copied in one transaction. On disk, each of MLflow's migrations waits for a sync."""
    assert address.file
    made = store(MEMORY, address).engine.raw_connection()
    try:
        with FileLock(f"{address.file}.lock", timeout=LOCK_SECONDS):
            if address.is_new():  # another process may have been quicker
                with closing(sqlite3.connect(address.file)) as file:
                    made.driver_connection.backup(file)
    finally:
        made.invalidate()
