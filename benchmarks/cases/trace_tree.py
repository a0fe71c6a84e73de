"""`tree` on long and on wide OTF2 traces."""

from functools import partial

from benchmarks import trace_inputs
from benchmarks.case import HALF, Case, Scratch, cubetools
from benchmarks.peers import otf2_print


def otf2(events: int, ranks: int, target: float, scratch: Scratch) -> Case:
    anchor, about = trace_inputs.otf2_trace(scratch, events, ranks)
    return Case(about, [cubetools("tree", anchor)], [otf2_print(anchor, target)], most_mb=400)


CASES = {
    "tree-otf2": partial(otf2, 80_000_000, 64, 1 / 3),
    "tree-otf2-wide": partial(otf2, 5_000_000, 10_000, HALF),
}
