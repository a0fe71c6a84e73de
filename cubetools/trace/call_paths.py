"""The walker: it gives each event of one location its call path, and each path its time.

Paths are those of a Score-P profile. A task begins a tree of its own, and its time stands again in
a stub where the thread's implicit task was. A worker's calls hang under its fork's path, which
lies on another location: see `teams.py`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import int_record
from cubetools.model.trace import Batch, Kind
from cubetools.profile.region import Category
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace import roles as added
from cubetools.trace.paths import FORK, PARAMETER, ROOT, TASKS, PathTable, Records, child, longer
from cubetools.trace.roles import POLLS_IN_A_GAP, Role, Roles
from cubetools.trace.stack import Stack, enter, leave

TIMES = int_record("visits own shortest longest")
"""A path's ticks: without its callees, and with them in its shortest and longest visit."""
FORKS = int_record("team time path")
"""From this time on, a team's workers belong under this path."""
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


class _Memory(NamedTuple):
    thread: Records
    stack: Stack
    table: PathTable
    times: Records
    forks: Records
    calls: Any
    """`CALLS`, or None, for which the kernels are compiled without the cost of listing them."""


class Walker:
    """`home` is the region under which calls outside any team go, if not directly under the root.

    Only a process's main thread is timed outside its calls. `forks` are its process's, sorted.
    """

    def __init__(
        self, roles: Roles, program: int, home: int | None, is_main: bool, forks: Records
    ) -> None:
        self._roles, self._known_forks = roles, forks
        thread, stack = np.zeros(1, _THREAD), Stack.empty(len(roles.role), _FRAME)
        table = PathTable.empty(program)
        self._memory = _Memory(thread, stack, table, np.zeros(0, TIMES), np.zeros(0, FORKS), None)
        self._reserve(2 * _SPARE)
        thread["is_main"] = is_main
        _begin(self._memory, -1 if home is None else home)

    @property
    def table(self) -> PathTable:
        return self._memory.table

    def walk(self, batch: Batch) -> NDArray[np.int32]:
        """Each event's path, in the first of three rows.

        An enter, a leave and a flush have the path of their call. A counter's reading has the path
        that ran up to it, or -1 if the thread was idle, and in the second row that task's stub or
        -1. There a poll's enter has the path of the wait since the poll before, `TASKS` if that
        took no time, or else 0. The third row has the path that ran up to each event, or -1.
        """
        events = batch.time, batch.kind, batch.ref, batch.index, batch.value
        found, done = np.empty((3, len(batch.time)), np.int32), 0
        while done < len(batch.time):
            done, room = _walk(events, done, self._roles, self._known_forks, self._memory, found)
            if room:
                self._reserve(room)
        return found

    def list_calls(self) -> Records:
        """The `CALLS` since it was last asked, valid until it walks on. Asking starts the list."""
        thread, calls = self._memory.thread[0], self._memory.calls
        if calls is None:
            calls = np.zeros(0, CALLS)
            self._memory = self._memory._replace(calls=calls)
        listed, thread["listed"] = thread["listed"], 0
        return np.asarray(calls[:listed])

    def finish(self) -> tuple[Records, Records]:
        """Ends the open calls. Returns each path's `TIMES`, and the location's own `FORKS`."""
        thread, _, table, times, forks, _ = self._memory
        _finish(self._memory)
        return times[: table.size[0]], forks[: thread["forks"][0]]

    def _reserve(self, room: int) -> None:
        thread, stack, table, times, forks, calls = self._memory
        table = table.with_room(2 * room)
        if len(times) < len(table.paths):
            times = longer(times, len(table.paths))
        if len(forks) < thread["forks"][0] + room:
            forks = longer(forks, 2 * len(forks) + room)
        needed = thread["listed"][0] + stack.depth[0] + 2 * room
        if calls is not None and len(calls) < needed:
            calls = longer(calls, 2 * needed)
        self._memory = _Memory(thread, stack.with_room(room), table, times, forks, calls)


@inlined
def _list_call(calls: Any, thread: Any, region: int) -> None:
    if calls is not None:
        calls[thread.listed].time, calls[thread.listed].region = thread.clock, region
        thread.listed += 1


@inlined
def _room_to_list(calls: Any, thread: Any, depth: int) -> int:
    """Each open call has yet to end."""
    return 1 << 62 if calls is None else int(len(calls) - thread.listed - depth) // 2


@inlined
def _visit(times: Any, ticks: int) -> None:
    times.shortest = min(times.shortest, ticks) if times.visits else ticks
    times.longest = max(times.longest, ticks)
    times.visits += 1


