"""The whole analysis of a trace: the order of calls first, then the signals for what is left."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from cubetools.analysis.phases.by_calls.locations import Searched, search_calls
from cubetools.analysis.phases.by_signal.search import grouped_by_duration, search_signals
from cubetools.analysis.phases.loop import Loop, Method
from cubetools.analysis.phases.measuring.accumulate import CALLS
from cubetools.analysis.phases.measuring.grid import Grid
from cubetools.analysis.phases.measuring.measure import Measurer
from cubetools.analysis.phases.measuring.signals import (
    STALL,
    find_perturbations,
    sample_signals,
    searched_signals,
)
from cubetools.analysis.phases.measuring.timeline import Timeline, busiest_regions, read_timeline
from cubetools.analysis.phases.result import PhasesResult
from cubetools.analysis.phases.thresholds import BEYOND_CHANCE, MINOR, NEGLIGIBLE
from cubetools.arrays import Mask, between
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.workers import Workers


def find_phases(trace: Trace, workers: Workers, method: Method | None = None) -> PhasesResult:
    duration = trace.end - trace.start
    if duration <= 0:
        raise InputError(
            f"{trace.path} spans no time, so it has no phases. Check that the run was recorded."
        )
    nothing = Searched([], np.zeros(len(trace.regions), np.int64))
    searched = nothing if method == "signal" else search_calls(trace, workers)
    loops = searched.loops if method else list(map(grouped_by_duration, searched.loops))
    grid, regions = Grid(duration, len(trace.locations), loops), busiest_regions(searched.spent)
    timeline = read_timeline(trace, grid, regions, workers)
    spent, busiest = timeline.spent, busiest_regions(timeline.spent)
    if spent[busiest].sum() - spent[regions].sum() > NEGLIGIBLE * spent.sum():
        # The searched locations do not call the regions in which the others spend their time.
        timeline = read_timeline(trace, grid, busiest, workers)
    perturbations, perturbed = find_perturbations(trace, timeline, grid.samples, loops)
    signals = sample_signals(trace, timeline, grid.samples)

    # A recursion is alike at every scale, so its signals seem to repeat.
    uses_signals = method != "calls" and not searched.is_recursive
    further = list(_by_signal(trace, timeline, grid, perturbed, method)) if uses_signals else []
    stalls = {
        each: (trace.tick(each.start_s) - trace.start, trace.tick(each.end_s) - trace.start)
        for each in perturbations
        if STALL in each.cause
    }
    if further or stalls:
        loops = sorted(loops + further, key=lambda loop: loop.start)
        marks = [time for ends in stalls.values() for time in ends]
        grid = Grid(duration, len(trace.locations), loops, marks)
        timeline = read_timeline(trace, grid, busiest, workers)

    measurer = Measurer(trace, timeline, grid, signals["computing"], perturbed)
    gaps = between([(loop.start, loop.end) for loop in loops], 0, duration)
    phases = [*map(measurer.periodic, loops), *(measurer.aperiodic(*each) for each in gaps)]
    categories = measurer.categories(0, duration)
    ranks = {each.rank for each in compress(trace.locations, timeline.is_active)}
    return PhasesResult(
        path=trace.path,
        duration_s=trace.duration_s,
        events=timeline.events,
        locations=len(trace.locations),
        size=trace.size,
        method=method,
        phases=tuple(sorted(phases, key=lambda phase: phase.start_s)),
        categories=categories,
        startup_s=categories["startup"] / len(ranks) if categories else 0.0,
        balance=measurer.balance(0, duration),
        perturbations=tuple(
            measurer.threads.with_waiters(each, *stalls[each]) if each in stalls else each
            for each in perturbations
        ),
        samples={"time_s": grid.samples[:-1] / trace.ticks_per_second, **signals},
        warnings=trace.warnings,
    )


def _by_signal(
    trace: Trace, timeline: Timeline, grid: Grid, perturbed: Mask, method: Method | None
) -> Iterator[Loop]:
    """Searches outside the known loops and the perturbed regions."""
    edges = grid.samples
    for start, end in between([(each.start, each.end) for each in grid.loops], 0, edges[-1]):
        samples = np.flatnonzero((edges[:-1] >= start) & (edges[1:] <= end) & ~perturbed)
        if len(samples) < 2 * MINOR * len(perturbed):
            continue
        signals = searched_signals(trace, timeline, edges[samples[0] : samples[-1] + 2])
        has_calls = timeline.between([start, end], [CALLS]).sum() > BEYOND_CHANCE**2
        # Calls that show no loop outweigh a beat in any one region or counter.
        searched = list(signals.values())[: 1 if has_calls and not method else None]
        spacing = 0 if has_calls else len(edges) * len(trace.locations) / max(timeline.events, 1)
        yield from search_signals(searched, edges[samples[0] :], samples - samples[0], spacing)
