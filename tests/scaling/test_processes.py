import subprocess
import sys

import pytest

# In a process of its own, since one that has threads does not fork.
SCRIPT = """
import os, signal
from cubetools.runtime.workers import Workers

def fold(part):
    if part == {fatal}:
        os.kill(os.getpid(), signal.SIGKILL)
    return part, os.getpid()

parts, processes = zip(*Workers(2).map(fold, range(100), "Folding", python_bound=True))
assert parts == tuple(range(100)) and os.getpid() not in processes
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def outcome(fatal):
    command = [sys.executable, "-c", SCRIPT.format(fatal=fatal)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_folds_come_in_order_from_other_processes():
    assert outcome(None).returncode == 0


def test_a_killed_worker_is_reported():
    assert "A worker was killed" in outcome(50).stderr
