"""Says in words why a run is not more efficient, and on which ranks or threads."""

from collections.abc import Iterator

import numpy as np

from cubetools.analysis.runs.computation import changes
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.analysis.scaling.efficiency import RegionBalance, region_balance
from cubetools.analysis.scaling.losses import FORK_AND_JOIN, IMBALANCE, MORE_WORK, SERIAL, Loss
from cubetools.analysis.scaling.series import Point, ScalingSeries
from cubetools.profile.locations import overloaded
from cubetools.profile.region import Category
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.signatures import function_name
from cubetools.units import count, counted, number, percent, ratio, seconds

_WORTH_SAYING = 0.05
"""As a share of the run's time."""
_WORTH_NAMING = 0.1
"""As a share of what is lost."""
_VISIBLE = 0.01
_ADVICE = {
    SERIAL: "Parallelise {}, or overlap it with the parallel work.",
    IMBALANCE: "Share out the work in {} more evenly.",
    MORE_WORK: "The work in {} grows with the workers. Look for work that each worker "
    "repeats, for more iterations, and for shared memory bandwidth (`cubetools contention`).",
    FORK_AND_JOIN: "Open one parallel region around the loop in {}, or merge its regions.",
    "mpi": "Even the busiest rank spends this in {}. It waits for ranks that are slower in some "
    "steps, or for the data. Only a trace tells which.",
    "waiting": "Even the busiest thread waits in {}. Remove barriers, or balance each step.",
    "creation": "Create fewer, larger tasks: see `cubetools cutoff`.",
    "locks": "Take {} less often, or reduce into private copies.",
    "measurement": "The measurement itself costs this. Filter it with `cubetools filter`.",
}
_OVERHEADS = {
    Category.CREATION: "creating tasks",
    Category.WAITING: "waiting in OpenMP",
    Category.LOCKS: "waiting for locks",
    Category.MPI: "in MPI",
    Category.RUNTIME: "in runtimes",
    Category.IO: "in file I/O",
    Category.MEASUREMENT: "in the measurement system",
}


def _named(load: RunLoad, region: str, caller: str) -> str:
    if (region, caller) == (load.program, "") and region != "main":
        return f"{region}'s own code"
    path = [region] if caller in ("", region) else [caller, region]
    return " > ".join(map(function_name, path))


def _who(load: RunLoad, each: Loss | RegionBalance) -> str:
    """The workers that have the most of a region."""
    regions = load.regions
    sites = [at for at, name in enumerate(regions.names) if name == each.region]
    if not sites:
        return load.locations.name(overloaded(load.useful_s))
    site = max(sites, key=lambda at: (regions.callers[at] == each.caller, regions.max_s[at]))
    return load.locations.name(load.overloaded_in(site))


def _if_hidden(load: RunLoad, region: str) -> str:
    block = load.hiding_block
    return f"{block.readings} {block.action}" if block and region in block.regions else ""


def largest_loss(series: ScalingSeries) -> Iterator[Finding]:
    last = series.fastest[-1]
    if not _tells_losses(series) or not (load := last.run.load):
        return
    top, *rest = series.losses
    name = _named(load, top.region, top.caller)
    others = [
        f"{_named(load, each.region, each.caller)} ({seconds(each.loss_s)}, {each.cause})"
        for each in rest[:3]
        if each.loss_s > _WORTH_NAMING * series.lost_s
    ]
    is_uneven = top.cause in (SERIAL, IMBALANCE) and load.knows_threads
    yield Finding(
        f"{name} costs {series.name} most: {seconds(top.loss_s)} on {count(last.workers)} "
        f"workers ({top.cause}).",
        reason=(f"Most of it falls on {_who(load, top)}. " if is_uneven else "")
        + f"The run takes {seconds(series.lost_s)} longer than its ideal."
        + (f" Next: {listed(others)}." if others else ""),
        action=(is_uneven and _if_hidden(load, top.region))
        or _ADVICE.get(top.cause, "").format(name),
        stake_s=top.loss_s,
        evidence="losses",
        tone="problem",
    )


def more_work(series: ScalingSeries) -> Iterator[Finding]:
    first, last = series.fastest[0], series.fastest[-1]
    scalability = last.pop and last.pop.computation_scalability
    if not (scalability and first.run.load and last.run.load) or series.looks_weak:
        return
    cause, action = last.factors.blame(scalability)
    if cause and 1 - scalability >= _WORTH_SAYING:
        yield Finding(
            f"The work of {series.name} takes {ratio(1 / scalability)} its ideal time on "
            f"{count(last.workers)} workers, because of {cause}.",
            reason=changes(first.run.load.computation, last.run.load.computation),
            action=action,
            evidence="computation",
        )


def file_calls(load: RunLoad) -> Iterator[Finding]:
    if load.files and load.io_s.max() >= _WORTH_SAYING * load.time_s:
        yield Finding(str(load.files), action="`cubetools tree --metric io_bandwidth` says where.")


