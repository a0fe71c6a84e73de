"""Ctrl-C, and the progress bar."""

import io
import re
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from cubetools.workers import Workers, progress
from tests.support.dask_cluster import wait_until
from tests.support.paths import FIXTURES

OTF2, PARAVER = FIXTURES / "phases/scorep-hybrid", FIXTURES / "traces/paraver-ring"
both_formats = pytest.mark.parametrize("trace", [OTF2, PARAVER], ids=["otf2", "paraver"])
# With this, a small trace takes for ever to read.
ENDLESS = """
import pathlib
from cubetools.formats.otf2.events import Otf2Part
from cubetools.formats.paraver.events import ParaverPart

def endless(read):
    def batches(part):
        while True:
            for _ in read(part):
                pathlib.Path({flag!r}).touch()
    return batches

Otf2Part.batches, ParaverPart.batches = endless(Otf2Part.batches), endless(ParaverPart.batches)
"""
COMMAND = "from cubetools.commands.main import main; main()"
LIBRARY = """
import sys, cubetools
try:
    cubetools.phases(sys.argv[1])
except KeyboardInterrupt:
    pass
"""


def interrupted(script, flag, *words):
    # A test run in the background would hand down a Ctrl-C that is ignored.
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{script}"
    command = [sys.executable, "-c", script, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            wait_until(lambda: flag.exists() or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            output = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    return process.returncode, output


@both_formats
def test_ctrl_c_ends_the_command_and_leaves_no_cut(trace, tmp_path):
    flag = tmp_path / "reading"
    script = ENDLESS.format(flag=str(flag)) + COMMAND
    outcome = interrupted(script, flag, "phases", trace, "--cut", tmp_path / "cut")
    assert outcome == (-signal.SIGINT, b"")
    assert list(tmp_path.iterdir()) == [flag]


@both_formats
def test_ctrl_c_stops_the_threads_of_a_script(trace, tmp_path):
    flag = tmp_path / "reading"
    assert interrupted(ENDLESS.format(flag=str(flag)) + LIBRARY, flag, trace) == (0, b"")


def test_ctrl_c_frees_the_cluster(empty_cluster, tmp_path):
    flag = tmp_path / "reading"
    empty_cluster.add_workers(1, ENDLESS.format(flag=str(flag)))
    for trace in (OTF2, PARAVER):
        flag.unlink(missing_ok=True)
        words = ["phases", trace, "--scheduler", empty_cluster.address]
        assert interrupted(COMMAND, flag, *words) == (-signal.SIGINT, b"")
        assert empty_cluster.client.submit(abs, -1, pure=False).result(timeout=60) == 1


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shares_shown(workers, monkeypatch, folder):
    def slowly(part):
        from cubetools.formats.paraver.text import read_blocks

        size = part.bytes_to_read
        for _ in read_blocks(part.path, 0, size // 8, True):
            time.sleep(0.4 if is_remote else 0.1)

    is_remote = workers.cluster is not None
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    # Many times Python's own read buffer, which would take a small file in one piece.
    path = folder / "long.prv"
    part = SimpleNamespace(path=path, bytes_to_read=path.write_bytes(b"1:1\n" * 2**19))
    list(workers.map(slowly, [part], "Reading"))
    return {int(share) for share in re.findall(r"Reading: +(\d+)%", sys.stderr.getvalue())}


def test_one_file_shows_progress(monkeypatch, tmp_path):
    assert shares_shown(Workers(1), monkeypatch, tmp_path) - {0, 100}


def test_one_file_shows_progress_from_a_cluster(cluster, monkeypatch, tmp_path):
    with Workers.open(scheduler=cluster.client) as workers:
        assert shares_shown(workers, monkeypatch, tmp_path) - {0, 100}
