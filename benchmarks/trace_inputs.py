"""Makes large, valid traces of an iterating MPI program, quickly.

    python -m benchmarks.trace_inputs otf2 FOLDER --events 80000000 --ranks 64
    python -m benchmarks.trace_inputs paraver FOLDER --bytes 1000000000 --ranks 64

The program sets up for a tenth of the loop's time, iterates, and writes its output. An iteration
is some sweeps, each with an exchange around a ring, then a residual and an MPI_Allreduce. Every
duration jitters, the iterations' lengths drift, and the ranks' loads differ.
"""

import argparse
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import _otf2
import numpy as np
from numpy.typing import NDArray

from benchmarks.case import Scratch

Longs = NDArray[np.int64]

REGIONS = {
    "main": "FUNCTION",
    "read_input": "FUNCTION",
    "sweep": "FUNCTION",
    "residual": "FUNCTION",
    "write_output": "FUNCTION",
    "MPI_Sendrecv": "POINT2POINT",
    "MPI_Allreduce": "COLL_ALL2ALL",
}
_IDS = {name: number for number, name in enumerate(REGIONS)}
# An event is what happens, where, and the nanoseconds until the next.
_SWEEP = [
    ("enter", "sweep", 40_000),
    ("leave", "sweep", 300),
    ("enter", "MPI_Sendrecv", 300),
    ("send", "", 5_000),
    ("receive", "", 300),
    ("leave", "MPI_Sendrecv", 300),
]
_REDUCTION = [
    ("enter", "residual", 0),
    ("leave", "residual", 300),
    ("enter", "MPI_Allreduce", 300),
    ("begin", "", 0),
    ("end", "", 300),
    ("leave", "MPI_Allreduce", 300),
]
_BEFORE = [("enter", "main"), ("enter", "read_input"), ("leave", "read_input")]
_AFTER = [("enter", "write_output"), ("leave", "write_output"), ("leave", "main")]
_MESSAGE_BYTES = 8192
_CHUNK = 2**20


@dataclass(frozen=True)
class Planted:
    """What a generated trace holds."""

    path: Path
    events: int
    iterations: int
    loop_start_s: float
    loop_end_s: float


