"""The pairs of region and calling function in a call tree."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cubetools.model.arrays import Ints, Mask
from cubetools.model.calltree import CallTree


@dataclass(frozen=True, eq=False)
class CallSites:
    of_node: Ints
    names: tuple[str, ...]
    """By site, as are `callers` and `category`."""
    callers: tuple[str, ...]
    category: Ints
    in_parallel: Mask
    """By node: whether it is in a parallel region or a task."""
    has_parallel_regions: bool


@dataclass(frozen=True, eq=False)
class _Definitions:
    """Equal where two trees share their definitions, as the runs of one program mostly do."""

    tree: CallTree

    def __hash__(self) -> int:
        return id(self.tree.parent)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Definitions) and all(
            getattr(self.tree, name) is getattr(other.tree, name)
            for name in ("parent", "region", "regions", "kind")
        )


def call_sites(tree: CallTree) -> CallSites:
    return _call_sites(_Definitions(tree))


@lru_cache(maxsize=4)
def _call_sites(definitions: _Definitions) -> CallSites:
    tree = definitions.tree
    numbers = {"": 0}
    named = [numbers.setdefault(region.name, len(numbers)) for region in tree.regions]
    name = np.array(named)[tree.region]
    is_function = (tree.parent >= 0) & ~tree.where(lambda region: region.paradigm == "openmp")
    caller = np.append(name, 0)[np.append(tree.nearest(is_function), -1)[tree.parent]]
    _, first, site = np.unique(name * len(numbers) + caller, return_index=True, return_inverse=True)
    texts = np.array(list(numbers), object)
    opens = tree.where(lambda region: region.is_parallel)
    return CallSites(
        of_node=site,
        names=tuple(texts[name[first]]),
        callers=tuple(texts[caller[first]]),
        category=tree.category[first],
        in_parallel=(tree.nearest(opens) >= 0) | tree.in_task,
        has_parallel_regions=bool(opens.any()),
    )
