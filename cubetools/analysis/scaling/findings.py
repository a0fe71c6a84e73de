"""What a series says in words: how far it scales."""

from collections.abc import Iterator
from itertools import groupby

from cubetools.analysis.scaling import causes
from cubetools.analysis.scaling.efficiency import Pop
from cubetools.analysis.scaling.growth import Growth
from cubetools.analysis.scaling.laws import Fit
from cubetools.analysis.scaling.series import Point, ScalingSeries
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.units import count, counted, number, percent, ratio, seconds

_SAME_EXPONENT = 0.2
_NO_OVERHEAD = 0.99


def findings_of(series: ScalingSeries, efficiency: float) -> Iterator[Finding]:
    last = series.fastest[-1]
    if series.growth:
        yield _growth(series, series.growth)
    if len(series.fastest) > 1:
        yield _verdict(series, efficiency)
        yield from causes.largest_loss(series)
        yield from causes.more_work(series)
    elif last.run.load and not last.run.load.knows_work:
        yield Finding(
            f"Only the library calls of {series.name} were recorded, so its efficiency is unknown.",
            action="Build it with `scorep --compiler`, and measure again.",
        )
    elif last.run.load and last.pop and (last.workers > 1 or _has_overhead(last.pop, series)):
        yield from causes.one_run(series.name, last, last.run.load, efficiency)
    elif not series.growth:
        yield Finding(
            f"{series.name} ran on {counted(last.workers, 'worker')} only, and has no speedup.",
            action="Time it on at least three numbers of workers.",
        )
    if not series.growth:
        yield from _layouts(series)
    if last.run.load:
        yield from causes.imbalance(series, last, last.run.load)
        yield from causes.file_calls(last.run.load)
        yield from causes.startup(series, last.run.load)


def _has_overhead(pop: Pop, series: ScalingSeries) -> bool:
    """Whether one worker's efficiency is worth a word: alone, it is trivially 100 %."""
    return pop.parallel_efficiency < _NO_OVERHEAD and not series.growth


def _growth(series: ScalingSeries, growth: Growth) -> Finding:
    first, last, size = series.points[0], series.points[-1], series.parameter
    times = (
        f"From {size} {first.run.size:g} to {last.run.size:g} on "
        f"{counted(last.workers, 'worker')}, it goes from {seconds(first.time_s)} to "
        f"{seconds(last.time_s)}."
    )
    if growth.exponent is None:
        best = min(series.points, key=lambda point: point.time_s)
        return Finding(
            f"{series.name} is fastest with {size} {best.run.size:g}: {seconds(best.time_s)}.",
            reason=f"No power of {size} describes its time. {times}",
            evidence="growth",
        )
    if abs(growth.last_exponent - growth.exponent) > _SAME_EXPONENT:
        times += f" Between the two largest, the exponent is {growth.last_exponent:.2f}."
    headline = f"The time of {series.name} goes with {size} to the power of {growth.exponent:.2f}."
    return Finding(headline, reason=times, evidence="growth")


def _times(first: Point, last: Point) -> str:
    whole = f"from {seconds(first.time_s)} to {seconds(last.time_s)}"
    if not (first.run.steps and last.run.steps):
        return f"The time goes {whole}."
    return (
        f"The runs take {count(first.run.steps)} and {count(last.run.steps)} steps, so they are "
        f"compared per step, which goes from {seconds(first.run.step_s or 0)} to "
        f"{seconds(last.run.step_s or 0)}. The whole run goes {whole}."
    )


def _verdict(series: ScalingSeries, efficiency: float) -> Finding:
    first, last = series.fastest[0], series.fastest[-1]
    span = f"from {count(first.workers)} to {count(last.workers)} workers"
    times, per_step = _times(first, last), " per step" if last.run.steps else ""
    if series.looks_weak:
        return Finding(
            f"{series.name} is {percent(last.speedup)} efficient{per_step} {span}, if its problem "
            "grew with them.",
            reason=f"{times} Its useful work grows about as fast as the workers. If its problem "
            f"stayed the same, it gets a speedup of only {number(last.speedup)}.",
            action="If the problem grew too, add --weak; if not, --strong.",
            evidence="speedup",
        )
    kind = "scaled speedup" if series.weak else "speedup"
    gain = f"a {kind} of {number(last.speedup)} {span}, {percent(last.efficiency)} efficient"
    gain += per_step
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
