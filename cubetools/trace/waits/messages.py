"""Waiting for a message, or for its receiver."""

from typing import Any

import numpy as np

from cubetools.arrays import Int32s, Ints
from cubetools.profile.wait_metrics import LATE_RECEIVER, LATE_SENDER, ROW
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.graph import Graph, check_clocks, depend, location_of, wait

_LATE_SENDER, _LATE_RECEIVER = ROW["mpi_latesender"], ROW["mpi_latereceiver"]
_PROBE, _POLLING = ROW["mpi_wait_probe"], ROW["mpi_wait_polling"]
_SENDRECV, _WAITALL = ROW["mpi_latereceiver_sendrecv"], ROW["mpi_latereceiver_waitall"]
_WRONG_ORDER = ROW["mpi_latesender_wo"]
_SAME_SENDER, _OTHER_SENDER = ROW["mpi_lswo_same"], ROW["mpi_lswo_different"]
_REMEMBERED = 100
"""Scalasca looks for the wrong order among so many of a location's latest late senders."""


@kernel
def find_message_waits(
    graph: Graph, ends: Any, sends: Int32s, receives: Int32s, probed: Ints
) -> None:
    """The last three are those of `Pairs`."""
    for at in range(len(sends)):
        send, receive = ends[sends[at]], ends[receives[at]]
        check_clocks(graph, send.time, receive.time)
        _late_sender(graph, receive.end, send.start)
        if receive.start > 0:
            before, sent = graph.steps[receive.start - 1], graph.steps[send.start].enter
            if Call.POLLING_PROBE <= before.call <= Call.PROBE and sent <= before.leave:
                _late_sender(graph, receive.start - 1, send.start)
    for at in range(len(probed)):
        _late_sender(graph, probed[at, 0], probed[at, 1])
    _wrong_order(graph, ends, sends, receives)
    for at in range(len(sends)):
        send, receive = ends[sends[at]], ends[receives[at]]
        if send.end >= 0 and receive.start >= 0:
            _late_receiver(graph, send.end, receive.start)


@inlined
def _late_sender(graph: Graph, step: int, send: int) -> None:
    own = graph.steps[step]
    metric = _POLLING if Call.TEST <= own.call <= Call.POLLING_PROBE else _LATE_SENDER
    metric = _PROBE if own.call == Call.PROBE else metric
    ticks = min(graph.steps[send].enter, own.leave) - own.enter
    depend(graph, step, send)
    wait(graph, step, send, ticks, LATE_SENDER, metric, metric == _LATE_SENDER)


@inlined
def _late_receiver(graph: Graph, step: int, post: int) -> None:
    own, posted = graph.steps[step], graph.steps[post].enter
    if not (own.enter < posted < own.leave and Call.SEND <= own.call <= Call.TEST):
        return
    known = graph.standard_waits[step]
    if own.call == Call.TEST:
        metric = _POLLING
    elif own.call == Call.SENDRECV:
        metric = _SENDRECV
    else:
        metric = _WAITALL if known.ticks and known.kind == LATE_SENDER else _LATE_RECEIVER
    if wait(graph, step, post, posted - own.enter, LATE_RECEIVER, metric, metric == _LATE_RECEIVER):
        depend(graph, step, post)


@kernel
def _wrong_order(graph: Graph, ends: Any, sends: Int32s, receives: Int32s) -> None:
    """A wait was needless if a message that is received later had been sent earlier."""
    # The late senders form a stack, sorted by the time of sending. A ring forgets the oldest.
    steps, sent_at = np.empty(_REMEMBERED, np.int64), np.empty(_REMEMBERED, np.int64)
    first = stop = waited_for = 0
    step = location = -1
    for at in range(len(sends)):
        send, receive = ends[sends[at]], ends[receives[at]]
        if receive.end != step:
            if step >= 0 and graph.standard_waits[step].ticks:
                steps[stop % _REMEMBERED], sent_at[stop % _REMEMBERED] = step, waited_for
                stop += 1
                first = max(first, stop - _REMEMBERED)
            step = receive.end
            if location_of(graph, step) != location:
                location, first = location_of(graph, step), stop
        if graph.standard_waits[step].cause == send.start:
            waited_for = send.time
        while stop > first and sent_at[(stop - 1) % _REMEMBERED] > send.time:
            stop -= 1
            early = steps[stop % _REMEMBERED]
            own, place = graph.standard_waits[early], graph.steps[early].place
            is_same = location_of(graph, own.cause) == location_of(graph, send.start)
            graph.ticks[_WRONG_ORDER, place] += own.ticks
            graph.ticks[_SAME_SENDER if is_same else _OTHER_SENDER, place] += own.ticks
