"""Reduces one location's events to steps: the calls in which it communicates or synchronises.

A step's stretch runs from its entry to the next step's. Of that, only each call path's total time
is kept, so memory follows the messages and not the events. A row of polls is one step. Times
outside a window are moved to its edges, which keeps every message's partner and order.
"""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Bytes, Int32s, Ints, int_record
from cubetools.model.trace import Batch, Kind
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.matching import IS_IN_OPERATION
from cubetools.trace.paths import TASKS, Records, longer
from cubetools.trace.waits.calls import Call

STEP = np.dtype(
    [("enter", "i8"), ("leave", "i8"), ("place", "i4"), ("first_time", "i4"), ("call", "u1")]
)
"""A place is a call path on one location. A step's times begin with its own place's."""
TIME = np.dtype([("place", "i4"), ("ticks", "f4")])
TEAM_STEP = np.dtype([("step", "i4"), ("team", "i4"), ("enter", "i8"), ("leave", "i8")])
"""These times ignore a window. A barrier's step begins only where its last task ended."""
_PATH = int_record("ticks is_listed total entered total_at_entry")
_STATE = int_record(
    "steps times team_steps listed clock running running_since open_calls "
    "call region since path step polls poll_end gap_path gaps teams has_forked fork_time "
    "team_step is_in_team team_depth scheduling has_called"
)
_DEEPEST_TEAM = 64
_TIMES_AN_EVENT = 3
_SPINNING = 8
_SMALL_BYTES = 2**22


class Reading(NamedTuple):
    calls: Bytes
    """By region."""
    start: int
    end: int
    is_paraver: bool
    is_worker: bool = False


class _Memory(NamedTuple):
    state: Records
    paths: Records
    listed: Int32s
    """The paths that have time in the current stretch."""
    teams: Ints
    """For each level of nesting, the team, and whether this thread forked it."""
    steps: Records
    times: Records
    team_steps: Records
    task_ticks: Any
    """For each team step, the time in tasks that ran inside it."""


