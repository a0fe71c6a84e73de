"""The whole analysis of a trace: the order of calls first, then the signals for what is left."""

from itertools import compress

import numpy as np

from cubetools.analysis.phases.by_calls.sampled_locations import (
    agreed_loops,
    is_running,
    search_sampled,
)
from cubetools.analysis.phases.by_signal.search import SignalSearch
from cubetools.analysis.phases.measuring.grid import Grid
from cubetools.analysis.phases.measuring.measure import Measurer
from cubetools.analysis.phases.measuring.signals import STALL, find_perturbations, sample_signals
from cubetools.analysis.phases.measuring.timeline import Timeline, busiest_regions, read_timeline
from cubetools.analysis.phases.phase import Phase
from cubetools.analysis.phases.result import PhasesResult
from cubetools.arrays import between
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.workers import Workers

_WORTH_REREADING = 0.02


def find_phases(trace: Trace, workers: Workers) -> PhasesResult:
    duration = trace.end - trace.start
    if duration <= 0:
        raise InputError(
            f"{trace.path} spans no time, so it has no phases. Check that the run was recorded."
        )
    searched = search_sampled(trace, workers)
    loops = agreed_loops(trace, searched)
    spent = sum((each.spent for each in searched), np.zeros(len(trace.regions)))
    regions = busiest_regions(np.where(is_running(trace), np.inf, spent))
    grid = Grid(duration, loops)
    timeline = read_timeline(trace, grid.edges, grid.marks, regions, workers)
    perturbations, perturbed = find_perturbations(trace, timeline, grid.samples, loops)
    signals = sample_signals(trace, timeline, grid.samples)

    # A recursion is alike at every scale, so its signals seem to repeat.
    is_recursive = any(each.is_recursive for each in searched)
    search = SignalSearch(signals, perturbed, grid.samples, trace.ticks_per_second)
    further = [] if is_recursive else search.beside(loops)
    stalls = {
        each: (trace.tick(each.start_s) - trace.start, trace.tick(each.end_s) - trace.start)
        for each in perturbations
        if STALL in each.cause
    }
    if further or stalls or _has_missed(timeline, regions):
        marks = [time for ends in stalls.values() for time in ends]
        grid = Grid(duration, sorted(loops + further, key=lambda loop: loop.start), marks)
        regions = busiest_regions(timeline.spent)
        timeline = read_timeline(trace, grid.edges, grid.marks, regions, workers)

    measurer = Measurer(trace, timeline, grid, signals["computing"], perturbed)
    categories = measurer.categories(0, duration)
    ranks = {each.rank for each in compress(trace.locations, timeline.is_active)}
    return PhasesResult(
        path=trace.path,
        duration_s=trace.duration_s,
        events=timeline.events,
        locations=len(trace.locations),
        size=trace.size,
        phases=_phases(measurer),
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


def _has_missed(timeline: Timeline, regions: list[int]) -> bool:
    """Whether other locations spend much time in regions that the sampled ones never call."""
    spent = timeline.spent
    gain = spent[busiest_regions(spent)].sum() - spent[regions].sum()
    return bool(gain > _WORTH_REREADING * spent.sum())


def _phases(measurer: Measurer) -> tuple[Phase, ...]:
    loops = measurer.grid.loops
    phases = [measurer.periodic(loop) for loop in loops]
    gaps = between([(loop.start, loop.end) for loop in loops], 0, int(measurer.grid.edges[-1]))
    phases += [measurer.aperiodic(start, end) for start, end in gaps]
    return tuple(sorted(phases, key=lambda phase: phase.start_s))
