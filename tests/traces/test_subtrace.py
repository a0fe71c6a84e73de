import gzip
import shutil
import subprocess
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from otf2 import events as e
from otf2.enums import CollectiveOp

from benchmarks.trace_inputs import write_otf2
from cubetools import InputError, OutputError, load_trace
from cubetools.formats.otf2.layout import split_definitions
from cubetools.model.trace import Kind
from cubetools.writers.subtrace import write_subtrace
from tests.support.paths import FIXTURES
from tests.support.trace_samples import assembled, every_record
from tests.support.traces import (
    SMALLEST_CHUNK,
    Assembler,
    calls,
    mpi_trace,
    our_rows,
    package_events,
    package_rows,
    paraver_trace,
)

BRACKETS = {
    e.Enter: e.Leave,
    e.CallingContextEnter: e.CallingContextLeave,
    e.ThreadFork: e.ThreadJoin,
    e.ThreadTeamBegin: e.ThreadTeamEnd,
    e.MpiCollectiveBegin: e.MpiCollectiveEnd,
    e.ThreadAcquireLock: e.ThreadReleaseLock,
    e.ProgramBegin: e.ProgramEnd,
}


def assert_nothing_is_left_open(events):
    stack, requests = [], set()
    for event in events:
        if type(event) in BRACKETS:
            stack.append(event)
        elif type(event) in BRACKETS.values():
            opener = stack.pop()
            assert BRACKETS[type(opener)] is type(event)
            assert getattr(opener, "region", None) is getattr(event, "region", None)
        elif isinstance(event, e.MpiIsend | e.MpiIrecvRequest | e.NonBlockingCollectiveRequest):
            requests.add(event.request_id)
        elif isinstance(event, e.MpiRequestTest):
            assert event.request_id in requests
        elif hasattr(event, "request_id"):
            requests.remove(event.request_id)
    assert (stack, requests) == ([], set())


