"""A profile reduced to what a study of many runs needs: who was busy, and with what."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cubetools.analysis.runs.computation import Computation
from cubetools.analysis.runs.posix_threads import JOIN, joining_threads
from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.narrowing import Narrowing
from cubetools.profile.call_sites import call_sites
from cubetools.profile.counters import FileTraffic, file_traffic, useful_counts
from cubetools.profile.hidden_tasks import HidingBlock, hiding_block
from cubetools.profile.locations import Locations, overloaded
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

_MOST_VALUES_AT_ONCE = 1 << 21
_UNEVENLY_OFF = 0.05
"""As a share of the run."""
_MOST_UNEVEN_REGIONS = 8
_SYNCHRONISING = (Category.WAITING, Category.LOCKS, Category.MPI, Category.RUNTIME)
_SERIAL, _PARALLEL = 0, 1
_DEVICE_WARNING = (
    "Only CPU threads count as workers; time on accelerators is not counted as useful."
)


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
    max_at: Ints
    """The CPU location that has `max_s`."""
    uneven: Mapping[int, Floats]
    """For the few most uneven regions of work, the time on each CPU location."""
    visits: Floats
    calls: Floats
    """The visits of the mean rank or, in parallel regions, of the mean worker."""
    forks: Floats
    """How often the mean rank enters a parallel region straight from it."""
    is_collective: Mask
    in_task: Mask


@dataclass(frozen=True, eq=False)
class RunLoad:
    path: Path
    program: str
    locations: Locations
    """Those on CPUs."""
    wall_time_s: float
    time_s: float
    """The wall time without start-up and shutdown."""
    useful_s: Floats
    """By location, as are `serial_s` and `io_s`."""
    serial_s: Floats
    """The part of the useful time outside parallel regions, or 0 if the program has none."""
    io_s: Floats
    outside_mpi_s: Floats
    """By rank, on its master thread, and without start-up."""
    category_s: Floats
    """By `Category`, the mean over all workers."""
    device_work_s: float | None
    """On the busiest stream, if there are devices."""
    is_partial: bool
    """Whether some ranks recorded less of the run than others."""
    computation: Computation
    files: FileTraffic | None
    regions: RegionLoads
    hiding_block: HidingBlock | None
    warnings: tuple[str, ...]
    narrowing: Narrowing
    transfer_efficiency: float | None = None

    @property
    def ranks(self) -> int:
        return self.locations.ranks

    @property
    def threads(self) -> int:
        return self.locations.threads_per_rank

    @property
    def workers(self) -> int:
        return self.locations.workers

    def overloaded_in(self, region: int) -> Mask:
        if region in self.regions.uneven:
            return overloaded(self.regions.uneven[region])
        return np.asarray(np.arange(len(self.locations)) == self.regions.max_at[region])

    @property
    def knows_threads(self) -> bool:
        """False where Score-P summed each process's threads."""
        return len(self.useful_s) == self.workers

    @property
    def knows_work(self) -> bool:
        """False where only library calls were recorded, and not the time between them."""
        return bool((self.regions.category == Category.WORK).any() or self.regions.forks.any())

    @property
    def knows_waiting(self) -> bool:
        """False where no call that communicates or synchronises was recorded."""
        return bool(np.isin(self.regions.category, _SYNCHRONISING).any())

    @property
    def uses_openmp(self) -> bool:
        return any(map(is_construct, self.regions.names))


def is_construct(region: str) -> bool:
    return region.startswith("!$omp")


def run_load(profile: Profile) -> RunLoad:
    wall_time_s, time_s = profile.wall_time_s, profile.run_time_s
    if not wall_time_s or not time_s or wall_time_s < 0 or profile.times.is_difference:
        raise InputError(
            next(iter(profile.warnings), f"{profile.path} holds no measured time. Leave it out.")
        )
    times = _RegionTimes(profile)
    locations = profile.locations
    by_category = times.by_category()
    useful = by_category[Category.WORK]
    on_master = by_category[:, _SERIAL] + by_category[:, _PARALLEL] / times.threads
    outside_mpi = on_master.sum(axis=0) - on_master[Category.MPI] - on_master[Category.STARTUP]
    useful_s = useful.sum(axis=0)
    device_work_s = None if locations.is_cpu.all() else _device_work(profile) or None
    off_s = _switched_off(profile)[times.cpus][times.masters]
    is_partial = bool(np.ptp(off_s) > _UNEVENLY_OFF * time_s)
    warnings = [*profile.warnings, *[_DEVICE_WARNING] * bool(device_work_s)]
    if is_partial:
        warnings.append(
            f"The ranks of {profile.path} have measurement off for different times, so their "
            "balance and efficiency are unknown. Switch it on all ranks alike."
        )
    return RunLoad(
        path=profile.path,
        transfer_efficiency=profile.transfer_efficiency if profile.locations.ranks > 1 else None,
        program=profile.program,
        locations=times.locations,
        wall_time_s=wall_time_s,
        time_s=time_s,
        useful_s=useful_s,
        serial_s=useful[_SERIAL] * times.sites.is_parallel.any(),
        io_s=by_category[Category.IO].sum(axis=0),
        outside_mpi_s=outside_mpi[times.masters],
        category_s=by_category.sum(axis=(1, 2)) / times.locations.workers,
        device_work_s=device_work_s,
        is_partial=is_partial,
        computation=Computation(*useful_counts(profile), float(useful_s.sum())),
        files=file_traffic(profile),
        regions=times.regions(useful),
        hiding_block=hiding_block(profile),
        warnings=tuple(warnings),
        narrowing=profile.narrowing,
    )


