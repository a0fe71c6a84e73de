import gzip
import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from otf2 import events as e
from otf2.enums import CollectiveOp

from cubetools import load_trace
from cubetools.model.trace import REQUEST, TAG, Batch, Communicator, Kind, Location
from cubetools.trace.matching import OperationLog, match
from cubetools.writers.subtrace import write_subtrace
from tests.support.paths import FIXTURES, SHARED
from tests.support.traces import mpi_trace, package_events, paraver_trace

FEW_STEPS = FIXTURES / "traces/scorep-few-steps/traces.otf2"
RECORDED = [
    FEW_STEPS,
    *sorted(SHARED.glob("waits/*/traces.otf2")),
    *sorted(SHARED.glob("apps/[cm][lg]*/traces.otf2")),
    *sorted(SHARED.glob("public/traces/otf2-p*/traces.otf2")),
]
COMMUNICATION = [Kind.SEND, Kind.RECEIVE, Kind.COLLECTIVE]


def matched(trace, batches=None, window=()):
    """The operations of each message or collective, and those of none."""
    logs = [OperationLog(trace, *window) for _ in trace.locations]
    for batch in batches or trace.batches():
        logs[batch.location].add(batch)
    operations, queues = zip(*(log.finish() for log in logs), strict=True)
    found = defaultdict(list)
    for number, each in zip(match(trace, queues), np.concatenate(operations), strict=True):
        found[number].append(each)
    unmatched = [each for each in found.pop(-1, []) if each["kind"] in COMMUNICATION]
    assert sorted(found) == list(range(len(found)))
    return list(found.values()), unmatched


def package_pairs(anchor):
    """Each message and collective, as its sorted ends: location id, start, end and bytes."""
    queues = defaultdict(list)
    for id, events in package_events(anchor).items():
        starts = {}
        for event in events:
            request = getattr(event, "request_id", None)
            members = getattr(event, "communicator", None) and event.communicator.group.members
            ids = [each._ref for each in members or ()] or [id]
            context = (event.communicator._ref, *ids) if hasattr(event, "communicator") else None
            match event:
                case (
                    e.MpiIrecvRequest() | e.MpiCollectiveBegin() | e.NonBlockingCollectiveRequest()
                ):
                    starts[request] = event.time
                case e.MpiSend() | e.MpiIsend():
                    starts[request] = end = [id, event.time, event.time, event.msg_length]
                    queues[context, id, ids[event.receiver], event.msg_tag, "send"].append(end)
                case e.MpiIsendComplete():
                    starts.pop(request)[2] = event.time
                case e.MpiRecv() | e.MpiIrecv():
                    start = event.time if request is None else starts.pop(request)
                    end = [id, start, event.time, event.msg_length]
                    queues[context, ids[event.sender], id, event.msg_tag, "receive"].append(end)
                case e.MpiCollectiveEnd() | e.NonBlockingCollectiveComplete():
                    end = [id, starts.pop(request), event.time, event.size_sent]
                    queues[context, id].append(end)
    channels = defaultdict(list)
    for key, queue in queues.items():
        is_collective = len(key) == 2
        channels[key[:-1]].append(sorted(queue) if is_collective else queue)
    return sorted(sorted(ends) for each in channels.values() for ends in zip(*each, strict=True))


@pytest.mark.parametrize("anchor", RECORDED, ids=lambda anchor: anchor.parent.name)
def test_pairs_equal_those_found_with_the_package(anchor):
    trace = load_trace(anchor)
    groups, unmatched = matched(trace)
    fields = ["start_time", "end_time", "bytes"]
    ours = [
        sorted([trace.locations[each["location"]].id, *each[fields].item()] for each in group)
        for group in groups
    ]
    assert (sorted(ours), unmatched) == (package_pairs(anchor), [])


def planted(rng):
    """Three processes of two threads. Each message and collective has a size of its own.

    Returns each location's events, and by size the times that decide the order of its ends.
    """
    events, times, last_arrival = defaultdict(list), {}, Counter()
    for size in range(1, rng.randrange(2, 60)):
        now, communicator = 10 * size, rng.randrange(2)
        is_blocking = rng.random() < 0.4
        request = -1 if is_blocking else size << rng.choice([8, 40])

        def add(process, time, kind, peer=0, tag=0, on=(communicator, size, request)):
            events[2 * process + (on[1] % 3 == 0)].append(
                (time, kind, on[0], peer, on[1], tag, on[2])
            )

        if rng.random() < 0.25:
            times[size] = [now + rng.randrange(5) for _ in range(3)]
            for process, start in enumerate(times[size]):
                add(process, start, Kind.COLLECTIVE_BEGIN)
                add(process, start + rng.randrange(1, 5 if is_blocking else 90), Kind.COLLECTIVE)
            continue
        source, target, tag = rng.randrange(3), rng.randrange(3), rng.randrange(2)
        ranks = [0, 1, 2] if communicator == 0 else [2, 1, 0]
        add(source, now, Kind.SEND, ranks[target], tag)
        if not is_blocking and rng.random() < 0.2:
            add(source, now + rng.randrange(1, 90), Kind.REQUEST_CANCEL)
            continue
        channel = (communicator, source, target, tag)
        arrival = last_arrival[channel] = max(now + rng.randrange(1, 90), last_arrival[channel] + 1)
        receive = (communicator, size, request if is_blocking else request + 1)
        if not is_blocking:
            add(source, now + rng.randrange(1, 90), Kind.SEND_COMPLETE)
            add(target, now - rng.randrange(10), Kind.RECEIVE_POST, on=receive)
        add(target, arrival, Kind.RECEIVE, ranks[source], tag, on=receive)
        times[size] = [now, arrival]
    return events, times


