"""Which nodes of a call tree belong to which task construct, and how they hang together."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from cubetools.analysis.tasks.graphs import components, reachable
from cubetools.model.arrays import Floats, Ints
from cubetools.model.calltree import CallTree, Kind
from cubetools.model.region import Category, Region

_DIRECTIVE = re.compile(r"^!\$omp (?:create )?(?:untied )?task(?: untied)?\s*")
_ONE_THREAD_ROLES = ("single sblock", "master", "section")


def construct_key(region: Region) -> tuple[str, str]:
    """The same for a construct's task region and its `create task` region."""
    return _DIRECTIVE.sub("", region.name), region.file


def in_source_order(regions: Iterable[Region]) -> list[Region]:
    """One task region for each construct."""
    by_key = {construct_key(region): region for region in regions}
    return sorted(by_key.values(), key=lambda region: (region.file, region.line or 0, region.name))


class Layout:
    """Constructs are numbered in source order. An array has one for each node, or -1."""

    def __init__(self, tree: CallTree, visits: Floats, team: int) -> None:
        self._tree, self._visits, self._team = tree, visits, team
        ran = np.unique(tree.region[(tree.kind == Kind.TASK) & (visits > 0)])
        self.regions = in_source_order(tree.regions[at] for at in ran.tolist())
        numbers = {construct_key(region): at for at, region in enumerate(self.regions)}
        named = np.array([numbers.get(construct_key(region), -1) for region in tree.regions])
        self.owner: Ints = np.where(tree.in_task, named[tree.region[tree.root]], -1)
        self.created: Ints = np.where(tree.category == Category.CREATION, named[tree.region], -1)
        self.stub: Ints = np.where(tree.kind == Kind.STUB, named[tree.region], -1)
        self.is_waiting = tree.category == Category.WAITING
        self._rounds: dict[int, float] = {}

    def sites(self, construct: int) -> Ints:
        """The nodes that create a construct from outside its own tasks."""
        return np.flatnonzero((self.created == construct) & (self.owner != construct))

    def rounds(self, construct: int) -> float:
        """How often its creators waited before they went on, over all ranks."""
        if construct not in self._rounds:
            offspring = reachable(construct, self._edges)
            by_parent = {
                int(self._tree.parent[site]): min(self._site_rounds(site), self._visits[site])
                for site in self.sites(construct).tolist()
                if self.owner[site] not in offspring
            }
            self._rounds[construct] = float(sum(by_parent.values()))
        return self._rounds[construct]

    def stages(self) -> list[tuple[tuple[int, ...], Ints]]:
        """The constructs that share scheduling points, with the waiting nodes of those points."""
        count = len(self.regions)
        waits = [self._waits(construct) for construct in range(count)]
        first_user: dict[int, int] = {}
        links = [(at, first_user.setdefault(wait, at)) for at in range(count) for wait in waits[at]]
        return [
            (group, np.array(sorted(set().union(*(waits[at] for at in group))), np.int64))
            for group in components(count, links + list(self._edges))
        ]

    @cached_property
    def _edges(self) -> set[tuple[int, int]]:
        inside = (self.created >= 0) & (self.owner >= 0)
        return set(zip(self.owner[inside].tolist(), self.created[inside].tolist(), strict=True))

    def _site_rounds(self, site: int) -> float:
        owner = int(self.owner[site])
        nodes = [*self._ancestors(site)[-1:], *self._waits_around(site)]
        if owner < 0:
            return max((self._visits[node] / self._visitors(node) for node in nodes), default=1.0)
        waits_per_task = self._visits[nodes].max() / self._visits[self._tree.root[site]]
        return float(max(self.rounds(owner), 1.0) * waits_per_task)

    def _visitors(self, node: int) -> int:
        roles = [self._tree.region_of(at).role for at in (node, *self._ancestors(node))]
        is_shared = "parallel" in roles and not any(role in _ONE_THREAD_ROLES for role in roles)
        return self._team if is_shared else 1

    def _ancestors(self, node: int) -> list[int]:
        """Upwards, as far as the parallel region."""
        found: list[int] = []
        while self._tree.region_of(node).role != "parallel" and self._tree.parent[node] >= 0:
            node = int(self._tree.parent[node])
            found.append(node)
        return found

    def _waits_around(self, site: int) -> list[int]:
        """The waits that stand in a creating function or in one of its callers."""
        return [
            wait for above in self._ancestors(site) for wait in self._waits_under.get(above, ())
        ]

    @cached_property
    def _waits_under(self) -> dict[int, list[int]]:
        under: dict[int, list[int]] = {}
        for wait in np.flatnonzero(self.is_waiting).tolist():
            under.setdefault(int(self._tree.parent[wait]), []).append(wait)
        return under

    def _waits(self, construct: int) -> set[int]:
        hosts = self._tree.parent[self.stub == construct]
        found = set(np.flatnonzero(self.is_waiting & (self.owner == construct)).tolist())
        found.update(hosts[self.is_waiting[hosts]].tolist())
        for site in self.sites(construct).tolist():
            found.update(self._waits_around(site))
        return found
