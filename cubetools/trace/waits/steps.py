"""Reduces one location's events to steps: the calls in which it communicates or synchronises.

A step's stretch runs from its entry to the next step's. Of that, only each call path's total time
is kept, so memory follows the messages and not the events. A row of polls is one step. A window
has all steps of its trace, which keeps every message's partner, but only the time inside it.
"""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Bytes, Int32s, Ints, Mask, int_record, with_room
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
TEAM_STEP = np.dtype(
    [("step", "i4"), ("team", "i4"), ("enter", "i8"), ("leave", "i8"), ("in_tasks", "f4")]
)
"""It spans the whole call, while a barrier's step begins only where its last task ended."""
_PATH = int_record("ticks is_listed total entered total_at_entry spins")
_STATE = int_record(
    "steps times team_steps listed clock running running_since open_calls "
    "call region since path step polls poll_end gap_path gaps has_called "
    "teams fork team_step is_in_team team_depth scheduling"
)
"""By line: the rows in use and what runs now; the open call or row of polls; the teams."""
_DEEPEST_TEAM = 64
_TIMES_AN_EVENT = 3
_SPINNING = 8
_SMALL_BYTES = 2**22


class Reading(NamedTuple):
    calls: Bytes
    spins: Mask
    """Both by region. Polls spin, and so do the functions of a polling loop."""
    start: int
    end: int
    """Of the window."""
    trace_end: int
    is_paraver: bool
    is_worker: bool = False


class _Memory(NamedTuple):
    reading: Reading
    state: Records
    teams: Ints
    """For each level of nesting, the team, and whether this thread forked it."""
    paths: Records
    listed: Int32s
    """The paths that have time in the current stretch."""
    steps: Records
    times: Records
    team_steps: Records


class StepFold:
    def __init__(self, reading: Reading) -> None:
        state, teams = np.zeros(1, _STATE), np.zeros((_DEEPEST_TEAM, 2), np.int64)
        tables: Any = (np.zeros(0, each) for each in (_PATH, np.int32, STEP, TIME, TEAM_STEP))
        self._memory = _Memory(reading, state, teams, *tables)

    def add(self, batch: Batch, paths: Int32s, count: int) -> Ints:
        """Returns the step of each event that belongs to an operation."""
        if len(self._memory.paths) < count:
            known, listed = longer(self._memory.paths, count), np.resize(self._memory.listed, count)
            self._memory = self._memory._replace(paths=known, listed=listed)
        self._reserve(len(batch.time))
        found = np.empty(len(batch.time), np.int64)
        events = batch.time, batch.kind, batch.ref, batch.value, batch.request
        _add(events, paths, self._memory, found)
        return found

    def finish(self) -> dict[str, Any]:
        """Its part of `Timelines`."""
        self._reserve(1)
        _finish(self._memory)
        state, tables = self._memory.state[0], {}
        for name in ("steps", "times", "team_steps"):
            table = getattr(self._memory, name)
            used = table[: state[name]]
            # Many small arrays that keep their room would leave the heap in holes.
            is_small = table.nbytes <= _SMALL_BYTES
            tables[name] = used.view(np.uint8).copy().view(used.dtype) if is_small else used
        return tables | {"open_calls": self._memory.state["open_calls"].clip(0)}

    def _reserve(self, events: int) -> None:
        memory = self._memory
        steps, times, team_steps, listed = memory.state.item()[:4]
        self._memory = memory._replace(
            steps=with_room(memory.steps, steps, events + 2),
            times=with_room(memory.times, times, listed + _TIMES_AN_EVENT * (events + 2)),
            team_steps=with_room(memory.team_steps, team_steps, events),
        )


@inlined
def _ticks_since(memory: _Memory, time: int) -> int:
    """Those in the window, up to the clock."""
    until = min(memory.state[0].clock, memory.reading.end)
    return int(max(until - max(time, memory.reading.start), 0))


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
def _take(memory: _Memory, path: int, since: int) -> int:
    """Takes back what was booked to a path since a time, and returns it."""
    own = memory.paths[np.uint64(path)]
    ticks = min(_ticks_since(memory, since), own.ticks)
    own.ticks -= ticks
    own.total -= ticks
    return int(ticks)


