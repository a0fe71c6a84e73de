"""The pairs of region and calling function in a call tree."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cubetools.arrays import Ints, Mask
from cubetools.profile.calltree import CallTree
from cubetools.profile.region import Category

_COLLECTIVES = ("barrier", "all2all", "all2one", "one2all", "other collective")


@dataclass(frozen=True, eq=False)
class CallSites:
    of_node: Ints
    in_parallel: Mask
    """By node, as is `is_parallel`: whether it is in a parallel region or a task."""
    is_parallel: Mask
    names: tuple[str, ...]
    """By site, as are the rest. A pair whose call paths differ in category is several sites."""
    callers: tuple[str, ...]
    category: Ints
    is_collective: Mask
    in_task: Mask


def call_sites(tree: CallTree, category: Ints) -> CallSites:
    return _call_sites(tree, category.astype(np.uint8).tobytes())


@lru_cache(maxsize=4)
def _call_sites(tree: CallTree, categories: bytes) -> CallSites:
    category = np.frombuffer(categories, np.uint8).astype(np.int64)
    numbers = {"": 0}
    named = [numbers.setdefault(region.name, len(numbers)) for region in tree.regions]
    name = np.array(named)[tree.region]
    is_function = (tree.parent >= 0) & ~tree.where(lambda region: region.paradigm == "openmp")
    caller = np.append(name, 0)[np.append(tree.nearest(is_function), -1)[tree.parent]]
    keys = (name * len(numbers) + caller) * len(Category) + category
    _, first, site = np.unique(keys, return_index=True, return_inverse=True)
    texts = np.array(list(numbers), object)
    is_collective = tree.where(lambda each: each.paradigm == "mpi" and each.role in _COLLECTIVES)
    return CallSites(
        of_node=site,
        in_parallel=tree.in_parallel | tree.in_task,
        is_parallel=tree.is_parallel,
        names=tuple(texts[name[first]]),
        callers=tuple(texts[caller[first]]),
        category=category[first],
        is_collective=is_collective[first],
        in_task=np.bincount(site, tree.construct >= 0) > 0,
    )