def _tells_losses(series: ScalingSeries) -> bool:
    is_large = series.lost_s >= _WORTH_SAYING * series.fastest[-1].time_s
    return bool(series.losses) and is_large and not series.looks_weak


def one_run(name: str, point: Point, load: RunLoad, efficiency: float) -> Iterator[Finding]:
    assert point.pop
    share = load.category_s / load.time_s
    parts = [
        f"{percent(share[category])} {words}"
        for category, words in _OVERHEADS.items()
        if share[category] >= _VISIBLE
    ]
    if (idle := 1 - share[[Category.WORK, *_OVERHEADS]].sum()) >= _VISIBLE:
        parts.append(f"{percent(idle)} idle")
    reasons = [f"The rest is {listed(parts)}."] if parts else []
    if load.device_work_s is not None:
        busy = percent(load.device_work_s / load.time_s)
        reasons.append(f"Its busiest device stream computes for {busy} of the run.")
    is_efficient = point.pop.parallel_efficiency >= efficiency
    yield Finding(
        f"{name} spends {percent(point.pop.parallel_efficiency)} of the time of its "
        f"{counted(load.workers, 'worker')} on useful work.",
        reason=" ".join(reasons),
        action=_ADVICE["creation"] if share[Category.CREATION] > _WORTH_SAYING else "",
        evidence="pop",
        # A host that waits for a busy device is no problem.
        tone="fine" if is_efficient else "note" if load.device_work_s else "problem",
    )
    yield from _fork_and_join(name, load)


def _fork_and_join(name: str, load: RunLoad) -> Iterator[Finding]:
    regions = load.regions
    is_forking = (regions.category == Category.RUNTIME) & (regions.forks > 0)
    spent_s = regions.busiest_s * is_forking
    if spent_s.sum() > _WORTH_SAYING * load.time_s:
        site, forks = int(spent_s.argmax()), regions.forks[is_forking].sum()
        where = function_name(regions.names[site])
        yield Finding(
            f"{name} spends {seconds(spent_s.sum())} of {seconds(load.time_s)} on fork and join, "
            f"most of it in {where}.",
            reason=f"It enters parallel regions {count(forks)} times, at "
            f"{seconds(spent_s.sum() / forks)} each. That holds any code between the regions too, "
            "which only a trace tells apart.",
            action=_ADVICE[FORK_AND_JOIN].format(where),
            stake_s=float(spent_s.sum()),
            evidence="pop",
            tone="problem",
        )


def imbalance(series: ScalingSeries, point: Point, load: RunLoad) -> Iterator[Finding]:
    factor = point.balance.load_imbalance
    gain_s, serial_s = point.balance.balance_gain_s or 0.0, point.balance.serial_s or 0.0
    if factor is None or gain_s < _WORTH_SAYING * load.time_s:
        return
    regions = region_balance(load)
    is_serial = serial_s > gain_s / 2
    worst = next((each for each in regions if each.is_serial == is_serial), regions[0])
    told = series.losses[0] if _tells_losses(series) else None
    if told and told.region == worst.region and told.cause in (SERIAL, IMBALANCE):
        return
    name = _named(load, worst.region, worst.caller)
    where = (
        f"{seconds(serial_s)} of that is serial work, most of it in {name}."
        if is_serial
        else f"{name} is the most uneven: up to {seconds(worst.max_s)} on {_who(load, worst)}, "
        f"against {seconds(worst.mean_s)} on average."
    )
    yield Finding(
        f"{series.name} has a load imbalance of {number(factor)} on {count(point.workers)} "
        f"workers, with the most work on {load.locations.name(overloaded(load.useful_s))}: even "
        f"loads would win {seconds(gain_s)} of {seconds(load.time_s)}.",
        reason=where,
        action="`cubetools tasks` says whether the tasks are too few."
        if load.regions.in_task[load.regions.names.index(worst.region)]
        else _if_hidden(load, worst.region)
        or _ADVICE[SERIAL if is_serial else IMBALANCE].format(name),
        stake_s=gain_s,
        evidence="imbalance",
        tone="problem",
    )


def startup(series: ScalingSeries, load: RunLoad) -> Iterator[Finding]:
    if (startup_s := load.wall_time_s - load.time_s) >= _WORTH_SAYING * load.wall_time_s:
        regions = load.regions
        site = np.where(regions.category == Category.STARTUP, regions.mean_s, -1).argmax()
        is_outside = not regions.callers[site] and regions.names[site] == load.program
        where = "outside main" if is_outside else f"in {function_name(regions.names[site])}"
        yield Finding(
            f"Start-up and shutdown take {seconds(startup_s)} of the {seconds(load.wall_time_s)} "
            f"of {series.name}{' in its largest run' * (len(series.points) > 1)}.",
            reason=f"Most of that is {where}. It is left out of all times and efficiencies here.",
        )
