"""Brings every release's layout of tasks into one form: stubs, and task trees as roots."""

import numpy as np

from cubetools.arrays import Ints
from cubetools.profile.calltree import CallTree, NodeKind
from cubetools.profile.region import UNKNOWN, Region

ALL_ROOTS = Region("(all roots)", "cubetools", "artificial")
"""In the files that we write it stands above several roots, since pycubexr reads only one."""


def normalise(stored: CallTree) -> tuple[CallTree, Ints]:
    """The normal form, and for each stored node its number there, or -1 for `TASKS`."""
    is_added = stored.region_of(0) == ALL_ROOTS and (stored.level[1:] > 0).all()
    if not (is_added or any(each.is_task or _holds_task_trees(each) for each in stored.regions)):
        return stored, np.arange(len(stored))

    is_holder = stored.where(_holds_task_trees) & (stored.level <= 1)
    is_task = stored.where(lambda region: region.is_task)
    is_root = np.where(stored.parent < 0, is_task, is_holder[stored.parent])
    is_leaf = np.bincount(stored.parent + 1, minlength=len(stored) + 1)[1:] == 0
    # `cube_cut -r` at a task makes roots of its stubs too.
    is_root &= ~((stored.parent < 0) & is_leaf & np.isin(stored.region, stored.region[~is_leaf]))
    has_tree = np.bincount(stored.region[is_root], minlength=len(stored.regions)) > 0
    kind = np.full(len(stored), NodeKind.REGION.value)
    kind[is_leaf & has_tree[stored.region]] = NodeKind.STUB.value
    kind[is_root] = NodeKind.TASK.value

    task_root = stored.nearest(is_root)
    in_task = task_root >= 0
    order = np.concatenate(
        [(~in_task & ~is_holder).nonzero()[0][int(is_added) :], in_task.nonzero()[0]]
    )
    if not len(order):
        raise ValueError("there is no call path, so nothing was recorded")
    renumbered = np.full(len(stored) + 1, -1)
    renumbered[order] = np.arange(len(order))
    tree = CallTree(
        parent=renumbered[np.where(is_root, -1, stored.parent)[order]],
        level=(stored.level - np.where(in_task, stored.level[task_root], is_added))[order],
        region=stored.region[order],
        kind=kind[order],
        ids=stored.ids[order],
        regions=stored.regions,
        parameters={
            new: each
            for node, each in stored.parameters.items()
            if (new := renumbered.item(node)) >= 0
        },
    )
    return tree, renumbered[:-1]


def _holds_task_trees(region: Region) -> bool:
    # `cube_canonize -c` writes names in lower case. A program named so has another paradigm.
    is_named = region.name == "TASKS" or (region.name, region.paradigm) == ("tasks", "openmp")
    return is_named and region.role in ("artificial", UNKNOWN)