class _Program:
    def __init__(self, events_a_rank: int, iterations: int) -> None:
        self.iterations = min(iterations, max(events_a_rank // 12, 1))
        sweeps = max(round(events_a_rank / self.iterations / len(_SWEEP)) - 1, 1)
        body = _SWEEP * sweeps + _REDUCTION
        self.body = [event[:2] for event in body]
        self._gaps = np.array([event[2] for event in body], float)
        self._gaps[[-6, -3]] = 12_000 * sweeps
        random = np.random.default_rng(0)
        drift = 1 + 0.05 * np.sin(np.linspace(0, 5, self.iterations))
        lengths = self._gaps.sum() * drift * random.normal(1, 0.02, self.iterations)
        self.bounds = np.cumsum([lengths.sum() / 10, *lengths]).astype(np.int64)
        self.end = int(self.bounds[-1] + lengths.sum() / 15)

    def loop_times(self, rank: int, low: int, high: int) -> Longs:
        """A row of times for each of some iterations. The reduction takes up the slack."""
        random = np.random.default_rng([rank, low])
        bounds = self.bounds[low : high + 1]
        gaps = self._gaps * random.uniform(0.95, 1.05, (len(bounds) - 1, len(self._gaps)))
        gaps[:, -6] *= 1 + 0.1 * (rank % 4)
        gaps[:, -3] *= 1 - 0.1 * (rank % 4)
        shares = (gaps.cumsum(axis=1) - gaps) / gaps.sum(axis=1, keepdims=True)
        times: Longs = (bounds[:-1, None] + shares * np.diff(bounds)[:, None]).astype(np.int64)
        return times

    def outer_times(self) -> tuple[list[int], list[int]]:
        return [0, 100, int(self.bounds[0]) - 100], [int(self.bounds[-1]), self.end - 100, self.end]

    def planted(self, path: Path, events: int) -> Planted:
        return Planted(path, events, self.iterations, *(self.bounds[[0, -1]] / 1e9).tolist())


def otf2_trace(scratch: Scratch, events: int, ranks: int) -> tuple[Path, str]:
    """Its anchor file, and its size in words. The scale multiplies a wide trace's ranks too."""
    events, ranks = scratch.scaled(events), scratch.scaled(ranks) if ranks > 64 else ranks
    folder = scratch.made(f"otf2-{events}-on-{ranks}", lambda new: write_otf2(new, events, ranks))
    return folder / "traces.otf2", f"{events:,} events on {ranks:,} ranks"


def write_otf2(folder: Path, events: int, ranks: int, iterations: int = 1000) -> Planted:
    """About so many events, with a mapping table and clock offsets on every rank."""
    program = _Program(events // ranks, iterations)
    each = len(program.body) * program.iterations + len(_BEFORE + _AFTER)
    write_definitions(folder, ranks, each, program.end)
    before, after = program.outer_times()
    sequence = [*_BEFORE, *program.body * program.iterations, *_AFTER]
    distinct = {event: number for number, event in enumerate(dict.fromkeys(sequence))}
    which = np.array([distinct[event] for event in sequence])
    for rank in range(ranks):
        records = [_otf2_record(*event, rank, ranks) for event in distinct]
        loop = program.loop_times(rank, 0, program.iterations).ravel()
        times = np.concatenate([before, loop, after]) + _clock_offset(rank)
        with (folder / "traces" / f"{rank}.evt").open("wb") as file:
            file.writelines(chunks(records, which, times))
        (folder / "traces" / f"{rank}.def").write_bytes(_local_definitions(rank, program.end))
    return program.planted(folder / "traces.otf2", each * ranks)


def _clock_offset(rank: int) -> int:
    return 10**12 + 1000 * rank


def short(*numbers: int) -> bytes:
    digits = [(number % 2**64).to_bytes(8, "little").rstrip(b"\0") for number in numbers]
    return b"".join(bytes([len(each)]) + each for each in digits)


def framed(type: int, body: bytes) -> bytes:
    return bytes([type, len(body)]) + body


def _otf2_record(what: str, region: str, rank: int, ranks: int) -> bytes:
    if region:
        return bytes([12 if what == "enter" else 13]) + short(len(REGIONS) - 1 - _IDS[region])
    return {
        "send": framed(14, short((rank + 1) % ranks, 0, 7, _MESSAGE_BYTES)),
        "receive": framed(18, short((rank - 1) % ranks, 0, 7, _MESSAGE_BYTES)),
        "begin": framed(22, b""),
        "end": framed(
            23, bytes([_otf2.COLLECTIVE_OP_ALLREDUCE.value]) + short(0) + b"\xff" + short(8, 8)
        ),
    }[what]


def _local_definitions(rank: int, end: int) -> bytes:
    backwards = reversed(range(len(REGIONS)))
    records = [framed(5, b"\3" + short(len(REGIONS)) + b"\0" + short(*backwards))]
    for time in (0, end):
        local = struct.pack("<Q", time + _clock_offset(rank))
        records.append(framed(6, local + short(-1000 * rank) + bytes(8)))
    return struct.pack("<BBQQ", 3, 0x42, 1, 0) + b"".join(records) + b"\2\1"


def chunks(records: list[bytes], which: Longs, times: Longs) -> Iterator[bytes]:
    sizes = np.array([9 + len(record) for record in records])
    table = np.array([list((b"\5" * 9 + each).ljust(sizes.max())) for each in records], np.uint8)
    used = np.arange(sizes.max()) < sizes[:, None]
    ends = np.concatenate([[0], sizes[which].cumsum()])
    low = 0
    while low < len(which):
        high = int(np.searchsorted(ends, ends[low] + _CHUNK - 32)) - 1
        rows = table[which[low:high]]
        rows[:, 1:9] = times[low:high].astype("<i8").view(np.uint8).reshape(-1, 8)
        chunk = struct.pack("<BBQQ", 3, 0x42, low + 1, high) + rows[used[which[low:high]]].tobytes()
        yield chunk + b"\2\1" if high == len(which) else chunk.ljust(_CHUNK, b"\0")
        low = high


def write_definitions(
    folder: Path,
    ranks: int,
    events_a_rank: int,
    end: int,
    regions: dict[str, str] = REGIONS,
    threads: int = 1,
) -> None:
    """Thread t of rank r is location t × ranks + r, and the team of rank r communicator r + 1."""
    # A group of all ranks is one record, which has to fit in one chunk.
    definition_chunk = _CHUNK // 4 * (1 + ranks // 25_000)
    archive = _otf2.Archive_Open(
        str(folder), "traces", _otf2.FILEMODE_WRITE, _CHUNK, definition_chunk,
        _otf2.SUBSTRATE_POSIX, _otf2.COMPRESSION_NONE,
    )  # fmt: skip
    flushing = _otf2.FlushCallbacks(pre_flush=lambda *_: _otf2.FLUSH, post_flush=None)
    _otf2.Archive_SetFlushCallbacks(archive, flushing, None)
    _otf2.Archive_SetSerialCollectiveCallbacks(archive)
    writer = _otf2.Archive_GetGlobalDefWriter(archive)
    strings: dict[str, int] = {}

    def write(kind: str, *fields: object) -> None:
        for text in fields:
            if isinstance(text, str) and text not in strings:
                strings[text] = len(strings)
                _otf2.GlobalDefWriter_WriteString(writer, strings[text], text)
        fields = tuple(strings[each] if isinstance(each, str) else each for each in fields)
        getattr(_otf2, f"GlobalDefWriter_Write{kind}")(writer, *fields)

    write("ClockProperties", 10**9, _clock_offset(0), end, _otf2.UNDEFINED_TIMESTAMP)
    write("SystemTreeNode", 0, "machine", "machine", _otf2.UNDEFINED_SYSTEM_TREE_NODE)
    for rank in range(ranks):
        process = _otf2.LOCATION_GROUP_TYPE_PROCESS
        write("LocationGroup", rank, f"MPI Rank {rank}", process, 0, _otf2.UNDEFINED_LOCATION_GROUP)
        for id in range(rank, ranks * threads, ranks):
            name = "Master thread" if id == rank else "OMP thread"
            write("Location", id, name, _otf2.LOCATION_TYPE_CPU_THREAD, events_a_rank, rank)
    for id, (name, role) in enumerate(regions.items()):
        paradigm = _otf2.PARADIGM_MPI if name.startswith("MPI_") else _otf2.PARADIGM_COMPILER
        paradigm = _otf2.PARADIGM_OPENMP if name.startswith("!$omp") else paradigm
        kind = getattr(_otf2, f"REGION_ROLE_{role}")
        write("Region", id, name, name, "", kind, paradigm, _otf2.REGION_FLAG_NONE, "", 0, 0)
    for ref, type in enumerate((_otf2.GROUP_TYPE_COMM_LOCATIONS, _otf2.GROUP_TYPE_COMM_GROUP)):
        write("Group", ref, "", type, _otf2.PARADIGM_MPI, _otf2.GROUP_FLAG_NONE, list(range(ranks)))
    write("Comm", 0, "MPI_COMM_WORLD", 1, _otf2.UNDEFINED_COMM, _otf2.COMM_FLAG_NONE)
    if threads > 1:
        everyone, flags = (
            list(range(ranks * threads)),
            (_otf2.PARADIGM_OPENMP, _otf2.GROUP_FLAG_NONE),
        )
        write("Group", 2, "", _otf2.GROUP_TYPE_COMM_LOCATIONS, *flags, everyone)
        for rank in range(ranks):
            write("Group", rank + 3, "", _otf2.GROUP_TYPE_COMM_GROUP, *flags, everyone[rank::ranks])
            write("Comm", rank + 1, "", rank + 3, _otf2.UNDEFINED_COMM, _otf2.COMM_FLAG_NONE)
    _otf2.Archive_Close(archive)


_EXTRAE_TYPES = {"FUNCTION": 60000019, "POINT2POINT": 50000001, "COLL_ALL2ALL": 50000002}
_STATES = {"MPI_Sendrecv": 16, "MPI_Allreduce": 13}
_PCF_HEAD = """STATES
0    Idle
1    Running
13    Group Communication
16    Send Receive

EVENT_TYPE
7  42000050 PAPI_TOT_INS [Instr completed]
7  42000059 PAPI_TOT_CYC [Total cycles]
"""
_PARAVER_BYTES_AN_EVENT = 65


def write_paraver(folder: Path, size: int, ranks: int = 64, iterations: int = 1000) -> Planted:
    """About so many bytes, with states, calls, two counters and messages, sorted by time."""
    program = _Program(size // _PARAVER_BYTES_AN_EVENT // ranks, iterations)
    folder.mkdir(parents=True, exist_ok=True)
    _write_labels(folder, ranks)
    records = 0
    with (folder / "ring.prv").open("w") as file:
        tasks = ",".join(["1:1"] * ranks)
        file.write(
            f"#Paraver (01/01/2025 at 12:00):{program.end}_ns:1({ranks}):1:{ranks}({tasks}),1\n"
        )
        file.write(f"c:1:1:{ranks}:{':'.join(str(rank + 1) for rank in range(ranks))}\n")
        for events, times in _stretches(program, ranks):
            lines = [line for rank in range(ranks) for line in _lines(events, times, rank)]
            lines.sort(key=lambda line: line[0])
            file.writelines(text for _, text in lines)
            records += len(lines)
    return program.planted(folder / "ring.prv", records)


def _stretches(
    program: _Program, ranks: int
) -> Iterator[tuple[list[tuple[str, str]], list[list[int]]]]:
    """The set-up, each iteration and the output: their events, and each rank's times."""
    before, after = program.outer_times()
    bounds = program.bounds.tolist()
    yield _BEFORE, [[*before, bounds[0]]] * ranks
    for step, end in enumerate(bounds[1:]):
        rows = (program.loop_times(rank, step, step + 1)[0].tolist() for rank in range(ranks))
        yield program.body, [[*row, end] for row in rows]
    yield _AFTER, [[*after, program.end]] * ranks


def _write_labels(folder: Path, ranks: int) -> None:
    labels = _PCF_HEAD
    for role, type in _EXTRAE_TYPES.items():
        labels += f"\nEVENT_TYPE\n0    {type}    {role}\nVALUES\n0   End\n"
        labels += "".join(
            f"{_IDS[name] + 1}   {name}\n" for name in REGIONS if REGIONS[name] == role
        )
    (folder / "ring.pcf").write_text(labels)
    threads = "".join(f"THREAD 1.{rank + 1}.1\n" for rank in range(ranks))
    (folder / "ring.row").write_text(f"LEVEL THREAD SIZE {ranks}\n{threads}")


def _lines(
    events: list[tuple[str, str]], times: list[list[int]], rank: int
) -> Iterator[tuple[int, str]]:
    """One rank's lines with their times. Each rank's times end with that of the next stretch."""
    own, peer = times[rank], (rank + 1) % len(times)
    who, receiver = (f"{task + 1}:1:{task + 1}:1" for task in (rank, peer))
    state_begin, state = 0, 1
    for place, (what, region) in enumerate(events):
        now = own[place]
        if what == "send":
            arrival = f"{times[peer][place]}:{max(times[peer][place + 1], now)}"
            yield now, f"3:{who}:{now}:{now}:{receiver}:{arrival}:{_MESSAGE_BYTES}:7\n"
        if not region:
            continue
        value, cycles = (
            _IDS[region] + 1 if what == "enter" else 0,
            3 * (now - own[max(place - 1, 0)]),
        )
        call = f"{_EXTRAE_TYPES[REGIONS[region]]}:{value}"
        yield now, f"2:{who}:{now}:{call}:42000050:{2 * cycles}:42000059:{cycles}\n"
        if region in _STATES:
            yield own[state_begin], f"1:{who}:{own[state_begin]}:{now}:{state}\n"
            state_begin, state = place, _STATES[region] if what == "enter" else 1
    yield own[state_begin], f"1:{who}:{own[state_begin]}:{own[-1]}:{state}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=["otf2", "paraver"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=80_000_000)
    parser.add_argument("--bytes", type=int, default=10**9)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--iterations", type=int, default=1000)
    given = parser.parse_args()
    if given.format == "otf2":
        print(write_otf2(given.folder, given.events, given.ranks, given.iterations))
    else:
        print(write_paraver(given.folder, given.bytes, given.ranks, given.iterations))


if __name__ == "__main__":
    main()
