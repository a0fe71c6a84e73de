"""Which nodes of a call tree belong to which task construct, and how they hang together."""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cubetools.analysis.tasks.directives import (
    construct_key,
    in_source_order,
    is_depend_wait,
    is_taskloop,
)
from cubetools.analysis.tasks.reachability import (
    components,
    origins_first,
    reachable_from_each,
    sharing,
)
from cubetools.arrays import Ints, Mask
from cubetools.profile.calltree import NodeKind
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category, Region

_ONE_THREAD_ROLES = ("single sblock", "master", "section")


class _Callers(NamedTuple):
    """What a node and its callers, as far as the parallel region, have in common."""

    in_parallel: bool = False
    on_one_thread: bool = False
    most_visits: float = 0.0
    """Of the topmost caller, and of the waits that stand in any of them."""
    most_rounds: float = 0.0
    """The same, for one thread."""


class ConstructNodes:
    """Constructs are numbered in source order. An array has one for each node, or -1."""

    def __init__(self, profile: Profile) -> None:
        tree, visits, category = profile.tree, profile.totals("visits"), profile.category
        self._tree, self._visits, self._team = tree, visits, profile.locations.threads_per_rank
        ran = np.unique(tree.region[(tree.kind == NodeKind.TASK) & (visits > 0)])
        self.regions = in_source_order(tree.regions[at] for at in ran.tolist())
        numbers = {construct_key(region): at for at, region in enumerate(self.regions)}
        named = np.array([numbers.get(construct_key(region), -1) for region in tree.regions])
        self.owner: Ints = np.where(tree.in_task, named[tree.region[tree.root]], -1)
        self.created: Ints = np.where(category == Category.CREATION, named[tree.region], -1)
        self.stub: Ints = np.where(tree.kind == NodeKind.STUB, named[tree.region], -1)
        self.is_waiting = category == Category.WAITING
        self._callers: dict[int, _Callers] = {}

    def sites(self, construct: int) -> Ints:
        """The nodes that create a construct from outside its own tasks."""
        return np.flatnonzero((self.created == construct) & (self.owner != construct))

    def taskloop(self, construct: int) -> Region | None:
        """The region that stands for a construct, if that is a taskloop."""
        parents = (self._tree.region_of(self._tree.parent[at]) for at in self.sites(construct))
        return next((each for each in parents if is_taskloop(self.regions[construct], each)), None)

    def creating_code(self, constructs: Iterable[int]) -> tuple[Mask, bool]:
        """The nodes of parallel regions that create them, and whether one thread runs those."""
        tree, inside, is_alone = self._tree, np.zeros(len(self._tree), np.bool_), True
        for site in (at for each in constructs for at in self.sites(each).tolist()):
            if not tree.in_task[site] and self._callers_from(site).in_parallel:
                callers = self._new_callers(site, ())
                top = next((at for at in callers if self._callers[at].on_one_thread), callers[0])
                inside[top : tree.end[top]] = True
                is_alone &= self._callers[top].on_one_thread
        return inside, is_alone

    def rounds(self, construct: int) -> float:
        """How often its creators waited before they went on, over all ranks."""
        return self._rounds[construct]

    @cached_property
    def _rounds(self) -> dict[int, float]:
        descendants = reachable_from_each(len(self.regions), self._edges)
        rounds: dict[int, float] = {}
        for construct in origins_first(descendants):
            by_parent = {
                int(self._tree.parent[site]): min(
                    self._site_rounds(site, rounds), self._visits[site]
                )
                for site in self.sites(construct).tolist()
                if self.owner[site] not in descendants[construct]
            }
            rounds[construct] = float(sum(by_parent.values()))
        return rounds

    def thread_times(self) -> list[tuple[tuple[int, ...], Ints]]:
        """The constructs that share scheduling points, with the waiting nodes of those points."""
        count = len(self.regions)
        waits = [self._waits(construct) for construct in range(count)]
        return [
            (group, np.array(sorted(set().union(*(waits[at] for at in group))), np.int64))
            for group in components(count, [*sharing(waits), *self._edges])
        ]

    @cached_property
    def _edges(self) -> set[tuple[int, int]]:
        inside = (self.created >= 0) & (self.owner >= 0)
        return set(zip(self.owner[inside].tolist(), self.created[inside].tolist(), strict=True))

    def _site_rounds(self, site: int, rounds: Mapping[int, float]) -> float:
        if (caller := self._caller(site)) < 0:
            return 1.0
        callers, owner = self._callers_from(caller), int(self.owner[site])
        if owner < 0:
            return callers.most_rounds
        waits_per_task = callers.most_visits / self._visits[self._tree.root[site]]
        return float(max(rounds[owner], 1.0) * waits_per_task)

    def _caller(self, node: int) -> int:
        """The parent, or -1 at a parallel region."""
        return -1 if self._tree.region_of(node).is_parallel else int(self._tree.parent[node])

    def _new_callers(self, node: int, known: Container[int]) -> list[int]:
        """The node and its callers, from the top, short of the first that is known."""
        found = []
        while node >= 0 and node not in known:
            found.append(node)
            node = self._caller(node)
        return found[::-1]

    def _callers_from(self, node: int) -> _Callers:
        for at in self._new_callers(node, self._callers):
            role, above = self._tree.region_of(at).role, self._callers.get(self._caller(at))
            counted = [*self._waits_under.get(at, ()), *([] if above else [at])]
            visits, above = float(self._visits[counted].max(initial=0)), above or _Callers()
            in_parallel = above.in_parallel or role == "parallel"
            on_one_thread = above.on_one_thread or role in _ONE_THREAD_ROLES
            visitors = self._team if in_parallel and not on_one_thread else 1
            self._callers[at] = _Callers(
                in_parallel,
                on_one_thread,
                max(above.most_visits, visits),
                max(above.most_rounds, visits / visitors),
            )
        return self._callers[node]

    @cached_property
    def _waits_under(self) -> dict[int, list[int]]:
        under: dict[int, list[int]] = {}
        for wait in np.flatnonzero(self.is_waiting & ~self._tree.where(is_depend_wait)).tolist():
            under.setdefault(int(self._tree.parent[wait]), []).append(wait)
        return under

    def _waits(self, construct: int) -> set[int]:
        hosts = self._tree.parent[self.stub == construct]
        found = set(np.flatnonzero(self.is_waiting & (self.owner == construct)).tolist())
        found.update(hosts[self.is_waiting[hosts]].tolist())
        callers: set[int] = set()
        for site in self.sites(construct).tolist():
            callers.update(self._new_callers(self._caller(site), callers))
        return found.union(*(self._waits_under.get(caller, ()) for caller in callers))
