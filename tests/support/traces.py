"""Builds small traces, and reads them the slow way, through the `otf2` package."""

import struct
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace

import otf2
from otf2 import events as e
from otf2.enums import GroupType, MeasurementMode, Paradigm, RegionRole

from cubetools.model.trace import Kind

SMALLEST_CHUNK = 256 * 1024


@contextmanager
def mpi_trace(folder, ranks=2):
    """Yields the definitions, a writer for each rank, some regions, and MPI_COMM_WORLD."""
    sizes = {"chunk_size_events": SMALLEST_CHUNK, "chunk_size_definitions": SMALLEST_CHUNK}
    with otf2.writer.open(str(folder), timer_resolution=10**6, **sizes) as archive:
        define = archive.definitions
        node = define.system_tree_node("node")
        groups = [define.location_group(f"rank {n}", system_tree_parent=node) for n in range(ranks)]
        threads = [define.location("thread", group=group) for group in groups]
        define.group(
            "all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=threads
        )

        def communicator(name, members):
            kind = {"group_type": GroupType.COMM_GROUP, "paradigm": Paradigm.MPI}
            return define.comm(name, group=define.group(name, members=list(members), **kind))

        yield SimpleNamespace(
            archive=archive,
            define=define,
            processes=groups,
            ranks=[archive.event_writer_from_location(thread) for thread in threads],
            main=define.region("main"),
            work=define.region("work"),
            wait=define.region(
                "MPI_Wait", paradigm=Paradigm.MPI, region_role=RegionRole.POINT2POINT
            ),
            world=communicator("MPI_COMM_WORLD", range(ranks)),
            communicator=communicator,
        )


