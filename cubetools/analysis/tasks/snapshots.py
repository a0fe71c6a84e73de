"""Why threads were idle, from snapshots of what all threads of a rank did at the same instant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.tasks.directives import lock_place
from cubetools.analysis.tasks.graph.fold_kernel import Role
from cubetools.analysis.tasks.graph.model import IMPLICIT, STRETCHES, Records, Stretch
from cubetools.analysis.tasks.sizing import LONGEST_PREEMPTION_S, preempted_from_s
from cubetools.analysis.tasks.statistics import Holdup, Loss
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.region import Region

# Taking a task from a queue takes less than the first, and waking a thread less than the second.
_DISPATCH_S, _WAKING_S = 5e-6, 1e-4
# A recursion's first call does about as much as the calls below it on the critical path.
_FIRST_CALL_OVER_OTHERS = 10.0
_THROUGHOUT = 2 / 3
# Where busy threads do different things, the first of these is what the idle ones wait for.
_BY_PRECEDENCE = (
    Holdup.PREEMPTION,
    Holdup.PRODUCER,
    Holdup.BEFORE_CREATING,
    Holdup.AFTER_WAITING,
    Holdup.SERIAL,
    Holdup.LONG_TASKS,
)


def holdups_by_stretch(path_s: Floats, is_recursive: bool, keeps_a_share: bool) -> Ints:
    """Like `path_s`, the time on the critical path: by explicit and implicit, and by `Stretch`."""
    explicit = [Holdup.LONG_TASKS, Holdup.PRODUCER, Holdup.SERIAL, Holdup.SERIAL]
    implicit = [Holdup.SERIAL, *explicit[1:]]
    if is_recursive:
        explicit[1:] = [Holdup.BEFORE_CREATING, Holdup.BEFORE_CREATING, Holdup.AFTER_WAITING]
        for at in Stretch:
            is_like_others = path_s[1, at] < _FIRST_CALL_OVER_OTHERS * path_s[0, at]
            if keeps_a_share if at <= Stretch.BETWEEN_CREATIONS else is_like_others:
                implicit[at] = explicit[at]
    return np.array([[each.value for each in row] for row in (explicit, implicit)])


@dataclass(frozen=True, eq=False)
class Snapshots:
    """One rank's, while some constructs ran."""

    of_threads: Records
    """A `fold_kernel.SNAPSHOT` for each thread and instant."""
    between_s: float
    regions: Sequence[Region]

    def losses(self, holdups: Ints, task_s: float, preempted_s: Floats) -> Iterator[Loss]:
        """`task_s` is the mean task, and `preempted_s` by directive the shortest preemption."""
        at = self.of_threads
        is_present, doing = at["is_in_team"], at["doing"]
        is_waiting = is_present & (doing > Role.LOCK)
        is_idle = is_waiting & (at["gap_s"] > _DISPATCH_S)
        idle = is_idle.sum(axis=0)
        yield from self._locks(is_present & (doing == Role.LOCK))

        # Where no thread does anything, no task can be what the others wait for.
        absent = (~is_present).sum(axis=0)
        is_stopped = (absent > 0) | (idle == len(at))
        yield self._loss(Holdup.ABSENCE, (absent + idle) * is_stopped)
        idle[is_stopped] = 0

        # A thread that is about to wake has its task already.
        is_waking = is_waiting & (at["left_s"] < np.clip(task_s / 2, _DISPATCH_S, _WAKING_S))
        has_unstarted = at["unstarted"].sum(axis=0) > is_waking.sum(axis=0)
        stays_idle = is_idle & ~is_waking & has_unstarted
        has_others_tasks = at["has_created"].sum(axis=0) > at["has_created"]
        is_free = stays_idle & ((doing >= Role.BARRIER) | ~has_others_tasks)
        is_free |= is_idle & (doing == Role.DEPEND_WAIT)
        is_ordered = is_free.any(axis=0)
        yield from self._dependences(idle * is_ordered, is_free, task_s, preempted_s)
        yield self._loss(Holdup.TASKWAIT, idle * (stays_idle.any(axis=0) & ~is_ordered))
        is_open = ~(has_unstarted | is_ordered | is_stopped)

        is_implicit, gap_s = at["construct"] == IMPLICIT, at["gap_s"]
        holdup = holdups[is_implicit.astype(np.intp), STRETCHES[at["before"], at["then"]]]
        is_preempted = (gap_s >= preempted_s[at["construct"]]) & (gap_s < LONGEST_PREEMPTION_S)
        holdup[is_preempted] = Holdup.PREEMPTION.value
        is_working = is_present & (doing == Role.WORK)
        # Several threads outside tasks share a loop, which is no matter of tasks.
        is_working &= ~is_implicit | ((is_working & is_implicit).sum(axis=0) == 1)
        for each in _BY_PRECEDENCE:
            is_cause = is_working & (holdup == each.value) & is_open
            # Serial code is serial on one thread too, where nothing idles.
            is_cause &= (idle > 0) | (each == Holdup.SERIAL and len(at) == 1)
            caused = is_cause.any(axis=0)
            where = self._commonest(at["region"][is_cause])
            function = where if where and where.paradigm != "openmp" else None
            stalled_s = int(caused.sum()) * self.between_s
            yield replace(self._loss(each, idle * caused), stalled_s=stalled_s, where=function)
            is_open &= ~caused

    def _dependences(
        self, idle: Ints, is_free: Mask, task_s: float, preempted_s: Floats
    ) -> Iterator[Loss]:
        """A free thread that lets many tasks go by may have been preempted, but not throughout."""
        gap_s = self.of_threads["gap_s"]
        may_be_preempted = (gap_s > preempted_from_s(task_s)) & (gap_s < LONGEST_PREEMPTION_S)
        is_certain = (is_free & ~may_be_preempted).any(axis=0)
        if np.isfinite(preempted_s).any():
            otherwise = Holdup.PREEMPTION
        else:
            is_throughout = np.count_nonzero(idle) > _THROUGHOUT * len(idle)
            otherwise = Holdup.DEPENDENCES if is_throughout else Holdup.UNKNOWN
        yield self._loss(Holdup.DEPENDENCES, idle * is_certain)
        yield self._loss(otherwise, idle * ~is_certain)

    def _locks(self, wants_one: Mask) -> Iterator[Loss]:
        at = self.of_threads
        holds = at["is_in_team"] & (at["lock"] >= 0)
        if not holds.any():
            return
        locks, held = np.unique(at["lock"][holds], return_counts=True)
        longest = holds & (at["lock"] == locks[held.argmax()])
        is_contended = wants_one & (holds.sum(axis=0) > holds)
        lock, caller = (self._commonest(at[key][longest]) for key in ("lock_region", "lock_caller"))
        yield replace(
            self._loss(Holdup.LOCK, is_contended.sum(axis=0)),
            serial_s=int(longest.any(axis=0).sum()) * self.between_s,
            where=lock and lock_place(lock, caller),
        )

    def _loss(self, holdup: Holdup, idle: Ints) -> Loss:
        stalled = int(np.count_nonzero(idle))
        return Loss(holdup, int(idle.sum()) * self.between_s, stalled * self.between_s)

    def _commonest(self, regions: Ints) -> Region | None:
        commonest = int(np.bincount(regions + 1, minlength=1).argmax()) - 1
        return self.regions[commonest] if commonest >= 0 else None
