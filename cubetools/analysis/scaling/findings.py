"""What a series says in words: how far it scales, and why no further."""

from collections.abc import Iterator
from itertools import groupby

from cubetools.analysis.description import Finding
from cubetools.analysis.records import listed
from cubetools.analysis.scaling.efficiency import RegionBalance, region_balance
from cubetools.analysis.scaling.laws import Fit
from cubetools.analysis.scaling.losses import IMBALANCE, MORE_WORK, SERIAL, Loss
from cubetools.analysis.scaling.series import Point, ScalingSeries
from cubetools.model.region import Category
from cubetools.model.run_load import RunLoad
from cubetools.model.signatures import function_name
from cubetools.units import count, counted, number, percent, ratio, seconds

_WORTH_SAYING = 0.05
"""As a share of the run's time."""
_WORTH_NAMING = 0.1
"""As a share of what is lost."""
_ADVICE = {
    SERIAL: "Parallelise {}, or overlap it with the parallel work.",
    IMBALANCE: "Share out the work in {} more evenly.",
    MORE_WORK: "The work in {} grows with the workers. Look for work that each worker "
    "repeats, for more iterations, and for shared memory bandwidth (`cubetools contention`).",
    "mpi": "Call {} less often, send less, or overlap it with work.",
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
    Category.RUNTIME: "in other runtimes",
    Category.MEASUREMENT: "in the measurement system",
}


def findings_of(series: ScalingSeries, efficiency: float) -> Iterator[Finding]:
    last = series.fastest[-1]
    if len(series.fastest) > 1:
        yield _verdict(series, efficiency)
        yield from _losses(series)
    elif last.pop and last.run.load:
        yield _one_run(series.name, last, last.run.load, efficiency)
    else:
        yield Finding(
            f"{series.name} ran on {counted(last.workers, 'worker')} only, and has no speedup.",
            action="Time it on at least three numbers of workers.",
        )
    yield from _layouts(series)
    if last.run.load:
        yield from _imbalance(series, last, last.run.load)


def _named(each: Loss | RegionBalance) -> str:
    path = [each.region] if each.caller in ("", each.region) else [each.caller, each.region]
    return " > ".join(map(function_name, path))


def _verdict(series: ScalingSeries, efficiency: float) -> Finding:
    first, last = series.fastest[0], series.fastest[-1]
    span = f"from {count(first.workers)} to {count(last.workers)} workers"
    times = f"The time goes from {seconds(first.time_s)} to {seconds(last.time_s)}."
    if series.looks_weak:
        return Finding(
            f"{series.name} gets a speedup of {number(last.speedup)} {span}, if its problem "
            "stayed the same.",
            reason=f"{times} Its useful work grows about as fast as the workers.",
            action="If the problem grew too, this is a weak study: add --weak.",
            evidence="speedup",
            tone="problem",
        )
    kind = "scaled speedup" if series.weak else "speedup"
    gain = f"a {kind} of {number(last.speedup)} {span}, {percent(last.efficiency)} efficient"
    best = max(series.fastest, key=lambda point: point.efficiency)
    if best.superlinear and not (series.fit and series.fit.holds):
        counts = listed([count(each.workers) for each in series.fastest if each.superlinear])
        return Finding(
            f"{series.name} scales superlinearly: {percent(best.efficiency)} efficient on "
            f"{count(best.workers)} workers.",
            reason=f"It beats the ideal on {counts} workers, and has {gain}. No serial fraction "
            "describes that, so none is fitted. Usually the small runs are short of cache or of "
            "memory bandwidth.",
            action="Find out which with `cubetools contention --plan`.",
            evidence="speedup",
        )
    is_efficient = last.efficiency >= efficiency
    return Finding(
        f"{series.name} has {gain}.",
        reason=" ".join(filter(None, (times, _law(series.fit)))),
        action=_how_many(series, efficiency),
        stake_s=None if is_efficient or series.losses else max(0.0, series.lost_s),
        evidence="speedup",
        tone="fine" if is_efficient else "problem",
    )


def _law(fit: Fit | None) -> str:
    if fit is None:
        return ""
    law = f"{fit.law.title()}'s law"
    if fit.alpha is None:
        return f"{law} does not fit, since {fit.objection}; nothing is extrapolated."
    if fit.interval is None:
        return (
            f"That is a serial fraction of {percent(fit.alpha)}, but it takes a third number of "
            f"workers to test {law}."
        )
    low, high = fit.interval
    if high < 1e-9:
        return f"The times show no serial fraction, so {law} sets no limit."
    if low == 0:
        return f"{law} fits, with a serial fraction between 0 and {_share(high)}."
    limit = f", so the speedup over one worker cannot pass {number(fit.limit)}" if fit.limit else ""
    return (
        f"{law} fits, with a serial fraction of {_share(fit.alpha)} "
        f"(± {round(100 * (high - low) / 2, 6):.2g} %){limit}."
    )


def _share(fraction: float) -> str:
    return f"{number(100 * fraction)} %"


