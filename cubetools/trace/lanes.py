"""Reduces a trace to what a screen can show: each location's time by category, and its long calls.

A call's size is its duration over that of the shortest window that it overlaps. No call is larger
than its caller, so the largest calls are a tree.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Bytes, Ints, int_record, with_room
from cubetools.model.trace import Batch, Part, Trace
from cubetools.profile.region import Category
from cubetools.runtime.kernels import kernel
from cubetools.trace.call_paths import FORKS, Walker
from cubetools.trace.paths import Records
from cubetools.trace.roles import PROGRAM, Roles, roles_of
from cubetools.workers import Workers

_CALL = np.dtype(
    [("start", "i8"), ("end", "i8"), ("size", "f8"), ("depth", "i4"), ("region", "i4")]
)
_STATE = int_record("depth clock bin calls")


class Layout(NamedTuple):
    edges: Ints
    """The ticks between bins, from the trace's start to its end."""
    windows: Ints
    """Rows of a first and a last tick, the shortest first. The last is the whole trace."""
    most_calls: int
    """Of one location."""


class Lane(NamedTuple):
    shares: Bytes
    """By `Category` and bin, in 255ths of the bin."""
    calls: Records
    """In the order in which they began."""
    merged_size: float
    """Calls up to this size are left out. It is -1 if none are."""


def read_lanes(trace: Trace, layout: Layout, workers: Workers) -> list[Lane]:
    is_main = [each.type == "cpu" and each.thread == 0 for each in trace.locations]
    fold = partial(_fold_part, roles_of(trace)[0], is_main, layout)
    parts = workers.map(fold, trace.parts(workers.count), "Drawing the timeline")
    return [lane for part in parts for lane in part]


def _fold_part(roles: Roles, is_main: list[bool], layout: Layout, part: Part) -> list[Lane]:
    folds = {at: _Fold(roles, is_main[at], layout) for at in part.locations}
    for batch in part.batches():
        folds[batch.location].add(batch)
    return [folds.pop(at).finish() for at in part.locations]


class _Fold:
    def __init__(self, roles: Roles, is_main: bool, layout: Layout) -> None:
        self._category, self._layout, self._merged_size = roles.category, layout, -1.0
        self._walker = Walker(roles, PROGRAM, None, is_main, np.zeros(0, FORKS))
        self._walker.list_calls()
        self._state = np.zeros(1, _STATE)
        self._state["clock"] = layout.edges[0]
        self._ticks = np.zeros((len(Category), len(layout.edges) - 1))
        self._open, self._calls = np.zeros(0, _CALL), np.zeros(0, _CALL)

    def add(self, batch: Batch) -> None:
        self._walker.walk(batch)
        self._take_calls()

    def finish(self) -> Lane:
        self._walker.finish()
        self._take_calls()
        shares = np.rint(255 * self._ticks / np.diff(self._layout.edges)).astype(np.uint8)
        order = np.lexsort((self._calls["depth"], self._calls["start"]))
        return Lane(shares, self._calls[order], self._merged_size)

    def _take_calls(self) -> None:
        events, state, most = self._walker.list_calls(), self._state[0], self._layout.most_calls
        stack = with_room(self._open, state["depth"], len(events))
        calls = with_room(self._calls, state["calls"], len(events))
        memory = self._state, stack, calls, self._ticks
        _follow(events, self._category, self._layout, self._merged_size, memory)
        calls = calls[: state["calls"]]
        if len(calls) > most:
            self._merged_size = float(np.partition(calls["size"], -most - 1)[-most - 1])
        self._calls = calls[calls["size"] > self._merged_size]
        self._open, state["calls"] = stack[: state["depth"]].copy(), len(self._calls)


@kernel
def _follow(events: Records, category: Bytes, layout: Layout, merged: float, memory: Any) -> None:
    states, stack, calls, ticks = memory
    state, edges, windows = states[0], layout.edges, layout.windows
    for event in events:
        now = min(max(event.time, edges[0]), edges[-1])
        while state.clock < now:
            until = min(now, edges[state.bin + 1])
            if state.depth:
                ticks[category[stack[state.depth - 1].region], state.bin] += until - state.clock
            state.clock = until
            if until < now:
                state.bin += 1
        if event.region >= 0:
            call = stack[state.depth]
            call.start, call.depth, call.region = now, state.depth, event.region
            state.depth += 1
            continue
        state.depth -= 1
        call, at = stack[state.depth], 0
        while now < windows[at, 0] or call.start > windows[at, 1]:
            at += 1
        call.end, call.size = now, (now - call.start) / (windows[at, 1] - windows[at, 0])
        if call.size > merged:
            calls[state.calls] = call
            state.calls += 1
