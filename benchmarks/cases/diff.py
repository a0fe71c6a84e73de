"""`diff` of two large profiles, against the time that a peer needs to read one."""

from functools import partial

from benchmarks import profile_inputs
from benchmarks.case import HALF, Case, Scratch, cubetools
from benchmarks.peers import pycubexr


def diff(shape: str, target: float, most_mb: float | None, scratch: Scratch) -> Case:
    base, other = (profile_inputs.profile(scratch, shape, seed) for seed in (1, 2))
    return Case(
        f"two of {profile_inputs.shape(scratch, shape)}",
        [cubetools("diff", base, other)],
        [pycubexr(base, target=target, name="pycubexr, one profile")],
        most_mb=most_mb,
    )


CASES = {
    "diff-large": partial(diff, "large", 1 / 3, 150),
    "diff-tall": partial(diff, "tall", HALF, None),
}
