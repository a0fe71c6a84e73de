import os
import subprocess
import sys

import pytest

PROGRAM = """
import resource, signal
import numpy as np
from cubetools.runtime.kernels import kernel

@kernel
def double(number):
    seen = {{(number, 1.5): np.sort(np.array([number, 2 * number]))}}
    return seen[number, 1.5][-1]

{before}
print(double(21), sum(double.stats.cache_hits.values()))
"""
FULL_DISK = (
    "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); "
    "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
)


def run(folder):
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")}
    done = subprocess.run([sys.executable, folder / "program.py"], env=env, capture_output=True)
    return done.stdout.decode().strip(), done.stderr


def test_the_second_run_compiles_nothing(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM.format(before=""))
    assert [run(tmp_path), run(tmp_path)] == [("42 0", b""), ("42 1", b"")]


@pytest.mark.parametrize(("before", "blocked"), [("", ["__pycache__", "home"]), (FULL_DISK, [])])
def test_kernels_run_where_nothing_can_be_written(tmp_path, before, blocked):
    (tmp_path / "program.py").write_text(PROGRAM.format(before=before))
    for name in blocked:  # A file in a folder's place stops even root.
        (tmp_path / name).touch()
    assert run(tmp_path) == ("42 0", b"")
    assert not list(tmp_path.rglob("*.nbc"))
