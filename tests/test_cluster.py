import os
import signal

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import board, select, table

from automl_core.api import Observer

OPTIONS = {"max_trials": 12, "resampling": {"name": "kfold", "folds": 4}}


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_local_leaderboard_and_is_left_clean(client):
    remote = select(table(), executor=client.scheduler.address, **OPTIONS)
    pd.testing.assert_frame_equal(board(remote), board(select(table(), **OPTIONS)))
    held = client.run(lambda dask_worker: [name for name in dask_worker.plugins if name.startswith("automl")])
    assert not any(held.values())


def test_a_worker_killed_in_the_run_loses_nothing(client):
    victims = list(client.run(os.getpid).values())[:1]

    class Killer(Observer):
        def trial_finished(self, candidate):
            if candidate.number >= 2 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

    remote = select(table(), executor=client, plugins=[Killer()], **OPTIONS)
    assert not victims
    pd.testing.assert_frame_equal(board(remote), board(select(table(), **OPTIONS)))


def test_a_lost_scheduler_gives_the_best_model_so_far():
    settings = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    cluster = LocalCluster(dashboard_address="127.0.0.1:0", **settings)

    class Closer(Observer):
        def trial_finished(self, candidate):
            if candidate.number == 2:
                cluster.close()

    result = select(
        table(), executor=cluster.scheduler_address, plugins=[Closer()], families=["linear"], max_trials=500
    )
    assert result.beats_baseline and any("cluster was lost" in finding for finding in result.findings)
