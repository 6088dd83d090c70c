"""A model's folder: what it holds, and what becomes of it in a crash or among other files."""

import json
import os
import pickle
import shutil
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from every_kind import every_kind_of_column
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import KINDS, select, table

from automl_core import AutoMLError, load_model
from automl_core.disk import drafts, write_files
from automl_core.persistence.store import load_saved, save_model

FOLDER = Path("model")
# Saved models name these classes. Moving or renaming one breaks the models that users have saved.
DEFAULT_FAMILIES = {"linear", "tree", "lightgbm", "kernel", "mlp", "baseline"}


@pytest.fixture(scope="module")
def earlier():
    return select(table("regression"), families=["linear"], max_trials=1, resampling="holdout").model


@pytest.fixture(scope="module")
def later():
    return select(table("regression"), families=["tree"], max_trials=1, resampling="holdout").model


def same(model, other):
    return np.array_equal(model.predict(table()), other.predict(table()))


def names(folder=FOLDER):
    return {path.name for path in folder.iterdir()}


def manifest():
    return json.loads((FOLDER / "model.json").read_text())


def edit_manifest(**changes):
    (FOLDER / "model.json").write_text(json.dumps(manifest() | changes))


def is_tidy():
    return names() == {"model.json", *manifest()["files"].values()}


def save_format_1(content, python="3.99.0"):
    FOLDER.mkdir()
    (FOLDER / "model.pkl").write_bytes(content)
    (FOLDER / "model.json").write_text(json.dumps({"format": 1, "python": python, "libraries": {"automl-core": "0.1"}}))


@pytest.mark.parametrize("kind", KINDS)
def test_a_default_model_of_every_kind_of_column_is_all_data(kind):
    frame = every_kind_of_column(kind)
    result = select(frame, max_trials=8, resampling="holdout")
    finished = result.leaderboard.query("status == 'ok'")
    assert set(finished.family) >= DEFAULT_FAMILIES
    for model in [result.model, *(result.choose(name).model for name in finished.candidate)]:
        expected = model.predict_frame(frame)
        save_model(model, FOLDER)
        assert manifest()["pickled"] == {}
        pd.testing.assert_frame_equal(load_model(FOLDER, allow_pickle=False).predict_frame(frame), expected, rtol=0)


def test_members_share_their_schema_and_a_linear_model_keeps_its_coefficients(earlier):
    save_model(earlier, FOLDER)
    model = load_model(FOLDER)
    assert model.members_[0][1].view.schema is model.schema_
    np.testing.assert_array_equal(model.pipeline_[-1].coef_, earlier.pipeline_[-1].coef_)


def test_the_manifest_gives_the_libraries_and_the_trees_are_lightgbms_own_text():
    import lightgbm

    select(table(), families={"lightgbm": {"n_estimators": 10}}, choose="best", resampling="holdout").save(FOLDER)
    assert manifest()["libraries"]["lightgbm"] == lightgbm.__version__
    assert not {"cloudpickle", "optuna", "xgboost"} & manifest()["libraries"].keys()
    text = zipfile.ZipFile(FOLDER / manifest()["files"]["model"]).read("0.txt").decode()
    assert lightgbm.Booster(model_str=text).num_trees() == 10


def test_a_users_pipeline_is_pickled_and_the_manifest_says_so():
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows * 2), Ridge())
    model = select(table("regression"), families=[pipeline], resampling="holdout").model
    save_model(model, FOLDER)
    assert manifest()["pickled"] == {"model": ["sklearn.pipeline.Pipeline"]}
    assert "cloudpickle" in manifest()["libraries"]
    assert same(load_model(FOLDER), model)
    with pytest.raises(AutoMLError, match="allow_pickle=True"):
        load_model(FOLDER, allow_pickle=False)
    edit_manifest(pickled={})
    with pytest.raises(AutoMLError, match="only data was expected"):
        load_model(FOLDER)


def test_a_result_is_replaced_with_its_model(earlier, later):
    save_model(earlier, FOLDER, result={"score": 0.5})
    assert load_saved(FOLDER, "result") == {"score": 0.5}
    save_model(later, FOLDER)
    assert is_tidy()
    with pytest.raises(AutoMLError, match="no saved result"):
        load_saved(FOLDER, "result")


def test_format_1_from_another_python_loads_unless_it_holds_bytecode(earlier):
    save_format_1(cloudpickle.dumps(earlier))
    assert same(load_model(FOLDER), earlier)
    (FOLDER / "model.pkl").write_bytes(cloudpickle.dumps([earlier, lambda: 1]))
    with pytest.raises(AutoMLError, match=r"model\.pkl .* bytecode of Python 3\.99"):
        load_model(FOLDER)


def test_a_model_that_cannot_be_loaded_says_what_to_install():
    save_format_1(b"cabsent\nThing\n.")
    edit_manifest(libraries={"automl-core": "0.0", "absent": "1.2"})
    with pytest.raises(AutoMLError, match=r"model\.pkl .* pip install .*absent==1\.2"):
        load_model(FOLDER)
    edit_manifest(**{"format": 4, "automl-core": "9.0"})
    with pytest.raises(AutoMLError, match=r"Upgrade: install automl-core 9\.0"):
        load_model(FOLDER)