def with_room(array: Any, used: int, more: int) -> Any:
    """Room that is never used is never touched, so it grows in large steps."""
    if used + more <= len(array):
        return array
    larger = np.empty(4 * used + more, array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


def trimmed(array: Any, used: int) -> Any:
    """A small array is copied, since many that keep their places would leave the heap in holes."""
    if array.nbytes > _SMALL_BYTES:
        return array[:used]
    return array[:used].view(np.uint8).copy().view(array.dtype)


class StepFold:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        state, teams = np.zeros(1, _STATE), np.zeros((_DEEPEST_TEAM, 2), np.int64)
        types = (STEP, TIME, TEAM_STEP, np.float32)
        paths, listed = np.zeros(0, _PATH), np.zeros(0, np.int32)
        self._memory = _Memory(state, paths, listed, teams, *(np.zeros(0, each) for each in types))

    @property
    def steps(self) -> Records:
        return self._memory.steps

    def add(self, batch: Batch, paths: Int32s, count: int) -> Ints:
        """Returns the step of each event that belongs to an operation."""
        if len(self._memory.paths) < count:
            known, listed = longer(self._memory.paths, count), np.resize(self._memory.listed, count)
            self._memory = self._memory._replace(paths=known, listed=listed)
        self._reserve(len(batch.time))
        found = np.empty(len(batch.time), np.int64)
        events = batch.time, batch.kind, batch.ref, batch.value, batch.request
        _add(events, paths, self._reading, self._memory, found)
        return found

    def finish(self) -> tuple[Records, Records, Records, Any, int]:
        """The steps, times, team steps and their task time, and how many calls were never left."""
        self._reserve(1)
        _finish(self._reading, self._memory)
        state, memory = self._memory.state[0], self._memory
        return (
            trimmed(memory.steps, state["steps"]),
            trimmed(memory.times, state["times"]),
            trimmed(memory.team_steps, state["team_steps"]),
            trimmed(memory.task_ticks, state["team_steps"]),
            max(int(state["open_calls"]), 0),
        )

    def _reserve(self, events: int) -> None:
        memory = self._memory
        steps, times, team_steps, listed = memory.state.item()[:4]
        self._memory = _Memory(
            *memory[:4],
            with_room(memory.steps, steps, events + 2),
            with_room(memory.times, times, listed + _TIMES_AN_EVENT * (events + 2)),
            with_room(memory.team_steps, team_steps, events),
            with_room(memory.task_ticks, team_steps, events),
        )


@inlined
def _book(memory: _Memory, path: int, ticks: int) -> None:
    own = memory.paths[np.uint64(path)]
    if not own.is_listed:
        state = memory.state[0]
        memory.listed[np.uint64(state.listed)], own.is_listed = path, 1
        state.listed += 1
    own.ticks += ticks
    own.total += ticks


@inlined
def _move(memory: _Memory, source: int, target: int, ticks: int) -> None:
    ticks = min(ticks, memory.paths[source].ticks)
    _book(memory, source, -ticks)
    _book(memory, target, ticks)


@inlined
def _step(memory: _Memory, call: int, path: int, enter: int, leave: int) -> int:
    """Ends the stretch before `enter`. The new one gets the time in `path` since its callees."""
    state, own = memory.state[0], memory.paths[np.uint64(path)]
    if state.steps:
        enter = max(enter, memory.steps[np.uint64(state.steps - 1)].leave)
    since = enter
    if not Call.TEST <= call <= Call.POLLING_PROBE:
        since = max(enter, state.running_since) if state.running == path else state.clock
    carried = max(min(state.clock - since, own.ticks), 0)
    own.ticks -= carried
    own.total -= carried
    for at in range(state.listed):
        listed = memory.listed[np.uint64(at)]
        other, time = memory.paths[np.uint32(listed)], memory.times[np.uint64(state.times)]
        time.place, time.ticks = listed, other.ticks
        state.times += other.ticks > 0 or at == 0
        other.ticks = other.is_listed = 0
    step, state.listed = memory.steps[np.uint64(state.steps)], 0
    step.enter, step.leave, step.call = enter, max(leave, enter), call
    step.place, step.first_time = path, state.times
    _book(memory, path, carried)
    state.steps += 1
    return int(state.steps - 1)


@inlined
def _team_step(memory: _Memory, step: int, enter: int, leave: int, task_ticks: int) -> None:
    state = memory.state[0]
    row, memory.task_ticks[state.team_steps] = memory.team_steps[state.team_steps], task_ticks
    row.step, row.enter, row.leave = step, enter, leave
    row.team = memory.teams[state.teams % _DEEPEST_TEAM, 0]
    state.team_steps += 1


@inlined
def _team_event(memory: _Memory, kind: int, team: int, path: int, time: int) -> None:
    """A parallel region's enter and leave give their path to the fork and the join."""
    state = memory.state[0]
    now, is_master = state.clock, memory.teams[state.teams % _DEEPEST_TEAM, 1]
    last = memory.steps[state.steps - 1]
    if kind == Kind.FORK:
        state.team_step = _step(memory, Call.FORK.value, path, now, now)
        state.has_forked, state.fork_time = state.team_step, time
    elif kind == Kind.TEAM_BEGIN:
        state.teams += 1
        memory.teams[state.teams % _DEEPEST_TEAM, 0] = team
        memory.teams[state.teams % _DEEPEST_TEAM, 1] = state.has_forked
        step = state.has_forked
        if not step:
            step = state.team_step = _step(memory, Call.WORKER_BEGIN.value, path, now, now)
            state.fork_time = time
        _team_step(memory, step, state.fork_time, time, 0)
        state.has_forked, state.is_in_team = 0, 1
    elif kind == Kind.ENTER and state.team_step == state.steps - 1:
        _move(memory, last.place, path, now - last.enter)
        memory.listed[0], memory.listed[state.listed - 1] = path, last.place
        last.place, last.leave, state.team_step = path, now, -1
    elif kind == Kind.JOIN and last.call == Call.JOIN:
        _move(memory, path, last.place, now - last.enter)
        last.leave = now
    elif kind in (Kind.LEAVE, Kind.TEAM_END) and state.teams:
        if state.is_in_team:
            call = Call.JOIN if is_master else Call.WORKER_END
            _team_step(memory, _step(memory, call.value, path, now, now), time, time, 0)
        state.teams -= kind == Kind.TEAM_END
        state.is_in_team = kind == Kind.TEAM_END and state.teams > 0


@inlined
def _paraver_team(
    memory: _Memory, reading: Reading, kind: int, call: int, path: int, time: int
) -> None:
    """Paraver has no records of forks and teams, only the regions."""
    state = memory.state[0]
    if call == Call.JOIN:
        state.scheduling = path
    elif kind == Kind.ENTER and not state.teams and (reading.is_worker or call == Call.PARALLEL):
        if not reading.is_worker:
            _team_event(memory, Kind.FORK.value, -1, path, time)
        _team_event(memory, Kind.TEAM_BEGIN.value, -1, path, time)
        state.team_depth = state.open_calls
    elif kind == Kind.LEAVE and state.teams and state.open_calls < state.team_depth:
        if not reading.is_worker and state.running == state.scheduling:
            step = _step(memory, Call.JOIN.value, state.running, state.running_since, state.clock)
            _team_step(memory, step, time, time, 0)
            state.is_in_team = 0
        _team_event(memory, Kind.TEAM_END.value, -1, path, time)


@inlined
def _leave_barrier(memory: _Memory, reading: Reading, call: int, path: int, time: int) -> None:
    state, own = memory.state[0], memory.paths[path]
    entered = min(max(own.entered, reading.start), reading.end)
    idle_since = max(state.running_since, entered) if state.running == path else state.clock
    in_tasks = state.clock - entered - (own.total - own.total_at_entry)
    step = _step(memory, call, path, idle_since, state.clock)
    _team_step(memory, step, own.entered, time, in_tasks)


@inlined
def _polls_on(memory: _Memory, path: int, gap_path: int) -> bool:
    """Whether the thread has waited since its last poll. `gap_path` is the walker's verdict."""
    state = memory.state[0]
    # A long gap in a loop that spins is an interruption.
    spins = state.polls >= _SPINNING and path == state.path and not state.has_called
    if not state.polls or not (gap_path or spins):
        return False
    state.gap_path = gap_path if gap_path > TASKS else state.gap_path
    if state.running >= 0 and state.gap_path:
        gap = min(state.clock - state.poll_end, memory.paths[state.running].ticks)
        _book(memory, state.running, -gap)
        state.gaps += gap
    return True


@inlined
def _book_gaps(memory: _Memory) -> None:
    """The time between polls is held back until it is known whether they make a step."""
    state = memory.state[0]
    if state.gaps:
        _book(memory, state.gap_path, state.gaps)
        state.gaps = 0


@inlined
def _open_step(memory: _Memory, path: int) -> int:
    """The step of the open call, which is made at the call's first record."""
    state = memory.state[0]
    if not state.call:
        return _step(memory, Call.NONE.value, path, state.clock, state.clock)
    if state.step < 0:
        state.step = _step(memory, state.call, state.path, state.since, state.clock)
        _book_gaps(memory)
    memory.steps[np.uint64(state.step)].leave = state.clock
    return int(state.step)


@inlined
def _end_polling(memory: _Memory, reading: Reading) -> None:
    """A probe leaves no record of its success, nor does any poll in Paraver."""
    state = memory.state[0]
    if reading.is_paraver or state.polls > 1:
        call = reading.calls[state.region]
        if reading.is_paraver or call == Call.POLLING_PROBE:
            _step(memory, call, state.path, state.since, state.poll_end)
    state.polls = 0
    _book_gaps(memory)


@kernel
def _add(events: Any, paths: Int32s, reading: Reading, memory: _Memory, found: Ints) -> None:
    times, kinds, refs, values, requests = events
    state = memory.state[0]
    if not state.steps and len(times):
        state.clock = min(max(times[0], reading.start), reading.end)
        _step(memory, Call.NONE.value, 0, state.clock, state.clock)
    for at in range(len(times)):
        row = np.uint64(at)
        kind, path, running = kinds[row], paths[0, row], paths[2, row]
        now = min(times[row], reading.end)
        if now > state.clock:
            if running != state.running:
                state.running, state.running_since = running, state.clock
            if running >= 0:
                _book(memory, running, now - state.clock)
            state.clock = now
        if kind <= Kind.LEAVE:
            state.open_calls += 1 - 2 * np.int64(kind)
            region = refs[row]
            call = reading.calls[np.uint32(region)]
            if not call:
                state.has_called = 1
                continue
            is_poll = call == Call.TEST or call == Call.POLLING_PROBE
            if kind == Kind.ENTER and is_poll and _polls_on(memory, path, paths[1, row]):
                state.call, state.polls = call, state.polls + 1
                continue
            if state.polls and kind == Kind.ENTER and call != Call.FUNCTION:
                _end_polling(memory, reading)
            if call >= Call.PARALLEL and reading.is_paraver:
                _paraver_team(memory, reading, kind, call, path, times[row])
            elif call == Call.PARALLEL:
                _team_event(memory, kind, -1, path, times[row])
            elif call >= Call.BARRIER and kind == Kind.ENTER:
                own = memory.paths[path]
                own.entered, own.total_at_entry = times[row], own.total
            elif call >= Call.BARRIER:
                if state.teams:
                    _leave_barrier(memory, reading, call, path, times[row])
            elif kind == Kind.ENTER:
                state.call, state.region, state.path, state.step = call, region, path, -1
                state.since, state.polls, state.has_called = state.clock, is_poll, 0
                if Call.PROBE <= call <= Call.FINALIZE or (reading.is_paraver and call < Call.TEST):
                    _open_step(memory, path)
            elif region == state.region and state.call:
                if state.step >= 0:
                    memory.steps[np.uint64(state.step)].leave, state.polls = state.clock, 0
                state.call, state.poll_end = 0, state.clock
        elif IS_IN_OPERATION[kind]:
            if kind == Kind.REQUEST_TEST or (reading.is_paraver and kind == Kind.SEND):
                continue
            if (
                kind == Kind.COLLECTIVE_BEGIN
                and requests[row] < 0
                and state.call
                and state.step < 0
            ):
                # Functions that a collective calls belong before it, so its end makes the step.
                found[row] = state.steps
                continue
            if kind == Kind.LOCK_RELEASE:
                state.call = 0
            found[row] = _open_step(memory, path)
            if kind == Kind.LOCK_ACQUIRE:
                state.call = 0
        elif Kind.FORK <= kind <= Kind.TEAM_END:
            _team_event(memory, kind, refs[row], path, times[row])
        elif kind == Kind.FLUSH and min(values[row], reading.end) > state.clock:
            _book(memory, path, min(values[row], reading.end) - state.clock)
            state.clock = min(values[row], reading.end)


@kernel
def _finish(reading: Reading, memory: _Memory) -> None:
    state = memory.state[0]
    if state.polls:
        _end_polling(memory, reading)
    _step(memory, Call.NONE.value, 0, state.clock, state.clock)
