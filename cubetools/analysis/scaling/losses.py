"""Where a run loses time: by POP's efficiencies, by load imbalance, and by region."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cubetools.analysis.runs.computation import over
from cubetools.analysis.runs.region_loads import SideBySide
from cubetools.analysis.runs.run_load import RunLoad, is_construct
from cubetools.arrays import Floats, grouped
from cubetools.profile.region import Category

SERIAL, IMBALANCE, MORE_WORK, FORK_AND_JOIN = "serial", "imbalance", "more work", "fork and join"
_NEARLY_ALL = 0.9
_ON_ONE_WORKER = 0.95


def pop(load: RunLoad, ideal_useful_s: float | None) -> dict[str, float | None]:
    """Each efficiency is the product of those below it. A factor that is unknown is None.

    `ideal_useful_s` is the useful time that the baseline's workers would need for this run.
    """
    mean_s = load.computation.useful_s / load.workers
    # A lone worker has nobody to be out of balance with, or to communicate with.
    has_balance = load.knows_threads and (load.workers > 1 or ideal_useful_s is not None)
    most_s = float(load.useful_s.max()) if has_balance else None
    with_io_s = most_s and float((load.useful_s + load.io_s).max())
    parallel, balance = mean_s / load.time_s, over(mean_s, most_s)
    knows_waiting = load.knows_waiting or load.workers == 1
    communication = over(with_io_s, load.time_s) if knows_waiting else None
    scalability = over(ideal_useful_s, load.computation.useful_s)
    io = over(most_s, with_io_s) if load.io_s.any() else None
    replayed = load.transfer_efficiency
    transfer = max(replayed, communication) if replayed and communication else None
    efficiencies = {
        "global_efficiency": scalability and parallel * scalability,
        "parallel_efficiency": parallel,
        "load_balance": balance,
        "communication_efficiency": communication,
        "serialisation_efficiency": over(communication, transfer),
        "transfer_efficiency": transfer,
        "io_efficiency": io,
        "computation_scalability": scalability,
    }
    mean_rank_s, most_rank_s = float(load.outside_mpi_s.mean()), float(load.outside_mpi_s.max())
    mpi = {
        "parallel_efficiency": mean_rank_s / load.time_s,
        "load_balance": over(mean_rank_s, most_rank_s),
        "communication_efficiency": most_rank_s / load.time_s if load.knows_waiting else None,
    }
    both = efficiencies | {"parallel_efficiency": parallel / (io or 1)}
    efficiencies |= {f"mpi_{key}": mpi[key] if load.ranks > 1 else None for key in mpi}
    return efficiencies | {
        f"omp_{key}": over(both[key], mpi[key]) if load.uses_openmp else None for key in mpi
    }


def balance(load: RunLoad | None) -> dict[str, float | None]:
    """The gain is what even loads would win. Its serial part lies outside parallel regions."""
    keys = "load_imbalance", "balance_gain_s", "serial_s", "busiest_rank", "busiest_thread"
    if not load or load.is_partial or not load.knows_threads or not load.useful_s.any():
        return dict.fromkeys(keys)
    mean_s, most_s = float(load.useful_s.mean()), float(load.useful_s.max())
    busiest, gain_s = load.useful_s.argmax(), max(0.0, most_s - mean_s)
    serial_s = min(gain_s, float(load.serial_s[busiest]) * (1 - 1 / load.threads))
    rank, thread = int(load.locations.rank[busiest]), int(load.locations.thread[busiest])
    return dict(zip(keys, (most_s / mean_s, gain_s, serial_s, rank, thread), strict=True))


def region_balance(load: RunLoad) -> list[dict[str, Any]]:
    """The regions of useful work, by the time that balance would win."""
    regions = load.regions
    work = np.flatnonzero(regions.is_work & (regions.mean_s > 0) & load.knows_threads)
    gain_s = np.maximum(regions.max_s - regions.mean_s, 0)
    return [
        {
            "region": regions.names[at],
            "caller": regions.callers[at],
            "mean_s": float(regions.mean_s[at]),
            "max_s": float(regions.max_s[at]),
            "imbalance": float(regions.max_s[at] / regions.mean_s[at]),
            "balance_gain_s": float(gain_s[at]),
            "is_serial": bool(load.threads > 1 and regions.serial_s[at] > regions.max_s[at] / 2),
            "max_rank": int(load.locations.rank[regions.max_at[at]]),
            "max_thread": int(load.locations.thread[regions.max_at[at]]),
        }
        for at in work[np.argsort(-gain_s[work], kind="stable")]
    ]


@dataclass(frozen=True)
class Loss:
    region: str
    caller: str
    """The function under which nearly all of it is lost, if there is one."""
    cause: str
    """`serial`, `imbalance`, `more work`, `fork and join`, or a category such as `mpi`."""
    time_s: float
    ideal_s: float
    loss_s: float


def region_losses(baseline: RunLoad, run: RunLoad, ideal_share: Floats, weak: bool) -> list[Loss]:
    """Ideally, each region of the baseline would take its `ideal_share` of its time."""
    before, after = baseline.regions, run.regions
    one, other = (set(filter(is_construct, each.names)) for each in (before, after))
    by_function = len(one ^ other) > len(one & other)
    sites = SideBySide(_sites(load, run.program, by_function) for load in (baseline, run))
    ideal_s, time_s = sites.sums([before.busiest_s * ideal_share, after.busiest_s]).tolist()
    ideal_mean_s, mean_s = sites.sums([before.mean_s * ideal_share, after.mean_s]).tolist()
    _, serial_s = sites.sums([before.serial_s, after.serial_s])
    _, forks = sites.sums([before.forks, after.forks])
    losses = []
    for at, (name, caller, category) in enumerate(sites.keys):
        loss_s = time_s[at] - ideal_s[at]
        is_one_workers = time_s[at] > _ON_ONE_WORKER * mean_s[at] * run.workers
        if category == Category.RUNTIME and forks[at]:
            cause = FORK_AND_JOIN
        elif category != Category.WORK:
            cause = Category(category).key
        elif not weak and (is_one_workers or (run.threads > 1 and serial_s[at] > time_s[at] / 2)):
            cause = SERIAL
        else:
            cause = MORE_WORK if abs(mean_s[at] - ideal_mean_s[at]) > abs(loss_s) / 2 else IMBALANCE
        if category != Category.STARTUP:
            losses.append(Loss(name, caller, cause, time_s[at], ideal_s[at], loss_s))
    by_region = grouped(losses, lambda loss: (loss.region, loss.cause))
    return sorted(map(_over_callers, by_region.values()), key=lambda loss: -loss.loss_s)


def _sites(load: RunLoad, program: str, by_function: bool) -> Iterator[tuple[str, str, int]]:
    """`by_function` is for builds whose constructs lie on other lines, or that have none."""
    names, callers, categories = load.regions.names, load.regions.callers, load.regions.category
    for name, caller, category in zip(names, callers, categories.tolist(), strict=True):
        if by_function and category == Category.WORK:
            name, caller = caller if is_construct(name) else name, ""
        yield program if name in ("", load.program) else name, caller, category


def _over_callers(parts: list[Loss]) -> Loss:
    main = max(parts, key=lambda loss: loss.loss_s)
    time_s, ideal_s = sum(each.time_s for each in parts), sum(each.ideal_s for each in parts)
    caller = main.caller if main.loss_s >= _NEARLY_ALL * (time_s - ideal_s) else ""
    return Loss(main.region, caller, main.cause, time_s, ideal_s, time_s - ideal_s)
