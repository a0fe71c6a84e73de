"""The whole analysis of a trace: the order of calls first, then the signals for what is left."""

from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from cubetools.analysis.phases.arrays import Flags, Floats, Ints, between
from cubetools.analysis.phases.calls import Roles
from cubetools.analysis.phases.consensus import agreed_loops, witnesses
from cubetools.analysis.phases.grid import Grid
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.measure import Gauge
from cubetools.analysis.phases.phase import Phase
from cubetools.analysis.phases.result import PhasesResult
from cubetools.analysis.phases.sequence import SMALLEST_SHARE
from cubetools.analysis.phases.signals import SEARCHED, STALL, find_perturbations, sample_signals
from cubetools.analysis.phases.structure import find_structure
from cubetools.analysis.phases.timeline import Timeline, busiest_regions, read_timeline
from cubetools.analysis.phases.witness import Testimony, hear
from cubetools.errors import InputError
from cubetools.formats.paraver.layout import RUNNING_STATE
from cubetools.runtime.workers import Workers
from cubetools.trace.events import Trace

_WORTH_REREADING = 0.02
_FEWEST_CALLS = 16
_FEWEST_SAMPLES = 8
_FAINT = 0.05
_FEWEST_SIGNAL_ITERATIONS = 5


def find_phases(trace: Trace, workers: Workers) -> PhasesResult:
    duration = trace.end - trace.start
    if duration <= 0:
        raise InputError(
            f"{trace.path} spans no time, so it has no phases. Check that the run was recorded."
        )
    roles = Roles.of(trace)
    testimonies = _testimonies(trace, roles, workers)
    loops = _loops_in_calls(trace, testimonies)
    spent = sum((each.spent for each in testimonies), np.zeros(len(trace.regions)))
    regions = busiest_regions(np.where(_is_running(trace), np.inf, spent))
    grid = Grid(duration, loops)
    timeline = read_timeline(trace, grid.edges, grid.marks, regions, workers)
    perturbations, perturbed = find_perturbations(trace, timeline, grid.samples, loops)
    signals = sample_signals(trace, timeline, grid.samples)

    # A recursion is alike at every scale, so its signals seem to repeat.
    is_recursive = any(each.is_recursive for each in testimonies)
    search = _SignalSearch(signals, perturbed, grid.samples, trace.ticks_per_second)
    further = [] if is_recursive else search.beside(loops)
    stalls = [each for each in perturbations if STALL in each.cause]
    if further or stalls or _has_missed(timeline, regions):
        marks = [trace.tick(at) - trace.start for s in stalls for at in (s.start_s, s.end_s)]
        grid = Grid(duration, sorted(loops + further, key=lambda loop: loop.start), marks)
        regions = busiest_regions(timeline.spent)
        timeline = read_timeline(trace, grid.edges, grid.marks, regions, workers)

    gauge = Gauge(trace, timeline, grid, signals["computing"], perturbed)
    categories = gauge.categories(0, duration)
    ranks = {each.rank for each in compress(trace.locations, timeline.is_active)}
    return PhasesResult(
        path=trace.path,
        duration_s=trace.duration_s,
        events=timeline.events,
        locations=len(trace.locations),
        size=trace.size,
        phases=_phases(gauge),
        categories=categories,
        startup_s=categories["startup"] / len(ranks) if categories else 0.0,
        balance=gauge.balance(0, duration),
        perturbations=tuple(
            gauge.threads.with_waiters(each) if each in stalls else each for each in perturbations
        ),
        samples={"time_s": grid.samples[:-1] / trace.ticks_per_second, **signals},
        warnings=trace.warnings,
    )


def _testimonies(trace: Trace, roles: Roles, workers: Workers) -> list[Testimony]:
    first, others = witnesses(trace)
    testimonies = hear(trace, first, roles, workers)
    if RUNNING_STATE in trace.regions and not any(each.spent.any() for each in testimonies):
        # A Paraver trace may have nothing but the bursts in which its threads run.
        ignored = roles.ignored & ~_is_running(trace)
        testimonies = hear(trace, first, roles._replace(ignored=ignored), workers)
    if not any(each.loops for each in testimonies):
        testimonies += hear(trace, others, roles, workers)
    return testimonies


def _is_running(trace: Trace) -> Flags:
    return np.array([region == RUNNING_STATE for region in trace.regions], np.bool_)


def _loops_in_calls(trace: Trace, testimonies: list[Testimony]) -> list[Loop]:
    """The loops in ticks from the start of the trace."""
    ticks = np.array([trace.start, trace.end])
    loops = [
        loop.mapped(lambda bounds: bounds.clip(*ticks) - trace.start)
        for loop in agreed_loops(trace, testimonies)
    ]
    return _abutting([loop for loop in loops if loop.duration > 0])


def _abutting(loops: list[Loop]) -> list[Loop]:
    """A sliver between two loops is the end of an iteration, and no phase."""
    for at, (one, other) in enumerate(pairwise(loops)):
        if other.start - one.end < one.period / 2:
            loops[at] = replace(one, bounds=np.append(one.bounds[:-1], other.start))
    return loops


def _has_missed(timeline: Timeline, regions: list[int]) -> bool:
    """Whether other locations spend much time in regions that the witnesses never call."""
    spent = timeline.spent
    gain = spent[busiest_regions(spent)].sum() - spent[regions].sum()
    return bool(gain > _WORTH_REREADING * spent.sum())


@dataclass(frozen=True)
class _SignalSearch:
    signals: dict[str, Floats]
    perturbed: Flags
    edges: Ints
    ticks_per_second: int

    def beside(self, loops: list[Loop]) -> list[Loop]:
        """The loops that the signals show outside the known ones and the perturbed regions."""
        found = []
        for start, end in between([(each.start, each.end) for each in loops], 0, self.edges[-1]):
            inside = (self.edges[:-1] >= start) & (self.edges[1:] <= end)
            found += self._among(np.flatnonzero(inside & ~self.perturbed))
        return found

    def _among(self, samples: Ints) -> list[Loop]:
        seconds = np.diff(self.edges)[samples] / self.ticks_per_second
        has_call = self.signals["calls_per_s"][samples] * seconds >= 0.5
        if has_call.sum() < _FEWEST_CALLS:
            return []
        ticks = np.append(self.edges[samples], self.edges[samples[-1] + 1])
        shortest = round(SMALLEST_SHARE * len(self.perturbed))
        for name in SEARCHED:
            signal = self.signals[name][samples]
            loops = [
                loop.mapped(lambda bounds: ticks[bounds])
                for loop in find_structure(signal, shortest)
                if _is_credible(
                    loop, signal[loop.start : loop.end], has_call[loop.start : loop.end]
                )
            ]
            if loops:
                return loops
        return []


def _is_credible(loop: Loop, signal: Floats, has_call: Flags) -> bool:
    """What is faster than the samples shows as a faint beat, which is not its period."""
    is_resolved = loop.period >= _FEWEST_SAMPLES and signal.std() >= _FAINT * signal.mean()
    return bool(is_resolved and _FEWEST_SIGNAL_ITERATIONS <= loop.iterations <= has_call.sum())


def _phases(gauge: Gauge) -> tuple[Phase, ...]:
    loops = gauge.grid.loops
    phases = [gauge.periodic(loop) for loop in loops]
    gaps = between([(loop.start, loop.end) for loop in loops], 0, int(gauge.grid.edges[-1]))
    phases += [gauge.aperiodic(start, end) for start, end in gaps]
    return tuple(sorted(phases, key=lambda phase: phase.start_s))
