"""The walker: it gives each event of one location its call path, and each path its time.

Paths are those of a Score-P profile. A task begins a tree of its own, and its time stands again in
a stub where the thread's implicit task was. A worker's calls hang under its fork's path, which
lies on another location: see `teams.py`.
"""

import numpy as np

from cubetools.arrays import Int32s, int_record, with_room
from cubetools.model.trace import Batch, Kind
from cubetools.profile.region import Category
from cubetools.runtime.kernels import inlined, lean_kernel
from cubetools.trace import roles as added
from cubetools.trace.frames import (
    Memory,
    book_below,
    list_call,
    pop,
    push,
    switch_task,
    unwind,
    visit,
)
from cubetools.trace.paths import FORK, PARAMETER, ROOT, TASKS, PathTable, Records, child, longer
from cubetools.trace.roles import POLLS_IN_A_GAP, Role, Roles
from cubetools.trace.rows import count_below
from cubetools.trace.stack import Stack, leave

FORKS = int_record("team time path")
"""From this time on, a team's workers belong under this path."""
TIMES = int_record("visits own shortest longest")
"""A path's ticks: without its callees, and with them in its shortest and longest visit."""
CALLS = int_record("time region")
"""A call of that region begins, or for -1 the innermost call ends."""
# `task` is the depth of the running task's root or 0, `floor` that of the last call not sampled.
_FRAME = int_record("path own callees task floor stub creator generation")
_THREAD = int_record(
    "is_main home has_begun clock booked booked_stub is_off in_main "
    "forks fork_time has_forked is_forking teams "
    "host fragment is_running is_switching has_switched is_between creator generation "
    "poll poll_start poll_end poll_state polls_on listed"
)
_SPARE = 8
"""More paths, frames and forks than one event adds, apart from a sample's callers."""


class Walker:
    """`home` is the region under which calls outside any team go, if not directly under the root.

    Only a process's main thread is timed outside its calls. `forks` are its process's, sorted.
    """

    def __init__(
        self, roles: Roles, program: int, home: int | None, is_main: bool, forks: Records
    ) -> None:
        thread, chain = np.zeros(1, _THREAD)[0], np.empty(roles.longest_chain, np.int64)
        thread["is_main"], thread["home"] = is_main, -1 if home is None else home
        stack, table = Stack.empty(len(roles.role), _FRAME), PathTable.empty(program)
        lists = (np.zeros(0, dtype) for dtype in (TIMES, FORKS, CALLS))
        self._memory = Memory(roles, forks, chain, thread, stack, table, *lists)
        self._reserve()

    @property
    def table(self) -> PathTable:
        return self._memory.table

    def walk(self, batch: Batch) -> Int32s:
        """Each event's path, in the first of three rows.

        An enter, a leave and a flush have the path of their call. A counter's reading has the path
        that ran up to it, or -1 if the thread was idle, and in the second row that task's stub or
        -1. There a poll's enter has the path of the wait since the poll before, `TASKS` if that
        took no time, or else 0. The third row has the path that ran up to each event, or -1.
        """
        found, done = np.empty((3, len(batch.time)), np.int32), 0
        while done < len(batch.time):
            done = _walk(batch, done, self._memory, found)
            if done < len(batch.time):
                self._reserve()
        return found

    def list_calls(self) -> Records:
        """The `CALLS` since it was last asked, valid until it walks on. Asking starts the list."""
        thread, listed = self._memory.thread, self._memory.calls
        if not len(listed):
            self._memory = self._memory._replace(calls=np.zeros(1, CALLS))
        count, thread["listed"] = thread["listed"], 0
        return listed[:count]

    def finish(self) -> tuple[Records, Records]:
        """Ends the open calls. Returns each path's `TIMES`, and the location's own `FORKS`."""
        own = self._memory
        _finish(own)
        return own.times[: own.table.size[0]], own.forks[: own.thread["forks"]]

    def _reserve(self) -> None:
        own, room = self._memory, 2 * (_SPARE + len(self._memory.chain))
        table, listed, times = own.table.with_room(2 * room), own.calls, own.times
        if len(times) < len(table.paths):
            times = longer(times, len(table.paths))
        if len(listed):
            listed = with_room(listed, own.thread["listed"], own.stack.depth[0] + 2 * room)
        stack, forks = own.stack.with_room(room), with_room(own.forks, own.thread["forks"], room)
        self._memory = own._replace(
            stack=stack, table=table, times=times, forks=forks, calls=listed
        )


@inlined
def _has_room(memory: Memory, depth: int) -> bool:
    thread, needed = memory.thread, _SPARE + len(memory.chain)
    paths, forks = len(memory.table.paths) - memory.table.size[0], len(memory.forks) - thread.forks
    # Each open call has yet to end.
    if 0 < len(memory.calls) < thread.listed + depth + 2 * needed:
        return False
    return bool(min(len(memory.stack.regions) - 1 - depth, paths, forks) >= needed)


