"""The whole analysis of a trace: the order of calls first, then the signals for what is left."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from cubetools.analysis.phases.by_calls.locations import Searched, search_calls
from cubetools.analysis.phases.by_signal.structure import regrouped_by_gaps, search_signals
from cubetools.analysis.phases.loop import Loop, Method
from cubetools.analysis.phases.measuring import signals
from cubetools.analysis.phases.measuring.accumulate import CALLS
from cubetools.analysis.phases.measuring.balance import Threads
from cubetools.analysis.phases.measuring.grid import Grid
from cubetools.analysis.phases.measuring.measure import Measurer
from cubetools.analysis.phases.measuring.timeline import (
    Timeline,
    busiest_regions,
    find_spinning,
    read_timeline,
)
from cubetools.analysis.phases.phase import Perturbation
from cubetools.analysis.phases.result import PhasesResult
from cubetools.analysis.phases.thresholds import BEYOND_CHANCE, MINOR, NEGLIGIBLE
from cubetools.arrays import Range, between
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.workers import Workers


def find_phases(
    trace: Trace, workers: Workers, method: Method | None = None, replays: bool = False
) -> PhasesResult:
    """Only if it `replays` the run does it know the serialisation and transfer efficiencies."""
    duration = trace.end - trace.start
    if duration <= 0:
        raise InputError(
            f"{trace.path} spans no time, so it has no phases. Check that the run was recorded."
        )
    nothing = Searched([], np.zeros(len(trace.regions), np.int64))
    searched = nothing if method == "signal" else search_calls(trace, workers)
    loops = searched.loops if method else list(map(regrouped_by_gaps, searched.loops))
    grid, regions = Grid(duration, len(trace.locations), loops), busiest_regions(searched.spent)
    timeline = read_timeline(trace, grid, regions, (), workers)
    spent, busiest = timeline.spent, busiest_regions(timeline.spent)
    spinning = find_spinning(timeline, workers)
    # The searched locations may not call the regions in which the others spend their time.
    if spinning or spent[busiest].sum() - spent[regions].sum() > NEGLIGIBLE * spent.sum():
        timeline = read_timeline(trace, grid, busiest, spinning, workers)
    perturbed = signals.find_perturbations(timeline)
    samples = signals.sample_signals(timeline, grid.samples)

    # A recursion is alike at every scale, so its signals seem to repeat.
    uses_signals = method != "calls" and not searched.is_recursive
    further = list(_by_signal(timeline, perturbed, method)) if uses_signals else []
    stalls = [span for span, cause in perturbed.items() if signals.STALL in cause]
    if further or stalls:
        loops = sorted(loops + further, key=lambda loop: loop.start)
        grid = Grid(duration, len(trace.locations), loops, stalls)
        timeline = read_timeline(trace, grid, busiest, spinning, workers)

    threads = Threads(timeline, workers if replays else None)
    measurer = Measurer(timeline, threads, perturbed, samples["computing"])
    gaps = between([(loop.start, loop.end) for loop in loops], 0, duration)
    phases = [*map(measurer.periodic, loops), *(measurer.aperiodic(*each) for each in gaps)]
    perturbations = []
    for span, cause in perturbed.items():
        who = threads.waiters(*span) if signals.STALL in cause else []
        start_s, end_s = map(timeline.time_s, span)
        perturbations.append(Perturbation(start_s, end_s, cause, *who))
    categories = measurer.categories(0, duration)
    ranks = {each.rank for each in compress(trace.locations, timeline.is_active)}
    return PhasesResult(
        path=trace.path,
        duration_s=trace.duration_s,
        events=timeline.events,
        locations=len(trace.locations),
        bytes=trace.size,
        method=method,
        phases=tuple(sorted(phases, key=lambda phase: phase.start_s)),
        categories=categories,
        startup_s=categories["startup"] / len(ranks) if categories else 0.0,
        balance=threads.balance(0, duration),
        perturbations=tuple(perturbations),
        samples={"time_s": timeline.time_s(grid.samples[:-1]), **samples},
        warnings=trace.warnings,
        narrowed=(trace.narrowing,) if trace.narrowing else (),
    )


def _by_signal(
    timeline: Timeline, perturbed: dict[Range, str], method: Method | None
) -> Iterator[Loop]:
    """Searches outside the known loops and the perturbed regions."""
    edges, loops = timeline.grid.samples, timeline.grid.loops
    clean = signals.untouched(edges, perturbed)
    for start, end in between([(each.start, each.end) for each in loops], 0, edges[-1]):
        samples = np.flatnonzero((edges[:-1] >= start) & (edges[1:] <= end) & clean)
        if len(samples) < 2 * MINOR * len(clean):
            continue
        own = edges[samples[0] : samples[-1] + 2]
        searched = list(signals.searched_signals(timeline, own).values())
        spacing = len(edges) * len(timeline.is_active) / max(timeline.events, 1)
        if timeline.between([start, end], [CALLS]).sum() > BEYOND_CHANCE**2:
            # Calls that show no loop outweigh a beat in any one region or counter.
            searched, spacing = searched if method else searched[:1], 0
        yield from search_signals(searched, edges[samples[0] :], samples - samples[0], spacing)
