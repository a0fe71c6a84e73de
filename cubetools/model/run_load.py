"""A profile reduced to what a study of many runs needs: who was busy, and with what."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cubetools.errors import InputError
from cubetools.model.arrays import Floats, Ints, Mask
from cubetools.model.call_sites import call_sites
from cubetools.model.profile import Profile
from cubetools.model.region import Category

_MOST_VALUES_AT_ONCE = 1 << 21
_SERIAL, _PARALLEL = 0, 1


@dataclass(frozen=True, eq=False)
class RegionLoads:
    """Exclusive seconds of each region, apart for each function that calls it."""

    names: tuple[str, ...]
    callers: tuple[str, ...]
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
    useful_s: Floats
    """By CPU location, as is `serial_s`."""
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
    on_master = by_category[:, _SERIAL] + by_category[:, _PARALLEL] / times.threads
    return RunLoad(
        path=profile.path,
        program=profile.subject.rpartition(" on ")[0],
        ranks=locations.ranks,
        threads=locations.threads_per_rank,
        workers=locations.workers,
        wall_time_s=wall_time_s,
        useful_s=useful.sum(axis=0),
        serial_s=useful[_SERIAL] * times.sites.has_parallel_regions,
        outside_mpi_s=(on_master.sum(axis=0) - on_master[Category.MPI])[times.masters],
        category_s=by_category.sum(axis=(1, 2)) / locations.workers,
        regions=times.regions(useful),
        warnings=profile.warnings + _device_warning(profile),
    )


def _device_warning(profile: Profile) -> tuple[str, ...]:
    if profile.locations.is_cpu.all():
        return ()
    return ("Only CPU threads count as workers; time on accelerators is not counted as useful.",)


class _RegionTimes:
    """Time as regions × (serial, parallel) × CPU locations, a bounded slab at a time."""

    def __init__(self, profile: Profile) -> None:
        locations = profile.locations
        self._profile = profile
        self.cpus = np.flatnonzero(locations.is_cpu)
        if not len(self.cpus):
            raise InputError(f"{profile.path} has no CPU threads.")
        self.threads = locations.threads[self.cpus]
        _, self.masters, self._process = np.unique(
            locations.rank[self.cpus], return_index=True, return_inverse=True
        )
        self.sites = call_sites(profile.tree)
        self._step = max(1, _MOST_VALUES_AT_ONCE // (2 * len(locations)))
        self._only_slab = self._slab(0) if len(self.sites.names) <= self._step else None
        self._is_team_worker: Mask = np.zeros(len(self.cpus), bool)

    def by_category(self) -> Floats:
        sums = np.zeros((len(Category), 2, len(self.cpus)))
        for regions, slab in self._slabs():
            for category in set(self.sites.category[regions].tolist()):
                sums[category] += slab[self.sites.category[regions] == category].sum(axis=0)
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
        mean, most, serial, parallel = np.empty((4, len(self.sites.names)))
        for regions, slab in self._slabs():
            slab[:, _SERIAL, self._is_team_worker] = 0
            mean[regions] = slab.sum(axis=(1, 2)) / self.threads.sum()
            most[regions] = (slab[:, _SERIAL] + slab[:, _PARALLEL] / self.threads).max(axis=1)
            serial[regions] = slab[:, _SERIAL, before[busiest]]
            parallel[regions] = slab[:, _PARALLEL, busiest] / self.threads[busiest]
        return RegionLoads(
            names=self.sites.names,
            callers=self.sites.callers,
            category=self.sites.category,
            mean_s=mean,
            max_s=most,
            busiest_s=serial + parallel,
            serial_s=serial * self.sites.has_parallel_regions,
        )

    def _slabs(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.sites.names), self._step):
            slab = self._slab(start) if self._only_slab is None else self._only_slab
            yield slice(start, start + len(slab)), slab

    def _slab(self, start: int) -> Floats:
        count = min(self._step, len(self.sites.names) - start)
        offset = self.sites.of_node - start
        inside = self._profile.counted & (offset >= 0) & (offset < count)
        labels = np.where(inside, 2 * offset + self.sites.in_parallel, -1)
        sums = self._profile.by_location(labels, 2 * count)
        if len(self.cpus) < sums.shape[1]:
            sums = sums[:, self.cpus]
        return np.maximum(sums, 0).reshape(count, 2, -1)