def test_a_damaged_file_is_named(earlier):
    save_model(earlier, FOLDER)
    for path in list(FOLDER.iterdir()):
        whole = path.read_bytes()
        middle = len(whole) // 2
        changed = whole[:middle] + b"\xff\x00\xfe" + whole[middle + 3 :]
        for damaged in (b"", whole[:middle], changed, b"[1]", b'{"format": "2"}'):
            path.write_bytes(damaged)
            with pytest.raises(AutoMLError, match=path.name):
                load_model(FOLDER)
        path.unlink()
        with pytest.raises(AutoMLError, match=path.name):
            load_model(FOLDER)
        path.write_bytes(whole)
    edit_manifest(files={"model": "../elsewhere.zip"})
    with pytest.raises(AutoMLError, match=r"model\.json is damaged"):
        load_model(FOLDER)


@pytest.mark.parametrize("content", ['{"learner": {}}', '{"format": 1, "libraries": {}}', "notes", ""])
def test_a_users_own_manifest_is_never_replaced(earlier, content):
    write_files({FOLDER / "model.json": content.encode()})
    with pytest.raises(AutoMLError, match=r"model\.json .* would replace it"):
        save_model(earlier, FOLDER)
    assert names() == {"model.json"}
    assert (FOLDER / "model.json").read_text() == content


def test_a_users_other_files_stay(earlier, later):
    own = {FOLDER / "model.pkl": pickle.dumps(earlier), FOLDER / ".film.partial": b"1", FOLDER / "model.zip": b"2"}
    write_files(own)
    save_model(earlier, FOLDER)
    save_model(later, FOLDER)
    assert {path: path.read_bytes() for path in own} == own


def test_format_1_is_replaced_but_not_a_pickle_that_took_its_place(earlier, later):
    save_format_1(cloudpickle.dumps(earlier))
    save_model(later, FOLDER)
    assert is_tidy()
    shutil.rmtree(FOLDER)
    save_format_1(pickle.dumps(Ridge()))
    save_model(later, FOLDER)
    assert "model.pkl" in names()


def killed_while_saving(model, calls):
    """Save in a process that is killed before its given call to the file system. Gives whether it got that far."""
    if child := os.fork():
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])
    countdown = iter(range(calls, -1, -1))

    def deadly(function):
        def call(*args, **keywords):
            if not next(countdown):
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args, **keywords)

        return call

    try:
        for name in ("fsync", "replace", "unlink"):
            setattr(os, name, deadly(getattr(os, name)))
        save_model(model, FOLDER)
    finally:
        os._exit(0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_leaves_a_whole_model_and_the_next_save_tidies(earlier, later):
    save_model(earlier, FOLDER)
    outcomes = []
    while killed_while_saving(later, len(outcomes)):
        model = load_model(FOLDER)
        outcomes.append("earlier" if same(model, earlier) else "later" if same(model, later) else "neither")
        save_model(earlier, FOLDER)
        assert is_tidy()
    assert set(outcomes) == {"earlier", "later"}


def test_a_save_does_not_harm_one_that_has_only_its_manifest_left_to_move(earlier, later, monkeypatch):
    def replace(draft, path, real=Path.replace):
        if path.name == "model.json":
            monkeypatch.setattr(Path, "replace", real)
            save_model(earlier, FOLDER)
        return real(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    save_model(later, FOLDER)
    assert same(load_model(FOLDER), later)
    assert is_tidy()


def test_saves_and_loads_at_once_all_succeed(earlier, later):
    save_model(earlier, FOLDER)
    start = threading.Barrier(3)

    def work(model):
        start.wait()
        for _ in range(15):
            save_model(model, FOLDER)
            assert load_model(FOLDER).description_ in (earlier.description_, later.description_)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, [earlier, later, later]))
    save_model(earlier, FOLDER)
    assert is_tidy()


def test_an_interrupted_draft_leaves_the_earlier_file_alone():
    path = FOLDER / "predictions.csv"
    write_files({path: b"earlier"})
    with pytest.raises(KeyboardInterrupt), drafts([path]) as (draft,):
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert names() == {path.name}
    assert path.read_bytes() == b"earlier"


def test_a_file_system_without_locks_is_written_to(monkeypatch):
    def refuse(*args, **keywords):
        raise NotImplementedError

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    write_files({FOLDER / "notes.txt": b"kept"})
    assert names() == {"notes.txt"}


@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "kernel", "mlp"])
def test_many_rows_on_several_threads_predict_as_a_few_do(family):
    frame = table("regression", rows=200).assign(level=[f"v{n % 70}" for n in range(200)])
    sizes = {} if family == "kernel" else {"n_estimators": 130}
    folder = select(frame, families={family: {"random_state": 0, **sizes}}, choose="best", resampling="holdout").save(
        "model"
    )
    many = load_model(folder).predict(pd.concat([frame] * 150))
    np.testing.assert_allclose(many, np.tile(load_model(folder).predict(frame), 150), rtol=1e-4)