@inlined
def _suspend(memory: _Memory, depth: int) -> None:
    """Books the stretch for which a task has run. A stub has a visit for each such stretch."""
    thread, frames = memory.thread[0], memory.stack.frames
    if frames[depth].task:
        stub = memory.times[frames[depth].stub]
        stub.own += thread.fragment
        frames[thread.host].callees += thread.fragment
        if thread.is_running:
            _visit(stub, thread.fragment)
    thread.fragment = thread.is_running = 0


@inlined
def _push(memory: _Memory, depth: int, region: int, is_task: bool, is_sampled: bool) -> int:
    thread, frames = memory.thread[0], memory.stack.frames
    caller, call = frames[np.uint64(depth)], frames[np.uint64(depth + 1)]
    call.own, call.callees, call.stub, thread.is_between = 0, 0, caller.stub, 0
    call.task, call.floor = caller.task, caller.floor if is_sampled else depth + 1
    if is_task:
        _suspend(memory, depth)
        thread.host = thread.host if caller.task else depth
        call.stub = child(memory.table, frames[thread.host].path, region, 0)
        call.task, call.floor, thread.is_running = depth + 1, depth + 1, 1
        call.creator, call.generation = thread.creator, thread.generation
    call.path = child(memory.table, TASKS if is_task else caller.path, region, 0)
    _list_call(memory.calls, thread, region)
    return enter(memory.stack, depth, region)


@inlined
def _pop(memory: _Memory, depth: int, remaining: int) -> int:
    thread, frames = memory.thread[0], memory.stack.frames
    while depth > remaining:
        call = frames[np.uint64(depth)]
        times = memory.times[np.uint64(call.path)]
        times.own += call.own
        _visit(times, call.own + call.callees)
        _list_call(memory.calls, thread, -1)
        thread.is_between = call.task == depth and thread.has_switched
        if call.task == depth:
            _suspend(memory, depth)
        else:
            frames[np.uint64(depth - 1)].callees += call.own + call.callees
        depth -= 1
    return depth


@inlined
def _book_below(memory: _Memory, depth: int, region: int, ticks: int) -> Any:
    """Gives time to a callee that no event enters. Returns its `TIMES`."""
    call = memory.stack.frames[depth]
    times = memory.times[child(memory.table, call.path, region, 0)]
    times.own += ticks
    call.callees += ticks
    return times


@inlined
def _unwind(memory: _Memory, roles: Roles, depth: int, context: int, new: int) -> tuple[int, int]:
    """Makes the stack that of a calling context, whose `new` innermost calls were just entered.

    Returns the depth, and the room that it wants if it has too little.
    """
    stack, contexts = memory.stack, roles.contexts
    floor = stack.frames[depth].floor
    top, above = floor, context
    while above >= 0 and roles.region_of[contexts[above, 0]] != stack.regions[floor]:
        # Damaged definitions may lead in a circle.
        top, above = top + 1, contexts[above, 1] if top - floor < len(contexts) else -1
    if _room(memory, depth) < top - floor + _SPARE:
        return depth, top - floor + _SPARE
    kept, above = max(min(depth, top - max(new, 0)), floor), context
    for level in range(top, floor, -1):
        if level <= kept and stack.regions[level] != roles.region_of[contexts[above, 0]]:
            kept = level - 1
        above = contexts[above, 1]
    depth = _pop(memory, depth, kept)
    # The chain leads outwards and calls are entered inwards, so it waits in the unused frames.
    for level in range(top, kept, -1):
        stack.frames[level].path = roles.region_of[contexts[context, 0]]
        context = contexts[context, 1]
    while depth < top:
        depth = _push(memory, depth, stack.frames[depth + 1].path, False, True)
    return depth, 0


@inlined
def _room(memory: _Memory, depth: int) -> int:
    paths = len(memory.table.paths) - memory.table.size[0]
    forks = len(memory.forks) - memory.thread[0].forks
    calls = _room_to_list(memory.calls, memory.thread[0], depth)
    return int(min(len(memory.stack.regions) - 1 - depth, paths, forks, calls))


@inlined
def _note_fork(memory: _Memory, team: int, time: int, path: int) -> None:
    thread = memory.thread[0]
    last, new = memory.forks[max(thread.forks - 1, 0)], memory.forks[thread.forks]
    if not thread.forks or last.team != team or last.path != path:
        new.team, new.time, new.path = team, time, path
        thread.forks += 1


@inlined
def _fork_path(memory: _Memory, forks: Records, team: int, now: int) -> int:
    """What stands for the path of a team's latest fork."""
    low, high = 0, len(forks)
    while low < high:
        middle = (low + high) // 2
        if (forks[middle].team, forks[middle].time) <= (team, now):
            low = middle + 1
        else:
            high = middle
    low -= low > 0 and forks[low - 1].team == team
    is_known = low < len(forks) and forks[low].team == team
    return child(memory.table, -1, FORK, forks[low].path if is_known else -1)


