"""Waiting for a message, or for its receiver."""

from typing import Any

import numpy as np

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
_RING = 127


@kernel
def find_message_waits(graph: Graph, messages: Any) -> None:
    for message in messages:
        _late_sender(graph, message)
    _wrong_order(graph, messages)
    for message in messages:
        if message.send_end >= 0 and message.post >= 0:
            _late_receiver(graph, message.send_end, message.post)


@inlined
def _late_sender(graph: Graph, message: Any) -> None:
    sent, own = graph.steps[message.send].enter, graph.steps[message.receive]
    check_clocks(graph, sent + np.int64(message.send_lag), own.enter + _received(own, message))
    depend(graph, message.receive, message.send)
    is_poll = Call.TEST <= own.call <= Call.PROBE
    ticks, metric = min(sent, own.leave) - own.enter, _POLLING if is_poll else _LATE_SENDER
    metric = _PROBE if own.call == Call.PROBE else metric
    wait(graph, message.receive, message.send, ticks, LATE_SENDER, metric, not is_poll)
    if message.post > 0:
        probe = graph.steps[message.post - 1]
        if Call.POLLING_PROBE <= probe.call <= Call.PROBE and sent <= probe.leave:
            depend(graph, message.post - 1, message.send)
            metric = _PROBE if probe.call == Call.PROBE else _POLLING
            ticks = sent - probe.enter
            wait(graph, message.post - 1, message.send, ticks, LATE_SENDER, metric, False)


@inlined
def _received(step: Any, message: Any) -> int:
    """A long lag is rounded, which must not look like a message from the future."""
    rounding = np.int64(message.receive_lag) >> 23
    return int(min(np.int64(message.receive_lag) + rounding, step.leave - step.enter))


@inlined
def _late_receiver(graph: Graph, step: int, post: int) -> None:
    own, posted = graph.steps[step], graph.steps[post].enter
    if not own.enter < posted < own.leave:
        return
    known = graph.standard_waits[step]
    if own.call == Call.TEST:
        metric = _POLLING
    elif own.call == Call.SENDRECV:
        metric = _SENDRECV
    elif Call.SEND <= own.call <= Call.WAIT_ALL:
        metric = _WAITALL if known.ticks and known.kind == LATE_SENDER else _LATE_RECEIVER
    else:
        return
    if wait(graph, step, post, posted - own.enter, LATE_RECEIVER, metric, metric == _LATE_RECEIVER):
        depend(graph, step, post)


@kernel
def _wrong_order(graph: Graph, messages: Any) -> None:
    """A wait was needless if a message that is received later had been sent earlier."""
    # A stack, which stays sorted by the time of sending. It forgets its oldest entries.
    steps, sent_at = np.empty(_RING + 1, np.int64), np.empty(_RING + 1, np.int64)
    first = stop = waited_for = 0
    step = location = -1
    for message in messages:
        if message.receive != step:
            if step >= 0 and graph.standard_waits[step].ticks:
                steps[stop & _RING], sent_at[stop & _RING] = step, waited_for
                stop += 1
                first = max(first, stop - _REMEMBERED)
            step = message.receive
            if location_of(graph, step) != location:
                location, first = location_of(graph, step), stop
        sent = graph.steps[message.send].enter + np.int64(message.send_lag)
        if graph.standard_waits[step].cause == message.send:
            waited_for = sent
        while stop > first and sent_at[(stop - 1) & _RING] > sent:
            stop -= 1
            early = steps[stop & _RING]
            own, place = graph.standard_waits[early], graph.steps[early].place
            is_same = location_of(graph, own.cause) == location_of(graph, message.send)
            graph.ticks[_WRONG_ORDER, place] += own.ticks
            graph.ticks[_SAME_SENDER if is_same else _OTHER_SENDER, place] += own.ticks
