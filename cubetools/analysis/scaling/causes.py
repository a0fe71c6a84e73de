"""Says in words why a series' largest run is not more efficient, and on which ranks or threads."""

from collections.abc import Iterator

import numpy as np

from cubetools.analysis.runs.account import UNRECORDED
from cubetools.analysis.runs.computation import Factors, changes
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.analysis.scaling.losses import FORK_AND_JOIN, IMBALANCE, MORE_WORK, SERIAL, Loss
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.model.trace import RUNNING_STATE
from cubetools.profile.locations import overloaded
from cubetools.profile.region import Category
from cubetools.results.description import Cause, Finding
from cubetools.results.records import listed
from cubetools.signatures import function_name
from cubetools.units import count, counted, number, percent, ratio, seconds

_WORTH_SAYING = 0.05
"""As a share of the run's time."""
_WORTH_NAMING = 0.1
"""As a share of what is lost."""
_VISIBLE = 0.01
_MANY_FORKS = 100
"""With fewer, the time may be that of starting the threads."""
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
_CAUSES: dict[str, Cause] = {"locks": "lock_contention", "io": "io", MORE_WORK: "more_work"}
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
    if region == RUNNING_STATE.name:
        return UNRECORDED
    path = [region] if caller in ("", region) else [caller, region]
    return " > ".join(map(function_name, path))


def _site(load: RunLoad, region: str, caller: str) -> int | None:
    """The call site that has the most of a region, if possible under that caller."""
    regions = load.regions
    sites = [at for at, name in enumerate(regions.names) if name == region]
    sites = [at for at in sites if regions.callers[at] == caller] or sites
    return max(sites, key=lambda at: regions.max_s[at], default=None)


def _who(load: RunLoad, site: int | None = None) -> str:
    """The workers that have the most of a call site, or of all useful time."""
    if site is None:
        return load.locations.name(overloaded(load.useful_s))
    if site in load.regions.uneven:
        return load.locations.name(overloaded(load.regions.uneven[site]))
    return load.locations.name(np.arange(len(load.locations)) == load.regions.max_at[site])


def _advice(load: RunLoad, region: str, caller: str, cause: str) -> str:
    block = load.hiding_block
    if cause in (SERIAL, IMBALANCE) and block and region in block.regions:
        return f"{block.readings} {block.action}"
    return _ADVICE.get(cause, "").format(_named(load, region, caller))


def _cause(load: RunLoad, site: int | None, kind: str) -> Cause | None:
    """None where a profile fits several causes, as with time in MPI or uneven tasks."""
    regions = load.regions
    if site is None or kind not in (SERIAL, IMBALANCE, FORK_AND_JOIN):
        return _CAUSES.get(kind)
    if kind == FORK_AND_JOIN:
        return "tiny_regions" if regions.forks[site] >= _MANY_FORKS else None
    if load.threads == 1:
        return "rank_imbalance"
    if regions.serial_s[site] > regions.busiest_s[site] / 2:
        return "serial" if kind == SERIAL else None
    is_loop = regions.names[site].startswith(("!$omp for", "!$omp do"))
    return "loop_imbalance" if is_loop and load.ranks == 1 else None


def _top_loss(series: ScalingSeries) -> Loss | None:
    is_large = series.lost_s >= _WORTH_SAYING * series.largest.time_s
    return series.losses[0] if series.losses and is_large and not series.looks_weak else None


def largest_loss(series: ScalingSeries, load: RunLoad) -> Iterator[Finding]:
    if not (top := _top_loss(series)):
        return
    others = [
        f"{_named(load, each.region, each.caller)} ({seconds(each.loss_s)}, {each.cause})"
        for each in series.losses[1:4]
        if each.loss_s > _WORTH_NAMING * series.lost_s
    ]
    site = _site(load, top.region, top.caller)
    reason = f"The run takes {seconds(series.lost_s)} longer than its ideal."
    if top.cause in (SERIAL, IMBALANCE) and load.knows_threads:
        reason = f"Most of it falls on {_who(load, site)}. {reason}"
    yield Finding(
        f"{_named(load, top.region, top.caller)} costs {series.name} most: {seconds(top.loss_s)} "
        f"on {count(load.workers)} workers ({top.cause}).",
        reason=f"{reason} Next: {listed(others)}." if others else reason,
        action=_advice(load, top.region, top.caller, top.cause),
        stake_s=top.loss_s,
        evidence="losses",
        tone="problem",
        cause=None if series.weak and top.cause == MORE_WORK else _cause(load, site, top.cause),
    )


def more_work(series: ScalingSeries, load: RunLoad) -> Iterator[Finding]:
    pop = series.pop(series.largest)
    if not (scalability := pop.get("computation_scalability")) or not series.baseline.load:
        return
    cause, action = Factors(*map(pop.get, Factors._fields)).blame(scalability)
    if cause and 1 - scalability >= _WORTH_SAYING:
        yield Finding(
            f"The work of {series.name} takes {ratio(1 / scalability)} its ideal time on "
            f"{count(load.workers)} workers, because of {cause}.",
            reason=changes(series.baseline.load.computation, load.computation),
            action=action,
            evidence="computation",
            cause=None if series.weak else "more_work",
        )


