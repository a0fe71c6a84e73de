"""Load imbalance, and the POP hierarchy of efficiencies."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.runs.computation import over
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.profile.region import Category


@dataclass(frozen=True)
class Pop:
    """Each efficiency is the product of those below it. A factor that is unknown is None."""

    global_efficiency: float | None
    parallel_efficiency: float
    load_balance: float | None
    communication_efficiency: float | None
    serialisation_efficiency: float | None
    transfer_efficiency: float | None
    io_efficiency: float | None
    computation_scalability: float | None
    mpi_parallel_efficiency: float | None
    mpi_load_balance: float | None
    mpi_communication_efficiency: float | None
    omp_parallel_efficiency: float | None
    omp_load_balance: float | None
    omp_communication_efficiency: float | None


@dataclass(frozen=True)
class Balance:
    load_imbalance: float | None
    """The largest useful time over the mean."""
    balance_gain_s: float | None
    """What the run would gain if all workers had the mean load."""
    serial_s: float | None
    """The part of that gain which is work outside parallel regions."""
    busiest_rank: int | None = None
    busiest_thread: int | None = None


@dataclass(frozen=True)
class RegionBalance:
    region: str
    caller: str
    mean_s: float
    max_s: float
    imbalance: float
    balance_gain_s: float
    is_serial: bool
    max_rank: int
    max_thread: int


def _mean_and_most(load: RunLoad) -> tuple[float, float | None]:
    most = float(load.useful_s.max()) if load.knows_threads else None
    return float(load.useful_s.sum()) / load.workers, most


def pop(load: RunLoad, ideal_useful_s: float | None) -> Pop:
    """`ideal_useful_s` is the useful time that the baseline's workers would need for this run."""
    mean, most = _mean_and_most(load)
    if load.workers == 1 and ideal_useful_s is None:
        most = None  # There is nobody to be out of balance with, or to communicate with.
    with_io = most and float((load.useful_s + load.io_s).max())
    parallel = mean / load.time_s
    balance = over(mean, most)
    communication = over(with_io, load.time_s) if load.knows_waiting or load.workers == 1 else None
    scalability = over(ideal_useful_s, mean * load.workers)
    outside = load.outside_mpi_s
    mpi_balance = over(float(outside.mean()), float(outside.max()))
    mpi_communication = float(outside.max()) / load.time_s if load.knows_waiting else None
    mpi_parallel = float(outside.mean()) / load.time_s
    io = over(most, with_io) if load.io_s.any() else None
    replayed = load.transfer_efficiency
    transfer = max(replayed, communication) if replayed and communication else None
    mpi = (mpi_parallel, mpi_balance, mpi_communication)
    omp = map(over, (parallel / (io or 1), balance, communication), mpi)
    unmeasured = (None, None, None)
    return Pop(
        scalability and parallel * scalability,
        parallel,
        balance,
        communication,
        over(communication, transfer),
        transfer,
        io,
        scalability,
        *(mpi if load.ranks > 1 else unmeasured),
        *(omp if load.uses_openmp else unmeasured),
    )


def balance(load: RunLoad) -> Balance:
    mean, most = _mean_and_most(load)
    if most is None or not mean:
        return Balance(None, None, None)
    busiest = load.useful_s.argmax()
    serial_s = float(load.serial_s[busiest]) * (1 - 1 / load.threads)
    gain_s = max(0.0, most - mean)
    rank, thread = int(load.locations.rank[busiest]), int(load.locations.thread[busiest])
    return Balance(most / mean, gain_s, min(serial_s, gain_s), rank, thread)


def region_balance(load: RunLoad) -> list[RegionBalance]:
    """The regions of useful work, by the time that balance would win."""
    regions = load.regions
    if not load.knows_threads or load.is_partial:
        return []
    work = np.flatnonzero((regions.category == Category.WORK) & (regions.mean_s > 0))
    gain = np.maximum(regions.max_s - regions.mean_s, 0)
    is_serial = (load.threads > 1) & (regions.serial_s > regions.max_s / 2)
    return [
        RegionBalance(
            region=regions.names[at],
            caller=regions.callers[at],
            mean_s=float(regions.mean_s[at]),
            max_s=float(regions.max_s[at]),
            imbalance=float(regions.max_s[at] / regions.mean_s[at]),
            balance_gain_s=float(gain[at]),
            is_serial=bool(is_serial[at]),
            max_rank=int(load.locations.rank[regions.max_at[at]]),
            max_thread=int(load.locations.thread[regions.max_at[at]]),
        )
        for at in work[np.argsort(-gain[work], kind="stable")]
    ]
