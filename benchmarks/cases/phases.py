"""`phases` on long and on wide OTF2 traces and on Paraver, and the first run's compile time."""

from functools import partial
from pathlib import Path

from benchmarks import trace_inputs
from benchmarks.case import Case, Program, Scratch, cubetools, python

_SMALL_TRACE = Path(__file__).parents[2] / "fixtures" / "phases" / "scorep-two-loops"
_MOST_MB = 600
# Paraver's lines differ in length. In blocks, pandas needs little memory and is no slower.
_READ_CSV = """
import sys, pandas
options = dict(sep=":", skiprows=2, header=None, names=range(15), chunksize=10**6)
print(sum(len(block) for block in pandas.read_csv(sys.argv[1], **options)))
"""
_WITH_EMPTY_CACHE = """
import os, subprocess, sys, tempfile
with tempfile.TemporaryDirectory() as cache:
    command = [sys.executable, "-m", "cubetools", "phases", sys.argv[1]]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
"""


def otf2(events: int, ranks: int, target: float | None, scratch: Scratch) -> Case:
    events, ranks = scratch.scaled(events), scratch.scaled(ranks) if ranks > 64 else ranks
    write = partial(trace_inputs.write_otf2, events=events, ranks=ranks)
    anchor = scratch.made(f"otf2-{events}-on-{ranks}", write) / "traces.otf2"
    return Case(
        f"{events:,} events on {ranks:,} ranks",
        [cubetools("phases", anchor)],
        [Program("otf2-print --silent", ["otf2-print", "--silent", anchor], target=target)],
        most_mb=_MOST_MB,
    )


def paraver(scratch: Scratch) -> Case:
    size = scratch.scaled(1_250_000_000)
    folder = scratch.made(f"paraver-{size}", partial(trace_inputs.write_paraver, size=size))
    [path] = folder.glob("*.prv")
    return Case(
        f"Paraver, {path.stat().st_size / 1e6:,.0f} MB",
        [cubetools("phases", path)],
        [python("pandas.read_csv", _READ_CSV, path, target=0.5)],
        most_mb=_MOST_MB,
    )


def first_run(scratch: Scratch) -> Case:
    return Case(
        "a small trace, with and without compiling the kernels",
        [
            python("first run", _WITH_EMPTY_CACHE, _SMALL_TRACE),
            cubetools("phases", _SMALL_TRACE, name="later runs"),
        ],
    )


CASES = {
    "phases-otf2": partial(otf2, 80_000_000, 64, 0.5),
    "phases-quarter": partial(otf2, 20_000_000, 64, None),
    "phases-few-ranks": partial(otf2, 40_000_000, 4, None),
    "phases-wide": partial(otf2, 5_000_000, 10_000, 0.5),
    "phases-paraver": paraver,
    "phases-first-run": first_run,
}
