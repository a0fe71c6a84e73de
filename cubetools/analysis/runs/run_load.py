"""A profile reduced to what a study of many runs needs: who was busy, and with what."""

from functools import cached_property

import numpy as np

from cubetools.analysis.runs.account import Account
from cubetools.analysis.runs.computation import Computation
from cubetools.analysis.runs.cores import FALSIFYING, shared_cores
from cubetools.analysis.runs.region_loads import PARALLEL, SERIAL, RegionLoads, WorkerTimes
from cubetools.arrays import Floats
from cubetools.errors import InputError
from cubetools.profile.counters import file_traffic, useful_counts
from cubetools.profile.hidden_tasks import hiding_block
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.results.description import Finding

_UNEVENLY_OFF = 0.05
"""As a share of the run."""
_SYNCHRONISING = {Category.WAITING, Category.LOCKS, Category.MPI, Category.RUNTIME}


class RunLoad:
    """Unlike a profile, it is small and it pickles."""

    def __init__(self, profile: Profile) -> None:
        wall_time_s, time_s = profile.wall_time_s, profile.run_time_s
        self.warnings = list(profile.warnings)
        if not wall_time_s or not time_s or wall_time_s < 0 or profile.times.is_difference:
            no_time = f"{profile.path} holds no measured time. Leave it out."
            raise InputError(self.warnings[0] if self.warnings else no_time)
        self.path, self.program, self.narrowing = profile.path, profile.program, profile.narrowing
        self.time_s, self.startup_s = time_s, wall_time_s - time_s

        times = WorkerTimes(profile)
        self.locations, self.regions = times.locations, RegionLoads(times)
        self.ranks, self.threads = self.locations.ranks, self.locations.threads_per_rank
        self.workers = self.locations.workers
        # False where Score-P summed each process's threads.
        self.knows_threads = len(self.locations) == self.workers
        # False where only library calls were recorded, and not the time between them.
        self.knows_work = bool(self.regions.is_work.any() or self.regions.forks.any())
        self.knows_waiting = not _SYNCHRONISING.isdisjoint(self.regions.category.tolist())

        by_category, has_teams = times.by_category, times.sites.is_parallel.any()
        self.category_s = by_category.sum(axis=(1, 2)) / self.workers
        # By location. Serial time is useful time outside parallel regions, if there are any.
        self.useful_s, self.io_s = by_category[[Category.WORK, Category.IO]].sum(axis=1)
        self.serial_s = np.where(has_teams, by_category[Category.WORK, SERIAL], 0)
        own_s = by_category[:, SERIAL] + by_category[:, PARALLEL] / self.locations.threads
        outside_mpi_s = own_s.sum(axis=0) - own_s[Category.MPI] - own_s[Category.STARTUP]
        self.outside_mpi_s = outside_mpi_s[times.masters]

        self.computation = Computation(*useful_counts(profile), float(self.useful_s.sum()))
        self.files, self.hiding_block = file_traffic(profile), hiding_block(profile)
        self.transfer_efficiency = profile.transfer_efficiency if self.ranks > 1 else None
        self.shared_cores: list[Finding] = []
        """Only where that falsifies the run's times."""
        if self.category_s[Category.WORK] <= (1 - FALSIFYING) * time_s:
            found = list(shared_cores(Account(profile)))
            if sum(each.stake_s or 0 for each in found) >= FALSIFYING * time_s:
                self.shared_cores = found
        self.device_work_s = _busiest_device_s(profile)
        if self.device_work_s:
            self.warnings.append(
                "Only CPU threads count as workers; time on accelerators is not counted as useful."
            )
        off_s = _switched_off_s(profile)[times.columns[times.masters]]
        self.is_partial = bool(np.ptp(off_s) > _UNEVENLY_OFF * time_s)
        if self.is_partial:
            self.warnings.append(
                f"The ranks of {profile.path} have measurement off for different times, so their "
                "balance and efficiency are unknown. Switch it on all ranks alike."
            )

    @cached_property
    def uses_openmp(self) -> bool:
        return any(map(is_construct, self.regions.names))


def is_construct(region: str) -> bool:
    return region.startswith("!$omp")


def _switched_off_s(profile: Profile) -> Floats:
    if profile.switched_off is not None:
        return profile.switched_off
    if not profile.is_switched_off.any():
        return np.zeros(len(profile.locations))
    return np.asarray(profile.by_location(np.where(profile.is_switched_off, 0, -1), 1)[0])


def _busiest_device_s(profile: Profile) -> float:
    is_device = ~profile.locations.is_cpu
    return profile.category_by_location()[Category.WORK, is_device].max() if is_device.any() else 0