@inlined
def _step(memory: _Memory, call: int, path: int, enter: int, leave: int) -> int:
    """Ends the stretch before `enter`. The new one gets the time in `path` since its callees."""
    state = memory.state[0]
    if state.steps:
        enter = max(enter, memory.steps[np.uint64(state.steps - 1)].leave)
    since = enter
    if not Call.TEST <= call <= Call.POLLING_PROBE:
        since = max(enter, state.running_since) if state.running == path else state.clock
    carried = _take(memory, path, since)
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
def _team_step(memory: _Memory, step: int, enter: int, in_tasks: int) -> None:
    state = memory.state[0]
    row = memory.team_steps[state.team_steps]
    row.step, row.enter, row.leave, row.in_tasks = step, enter, state.clock, in_tasks
    row.team = memory.teams[state.teams % _DEEPEST_TEAM, 0]
    state.team_steps += 1


@inlined
def _team_event(memory: _Memory, kind: int, team: int, path: int) -> None:
    """A parallel region's enter and leave give their path to the fork and the join."""
    state = memory.state[0]
    now, last = state.clock, memory.steps[state.steps - 1]
    if kind == Kind.FORK:
        state.fork = state.team_step = _step(memory, Call.FORK.value, path, now, now)
    elif kind == Kind.TEAM_BEGIN:
        state.teams += 1
        memory.teams[state.teams % _DEEPEST_TEAM, 0] = team
        memory.teams[state.teams % _DEEPEST_TEAM, 1] = step = state.fork
        if not step:
            step = state.team_step = _step(memory, Call.WORKER_BEGIN.value, path, now, now)
        _team_step(memory, step, memory.steps[step].enter, 0)
        state.fork, state.is_in_team = 0, 1
    elif kind == Kind.ENTER and state.team_step == state.steps - 1:
        _book(memory, path, _take(memory, last.place, last.enter))
        memory.listed[0], memory.listed[state.listed - 1] = path, last.place
        last.place, last.leave, state.team_step = path, now, -1
    elif kind == Kind.JOIN and last.call == Call.JOIN:
        _book(memory, last.place, _take(memory, path, last.enter))
        last.leave = now
    elif kind in (Kind.LEAVE, Kind.TEAM_END) and state.teams:
        if state.is_in_team:
            call = Call.JOIN if memory.teams[state.teams % _DEEPEST_TEAM, 1] else Call.WORKER_END
            _team_step(memory, _step(memory, call.value, path, now, now), now, 0)
        state.teams -= kind == Kind.TEAM_END
        state.is_in_team = kind == Kind.TEAM_END and state.teams > 0


@inlined
def _paraver_team(memory: _Memory, kind: int, call: int, path: int) -> None:
    """Paraver has no records of forks and teams, only the regions."""
    state, is_worker = memory.state[0], memory.reading.is_worker
    if call == Call.JOIN:
        state.scheduling = path
    elif kind == Kind.ENTER and not state.teams and (is_worker or call == Call.PARALLEL):
        if not is_worker:
            _team_event(memory, Kind.FORK.value, -1, path)
        _team_event(memory, Kind.TEAM_BEGIN.value, -1, path)
        state.team_depth = state.open_calls
    elif kind == Kind.LEAVE and state.teams and state.open_calls < state.team_depth:
        if not is_worker and state.running == state.scheduling:
            step = _step(memory, Call.JOIN.value, state.running, state.running_since, state.clock)
            _team_step(memory, step, state.clock, 0)
            state.is_in_team = 0
        _team_event(memory, Kind.TEAM_END.value, -1, path)


@inlined
def _barrier(memory: _Memory, kind: int, call: int, path: int) -> None:
    state, own = memory.state[0], memory.paths[path]
    if kind == Kind.ENTER:
        own.entered, own.total_at_entry = state.clock, own.total
    elif state.teams:
        idle_since = max(state.running_since, own.entered) if state.running == path else state.clock
        in_tasks = _ticks_since(memory, own.entered) - (own.total - own.total_at_entry)
        step = _step(memory, call, path, idle_since, state.clock)
        _team_step(memory, step, own.entered, in_tasks)


@inlined
def _polls_on(memory: _Memory, gap_path: int) -> bool:
    """Whether the thread has waited since its last poll. `gap_path` is the walker's verdict."""
    state = memory.state[0]
    # A long gap in a loop that spins is an interruption.
    spins = state.polls >= _SPINNING and not state.has_called
    if not state.polls or not (gap_path or spins or state.poll_end == state.clock):
        return False
    state.gap_path = gap_path if gap_path > TASKS else state.gap_path
    if state.running >= 0 and state.gap_path:
        state.gaps += _take(memory, state.running, state.poll_end)
    return True


@inlined
def _is_spinning(memory: _Memory, path: int, since: int) -> bool:
    """Whether a row of polls goes on in another path than its first poll's."""
    state = memory.state[0]
    if not state.polls or path == state.path or state.step >= 0:
        return False
    return bool(memory.paths[path].spins and (state.call or state.poll_end == since))


