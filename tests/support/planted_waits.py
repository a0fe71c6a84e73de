"""Small traces whose waits can be worked out by hand. Times are microseconds."""

from contextlib import contextmanager
from types import SimpleNamespace

from otf2.enums import CollectiveOp, GroupType, Paradigm, RegionRole

from tests.support.traces import mpi_trace

LATENCY = 2


class Rank:
    """Writes one location's calls. `clock` gives what its clock shows at a true time."""

    def __init__(self, run, writer, clock=lambda time: time):
        self.run, self.writer, self.clock, self.now = run, writer, clock, 1000

    def event(self, name, *fields, at=None):
        self.now = self.now if at is None else max(self.now, at)
        getattr(self.writer, name)(round(self.clock(self.now)), *fields)

    @contextmanager
    def call(self, name, until=0, role=RegionRole.FUNCTION, is_left=True):
        paradigm = {"MPI_": Paradigm.MPI, "!$om": Paradigm.OPENMP}.get(name[:4], Paradigm.COMPILER)
        region = self.run.define.region(name, paradigm=paradigm, region_role=role)
        self.event("enter", region)
        yield
        if is_left:
            self.event("leave", region, at=until)

    def work(self, name, length):
        with self.call(name, self.now + length):
            pass

    def send(self, peer, is_lost=False):
        """Returns when it arrives."""
        with self.call("MPI_Send"):
            if not is_lost:
                self.event("mpi_send", peer, self.run.world, 0, 100)
        return self.now + LATENCY

    def receive(self, peer, arrival, is_lost=False, is_left=True):
        with self.call("exchange"), self.call("MPI_Recv", arrival, is_left=is_left):
            if not is_lost:
                self.event("mpi_recv", peer, self.run.world, 0, 100, at=arrival)


def barrier(ranks):
    last = max(rank.now for rank in ranks)
    for rank in ranks:
        with rank.call("MPI_Barrier"):
            rank.event("mpi_collective_begin")
            fields = CollectiveOp.BARRIER, rank.run.world, 2**32 - 1, 0, 0
            rank.event("mpi_collective_end", *fields, at=last + LATENCY)


@contextmanager
def ranks_of(folder, count, clocks=None):
    with mpi_trace(folder, count) as run:
        ranks = [Rank(run, writer) for writer in run.ranks]
        for at, clock in (clocks or {}).items():
            ranks[at].clock = clock
        for rank in ranks:
            rank.event("enter", run.main)
            rank.work("MPI_Init", 10)
        yield ranks
        for rank in ranks:
            rank.event("leave", run.main)


def ring(folder, loads, clocks=None, lost_send=None, lost_receive=None, is_left=True):
    """`loads` has each step's times in `solve`. Returns the run's length without MPI_Init."""
    count = len(loads[0])
    with ranks_of(folder, count, clocks) as ranks:
        barrier(ranks)
        for step, row in enumerate(loads):
            for rank, load in zip(ranks, row, strict=True):
                rank.work("prepare", 50)
                rank.work("solve", load)
            arrivals = [
                rank.send((at + 1) % count, (step, at) == lost_send)
                for at, rank in enumerate(ranks)
            ]
            for at, rank in enumerate(ranks):
                rank.receive(
                    (at - 1) % count, arrivals[at - 1], (step, at) == lost_receive, is_left
                )
        barrier(ranks)
    return (ranks[0].now - 1010) / 1e6


@contextmanager
def team_of_two(folder):
    """One parallel region, entered at the same time by both threads."""
    with mpi_trace(folder, 1) as run:
        worker = run.define.location("worker", group=run.processes[0])
        both = [run.ranks[0]._location, worker]
        kind = {"paradigm": Paradigm.OPENMP, "members": both}
        run.define.group("threads", group_type=GroupType.COMM_LOCATIONS, **kind)
        team = run.define.comm("team", group=run.define.group("team", GroupType.COMM_GROUP, **kind))
        threads = [Rank(run, run.archive.event_writer_from_location(each)) for each in both]
        threads[0].event("thread_fork", Paradigm.OPENMP, 2)
        for thread in threads:
            thread.event("thread_team_begin", team)
        with (
            threads[0].call("!$omp parallel", role=RegionRole.PARALLEL),
            threads[1].call("!$omp parallel", role=RegionRole.PARALLEL),
        ):
            yield SimpleNamespace(threads=threads, team=team)
        for thread in threads:
            thread.event("thread_team_end", team)
        threads[0].event("thread_join", Paradigm.OPENMP)