def _switched_off(profile: Profile) -> Floats:
    if profile.switched_off is not None:
        return profile.switched_off
    if not profile.is_switched_off.any():
        return np.zeros(len(profile.locations))
    return np.asarray(profile.by_location(np.where(profile.is_switched_off, 0, -1), 1)[0])


def _device_work(profile: Profile) -> float:
    return float(profile.category_by_location()[Category.WORK, ~profile.locations.is_cpu].max())


class _RegionTimes:
    """Time as regions × (serial, parallel) × CPU locations, a bounded slab at a time."""

    def __init__(self, profile: Profile) -> None:
        locations = profile.locations
        self._profile = profile
        self.cpus = np.flatnonzero(locations.is_cpu)
        if not len(self.cpus):
            raise InputError(f"{profile.path} has no CPU threads.")
        self.sites = call_sites(profile.tree, profile.category)
        self._is_join = np.array([name == JOIN for name in self.sites.names])
        self._joiners = joining_threads(profile) if self._is_join.any() else np.empty(0, np.int64)
        self.cpus = np.delete(self.cpus, self.cpus.searchsorted(self._joiners))
        is_all = len(self.cpus) == len(locations)
        self.locations = locations if is_all else locations.only(self.cpus)
        self.threads = self.locations.threads
        _, self.masters, self._process = np.unique(
            self.locations.rank, return_index=True, return_inverse=True
        )
        self._step = max(1, _MOST_VALUES_AT_ONCE // (2 * len(locations)))
        self._only_slab = self._slab(0) if len(self.sites.names) <= self._step else None
        self._is_team_worker: Mask = np.zeros(len(self.cpus), bool)

    def by_category(self) -> Floats:
        sums = np.zeros((len(Category), 2, len(self.cpus)))
        for regions, slab in self._slabs():
            for category in set(self.sites.category[regions].tolist()):
                sums[category] += slab[self.sites.category[regions] == category].sum(axis=0)
        self._is_team_worker = sums[:, _PARALLEL].sum(axis=0) > 0
        self._is_team_worker[self.masters] = False
        return sums

    def regions(self, useful: Floats) -> RegionLoads:
        in_team = useful[_PARALLEL] / self.threads
        master_of = self.masters[self._process]
        # A thread outside any team, such as a POSIX thread, stands for itself.
        before = np.where(self._is_team_worker, master_of, np.arange(len(self.cpus)))
        busiest = int((useful[_SERIAL, before] + in_team).argmax())
        sites = self.sites
        mean, most, serial, parallel = np.empty((4, len(sites.names)))
        most_at = np.empty(len(sites.names), np.int64)
        uneven: dict[int, Floats] = {}
        for regions, slab in self._slabs():
            each = slab[:, _SERIAL] + slab[:, _PARALLEL] / self.threads
            mean[regions] = slab.sum(axis=(1, 2)) / self.threads.sum()
            most[regions], most_at[regions] = each.max(axis=1), each.argmax(axis=1)
            excess = (most - mean)[regions] * (sites.category[regions] == Category.WORK)
            worst = np.argsort(-excess)[:_MOST_UNEVEN_REGIONS]
            uneven |= zip((regions.start + worst).tolist(), each[worst], strict=True)
            kept = sorted(uneven, key=lambda at: mean[at] - most[at])[:_MOST_UNEVEN_REGIONS]
            uneven = {at: uneven[at] for at in kept}
            serial[regions] = slab[:, _SERIAL, before[busiest]]
            parallel[regions] = slab[:, _PARALLEL, busiest] / self.threads[busiest]
        visits, calls, forks = self._counts()
        return RegionLoads(
            names=sites.names,
            callers=sites.callers,
            category=sites.category,
            mean_s=mean,
            max_s=most,
            busiest_s=serial + parallel,
            serial_s=serial * sites.is_parallel.any(),
            max_at=most_at,
            uneven=uneven,
            visits=visits,
            calls=calls,
            forks=forks,
            is_collective=sites.is_collective,
            in_task=sites.in_task,
        )

    def _counts(self) -> list[Floats]:
        profile, sites = self._profile, self.sites
        if not profile.has("visits"):
            return [np.zeros(len(sites.names))] * 3
        # A stub's visits are resumptions.
        visits = profile.totals("visits") * ~profile.tree.is_stub
        calls = visits / np.where(sites.in_parallel, self.threads.sum(), len(self.masters))
        forks = profile.tree.children_sum(calls * sites.is_parallel)
        return [np.bincount(sites.of_node, each).astype(float) for each in (visits, calls, forks)]

    def _slabs(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.sites.names), self._step):
            slab = self._slab(start) if self._only_slab is None else self._only_slab
            yield slice(start, start + len(slab)), slab

    def _slab(self, start: int) -> Floats:
        count = min(self._step, len(self.sites.names) - start)
        offset = self.sites.of_node - start
        inside = (
            self._profile.counted
            & ~self._profile.is_switched_off
            & (offset >= 0)
            & (offset < count)
        )
        labels = np.where(inside, 2 * offset + self.sites.in_parallel, -1)
        sums = self._profile.by_location(labels, 2 * count)
        if len(self._joiners):
            # What such a thread does before and after counts for the first that it creates.
            is_own = ~self._is_join[start : start + count].repeat(2)
            sums[:, self._joiners + 1] += sums[:, self._joiners] * is_own[:, None]
        if len(self.cpus) < sums.shape[1]:
            sums = sums[:, self.cpus]
        return np.maximum(sums, 0).reshape(count, 2, -1)
