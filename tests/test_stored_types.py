import dataclasses
import io
import json
import pickle
import zipfile

import pytest

from automl_core import AutoMLError
from automl_core.model.decision import Calibration, Decision
from automl_core.persistence import stored_types
from automl_core.persistence.archive import dumps, loads
from automl_core.persistence.stored_types import StoredType, index_by_stored_name, read_stored_types


def replace_in_steps(content, old, new):
    rewritten = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(rewritten, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(json.dumps(old).encode(), json.dumps(new).encode()))
    return rewritten.getvalue()


@pytest.mark.parametrize("name", index_by_stored_name())
def test_pickle_resolves_every_stored_name(name):
    module, _, class_name = name.rpartition(".")
    entry = index_by_stored_name()[name]
    assert pickle.loads(f"c{module}\n{class_name}\n.".encode()) in (entry.cls, entry.loader)


def test_table_declares_every_dataclass_field():
    for entry in read_stored_types():
        if dataclasses.is_dataclass(entry.cls) and not entry.migrate:
            assert {field.name for field in dataclasses.fields(entry.cls)} <= entry.fields, entry.identifier


def test_dumps_rejects_undeclared_field():
    decision = Decision()
    vars(decision)["cutoff"] = 0.3
    with pytest.raises(AutoMLError, match="'cutoff', which is not a stored field"):
        dumps(decision)


def test_loads_rejects_undeclared_field():
    with pytest.raises(AutoMLError, match="'cutoff', which is not a stored field"):
        loads(replace_in_steps(dumps(Decision(threshold=0.3)), "threshold", "cutoff"), "memory")


def test_loads_migrates_renamed_and_removed_fields(monkeypatch):
    content = dumps([Calibration(2.0, 0.5)] * 2)
    entry = StoredType(
        "automl_core.model.decision.Calibration",
        path="automl_core.model.decision.Decision",
        fields=frozenset({"threshold"}),
        renamed={"shift": "threshold"},
        removed=frozenset({"power"}),
    )
    monkeypatch.setattr(stored_types, "index_by_stored_name", lambda: {entry.identifier: entry})
    first, second = loads(content, "memory")
    assert first is second
    assert (type(first), vars(first)) == (Decision, {"threshold": 0.5})
