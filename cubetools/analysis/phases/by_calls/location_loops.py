"""The first reading: the loops in the calls of a few locations, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cubetools.analysis.phases.by_calls.calls import MOST_CALLS, CallLog, Calls, RegionMasks
from cubetools.analysis.phases.by_calls.search import OTHER_PERIOD, find_loops
from cubetools.analysis.phases.loop import Loop
from cubetools.arrays import Ints
from cubetools.model.trace import Batch, Part, Trace
from cubetools.workers import Workers

_MOST_BOUNDS = 1 << 20


@dataclass(frozen=True)
class LocationLoops:
    location: int
    loops: list[Loop]
    spent: Ints
    """The exclusive ticks of each region."""
    is_recursive: bool
    """Whether most of its calls belong to a recursion."""


def search_locations(
    trace: Trace,
    locations: list[int],
    masks: RegionMasks,
    workers: Workers,
    most_calls: int = MOST_CALLS,
) -> list[LocationLoops]:
    """The loops of each of the locations, in their order."""
    search = _LocationSearch(masks, trace.end - trace.start, most_calls)
    parts = [
        (part, wanted)
        for part in trace.parts(len(trace.locations))
        if (wanted := [location for location in locations if location in part.locations])
    ]
    folds = workers.map(partial(_search_part, search), parts, "Finding loops")
    found = {each.location: each for fold in folds for each in fold}
    return [found[location] for location in locations]


def _search_part(search: _LocationSearch, task: tuple[Part, list[int]]) -> list[LocationLoops]:
    part, wanted = task
    logs = {location: CallLog(search.masks, search.most_calls) for location in wanted}
    for batch in part.batches():
        if log := logs.get(batch.location):
            for _ in log.add(batch):
                log.drop_frequent()
    return [search.loops_of(part, location, logs.pop(location)) for location in wanted]


@dataclass(frozen=True)
class _LocationSearch:
    masks: RegionMasks
    run_ticks: int
    most_calls: int

    def loops_of(self, part: Part, location: int, log: CallLog) -> LocationLoops:
        calls, spent = log.calls(), log.spent
        loops = find_loops(calls, self.run_ticks)
        is_recursive = bool(calls) and calls.share_below(calls.recursion, (0, len(calls))) > 0.5
        if not log.is_complete:
            # The rare calls have shown the outer loops. The frequent ones need another reading.
            del log, calls
            batches = (batch for batch in part.batches() if batch.location == location)
            loops = _nest(loops, self._block_by_block(batches, loops))
        return LocationLoops(location, loops, spent, is_recursive)

    def _block_by_block(self, batches: Iterator[Batch], coarse: list[Loop]) -> list[Loop]:
        log = CallLog(self.masks, self.most_calls)
        loops: list[Loop] = []
        sampled: set[Loop] = set()
        for batch in batches:
            for _ in log.add(batch):
                calls = log.calls()
                # Inside a known loop, its first iterations and one more block show all there is.
                first, last = calls.enter[[0, -1]]
                around = {each for each in coarse if each.bounds[2] <= first and last <= each.end}
                log.drop_first(len(calls) if around & sampled else self._take(calls, loops))
                sampled |= around
        loops[-1:] = _joined(loops[-1:], _block_loops(log.calls()))
        return loops

    def _take(self, calls: Calls, loops: list[Loop]) -> int:
        """Adds a block's loops. An iteration that the block's end may have cut is read again."""
        found, used = _block_loops(calls), len(calls)
        if found:
            last = found[-1]
            again = int(np.searchsorted(calls.enter, last.bounds[-3]))
            if again > used // 2 and last.end + 2 * last.period >= calls.enter[-1]:
                found[-1] = replace(last, bounds=last.bounds[:-2], numbers=last.numbers[:-2])
                used = again
        loops[-1:] = _joined(loops[-1:], found)
        return used


def _block_loops(calls: Calls) -> list[Loop]:
    return find_loops(calls, int(calls.enter[-1] - calls.enter[0])) if len(calls) else []


def _joined(earlier: list[Loop], later: list[Loop]) -> list[Loop]:
    if not earlier or not later:
        return earlier + later
    one, other = earlier[-1], later[0]
    shorter, longer = sorted((one.period, other.period))
    if other.start - one.end > 2 * one.period or longer >= OTHER_PERIOD * shorter:
        return earlier + later
    other = other.thinned(max(other.iterations // int(one.numbers[1]), 1))
    whole = replace(
        one,
        bounds=np.append(one.bounds[:-1], other.bounds),
        numbers=np.append(one.numbers[:-1], other.numbers + one.iterations),
    )
    return [*earlier[:-1], whole.thinned(_MOST_BOUNDS), *later[1:]]


def _nest(coarse: list[Loop], fine: list[Loop]) -> list[Loop]:
    """Puts the loops that single blocks show into those that only the whole run shows."""
    loops = []
    for outer in coarse:
        inside = [each for each in fine if each.overlap(outer) > each.duration / 2]
        same = [each for each in inside if each.period > outer.period / 2]
        if same and same[0].children:
            loops.append(replace(outer, children=same[0].children))
        elif inside and not same and not outer.children:
            pieces = (each.within(*outer.bounds[1:3]) for each in inside)
            loops.append(replace(outer, children=tuple(filter(None, pieces))))
        else:
            loops.append(outer)
    rest = [each for each in fine if all(each.overlap(outer) == 0 for outer in coarse)]
    return sorted(loops + rest, key=lambda each: each.start)
