"""What a timeline draws between two moments: messages, and tasks from creation to start."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Ints, Mask, int_record
from cubetools.model.trace import Kind, Part, Trace
from cubetools.trace.matching import OperationLog, Queues, match
from cubetools.trace.paths import Records
from cubetools.workers import Workers


class Ends(NamedTuple):
    location: Ints
    tick: Ints
    arrow: Ints
    """Its number, or -1 if there is none to draw."""
    bytes: Ints


NO_ENDS = Ends(*np.empty((4, 0), np.int64))
_KEPT = int_record("kind location queue time end_time bytes")


def messages(trace: Trace, is_chosen: Mask, workers: Workers) -> tuple[Ends, Ends]:
    """The sends and the receives on the chosen locations."""
    whole = trace.whole or trace
    stop = trace.end + (trace.end == whole.end or bool(trace.narrowing.root))
    read = partial(_operations, whole, trace.start, stop, is_chosen)
    parts = workers.map(read, whole.parts(workers.count), "Matching messages")
    logs = {at: log for part in parts for at, log in part.items()}
    own = np.concatenate([operations for operations, _ in logs.values()])
    numbers = match(whole, [queues for _, queues in logs.values()])
    location = own["location"]
    tick = np.where(own["kind"] == Kind.SEND, own["time"], own["end_time"])
    is_shown = is_chosen[location] & (tick < stop)
    if trace.narrowing.root:
        # Messages pair by their order in the whole trace, whatever the root leaves out.
        ticks = _message_ticks(trace)
        is_shown &= np.concatenate([np.isin(log[1].time, ticks[at]) for at, log in logs.items()])
    sides = (is_shown & (own["kind"] == each) for each in (Kind.SEND, Kind.RECEIVE))
    sends, receives = (Ends(location[at], tick[at], numbers[at], own["bytes"][at]) for at in sides)
    return _leading_forward(trace, sends, receives)


def _operations(
    whole: Trace, start: int, stop: int, is_chosen: Mask, part: Part
) -> dict[int, tuple[Records, Queues]]:
    logs = {at: OperationLog(whole, start, stop, _KEPT) for at in part.locations if is_chosen[at]}
    finished = set(part.locations) - logs.keys()
    for batch in part.batches(finished):
        if batch.location not in finished:
            logs[batch.location].add(batch)
            if (batch.time[-1:] >= stop).any() and not logs[batch.location].needs_later_events:
                finished.add(batch.location)
    return {at: logs.pop(at).finish() for at in list(logs)}


def _message_ticks(trace: Trace) -> dict[int, list[int]]:
    ticks: dict[int, list[int]] = defaultdict(list)
    for batch in trace.batches():
        ticks[batch.location] += batch.time[np.isin(batch.kind, (Kind.SEND, Kind.RECEIVE))].tolist()
    return ticks


def _leading_forward(trace: Trace, starts: Ends, ends: Ends) -> tuple[Ends, Ends]:
    """Perfetto takes no arrow that lacks an end, or whose end is not a nanosecond later."""
    ticks = np.full((2, max(each.arrow.max(initial=0) for each in (starts, ends)) + 2), np.nan)
    for row, each in zip(ticks, (starts, ends), strict=True):
        row[each.arrow] = each.tick - trace.start
    is_drawn = ticks[1] - ticks[0] >= trace.ticks_per_second / 1e9
    for each in (starts, ends):
        each.arrow[~is_drawn[each.arrow]] = -1
    return starts, ends


def tasks(trace: Trace, is_chosen: Mask, workers: Workers) -> tuple[Ends, Ends]:
    """The creations and the starts of the tasks that have both."""
    rows = np.empty((0, 7), np.int64)
    if any(region.is_task for region in trace.regions):
        ranks = np.where(is_chosen, [each.rank for each in trace.locations], -1)
        read = partial(_task_events, ranks)
        rows = np.vstack(list(workers.map(read, trace.parts(workers.count), "Matching tasks")))
    # Teams use a task's name again, so its start is the switch that follows its creation.
    rows = rows[np.lexsort(rows[:, :6].T[::-1])]
    is_same = (rows[1:, :4] == rows[:-1, :4]).all(axis=1)
    created = np.flatnonzero(is_same & (rows[:-1, 5] < rows[1:, 5]))
    numbers, none = np.arange(len(created)), np.zeros_like(created)
    creations, starts = (
        Ends(rows[at, 6], rows[at, 4], numbers, none) for at in (created, created + 1)
    )
    return _leading_forward(trace, creations, starts)


def _task_events(ranks: Ints, part: Part) -> Ints:
    """Creations and switches: four numbers that name the task, the tick, kind and location."""
    found = [np.empty((0, 7), np.int64)]
    for batch in part.batches():
        if (rank := ranks[batch.location]) >= 0:
            is_wanted = (batch.kind == Kind.TASK_CREATE) | (batch.kind == Kind.TASK_SWITCH)
            columns = batch.ref, batch.index, batch.value, batch.time, batch.kind
            own = (each[is_wanted] for each in columns)
            found.append(np.column_stack(np.broadcast_arrays(rank, *own, batch.location)))
    return np.vstack(found)
