"""What goes wrong with a cluster gets a message that names the cause."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

import cubetools
from cubetools.workers import Workers
from tests.support.paths import FIXTURES

TRACE = FIXTURES / "phases/scorep-hybrid"


@pytest.fixture
def impatient(monkeypatch):
    module = pytest.importorskip("cubetools.workers.cluster")
    for name in ("CONNECT_SECONDS", "FIRST_WORKER_SECONDS", "NEXT_WORKER_SECONDS"):
        monkeypatch.setattr(module, name, 0.3)


@pytest.fixture
def refusal(run):
    def message(*words):
        outcome = run(*words)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert outcome.stderr.count("\n") == 1
        return outcome.stderr

    return message


def test_without_dask():
    script = (
        "import sys; sys.modules['distributed'] = None; "
        "import cubetools.commands.main as m; m.main()"
    )
    words = ["phases", TRACE, "--scheduler", "127.0.0.1:1"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("In the project's folder, run: pip install '.[dask]'\n")


@pytest.mark.parametrize("is_open", [False, True], ids=["closed", "silent"])
def test_a_port_without_a_scheduler(impatient, refusal, is_open):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if is_open:
            reserved.listen()
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        message = refusal("phases", TRACE, "--scheduler", address)
    assert f"No Dask scheduler answers at {address}" in message


@pytest.mark.parametrize("address", ["", "127.0.0.1", "missing.json", __file__])
def test_what_is_no_address(impatient, refusal, address):
    assert "is neither an address" in refusal("phases", TRACE, "--scheduler", address)


def test_no_workers_and_then_none_left(empty_cluster, impatient, refusal):
    assert "has no workers" in refusal("phases", TRACE, "--scheduler", empty_cluster.address)
    empty_cluster.add_workers(1)
    with (
        Workers.open(scheduler=empty_cluster.client) as workers,
        pytest.raises(cubetools.CubetoolsError, match="has lost all its workers"),
    ):
        list(workers.map(os._exit, [1], "Folding"))


def test_the_scheduler_dies(empty_cluster):
    empty_cluster.add_workers(1)
    pid = empty_cluster.scheduler.pid
    with (
        pytest.raises(cubetools.CubetoolsError, match="is gone"),
        Workers.open(scheduler=empty_cluster.address) as workers,
    ):
        list(workers.map(lambda signal: os.kill(pid, signal), [9], "Folding"))


@pytest.mark.parametrize(
    ("preload", "cause"),
    [
        ("import sys; sys.modules['cubetools'] = None", "cannot import cubetools"),
        ("import cubetools; cubetools.__version__ = '0.0.1'", "has cubetools 0.0.1"),
    ],
    ids=["absent", "other"],
)
def test_a_worker_with_the_wrong_software(cluster, refusal, preload, cause):
    with cluster.extra_worker(preload):
        message = refusal("phases", TRACE, "--scheduler", cluster.address)
    assert message.startswith("error: The worker at tcp://127.0.0.1:")
    assert cause in message


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize(
    "words",
    [
        ["phases", "phases/scorep-hybrid"],
        ["phases", "traces/paraver-ring"],
        ["scaling", "scaling/strong"],
    ],
    ids=" ".join,
)
def test_workers_that_cannot_see_the_file(cluster, refusal, monkeypatch, words):
    # Like a node's own disk, this path leads each process somewhere else.
    monkeypatch.chdir(FIXTURES)
    path = f"/proc/self/cwd/{words[1]}"
    message = refusal(words[0], path, "--scheduler", cluster.address)
    assert f"cannot see {path}" in message
    assert "file system that all nodes mount" in message


def test_an_error_deep_in_a_fold_arrives(cluster):
    def bottomless(part):
        return bottomless(part)

    with Workers.open(scheduler=cluster.client) as workers, pytest.raises(RecursionError):
        list(workers.map(bottomless, [1], "Folding"))


def test_a_damaged_trace_gets_the_local_message(cluster, refusal, tmp_path):
    copy = shutil.copytree(TRACE, tmp_path / "run")
    os.truncate(copy / "traces/0.evt", 100)
    assert refusal("phases", copy, "--scheduler", cluster.address) == refusal("phases", copy)
