"""`diff` of two large profiles, against the time that a peer needs to read one."""

from functools import partial

from benchmarks import profile_inputs
from benchmarks.case import Case, Scratch, cubetools, python
from benchmarks.peers import PYCUBEXR_TOTALS


def diff(shape: str, most_mb: float | None, scratch: Scratch) -> Case:
    base, other = (profile_inputs.profile(scratch, shape, seed) for seed in (1, 2))
    return Case(
        f"two of {profile_inputs.shape(scratch, shape)}",
        [cubetools("diff", base, other)],
        [python("pycubexr, one profile", PYCUBEXR_TOTALS, base, target=1.0)],
        most_mb=most_mb,
    )


CASES = {"diff-large": partial(diff, "large", 300), "diff-tall": partial(diff, "tall", None)}
