"""Where a profile may hide a taskloop. OPARI2 knows none, and books its tasks where they run."""

from typing import NamedTuple

import numpy as np

from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

_LEAST_SHARE = 0.1


class HidingBlock(NamedTuple):
    """A `single` or `master` block."""

    name: str
    regions: frozenset[str]
    """The names of all in it."""

    @property
    def readings(self) -> str:
        return (
            f"One thread works in {self.name}, and the others stand in a barrier. Serial code "
            "looks like that, and so does a `taskloop` under OPARI2, which books its work there."
        )

    @property
    def action(self) -> str:
        return (
            "If the block has a taskloop, measure with `scorep --thread=omp:ompt clang -g`, on "
            "two threads or more. If not, parallelise it."
        )


def hiding_block(profile: Profile) -> HidingBlock | None:
    """The one with the most work, if that is much and no task is recorded in the run."""
    tree = profile.tree
    # Of the two instrumenters, only OPARI2 knows the line on which a directive ends.
    blocks = tree.where(
        lambda each: each.role in ("single sblock", "master") and bool(each.end_line)
    )
    if not blocks.any() or tree.in_task.any() or not profile.in_seconds:
        return None
    work_s = profile.times.exclusive * (profile.category == Category.WORK)
    inside_s = np.where(blocks, tree.accumulate(work_s), 0)
    if inside_s[at := int(inside_s.argmax())] <= _LEAST_SHARE * work_s.sum():
        return None
    return HidingBlock(tree.names[at], frozenset(tree.names[at : tree.end[at]]))
