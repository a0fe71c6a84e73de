"""A profile's time by region and worker, reduced to a few figures for each region."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.profile.call_sites import call_sites
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

Key = TypeVar("Key", bound=Hashable)

SERIAL, PARALLEL = 0, 1
_MOST_VALUES_AT_ONCE = 1 << 21
_MOST_UNEVEN_REGIONS = 8
_JOIN = "pthread_join"
_NEARLY_ALL, _SEVERAL = 0.9, 1.5
"""In lifetimes of the created thread that lives longest."""


class WorkerTimes:
    """Time as call sites × (serial, parallel) × workers, a bounded slab of sites at a time."""

    def __init__(self, profile: Profile) -> None:
        self.profile, everywhere = profile, profile.locations
        self.sites = call_sites(profile.tree, profile.category)
        self._joiners = _joining_threads(profile) if _JOIN in self.sites.names else []
        self.columns = np.flatnonzero(everywhere.is_cpu)
        if not len(self.columns):
            raise InputError(f"{profile.path} has no CPU threads.")
        if self._joiners:
            self.columns = np.setdiff1d(self.columns, self._joiners)
        is_all = len(self.columns) == len(everywhere)
        self.locations = everywhere if is_all else everywhere.only(self.columns)
        _, self.masters, self.process = np.unique(
            self.locations.rank, return_index=True, return_inverse=True
        )
        self._step = max(1, _MOST_VALUES_AT_ONCE // (2 * len(everywhere)))
        self._only_slab = self._slab(0) if len(self.sites.names) <= self._step else None
        self.by_category = np.zeros((len(Category), 2, len(self.columns)))
        for sites, slab in self.slabs():
            for category in set(self.sites.category[sites].tolist()):
                self.by_category[category] += slab[self.sites.category[sites] == category].sum(0)

    def slabs(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.sites.names), self._step):
            slab = self._slab(start) if self._only_slab is None else self._only_slab
            yield slice(start, start + len(slab)), slab

    def _slab(self, start: int) -> Floats:
        profile, names = self.profile, self.sites.names[start : start + self._step]
        offset = self.sites.of_node - start
        inside = profile.counted & ~profile.is_switched_off & (offset >= 0) & (offset < len(names))
        labels = np.where(inside, 2 * offset + self.sites.in_parallel, -1)
        sums = profile.by_location(labels, 2 * len(names)).reshape(len(names), 2, -1)
        if self._joiners:
            # What such a thread does before and after counts for the first that it creates.
            joining_s = sums[:, :, self._joiners]
            joining_s[np.array(names) == _JOIN] = 0
            sums[:, :, np.add(self._joiners, 1)] += joining_s
        if len(self.columns) < len(profile.locations):
            sums = sums[:, :, self.columns]
        return np.maximum(sums, 0, out=sums)

    def busiest(self) -> tuple[int, int]:
        """The worker with the most useful time in parallel regions and before, and its master."""
        useful_s, in_team = self.by_category[Category.WORK], self.by_category[:, PARALLEL].any(0)
        # A thread outside any team, such as a POSIX thread, stands for itself.
        master = np.where(in_team, self.masters[self.process], np.arange(len(self.columns)))
        worker = (useful_s[SERIAL, master] + useful_s[PARALLEL] / self.locations.threads).argmax()
        return int(worker), master[worker]


def _joining_threads(profile: Profile) -> list[int]:
    """The main threads that only wait while those that they created run. They are no workers."""
    tree, locations = profile.tree, profile.locations
    if locations.are_aggregated:
        return []
    is_join = tree.where(lambda region: region.name == _JOIN)
    other_s, joining_s = profile.by_location(np.where(tree.in_task, -1, is_join), 2)
    longest_s = np.zeros(locations.rank.max() + 1)
    is_created = locations.is_cpu & (locations.thread > 0)
    np.maximum.at(longest_s, locations.rank[is_created], (other_s + joining_s)[is_created])
    mains = np.flatnonzero(is_created[1:] & (locations.thread[:-1] == 0))
    waited_s, lived_s = joining_s[mains], longest_s[locations.rank[mains]]
    if (waited_s > _SEVERAL * lived_s).any():
        raise InputError(
            f"{profile.path} creates its threads anew again and again, so the number of its "
            "workers is unknown. Measure with SCOREP_THREAD_EXPERIMENTAL_REUSE=true."
        )
    return list(mains[waited_s >= _NEARLY_ALL * lived_s])


class RegionLoads:
    """Exclusive seconds and calls of each call site: a region, under the function that calls it."""

    def __init__(self, times: WorkerTimes) -> None:
        profile, sites, threads = times.profile, times.sites, times.locations.threads
        self.names, self.callers, self.category = sites.names, sites.callers, sites.category
        self.is_collective, self.in_task = sites.is_collective, sites.in_task
        self.is_work = sites.category == Category.WORK
        self.mean_s, self.max_s, serial_s, parallel_s = np.zeros((4, len(sites.names)))
        self.max_at: Ints = np.empty(len(sites.names), np.int64)
        # For the few most uneven sites of work, the time of each worker.
        self.uneven: dict[int, Floats] = {}
        busiest, its_master = times.busiest()
        for some, slab in times.slabs():
            each_s = slab[:, SERIAL] + slab[:, PARALLEL] / threads
            self.mean_s[some] = slab.sum(axis=(1, 2)) / threads.sum()
            self.max_s[some], self.max_at[some] = each_s.max(axis=1), each_s.argmax(axis=1)
            serial_s[some] = slab[:, SERIAL, its_master]
            parallel_s[some] = slab[:, PARALLEL, busiest] / threads[busiest]
            excess_s = np.where(self.is_work, self.max_s - self.mean_s, 0)[: some.stop]
            self.uneven = {
                at: self.uneven[at] if at < some.start else each_s[at - some.start].copy()
                for at in np.argsort(-excess_s, kind="stable")[:_MOST_UNEVEN_REGIONS].tolist()
            }
        # These add up to the run's time, and show the cause of a delay instead of those who wait.
        self.busiest_s = serial_s + parallel_s
        # Its part outside parallel regions, or 0 if the program has none.
        self.serial_s = np.where(sites.is_parallel.any(), serial_s, 0)

        visits = profile.totals("visits") if profile.has("visits") else 0.0
        visits = np.where(profile.tree.is_stub, 0, visits)  # A stub's visits are resumptions.
        # The visits of the mean rank or, in parallel regions, of the mean worker.
        calls = visits / np.where(sites.in_parallel, threads.sum(), len(times.masters))
        # How often the mean rank enters a parallel region straight from here.
        forks = profile.tree.children_sum(np.where(sites.is_parallel, calls, 0))
        self.visits, self.calls, self.forks = (
            np.bincount(sites.of_node, each) for each in (visits, calls, forks)
        )


class SideBySide(Generic[Key]):
    """Lines up the call sites of several runs by a key, such as their names."""

    def __init__(self, keys_by_run: Iterable[Iterable[Key]]) -> None:
        columns: dict[Key, int] = {}
        self.columns = [
            np.array([columns.setdefault(key, len(columns)) for key in keys])
            for keys in keys_by_run
        ]
        self.keys = list(columns)

    def sums(self, values_by_run: Iterable[ArrayLike]) -> Floats:
        """A row for each run, and a column for each key."""
        runs = zip(self.columns, values_by_run, strict=True)
        return np.array([np.bincount(at, values, len(self.keys)) for at, values in runs])
