"""A cluster gives what this machine gives."""

import shutil
import signal
import tarfile
import weakref

import numpy as np
import pytest

import cubetools
from cubetools.workers import Workers
from tests.support.dask_cluster import wait_until
from tests.support.paths import FIXTURES, PROJECT

HYBRID = "fixtures/phases/scorep-hybrid"
DIES_MIDWAY = """
import os, signal
from cubetools.formats.otf2.events import Otf2Part

read = Otf2Part.batches

def batches(part):
    yield next(read(part))
    os.kill(os.getpid(), signal.SIGKILL)

Otf2Part.batches = batches
"""


@pytest.fixture(autouse=True)
def relative_paths(monkeypatch):
    monkeypatch.chdir(PROJECT)


def tasks_run(cluster):
    return cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.parametrize(
    "words",
    [
        ["phases", HYBRID],
        ["phases", HYBRID, "--phase", "2", "--root", "!$omp for @heat.c:33"],
        ["phases", "fixtures/traces/paraver-ring"],
        ["waits", HYBRID],
        ["waits", "fixtures/traces/paraver-ring"],
        ["tree", f"{HYBRID}/traces.otf2"],
        ["diff", "fixtures/traces/paraver-ring", "fixtures/traces/paraver-ring"],
        ["scaling", f"{HYBRID}/traces.otf2"],
        ["scaling", "fixtures/scaling/strong"],
        ["tasks", "fixtures/task-traces/scorep-queens"],
        ["cutoff", "fixtures/task-traces/scorep-queens"],
    ],
    ids=" ".join,
)
def test_commands_print_the_same(cluster, run_json, words):
    before = tasks_run(cluster)
    assert run_json(*words, "--scheduler", cluster.address) == run_json(*words)
    assert tasks_run(cluster) > before


def test_contention_reads_its_runs_there(cluster, run_json, tmp_path, monkeypatch):
    runs = sorted((FIXTURES / "scaling/strong").iterdir())
    for name in ("apart", "together"):
        shutil.copytree(runs[0], tmp_path / name)
    (tmp_path / "table.csv").write_text(
        "application,sockets,caches,ranks_per_cache,folder\nx,2,2,1,apart\nx,1,1,2,together\n"
    )
    monkeypatch.chdir(tmp_path)
    before, words = tasks_run(cluster), ("contention", "table.csv")
    assert run_json(*words, "--scheduler", cluster.file) == run_json(*words)
    assert tasks_run(cluster) == before + 2


@pytest.mark.parametrize("source", [HYBRID, "fixtures/scaling/strong"])
def test_a_report_is_the_same_page(cluster, run, tmp_path, source):
    before, here, there = tasks_run(cluster), tmp_path / "here.html", tmp_path / "there.html"
    assert run("report", source, "-o", here).exit_code == 0
    assert run("report", source, "-o", there, "--scheduler", cluster.address).exit_code == 0
    assert there.read_bytes() == here.read_bytes()
    assert tasks_run(cluster) > before


def test_a_cut_goes_to_a_relative_folder(cluster, tmp_path, monkeypatch):
    def events(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).glob("traces/*")}

    monkeypatch.chdir(tmp_path)
    trace = cubetools.load_trace(PROJECT / HYBRID)
    cubetools.phases(trace, cut="here")
    [cut] = cubetools.phases(trace, cut="there", scheduler=cluster.client).cuts
    assert str(cut.path) == "there/traces.otf2"
    assert events("there") == events("here") != {}


def test_warnings_name_a_run_as_the_user_did(cluster, tmp_path, monkeypatch):
    with (
        tarfile.open(FIXTURES / "scaling/scorep-skewed-4t/profile.cubex") as whole,
        tarfile.open(tmp_path / "run.cubex", "w") as without_visits,
    ):
        for member in whole:
            if not member.name.startswith("0."):
                without_visits.addfile(member, whole.extractfile(member))
    monkeypatch.chdir(tmp_path)
    here = cubetools.scaling("run.cubex").warnings
    assert here[0].startswith("run.cubex ")
    assert cubetools.scaling("run.cubex", scheduler=cluster.client).warnings == here


def test_a_worker_is_killed_midway(cluster, run_json):
    here = run_json("phases", HYBRID)
    with cluster.extra_worker(DIES_MIDWAY) as doomed:
        # The scheduler may give all of a run's few parts to the other workers.
        for _ in range(20):
            assert run_json("phases", HYBRID, "--scheduler", cluster.address) == here
            if doomed.poll():
                break
        assert doomed.poll() == -signal.SIGKILL


def test_the_client_holds_few_folds_and_the_cluster_keeps_none(cluster, monkeypatch):
    from cubetools.workers import cluster as module

    fetch, held, most = module._fetch, weakref.WeakValueDictionary(), 0

    def noting(future):
        folds = fetch(future)
        held[future.key] = folds[0]
        return folds

    monkeypatch.setattr(module, "_fetch", noting)
    with Workers.open(scheduler=cluster.client) as workers:
        for number, fold in enumerate(workers.map(np.ones, range(60), "Folding")):
            assert len(fold) == number
            most = max(most, len(held))
    assert 0 < most <= 8
    assert cluster.client.status == "running"
    wait_until(lambda: not any(cluster.client.has_what().values()))