@inlined
def _team_event(memory: _Memory, forks: Records, depth: int, kind: int, team: int) -> int:
    thread, frames = memory.thread[0], memory.stack.frames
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
        depth = _pop(memory, depth, 0)
        begins = kind == Kind.TEAM_BEGIN
        frames[0].path = _fork_path(memory, forks, team, thread.clock) if begins else thread.home
    return depth


@inlined
def _switch_task(memory: _Memory, roles: Roles, depth: int, creator: int, generation: int) -> int:
    thread, frames = memory.thread[0], memory.stack.frames
    thread.creator, thread.generation = creator, generation
    _suspend(memory, depth)
    task = frames[depth].task
    if task and roles.role[memory.stack.regions[task]] == Role.UNTIED_TASK:
        # Only an untied task gives way to the one that it interrupted before it has ended.
        below = frames[frames[task - 1].task]
        if not generation or (below.creator, below.generation) == (creator, generation):
            depth = _pop(memory, depth, task - 1)
    top, thread.has_switched, thread.is_between = frames[frames[depth].task], 1, 0
    thread.is_running = generation != 0 and (top.creator, top.generation) == (creator, generation)
    thread.is_switching = generation != 0 and not thread.is_running
    return depth


@inlined
def _poll_again(memory: _Memory, roles: Roles, depth: int, region: int) -> None:
    """The time since a poll that completed nothing was spent waiting for this one."""
    thread, call = memory.thread[0], memory.stack.frames[depth]
    gap = thread.clock - thread.poll_end
    if depth and roles.category[memory.stack.regions[depth]] != Category.WORK:
        return
    is_short = gap <= POLLS_IN_A_GAP * (thread.poll_end - thread.poll_start)
    if not (is_short or (thread.in_main and not roles.is_probe[region])):
        return
    if thread.poll_state:
        state = memory.times[thread.poll_state]
        gap = min(gap, state.own)
        state.own -= gap
        call.callees -= gap
    elif depth or thread.is_main:
        gap = min(gap, call.own)
        call.own -= gap
    else:
        return
    is_mpi = roles.category[region] == Category.MPI
    _book_below(memory, depth, added.BETWEEN_OTHER_POLLS - is_mpi, gap)
    thread.polls_on = child(memory.table, call.path, added.BETWEEN_OTHER_POLLS - is_mpi, 0)


@inlined
def _before_call(memory: _Memory, roles: Roles, forks: Records, depth: int, region: int) -> None:
    thread, role = memory.thread[0], roles.role[region]
    if role == Role.POLL:
        thread.polls_on = TASKS * (thread.poll == region and thread.poll_end == thread.clock)
        if thread.poll == region and thread.poll_start <= thread.poll_end < thread.clock:
            _poll_again(memory, roles, depth, region)
        thread.poll, thread.poll_start, thread.poll_state = region, thread.clock, 0
    elif role != Role.STATE:
        thread.poll = -1
    thread.in_main |= role == Role.MAIN
    if not (depth or thread.is_main or roles.has_fork_events):
        # Paraver shows only that the main thread is in a parallel region meanwhile.
        is_idle = roles.category[region] == Category.IDLE
        path = ROOT if is_idle else _fork_path(memory, forks, -1, thread.clock)
        memory.stack.frames[0].path = path


@inlined
def _after_parallel(memory: _Memory, roles: Roles, path: int, step: int) -> None:
    thread = memory.thread[0]
    if roles.has_fork_events:
        thread.is_forking = step < 0 and thread.teams > 0
    elif thread.is_main:
        if not thread.forks:
            _note_fork(memory, -1, -1, ROOT)
        if thread.teams + (step < 0) * step == 0:
            _note_fork(memory, -1, thread.clock + (step < 0), path if step > 0 else ROOT)
        thread.teams = max(thread.teams + step, 0)


