"""`scaling` on studies of 500 profiles, against a loop that only loads them, and on a table."""

import random
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.case import Case, Scratch, cubetools, python
from benchmarks.profile_inputs import Shape, write_profile

_RECORDED = Path(__file__).parents[2] / "fixtures" / "scaling" / "strong"
_RUNS = 500
_CALL_PATHS = 300
_RANKS = (1, 2, 4, 8, 16)
_THREADS = 4
_TABLE_BYTES = 20_000_000
_ONLY_LOAD = """
import pathlib, sys
from pycubexr import CubexParser
for path in sorted(pathlib.Path(sys.argv[1]).glob("*/profile.cubex")):
    with CubexParser(path) as cube:
        for name in ("time", "visits"):
            cube.get_metric_values(cube.get_metric_by_name(name))
"""


def _write_ordinary(runs: int, study: Path) -> None:
    for run in range(runs):
        repeat, ranks = run // len(_RANKS), _RANKS[run % len(_RANKS)]
        folder = study / f"solver.p{ranks}.r{repeat}"
        folder.mkdir(parents=True)
        write_profile(folder / "profile.cubex", Shape(_CALL_PATHS, ranks, _THREADS), seed=run)


def _copy_recorded(runs: int, study: Path) -> None:
    recorded = sorted(_RECORDED.iterdir())
    for run in range(runs):
        source = recorded[run % len(recorded)]
        shutil.copytree(source, study / f"{source.name}_r{run // len(recorded)}")


def study(name: str, about: str, make: Callable[[int, Path], None], scratch: Scratch) -> Case:
    runs = scratch.scaled(_RUNS)
    folder = scratch.made(name, partial(make, runs))
    return Case(
        f"{runs} profiles of {about}",
        [cubetools("scaling", folder)],
        [python("pycubexr, loading only", _ONLY_LOAD, folder)],
    )


def _write_table(size: int, table: Path) -> None:
    noise = random.Random(0)
    with table.open("w") as file:
        written = file.write("compiler,run,nprocs,elapsed_sec\n")
        while written < size:
            compiler, ranks = noise.choice(("gcc", "icx")), noise.choice(_RANKS)
            time_s = (10 + 90 / ranks) * noise.uniform(0.95, 1.05)
            written += file.write(f"{compiler},{written},{ranks},{time_s:.6f}\n")


def large_table(scratch: Scratch) -> Case:
    size = scratch.scaled(_TABLE_BYTES)
    table = scratch.made("times.csv", partial(_write_table, size))
    about = f"a table of {size / 1e6:g} MB"
    return Case(about, [cubetools("scaling", table)], most_s=3, most_mb=400)


CASES = {"scaling-table": large_table} | {
    name: partial(study, name, about, make)
    for name, about, make in (
        ("scaling", f"{_CALL_PATHS} call paths on 4 to 64 locations", _write_ordinary),
        ("scaling-tiny", "8 call paths on 1 to 32 locations", _copy_recorded),
    )
}