@inlined
def _book_gaps(memory: _Memory) -> None:
    """The time between polls is held back until it is known whether they make a step."""
    state = memory.state[0]
    if state.gaps:
        _book(memory, state.gap_path, state.gaps)
        state.gaps = 0


@inlined
def _end_polling(memory: _Memory) -> None:
    """A probe leaves no record of its success, nor does any poll in Paraver."""
    state = memory.state[0]
    call = memory.reading.calls[state.region]
    if memory.reading.is_paraver or (state.polls > 1 and call == Call.POLLING_PROBE):
        _step(memory, call, state.path, state.since, state.poll_end)
    state.polls = 0
    _book_gaps(memory)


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
def _enter_or_leave(memory: _Memory, kind: int, region: int, path: int, gap_path: int) -> None:
    state, is_paraver = memory.state[0], memory.reading.is_paraver
    state.open_calls += 1 if kind == Kind.ENTER else -1
    call = memory.reading.calls[np.uint32(region)]
    if memory.reading.spins[np.uint32(region)]:
        memory.paths[path].spins = 1
    if not call:
        state.has_called = 1
        return
    is_poll = call == Call.TEST or call == Call.POLLING_PROBE
    if kind == Kind.ENTER and is_poll and _polls_on(memory, gap_path):
        state.call, state.region, state.polls = call, region, state.polls + 1
        return
    if state.polls and kind == Kind.ENTER and call != Call.FUNCTION:
        _end_polling(memory)
    if call >= Call.PARALLEL and is_paraver:
        _paraver_team(memory, kind, call, path)
    elif call == Call.PARALLEL:
        _team_event(memory, kind, -1, path)
    elif call >= Call.BARRIER:
        _barrier(memory, kind, call, path)
    elif kind == Kind.ENTER:
        state.call, state.region, state.path, state.step = call, region, path, -1
        state.since, state.polls, state.has_called, state.gap_path = state.clock, is_poll, 0, 0
        if Call.PROBE <= call <= Call.FINALIZE or (is_paraver and call < Call.TEST):
            _open_step(memory, path)
    elif region == state.region and state.call:
        if state.step >= 0:
            memory.steps[np.uint64(state.step)].leave, state.polls = state.clock, 0
        state.call, state.poll_end = 0, state.clock


@inlined
def _step_of_record(memory: _Memory, kind: int, request: int, path: int) -> int:
    state = memory.state[0]
    if kind == Kind.REQUEST_TEST or (memory.reading.is_paraver and kind == Kind.SEND):
        return -1
    if kind == Kind.COLLECTIVE_BEGIN and request < 0 and state.call and state.step < 0:
        # Functions that a collective calls belong before it, so its end makes the step.
        return int(state.steps)
    # Acquiring ends a lock call's step, and releasing is a step of its own.
    if kind == Kind.LOCK_RELEASE:
        state.call = 0
    step = _open_step(memory, path)
    if kind == Kind.LOCK_ACQUIRE:
        state.call = 0
    return step


@kernel
def _add(events: Any, paths: Int32s, memory: _Memory, found: Ints) -> None:
    times, kinds, refs, values, requests = events
    state = memory.state[0]
    if not state.steps and len(times):
        state.clock = times[0]
        _step(memory, Call.NONE.value, 0, state.clock, state.clock)
    for at in range(len(times)):
        row = np.uint64(at)
        kind, path, running, before = kinds[row], paths[0, row], paths[2, row], state.clock
        if times[row] > before:
            if running != state.running:
                state.running, state.running_since = running, before
            state.clock = times[row]
            if running >= 0 and _is_spinning(memory, running, before):
                state.gaps += _ticks_since(memory, before)
                state.gap_path, state.poll_end = state.gap_path or state.path, state.clock
            elif running >= 0:
                _book(memory, running, _ticks_since(memory, before))
        if kind <= Kind.LEAVE:
            _enter_or_leave(memory, kind, refs[row], path, paths[1, row])
        elif IS_IN_OPERATION[kind]:
            found[row] = _step_of_record(memory, kind, requests[row], path)
        elif Kind.FORK <= kind <= Kind.TEAM_END:
            _team_event(memory, kind, refs[row], path)
        elif kind == Kind.FLUSH and values[row] > state.clock:
            before, state.clock = state.clock, min(values[row], memory.reading.trace_end)
            _book(memory, path, _ticks_since(memory, before))


@kernel
def _finish(memory: _Memory) -> None:
    state = memory.state[0]
    if state.polls:
        _end_polling(memory)
    _step(memory, Call.NONE.value, 0, state.clock, state.clock)