@kernel
def _walk(
    events: Any, first: int, roles: Roles, forks: Records, memory: _Memory, found: Any
) -> tuple[int, int]:
    """Returns the first event for which there was no room, and how much room it wants."""
    times, kinds, refs, indexes, values = events
    thread, stack, frames = memory.thread[0], memory.stack, memory.stack.frames
    depth, done, wanted = stack.depth[0], len(times), 0
    if not thread.has_begun:
        thread.has_begun, thread.clock = 1, times[first]
    for at in range(first, len(times)):
        row = np.uint64(at)
        if _room(memory, depth) < _SPARE:
            done, wanted = at, 2 * _SPARE
            break
        kind, ref, ticks = kinds[row], refs[row], times[row] - thread.clock
        if ticks > 0:
            thread.clock += ticks
            if thread.is_switching:
                depth, thread.is_switching = _push(memory, depth, added.RESUMED, True, False), 0
            # From a task's end to the next switch, the thread is in its implicit task.
            call = frames[np.uint64(thread.host if thread.is_between else depth)]
            if thread.is_off or not (depth or thread.is_main):
                thread.booked = thread.booked_stub = -1
            else:
                thread.booked, thread.booked_stub = call.path, call.stub
                thread.fragment += 0 if thread.is_between else ticks
                if thread.is_forking and roles.has_parallel_regions:
                    _book_below(memory, depth, added.FORK_AND_JOIN, ticks)
                else:
                    call.own += ticks
        path, found[2, row] = frames[np.uint64(depth)].path, thread.booked

        if kind == Kind.ENTER and not thread.is_off:
            region, context = roles.region_of[np.uint32(ref)], indexes[row] - 1
            role = roles.role[np.uint32(region)]
            is_task = role == Role.TASK or role == Role.UNTIED_TASK
            if context >= 0 and not is_task:
                caller, new = roles.contexts[context, 1], values[row] - 2
                depth, wanted = _unwind(memory, roles, depth, caller, new)
            elif not is_task:
                depth = _pop(memory, depth, frames[np.uint64(depth)].floor)
            if not wanted:
                if role != Role.CALL or thread.poll >= 0 or not depth:
                    _before_call(memory, roles, forks, depth, region)
                    found[1, row] = thread.polls_on
                depth = _push(memory, depth, region, is_task, context >= 0)
                path, thread.is_forking = frames[np.uint64(depth)].path, 0
                thread.is_switching &= not is_task
                if role == Role.PARALLEL:
                    _after_parallel(memory, roles, path, 1)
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
                    _after_parallel(memory, roles, path, -1)
            depth = _pop(memory, depth, below)
        elif kind == Kind.METRIC:
            path, found[1, row] = thread.booked, thread.booked_stub
        elif kind == Kind.SAMPLE and indexes[row] > 0 and not thread.is_off:
            depth, wanted = _unwind(memory, roles, depth, indexes[row] - 1, values[row] - 1)
            path, thread.poll, thread.is_forking = frames[depth].path, -1, 0
        elif kind == Kind.RECEIVE or kind == Kind.SEND_COMPLETE or kind == Kind.COLLECTIVE:
            thread.poll = -1
        elif Kind.FORK <= kind <= Kind.TEAM_END:
            depth, thread.poll = _team_event(memory, forks, depth, kind, ref), -1
            thread.is_between = 0
        elif kind == Kind.TASK_SWITCH:
            depth, thread.poll = _switch_task(memory, roles, depth, indexes[row], values[row]), -1
            thread.is_switching &= ref >= 0 and roles.has_untied_tasks
        elif kind == Kind.TASK_COMPLETE and stack.regions[frames[depth].task] == added.RESUMED:
            depth = _pop(memory, depth, frames[depth].task - 1)
        elif kind == Kind.PARAMETER and depth:
            is_text = indexes[row] >= 0
            label, value = PARAMETER - 2 * ref - is_text, indexes[row] if is_text else values[row]
            path = frames[depth].path = child(memory.table, path, label, value)
        elif kind == Kind.FLUSH and min(values[row], roles.end) > thread.clock:
            ticks = min(values[row], roles.end) - thread.clock
            _list_call(memory.calls, thread, added.FLUSH)
            thread.clock += ticks
            _list_call(memory.calls, thread, -1)
            if not thread.is_off:
                _visit(_book_below(memory, depth, added.FLUSH, ticks), ticks)
                thread.fragment += ticks
                path = child(memory.table, path, added.FLUSH, 0)
            thread.poll = -1
        elif kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
            thread.is_off, thread.poll = kind == Kind.MEASUREMENT_OFF, -1
        if wanted:
            done = at
            break
        found[0, row] = path
    stack.depth[0] = depth
    return done, wanted


@kernel
def _begin(memory: _Memory, home: int) -> None:
    thread, root = memory.thread[0], memory.stack.frames[0]
    thread.home = root.path = child(memory.table, ROOT, home, 0) if home >= 0 else ROOT
    thread.poll = thread.booked = thread.booked_stub = root.stub = -1


@kernel
def _finish(memory: _Memory) -> None:
    stack, root = memory.stack, memory.stack.frames[0]
    stack.depth[0] = _pop(memory, stack.depth[0], 0)
    if memory.thread[0].is_main and memory.table.size[0] > TASKS + 1:
        memory.times[ROOT].own = root.own
        _visit(memory.times[ROOT], root.own + root.callees)
