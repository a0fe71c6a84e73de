"""A profile reduced to what a study of many runs needs: who was busy, and with what."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cubetools.errors import InputError
from cubetools.model.arrays import Floats, Ints, Mask
from cubetools.model.calltree import CallTree
from cubetools.model.profile import Profile
from cubetools.model.region import Category

_MOST_VALUES_AT_ONCE = 1 << 21
_SERIAL, _PARALLEL = 0, 1


@dataclass(frozen=True, eq=False)
class RegionLoads:
    """Exclusive seconds of each region, apart for each function that calls it."""

    names: list[str]
    callers: list[str]
    """Empty for the program itself, and where a task has no function above it."""
    category: Ints
    mean_s: Floats
    """Over all workers."""
    max_s: Floats
    busiest_s: Floats
    """On the busiest rank: its master outside parallel regions, its busiest thread in them.

    These add up to the run's time, and show the cause of a delay instead of those who wait.
    """
    serial_s: Floats
    """The part of `busiest_s` outside parallel regions, or 0 if the program has none."""


@dataclass(frozen=True, eq=False)
class RunLoad:
    path: Path
    program: str
    ranks: int
    threads: int
    workers: int
    wall_time_s: float
    rank: Ints
    thread: Ints
    useful_s: Floats
    """By CPU location, as are `rank`, `thread` and `serial_s`."""
    serial_s: Floats
    """The part of the useful time outside parallel regions, or 0 if the program has none."""
    outside_mpi_s: Floats
    """By rank, on its master thread."""
    category_s: Floats
    """By `Category`, the mean over all workers."""
    regions: RegionLoads
    warnings: tuple[str, ...]

    @property
    def knows_threads(self) -> bool:
        """False where Score-P summed each process's threads."""
        return len(self.useful_s) == self.workers

    @property
    def uses_openmp(self) -> bool:
        return any(map(is_construct, self.regions.names))


def is_construct(region: str) -> bool:
    return region.startswith("!$omp")


def run_load(profile: Profile) -> RunLoad:
    wall_time_s = profile.wall_time_s
    if not wall_time_s or wall_time_s < 0 or profile.times.is_difference:
        raise InputError(
            next(iter(profile.warnings), f"{profile.path} holds no measured time. Leave it out.")
        )
    times = _RegionTimes(profile)
    locations = profile.locations
    by_category = times.by_category()
    useful = by_category[Category.WORK]
    rank, thread = locations.rank[times.cpus], locations.thread[times.cpus]
    on_master = by_category[:, _SERIAL] + by_category[:, _PARALLEL] / times.threads
    return RunLoad(
        path=profile.path,
        program=profile.subject.rpartition(" on ")[0],
        ranks=locations.ranks,
        threads=locations.threads_per_rank,
        workers=locations.workers,
        wall_time_s=wall_time_s,
        rank=rank,
        thread=thread,
        useful_s=useful.sum(axis=0),
        serial_s=useful[_SERIAL] * times.has_parallel_regions,
        outside_mpi_s=(on_master.sum(axis=0) - on_master[Category.MPI])[times.masters],
        category_s=by_category.sum(axis=(1, 2)) / locations.workers,
        regions=times.regions(useful),
        warnings=profile.warnings + _device_warning(profile),
    )


def _device_warning(profile: Profile) -> tuple[str, ...]:
    if profile.locations.is_cpu.all():
        return ()
    return ("Only CPU threads count as workers; time on accelerators is not counted as useful.",)


def _by_caller(tree: CallTree) -> tuple[Ints, list[str], list[str], Ints]:
    """Numbers the pairs of region and caller: each node's pair, and what each pair stands for."""
    numbers = {"": 0}
    named = [numbers.setdefault(region.name, len(numbers)) for region in tree.regions]
    name = np.array(named)[tree.region]
    is_function = (tree.parent >= 0) & ~tree.where(lambda region: region.paradigm == "openmp")
    caller = np.append(name, 0)[np.append(tree.nearest(is_function), -1)[tree.parent]]
    _, first, pair = np.unique(name * len(numbers) + caller, return_index=True, return_inverse=True)
    texts = np.array(list(numbers), object)
    return pair, texts[name[first]].tolist(), texts[caller[first]].tolist(), tree.category[first]


class _RegionTimes:
    """Time as regions × (serial, parallel) × CPU locations, a bounded slab at a time."""

    def __init__(self, profile: Profile) -> None:
        tree, locations = profile.tree, profile.locations
        self._profile = profile
        self.cpus = np.flatnonzero(locations.is_cpu)
        if not len(self.cpus):
            raise InputError(f"{profile.path} has no CPU threads.")
        self.threads = locations.threads[self.cpus]
        _, self.masters, self._process = np.unique(
            locations.rank[self.cpus], return_index=True, return_inverse=True
        )
        self._region, self._names, self._callers, self._category = _by_caller(tree)
        opens = tree.where(lambda region: region.role == "parallel")
        self._in_parallel = (tree.nearest(opens) >= 0) | tree.in_task
        self.has_parallel_regions = bool(opens.any())
        self._step = max(1, _MOST_VALUES_AT_ONCE // (2 * len(locations)))
        self._only_slab = self._slab(0) if len(self._names) <= self._step else None
        self._is_team_worker: Mask = np.zeros(len(self.cpus), bool)

    def by_category(self) -> Floats:
        sums = np.zeros((len(Category), 2, len(self.cpus)))
        for regions, slab in self._slabs():
            for category in set(self._category[regions].tolist()):
                sums[category] += slab[self._category[regions] == category].sum(axis=0)
        # Scalasca books the time that a team's workers idle to what the master does meanwhile.
        self._is_team_worker = sums[:, _PARALLEL].sum(axis=0) > 0
        self._is_team_worker[self.masters] = False
        sums[:, _SERIAL, self._is_team_worker] = 0
        return sums

    def regions(self, useful: Floats) -> RegionLoads:
        in_team = useful[_PARALLEL] / self.threads
        master_of = self.masters[self._process]
        # A thread outside any team, such as a POSIX thread, stands for itself.
        before = np.where(self._is_team_worker, master_of, np.arange(len(self.cpus)))
        busiest = int((useful[_SERIAL, before] + in_team).argmax())
        mean, most, serial, parallel = np.empty((4, len(self._names)))
        for regions, slab in self._slabs():
            slab[:, _SERIAL, self._is_team_worker] = 0
            mean[regions] = slab.sum(axis=(1, 2)) / self.threads.sum()
            most[regions] = (slab[:, _SERIAL] + slab[:, _PARALLEL] / self.threads).max(axis=1)
            serial[regions] = slab[:, _SERIAL, before[busiest]]
            parallel[regions] = slab[:, _PARALLEL, busiest] / self.threads[busiest]
        return RegionLoads(
            names=self._names,
            callers=self._callers,
            category=self._category,
            mean_s=mean,
            max_s=most,
            busiest_s=serial + parallel,
            serial_s=serial * self.has_parallel_regions,
        )

    def _slabs(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self._names), self._step):
            slab = self._slab(start) if self._only_slab is None else self._only_slab
            yield slice(start, start + len(slab)), slab

    def _slab(self, start: int) -> Floats:
        count = min(self._step, len(self._names) - start)
        offset = self._region - start
        inside = self._profile.counted & (offset >= 0) & (offset < count)
        labels = np.where(inside, 2 * offset + self._in_parallel, -1)
        sums = self._profile.by_location(labels, 2 * count)[:, self.cpus]
        return np.maximum(sums, 0).reshape(count, 2, -1)
