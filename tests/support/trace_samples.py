"""Traces with every kind of record, for the readers, the writers and the fuzzer."""

from otf2.enums import (
    CollectiveOp,
    GroupType,
    IoHandleFlag,
    IoOperationFlag,
    IoOperationMode,
    IoParadigmClass,
    IoParadigmFlag,
    LocationGroupType,
    LocationType,
    MeasurementMode,
    Paradigm,
    ParameterType,
    RmaAtomicType,
    Type,
)

from tests.support.traces import Assembler, mpi_trace


def every_record(folder):
    """Two ranks, a GPU stream, a location of counters, and a thread without events."""
    with mpi_trace(folder) as t:
        define, first, second = t.define, *t.ranks
        device = define.location_group(
            "device",
            location_group_type=LocationGroupType.ACCELERATOR,
            system_tree_parent=t.processes[0].system_tree_parent,
            creating_location_group=t.processes[1],
        )
        stream = t.archive.event_writer(
            "stream", type=LocationType.ACCELERATOR_STREAM, group=device
        )
        meter = t.archive.event_writer("meter", type=LocationType.METRIC, group=t.processes[0])
        t.archive.event_writer("sleeper", group=t.processes[0])
        forms = {"bytes": Type.UINT64, "change": Type.INT64, "watts": Type.DOUBLE}
        counters = define.metric_class(
            [define.metric_member(name, value_type=form) for name, form in forms.items()]
        )
        openmp = {"paradigm": Paradigm.OPENMP}
        threads = [first._location]
        define.group("threads", group_type=GroupType.COMM_LOCATIONS, members=threads, **openmp)
        team = define.comm(
            "team",
            group=define.group("team", group_type=GroupType.COMM_GROUP, members=[0], **openmp),
        )
        context = define.calling_context(t.work, None, None)
        timer = define.interrupt_generator("timer", period=1)
        note = {define.attribute("note", type=Type.UINT64): 7}

        first.program_begin(10, "a.out", [f"argument {n}" for n in range(200)], attributes=note)
        first.enter(10, t.main, attributes=note)
        first.mpi_send(11, 1, t.world, 300, 2**40)
        first.mpi_isend(12, 1, t.world, 0, 0, 2**33)
        first.mpi_request_test(13, 2**33)
        first.mpi_isend_complete(14, 2**33)
        first.thread_fork(20, Paradigm.OPENMP, 300)
        first.thread_team_begin(21, team)
        first.thread_task_create(22, team, 0, 70000)
        first.thread_task_switch(23, team, 0, 70000)
        first.enter(23, t.work)
        first.thread_acquire_lock(24, Paradigm.OPENMP, 1, 1)
        first.thread_release_lock(26, Paradigm.OPENMP, 1, 1)
        first.leave(27, t.work)
        first.thread_task_complete(27, team, 0, 70000)
        first.thread_task_switch(27, team, 0, 0)
        first.thread_team_end(28, team)
        first.thread_join(29, Paradigm.OPENMP)
        first.buffer_flush(30, 35)
        first.measurement_on_off(36, MeasurementMode.OFF)
        first.measurement_on_off(39, MeasurementMode.ON)

        second.calling_context_enter(10, context, 2)
        second.mpi_irecv_request(11, 4)
        second.mpi_recv(12, 0, t.world, 300, 2**40)
        second.mpi_irecv(15, 0, t.world, 0, 0, 4)
        second.calling_context_sample(16, context, 1, timer)
        second.omp_fork(17, 2)
        second.omp_task_create(18, 2**35)
        second.omp_task_switch(19, 2**35)
        second.omp_task_complete(20, 2**35)
        second.omp_join(21)
        second.omp_acquire_lock(21, 7, 300)
        second.omp_release_lock(21, 7, 300)
        second.mpi_irecv_request(21, 5)
        second.mpi_request_cancelled(21, 5)
        second.parameter_int(21, define.parameter("step", ParameterType.INT64), -3)
        second.parameter_unsigned_int(21, define.parameter("size", ParameterType.UINT64), 2**40)
        second.parameter_string(21, define.parameter("solver", ParameterType.STRING), "cg")
        window = define.rma_win("window", t.world)
        second.rma_put(21, window, 0, 300, 1)
        second.rma_get(21, window, 0, 400, 2)
        second.rma_atomic(21, window, 0, RmaAtomicType.SWAP, 8, 16, 3)
        posix = define.io_paradigm("POSIX", "POSIX", IoParadigmClass.SERIAL, IoParadigmFlag.OS)
        file = define.io_handle("out", None, posix, IoHandleFlag.NONE, t.world, None)
        second.io_operation_begin(21, file, IoOperationMode.WRITE, IoOperationFlag.NONE, 900, 4)
        second.io_operation_complete(21, file, 700, 4)
        second.calling_context_leave(22, context)
        for rank in t.ranks:
            rank.mpi_collective_begin(40)
            rank.mpi_collective_end(42, CollectiveOp.BCAST, t.world, 0, 8, 16)
            rank.non_blocking_collective_request(43, 9)
            rank.non_blocking_collective_complete(45, CollectiveOp.BCAST, t.world, 0, 4, 2, 9)
        first.leave(50, t.main)
        first.program_end(50, 0)
        stream.enter(15, t.work)
        meter.metric(5, counters, [2**64 - 1, -3, 0.25])
        meter.metric(60, counters, [0, 2**62, -1e300])
    return folder / "traces.otf2"


def assembled(folder, order):
    """Rank 1 has mapping tables, a drifting clock, and records that no OTF2 release knows."""
    with mpi_trace(folder) as t:
        t.communicator("second", [1])
        t.define.metric_class([t.define.metric_member("watts", value_type=Type.DOUBLE)])
        for rank in t.ranks:
            rank.enter(1000, t.main)
    a = Assembler(order)
    definitions = [
        a.framed(5, b"\3" + a.numbers(3) + b"\0" + a.numbers(2, 0, 1)),
        a.framed(5, b"\6" + a.numbers(1) + b"\1" + a.numbers(700, 1)),
        *(
            a.framed(6, a.word(time) + a.numbers(offset) + bytes(8))
            for time, offset in [(2000, -500), (70000, 333), (900000, -41)]
        ),
    ]
    events = [
        a.at(1700) + a.bare(12, 1),
        a.at(3001) + a.bare(12, 2),
        a.framed(14, a.numbers(0, 700, 5, 0x010203)),
        a.at(70000) + a.framed(18, a.numbers(0, 0, 5, 0x0102030405060708)),
        a.framed(31, a.numbers(0) + b"\1\12" + a.double(1.5)),
        a.at(70001) + a.framed(10, a.word(80000)),
        a.at(500000) + a.framed(200, bytes(range(12))),
        a.framed(201, b"\5" * 300),
        a.at(600000) + a.framed(55, a.numbers(700) + b"a later field"),
        a.at(999999) + a.bare(13, 2),
    ]
    (folder / "traces/1.def").write_bytes(a.file(definitions))
    (folder / "traces/1.evt").write_bytes(a.file(events, len(events)))
    return folder / "traces.otf2"
