"""What a series says in words: how far it scales."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cubetools.analysis.scaling import causes
from cubetools.analysis.scaling.laws import Fit
from cubetools.analysis.scaling.run import Run
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.arrays import grouped
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.units import count, counted, number, percent, ratio, seconds

_SAME_EXPONENT = 0.2
_NO_OVERHEAD = 0.99
_UNLIKE_REPEATS = 0.2


def findings_of(series: ScalingSeries) -> Iterator[Finding]:
    last, pop = series.largest, series.pop(series.largest)
    # Alone, one worker is trivially 100 % efficient.
    has_overhead = (pop.get("parallel_efficiency") or 0) < _NO_OVERHEAD and not series.parameter
    if series.parameter:
        yield _growth(series)
    if last.load and last.load.shared_cores:
        yield from last.load.shared_cores
    elif len(series.fastest) > 1:
        yield _verdict(series)
        if last.load and not series.looks_weak:
            yield from causes.largest_loss(series, last.load)
            yield from causes.more_work(series, last.load)
    elif last.load and not last.load.knows_work:
        yield Finding(
            f"Only the library calls of {series.name} were recorded, so its efficiency is unknown.",
            action="Build it with `scorep --compiler`, and measure again.",
        )
    elif last.load and pop and (last.workers > 1 or has_overhead):
        yield causes.overheads(series, last.load)
        yield from causes.fork_and_join(series, last.load)
    elif not series.parameter:
        yield Finding(
            f"{series.name} ran on {counted(last.workers, 'worker')} only, and has no speedup.",
            action="Time it on at least three numbers of workers.",
        )
    if series.has_speedup:
        yield from _best_layout(series)
    if last.load and not last.load.shared_cores:
        yield from causes.imbalance(series, last.load)
        yield from causes.files_and_startup(series, last.load)


def _growth(series: ScalingSeries) -> Finding:
    first, before, last, size = series.runs[0], series.runs[-2], series.largest, series.parameter
    times = (
        f"From {size} {first.size:g} to {last.size:g} on {counted(last.workers, 'worker')}, it "
        f"goes from {seconds(first.time_s)} to {seconds(last.time_s)}."
    )
    if (exponent := series.growth_exponent) is None:
        best = min(series.runs, key=lambda run: run.time_s)
        headline = f"{series.name} is fastest with {size} {best.size:g}: {seconds(best.time_s)}."
        reason = f"No power of {size} describes its time. {times}"
        return Finding(headline, reason, evidence="growth")
    # Between the two largest sizes, fixed costs matter least.
    last_exponent = math.log(last.time_s / before.time_s, (last.size or 1) / (before.size or 1))
    if abs(last_exponent - exponent) > _SAME_EXPONENT:
        times += f" Between the two largest, the exponent is {last_exponent:.2f}."
    headline = f"The time of {series.name} goes with {size} to the power of {exponent:.2f}."
    return Finding(headline, times, evidence="growth")


def _times(first: Run, last: Run) -> str:
    whole = f"from {seconds(first.time_s)} to {seconds(last.time_s)}"
    if not (first.steps and last.steps):
        return f"The time goes {whole}."
    return (
        f"The runs take {count(first.steps)} and {count(last.steps)} steps, so they are "
        f"compared per step, which goes from {seconds(first.time_per_step_s or 0)} to "
        f"{seconds(last.time_per_step_s or 0)}. The whole run goes {whole}."
    )


def _verdict(series: ScalingSeries) -> Finding:
    first, last = series.baseline, series.largest
    speedup, efficiency = series.speedup(last), series.efficiency(last)
    span = f"from {count(first.workers)} to {count(last.workers)} workers"
    times, per_step = _times(first, last), " per step" if last.steps else ""
    if series.looks_weak:
        return Finding(
            f"{series.name} is {percent(speedup)} efficient{per_step} {span}, if its problem "
            "grew with them.",
            reason=f"{times} Its useful work grows about as fast as the workers. If its problem "
            f"stayed the same, it gets a speedup of only {number(speedup)}, as when the workers "
            "share a core.",
            action="If the problem grew too, add --weak; if not, --strong.",
            evidence="speedup",
        )
    kind = "scaled speedup" if series.weak else "speedup"
    gain = f"a {kind} of {number(speedup)} {span}, {percent(efficiency)} efficient{per_step}"
    best = max(series.fastest, key=series.efficiency)
    if series.is_superlinear(best) and not (series.fit and series.fit.holds):
        counts = [count(run.workers) for run in series.fastest if series.is_superlinear(run)]
        return Finding(
            f"{series.name} scales superlinearly: {percent(series.efficiency(best))} efficient on "
            f"{count(best.workers)} workers.",
            reason=f"It beats the ideal on {listed(counts)} workers, and has {gain}. No serial "
            "fraction describes that, so none is fitted. The runs may have had different inputs, "
            "or the small ones too little cache or memory bandwidth.",
            action="If the inputs were the same, see `cubetools contention --plan`.",
            evidence="speedup",
        )
    is_efficient = series.most_efficient_workers == last.workers
    return Finding(
        f"{series.name} has {gain}.",
        reason=f"{times} {_law(series.fit)}" if series.fit else times,
        action=_how_many(series),
        stake_s=None if is_efficient or series.losses else max(0.0, series.lost_s),
        evidence="speedup",
        tone="fine" if is_efficient else "problem",
    )


def _law(fit: Fit) -> str:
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


def _how_many(series: ScalingSeries) -> str:
    measured, goal = series.most_efficient_workers, percent(series.target_efficiency)
    by_law = series.record["max_workers_by_law"] or 0
    if measured == series.largest.workers:
        beyond = f"; by the law, up to {count(by_law)} do" if by_law > measured else ""
        return f"{count(measured)} workers still keep {goal} efficiency{beyond}."
    if by_law > measured:
        advice = f"use at most {by_law:,} workers by the law, or the measured {measured:,}"
    elif measured == series.baseline.workers:
        following = series.fastest[1]
        advice = f"stay at {counted(measured, 'worker')}: on {count(following.workers)} it is "
        advice += percent(series.efficiency(following))
    else:
        advice = f"use at most {count(measured)} workers"
    return f"To keep {goal} efficiency, {advice}."


def _best_layout(series: ScalingSeries) -> Iterator[Finding]:
    alike = grouped(series.runs, lambda run: run.workers).values()
    if rivals := [runs for runs in alike if len(runs) > 1]:
        best, *_, worst = rivals[-1]
        factor = series.speedup(best) / series.speedup(worst)
        yield Finding(
            f"On {count(best.workers)} workers, {series.name} is fastest as {_layout(best)}.",
            reason=f"As {_layout(worst)} it takes {ratio(factor)} as long. "
            "The law is fitted to the fastest layout of each size.",
            evidence="runs",
        )


def _layout(run: Run) -> str:
    layout = f"{counted(run.ranks or 1, 'rank')} × {counted(run.threads or 1, 'thread')}"
    return ", ".join(filter(None, (layout if run.ranks or run.threads else "", run.name.variant)))


def warnings_of(study: Sequence[ScalingSeries]) -> Iterator[str]:
    lone_runs = (series.largest for series in study if len(series.runs) == 1)
    lone = sorted((run.workers, run.size) for run in lone_runs if run.size)
    if len(lone) > 1 and all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(lone)):
        yield (
            "The size grows with the workers, but not in step, so each size is a series of its "
            "own. If this is a weak study, add --weak."
        )
    for series in study:
        unlike = [run for run in series.runs if (run.repeats.spread or 0) > _UNLIKE_REPEATS]
        if counts := listed([count(run.workers) for run in unlike]):
            yield (
                f"The repeats of {series.name} on {counts} workers differ widely. If they "
                "are different programs or inputs, list them in a table with a column 'series'."
            )
        if crowded := [run for run in series.runs if run.load and run.load.shared_cores]:
            yield (
                f"On {listed([count(run.workers) for run in crowded])} workers, {series.name} "
                "seems to have shared cores. Its times there do not show how it scales."
            )
        if series.has_lagging_size:
            yield (
                f"The size of {series.name} does not grow in step with its workers, as its scaled "
                "speedups assume, so no law is fitted."
            )
        if any(run.load and not run.load.knows_threads for run in series.runs):
            yield (
                f"Score-P merged the threads of {series.name}, so its load balance is unknown. "
                "Measure with SCOREP_PROFILING_FORMAT=cube4."
            )
