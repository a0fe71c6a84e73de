"""Makes large traces in which nothing arrives before it is sent, and one location is slow."""

from collections.abc import Callable
from pathlib import Path

import _otf2
import numpy as np

from benchmarks.case import Scratch
from benchmarks.trace_inputs import chunks, framed, short, write_definitions
from cubetools.formats.otf2.layout import Record

_REGIONS = {
    **dict.fromkeys(("main", "update", "pack"), "FUNCTION"),
    **dict.fromkeys(("MPI_Sendrecv", "MPI_Isend", "MPI_Irecv", "MPI_Waitall"), "POINT2POINT"),
    "MPI_Allreduce": "COLL_ALL2ALL",
    "!$omp parallel": "PARALLEL",
    "!$omp implicit barrier": "IMPLICIT_BARRIER",
}
_START, _STEP_NS, _WORK_NS = 10**12, 200, 20_000
_OPENMP = bytes([_otf2.PARADIGM_OPENMP.value])
_ALLREDUCE = bytes([_otf2.COLLECTIVE_OP_ALLREDUCE.value]) + short(0) + b"\xff" + short(8, 8)

Event = tuple[bytes, str, bool]
"""A record, what comes before it (a step, work, or meeting `all` or the `team`), and whether
worker threads have it too."""


def _call(
    name: str, *inside: Event, before_leave: str = "step", shared: bool = False
) -> list[Event]:
    region = short(list(_REGIONS).index(name))
    enter, leave = (bytes([type]) + region for type in (Record.ENTER, Record.LEAVE))
    return [(enter, "step", shared), *inside, (leave, before_leave, shared)]


def _message(type: Record, peer: int, tag: int, *request: int, after: str = "step") -> Event:
    return framed(type, short(peer, 0, tag, 128, *request)), after, False


def _collectives(rank: int, ranks: int) -> list[Event]:
    begin, end = framed(Record.COLLECTIVE_BEGIN, b""), framed(Record.COLLECTIVE_END, _ALLREDUCE)
    reduction = _call("MPI_Allreduce", (begin, "step", False), (end, "all", False))
    return [*_call("update", before_leave="work"), *reduction]


def _blocking(rank: int, ranks: int) -> list[Event]:
    send = _message(Record.SEND, (rank + 1) % ranks, 0)
    receive = _message(Record.RECV, (rank - 1) % ranks, 0, after="all")
    return [*_call("update", before_leave="work"), *_call("MPI_Sendrecv", send, receive)]


def _nonblocking(rank: int, ranks: int) -> list[Event]:
    """Four fields, each to both neighbours."""
    events, ends = _call("update", before_leave="work") * 4, []
    for tag in range(8):
        way = 1 if tag % 2 else -1
        events += _call("pack") * (tag % 2)
        events += _call("MPI_Irecv", (bytes([Record.IRECV_REQUEST]) + short(tag), "step", False))
        events += _call("MPI_Isend", _message(Record.ISEND, (rank + way) % ranks, tag, tag + 8))
        ends.append(_message(Record.IRECV, (rank - way) % ranks, tag, tag, after="all"))
        ends.append((bytes([Record.ISEND_COMPLETE]) + short(tag + 8), "step", False))
    return events + _call("MPI_Waitall", *ends)


def _hybrid(rank: int, ranks: int) -> list[Event]:
    barrier = _call("!$omp implicit barrier", before_leave="team", shared=True)
    work = _call("update", before_leave="work", shared=True)
    region = [
        (framed(Record.FORK, _OPENMP + short(4)), "step", False),
        (framed(Record.TEAM_BEGIN, short(rank + 1)), "step", True),
        *_call("!$omp parallel", *work, *barrier, shared=True),
        (framed(Record.TEAM_END, short(rank + 1)), "step", True),
        (framed(Record.JOIN, _OPENMP), "step", False),
    ]
    return [*region, *_collectives(rank, ranks)[2:], *_blocking(rank, ranks)[2:]]


PROGRAMS: dict[str, tuple[Callable[[int, int], list[Event]], int, int]] = {
    "blocking": (_blocking, 2, 1),
    "nonblocking": (_nonblocking, 2, 1),
    "collectives": (_collectives, 10_000, 1),
    "hybrid": (_hybrid, 4, 4),
}
"""One iteration's events, the ranks, and their threads."""


def wait_trace(scratch: Scratch, program: str, events: int) -> tuple[Path, str]:
    """Its anchor file, and its size in words."""
    events, (_, ranks, threads) = scratch.scaled(events), PROGRAMS[program]
    ranks = max(scratch.scaled(ranks), 2) if ranks > 64 and scratch.scale < 1 else ranks
    name = f"waits-{program}-{events}"
    folder = scratch.made(name, lambda new: _write(new, program, events, ranks, threads))
    return folder / "traces.otf2", f"{program}, {events:,} events on {ranks:,} × {threads} threads"


def _write(folder: Path, program: str, events: int, ranks: int, threads: int) -> None:
    body = PROGRAMS[program][0](0, ranks)
    is_shared = np.array([shared for _, _, shared in body])
    iterations = max(events // (ranks * (len(body) + (threads - 1) * is_shared.sum())), 1)
    random, now = np.random.default_rng(0), np.zeros((threads, ranks, iterations), np.int32)
    offsets = np.empty((len(body), *now.shape), np.int32)
    for at, (_, before, _) in enumerate(body):
        if before == "work":
            work = random.integers(_WORK_NS, _WORK_NS * 1.1, now.shape, np.int32)
            work[-1, -1] *= 2
            now += work
        elif before != "step":
            now[:] = now.max(axis=0 if before == "team" else (0, 1))
        now += _STEP_NS
        offsets[at] = now
    bounds = _START + _STEP_NS + np.append(0, now.max(axis=(0, 1)).cumsum(dtype=np.int64))
    write_definitions(folder, ranks, 0, int(bounds[-1]) + 1 - _START, _REGIONS, threads)
    for thread, rank in np.ndindex(threads, ranks):
        own = np.flatnonzero(is_shared | (thread == 0))
        records = [each[0] for each in PROGRAMS[program][0](rank, ranks) + _call("main")]
        which = np.tile(own, iterations)
        times = (offsets[own, thread, rank].T + bounds[:-1, None]).ravel()
        if not thread:
            which, times = np.r_[len(body), which, len(body) + 1], np.r_[_START, times, bounds[-1]]
        with (folder / "traces" / f"{thread * ranks + rank}.evt").open("wb") as file:
            file.writelines(chunks(records, which, times))