def assert_valid(anchor):
    """Returns the sizes of the messages."""
    sent, received, collectives = Counter(), Counter(), Counter()
    for id, events in package_events(anchor).items():
        assert_nothing_is_left_open(events)
        for event in events:
            communicator = getattr(event, "communicator", None)
            members = [each._ref for each in communicator.group.members] if communicator else []
            members = members or [id]  # MPI_COMM_SELF lists none
            if hasattr(event, "receiver"):
                sent[id, members[event.receiver], event.msg_tag, event.msg_length] += 1
            elif hasattr(event, "sender"):
                received[members[event.sender], id, event.msg_tag, event.msg_length] += 1
            elif hasattr(event, "collective_op"):
                collectives[id, tuple(members)] += 1
    assert sent == received
    for (_, members), count in collectives.items():
        assert {collectives[member, members] for member in members} == {count}
    if shutil.which("otf2-print"):
        done = subprocess.run(["otf2-print", "--silent", anchor], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
    return sorted(message[-1] for message in sent.elements())


def assert_same_calls_inside(source, written, start, end):
    def inside(rows):
        kinds = (Kind.ENTER, Kind.LEAVE, Kind.METRIC, Kind.TASK_CREATE)
        found = {id: [r for r in rows[id] if start < r[0] < end and r[1] in kinds] for id in rows}
        return {id: rows for id, rows in found.items() if rows}

    assert inside(package_rows(written.path)) == inside(our_rows(source))


def cut_by_shares(path, low, high, directory):
    trace = load_trace(path)
    start, end = (trace.tick(share * trace.duration_s) for share in (low, high))
    written = write_subtrace(trace, start, end, directory)
    assert_same_calls_inside(trace, written, start, end)
    return written


@pytest.mark.parametrize("name", ["scorep-few-steps", "scorep-sync-group-ompt"])
@pytest.mark.parametrize("shares", [(0, 0.5), (0.42, 0.49), (0.5, 1)])
def test_windows_of_recorded_traces(tmp_path, name, shares):
    written = cut_by_shares(FIXTURES / "traces" / name, *shares, tmp_path / "cut")
    assert_valid(written.path)
    again = load_trace(tmp_path / "cut")
    assert (again.size, again.warnings) == (written.size, ())
    assert sum(batch.records for batch in again.batches()) == written.events


@pytest.mark.parametrize(
    "name",
    [
        "phases/scorep-hybrid",
        "task-traces/scorep-queens",
        "task-traces/scorep-bisect-ompt",
        "public/traces/otf2-partdiff",
        "public/traces/otf2-hip-metrics",
        "public/traces/otf2-ping-pong-papi",
    ],
)
def test_windows_of_other_programs(shared, tmp_path, name):
    assert_valid(cut_by_shares(shared / name, 0.6, 0.62, tmp_path / "cut").path)


def test_a_window_over_several_chunks(tmp_path):
    planted = write_otf2(tmp_path / "run", events=170_000, ranks=1)
    written = cut_by_shares(planted.path, 0.47, 0.9, tmp_path / "cut")
    assert (tmp_path / "cut/traces/0.evt").stat().st_size > 2**20
    assert written.size < 0.6 * load_trace(planted.path).size


def test_every_instant_of_every_record(tmp_path):
    trace = load_trace(every_record(tmp_path / "run"))
    for start in range(5, 50):
        assert_valid(write_subtrace(trace, start, start + 3, tmp_path / str(start)).path)

    in_task = [row[1:] for row in package_rows(tmp_path / "24/traces.otf2")[0]]
    team = ("team", [0])
    assert in_task[3] == (Kind.TASK_SWITCH, team, 0, 70000)
    assert in_task[-5:-3] == [(Kind.TASK_COMPLETE, team, 0, 70000), (Kind.TASK_SWITCH, team, 0, 0)]
    assert {Kind.LOCK_ACQUIRE, Kind.LOCK_RELEASE} <= {row[0] for row in in_task}
    assert (30, Kind.FLUSH, None, 0, 33) in package_rows(tmp_path / "30/traces.otf2")[0]
    switches = [row[:2] for row in package_rows(tmp_path / "36/traces.otf2")[0][1:3]]
    assert switches == [(36, Kind.MEASUREMENT_OFF), (39, Kind.MEASUREMENT_ON)]
    assert package_rows(tmp_path / "37/traces.otf2")[0][1][:2] == (37, Kind.MEASUREMENT_OFF)
    assert package_events(tmp_path / "10/traces.otf2")[0][0].attributes


def test_the_whole_trace_is_kept_whole(tmp_path):
    anchor = FIXTURES / "traces/scorep-few-steps/traces.otf2"
    trace = load_trace(anchor)
    written = write_subtrace(trace, trace.start, trace.end, tmp_path / "cut")
    assert package_rows(written.path) == package_rows(anchor)


@pytest.mark.parametrize("order", ["little", "big"])
def test_mapped_ids_and_a_drifting_clock(tmp_path, order):
    trace = load_trace(assembled(tmp_path / "run", order))
    written = write_subtrace(trace, 60_000, 550_000, tmp_path / "cut")
    assert_same_calls_inside(trace, written, 60_000, 550_000)
    again = load_trace(written.path)
    assert calls(again, 1) == [
        (60_000, "+main"), (60_000, "+work"), (550_000, "-work"), (550_000, "-main"),
    ]  # fmt: skip
    assert [row[1] for row in our_rows(again)[1]].count(Kind.OTHER) == 2


MESSAGES = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 1), st.integers(1, 30)),
    min_size=6,
    max_size=25,
)