@inlined
def _note_fork(memory: Memory, team: int, time: int, path: int) -> None:
    thread = memory.thread
    last, new = memory.forks[max(thread.forks - 1, 0)], memory.forks[thread.forks]
    if not thread.forks or last.team != team or last.path != path:
        new.team, new.time, new.path = team, time, path
        thread.forks += 1


@inlined
def _fork_path(memory: Memory, team: int) -> int:
    """What stands for the path of a team's latest fork, or else of its first."""
    teams = memory.known_forks["team"]
    forks = memory.known_forks[count_below(teams, team) : count_below(teams, team + 1)]
    latest = max(count_below(forks["time"], memory.thread.clock + 1) - 1, 0)
    return child(memory.table, -1, FORK, forks[latest].path if len(forks) else -1)


@inlined
def _team_event(memory: Memory, depth: int, kind: int, team: int) -> int:
    thread, frames = memory.thread, memory.stack.frames
    if kind == Kind.FORK:
        thread.has_forked, thread.is_forking, thread.fork_time = 1, 1, thread.clock
    elif kind == Kind.JOIN:
        thread.has_forked = thread.is_forking = 0
    elif kind == Kind.TEAM_BEGIN and (thread.has_forked or thread.is_main):
        # Under a task's own tree, the workers' time would be missing from the stubs.
        path = frames[thread.host if frames[depth].task else depth].path
        _note_fork(memory, team, thread.fork_time if thread.has_forked else thread.clock, path)
        thread.teams += 1
        thread.has_forked = 0
    elif kind == Kind.TEAM_END and thread.teams:
        thread.teams -= 1
    elif not thread.is_main:
        # Whatever a worker had open around the team, it was idle there.
        depth = pop(memory, depth, 0)
        frames[0].path = _fork_path(memory, team) if kind == Kind.TEAM_BEGIN else thread.home
    return depth


@inlined
def _parallel_region(memory: Memory, path: int, begins: bool) -> None:
    thread = memory.thread
    if memory.roles.has_fork_events:
        thread.is_forking = not begins and thread.teams > 0
    elif thread.is_main:
        # In Paraver, the main thread's outermost parallel region stands for the fork.
        if not thread.forks:
            _note_fork(memory, -1, -1, ROOT)
        if begins and thread.teams == 0:
            _note_fork(memory, -1, thread.clock, path)
        elif not begins and thread.teams == 1:
            _note_fork(memory, -1, thread.clock + 1, ROOT)
        thread.teams = thread.teams + 1 if begins else max(thread.teams - 1, 0)


@inlined
def _poll_again(memory: Memory, depth: int, region: int) -> int:
    """The time since a poll that completed nothing was spent waiting. Returns its path, or 0."""
    thread, roles, call = memory.thread, memory.roles, memory.stack.frames[depth]
    gap = thread.clock - thread.poll_end
    if depth and roles.category[memory.stack.regions[depth]] != Category.WORK:
        return 0
    is_short = gap <= POLLS_IN_A_GAP * (thread.poll_end - thread.poll_start)
    if not (is_short or (thread.in_main and thread.poll == region and not roles.is_probe[region])):
        return 0
    if thread.poll_state:
        state = memory.times[thread.poll_state]
        gap = min(gap, state.own)
        state.own -= gap
        call.callees -= gap
    elif depth or thread.is_main:
        gap = min(gap, call.own)
        call.own -= gap
    else:
        return 0
    is_mpi = roles.category[region] == Category.MPI
    between = added.BETWEEN_MPI_POLLS if is_mpi else added.BETWEEN_OTHER_POLLS
    return book_below(memory, depth, between, gap)


@inlined
def _before_call(memory: Memory, depth: int, region: int) -> None:
    thread, roles, role = memory.thread, memory.roles, memory.roles.role[region]
    if role == Role.POLL:
        thread.polls_on = TASKS if thread.poll >= 0 and thread.poll_end == thread.clock else 0
        if thread.poll >= 0 and thread.poll_start <= thread.poll_end < thread.clock:
            thread.polls_on = _poll_again(memory, depth, region)
        thread.poll, thread.poll_start, thread.poll_state = region, thread.clock, 0
    elif role != Role.STATE:
        thread.poll = -1
    thread.in_main |= role == Role.MAIN
    if not (depth or thread.is_main or roles.has_fork_events):
        # Paraver shows only that the main thread is in a parallel region meanwhile.
        is_idle = roles.category[region] == Category.IDLE
        memory.stack.frames[0].path = ROOT if is_idle else _fork_path(memory, -1)


@inlined
def _pass_time(memory: Memory, depth: int, ticks: int) -> int:
    thread = memory.thread
    thread.clock += ticks
    if thread.is_switching:
        depth, thread.is_switching = push(memory, depth, added.RESUMED, True, False), 0
    # From a task's end to the next switch, the thread is in its implicit task.
    call = memory.stack.frames[np.uint64(thread.host if thread.is_between else depth)]
    if thread.is_off or not (depth or thread.is_main):
        thread.booked = thread.booked_stub = -1
        return depth
    thread.booked, thread.booked_stub = call.path, call.stub
    thread.fragment += 0 if thread.is_between else ticks
    if thread.is_forking and memory.roles.has_parallel_regions:
        book_below(memory, depth, added.FORK_AND_JOIN, ticks)
    else:
        call.own += ticks
    return depth


