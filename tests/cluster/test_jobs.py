"""Without a scheduler, work stays here and within --jobs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cubetools.workers import Workers
from tests.support.paths import FIXTURES

RUN, STUDY = FIXTURES / "tasks/scorep-queens-2t", FIXTURES / "scaling/strong"
TRACE = FIXTURES / "phases/scorep-hybrid"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs affinity and /proc")


def output_of(script, *words):
    command = [sys.executable, "-c", script, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "words",
    [
        ["tree", RUN],
        ["tasks", RUN],
        ["cutoff", RUN],
        ["filter", RUN],
        ["diff", RUN, RUN],
        ["export", RUN, "-o", "out.csv"],
        ["scaling", STUDY],
        ["phases", TRACE, "--cut", "cut"],
        ["report", RUN, FIXTURES / "task-traces/scorep-queens-tagged", "-o", "out.html"],
    ],
    ids=lambda words: words[0],
)
def test_no_pool_is_larger_than_jobs(run, words, tmp_path, monkeypatch):
    sizes, create = [], ThreadPoolExecutor.__init__

    def noting(pool, size):
        sizes.append(size)
        create(pool, size)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr("cubetools.profile.sweep._VALUES_PER_CORE", 1)
    monkeypatch.setattr(ThreadPoolExecutor, "__init__", noting)
    assert run(*words, "--jobs", 1).exit_code == 0
    assert set(sizes) == {1}


@linux_only
def test_the_default_is_the_affinity():
    allowed = os.sched_getaffinity(0)
    assert Workers().count == len(allowed)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert Workers().count == 1
    finally:
        os.sched_setaffinity(0, allowed)


@linux_only
def test_libraries_start_no_threads_and_dask_is_not_loaded():
    script = """
import os, sys
from cubetools.commands.main import cli
cli(standalone_mode=False)
print(len(os.listdir("/proc/self/task")), {"dask", "distributed"} & set(sys.modules))
"""
    assert output_of(script, "scaling", STUDY, "--jobs", 1).endswith("\n1 set()\n")
    assert output_of(script, "phases", TRACE).endswith(" set()\n")
