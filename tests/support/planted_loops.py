"""Simulates traced runs whose loops are known, in memory or as OTF2 and Paraver files."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cubetools.model.trace import Batch, Counter, Kind, Location, Trace
from cubetools.profile.region import Region

TICKS = 10**9
MS = 1e-3
CALL = 1e-7
"""The seconds that entering or leaving takes."""

_STATES = {
    1: ("Running", ""),
    3: ("Waiting a message", "Recv"),
    4: ("Blocking Send", "Send"),
    5: ("Synchronization", "Barrier"),
    6: ("Test/Probe", "Test Probe"),
    8: ("Wait/WaitAll", "Wait Waitall"),
    10: ("Immediate Send", "Isend"),
    11: ("Immediate Receive", "Irecv"),
    13: ("Group Communication", ""),
    15: ("Others", "Init Finalize"),
    16: ("Send Receive", "Sendrecv"),
    20: ("Remote memory access", "Put Get"),
}
"""Paraver's usual states, and the MPI calls in each. Any other is group communication."""


class Run:
    """Ranks with clocks. Times are seconds, and `who` picks ranks; by default all take part."""

    def __init__(self, ranks=4, threads=1, seed=0, jitter=0.03, functions=True):
        self.ranks, self.threads, self.jitter, self.functions = ranks, threads, jitter, functions
        self.random = np.random.default_rng(seed)
        self.clock = [0.0] * ranks
        self.events = [[] for _ in range(ranks * threads)]
        self.regions = {}
        self.loops = []
        self.metrics = ()

    @property
    def now(self):
        return max(self.clock)

    def _who(self, who):
        return range(self.ranks) if who is None else who

    def emit(self, rank, kind, ref=-1, value=0, thread=0, at=None):
        if isinstance(ref, str):
            ref = self.regions.setdefault(ref, len(self.regions))
        tick = round((self.clock[rank] if at is None else at) * TICKS)
        self.events[rank * self.threads + thread].append((tick, kind, ref, value))

    @contextmanager
    def region(self, name, who=None):
        is_recorded = name and (self.functions or name.startswith(("MPI_", "!$omp")))
        for rank in self._who(who) if is_recorded else ():
            self.emit(rank, Kind.ENTER, name)
            self.clock[rank] += CALL
        yield
        for rank in self._who(who) if is_recorded else ():
            self.emit(rank, Kind.LEAVE, name)
            self.clock[rank] += CALL

    def vary(self, seconds):
        return seconds * np.exp(self.jitter * self.random.standard_normal())

    def work(self, name, seconds, who=None, loads=None):
        with self.region(name, who):
            for rank in self._who(who):
                self.clock[rank] += self.vary(seconds) * (loads[rank] if loads else 1)

    def collective(self, name="MPI_Allreduce", who=None, seconds=5 * CALL):
        with self.region(name, who):
            done = max(self.clock[rank] for rank in self._who(who)) + seconds
            for rank in self._who(who):
                self.clock[rank] = done

    def exchange(self, who=None, seconds=5 * CALL):
        for name, kind in (("MPI_Irecv", None), ("MPI_Isend", Kind.SEND)):
            for _ in range(2):
                with self.region(name, who):
                    for rank in self._who(who) if kind else ():
                        self.emit(rank, kind, value=1024)
        with self.region("MPI_Waitall", who):
            done = max(self.clock[rank] for rank in self._who(who)) + seconds
            for rank in self._who(who):
                self.clock[rank] = done
                self.emit(rank, Kind.RECEIVE, value=1024)
                self.emit(rank, Kind.RECEIVE, value=1024)

    def parallel(self, line, seconds):
        names = [f"!$omp {each} @a.c:{line}" for each in ("parallel", "for", "implicit barrier")]
        for rank in range(self.ranks):
            start = self.clock[rank]
            ends = [start + self.vary(seconds) for _ in range(self.threads)]
            self.clock[rank] = max(ends) + CALL
            for thread, end in enumerate(ends):
                for name, at in zip(names, (start, start, end), strict=True):
                    self.emit(rank, Kind.ENTER, name, thread=thread, at=at)
                for name in reversed(names):
                    self.emit(rank, Kind.LEAVE, name, thread=thread)
            self.clock[rank] += CALL

    @contextmanager
    def team(self, construct, line):
        """A construct that all threads of the first rank enter and leave together."""
        for kind in (Kind.ENTER, Kind.LEAVE):
            for thread in range(self.threads):
                self.emit(0, kind, f"!$omp {construct} @a.c:{line}", thread=thread)
            self.clock[0] += CALL
            if kind == Kind.ENTER:
                yield

    def deal(self, construct, line, lengths, name=None):
        """Gives each piece of work to the thread that is free first."""
        with self.team(construct, line):
            free = self.now + CALL * self.random.random(self.threads)
            for length in lengths:
                thread = int(free.argmin())
                start, free[thread] = free[thread], free[thread] + self.vary(length)
                if name:
                    self.emit(0, Kind.ENTER, name, thread=thread, at=start)
                    self.emit(0, Kind.LEAVE, name, thread=thread, at=free[thread])
            self.clock[0] = free.max() + CALL
            with self.team("implicit barrier", line):
                pass

    def flush(self, rank, seconds):
        self.emit(rank, Kind.FLUSH, value=round((self.clock[rank] + seconds) * TICKS))
        self.clock[rank] += seconds

    def loop(self, iterations):
        """Yields the iterations' numbers, and notes the truth."""
        start = self.now
        yield from range(iterations)
        self.loops.append((iterations, start, self.now))

    @contextmanager
    def main(self, seconds=0.05):
        """Set-up and output in blocks of unequal length."""
        with self.region("main"):
            self.work("MPI_Init" if self.ranks > 1 else "start", seconds)
            self._blocks("read_input", [0.1, 0.5, 0.2, 0.9], seconds)
            yield self
            self._blocks("write_output", [0.7, 0.15, 0.4], seconds)
            self.work("MPI_Finalize" if self.ranks > 1 else "stop", seconds / 50)

    def _blocks(self, name, lengths, seconds):
        for length in lengths:
            self.work(name, length * seconds)
            if self.ranks > 1:
                self.collective("MPI_Barrier")

    def trace(self):
        columns = [np.array(events, np.int64).reshape(-1, 4) for events in self.events]
        ticks = np.concatenate(columns)[:, 0]
        return Trace(
            path=Path("planted.otf2"),
            format="otf2",
            ticks_per_second=TICKS,
            start=0,
            end=int(ticks.max()),
            size=16 * len(ticks),
            locations=tuple(
                Location(f"thread {thread}", rank, thread)
                for rank in range(self.ranks)
                for thread in range(self.threads)
            ),
            regions=tuple(map(Region, self.regions)),
            metrics=tuple(Counter(name, mode="delta") for name in self.metrics),
            source=_Memory(columns, range(len(columns))),
        )


