"""The first reading: searches the calls of a few locations, and settles what they disagree on."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter

import numpy as np

from cubetools.analysis.phases.by_calls.log import LOGGED, STARTUP, CallLog, traits_of
from cubetools.analysis.phases.by_calls.tree import CallTree
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.thresholds import ALIKE, BEYOND_CHANCE
from cubetools.arrays import Bytes, Ints, Range
from cubetools.model.trace import RUNNING_STATE, Part, Trace
from cubetools.profile.region import Category
from cubetools.workers import Workers


@dataclass(frozen=True)
class Searched:
    loops: list[Loop]
    spent: Ints
    """The exclusive ticks of each region."""
    is_recursive: bool = False
    """Whether many of the calls belong to a recursion."""


def search_calls(trace: Trace, workers: Workers) -> Searched:
    """The loops do not overlap, and are in time order and in ticks from the start of the trace."""
    kinds = [(each.type, each.thread > 0) for each in trace.locations]
    mains, threads, streams = (
        [at for at, kind in enumerate(kinds) if kind == wanted]
        for wanted in (("cpu", False), ("cpu", True), ("gpu", False))
    )
    # A host can queue a whole loop of kernels in a moment.
    first = {*mains[:1], *mains[-1:], *streams[:1]}
    traits = np.array([traits_of(each) for each in trace.regions], np.uint8)

    def search(locations: set[int]) -> list[Searched]:
        every = trace.parts(len(trace.locations))
        parts = [part for part in every if not locations.isdisjoint(part.locations)]
        fold = partial(_search_part, traits, (trace.start, trace.end), locations)
        return [each for own in workers.map(fold, parts, "Finding loops") for each in own]

    found = search(first)
    spent = sum((each.spent for each in found), np.zeros(len(traits), np.int64))
    called = {trace.regions[at] for at in np.flatnonzero(spent)}
    is_running = {each for each in called if each.category != Category.IDLE} == {RUNNING_STATE}
    if is_running and not any(each.loops for each in found):
        # A Paraver trace may have nothing but the bursts in which its threads run.
        traits[trace.regions.index(RUNNING_STATE)] |= LOGGED
        found = search(first)
    weight = attrgetter("weight")
    counts = {max(each.loops, key=weight).iterations for each in found if each.loops}
    if len(counts) != 1:
        # The first rank often has duties of its own. With tasks, any thread may run the loop.
        found += search({*mains[1:2], *(() if counts else threads[:1] + threads[-1:])} - first)
    loops = _agreed([loop for each in found for loop in each.loops])
    loops = [loop.mapped(lambda bounds: bounds - trace.start) for loop in loops]
    return Searched(loops, spent, any(each.is_recursive for each in found))


def _search_part(traits: Bytes, span: Range, locations: set[int], part: Part) -> list[Searched]:
    logs = {at: CallLog(traits) for at in part.locations if at in locations}
    for batch in part.batches():
        if batch.location in logs:
            logs[batch.location].add(batch)
    found = []
    for location, own in logs.items():
        calls, run = own.calls(), span[1] - span[0] - int(own.spent[traits & STARTUP > 0].sum())
        loops = CallTree(calls, own.sites, traits).loops(span, run)
        loops = [replace(loop, location=location) for loop in loops]
        found.append(Searched(loops, own.spent, 3 * int(calls["is_recursive"].sum()) > len(calls)))
    return found


def _agreed(candidates: list[Loop]) -> list[Loop]:
    agreed: list[Loop] = []
    while candidates:
        widest = max(candidates, key=lambda loop: loop.duration)
        least = ALIKE * widest.duration
        chosen = _choose([each for each in candidates if each.overlap(widest) >= least])
        candidates.remove(widest)
        candidates = [each for each in candidates if 2 * each.overlap(chosen) < each.duration]
        # Ranks enter a loop at slightly different times. That must cost no iteration.
        low = max([chosen.start, *(each.end for each in agreed if each.start < chosen.start)])
        high = min([chosen.end, *(each.start for each in agreed if each.start >= chosen.start)])
        agreed += [chosen.mapped(partial(np.clip, a_min=low, a_max=high))] if low < high else []
    agreed.sort(key=lambda loop: loop.start)
    for at, (one, other) in enumerate(pairwise(agreed)):
        # A short gap between two loops is the end of an iteration, and no phase.
        if other.start - one.end < one.period / 2:
            agreed[at] = replace(one, bounds=np.append(one.bounds[:-1], other.start))
    return agreed


def _choose(coinciding: list[Loop]) -> Loop:
    """The loop that most locations run, as their outer loop or inside it."""

    def agreeing(loop: Loop) -> list[Loop]:
        near = range(loop.iterations - 1, loop.iterations + 2)
        return [each for each in coinciding if any(count in near for count in _counts(each))]

    chosen = max(coinciding, key=lambda loop: (len(agreeing(loop)), -loop.location))
    alike = agreeing(chosen)
    others = [each for each in coinciding if each not in alike and chosen not in agreeing(each)]
    own = [(each.location, each.iterations) for each in others if each.iterations >= BEYOND_CHANCE]
    # A rank that arrives early waits in its first iteration. The loop starts when all are there.
    start = max(each.start for each in alike if each.start <= chosen.bounds[1])
    if start - chosen.start > chosen.period / 2:
        chosen = chosen.mapped(lambda bounds: bounds.clip(start))
    return replace(chosen, elsewhere=tuple(own))


def _counts(loop: Loop) -> list[int]:
    """Its iterations, and those of each inner loop in all."""
    inner = (count for child in loop.children for count in _counts(child))
    return [loop.iterations, *(loop.iterations * count for count in inner)]
