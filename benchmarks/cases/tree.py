"""`tree` and `filter` on profiles of every shape, and opening many small ones."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import profile_inputs
from benchmarks.case import Case, Scratch, cubetools, python
from benchmarks.peers import cube_calltree, numpy_floor, pycubexr

_FIXTURES = Path(__file__).parents[2] / "fixtures"
_LOAD_EACH = """
import sys, cubetools
for path in sys.argv[1:]:
    profile = cubetools.load(path)
    print(profile.totals("time").sum(), profile.totals("visits").sum())
"""


def tree(shape: str, scratch: Scratch) -> Case:
    path, size = profile_inputs.profile(scratch, shape), profile_inputs.shape(scratch, shape)
    if shape == "large":
        peers, most_mb = [pycubexr(path, target=1 / 5), cube_calltree(path, target=1 / 4)], 100
    else:
        peers, most_mb = [pycubexr(path), cube_calltree(path)], 250
    if shape == "tall":
        del peers[1]  # It takes ten times as long as pycubexr here.
    if not size.compressed:
        peers.append(numpy_floor(path))
    ours = [
        cubetools("tree", path),
        cubetools("tree", path, "--format", "json", name="cubetools tree, JSON"),
        python("cubetools.load", _LOAD_EACH, path),
    ]
    return Case(str(size), ours, peers, most_mb=most_mb)


def tree_of_large_compressed(scratch: Scratch) -> Case:
    """Too large for pycubexr, which copies all earlier rows for each one that it unpacks."""
    size = replace(profile_inputs.shape(scratch, "large"), compressed=True)
    path = scratch.made("large-compressed.cubex", partial(profile_inputs.write_profile, size=size))
    return Case(str(size), [cubetools("tree", path)], [cube_calltree(path)], most_mb=100)


def formulas(scratch: Scratch) -> Case:
    """The peer reads the same two metrics, and only sums them."""
    path = profile_inputs.profile(scratch)
    ratio = ("tree", path, "--metric", "time / visits")
    ours = [cubetools(*ratio), cubetools(*ratio, "--by-rank", name="cubetools tree, by rank")]
    return Case(str(profile_inputs.shape(scratch, "large")), ours, [pycubexr(path)], most_mb=250)


def filter_file(scratch: Scratch) -> Case:
    path = profile_inputs.profile(scratch)
    return Case(
        str(profile_inputs.shape(scratch, "large")),
        [cubetools("filter", path)],
        [pycubexr(path), cube_calltree(path)],
        most_mb=250,
    )


def small_profiles(scratch: Scratch) -> Case:
    ordinary = sorted(_FIXTURES.glob("tasks/*/profile.cubex"))
    paths = [ordinary[at % len(ordinary)] for at in range(scratch.scaled(500))]
    return Case(
        f"{len(paths)} ordinary profiles",
        [python("cubetools.load", _LOAD_EACH, *paths)],
        [pycubexr(*paths)],
    )


CASES = {f"tree-{shape}": partial(tree, shape) for shape in profile_inputs.SHAPES} | {
    "tree-compressed-large": tree_of_large_compressed,
    "tree-formula": formulas,
    "filter": filter_file,
    "load-small": small_profiles,
}
