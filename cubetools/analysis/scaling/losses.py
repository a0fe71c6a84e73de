"""Splits the gap between a run's time and its ideal among the regions."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.runs.run_load import RunLoad, is_construct
from cubetools.arrays import Floats
from cubetools.profile.region import Category

SERIAL, IMBALANCE, MORE_WORK, FORK_AND_JOIN = "serial", "imbalance", "more work", "fork and join"
_NEARLY_ALL = 0.9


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


@dataclass
class _Times:
    busiest_s: float = 0.0
    mean_s: float = 0.0
    serial_s: float = 0.0
    forks: float = 0.0


def region_losses(baseline: RunLoad, run: RunLoad, ideal_share: Floats, weak: bool) -> list[Loss]:
    """Ideally, each region of the baseline would take its `ideal_share` of its time."""
    by_function = baseline.uses_openmp != run.uses_openmp
    before = _by_region(baseline, run.program, by_function, ideal_share)
    after = _by_region(run, run.program, by_function, np.ones(len(run.regions.names)))
    parts: dict[tuple[str, str], list[Loss]] = {}
    for key in before | after:
        name, caller, category = key
        old, new = before.get(key, _Times()), after.get(key, _Times())
        ideal_s = old.busiest_s
        loss_s = new.busiest_s - ideal_s
        if category == Category.STARTUP:
            continue
        if category == Category.RUNTIME and new.forks:
            cause = FORK_AND_JOIN
        elif category != Category.WORK:
            cause = Category(category).key
        elif not weak and _is_serial(run, new):
            cause = SERIAL
        else:
            has_grown = abs(new.mean_s - old.mean_s) > abs(loss_s) / 2
            cause = MORE_WORK if has_grown else IMBALANCE
        loss = Loss(name, caller, cause, new.busiest_s, ideal_s, loss_s)
        parts.setdefault((name, cause), []).append(loss)
    return sorted(map(_over_callers, parts.values()), key=lambda loss: -loss.loss_s)


def _over_callers(parts: list[Loss]) -> Loss:
    main = max(parts, key=lambda loss: loss.loss_s)
    time_s, ideal_s = sum(each.time_s for each in parts), sum(each.ideal_s for each in parts)
    caller = main.caller if main.loss_s >= _NEARLY_ALL * (time_s - ideal_s) else ""
    return Loss(main.region, caller, main.cause, time_s, ideal_s, time_s - ideal_s)


def _is_serial(run: RunLoad, times: _Times) -> bool:
    is_one_workers = times.busiest_s > 0.95 * times.mean_s * run.workers
    return is_one_workers or (run.threads > 1 and times.serial_s > times.busiest_s / 2)


def _by_region(
    load: RunLoad, program: str, by_function: bool, share: Floats
) -> dict[tuple[str, str, int], _Times]:
    """`by_function` books a construct's work where a build without OpenMP has it."""
    regions = load.regions
    found: dict[tuple[str, str, int], _Times] = {}
    for at, (name, caller) in enumerate(zip(regions.names, regions.callers, strict=True)):
        category = int(regions.category[at])
        if by_function and category == Category.WORK:
            name, caller = caller if is_construct(name) else name, ""
        name = program if name in ("", load.program) else name
        times = found.setdefault((name, caller, category), _Times())
        times.busiest_s += float(regions.busiest_s[at] * share[at])
        times.mean_s += float(regions.mean_s[at] * share[at])
        times.serial_s += float(regions.serial_s[at])
        times.forks += float(regions.forks[at])
    return found
