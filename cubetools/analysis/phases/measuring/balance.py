"""How the threads share the work of a stretch of time, and who waits. Times going in are ticks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.analysis.phases.measuring.accumulate import (
    COMMUNICATING,
    IN_FILES,
    OTHERWISE,
    USEFUL,
)
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import Balance, Perturbation
from cubetools.arrays import Ints, Mask
from cubetools.profile.locations import name_workers
from cubetools.trace.events import Trace

_MOST_GROUPS = 3


@dataclass(frozen=True)
class Threads:
    """The processor threads that made any call. An accelerator's stream is no peer of theirs."""

    trace: Trace
    timeline: Timeline

    def balance(self, start: int, end: int, is_perturbed: bool) -> Balance | None:
        """POP's factors, without start-up and shutdown. None where they were not measured."""
        loads = self.timeline.load(start, end)[self._threads]
        useful = loads[:, USEFUL]
        if len(useful) < 2 or not useful.any() or not self._shows_waiting:
            return None
        most, mean = int(useful.max()), float(useful.mean())
        # To wait for a rank that is still in MPI_Init is part of the start-up.
        ready = self.timeline.ready[self._threads].clip(start, end)
        running = loads.sum(axis=1) - np.minimum(ready.max() - ready, loads[:, COMMUNICATING])
        span = max(running[self._is_main].max() if self._is_main.any() else end - start, most)
        is_timed = not is_perturbed and not self._uses_devices
        return Balance(
            imbalance=most / mean,
            busiest=self.name(self._threads[[useful.argmax()]]),
            overloaded=self.name(self._threads[useful >= (most + mean) / 2]),
            excess_s=(most - mean) / self.trace.ticks_per_second,
            threads=len(useful),
            communication_efficiency=(
                min(float((useful + loads[:, IN_FILES]).max() / span), 1.0)
                if is_timed and self._communicates
                else None
            ),
            parallel_efficiency=float(mean / span) if is_timed else None,
        )

    def with_waiters(self, stall: Perturbation) -> Perturbation:
        start, end = (self.trace.tick(at) - self.trace.start for at in (stall.start_s, stall.end_s))
        waits = self.timeline.load(start, end)[self._threads, COMMUNICATING] > (end - start) / 2
        waiting, others = self._threads[waits], self._threads[self._is_main & ~waits]
        return replace(stall, waiting=self.name(waiting), not_waiting=self.name(others))

    def name(self, locations: Sequence[int] | Ints) -> str:
        """`ranks 0-3`, `rank 0 thread 1`, or `rank 0, thread 1; ranks 2 and 3, thread 0`."""
        threads_of: dict[int, list[int]] = {}
        for at in locations:
            location = self.trace.locations[at]
            if location.type != "cpu":
                return location.name
            threads_of.setdefault(location.rank, []).append(location.thread)
        ranks_with: dict[tuple[int, ...], list[int]] = {}
        for rank, threads in threads_of.items():
            is_whole = self._has_ranks and len(threads) == self._team_sizes[rank]
            ranks_with.setdefault(() if is_whole else tuple(threads), []).append(rank)
        if len(ranks_with) > _MOST_GROUPS:
            return f"threads of {name_workers(threads_of)}"
        names = "; ".join(
            name_workers(ranks if self._has_ranks else None, threads or None)
            for threads, ranks in ranks_with.items()
        )
        return names if len(locations) > 1 else names.replace(",", "")

    @cached_property
    def _threads(self) -> Ints:
        is_cpu = np.array([each.type == "cpu" for each in self.trace.locations])
        return np.flatnonzero(is_cpu & self.timeline.is_active)

    @cached_property
    def _is_main(self) -> Mask:
        return np.array([self.trace.locations[at].thread == 0 for at in self._threads], np.bool_)

    @cached_property
    def _team_sizes(self) -> Counter[int]:
        return Counter(self.trace.locations[at].rank for at in self._threads)

    @property
    def _has_ranks(self) -> bool:
        return len(self._team_sizes) > 1

    @cached_property
    def _shows_waiting(self) -> bool:
        """Samples of a program's own functions, for one, show all threads at work all the time."""
        return bool(self.timeline.loads[self._threads, -1][:, [COMMUNICATING, OTHERWISE]].any())

    @cached_property
    def _communicates(self) -> bool:
        return self._has_ranks and bool(self.timeline.loads[:, -1, COMMUNICATING].any())

    @cached_property
    def _uses_devices(self) -> bool:
        useful = self.timeline.loads[:, -1, USEFUL]
        return bool(useful.sum() > useful[self._threads].sum())
