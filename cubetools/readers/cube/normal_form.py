"""Brings every release's layout of tasks into one form: stubs, and task trees as roots."""

import numpy as np

from cubetools.model.arrays import Ints
from cubetools.model.calltree import CallTree, Kind
from cubetools.model.region import UNKNOWN, Region


def normalise(stored: CallTree) -> tuple[CallTree, Ints]:
    """The normal form, and for each stored node its number there, or -1 for `TASKS`."""
    is_holder = stored.where(_holds_task_trees) & (stored.level <= 1)
    is_task = stored.where(lambda region: region.is_task)
    if not is_holder.any() and not is_task.any():
        return stored, np.arange(len(stored))

    is_root = np.append(is_holder, False)[stored.parent] | (is_task & (stored.parent < 0))
    is_leaf = stored.children_sum(np.ones(len(stored))) == 0
    is_stub = is_leaf & ~is_root & np.isin(stored.region, stored.region[is_root])
    kind = np.select([is_root, is_stub], [Kind.TASK, Kind.STUB], Kind.REGION).astype(np.int64)

    task_root = stored.nearest(is_root)
    in_task = task_root >= 0
    order = np.concatenate([np.flatnonzero(~in_task & ~is_holder), np.flatnonzero(in_task)])
    renumbered = np.full(len(stored) + 1, -1)
    renumbered[order] = np.arange(len(order))
    tree = CallTree(
        parent=renumbered[stored.parent[order]],
        level=(stored.level - np.where(in_task, stored.level[task_root], 0))[order],
        region=stored.region[order],
        kind=kind[order],
        ids=stored.ids[order],
        regions=stored.regions,
        parameters={int(renumbered[node]): each for node, each in stored.parameters.items()},
    )
    return tree, renumbered[:-1]


def _holds_task_trees(region: Region) -> bool:
    return region.name == "TASKS" and region.role in ("artificial", UNKNOWN)