class Assembler:
    """Spells out records that the package's writer cannot make, in either byte order."""

    def __init__(self, order):
        self.order = order

    def word(self, number):
        return (number % 2**64).to_bytes(8, self.order)

    def numbers(self, *numbers):
        sized = [(n % 2**64, -(-(n % 2**64).bit_length() // 8)) for n in numbers]
        return b"".join(bytes([size]) + n.to_bytes(size, self.order) for n, size in sized)

    def at(self, time):
        return b"\5" + self.word(time)

    def bare(self, type, number):
        return bytes([type]) + self.numbers(number)

    def framed(self, type, body):
        length = bytes([len(body)]) if len(body) < 255 else b"\xff" + self.word(len(body))
        return bytes([type]) + length + body

    def file(self, records, events=0):
        mark = b"\3\x23" if self.order == "big" else b"\3\x42"
        return mark + self.word(1) + self.word(events) + b"".join(records) + b"\2\1"

    def double(self, value):
        return self.numbers(struct.unpack("=Q", struct.pack("=d", value))[0])


def package_events(anchor):
    """By location id, as the `otf2` package reads them."""
    found = defaultdict(list)
    with otf2.reader.open(str(anchor)) as reader:
        for location, event in reader.events:
            found[location._ref].append(event)
    return dict(found)


def package_rows(anchor):
    """What `our_rows` should give."""
    return {
        id: [(event.time, *row) for event in events for row in _rows(event)]
        for id, events in package_events(anchor).items()
    }


_TASK_KINDS = {
    "Create": Kind.TASK_CREATE,
    "Switch": Kind.TASK_SWITCH,
    "Complete": Kind.TASK_COMPLETE,
}
_REQUEST_KINDS = {
    e.MpiIsendComplete: Kind.SEND_COMPLETE,
    e.MpiIrecvRequest: Kind.RECEIVE_POST,
    e.MpiRequestTest: Kind.REQUEST_TEST,
    e.MpiRequestCancelled: Kind.REQUEST_CANCEL,
    e.MpiCollectiveBegin: Kind.COLLECTIVE_BEGIN,
    e.NonBlockingCollectiveRequest: Kind.COLLECTIVE_BEGIN,
}
_DETAILS = {
    **dict.fromkeys(_REQUEST_KINDS.values(), ("request",)),
    **dict.fromkeys((Kind.SEND, Kind.RECEIVE), ("tag", "request")),
    **dict.fromkeys((Kind.LOCK_ACQUIRE, Kind.LOCK_RELEASE), ("tag",)),
    **dict.fromkeys((Kind.IO_BEGIN, Kind.IO_COMPLETE), ("request",)),
    Kind.RMA: ("bytes_received",),
    Kind.COLLECTIVE: ("operation", "request", "bytes_received"),
}


def _region(region):
    return region.name, region.begin_line_number or None


def _callers(context):
    return [context.region.name, *_callers(context.parent)] if context else []


def _signed(number):
    return number - 2**64 * (number >= 2**63)


def _communicator(communicator):
    return communicator and (communicator.name, [each._ref for each in communicator.group.members])


def _rows(event):
    task = _TASK_KINDS.get(type(event).__name__.rpartition("Task")[2])
    request = getattr(event, "request_id", -1)
    match event:
        case e.Enter() | e.Leave():
            kind = Kind.ENTER if isinstance(event, e.Enter) else Kind.LEAVE
            return [(kind, _region(event.region), 0, 0)]
        case e.CallingContextEnter() | e.CallingContextLeave() | e.CallingContextSample():
            kind = Kind[type(event).__name__.removeprefix("CallingContext").upper()]
            context, distance = event.calling_context, getattr(event, "unwind_distance", 0)
            return [(kind, _region(context.region), _callers(context), distance)]
        case e.IoOperationBegin():
            mode = event.mode.value
            return [(Kind.IO_BEGIN, None, 0, mode, _signed(event.matching_id))]
        case e.IoOperationComplete():
            size = _signed(event.bytes_result)
            return [(Kind.IO_COMPLETE, None, 0, size, _signed(event.matching_id))]
        case e.RmaPut():
            return [(Kind.RMA, None, 0, event.bytes, 0)]
        case e.RmaGet():
            return [(Kind.RMA, None, 0, 0, event.bytes)]
        case e.RmaAtomic():
            return [(Kind.RMA, None, 0, event.bytes_sent, event.bytes_received)]
        case e.MpiSend() | e.MpiIsend():
            message = (event.receiver, event.msg_length, event.msg_tag, request)
            return [(Kind.SEND, _communicator(event.communicator), *message)]
        case e.MpiRecv() | e.MpiIrecv():
            message = (event.sender, event.msg_length, event.msg_tag, request)
            return [(Kind.RECEIVE, _communicator(event.communicator), *message)]
        case e.MpiCollectiveEnd() | e.NonBlockingCollectiveComplete():
            root = event.root - 2**32 * (event.root >= 2**31)
            part = (root, event.size_sent, event.collective_op.value, request, event.size_received)
            return [(Kind.COLLECTIVE, _communicator(event.communicator), *part)]
        case _ if type(event) in _REQUEST_KINDS:
            return [(_REQUEST_KINDS[type(event)], None, 0, 0, request)]
        case (
            e.ThreadAcquireLock() | e.ThreadReleaseLock() | e.OmpAcquireLock() | e.OmpReleaseLock()
        ):
            kind = Kind.LOCK_ACQUIRE if "Acquire" in type(event).__name__ else Kind.LOCK_RELEASE
            paradigm = getattr(event, "model", Paradigm.OPENMP).value
            return [(kind, None, event.lock_id, event.acquisition_order, paradigm)]
        case e.ParameterInt() | e.ParameterUnsignedInt():
            return [(Kind.PARAMETER, event.parameter.name, -1, event.value)]
        case e.ParameterString():
            return [(Kind.PARAMETER, event.parameter.name, event.string, 0)]
        case e.Metric():
            members = getattr(event.metric, "metric_class", event.metric).members
            pairs = zip(members, event.values, strict=True)
            return [(Kind.METRIC, member.name, 0, float(value)) for member, value in pairs]
        case e.BufferFlush():
            return [(Kind.FLUSH, None, 0, event.stop_time)]
        case e.MeasurementOnOff():
            is_off = event.measurement_mode == MeasurementMode.OFF
            return [(Kind.MEASUREMENT_OFF if is_off else Kind.MEASUREMENT_ON, None, 0, 0)]
        case e.ThreadFork() | e.OmpFork():
            return [(Kind.FORK, None, 0, event.number_of_requested_threads)]
        case e.ThreadJoin() | e.OmpJoin():
            return [(Kind.JOIN, None, 0, 0)]
        case e.ThreadTeamBegin() | e.ThreadTeamEnd():
            kind = Kind.TEAM_BEGIN if isinstance(event, e.ThreadTeamBegin) else Kind.TEAM_END
            return [(kind, _communicator(event.thread_team), 0, 0)]
        case e.ThreadTaskCreate() | e.ThreadTaskSwitch() | e.ThreadTaskComplete():
            team = _communicator(event.thread_team)
            return [(task, team, event.creating_thread, event.generation_number)]
        case e.OmpTaskCreate() | e.OmpTaskSwitch() | e.OmpTaskComplete():
            return [(task, None, 0, event.task_id)]
    return [(Kind.OTHER, None, 0, 0)]


def our_rows(trace):
    """By location id: time, kind, what `ref` names, index, value, and the kind's details."""
    regions = [(region.name, region.line) for region in trace.regions]
    names = dict.fromkeys((Kind.ENTER, Kind.LEAVE, Kind.SAMPLE), regions)
    names[Kind.METRIC] = [counter.name for counter in trace.metrics]
    names[Kind.PARAMETER] = trace.parameters
    communicators = [
        (each.name, [trace.locations[member].id for member in each.members])
        for each in trace.communicators
    ]
    found = defaultdict(list)
    for batch in trace.batches():
        columns = (batch.time, batch.kind, batch.ref, batch.index, batch.value, batch.reading)
        found[trace.locations[batch.location].id] += [
            (
                time,
                Kind(kind),
                None if ref < 0 else names.get(kind, communicators)[ref],
                _index(trace, kind, index),
                reading if kind == Kind.METRIC else value,
                *(int(getattr(batch, name)[row]) for name in _DETAILS.get(kind, ())),
            )
            for row, (time, kind, ref, index, value, reading) in enumerate(
                zip(*(column.tolist() for column in columns), strict=True)
            )
        ]
    return dict(found)


def _index(trace, kind, index):
    if kind == Kind.PARAMETER and index >= 0:
        return trace.strings[index]
    if kind in (Kind.ENTER, Kind.LEAVE, Kind.SAMPLE) and index:
        callers, context = [], index - 1
        while context >= 0:
            region, context = trace.contexts[context]
            callers.append(trace.regions[region].name)
        return callers
    return 0 if kind in (Kind.OTHER, Kind.IO_BEGIN, Kind.IO_COMPLETE) else index


def calls(trace, location=0):
    """A location's enters and leaves, as (time, "+name") and (time, "-name")."""
    signs = {Kind.ENTER: "+", Kind.LEAVE: "-"}
    rows = our_rows(trace).get(trace.locations[location].id, [])
    return [(time, signs[kind] + ref[0]) for time, kind, ref, *_ in rows if kind in signs]


PCF = """STATES
1    Running
13    Group Communication

EVENT_TYPE
9   50000002    MPI Collective Comm
VALUES
10   MPI_Allreduce
0   Outside MPI

EVENT_TYPE
0    60000019    User function
VALUES
0   End
1 solve
2 __mesh_M..e_levels [__mesh_MOD_refine_levels]

EVENT_TYPE
7  42000050 PAPI_TOT_INS [Instr completed]
"""


def paraver_trace(folder, records, duration="100_ns", tasks="2(1:1,1:1)", name="run.v2"):
    """Records are separated by white space."""
    (folder / f"{name}.pcf").write_text(PCF)
    header = f"#Paraver (01/02/2024 at 10:30):{duration}:1(2):1:{tasks},0"
    path = folder / f"{name}.prv"
    path.write_text("\n".join([header, *records.split(), ""]))
    return path
