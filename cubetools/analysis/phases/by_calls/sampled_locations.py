"""Samples the locations whose calls are searched, and settles what they disagree on."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cubetools.analysis.phases.by_calls.calls import RegionMasks
from cubetools.analysis.phases.by_calls.location_loops import LocationLoops, search_locations
from cubetools.analysis.phases.loop import Loop
from cubetools.arrays import Mask
from cubetools.formats.paraver.layout import RUNNING_STATE
from cubetools.model.trace import Trace
from cubetools.workers import Workers

_SAME_STRETCH = 0.8


@dataclass(frozen=True)
class _Candidate:
    loop: Loop
    is_main_thread: bool


def search_sampled(trace: Trace, workers: Workers) -> list[LocationLoops]:
    masks = RegionMasks.of(trace)
    first, others = _sample(trace)
    searched = search_locations(trace, first, masks, workers)
    if RUNNING_STATE in trace.regions and not any(each.spent.any() for each in searched):
        # A Paraver trace may have nothing but the bursts in which its threads run.
        ignored = masks.ignored & ~is_running(trace)
        searched = search_locations(trace, first, masks._replace(ignored=ignored), workers)
    if not any(each.loops for each in searched):
        searched += search_locations(trace, others, masks, workers)
    return searched


def is_running(trace: Trace) -> Mask:
    return np.array([region == RUNNING_STATE for region in trace.regions], np.bool_)


def _sample(trace: Trace) -> tuple[list[int], list[int]]:
    """The locations to search first, and those to search if these have no loop."""
    mains, threads, streams = list[int](), list[int](), list[int]()
    for at, location in enumerate(trace.locations):
        if location.type == "gpu":
            streams.append(at)
        elif location.type == "cpu":
            (threads if location.thread else mains).append(at)
    # The first rank often has duties of its own, so it takes two others to outweigh it.
    first = sorted({*mains[:2], *mains[-1:]})
    # With tasks, any one thread may be the one that runs the loop.
    first += _spread(threads, 2) if len(first) <= 1 else []
    # A host can queue up a whole loop of kernels in a moment.
    first += streams[:1]
    others = _spread(mains, 3) + _spread(threads, 2) + _spread(streams, 3)
    return first, [each for each in others if each not in first]


def _spread(locations: list[int], count: int) -> list[int]:
    if not locations:
        return []
    last = len(locations) - 1
    return sorted({locations[round(at * last / max(count - 1, 1))] for at in range(count)})


def agreed_loops(trace: Trace, searched: list[LocationLoops]) -> list[Loop]:
    """Loops that do not overlap, in time order and in ticks from the start of the trace."""
    candidates = [
        _Candidate(
            replace(loop, location=each.location), trace.locations[each.location].thread == 0
        )
        for each in searched
        for loop in each.loops
    ]
    agreed: list[Loop] = []
    while candidates:
        widest = max(candidates, key=lambda candidate: candidate.loop.duration)
        coinciding = [candidate for candidate in candidates if _coincide(candidate, widest)]
        chosen = _choose(coinciding)
        agreed.append(chosen)
        candidates = [
            replace(candidate, loop=rest)
            for candidate in candidates
            if candidate not in coinciding and (rest := _apart_from(candidate.loop, chosen))
        ]
    agreed.sort(key=lambda loop: loop.start)
    loops = [
        loop.mapped(lambda bounds: bounds.clip(trace.start, trace.end) - trace.start)
        for loop in agreed
    ]
    return _abutting([loop for loop in loops if loop.duration > 0])


def _abutting(loops: list[Loop]) -> list[Loop]:
    """A short gap between two loops is the end of an iteration, and no phase."""
    for at, (one, other) in enumerate(pairwise(loops)):
        if other.start - one.end < one.period / 2:
            loops[at] = replace(one, bounds=np.append(one.bounds[:-1], other.start))
    return loops


def _coincide(candidate: _Candidate, widest: _Candidate) -> bool:
    """A worker misses the serial calls that part a warm-up from the loop, so may run on."""
    loop, other = candidate.loop, widest.loop
    if candidate.is_main_thread and not widest.is_main_thread:
        shared = other.within(loop.start, loop.end)
        if shared and shared.iterations >= _SAME_STRETCH * other.iterations:
            return True
    return loop.overlap(other) >= _SAME_STRETCH * other.duration


def _choose(coinciding: list[_Candidate]) -> Loop:
    """The loop that most ranks run. A worker thread sees only the inner one, so does not count."""
    of_main_threads = [candidate.loop for candidate in coinciding if candidate.is_main_thread]

    def support(candidate: _Candidate) -> tuple[bool, int, bool, bool, int]:
        wanted = candidate.loop.iterations
        agreeing = sum(
            any(_alike(wanted, count) for count in _counts(loop)) for loop in of_main_threads
        )
        holds_others = any(
            _alike(other.loop.iterations, count)
            for other in coinciding
            for count in _counts(candidate.loop)[1:]
        )
        exact = sum(other.loop.iterations == wanted for other in coinciding)
        return candidate.loop.marker >= 0, agreeing, holds_others, candidate.is_main_thread, exact

    chosen = max(coinciding, key=support).loop
    for candidate in coinciding:
        is_outer = 2 * candidate.loop.iterations <= chosen.iterations and candidate.loop.children
        if is_outer and not candidate.is_main_thread:
            chosen = candidate.loop
    others = [
        (candidate.loop.location, candidate.loop.iterations)
        for candidate in coinciding
        if candidate.is_main_thread
        and not any(_alike(a, b) for a in _counts(candidate.loop) for b in _counts(chosen))
    ]
    # A rank that arrives early waits in its first iteration. The loop starts when all are there.
    starts = [loop.start for loop in of_main_threads if loop.iterations == chosen.iterations]
    start = max((each for each in starts if each < chosen.bounds[1]), default=chosen.start)
    if start - chosen.start > chosen.period / 2:
        chosen = chosen.mapped(lambda bounds: bounds.clip(start))
    return replace(chosen, elsewhere=tuple(others))


def _counts(loop: Loop) -> list[int]:
    """Its iterations, and those of each inner loop in all."""
    inner = (count for child in loop.children for count in _counts(child))
    return [loop.iterations, *(loop.iterations * count for count in inner)]


def _alike(one: int, other: int) -> bool:
    return abs(one - other) <= 1 + 0.02 * one


def _apart_from(loop: Loop, taken: Loop) -> Loop | None:
    if not loop.overlap(taken):
        return loop
    if loop.overlap(taken) > loop.duration / 2:
        return None
    # Ranks enter a loop at slightly different times. That must cost no iteration.
    is_earlier = loop.start < taken.start
    if loop.overlap(taken) < loop.period:
        low, high = (loop.start, taken.start) if is_earlier else (taken.end, loop.end)
        return replace(loop, bounds=loop.bounds.clip(low, high))
    return loop.within(loop.start, taken.start) if is_earlier else loop.within(taken.end, loop.end)
