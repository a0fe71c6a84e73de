import subprocess
import sys

import pytest

# In a process of its own, since one that has threads does not fork.
SCRIPT = """
import os, signal
from cubetools.workers import Workers

def fold(part):
    if part == {fatal}:
        os.kill(os.getpid(), signal.SIGKILL)
    return part, os.getpid()

parts, processes = zip(*Workers(2).map(fold, range(100), "Folding", python_bound=True))
assert parts == tuple(range(100)) and os.getpid() not in processes
"""
KILLED_WHILE_SENDING = """
import os, signal
from multiprocessing.connection import Connection
from cubetools.workers import Workers

def send_half(pipe, message):
    os.write(pipe.fileno(), message[: len(message) // 2])
    os.kill(os.getpid(), signal.SIGKILL)

def fold(part):
    Connection._send = send_half

list(Workers(2).map(fold, range(100), "Folding", python_bound=True))
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def outcome(script):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_folds_come_in_order_from_other_processes():
    assert outcome(SCRIPT.format(fatal=None)).returncode == 0


def test_a_killed_worker_is_reported():
    assert "A worker was killed" in outcome(SCRIPT.format(fatal=50)).stderr


def test_so_is_one_that_is_killed_in_the_middle_of_a_message():
    assert "A worker was killed" in outcome(KILLED_WHILE_SENDING).stderr
