"""Makes a large, valid trace of a task recursion on two threads, quickly.

    python -m benchmarks.task_inputs FOLDER --tasks 10000000

One thread creates the outermost tasks, and each thread runs half of them. Below each lies a
lopsided binary recursion with taskwaits, in the events that Score-P writes with OPARI2.
"""

import argparse
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import otf2
from numpy.typing import NDArray
from otf2.enums import GroupType, Paradigm, RegionRole

from cubetools.formats.otf2.layout import Record

Longs = NDArray[np.int64]
Event = tuple[int, int, int, int]
"""A record's type, its region or creating thread, its generation, and the nanoseconds before it."""

_REGIONS = {
    "!$omp task @tree.c:10": RegionRole.TASK,
    "!$omp create task @tree.c:10": RegionRole.TASK_CREATE,
    "!$omp taskwait @tree.c:14": RegionRole.TASK_WAIT,
    "!$omp implicit barrier @tree.c:22": RegionRole.IMPLICIT_BARRIER,
}
_TASK, _CREATE, _TASKWAIT, _BARRIER = range(4)
_OUTERMOST = 64
_CHUNK = 2**20
_WIDEST = 19


def write_tasks(folder: Path, tasks: int) -> Path:
    """About so many tasks. Gives the anchor file."""
    below = _Subtree(max(tasks // _OUTERMOST // 2, 2))
    threads = [list(_thread(number, below)) for number in range(2)]
    _write_definitions(folder, [sum(len(make()) for make in each) for each in threads])
    for number, pieces in enumerate(threads):
        with (folder / "traces" / f"{number}.evt").open("wb") as file:
            file.writelines(_chunks((make() for make in pieces), number))
    return folder / "traces.otf2"


def _creation(thread: int, generation: int) -> list[Event]:
    return [
        (Record.ENTER, _CREATE, 0, 120),
        (Record.TASK_CREATE, thread, generation, 0),
        (Record.LEAVE, _CREATE, 0, 300),
    ]


class _Subtree:
    """The events of one outermost task, which has generation 0 here."""

    def __init__(self, leaves: int) -> None:
        self.created = 0
        self._found: list[Event] = []
        self._run(0, leaves)
        self._events = np.array(self._found, np.int64)

    def _run(self, generation: int, leaves: int) -> None:
        add = self._found.extend
        add([(Record.TASK_SWITCH, 0, generation, 200), (Record.ENTER, _TASK, 0, 0)])
        if leaves > 1:
            self.created += 2
            first, light = self.created - 1, max(leaves // 4, 1)
            add([*_creation(0, first), *_creation(0, first + 1), (Record.ENTER, _TASKWAIT, 0, 60)])
            self._run(first + 1, leaves - light)
            self._run(first, light)
            add([(Record.TASK_SWITCH, 0, generation, 100), (Record.LEAVE, _TASKWAIT, 0, 60)])
        add([(Record.LEAVE, _TASK, 0, 500), (Record.TASK_COMPLETE, 0, generation, 0)])

    def events(self, outermost: int, thread: int, generations_before: int) -> Longs:
        events = self._events.copy()
        names_task, is_below = events[:, 0] >= Record.TASK_CREATE, events[:, 2] > 0
        events[is_below, 1] = thread
        events[is_below, 2] += generations_before
        events[names_task & ~is_below, 2] = outermost
        return events


def _thread(number: int, below: _Subtree) -> Iterator[Callable[[], Longs]]:
    opening: list[Event] = [(Record.TEAM_BEGIN, 0, 0, 100)]
    generations = _OUTERMOST if number == 0 else 0
    for generation in range(1, generations + 1):
        opening += _creation(0, generation)
    yield partial(np.array, [*opening, (Record.ENTER, _BARRIER, 0, 100)])
    for outermost in range(1 + number, _OUTERMOST + 1, 2):
        yield partial(below.events, outermost, number, generations)
        generations += below.created
    closing = [(Record.TASK_SWITCH, number, 0, 100), (Record.LEAVE, _BARRIER, 0, 100)]
    yield partial(np.array, [*closing, (Record.TEAM_END, 0, 0, 100)])


def _chunks(pieces: Iterable[Longs], seed: int) -> Iterator[bytes]:
    """A chunk holds events of one piece only, which the format allows."""
    random, now, written, previous = np.random.default_rng(seed), 0, 0, b""
    for piece in pieces:
        gaps = (piece[:, 3] * random.uniform(0.7, 1.3, len(piece))).astype(np.int64)
        rows, used = _records(piece, now + gaps.cumsum(), gaps > 0)
        now, low = now + int(gaps.sum()), 0
        ends = np.append(0, used.sum(axis=1).cumsum())
        while low < len(piece):
            high = int(np.searchsorted(ends, ends[low] + _CHUNK - 64)) - 1
            used[low, :9] = True
            header = struct.pack("<BBQQ", 3, 0x42, written + low + 1, written + high)
            yield previous and previous.ljust(_CHUNK, b"\0")
            previous, low = header + rows[low:high][used[low:high]].tobytes(), high
        written += len(piece)
    yield previous + b"\2\1"


def _records(
    events: Longs, times: Longs, is_later: NDArray[np.bool_]
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """A row of bytes for each event, and which of them are used."""
    types, numbers, generations, _ = events.T
    rows = np.zeros((len(events), _WIDEST), np.uint8)
    rows[:, 0], rows[:, 9] = Record.TIMESTAMP, types
    rows[:, 1:9] = times.astype("<i8").view(np.uint8).reshape(-1, 8)
    is_call, is_task = types <= Record.LEAVE, types >= Record.TASK_CREATE
    # A call has its region. The others have a length and team 0; a task, its thread and generation.
    rows[:, 10], rows[:, 11] = np.where(is_task, 8, 1), np.where(is_call, numbers, 0)
    rows[:, 12], rows[:, 13], rows[:, 14] = 1, numbers, 4
    rows[:, 15:19] = generations.astype("<u4").view(np.uint8).reshape(-1, 4)
    used = np.arange(_WIDEST) < np.where(is_task, 19, 12)[:, None]
    used[:, :9] = is_later[:, None]
    return rows, used


def _write_definitions(folder: Path, events: list[int]) -> None:
    with otf2.writer.open(str(folder), timer_resolution=10**9, chunk_size_events=_CHUNK) as archive:
        define = archive.definitions
        process = define.location_group("tree", system_tree_parent=define.system_tree_node("node"))
        threads = [define.location(f"thread {at}", group=process) for at in range(len(events))]
        regions = [
            define.region(name, paradigm=Paradigm.OPENMP, region_role=role)
            for name, role in _REGIONS.items()
        ]
        of_threads = partial(define.group, paradigm=Paradigm.OPENMP, members=threads)
        of_threads("threads", group_type=GroupType.COMM_LOCATIONS)
        define.comm("team", group=of_threads("team", group_type=GroupType.COMM_GROUP))
        for thread, count in zip(threads, events, strict=True):
            # This makes the package write a thread's files. The events are replaced.
            archive.event_writer_from_location(thread).enter(0, regions[0])
            thread._number_of_events_written = count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", type=int, default=10_000_000)
    given = parser.parse_args()
    print(write_tasks(given.folder, given.tasks))


if __name__ == "__main__":
    main()