@settings(max_examples=12)
@given(MESSAGES, st.booleans(), st.integers(1, 20), st.integers(10, 50))
def test_just_the_messages_inside_the_window_are_kept(
    tmp_path_factory, messages, blocking, start, length
):
    folder, events, arrivals, inside = tmp_path_factory.mktemp("messages"), [], Counter(), []
    with mpi_trace(folder / "run", 3) as t:
        backwards = t.communicator("backwards", [2, 1, 0])
        for n, (source, target, tag, delay) in enumerate(messages):
            sent = 2 * n + 1
            arrives = arrivals[source, target, tag] = max(
                sent + delay, arrivals[source, target, tag]
            )
            send, receive = (2 - target, backwards, tag, n), (2 - source, backwards, tag, n)
            if blocking:
                own = [(sent, source, "send", send), (arrives, target, "recv", receive)]
            else:
                own = [
                    (sent, source, "isend", (*send, 2 * n)),
                    (sent + 3, source, "isend_complete", (2 * n,)),
                    (sent - 1, target, "irecv_request", (2 * n + 1,)),
                    (arrives, target, "irecv", (*receive, 2 * n + 1)),
                ]
            events += own
            inside += [n] * all(start <= event[0] < start + length for event in own)
        for time, rank, what, fields in sorted(events, key=lambda event: event[0]):
            getattr(t.ranks[rank], f"mpi_{what}")(time, *fields)
        for rank in t.ranks:
            rank.enter(100, t.main)
    written = write_subtrace(load_trace(folder / "run"), start, start + length, folder / "cut")
    assert assert_valid(written.path) == inside


def test_threads_of_one_rank_share_their_turns_on_a_channel(tmp_path):
    with mpi_trace(tmp_path / "run") as t:
        helper = t.define.location("helper", group=t.processes[0])
        senders = [t.ranks[0], t.archive.event_writer_from_location(helper)]
        for n in range(6):
            senders[n % 2].mpi_send(10 * n + 1, 1, t.world, 0, n)
            t.ranks[1].mpi_recv(10 * n + 16, 0, t.world, 0, n)
    written = write_subtrace(load_trace(tmp_path / "run"), 15, 50, tmp_path / "cut")
    events = [each for own in package_events(written.path).values() for each in own]
    for kind in (e.MpiSend, e.MpiRecv):
        assert sorted(each.msg_length for each in events if isinstance(each, kind)) == [2, 3]


def test_a_collective_that_one_member_began_earlier_is_dropped(tmp_path):
    with mpi_trace(tmp_path / "run") as t:
        for late, rank in enumerate(t.ranks):
            for step in (10, 20, 30):
                rank.mpi_collective_begin(step + 2 * late)
                rank.mpi_collective_end(step + 4 + late, CollectiveOp.BCAST, t.world, 0, step, 0)
    written = write_subtrace(load_trace(tmp_path / "run"), 11, 34, tmp_path / "cut")
    assert_valid(written.path)
    for rows in package_rows(written.path).values():
        assert [row[4] for row in rows if row[1] == Kind.COLLECTIVE] == [20]


def test_messages_over_an_intercommunicator(tmp_path):
    with mpi_trace(tmp_path / "run", 3) as t:
        t.communicator("left", [0])
        t.communicator("right", [2, 1])
        bridge = t.communicator("bridge", [0])
        for time in (10, 20, 30):
            t.ranks[0].mpi_send(time, 1, bridge, 0, time)
            t.ranks[1].mpi_recv(time + 5, 0, bridge, 0, time)
    # The package's writer cannot define one, so turn the last communicator into it.
    path, a = tmp_path / "run/traces.def", Assembler("little")
    *others, _ = split_definitions(path.read_bytes(), SMALLEST_CHUNK)
    intercommunicator = a.framed(43, a.numbers(3, 0, 2, 3, 0, 0))
    path.write_bytes(a.file([*(a.framed(*each[:2]) for each in others), intercommunicator]))
    trace = load_trace(tmp_path / "run")
    assert (trace.communicators[3].members, trace.communicators[3].remote) == ((0,), (2, 1))
    rows = our_rows(load_trace(write_subtrace(trace, 12, 32, tmp_path / "cut").path))
    assert {id: [row[0] for row in rows[id]] for id in rows} == {0: [20], 1: [25]}


