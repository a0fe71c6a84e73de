"""Where a profile may hide a taskloop. OPARI2 knows none, and books its tasks where they run."""

import numpy as np

from cubetools.profile.profile import Profile
from cubetools.profile.region import Category, Region

HIDDEN_TASKLOOP = (
    "One thread works in the block at {}, and the others stand in a barrier. Serial code looks "
    "like that, and so does a `taskloop` under OPARI2, which books its work in the barrier."
)
_LEAST_SHARE = 0.1


def hiding_single(profile: Profile) -> Region | None:
    """The `single` or `master` block with the most work, if that is much, in an OPARI2 run."""
    tree = profile.tree
    # Of the two instrumenters, only OPARI2 knows the line on which a directive ends.
    blocks = tree.where(
        lambda each: each.role in ("single sblock", "master") and bool(each.end_line)
    )
    if not blocks.any() or not profile.in_seconds:
        return None
    work_s = profile.times.exclusive * (profile.category == Category.WORK)
    inside_s = np.where(blocks, tree.accumulate(work_s), 0)
    return (
        tree.region_of(int(inside_s.argmax()))
        if inside_s.max() > _LEAST_SHARE * work_s.sum()
        else None
    )