def _how_many(series: ScalingSeries, efficiency: float) -> str:
    measured, goal = series.most_efficient_workers(efficiency), percent(efficiency)
    by_law = series.fit.most_workers(efficiency) if series.fit else None
    if measured == series.fastest[-1].workers:
        beyond = f"; by the law, up to {count(by_law)} do" if by_law and by_law > measured else ""
        return f"{count(measured)} workers still keep {goal} efficiency{beyond}."
    if by_law and by_law > measured:
        return (
            f"To keep {goal} efficiency, use at most {count(by_law)} workers by the law, "
            f"or the measured {count(measured)}."
        )
    if measured == series.fastest[0].workers:
        return (
            f"To keep {goal} efficiency, stay at {counted(measured, 'worker')}: on "
            f"{count(series.fastest[1].workers)} it is {percent(series.fastest[1].efficiency)}."
        )
    return f"To keep {goal} efficiency, use at most {count(measured)} workers."


def _losses(series: ScalingSeries) -> Iterator[Finding]:
    last = series.fastest[-1]
    if not series.losses or series.looks_weak or series.lost_s < _WORTH_SAYING * last.time_s:
        return
    top, *rest = series.losses
    others = [
        f"{_named(each)} ({seconds(each.loss_s)}, {each.cause})"
        for each in rest[:3]
        if each.loss_s > _WORTH_NAMING * series.lost_s
    ]
    yield Finding(
        f"{_named(top)} costs {series.name} most: {seconds(top.loss_s)} on {count(last.workers)} "
        f"workers ({top.cause}).",
        reason=f"The run takes {seconds(series.lost_s)} longer than its ideal."
        + (f" Next: {listed(others)}." if others else ""),
        action="Starting and ending MPI costs the same in a longer run. Measure one of real length."
        if top.region.startswith(("MPI_Init", "MPI_Finalize"))
        else _ADVICE.get(top.cause, "").format(_named(top)),
        stake_s=top.loss_s,
        evidence="losses",
        tone="problem",
    )


def _one_run(name: str, point: Point, load: RunLoad, efficiency: float) -> Finding:
    assert point.pop
    parts = [
        f"{percent(load.category_s[category] / load.wall_time_s)} {words}"
        for category, words in _OVERHEADS.items()
        if load.category_s[category] >= 0.01 * load.wall_time_s
    ]
    if (idle := 1 - load.category_s.sum() / load.wall_time_s) >= 0.01:
        parts.append(f"{percent(idle)} idle")
    is_creating = load.category_s[Category.CREATION] > _WORTH_SAYING * load.wall_time_s
    return Finding(
        f"{name} spends {percent(point.pop.parallel_efficiency)} of the time of its "
        f"{counted(load.workers, 'worker')} on useful work.",
        reason=f"The rest is {listed(parts)}." if parts else "",
        action=_ADVICE["creation"] if is_creating else "",
        evidence="pop",
        tone="fine" if point.pop.parallel_efficiency >= efficiency else "problem",
    )


def _layouts(series: ScalingSeries) -> Iterator[Finding]:
    alike = [list(points) for _, points in groupby(series.points, lambda point: point.workers)]
    if rivals := [each for each in alike if len(each) > 1]:
        best, worst = rivals[-1][0], rivals[-1][-1]
        yield Finding(
            f"On {count(best.workers)} workers, {series.name} is fastest as {_layout(best)}.",
            reason=f"As {_layout(worst)} it takes {ratio(worst.time_s / best.time_s)} as long. "
            "The law is fitted to the fastest layout of each size.",
            evidence="runs",
        )


def _layout(point: Point) -> str:
    run = point.run
    layout = f"{counted(run.ranks or 1, 'rank')} × {counted(run.threads or 1, 'thread')}"
    return ", ".join(filter(None, (layout if run.ranks or run.threads else "", run.name.variant)))


def _imbalance(series: ScalingSeries, point: Point, load: RunLoad) -> Iterator[Finding]:
    imbalance = point.balance.load_imbalance
    gain_s, serial_s = point.balance.balance_gain_s or 0.0, point.balance.serial_s or 0.0
    if imbalance is None or gain_s < _WORTH_SAYING * load.wall_time_s:
        return
    regions = region_balance(load)
    is_serial = serial_s > gain_s / 2
    worst = next((each for each in regions if each.is_serial == is_serial), regions[0])
    cause = SERIAL if is_serial else IMBALANCE
    told = series.losses[0] if series.losses and not series.looks_weak else None
    if told and told.region == worst.region and told.cause in (SERIAL, IMBALANCE):
        return
    where = (
        f"{seconds(serial_s)} of that is serial work, most of it in {_named(worst)}."
        if is_serial
        else f"{_named(worst)} is the most uneven: {seconds(worst.max_s)} on one worker, "
        f"{seconds(worst.mean_s)} on average."
    )
    yield Finding(
        f"{series.name} has a load imbalance of {number(imbalance)} on {count(point.workers)} "
        f"workers: even loads would win {seconds(gain_s)} of {seconds(load.wall_time_s)}.",
        reason=where,
        action=_ADVICE[cause].format(_named(worst)),
        stake_s=gain_s,
        evidence="imbalance",
        tone="problem",
    )
