"""The walker's open calls: how calls, tasks and samples begin and end, and who gets their time."""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Ints
from cubetools.runtime.kernels import inlined
from cubetools.trace.paths import TASKS, PathTable, Records, child
from cubetools.trace.roles import Role, Roles
from cubetools.trace.stack import Stack, enter


class Memory(NamedTuple):
    """Of one location. `call_paths.py` defines the records in it."""

    roles: Roles
    known_forks: Records
    chain: Ints
    """Room for the regions of a sample's callers."""
    thread: Any
    stack: Stack
    table: PathTable
    times: Records
    forks: Records
    calls: Records
    """`CALLS`. It is empty unless they are to be listed."""


@inlined
def list_call(memory: Memory, region: int) -> None:
    if len(memory.calls):
        call = memory.calls[memory.thread.listed]
        call.time, call.region = memory.thread.clock, region
        memory.thread.listed += 1


@inlined
def visit(times: Any, ticks: int) -> None:
    times.shortest = min(times.shortest, ticks) if times.visits else ticks
    times.longest = max(times.longest, ticks)
    times.visits += 1


@inlined
def _suspend(memory: Memory, depth: int) -> None:
    """Books the stretch for which a task has run. A stub has a visit for each such stretch."""
    thread, frames = memory.thread, memory.stack.frames
    if frames[depth].task:
        stub = memory.times[frames[depth].stub]
        stub.own += thread.fragment
        frames[thread.host].callees += thread.fragment
        if thread.is_running:
            visit(stub, thread.fragment)
    thread.fragment = thread.is_running = 0


@inlined
def push(memory: Memory, depth: int, region: int, is_task: bool, is_sampled: bool) -> int:
    thread, frames = memory.thread, memory.stack.frames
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
    list_call(memory, region)
    return enter(memory.stack, depth, region)


@inlined
def pop(memory: Memory, depth: int, remaining: int) -> int:
    thread, frames = memory.thread, memory.stack.frames
    while depth > remaining:
        call = frames[np.uint64(depth)]
        times = memory.times[np.uint64(call.path)]
        times.own += call.own
        visit(times, call.own + call.callees)
        list_call(memory, -1)
        thread.is_between = call.task == depth and thread.has_switched
        if call.task == depth:
            _suspend(memory, depth)
        else:
            frames[np.uint64(depth - 1)].callees += call.own + call.callees
        depth -= 1
    return depth


@inlined
def book_below(memory: Memory, depth: int, region: int, ticks: int) -> int:
    """Gives time to a callee that no event enters. Returns its path."""
    call = memory.stack.frames[depth]
    path = child(memory.table, call.path, region, 0)
    memory.times[path].own += ticks
    call.callees += ticks
    return path


@inlined
def unwind(memory: Memory, depth: int, context: int, new: int) -> int:
    """Makes the stack that of a calling context, whose `new` innermost calls were just entered."""
    regions, contexts, chain = memory.stack.regions, memory.roles.contexts, memory.chain
    kept, count = memory.stack.frames[depth].floor, 0
    while context >= 0 and count < len(chain) and contexts[context, 0] != regions[kept]:
        chain[count], context = contexts[context, 0], contexts[context, 1]
        count += 1
    while kept < depth and count > max(new, 0) and regions[kept + 1] == chain[count - 1]:
        kept, count = kept + 1, count - 1
    depth = pop(memory, depth, kept)
    for at in range(count - 1, -1, -1):
        depth = push(memory, depth, chain[at], False, True)
    return depth


@inlined
def switch_task(memory: Memory, depth: int, creator: int, generation: int) -> int:
    thread, frames = memory.thread, memory.stack.frames
    thread.creator, thread.generation = creator, generation
    _suspend(memory, depth)
    task = frames[depth].task
    if task and memory.roles.role[memory.stack.regions[task]] == Role.UNTIED_TASK:
        # Only an untied task gives way to the one that it interrupted before it has ended.
        below = frames[frames[task - 1].task]
        if not generation or (below.creator, below.generation) == (creator, generation):
            depth = pop(memory, depth, task - 1)
    top, thread.has_switched, thread.is_between = frames[frames[depth].task], 1, 0
    thread.is_running = generation != 0 and (top.creator, top.generation) == (creator, generation)
    thread.is_switching = generation != 0 and not thread.is_running
    return depth
