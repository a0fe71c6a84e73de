"""How the threads share the work of a stretch of time, and who waits. Times going in are ticks."""

from dataclasses import replace

import numpy as np

from cubetools.analysis.phases.measuring.accumulate import COMMUNICATING, IN_FILES, OVERHEAD, USEFUL
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import Balance, Perturbation
from cubetools.model.trace import Trace
from cubetools.profile.locations import Locations, overloaded


class Threads:
    """The processor threads that made any call. An accelerator's stream is no peer of theirs."""

    def __init__(self, trace: Trace, timeline: Timeline) -> None:
        self._trace, self._timeline = trace, timeline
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
        totals = timeline.loads[:, -1]
        # Samples of a program's own functions, for one, show all threads at work all the time.
        self._shows_waiting = totals[self._threads][:, [COMMUNICATING, OVERHEAD]].any()
        self._communicates = self._locations.ranks > 1 and totals[:, COMMUNICATING].any()
        self._uses_devices = totals[~is_cpu, USEFUL].any()

    def balance(self, start: int, end: int, is_perturbed: bool) -> Balance | None:
        """POP's factors, without start-up and shutdown. None where they were not measured."""
        loads = self._timeline.load(start, end)[self._threads]
        useful = loads[:, USEFUL]
        if len(useful) < 2 or not useful.any() or not self._shows_waiting:
            return None
        most, mean = int(useful.max()), float(useful.mean())
        # To wait for a rank that is still in MPI_Init is part of the start-up.
        ready = self._timeline.ready[self._threads].clip(start, end)
        running = loads.sum(axis=1) - np.minimum(ready.max() - ready, loads[:, COMMUNICATING])
        runtime = max(running[self._is_main].max() if self._is_main.any() else end - start, most)
        is_timed = not is_perturbed and not self._uses_devices
        return Balance(
            imbalance=most / mean,
            busiest=self.name(self._threads[useful.argmax()]),
            overloaded=self._locations.name(overloaded(useful.astype(np.float64))),
            excess_s=(most - mean) / self._trace.ticks_per_second,
            threads=len(useful),
            communication_efficiency=(
                min(float((useful + loads[:, IN_FILES]).max() / runtime), 1.0)
                if is_timed and self._communicates
                else None
            ),
            parallel_efficiency=float(mean / runtime) if is_timed else None,
        )

    def with_waiters(self, stall: Perturbation, start: int, end: int) -> Perturbation:
        waits = self._timeline.load(start, end)[self._threads, COMMUNICATING] > (end - start) / 2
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
