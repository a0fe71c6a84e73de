"""What a timeline draws between two moments: messages, and tasks from creation to start."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Ints, Mask
from cubetools.model.trace import Kind, Part, Trace
from cubetools.trace.matching import OperationLog, Queues, match
from cubetools.workers import Workers


class Ends(NamedTuple):
    location: Ints
    tick: Ints
    arrow: Ints
    """Its number, or -1 if there is none to draw."""
    bytes: Ints


NO_ENDS = Ends(*np.empty((4, 0), np.int64))


def messages(trace: Trace, is_chosen: Mask, workers: Workers) -> tuple[Ends, Ends]:
    """The sends and the receives on the chosen locations."""
    whole = trace.whole or trace
    stop = trace.end + (trace.end == whole.end or bool(trace.narrowing.root))
    read = partial(_operations, whole, trace.start, stop, is_chosen)
    parts = workers.map(read, whole.parts(workers.count), "Matching messages")
    logs = {at: log for part in parts for at, log in part.items()}
    if trace.narrowing.root:
        _keep_only_events_of(trace, {at: own for at, (own, _) in logs.items()})
    numbers = match(whole, [queues for _, queues in logs.values()])
    kind, _, location, tick, size = np.concatenate([own for own, _ in logs.values()]).T
    is_shown = is_chosen[location] & (tick < stop)
    sides = (is_shown & (kind == each) for each in (Kind.SEND, Kind.RECEIVE))
    sends, receives = (Ends(location[at], tick[at], numbers[at], size[at]) for at in sides)
    return _leading_forward(trace, sends, receives)


def _operations(
    whole: Trace, start: int, stop: int, is_chosen: Mask, part: Part
) -> dict[int, tuple[Ints, Queues]]:
    """For each operation: its kind, its event's tick, and its end's location, tick and bytes."""
    logs = {at: OperationLog(whole, start, stop) for at in part.locations if is_chosen[at]}
    finished = set(part.locations) - logs.keys()
    for batch in part.batches(finished):
        if batch.location not in finished:
            logs[batch.location].add(batch)
            if (batch.time[-1:] >= stop).any() and not logs[batch.location].needs_later_events:
                finished.add(batch.location)
    found = {}
    for at in list(logs):
        own, queues = logs.pop(at).finish()
        ticks = np.where(own["kind"] == Kind.SEND, own["start_time"], own["end_time"])
        columns = own["kind"], own["time"], own["location"], ticks, own["bytes"]
        found[at] = np.column_stack(columns), queues
    return found


def _keep_only_events_of(trace: Trace, operations: dict[int, Ints]) -> None:
    """Messages pair by their order in the whole trace, whatever the root leaves out."""
    ticks: dict[int, list[Ints]] = defaultdict(lambda: [np.empty(0, np.int64)])
    for batch in trace.batches():
        ticks[batch.location].append(batch.time[np.isin(batch.kind, (Kind.SEND, Kind.RECEIVE))])
    for at, own in operations.items():
        own[~np.isin(own[:, 1], np.concatenate(ticks[at])), 0] = Kind.OTHER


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
