"""How the threads share the work of a stretch of time, and who waits. Times going in are ticks."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from cubetools.analysis.phases.measuring.accumulate import FLUSHING, SWITCHED_OFF
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import Balance
from cubetools.analysis.phases.thresholds import NEGLIGIBLE
from cubetools.arrays import Floats, Ints, running_total
from cubetools.profile.locations import Locations, overloaded
from cubetools.profile.region import Category
from cubetools.workers import Workers

_UNTIMED = (Category.STARTUP, Category.MEASUREMENT)
_LARGEST_REPLAY_BYTES = 50_000_000
"""A replay holds every message, which would end the bounded memory of `phases`."""


class Threads:
    """The processor threads that made any call. An accelerator's stream is no peer of theirs.

    Only with `workers` for a replay are serialisation and transfer told apart.
    """

    def __init__(self, timeline: Timeline, workers: Workers | None) -> None:
        self._timeline, self._workers, everyone = timeline, workers, timeline.trace.locations
        is_cpu = np.array([each.type == "cpu" for each in everyone])
        self._threads = np.flatnonzero(is_cpu & timeline.is_active)
        rank, thread = np.array([(each.rank, each.thread) for each in everyone])[self._threads].T
        self._locations = Locations(rank, thread, np.ones_like(rank), names=())
        self._is_main, totals = thread == 0, timeline.loads.sum(axis=1)
        # Samples of a program's own functions, for one, show all threads at work all the time.
        waiting = 1 - timeline.of(Category.WORK, Category.IO, *_UNTIMED)
        self._shows_waiting = (totals[self._threads] @ waiting).any()
        self._uses_mpi = self._locations.ranks > 1 and (totals @ timeline.of(Category.MPI)).any()
        self._uses_devices = (totals[~is_cpu] @ timeline.of(Category.WORK)).any()

    def _loads(self, start: int, end: int) -> Floats:
        """By thread and region."""
        first, last = np.searchsorted(self._timeline.grid.marks, [start, end])
        loads: Floats = self._timeline.loads[:, first:last].sum(axis=1)[self._threads].clip(0)
        return loads

    def balance(self, start: int, end: int, iterations: Ints | None = None) -> Balance | None:
        """POP's factors, without start-up and shutdown. None where they were not measured."""
        timeline, loads, of = self._timeline, self._loads(start, end), self._timeline.of
        useful = loads @ of(Category.WORK)
        if len(useful) < 2 or not useful.any() or not self._shows_waiting:
            return None
        most, mean = float(useful.max()), float(useful.mean())
        # To wait for a rank that is still in MPI_Init is part of the start-up.
        ready = timeline.ready[self._threads].clip(start, end)
        starting = np.minimum(ready.max() - ready, loads @ of(Category.MPI))
        running = loads @ (1 - of(*_UNTIMED)) - starting
        runtime = float(max(most, max(running[self._is_main], default=end - start)))

        # Others wait for a location that flushes, which says nothing of the program.
        by_tool = timeline.between([start, end], [FLUSHING, SWITCHED_OFF]).sum()
        is_timed = by_tool <= NEGLIGIBLE * (end - start) and not self._uses_devices
        communication = transfer = None
        if is_timed and self._uses_mpi:
            communication = min(float((useful + loads @ of(Category.IO)).max()) / runtime, 1.0)
        if communication and (saved_by := self._ideal_network):
            saved_s = saved_by(timeline.time_s(end)) - saved_by(timeline.time_s(start))
            transfer = min(max(1 - saved_s / timeline.seconds(runtime), communication), 1.0)

        # An imbalance that moves from thread to thread vanishes in the totals.
        work = loads[None] * of(Category.WORK)  # By iteration, thread and region.
        if iterations is not None and len(iterations):
            first, last = np.searchsorted(timeline.grid.marks, iterations.T)
            totals = running_total(timeline.loads[self._threads].swapaxes(0, 1))
            each = (totals[last] - totals[first]) * of(Category.WORK)
            work = each if each.any() else work
        busiest = work[np.arange(len(work)), work.sum(axis=2).argmax(axis=1)].sum(axis=0)
        excess = busiest - work.mean(axis=1).sum(axis=0)
        stepwise = float(max(busiest.sum() / (busiest - excess).sum(), most / mean))
        return Balance(
            load_imbalance=most / mean,
            iteration_imbalance=None if iterations is None else stepwise,
            imbalance_region=timeline.names[excess.argmax()] if excess.max() > 0 else None,
            busiest_location=self.name(self._threads[useful.argmax()]),
            overloaded_locations=self._locations.name(overloaded(useful)),
            load_balance=mean / most,
            communication_efficiency=communication,
            serialisation_efficiency=communication and transfer and communication / transfer,
            transfer_efficiency=transfer,
            parallel_efficiency=mean / runtime if is_timed else None,
            excess_s=timeline.seconds((stepwise - 1) * mean),
            threads=len(useful),
        )

    @cached_property
    def _ideal_network(self) -> Callable[[float], float] | None:
        """For a time in the run, the seconds that an ideal network would have saved by then."""
        trace = self._timeline.trace
        if not self._workers or trace.size > _LARGEST_REPLAY_BYTES or trace.narrowing.root:
            return None
        from cubetools.trace.waits.analysis import find_dependences

        found = find_dependences(trace.whole or trace, self._workers)
        return found.ideal_network() if found.communicates else None

    def waiters(self, start: int, end: int) -> list[str]:
        """Who was in MPI for most of the time, and which other ranks were not."""
        waits = self._loads(start, end) @ self._timeline.of(Category.MPI) > (end - start) / 2
        groups = waits, self._is_main & ~waits
        return [self._locations.name(chosen) if chosen.any() else "" for chosen in groups]

    def name(self, location: int) -> str:
        if location in self._threads:
            return self._locations.name(self._threads == location)
        return self._timeline.trace.locations[location].name
