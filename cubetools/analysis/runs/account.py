"""A run's wall time, split over its call paths."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools.analysis.runs.places import places_of
from cubetools.arrays import Floats, Ints, Mask
from cubetools.model.trace import RUNNING_STATE
from cubetools.profile.overhead import MOST_OF_A_RUN, measuring_functions_s
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category, Region
from cubetools.results.description import Place
from cubetools.signatures import function_name
from cubetools.trace.roles import FORK_AND_JOIN_NAME

UNRECORDED = "code outside the recorded functions"
_NOTABLE = 0.05
_NEARLY_ALL = 0.8


@dataclass(frozen=True, eq=False)
class Account:
    profile: Profile

    @cached_property
    def time_s(self) -> float:
        """Without start-up and shutdown."""
        return self.profile.run_time_s or 0.0

    @property
    def notable_s(self) -> float:
        """The least loss that is worth a finding."""
        return _NOTABLE * self.time_s

    @cached_property
    def threads(self) -> float:
        return self.profile.locations.workers / max(self.profile.locations.ranks, 1)

    @cached_property
    def is_shared(self) -> Mask:
        """The nodes that all threads of a process run. POSIX threads have no regions for that."""
        tree = self.profile.tree
        is_own_thread = len(tree.main_roots) > 1 or tree.where(_starts_threads).any()
        return tree.in_parallel | tree.in_task | (is_own_thread and not tree.is_parallel.any())

    @cached_property
    def wall_s(self) -> Floats:
        """Each node's own time on the mean rank: for the mean thread, or else the main thread."""
        is_cpu = self.profile.locations.is_cpu
        return self.on(is_cpu) if not is_cpu.all() else self._per_rank(self.profile.times.exclusive)

    def on(self, chosen: Mask) -> Floats:
        """As `wall_s`, for the ranks of these locations."""
        locations, sums = self.profile.locations, np.zeros(len(self.profile.tree))
        for nodes, block in self.profile.blocks("time"):
            sums[nodes] = block @ chosen
        return self._per_rank(sums) * locations.ranks / len(np.unique(locations.rank[chosen]))

    def _per_rank(self, sums: Floats) -> Floats:
        profile = self.profile
        sharers = profile.locations.ranks * np.where(self.is_shared, self.threads, 1)
        counts = profile.counted & ~np.isin(profile.category, (Category.STARTUP, Category.IDLE))
        return np.where(counts & ~profile.is_switched_off, sums / sharers, 0)

    def of(self, *categories: Category) -> Floats:
        return np.where(np.isin(self.profile.category, categories), self.wall_s, 0)

    @cached_property
    def by_category(self) -> dict[str, float]:
        """The mean worker's time. It adds up to `time_s`, since what is left is idle."""
        each_s = self.wall_s / np.where(self.is_shared, 1, self.threads)
        sums = np.bincount(self.profile.category, each_s, len(Category)).astype(np.float64)
        sums[Category.IDLE] = max(self.time_s - sums.sum(), 0)
        measuring_s = measuring_functions_s(self.profile) / self.profile.locations.workers
        measuring_s = min(measuring_s, MOST_OF_A_RUN * sums[Category.WORK])
        if measuring_s >= self.notable_s:
            sums[Category.WORK] -= measuring_s
            sums[Category.MEASUREMENT] += measuring_s
        return {each.key: float(sums[each]) for each in Category if sums[each] > 0}

    @property
    def useful(self) -> float | None:
        """The share of all workers' time. It is unknown where only library calls were recorded."""
        if not np.isin(self.profile.category, (Category.WORK, Category.RUNTIME)).any():
            return None
        return min(self.by_category.get(Category.WORK.key, 0) / self.time_s, 1.0)

    @cached_property
    def visits(self) -> Floats:
        profile = self.profile
        return profile.totals("visits") if profile.has("visits") else np.zeros(len(profile.tree))

    @cached_property
    def fork_and_join_s(self) -> Floats:
        """A profile books them on the caller, and a trace on a node beside the region."""
        is_fork = self.profile.tree.where(
            lambda each: each.category == Category.WORK or each.name == FORK_AND_JOIN_NAME
        )
        return self.of(Category.RUNTIME) * is_fork

    @cached_property
    def ranks(self) -> Ints:
        locations = self.profile.locations
        return np.unique(locations.rank[locations.is_cpu])

    def by_rank(self, nodes: Mask) -> Floats:
        """The time in these nodes, on each rank's thread that has the most."""
        profile, is_cpu = self.profile, self.profile.locations.is_cpu
        most_s = np.zeros(len(self.ranks))
        if nodes.any():
            (loads,) = profile.by_location(np.where(nodes & profile.counted, 0, -1), 1)
            rank = np.searchsorted(self.ranks, profile.locations.rank[is_cpu])
            np.maximum.at(most_s, rank, loads[is_cpu])
        return most_s

    @cached_property
    def mpi_s(self) -> Floats:
        """By rank."""
        return self.by_rank(self.profile.category == Category.MPI)

    @property
    def beyond_all_work_s(self) -> float:
        """The time in MPI that would remain if each rank had waited for all that the others do."""
        return max(self.time_s - float((self.time_s - self.mpi_s).sum()), 0.0)

    def inside(self, nodes: Ints) -> Mask:
        """These nodes and all that they call."""
        tree = self.profile.tree
        return tree.nearest(np.isin(np.arange(len(tree)), nodes)) >= 0

    def gathered(self, lost_s: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Where a loss gathers: the nodes of one function or construct, and their part of it.

        Each of the program's own places takes what its callees have left, if that is notable.
        """
        tree, least_s = self.profile.tree, self.notable_s
        # A function may be called on many paths, so each path needs only a part of that.
        left_s, takes = np.append(lost_s, 0), np.zeros(len(tree), bool)
        for nodes in tree.by_level[::-1]:
            takes[nodes] = self._is_place[nodes] & (left_s[nodes] >= least_s / 2)
            takes[nodes] |= tree.parent[nodes] < 0
            np.add.at(left_s, tree.parent[nodes], left_s[nodes] * ~takes[nodes])
        owner = tree.region[tree.nearest(takes)]
        for region in np.flatnonzero(np.bincount(owner, lost_s) >= least_s).tolist():
            nodes = np.flatnonzero(takes & (tree.region == region))
            yield nodes[np.argsort(-left_s[nodes])], lost_s * (owner == region)

    @cached_property
    def _is_place(self) -> Mask:
        """Not a library call, nor a helper that several of the program's functions end in."""
        tree = self.profile.tree
        is_own = tree.where(lambda each: each.category == Category.WORK and not _is_block(each))
        pairs = np.unique(np.stack([tree.region, np.append(tree.region, -1)[tree.parent]]), axis=1)
        callers = np.bincount(pairs[0, pairs[0] != pairs[1]], minlength=len(tree.regions))
        calls_own = tree.accumulate(is_own.astype(np.float64)) > is_own
        return np.asarray(is_own & (calls_own | (callers[tree.region] < 2)))

    def places(self, node: int, lost_s: Floats | None = None) -> tuple[Place, ...]:
        """The node, the callee that has nearly all of its loss, and the functions that call it."""
        callee = node if lost_s is None else self.main_callee(node, lost_s)
        return places_of(self.profile.tree, node, callee)

    def main_callee(self, node: int, lost_s: Floats) -> int:
        inside = lost_s[node : self.profile.tree.end[node]]
        return node + int(inside.argmax()) if inside.max() >= _NEARLY_ALL * inside.sum() else node

    def name(self, node: int) -> str:
        """`solve (cg.c:40)`, or `the loop at cg.c:44 in solve`."""
        tree = self.profile.tree
        region = tree.region_of(node)
        # Paraver has a state where Score-P has the program's root.
        if (tree.parent[node] < 0 or region == RUNNING_STATE) and not region.line:
            return UNRECORDED
        if region.paradigm != "openmp" or "@" not in region.name:
            name, file = function_name(region.name), region.file.rpartition("/")[2]
            return f"{name} ({file}:{region.line})" if region.line else name
        callers = (tree.region_of(at) for at in tree.path(node)[::-1])
        function = next((each for each in callers if each.paradigm == "compiler"), None)
        noun = _NOUNS.get(region.role.removesuffix(" sblock"), region.role)
        inside = f" in {function_name(function.name)}" if function else ""
        return f"the {noun} at {region.name.partition('@')[2]}{inside}"


_NOUNS = {
    "parallel": "parallel region",
    "critical": "critical section",
    "single": "single block",
    "master": "master block",
    "ordered": "ordered block",
    "atomic": "atomic update",
}


def _is_block(region: Region) -> bool:
    return region.role.endswith("sblock")


def _starts_threads(region: Region) -> bool:
    return region.name == "pthread_create"
