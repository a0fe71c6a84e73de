"""Which nodes of a call tree belong to which task construct, and how they hang together."""

from collections.abc import Iterable

import numpy as np

from cubetools.analysis.tasks.directives import (
    construct_numbers,
    in_source_order,
    is_depend_wait,
    is_lock,
)
from cubetools.analysis.tasks.statistics import Construct
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import NodeKind
from cubetools.profile.categories import loops_of_work
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

_ONE_THREAD_ROLES = ("single sblock", "master", "section")


class ConstructNodes:
    """Arrays are by node. `owner`, `created` and `stub` have a construct's number, or -1."""

    def __init__(self, profile: Profile) -> None:
        tree, visits, category = profile.tree, profile.totals("visits"), profile.category
        self.profile, self.tree, self.visits = profile, tree, visits
        self.scale = 1.0 if profile.in_seconds else np.nan
        self.time_s = profile.totals("time") * self.scale
        self.inclusive_s = profile.totals("time", inclusive=True) * self.scale
        self.is_task = tree.kind == NodeKind.TASK
        ran = np.unique(tree.region[self.is_task & (visits > 0)])
        regions = in_source_order(tree.regions[at] for at in ran.tolist())
        self.constructs = [Construct(at, region) for at, region in enumerate(regions)]
        named = construct_numbers(regions, tree.regions)[tree.region]
        self.owner = np.where(tree.in_task, named[tree.root], -1)
        self.created = np.where(category == Category.CREATION, named, -1)
        self.stub = np.where(tree.is_stub, named, -1)
        self.is_waiting = category == Category.WAITING
        is_managing = self.is_waiting | (category == Category.CREATION)
        self.is_own = ~(is_managing | tree.where(is_lock) | tree.is_stub)

        self._is_loop_of_work = loops_of_work(profile)
        # What a node's callers do matters only as far up as its parallel region.
        self._caller = np.where(tree.is_parallel, -1, tree.parent)
        is_top, is_single = self._caller < 0, tree.where(lambda e: e.role in _ONE_THREAD_ROLES)
        self._on_one_thread = tree.nearest(is_single) >= tree.nearest(is_top)
        self._ends_round = self.is_waiting & ~tree.where(is_depend_wait) & (tree.parent >= 0)
        waits = np.where(is_top, visits, 0)
        np.maximum.at(waits, tree.parent[self._ends_round], visits[self._ends_round])
        is_shared = tree.in_parallel & ~self._on_one_thread & ~tree.in_task
        self._most_waits = np.where(is_shared, waits / profile.locations.threads_per_rank, waits)
        """The most visits of the top caller, or of any caller's wait. Outside tasks, by thread."""
        for level in tree.by_level:
            inner = level[~is_top[level]]
            np.maximum.at(self._most_waits, inner, self._most_waits[tree.parent[inner]])

    def by_thread(self, labels: Ints, groups: int, metric: str = "time") -> Floats:
        sums = self.profile.by_location(labels, groups, metric)[:, self.profile.locations.is_cpu]
        return np.maximum(sums, 0) * self.scale if metric == "time" else sums

    def extremes_s(self, metric: str) -> Floats:
        # Where Score-P sums a process's threads, it sums their minima and maxima too.
        if not self.profile.has(metric) or self.profile.locations.are_aggregated:
            return np.full(len(self.tree), np.nan)
        seconds = self.profile.totals(metric) * self.scale
        return np.where(seconds >= 0, seconds, np.nan)

    def sites(self, construct: Construct) -> Ints:
        """The nodes that create a construct from outside its own tasks."""
        return np.flatnonzero((self.created == construct.number) & (self.owner != construct.number))

    def creating_code(self, constructs: Iterable[Construct]) -> tuple[Mask, bool]:
        """The nodes of parallel regions that create them, and whether one thread runs those."""
        tree, inside = self.tree, np.zeros(len(self.tree), np.bool_)
        sites = np.concatenate([self.sites(each) for each in constructs])
        sites = sites[(tree.in_parallel & ~tree.in_task)[sites]]
        tops = tree.nearest(tree.is_parallel | tree.tops(self._on_one_thread))
        for top in np.unique(tops[sites]):
            inside[top : tree.end[top]] = True
        return inside, bool(self._on_one_thread[sites].all())

    def rounds(self, construct: Construct) -> float:
        """How often its creators waited before they went on. Their own rounds must be known."""
        by_caller = {}
        for site in self.sites(construct).tolist():
            caller, rounds = self.tree.parent[site], self._most_waits[self.tree.parent[site]]
            if self.owner[site] >= 0:
                creator = self.constructs[self.owner[site]]
                if creator in construct.descendants:
                    continue
                rounds = max(creator.rounds, 1) * (rounds / self.visits[self.tree.root[site]])
            by_caller[caller] = min(rounds, self.visits[site])
        return float(sum(by_caller.values()))

    def waits(self, construct: Construct) -> list[int]:
        """The nodes in which its tasks wait, are run, or are waited for."""
        callers: set[int] = set()
        for node in self.sites(construct).tolist():
            while (node := int(self._caller[node])) >= 0 and node not in callers:
                callers.add(node)
        is_related = self._ends_round & np.isin(self.tree.parent, list(callers))
        is_related |= self.owner == construct.number
        is_related[self.tree.parent[self.stub == construct.number]] = True
        is_related &= ~np.append(self._is_loop_of_work, False)[self.tree.parent]
        waits: list[int] = np.flatnonzero(self.is_waiting & is_related).tolist()
        return waits