@lean_kernel
def _walk(batch: Batch, first: int, memory: Memory, found: Int32s) -> int:
    """Returns the first event for which there was no room."""
    thread, roles, stack, frames = memory.thread, memory.roles, memory.stack, memory.stack.frames
    if not thread.has_begun:
        thread.has_begun, thread.clock = 1, batch.time[first]
        thread.home = child(memory.table, ROOT, thread.home, 0) if thread.home >= 0 else ROOT
        frames[0].path = thread.home
        thread.poll = thread.booked = thread.booked_stub = frames[0].stub = -1
    depth, at, values = stack.depth[0], first, batch.value
    while at < len(batch.time) and _has_room(memory, depth):
        row, at = np.uint64(at), at + 1
        kind, ref, index = batch.kind[row], batch.ref[row], batch.index[row]
        if batch.time[row] > thread.clock:
            depth = _pass_time(memory, depth, batch.time[row] - thread.clock)
        path, found[2, row] = frames[np.uint64(depth)].path, thread.booked

        if kind == Kind.ENTER and not thread.is_off:
            region = roles.region_of[np.uint32(ref)]
            role = roles.role[np.uint32(region)]
            is_task = role == Role.TASK or role == Role.UNTIED_TASK
            if index > 0 and not is_task:
                depth = unwind(memory, depth, roles.contexts[index - 1, 1], values[row] - 2)
            elif not is_task:
                depth = pop(memory, depth, frames[np.uint64(depth)].floor)
            if role != Role.CALL or thread.poll >= 0 or not depth:
                _before_call(memory, depth, region)
                found[1, row] = thread.polls_on
            depth = push(memory, depth, region, is_task, index > 0)
            path, thread.is_forking = frames[np.uint64(depth)].path, 0
            thread.is_switching &= not is_task
            if role == Role.PARALLEL:
                _parallel_region(memory, path, True)
        elif kind == Kind.LEAVE:
            region = roles.region_of[np.uint32(ref)]
            below, role = leave(stack, depth, region), roles.role[np.uint32(region)]
            path = frames[np.uint64(min(below + 1, depth))].path
            if role == Role.POLL:
                thread.poll_end = thread.clock
            elif role == Role.STATE:
                thread.poll_state = path
            else:
                thread.poll = -1
                if role == Role.PARALLEL and below < depth:
                    _parallel_region(memory, path, False)
            depth = pop(memory, depth, below)
        elif kind == Kind.METRIC:
            path, found[1, row] = thread.booked, thread.booked_stub
        elif kind == Kind.SAMPLE and index > 0 and not thread.is_off:
            depth = unwind(memory, depth, index - 1, values[row] - 1)
            path, thread.poll, thread.is_forking = frames[depth].path, -1, 0
        elif kind == Kind.RECEIVE or kind == Kind.SEND_COMPLETE or kind == Kind.COLLECTIVE:
            thread.poll = -1
        elif Kind.FORK <= kind <= Kind.TEAM_END:
            depth, thread.poll, thread.is_between = _team_event(memory, depth, kind, ref), -1, 0
        elif kind == Kind.TASK_SWITCH:
            depth, thread.poll = switch_task(memory, depth, index, values[row]), -1
            thread.is_switching &= ref >= 0 and roles.has_untied_tasks
        elif kind == Kind.TASK_COMPLETE and stack.regions[frames[depth].task] == added.RESUMED:
            depth = pop(memory, depth, frames[depth].task - 1)
        elif kind == Kind.PARAMETER and depth:
            is_text = index >= 0
            label = PARAMETER - 2 * ref - is_text
            path = frames[depth].path = child(
                memory.table, path, label, index if is_text else values[row]
            )
        elif kind == Kind.FLUSH and min(values[row], roles.end) > thread.clock:
            ticks, thread.poll = min(values[row], roles.end) - thread.clock, -1
            list_call(memory, added.FLUSH)
            thread.clock += ticks
            list_call(memory, -1)
            if not thread.is_off:
                path = book_below(memory, depth, added.FLUSH, ticks)
                visit(memory.times[path], ticks)
                thread.fragment += ticks
        elif kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
            thread.is_off, thread.poll = kind == Kind.MEASUREMENT_OFF, -1
        found[0, row] = path
    stack.depth[0] = depth
    return at


@lean_kernel
def _finish(memory: Memory) -> None:
    stack, root = memory.stack, memory.stack.frames[0]
    stack.depth[0] = pop(memory, stack.depth[0], 0)
    if memory.thread.is_main and memory.table.size[0] > TASKS + 1:
        memory.times[ROOT].own = root.own
        visit(memory.times[ROOT], root.own + root.callees)