def in_batches(events, rows):
    for location, own in events.items():
        own = sorted(own, key=lambda event: event[0])
        for low in range(0, len(own), rows):
            some = np.array(own[low : low + rows]).T
            columns = Batch.empty(some.shape[1])
            targets = (*columns[1:6], columns.details[TAG], columns.details[REQUEST])
            for column, values in zip(targets, some, strict=True):
                column[:] = values
            yield columns.filled(location, some.shape[1], some.shape[1])


def test_just_what_lies_in_a_window_is_matched():
    trace = replace(
        load_trace(FEW_STEPS),
        locations=tuple(Location("", rank, thread) for rank, thread in np.ndindex(3, 2)),
        communicators=(Communicator("world", (0, 2, 4)), Communicator("backwards", (4, 2, 0))),
    )
    for seed in range(200):
        rng = random.Random(seed)
        events, times = planted(rng)
        start, stop = rng.choice([(0, 10**6), sorted(rng.sample(range(700), 2))])
        batches = in_batches(events, rng.choice([1, 3, 100]))
        groups, unmatched = matched(trace, batches, (start, stop))
        inside = {size: [start <= time < stop for time in own] for size, own in times.items()}
        assert sorted([each["bytes"] for each in group] for group in groups) == [
            [size] * len(ends) for size, ends in inside.items() if all(ends)
        ], seed
        assert sorted(each["bytes"] for each in unmatched) == [
            size for size, ends in inside.items() if not all(ends) for _ in range(sum(ends))
        ], seed


def test_what_lacks_a_counterpart_disturbs_nothing_else(tmp_path):
    with mpi_trace(tmp_path) as t:
        first, second = t.ranks
        first.mpi_isend_complete(1, 99)
        first.mpi_send(2, 7, t.world, 0, 1)
        for time in (3, 4):
            first.mpi_isend(time, 1, t.world, 0, time, 5)
        second.mpi_irecv(5, 0, t.world, 0, 3, 8)
        second.mpi_recv(6, 0, t.world, 1, 6)
        second.mpi_collective_end(7, CollectiveOp.BARRIER, t.world, 0, 7, 0)
    [pair], unmatched = matched(load_trace(tmp_path))
    ends = [each[["bytes", "start", "end"]].item() for each in pair]
    assert ends == [(3, 2, -1), (3, -1, 0)]
    assert [each["bytes"] for each in unmatched] == [1, 4, 6, 7]


def test_paravers_messages_come_paired(tmp_path):
    records = """3:1:1:1:1:10:10:2:1:2:1:45:60:1:5  3:1:1:1:1:20:20:2:1:2:1:25:30:2:5
                 1:1:1:1:1:20:100:1"""
    groups, unmatched = matched(load_trace(paraver_trace(tmp_path, records)))
    fields = ["kind", "location", "start_time", "end_time", "bytes"]
    assert [[each[fields].item() for each in group] for group in groups] == [
        [(Kind.SEND, 0, 10, 10, 1), (Kind.RECEIVE, 1, 45, 60, 1)],
        [(Kind.SEND, 0, 20, 20, 2), (Kind.RECEIVE, 1, 25, 30, 2)],
    ]
    assert unmatched == []


def test_extraes_messages_equal_its_lines(shared):
    trace = load_trace(shared / "public/traces/prv-epoch-mpi")
    with gzip.open(trace.path, "rt") as file:
        lines = [[*map(int, line.split(":"))] for line in file if line.startswith("3:")]
    fields = ["location", "start_time", "end_time", "bytes", "tag"]
    groups, unmatched = matched(trace)
    messages = [group for group in groups if group[0]["kind"] == Kind.SEND]
    ours = [(send["location"], *receive[fields].item()) for send, receive in messages]
    with gzip.open(trace.path, "rt") as file:
        calls = sum(":50100004:" in line for line in file)
    assert (sum(map(len, groups)) - 2 * len(messages), unmatched) == (calls, [])
    assert lines
    assert sorted(ours) == sorted((each[3] - 1, each[9] - 1, *each[11:]) for each in lines)


def test_a_cut_skips_a_send_that_is_cancelled_long_after_it(tmp_path):
    with mpi_trace(tmp_path / "run") as t:
        first, second = t.ranks
        first.mpi_isend(10, 1, t.world, 0, 1, 4)
        first.mpi_send(20, 1, t.world, 0, 2)
        second.mpi_recv(30, 0, t.world, 0, 2)
        for _ in range(40_000):
            first.mpi_request_test(60, 4)
        first.mpi_request_cancelled(70, 4)
    written = write_subtrace(load_trace(tmp_path / "run"), 15, 50, tmp_path / "cut")
    kept = [each for own in package_events(written.path).values() for each in own]
    assert [(type(each), each.msg_length) for each in kept] == [(e.MpiSend, 2), (e.MpiRecv, 2)]