def test_lost_leaves_are_not_entered_again(tmp_path):
    with mpi_trace(tmp_path / "run", 1) as t:
        t.ranks[0].enter(0, t.main)
        for time in range(10, 100, 10):
            t.ranks[0].enter(time, t.work)
            t.ranks[0].enter(time + 1, t.wait)
            t.ranks[0].leave(time + 2, t.work)
    written = write_subtrace(load_trace(tmp_path / "run"), 55, 58, tmp_path / "cut")
    assert calls(load_trace(written.path)) == [(55, "+main"), (58, "-main")]


def test_a_paraver_window(tmp_path):
    records = """
        1:1:1:1:1:0:40:1  1:2:1:2:1:0:100:1  2:1:1:1:1:5:60000019:1  2:1:1:1:1:6:60000019:2
        2:1:1:1:1:7:60000019:0  3:1:1:1:1:10:10:2:1:2:1:25:30:1:5  3:1:1:1:1:22:22:2:1:2:1:25:30:2:5
        3:1:1:1:1:30:30:2:1:2:1:25:60:3:5  1:1:1:1:1:40:70:13  2:1:1:1:1:40:50000002:10:777:3
        2:1:1:1:1:70:50000002:0  1:1:1:1:1:70:100:1
    """
    written = write_subtrace(load_trace(paraver_trace(tmp_path, records)), 20, 50, tmp_path / "cut")
    header, *lines = written.path.read_text().splitlines()
    assert header == "#Paraver (01/02/2024 at 10:30):30_ns:1(2):1:2(1:1,1:1),0"
    assert lines == [
        "1:1:1:1:1:0:20:1",
        "1:2:1:2:1:0:30:1",
        "2:1:1:1:1:0:60000019:1",
        "3:1:1:1:1:2:2:2:1:2:1:5:10:2:5",
        "1:1:1:1:1:20:30:13",
        "2:1:1:1:1:20:50000002:10:777:3",
        "2:1:1:1:1:30:50000002:0",
        "2:1:1:1:1:30:60000019:0",
    ]
    assert (written.events, load_trace(written.path).warnings) == (8, ())


def test_a_paraver_window_does_not_inherit_an_earlier_collectives_root(tmp_path):
    records = """
        2:1:1:1:1:5:50000002:10:50100001:8:50100003:1  2:1:1:1:1:10:50000002:0
        2:1:1:1:1:30:50000002:10:50100001:16  2:1:1:1:1:40:50000002:0  2:1:1:1:1:100:777:1
    """
    trace = load_trace(paraver_trace(tmp_path, records))
    for start in (20, 35):
        written = write_subtrace(trace, start, 50, tmp_path / f"cut{start}")
        rows = our_rows(load_trace(written.path))[0]
        assert [row[3:5] for row in rows if row[1] == Kind.COLLECTIVE] == [(-1, 16)]


@pytest.mark.parametrize("name", ["epoch-mpi", "imagemagick-omp"])
def test_windows_of_extraes_traces(shared, tmp_path, name):
    trace = load_trace(shared / f"public/traces/prv-{name}")
    start, end = trace.tick(5), trace.tick(7)
    again = load_trace(write_subtrace(trace, start, end, tmp_path / "cut").path)
    assert again.duration_s == 2
    for location in (0, 1):
        found = calls(again, location)
        assert [(t + start, call) for t, call in found if 0 < t < again.end] == [
            call for call in calls(trace, location) if start < call[0] < end
        ]
        assert 2 * sum(call[0] == "+" for _, call in found) == len(found) > 0
    with gzip.open(again.path, "rt") as file:
        times = [int(line.split(":")[5]) for line in file if line[0] in "123"]
    assert times == sorted(times)


def test_nothing_is_overwritten_or_half_written(tmp_path):
    anchor = every_record(tmp_path / "run")
    trace = load_trace(anchor)
    with pytest.raises(OutputError, match="not empty"):
        write_subtrace(trace, 10, 20, anchor.parent)
    with pytest.raises(InputError, match="holds nothing"):
        write_subtrace(trace, 70, 80, tmp_path / "cut")
    (tmp_path / "run/traces/1.evt").unlink()
    with pytest.raises(InputError, match="missing"):
        write_subtrace(trace, 10, 20, tmp_path / "cut")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
