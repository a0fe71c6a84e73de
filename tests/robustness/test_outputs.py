"""Full disks, odd terminals, signals, and outputs that would destroy a measurement."""

import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import FIXTURES

PROFILE = FIXTURES / "tasks/scorep-queens-2t"
TRACE = FIXTURES / "phases/scorep-two-loops"
FULL = Path("/dev/full")


def process(*words, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-m", "cubetools", *map(str, words)]
    return subprocess.run(command, check=False, timeout=120, **streams | options)


@pytest.mark.skipif(not FULL.exists(), reason="no /dev/full")
@pytest.mark.parametrize("words", [["--help"], ["tree", PROFILE]])
def test_a_full_standard_output(words):
    with FULL.open("w") as full:
        outcome = process(*words, stdout=full)
        assert process("tree", "missing", stderr=full).returncode == 2
    assert outcome.returncode == 2
    assert outcome.stderr == b"error: standard output: No space left on device.\n"


def test_a_closed_pipe_or_output_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    outcome = process("tree", PROFILE, stdout=writer)
    os.close(writer)
    assert (outcome.returncode, outcome.stderr) == (-signal.SIGPIPE, b"")
    assert process("tree", PROFILE, preexec_fn=lambda: os.close(1)).stderr == b""


@pytest.mark.parametrize(
    "words", [["export", PROFILE, "-o", "out.csv"], ["phases", TRACE, "--cut", "out"]]
)
def test_a_full_disk_leaves_nothing(tmp_path, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))

    outcome = process(*words, cwd=tmp_path, preexec_fn=limit)
    assert outcome.returncode == 2
    assert outcome.stderr.decode() == f"error: Cannot write {words[-1]}: File too large.\n"
    assert list(tmp_path.iterdir()) == []


def signalled(folder, name, disposition):
    """Once while the draft is there, and again while it is being removed."""
    script = f"""
import pathlib, resource, shutil, signal
from cubetools.commands.main import main
def after_signal(call):
    return lambda *given, **named: (signal.raise_signal(signal.{name}), call(*given, **named))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.{name}, signal.{disposition})
pathlib.Path.replace, shutil.rmtree = map(after_signal, (pathlib.Path.replace, shutil.rmtree))
main()
"""
    command = [sys.executable, "-c", script, "header", "-o", folder / "out.h"]
    outcome = subprocess.run(command, capture_output=True, check=False)
    return outcome.returncode, outcome.stderr, [each.name for each in folder.iterdir()]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGXCPU"])
def test_a_signal_leaves_nothing(tmp_path, name):
    assert signalled(tmp_path, name, "SIG_DFL") == (-signal.Signals[name], b"", [])


def test_a_hangup_under_nohup_changes_nothing(tmp_path):
    assert signalled(tmp_path, "SIGHUP", "SIG_IGN") == (0, b"", ["out.h"])


def test_a_latin_1_terminal(run):
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert b"Karp?Flatt" in process("scaling", FIXTURES / "tables/overflow.csv", env=latin).stdout
    words = ["tasks", PROFILE, "--creation-cost", "2us", "--format", "json"]
    printed = process(*words, env=latin).stdout.decode("utf-8")
    assert "µs" in printed
    assert json.loads(printed) == json.loads(run(*words).stdout)


@pytest.mark.parametrize("member", ["traces/0.evt", "traces/0.def", "profile.cubex"])
def test_no_part_of_a_measurement_is_overwritten(run, tmp_path, member):
    copy = shutil.copytree(TRACE, tmp_path / "run")
    assert run("filter", copy, "-o", copy / member).exit_code == 2
    assert run("header", "-o", copy / member).exit_code == 2
    assert (copy / member).read_bytes() == (TRACE / member).read_bytes()


@pytest.mark.parametrize("words", [["tree"], ["export", "-o", "-", "--format", "csv"]])
def test_a_closed_pipe_leaves_no_unpacked_copy(tmp_path, words):
    packed = tmp_path / "profile.cubex.gz"
    packed.write_bytes(gzip.compress((PROFILE / "profile.cubex").read_bytes()))
    reader, writer = os.pipe()
    os.close(reader)
    outcome = process(*words, packed, stdout=writer, env=os.environ | {"TMPDIR": str(tmp_path)})
    os.close(writer)
    assert (outcome.returncode, outcome.stderr) == (-signal.SIGPIPE, b"")
    assert list(tmp_path.iterdir()) == [packed]
