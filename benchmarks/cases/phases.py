"""`phases` on long and on wide OTF2 traces and on Paraver, and the first run's compile time."""

from functools import partial
from pathlib import Path

from benchmarks import trace_inputs
from benchmarks.case import HALF, Case, Scratch, cubetools, python
from benchmarks.peers import otf2_print

_SMALL_TRACE = Path(__file__).parents[2] / "fixtures" / "phases" / "scorep-two-loops"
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


def otf2(events: int, ranks: int, target: float, most_mb: float, scratch: Scratch) -> Case:
    anchor, about = trace_inputs.otf2_trace(scratch, events, ranks)
    return Case(about, [cubetools("phases", anchor)], [otf2_print(anchor, target)], most_mb=most_mb)


def cut(scratch: Scratch) -> Case:
    anchor, about = trace_inputs.otf2_trace(scratch, 40_000_000, 4)
    folder = scratch.folder / "cut"
    ours = cubetools("phases", anchor, "--cut", folder, name="phases --cut", new_folder=folder)
    return Case(about, [ours], [otf2_print(anchor)], most_mb=400)


def cut_long(scratch: Scratch) -> Case:
    events = scratch.scaled(40_000_000)
    write = partial(trace_inputs.write_otf2, events=events, ranks=4, iterations=10)
    anchor, folder = (
        scratch.made(f"otf2-long-{events}", write) / "traces.otf2",
        scratch.folder / "cut",
    )
    ours = cubetools("phases", anchor, "--cut", folder, name="phases --cut", new_folder=folder)
    return Case(f"{events:,} events in 10 iterations", [ours], [otf2_print(anchor)], most_mb=400)


def paraver(scratch: Scratch) -> Case:
    size = scratch.scaled(1_250_000_000)
    folder = scratch.made(f"paraver-{size}", partial(trace_inputs.write_paraver, size=size))
    [path] = folder.glob("*.prv")
    return Case(
        f"Paraver, {path.stat().st_size / 1e6:,.0f} MB",
        [cubetools("phases", path)],
        [python("pandas.read_csv", _READ_CSV, path)],
        most_mb=300,
    )


def first_run(scratch: Scratch) -> Case:
    return Case(
        "a small trace, with and without compiling the kernels",
        [
            python("first run", _WITH_EMPTY_CACHE, _SMALL_TRACE),
            cubetools("phases", _SMALL_TRACE, name="later runs"),
        ],
        [otf2_print(_SMALL_TRACE / "traces.otf2")],
    )


CASES = {
    "phases-otf2": partial(otf2, 80_000_000, 64, 1 / 4, 300),
    "phases-quarter": partial(otf2, 20_000_000, 64, HALF, 300),
    "phases-few-ranks": partial(otf2, 40_000_000, 4, HALF, 400),
    "phases-few-ranks-cut": cut,
    "phases-long-cut": cut_long,
    "phases-wide": partial(otf2, 5_000_000, 10_000, HALF, 300),
    "phases-paraver": paraver,
    "phases-first-run": first_run,
}
