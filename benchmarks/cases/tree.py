"""`tree` and `filter` on profiles of every shape, and the cost of opening many small ones."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import profile_inputs
from benchmarks.case import Case, Program, Scratch, cubetools, python
from benchmarks.peers import NUMPY_FLOOR, PYCUBEXR_TOTALS

_FIXTURES = Path(__file__).parents[2] / "fixtures"
_LOAD_EACH = """
import sys, cubetools
for path in sys.argv[1:]:
    profile = cubetools.load(path)
    print(profile.totals("time").sum(), profile.totals("visits").sum())
"""


def _calltree(path: Path, target: float | None = None) -> Program:
    return Program("cube_calltree", ["cube_calltree", "-m", "time", path], target=target)


def tree(shape: str, scratch: Scratch) -> Case:
    path, size = profile_inputs.profile(scratch, shape), profile_inputs.shape(scratch, shape)
    peers = [
        python("pycubexr", PYCUBEXR_TOTALS, path, target=0.5),
        # It reads the small compressed file in less time than Python needs to start.
        _calltree(path, target=None if size.compressed else 0.5),
    ]
    if not size.compressed:
        peers.append(python("NumPy floor", NUMPY_FLOOR, path))
    ours = [
        cubetools("tree", path),
        cubetools("tree", path, "--format", "json", name="cubetools tree, JSON"),
        python("cubetools.load", _LOAD_EACH, path),
    ]
    return Case(str(size), ours, peers, most_mb=250)


def tree_of_large_compressed(scratch: Scratch) -> Case:
    """Too large for pycubexr, which copies all earlier rows for each one that it unpacks."""
    size = replace(profile_inputs.shape(scratch, "large"), compressed=True)
    path = scratch.made("large-compressed.cubex", partial(profile_inputs.write_profile, size=size))
    return Case(str(size), [cubetools("tree", path)], [_calltree(path)], most_mb=250)


def filter_file(scratch: Scratch) -> Case:
    path = profile_inputs.profile(scratch)
    return Case(
        str(profile_inputs.shape(scratch, "large")),
        [cubetools("filter", path)],
        [python("pycubexr", PYCUBEXR_TOTALS, path, target=0.5)],
        most_mb=250,
    )


def small_profiles(scratch: Scratch) -> Case:
    ordinary = sorted(_FIXTURES.glob("tasks/*/profile.cubex"))
    paths = [ordinary[at % len(ordinary)] for at in range(scratch.scaled(500))]
    return Case(
        f"{len(paths)} ordinary profiles",
        [python("cubetools.load", _LOAD_EACH, *paths)],
        [python("pycubexr", PYCUBEXR_TOTALS, *paths)],
    )


CASES = {f"tree-{shape}": partial(tree, shape) for shape in profile_inputs.SHAPES} | {
    "tree-compressed-large": tree_of_large_compressed,
    "filter": filter_file,
    "load-small": small_profiles,
}