def overheads(series: ScalingSeries, load: RunLoad) -> Finding:
    share = load.category_s / load.time_s
    shares = {words: share[category] for category, words in _OVERHEADS.items()}
    shares["idle"] = 1 - share[Category.WORK] - sum(shares.values())
    parts = [f"{percent(each)} {words}" for words, each in shares.items() if each >= _VISIBLE]
    reasons = [f"The rest is {listed(parts)}."] if parts else []
    if load.device_work_s:
        busy = percent(load.device_work_s / load.time_s)
        reasons.append(f"Its busiest device stream computes for {busy} of the run.")
    is_efficient = share[Category.WORK] >= series.target_efficiency
    return Finding(
        f"{series.name} spends {percent(share[Category.WORK])} of the time of its "
        f"{counted(load.workers, 'worker')} on useful work.",
        reason=" ".join(reasons),
        action=_ADVICE["creation"] if share[Category.CREATION] > _WORTH_SAYING else "",
        evidence="pop",
        # A host that waits for a busy device is no problem.
        tone="fine" if is_efficient else "note" if load.device_work_s else "problem",
    )


def fork_and_join(series: ScalingSeries, load: RunLoad) -> Iterator[Finding]:
    regions = load.regions
    is_forking = (regions.category == Category.RUNTIME) & (regions.forks > 0)
    spent_s, forks = float(regions.busiest_s[is_forking].sum()), regions.forks[is_forking].sum()
    if spent_s > _WORTH_SAYING * load.time_s:
        site = int(np.where(is_forking, regions.busiest_s, 0).argmax())
        where = function_name(regions.names[site])
        yield Finding(
            f"{series.name} spends {seconds(spent_s)} of {seconds(load.time_s)} on fork and join, "
            f"most of it in {where}.",
            reason=f"It enters parallel regions {count(forks)} times, at {seconds(spent_s / forks)}"
            " each. That holds any code between the regions too, which only a trace tells apart.",
            action=_ADVICE[FORK_AND_JOIN].format(where),
            stake_s=spent_s,
            evidence="pop",
            tone="problem",
            cause=_cause(load, site, FORK_AND_JOIN),
        )


def imbalance(series: ScalingSeries, load: RunLoad) -> Iterator[Finding]:
    run = series.largest_record
    if (gain_s := run["balance_gain_s"] or 0) < _WORTH_SAYING * load.time_s:
        return
    is_serial = run["serial_s"] > gain_s / 2
    worst = max(run["regions"], key=lambda each: each["is_serial"] == is_serial)
    region, caller, told = worst["region"], worst["caller"], _top_loss(series)
    if told and told.region == region and told.cause in (SERIAL, IMBALANCE):
        return
    kind = SERIAL if is_serial else IMBALANCE
    name, site = _named(load, region, caller), _site(load, region, caller)
    yield Finding(
        f"{series.name} has a load imbalance of {number(run['load_imbalance'])} on "
        f"{count(load.workers)} workers, with the most work on {_who(load)}: even loads would win "
        f"{seconds(gain_s)} of {seconds(load.time_s)}.",
        reason=f"{seconds(run['serial_s'])} of that is serial work, most of it in {name}."
        if is_serial
        else f"{name} is the most uneven: up to {seconds(worst['max_s'])} on {_who(load, site)}, "
        f"against {seconds(worst['mean_s'])} on average.",
        action="`cubetools tasks` says whether the tasks are too few."
        if load.regions.in_task[site]
        else _advice(load, region, caller, kind),
        stake_s=gain_s,
        evidence="imbalance",
        tone="problem",
        cause=_cause(load, site, kind),
    )


def files_and_startup(series: ScalingSeries, load: RunLoad) -> Iterator[Finding]:
    if load.files and load.io_s.max() >= _WORTH_SAYING * load.time_s:
        yield Finding(str(load.files), action="`cubetools tree --metric io_bandwidth` says where.")
    regions, wall_time_s = load.regions, load.time_s + load.startup_s
    if load.startup_s >= _WORTH_SAYING * wall_time_s:
        site = np.where(regions.category == Category.STARTUP, regions.mean_s, -1).argmax()
        is_outside = not regions.callers[site] and regions.names[site] == load.program
        where = "outside main" if is_outside else f"in {function_name(regions.names[site])}"
        yield Finding(
            f"Start-up and shutdown take {seconds(load.startup_s)} of the {seconds(wall_time_s)} "
            f"of {series.name}{' in its largest run' if len(series.runs) > 1 else ''}.",
            reason=f"Most of that is {where}. It is left out of all times and efficiencies here.",
        )
