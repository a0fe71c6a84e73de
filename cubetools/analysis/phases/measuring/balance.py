"""How the threads share the work of a stretch of time, and who waits. Times going in are ticks."""

from dataclasses import replace

import numpy as np

from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import Balance, Perturbation
from cubetools.arrays import Floats, Ints
from cubetools.model.trace import Trace
from cubetools.profile.locations import Locations, overloaded
from cubetools.profile.region import Category

_UNTIMED = (Category.STARTUP, Category.MEASUREMENT)


class Threads:
    """The processor threads that made any call. An accelerator's stream is no peer of theirs."""

    def __init__(self, trace: Trace, timeline: Timeline, marks: Ints) -> None:
        self._trace, self._timeline, self._marks = trace, timeline, marks
        is_cpu = np.array([each.type == "cpu" for each in trace.locations])
        self._threads = np.flatnonzero(is_cpu & timeline.is_active)
        threads = [trace.locations[at] for at in self._threads]
        self._locations = Locations(
            rank=np.array([each.rank for each in threads], np.int64),
            thread=np.array([each.thread for each in threads], np.int64),
            threads=np.ones(len(threads), np.int64),
            names=[each.name for each in threads],
        )
        self._is_main = self._locations.thread == 0
        totals = timeline.loads.sum(axis=1)
        # Samples of a program's own functions, for one, show all threads at work all the time.
        waiting = 1 - timeline.of(Category.WORK, Category.IO, *_UNTIMED)
        self._shows_waiting = (totals[self._threads] @ waiting).any()
        self._communicates = (
            self._locations.ranks > 1 and (totals @ timeline.of(Category.MPI)).any()
        )
        self._uses_devices = (totals[~is_cpu] @ timeline.of(Category.WORK)).any()

    def _loads(self, start: int, end: int) -> Floats:
        """By thread and region."""
        first, last = np.searchsorted(self._marks, [start, end])
        loads: Floats = self._timeline.loads[:, first:last].sum(axis=1)[self._threads].clip(0)
        return loads

    def balance(
        self, start: int, end: int, iterations: Ints | None, is_perturbed: bool
    ) -> Balance | None:
        """POP's factors, without start-up and shutdown. None where they were not measured."""
        loads, of = self._loads(start, end), self._timeline.of
        useful = loads @ of(Category.WORK)
        if len(useful) < 2 or not useful.any() or not self._shows_waiting:
            return None
        most, mean = useful.max(), float(useful.mean())
        # To wait for a rank that is still in MPI_Init is part of the start-up.
        ready = self._timeline.ready[self._threads].clip(start, end)
        running = loads @ (1 - of(*_UNTIMED)) - np.minimum(
            ready.max() - ready, loads @ of(Category.MPI)
        )
        runtime = max(running[self._is_main].max() if self._is_main.any() else end - start, most)
        is_timed = not is_perturbed and not self._uses_devices
        communication = min(float((useful + loads @ of(Category.IO)).max() / runtime), 1.0)

        # An imbalance that moves from thread to thread vanishes in the totals.
        work = loads[:, None] * of(Category.WORK)
        if iterations is not None and len(iterations):
            first, last = np.searchsorted(self._marks, iterations.T)
            totals = self._timeline.loads[self._threads].cumsum(axis=1) * of(Category.WORK)
            each = totals[:, last - 1] - totals[:, first - 1] * (first > 0)[:, None]
            work = each if each.any() else work
        busiest = work[work.sum(axis=2).argmax(axis=0), np.arange(work.shape[1])].sum(axis=0)
        excess = busiest - work.mean(axis=0).sum(axis=0)
        stepwise = float(max(busiest.sum() / (busiest - excess).sum(), most / mean))
        return Balance(
            imbalance=float(most / mean),
            iteration_imbalance=None if iterations is None else stepwise,
            region=self._timeline.names[excess.argmax()] if excess.max() > 0 else None,
            busiest=self.name(self._threads[useful.argmax()]),
            overloaded=self._locations.name(overloaded(useful)),
            excess_s=(stepwise - 1) * mean / self._trace.ticks_per_second,
            threads=len(useful),
            communication_efficiency=communication if is_timed and self._communicates else None,
            parallel_efficiency=float(mean / runtime) if is_timed else None,
            runtime_s=float(runtime / self._trace.ticks_per_second),
        )

    def with_waiters(self, stall: Perturbation, start: int, end: int) -> Perturbation:
        waits = self._loads(start, end) @ self._timeline.of(Category.MPI) > (end - start) / 2
        waiting, not_waiting = (
            self._locations.name(chosen) if chosen.any() else ""
            for chosen in (waits, self._is_main & ~waits)
        )
        return replace(stall, waiting=waiting, not_waiting=not_waiting)

    def name(self, location: int) -> str:
        chosen = self._threads == location
        return (
            self._locations.name(chosen) if chosen.any() else self._trace.locations[location].name
        )