@dataclass
class _Memory:
    columns: list
    locations: range

    def parts(self, workers):
        return [_Memory(self.columns, range(at, at + 1)) for at in self.locations]

    def batches(self):
        for location in self.locations:
            for first in range(0, len(self.columns[location]), 1000):
                time, kind, ref, value = self.columns[location][first : first + 1000].T.copy()
                is_reading = kind == Kind.METRIC
                value.view(np.float64)[is_reading] = value[is_reading]
                index = np.zeros(len(time), np.int32)
                kind, ref = kind.astype(np.uint8), ref.astype(np.int32)
                details = np.full((5, len(time)), -1)
                yield Batch(location, time, kind, ref, index, value, len(time), details)


def write_otf2(run, folder):
    """Writes the calls with the makers' own package."""
    import otf2

    with otf2.writer.open(str(folder), timer_resolution=TICKS) as archive:
        defined = archive.definitions
        node = defined.system_tree_node("node")
        paradigms = {"MPI_": otf2.Paradigm.MPI, "!$om": otf2.Paradigm.OPENMP}
        regions = [
            defined.region(name, paradigm=paradigms.get(name[:4], otf2.Paradigm.USER))
            for name in run.regions
        ]
        for at, events in enumerate(run.events):
            rank, thread = divmod(at, run.threads)
            group = defined.location_group(f"rank {rank}", system_tree_parent=node)
            writer = archive.event_writer(f"thread {thread}", group=group)
            for tick, kind, ref, _ in events:
                if kind <= Kind.LEAVE:
                    (writer.enter if kind == Kind.ENTER else writer.leave)(tick, regions[ref])
    return Path(folder, "traces.otf2")


def write_paraver(run, folder):
    """Writes only states and flushes, the least that a Paraver trace can have."""
    state_of = {
        f"MPI_{call}": state for state, (_, calls) in _STATES.items() for call in calls.split()
    }
    states = [state_of.get(name, 13) if name.startswith("MPI_") else None for name in run.regions]
    end, lines = round(run.now * TICKS), []
    for rank, events in enumerate(run.events, 1):
        who, since = f"{rank}:1:{rank}:1", 0
        for tick, kind, ref, value in events:
            if kind == Kind.FLUSH:
                lines.append((tick, f"2:{who}:{tick}:40000003:1"))
                lines.append((value, f"2:{who}:{value}:40000003:0"))
            elif kind <= Kind.LEAVE and states[ref]:
                state = 1 if kind == Kind.ENTER else states[ref]
                lines.append((since, f"1:{who}:{since}:{tick}:{state}"))
                since = tick
        lines.append((since, f"1:{who}:{since}:{end}:1"))
    tasks = ",".join(["1:1"] * run.ranks)
    head = f"#Paraver (01/01/2025 at 12:00):{end}_ns:1({run.ranks}):1:{run.ranks}({tasks})"
    lines.sort(key=lambda line: line[0])
    path = Path(folder, "planted.prv")
    path.write_text("\n".join([head, *(text for _, text in lines)]) + "\n")
    names = "".join(f"{state} {name}\n" for state, (name, _) in _STATES.items())
    path.with_suffix(".pcf").write_text(f"STATES\n{names}")
    return path
